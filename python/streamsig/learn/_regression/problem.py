"""What is regressed on what. Batches and merged models must agree on all of it."""

import math
from dataclasses import dataclass
from typing import TypeAlias, cast

import numpy as np
from sklearn.utils.validation import check_array

from streamsig._samples.features import Band, signature_features
from streamsig._samples.inputs import read_streams
from streamsig._stored.state import record
from streamsig._streams.batch import StreamsLike
from streamsig._streams.container import Streams, channels_of, match_channels
from streamsig._transforms.embeddings import Embedding
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import checking
from streamsig._utils.typing import Channels, Floats
from streamsig.errors import InvalidValue

Targets: TypeAlias = Streams | Floats
# The channels of target streams, or the shape of one stream's numbers.
Shape: TypeAlias = Channels | tuple[int, ...]


@record("regression_problem")
@dataclass(frozen=True)
class Problem:
    channels: Channels
    depth: int
    embed: tuple[Embedding, ...]
    y_shape: Shape
    target_depth: int | None
    target_embed: tuple[Embedding, ...]
    number_of_folds: int

    @property
    def settings(self) -> Settings:
        return Settings.of(self.depth, embed=self.embed)

    @property
    def target_settings(self) -> Settings:
        return Settings.of(self.target_depth or 1, embed=self.target_embed)

    def target_rows(self, targets: Targets, n_jobs: int | None) -> tuple[Floats, Band]:
        if not isinstance(targets, Streams):
            return targets, Band.of(targets)
        features = signature_features(self.target_settings, targets, n_jobs)
        return features.values, features.band()

    def require_same(self, other: "Problem", name: str) -> None:
        for key, value in vars(self).items():
            if (theirs := getattr(other, key)) != value:
                label = key if key.startswith("target") else key.replace("_", " ")
                raise InvalidValue(f"the {label} of {name} is {theirs}, but this model has {value}")


def read_targets(
    y: StreamsLike | None, count: int, as_streams: bool, known: Problem | None
) -> tuple[Targets, Shape]:
    """`y` as streams or a 2-D array, held to what is `known` of it, and its shape."""
    if y is None:
        raise InvalidValue("ESRegressor requires y to be passed, but the target y is None")
    if known and as_streams != (known.target_depth is not None):
        known = None  # the problems differ, which their comparison will tell
    targets, shape = _read_streams(y, known) if as_streams else _read_numbers(y, known)
    if len(targets) != count:
        raise InvalidValue(f"X has {count} streams, but y has {len(targets)}")
    return targets, known.y_shape if known else shape


def _read_streams(y: StreamsLike, known: Problem | None) -> tuple[Targets, Shape]:
    streams = read_streams(y, "y")
    if known:
        channels = cast(Channels, known.y_shape)
        streams = match_channels(streams, channels, "y", "the model was fitted on")
    return streams, channels_of(streams)


def _read_numbers(y: StreamsLike, known: Problem | None) -> tuple[Targets, Shape]:
    with checking("y"):
        if isinstance(y, Streams) or np.asarray(y[:1] if isinstance(y, list) else y).ndim > 2:
            raise InvalidValue("y holds streams; to regress their signatures, set target_depth")
        numbers = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
    targets = numbers.reshape(len(numbers), -1)
    if known and targets.shape[1] != (wanted := math.prod(cast(tuple[int, ...], known.y_shape))):
        raise InvalidValue(f"y has {targets.shape[1]} targets, but the model has {wanted}")
    return targets, numbers.shape[1:]
