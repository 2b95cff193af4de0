"""Sizes, checked against the container's or the machine's memory before anything is allocated."""

import math
import os

import numpy as np
from numpy.typing import DTypeLike

from streamsig import _native
from streamsig._utils.typing import Array
from streamsig.errors import TooLarge

# Windows has no sysconf, and needs no check: it refuses at once what it cannot back.
_MEMORY = _native.memory_limit() or (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
)


def check_memory(size: int, what: str) -> None:
    """Linux grants memory that it cannot back, and kills the process when it is used."""
    if size > _MEMORY:
        raise TooLarge(
            f"{what} needs {size / 10**9:,.1f} GB, but there are only {_MEMORY / 1e9:,.1f} GB; "
            "work in smaller batches, lower the depth, or pass a memory map as out"
        )


def new_array(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialized result. NumPy allocates it, and so gives it huge pages."""
    count = math.prod(shape)
    if count > 1 << 20:
        check_memory(count * np.dtype(dtype).itemsize, f"a result of shape {shape}")
    return np.empty(shape, dtype)
