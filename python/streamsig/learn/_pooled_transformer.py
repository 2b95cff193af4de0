"""The features of `SignatureClassifier`, for any other model."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from streamsig._samples.features import chunks
from streamsig._samples.inputs import as_generator
from streamsig._samples.labels import check_labels, check_numbers, refuse_other_order
from streamsig._streams.batch import StreamsLike
from streamsig._streams.channels import channel_names
from streamsig._streams.container import Streams
from streamsig._utils.checks import checking
from streamsig._utils.memory import new_array
from streamsig.learn._pooled.draw import draw_families
from streamsig.learn._pooled.estimator import PooledEstimator
from streamsig.learn._pooled.targets import Targets
from streamsig.learn._pooled.views import Singles

# An integer `y` with more distinct values than this holds amounts, and not classes.
_MOST_NUMBERED_CLASSES = 30


class PooledSignatures(TransformerMixin, PooledEstimator):  # type: ignore[misc]
    """The features of `SignatureClassifier`, as float32 columns that are not standardized.

    There are 192 for each view, and some 256 values at fixed places. Given `y`, of classes or
    numbers, `fit` draws most views from the channels that bear on it.

    Parameters
    ----------
    views : int, default=192
        Boosters and forests are much faster with 10 to 20.
    random_state : int, RandomState or Generator, optional
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    n_channels_in_ : int
    channels_in_ : tuple of str or None

    See Also
    --------
    SignatureTransformer : Plain signatures of whole streams or of chosen windows.

    Examples
    --------
    >>> import numpy as np
    >>> from streamsig.learn import PooledSignatures
    >>> X = np.random.default_rng(0).normal(size=(30, 16, 2))
    >>> PooledSignatures(10, random_state=0).fit_transform(X).shape
    (30, 1952)
    """

    def fit(self, X: StreamsLike, y: ArrayLike | None = None) -> Self:
        """Draw the views, and note the scales and durations of the streams."""
        refuse_other_order(X, y)
        count, generator = self._view_count, as_generator(self.random_state)
        streams = self._check_streams(X, reset=True)
        targets = None if y is None or self.n_channels_in_ == 1 else _targets(streams, y)
        self._grid = self._fit_grid(streams)
        values = self._grid.values(streams)
        self._families = draw_families(self._grid, values, targets, count, generator, self.n_jobs)
        return self

    def transform(self, X: StreamsLike) -> Singles:
        """A row of features for each stream."""
        streams = self._check_streams(X, reset=False)
        width = sum(family.width for family in self._families)
        features = new_array((len(streams), width), np.float32)
        for rows in chunks(len(streams), max(width, self._grid.size), least=16):
            values = self._grid.values(streams[rows])
            parts = [family.features(values, self.n_jobs) for family in self._families]
            np.concatenate(parts, axis=1, out=features[rows])
        return features

    def get_feature_names_out(
        self, input_features: Sequence[str] | None = None
    ) -> NDArray[np.object_]:
        """Names such as ``f0:v3:max:S(time,a)``: the family, view, pool and word."""
        self._check_input_features(input_features)
        channels = channel_names(self._channels)
        names = [
            f"f{number}:{name}"
            for number, family in enumerate(self._families)
            for name in family.names(channels)
        ]
        return np.array(names, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _targets(streams: Streams, y: ArrayLike) -> Targets | None:
    with checking("y"):
        given = np.asarray(y)
        distinct = len(set(given.ravel().tolist()))
    weights, kind = np.ones(len(streams)), given.dtype.kind
    if distinct == 1:
        return None
    if given.ndim > 1 or kind == "f" or (kind in "iu" and distinct > _MOST_NUMBERED_CLASSES):
        return Targets.of_numbers(check_numbers(streams, y).reshape(len(streams), -1), weights)[0]
    classes, labels = np.unique(check_labels(streams, y)[0], return_inverse=True)
    return Targets.of_classes(labels, len(classes), weights)
