"""What all estimators of streams share: reading `X`, and remembering its channels."""

from functools import partial

from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from streamsig._samples.inputs import is_flat, read_streams
from streamsig._stored.state import Stored
from streamsig._streams.batch import StreamsLike
from streamsig._streams.channels import channel_count
from streamsig._streams.container import Streams, channels_of, match_channels
from streamsig._utils.typing import Channels, Names
from streamsig.errors import InvalidValue


class StreamEstimator(Stored, BaseEstimator):  # type: ignore[misc]
    """An estimator whose samples are streams."""

    n_channels_in_: int
    channels_in_: Names | None

    def _check_streams(self, X: StreamsLike, *, reset: bool) -> Streams:
        """`X` as streams. With `reset`, note their channels; without, hold them to those noted."""
        if reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        else:
            check_is_fitted(self)
            if self.n_channels_in_ != 1 and is_flat(X):
                raise InvalidValue(
                    f"X is not 3-D, so each row would be a single-channel stream, but the model "
                    f"was fitted on {self.n_channels_in_} channels. For one stream, pass [X]"
                )
        streams = read_streams(X, "X", partial(validate_data, self, reset=reset))
        if not reset:
            return match_channels(streams, self._channels, "X", "the model was fitted on")
        if not len(streams):
            raise InvalidValue("X has no streams to fit on")
        self._note_channels(channels_of(streams))
        return streams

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
