"""Batches of signatures and log-signatures beside pysiglib and iisignature."""

from functools import partial

import iisignature
import pysiglib
from rivals import TUNED, UNTUNED, speedup, summarize, walks
from timing import row, table

import streamsig as ss


def batches(title, shapes):
    columns = ["signature", "2 threads", "log, words", "2 threads", "log, Lyndon", "2 threads"]
    table(f"Against pysiglib: {title}", "streams, points, channels, depth", *columns, "iisignature")
    ratios = []
    for *shape, depth in shapes:
        x = walks(*shape)
        pairs = [(ss.signature, pysiglib.sig)]
        for basis, method in [("words", 1), ("lyndon", 2)]:
            pysiglib.prepare_log_sig(shape[2], depth, method, device="cpu")
            pairs += [
                (partial(ss.logsignature, basis=basis), partial(pysiglib.log_sig, method=method))
            ]
        own = [
            speedup(*(partial(call, x, depth, n_jobs=jobs) for call in pair), rounds=3)
            for pair in pairs
            for jobs in (1, 2)
        ]
        few = x[: max(len(x) // 8, 16)]
        ours = partial(ss.signature, few, depth, n_jobs=1)
        ratios.append([*own, speedup(ours, partial(iisignature.sig, few, depth), rounds=2)])
        row(", ".join(map(str, (*shape, depth))), *(f"{ratio:.1f}x" for ratio in ratios[-1]))
    summarize(ratios)


def main():
    batches("the shapes that the kernel was tuned on", TUNED)
    batches("other shapes", UNTUNED)
