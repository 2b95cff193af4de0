"""Sizes, checked against the container's or the machine's memory before anything is allocated."""

import math
import os
import sys
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from streamsig import _native
from streamsig._utils.typing import Array
from streamsig.errors import TooLarge

# Windows has no sysconf, and needs no check: it refuses at once what it cannot back.
_MEMORY = _native.memory_limit() or (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
)
# Smaller requests are not worth the file that a check reads.
_CHECKED_BYTES = 1 << 26
# From this size on, glibc maps fresh pages for each request.
_MAPPED_BYTES, _HUGE_PAGE = 1 << 25, 1 << 21
_SMALLER = "work in smaller batches, or lower the depth"


def check_memory(size: float, what: str, remedy: str = _SMALLER) -> None:
    """Linux grants memory that it cannot back, and kills the process when it is used."""
    room = _MEMORY if size < _CHECKED_BYTES else min(_MEMORY, _left_under_ulimit())
    if size > room:
        needed, left = f"{size / 10**9:,.1f} GB", f"{room / 10**9:,.1f} GB"
        raise TooLarge(f"{what} needs {needed}, but there are only {left}; {remedy}")


def _left_under_ulimit() -> float:
    """What `ulimit -v` and `-d`, as batch schedulers set them, still allow."""
    if sys.platform != "linux":
        return math.inf
    import resource

    # The limits, by the field of statm that counts the pages in use.
    limits = {
        0: resource.getrlimit(resource.RLIMIT_AS),
        5: resource.getrlimit(resource.RLIMIT_DATA),
    }
    left = math.inf
    for field, (limit, _) in limits.items():
        if limit != resource.RLIM_INFINITY:
            pages = int(Path("/proc/self/statm").read_text().split()[field])
            left = min(left, limit - pages * resource.getpagesize())
    return left


def new_array(shape: tuple[int, ...], dtype: DTypeLike, remedy: str = _SMALLER) -> Array:
    """An uninitialized result. NumPy allocates it, and so gives it huge pages."""
    count = math.prod(shape)
    if count > 1 << 20:
        size = count * np.dtype(dtype).itemsize
        check_memory(size, f"a result of shape {shape}", remedy)
        if size >= _MAPPED_BYTES:
            # Huge pages come only whole, and small ones at the ends would cost up to a fifth.
            pages = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
            return np.ndarray(shape, dtype, pages, _HUGE_PAGE - pages.ctypes.data % _HUGE_PAGE)
    return np.empty(shape, dtype)
