"""A Gram matrix, block by block."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from streamsig._kernels.calls import KernelCall
from streamsig._kernels.settings import KernelSettings
from streamsig._utils.typing import Ints, Reals
from streamsig.errors import InvalidType, InvalidValue

# The most streams along a block, whose work grows as their square.
_BLOCK = 512


def blocked_gram(settings: KernelSettings, x: object, y: object) -> Any:
    first = _in_blocks(x, "x")
    second = first if y is None else _in_blocks(y, "y")
    no_streams = [np.zeros((0, *own.shape[1:]), own.dtype) for own in (first, second)]
    meta = _block(settings, *no_streams)
    blockwise: Any = partial(da.blockwise, meta=meta, concatenate=True, align_arrays=False)
    if y is not None:
        return blockwise(partial(_block, settings), "ij", first, "ipc", second, "jqc")
    rows = np.arange(len(first))
    places: Any = da.from_array(rows, first.chunks[:1])
    arrays = first, "ipc", first, "jpc", places, "i", places, "j"
    upper = blockwise(partial(_upper_block, settings), "ij", *arrays)
    return upper + upper.T


def _in_blocks(x: object, name: str) -> Any:
    if not isinstance(x, da.Array | np.ndarray):
        raise InvalidType(f"{name} must be a Dask or NumPy array, not {type(x).__name__}")
    streams: Any = da.asarray(x)
    if streams.ndim != 3:
        raise InvalidValue(f"{name} must be (streams, points, channels), not {streams.shape}")
    if np.isnan(streams.shape).any():
        raise InvalidValue(f"{name} has unknown sizes; call {name}.compute_chunk_sizes() first")
    return streams.rechunk((min(_BLOCK, max(*streams.chunks[0], 1)), -1, -1))


def _block(settings: KernelSettings, x: Reals, y: Reals | None) -> Reals:
    return KernelCall("gram", settings, x, y, quiet=True, whole=False).values()


def _upper_block(settings: KernelSettings, x: Reals, y: Reals, rows: Ints, columns: Ints) -> Reals:
    """A block of the matrix that, added to its transpose, is the Gram matrix."""
    if np.array_equal(rows, columns):
        return _block(settings, x, None) / 2
    if rows[0] < columns[0]:
        return _block(settings, x, y)
    # The narrowest float, which leaves the type of the sum to the other term.
    return np.zeros((len(x), len(y)), np.float32)
