"""Windows and running signatures beside the peers."""

from functools import partial

import iisignature
import numpy as np
import pysiglib
from rivals import check, repeated, speedup, walks
from timing import race, row, table

import streamsig as ss


def windows():
    table("Windows over 100,000 points, at 3 channels and depth 4", "case", "1 thread", "2 threads")
    x = walks(100_000, 3)
    stacked = np.lib.stride_tricks.sliding_window_view(x, 256, axis=0).transpose(0, 2, 1).copy()

    def ours(window, jobs):
        return partial(ss.signature, x, 4, window=window, n_jobs=jobs)

    def sliding(jobs):
        theirs = partial(pysiglib.sig, stacked, 4, n_jobs=jobs)
        return f"{speedup(ours(ss.Sliding(256), jobs), theirs, rounds=3):.0f}x"

    def longer(jobs):
        long, short = race(ours(ss.Sliding(1024), jobs), ours(ss.Sliding(64), jobs), rounds=9)
        return f"{long / short:.2f}"

    row("Sliding(256), against pysiglib on the stacked windows", sliding(1), sliding(2))
    row("time for Sliding(1024) over Sliding(64)", longer(1), longer(2))
    expanding = speedup(ours(ss.Expanding(), 1), partial(iisignature.sig, x, 4, 2), 1e-6, 9)
    row("Expanding(), against iisignature", f"{expanding:.1f}x", "")


def ticks():
    table("One tick at 3 channels and depth 4", "case", "ns", "against iisignature.sigjoin")
    x = walks(1000, 3)
    point, so_far = x[-1].copy(), iisignature.sig(x[:-1], 4)
    join = partial(iisignature.sigjoin, so_far, x[-1] - x[-2], 4)
    for name, length in [("update", None), ("update, length=1000", 1000)]:
        running = ss.RunningSignature(3, 4, length=length)
        running.update(x)
        check(running.value, join(), 1e-6)
        own, other = race(repeated(partial(running.update, point), 10_000), repeated(join, 10_000))
        row(name, f"{own * 1e5:.0f}", f"{other / own:.1f}x")


def main():
    windows()
    ticks()
