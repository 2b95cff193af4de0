"""What the PyTorch and JAX layers share: transforms of padded arrays, with shapes known ahead."""

import numpy as np

from streamsig._streams.container import Streams, from_parts
from streamsig._streams.from_padded import without_padding
from streamsig._transforms.forward import compute_rows
from streamsig._transforms.gradients import compute_gradient
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import Array, Mask, Reals
from streamsig._windows.rules import window_bounds


def rows_shape(settings: Settings, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape of the result. Axes may be symbolic, so only those that matter are read."""
    nothing = np.empty((0, 1 if settings.window is None else int(shape[-2]), int(shape[-1])))
    return (*shape[:-2], *compute_rows(settings, nothing).shape[1:])


def padded_rows(settings: Settings, n_jobs: int | None, x: Reals, lengths: Array | None) -> Reals:
    if lengths is None:
        return compute_rows(settings, x, n_jobs)
    streams, _, filled = _unpadded(settings, x, lengths)
    rows = np.zeros(rows_shape(settings, x.shape), x.dtype)
    rows[filled] = compute_rows(settings, streams, n_jobs)
    return rows


def padded_gradient(
    settings: Settings, n_jobs: int | None, x: Reals, lengths: Array | None, cotangent: Reals
) -> Reals:
    if lengths is None:
        return np.asarray(compute_gradient(settings, x, cotangent, n_jobs))
    streams, present, filled = _unpadded(settings, x, lengths)
    gradient = np.zeros(x.shape, x.dtype)
    gradient[present] = compute_gradient(settings, streams, cotangent[filled], n_jobs).values
    return gradient


def _unpadded(settings: Settings, x: Reals, lengths: Array) -> tuple[Streams, Mask, Mask]:
    """The streams without padding, and masks of the points and rows that they have."""
    parts, present = without_padding(x, lengths)
    streams = from_parts(parts)
    if settings.window is None:
        return streams, present, np.ones(lengths.shape, bool)
    counts = np.bincount(window_bounds(streams, settings.window)[0], minlength=lengths.size)
    filled = np.arange(rows_shape(settings, x.shape)[-2]) < counts.reshape(*lengths.shape, 1)
    return streams, present, filled
