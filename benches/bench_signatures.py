"""Batches beside pysiglib and an earlier build, with each set of instructions that the CPU has.

`STREAMSIG_BASELINE` names the folder that holds the earlier build's `streamsig` package.
"""

import importlib
import os
import shutil
import sys
import tempfile
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pysiglib
from rivals import CHECKED, TUNED, UNTUNED, check, walks
from timing import race, row, table

LEAD_LAG = [(10_000, 100, 1, 4), (1_000, 100, 3, 4), (200, 100, 5, 4), (1_000, 200, 1, 7)]
LEAD_LAG += [(5_000, 50, 2, 3), (500, 100, 2, 5), (1_000, 100, 10, 2)]


def load(package, level, scratch):
    """A build that uses these instructions. It is a copy, since a library chooses them once."""
    folder = tempfile.mkdtemp(dir=scratch)
    shutil.copytree(package, Path(folder, "streamsig"))
    os.environ["STREAMSIG_SIMD"] = level
    sys.path.insert(0, folder)
    try:
        build = importlib.import_module("streamsig")
        return build, importlib.import_module("streamsig._native").simd_levels()[0]
    finally:
        sys.path.remove(folder)
        for name in [name for name in sys.modules if name.partition(".")[0] == "streamsig"]:
            del sys.modules[name]


def signature(x, depth, jobs):
    return lambda ss: ss.signature(x, depth, n_jobs=jobs), partial(
        pysiglib.sig, x, depth, n_jobs=jobs
    )


def single_precision(x, depth, jobs):
    return signature(x.astype(np.float32), depth, jobs)


def on_a_grid(x, depth, jobs, least_move):
    """Prices that move by a cent at those steps of the walks that are over so many deviations."""
    steps = np.diff(x, axis=1, prepend=0) * x.shape[1] ** 0.5
    cents = np.sign(steps) * (np.abs(steps) > least_move)
    return signature(100 + cents.cumsum(1) / 100, depth, jobs)


def logsignature(x, depth, jobs):
    pysiglib.prepare_log_sig(x.shape[2], depth, 2, device="cpu")
    theirs = partial(pysiglib.log_sig, x, depth, method=2, n_jobs=jobs)
    return lambda ss: ss.logsignature(x, depth, n_jobs=jobs), theirs


def lead_lag(x, depth, jobs):
    theirs = partial(pysiglib.sig, x, depth, lead_lag=True, n_jobs=jobs)
    return lambda ss: ss.signature(x, depth, embed="lead_lag", n_jobs=jobs), theirs


def forward_and_backward(x, depth, jobs):
    """On a quarter of the streams, since it takes several times as long."""
    x = x[: max(len(x) // 4, 16)].copy()
    width = sum(x.shape[2] ** level for level in range(1, depth + 1))
    cotangent = np.random.default_rng(1).standard_normal((len(x), width))

    def ours(ss):
        ss.signature(x, depth, n_jobs=jobs)
        return ss.signature_vjp(x, depth, cotangent, n_jobs=jobs)

    def theirs():
        rows = pysiglib.sig(x, depth, n_jobs=jobs)
        return pysiglib.sig_backprop(x, rows, cotangent, depth, n_jobs=jobs)

    return ours, theirs


JOBS = [
    ("`signature`, first set", signature, TUNED),
    ("`signature`, second set", signature, CHECKED),
    ("`signature`, third set", signature, UNTUNED),
    ("float32, first set", single_precision, TUNED),
    ("prices that move at 2 steps in 3, first set", partial(on_a_grid, least_move=0.43), TUNED),
    ("prices that move at 1 step in 5, first set", partial(on_a_grid, least_move=1.28), TUNED),
    ("`logsignature`, first set", logsignature, TUNED),
    ("`logsignature`, second set", logsignature, CHECKED),
    ("forward plus backward, first set", forward_and_backward, TUNED),
    ("forward plus backward, second set", forward_and_backward, CHECKED),
    ("lead-lag", lead_lag, LEAD_LAG),
]


def ratios_for(job, shape, builds, jobs):
    """For each level: times as fast as pysiglib and, if there is one, as the baseline."""
    ours, theirs = job(walks(*shape[:3]), shape[3], jobs)
    calls = [[partial(ours, build) for build in pair] for pair in builds.values()]
    # pysiglib puts the lags first, so then only the sorted rows can agree.
    ordered = np.sort if job is lead_lag else np.asarray
    want = ordered(theirs())
    for call, *_ in calls:
        check(ordered(call()), want, 1e-3 if want.dtype == np.float32 else 1e-7)
    clock = time.process_time if jobs == 1 else time.perf_counter
    flat = [*(call for pair in calls for call in pair), theirs]
    # In both orders, since whatever follows pysiglib shares the cores with its idling threads.
    there, back = race(*flat, rounds=2, clock=clock), race(*flat[::-1], rounds=2, clock=clock)
    times = dict(zip(flat, map(min, there, back[::-1]), strict=True))
    return [times[other] / times[own] for own, *old in calls for other in (theirs, *old)]


def compare(builds, jobs):
    rivals = ["pysiglib", "baseline"]
    columns = [f"{level}: {name}" for level, own in builds.items() for name in rivals[: len(own)]]
    summaries = []
    for title, job, shapes in JOBS:
        table(f"{title}, n_jobs={jobs}", "streams, points, channels, depth", *columns)
        ratios = []
        for shape in shapes:
            ratios.append(ratios_for(job, shape, builds, jobs))
            row(", ".join(map(str, shape)), *(f"{ratio:.2f}x" for ratio in ratios[-1]))
        by_column = zip(*ratios, strict=True)
        summaries.append([title, *(f"{geometric_mean(c):.2f}x ({min(c):.2f}x)" for c in by_column)])
    table(f"Geometric means, and the least, n_jobs={jobs}", "job", *columns)
    for summary in summaries:
        row(*summary)


def main(threads=(1, 2)):
    packages = [Path(find_spec("streamsig").origin).parent]
    if baseline := os.environ.get("STREAMSIG_BASELINE"):
        packages.append(Path(baseline, "streamsig"))
    with tempfile.TemporaryDirectory() as scratch:
        *vector_levels, portable = load(packages[0], "", scratch)[1]
        levels = vector_levels or [portable]
        builds = {level: [load(own, level, scratch)[0] for own in packages] for level in levels}
        for jobs in threads:
            compare(builds, jobs)
