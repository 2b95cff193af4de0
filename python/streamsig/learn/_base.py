"""What all estimators of streams share: reading `X`, and remembering its channels."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from streamsig._samples.clocks import ModelClock
from streamsig._samples.inputs import is_flat, read_streams
from streamsig._samples.labels import check_weights
from streamsig._stored.state import Stored
from streamsig._streams.batch import StreamsLike, has_levels
from streamsig._streams.channels import channel_count
from streamsig._streams.container import Streams, channels_of, match_channels
from streamsig._streams.keyed import aligned
from streamsig._transforms.embeddings import as_chain
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import checking
from streamsig._utils.typing import Channels, Names
from streamsig.errors import InvalidValue


class StreamEstimator(Stored, BaseEstimator):  # type: ignore[misc]
    """An estimator whose samples are streams."""

    n_channels_in_: int
    channels_in_: Names | None
    _clock: ModelClock | None = None

    def _check_streams(self, X: StreamsLike, *, reset: bool) -> Streams:
        """`X` as streams. With `reset`, note their channels; without, hold them to those noted."""
        if reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        else:
            check_is_fitted(self)
            X = self._clock.read(X, self._channels) if self._clock else X
            if self.n_channels_in_ != 1 and not has_levels(X) and is_flat(X):
                raise InvalidValue(
                    f"X is not 3-D, so each row would be a single-channel stream, but the model "
                    f"was fitted on {self.n_channels_in_} channels. For one stream, pass [X]"
                )
        streams = read_streams(
            X, "X", partial(validate_data, self, reset=reset), expected=not reset
        )
        if not reset:
            streams = self._clock.hold(streams) if self._clock else streams
            return match_channels(streams, self._channels, "X", "the model was fitted on")
        if not len(streams):
            raise InvalidValue("X has no streams to fit on")
        # An estimator with no `embed` chooses its own, and may use both levels and times.
        embed, window = getattr(self, "embed", None), getattr(self, "window", None)
        chain = as_chain(embed) if hasattr(self, "embed") else None
        if chain is not None and len(streams) == len(streams.values) > 1 and not is_flat(X):
            Settings.of(1, embed=chain, window=window).refuse_single_points(
                channels_of(streams), "X"
            )
        self._note_channels(channels_of(streams))
        self._clock = ModelClock.of(streams, chain, window)
        return streams

    def _check_input_features(self, input_features: object) -> None:
        check_is_fitted(self)
        if hasattr(self, "n_features_in_"):
            # scikit-learn's own check of `input_features` against those seen in `fit`.
            with checking("input_features"):
                OneToOneFeatureMixin.get_feature_names_out(self, input_features)

    def _note_channels(self, channels: Channels) -> None:
        self.n_channels_in_ = channel_count(channels)
        self.channels_in_ = None if isinstance(channels, int) else channels

    @property
    def _channels(self) -> Channels:
        return self.channels_in_ or self.n_channels_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class StreamClassifier(ClassifierMixin, StreamEstimator):  # type: ignore[misc]
    """A classifier of streams."""

    def score(self, X: StreamsLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of streams classed rightly."""
        # scikit-learn's own pairs by position, and refuses labels such as times of day.
        predicted = self.predict(X)
        with checking("y"):
            check_consistent_length(predicted, labels := column_or_1d(aligned(X, y, "y")))
        weights = check_weights(labels, aligned(X, sample_weight, "sample_weight"))
        return float(np.average(predicted == labels, weights=weights))
