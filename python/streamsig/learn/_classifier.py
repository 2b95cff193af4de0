"""A classifier of streams that is accurate without tuning."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from streamsig._samples.features import chunks
from streamsig._samples.inputs import as_generator
from streamsig._samples.labels import check_labels
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams
from streamsig._utils.checks import as_integer
from streamsig._utils.typing import Array, Floats, Indices, Seed
from streamsig.learn._base import StreamClassifier
from streamsig.learn._least_squares.blas import blas_threads_for
from streamsig.learn._pooled.classify import fit_pooled
from streamsig.learn._pooled.views import Singles, Views


class SignatureClassifier(StreamClassifier):
    """Classify streams by pooled signatures of their windows, with no tuning.

    Streams are resampled to one length. Each random view mixes the channels into two, at one
    time scale, and pools the depth-4 signatures of all its windows. Features are weighted by how
    well they separate the classes, and go to a ridge classifier.

    Parameters
    ----------
    views : int, default=96
        Time grows in proportion. Past 6,000 streams, only the best third is kept.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads for the features; all cores by default.

    Attributes
    ----------
    classes_ : array
    n_channels_in_ : int
    channels_in_ : tuple of str or None

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import SignatureClassifier
    >>> rng = np.random.default_rng(0)
    >>> X = [np.sin(np.linspace(0, turn, 50) + rng.uniform(0, 7)) for turn in [9, 12] * 20]
    >>> model = SignatureClassifier(random_state=0).fit(X[2:], ["slow", "fast"] * 19)
    >>> model.predict(X[:2]).tolist()
    ['slow', 'fast']
    """

    def __init__(
        self, views: int = 96, *, random_state: Seed = None, n_jobs: int | None = None
    ) -> None:
        self.views = views
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: StreamsLike, y: ArrayLike) -> Self:
        """Fit on the streams `X` and their labels."""
        count = as_integer(self.views, "views", 1)
        streams = self._check_streams(X, reset=True)
        classes, labels = np.unique(check_labels(streams, y)[0], return_inverse=True)
        generator = as_generator(self.random_state)
        views = Views.draw(streams, count, generator)

        def features(views: Views, rows: slice | Indices) -> Singles:
            return views.features(streams[rows], self.n_jobs)

        with blas_threads_for(len(streams)):
            self._views, self._model, self._inverse_temperature = fit_pooled(
                features, views, labels, generator
            )
        self.classes_ = classes
        return self

    def decision_function(self, X: StreamsLike) -> Floats:
        """A score for each class, or with two classes, that of the second less the first."""
        scores = self._scores(self._check_streams(X, reset=False))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: StreamsLike) -> Floats:
        """Class probabilities, calibrated on streams that were held out during `fit`."""
        scores = self._scores(self._check_streams(X, reset=False))
        probabilities: Floats = softmax(self._inverse_temperature * scores, axis=1)
        return probabilities

    def predict(self, X: StreamsLike) -> Array:
        """The most probable class of each stream."""
        best = self._scores(self._check_streams(X, reset=False)).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def _scores(self, streams: Streams) -> Floats:
        scores = np.empty((len(streams), len(self.classes_)))
        with blas_threads_for(len(self.classes_)):
            for rows in chunks(len(streams), self._views.width // 2, least=16):
                scores[rows] = self._model.scores(self._views.features(streams[rows], self.n_jobs))
        return scores
