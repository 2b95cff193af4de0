"""The sort and the search that tables go through."""

import numpy as np
import pytest

from streamsig._utils.runs import bisect
from streamsig._utils.sorting import sort_order


@pytest.mark.parametrize("seed", range(20))
def test_sort_order_equals_lexsort(seed):
    rng, rows = np.random.default_rng(seed), 5_000
    choices = [
        rng.integers(-(2**63), 2**63, rows),
        rng.choice(rng.integers(0, 2**64, 30, np.uint64), rows),
        rng.choice([-(2**63), 0, 2**63 - 99], rows) + rng.integers(0, 9, rows),
        rng.choice([-0.0, 0.0, -1e300, 1e-300, -1.5, np.inf], rows),
        rng.integers(-128, 128, rows, np.int8),
        rng.normal(size=rows).astype(np.float32),
        np.zeros(rows, int),
    ]
    columns = [choices[i] for i in rng.choice(len(choices), 3, replace=False)]
    assert np.array_equal(sort_order(columns), np.lexsort(columns[::-1]))


@pytest.mark.parametrize("side", ["left", "right"])
def test_bisect_equals_searchsorted(rng, side):
    values, targets = np.sort(rng.integers(0, 30, 70)), rng.integers(-1, 32, 500)
    low, high = np.sort(rng.integers(0, 71, (2, 500)), axis=0)
    expected = np.searchsorted(values, targets, side).clip(low, high)
    assert np.array_equal(bisect(values, low, high, targets, side), expected)
