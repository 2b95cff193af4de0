"""Inputs and comparisons that the benchmarks against other signature libraries share."""

import time
from statistics import geometric_mean

import numpy as np
from timing import race, row

# (streams, points, channels, depth). The engine was tuned on the first set, and its
# settings were checked on the second. The third played no part.
TUNED = [
    (20_000, 61, 6, 4),
    (4_000, 251, 2, 6),
    (200_000, 10, 2, 4),
    (100_000, 20, 3, 3),
    (2_000, 128, 4, 5),
    (512, 256, 8, 4),
    (64, 128, 10, 5),
    (512, 256, 2, 10),
    (256, 512, 3, 8),
    (1_000, 100, 20, 3),
    (10_000, 200, 30, 2),
    (256, 5_000, 5, 4),
]
CHECKED = [
    (50_000, 31, 4, 3),
    (7_001, 77, 3, 5),
    (30_000, 15, 5, 3),
    (1_500, 390, 7, 3),
    (333, 90, 6, 5),
    (10_000, 50, 2, 7),
    (900, 1_000, 3, 4),
    (100, 300, 4, 7),
    (2_500, 40, 12, 3),
    (600, 700, 16, 2),
    (203, 64, 13, 4),
    (45, 20_000, 4, 4),
]
UNTUNED = [
    (12_000, 45, 3, 4),
    (3_000, 180, 4, 4),
    (40_000, 25, 2, 5),
    (800, 250, 9, 3),
    (150, 200, 7, 5),
    (2_000, 120, 2, 8),
    (300, 150, 3, 7),
    (1_200, 500, 6, 3),
    (5_000, 80, 11, 2),
    (120, 110, 15, 4),
    (60, 6_000, 3, 5),
    (70, 140, 5, 6),
]


def walks(*shape):
    """Random walks that own their data, since pysiglib copies views."""
    return np.random.default_rng(0).standard_normal(shape).cumsum(-2) / shape[-2] ** 0.5


def check(got, want, tolerance=1e-9):
    error = np.abs(got - want).max() / np.abs(want).max()
    assert error < tolerance, f"the results differ by {error:.1e}"


def speedup(ours, theirs, tolerance=1e-9, rounds=5, clock=time.perf_counter):
    """How many times faster `ours` is, once the two are seen to agree."""
    check(ours(), theirs(), tolerance)
    own, other = race(ours, theirs, rounds=rounds, clock=clock)
    return other / own


def repeated(call, count):
    def run():
        for _ in range(count - 1):
            call()
        return call()

    return run


def summarize(ratios, digits=1):
    for name, summary in [("**geometric mean**", geometric_mean), ("**least**", min)]:
        row(name, *(f"**{summary(column):.{digits}f}x**" for column in zip(*ratios, strict=True)))
