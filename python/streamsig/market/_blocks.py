"""Working through many streams a block at a time, in the cache and on several cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, starmap
from typing import TypeVar

import numpy as np

from streamsig._utils.runs import offsets_of
from streamsig._utils.threads import thread_count
from streamsig._utils.typing import Ints

_BLOCK = 100_000  # rows

T = TypeVar("T")


def in_blocks(work: Callable[[slice], T], sizes: Ints, n_jobs: int | None) -> list[T]:
    """The results of `work` on one or more slices that cover streams of these sizes, in order."""
    offsets = offsets_of(sizes)
    inner = np.unique(np.searchsorted(offsets, np.arange(_BLOCK, offsets[-1], _BLOCK)))
    blocks = list(starmap(slice, pairwise([0, *inner[inner < len(sizes)], len(sizes)])))
    if (threads := min(thread_count(n_jobs), len(blocks))) == 1:
        return list(map(work, blocks))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, blocks))
