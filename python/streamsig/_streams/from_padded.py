"""Streams from arrays in which the shorter ones are padded."""

import numpy as np
from numpy.typing import ArrayLike

from streamsig._streams.parts import Parts, refuse_values
from streamsig._utils.arrays import as_floats, as_integers
from streamsig._utils.checks import as_integer
from streamsig._utils.runs import offsets_of
from streamsig._utils.typing import Array, Mask, Reals
from streamsig.errors import InvalidValue


def read_padded(x: ArrayLike, lengths: ArrayLike | None, channel_axis: int) -> Parts:
    """See `Streams.from_padded`."""
    if isinstance(x, np.ma.MaskedArray) and x.dtype.kind in "biuf":
        x = np.ma.filled(x.astype(np.result_type(x, "f4")), np.nan)
    padded, channel_axis = as_floats(x, "x"), as_integer(channel_axis, "channel_axis")
    if padded.ndim == 2:
        padded = padded[:, :, None]
    elif padded.ndim != 3:
        raise InvalidValue(f"x must have shape (streams, points[, channels]), not {padded.shape}")
    elif channel_axis not in (1, 2, -1, -2):
        raise InvalidValue(
            f"channel_axis must be 1 or 2, not {channel_axis}: axis 0 counts streams"
        )
    else:
        padded = np.moveaxis(padded, channel_axis, 2)
    if lengths is None:
        present = ~np.isnan(padded).all(axis=2)
        lengths = (present * np.arange(1, padded.shape[1] + 1)).max(axis=1, initial=0)
    parts = without_padding(padded, as_integers(lengths, "lengths"))[0]
    remedy = "Padding must come last, in every channel at once"
    refuse_values(parts, np.isnan(parts.values), "x", remedy)
    return parts


def without_padding(padded: Reals, lengths: Array) -> tuple[Parts, Mask]:
    """The streams in an array ``(..., points, channels)``, and which of its points they have."""
    *leading, points, width = padded.shape
    if lengths.shape != tuple(leading):
        raise InvalidValue(
            f"lengths has {lengths.size} entries, but must have shape {tuple(leading)}"
        )
    counts = as_integers(lengths.ravel(), "lengths")
    if (wrong := (counts < 1) | (counts > points)).any():
        stream = wrong.argmax()
        raise InvalidValue(
            f"lengths must be from 1 to {points}, but stream {stream} has length {counts[stream]}"
        )
    if not width:
        raise InvalidValue(f"x has shape {padded.shape}, with no channels")
    present = np.arange(points) < lengths[..., None]
    values = padded.reshape(-1, width) if (counts == points).all() else padded[present]
    return Parts(as_floats(values, "x"), offsets_of(counts)), present
