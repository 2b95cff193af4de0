"""Small batches, single streams, other kinds of input, threads, and growth with size."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import iisignature
import numpy as np
import pysiglib
from rivals import TUNED, repeated, speedup, summarize, walks
from timing import race, row, table

import streamsig as ss

FIRST_CALL = """
import time, numpy as np, streamsig as ss
x = np.random.default_rng(0).standard_normal(({streams}, 100, {channels}))
start = time.process_time()
ss.{name}(x, {depth})
print(time.process_time() - start)
"""


def against_faster_peer(x, depth, tolerance=1e-9):
    ours = partial(ss.signature, x, depth, n_jobs=1)
    count = int(np.clip(0.002 / race(ours, clock=time.process_time)[0], 1, 500))
    peers = (partial(pysiglib.sig, x, depth), partial(iisignature.sig, x, depth))
    pairs = ((repeated(ours, count), repeated(peer, count)) for peer in peers)
    return min(speedup(*pair, tolerance, 3, time.process_time) for pair in pairs)


def small_batches():
    counts = (1, 2, 3, 5, 9, 20)
    title = "Small batches, against the faster of pysiglib and iisignature"
    table(title, "points, channels, depth", *(f"{count} streams" for count in counts))
    shapes = [(2, 2, 2), (10, 2, 4), (100, 3, 4), (5, 6, 6), (128, 10, 5), (2, 8, 4), (3, 3, 8)]
    shapes += [(30, 2, 12), (1000, 1, 3), (50, 100, 2), (12, 30, 3), (5000, 4, 1)]
    ratios = []
    for *shape, depth in shapes:
        ratios.append([against_faster_peer(walks(count, *shape), depth) for count in counts])
        row(", ".join(map(str, (*shape, depth))), *(f"{ratio:.1f}x" for ratio in ratios[-1]))
    summarize(ratios)


def single_streams():
    table("Single streams at 3 channels and depth 4", "case", "speed-up")
    x, long = walks(100, 3), walks(1_000_000, 3)
    calls = (repeated(partial(call, x, 4), 1000) for call in (ss.signature, iisignature.sig))
    row("100 points, against iisignature", f"{speedup(*calls):.1f}x")
    for jobs in (1, 2):
        calls = (partial(call, long, 4, n_jobs=jobs) for call in (ss.signature, pysiglib.sig))
        row(f"1,000,000 points, n_jobs={jobs}, against pysiglib", f"{speedup(*calls):.1f}x")


def kinds_of_input():
    title = "Time for other input, over that for a float64 array with as many points"
    kinds = ["lengths 5 to 500", "list", "float32", "strided", "expected signature"]
    table(title, "channels, depth", *kinds)
    offsets = np.r_[0, np.random.default_rng(0).integers(5, 501, 4000).cumsum()]
    for channels, depth in [(2, 4), (3, 4), (6, 4)]:
        x = walks(4000, offsets[-1] // 4000, channels)
        ragged = ss.Streams(walks(offsets[-1], channels), offsets)
        inputs = [x, ragged, list(x), x.astype(np.float32), np.repeat(x, 2, axis=2)[..., ::2]]
        calls = [partial(ss.signature, own, depth, n_jobs=1) for own in inputs]
        plain, *others = race(*calls, partial(ss.expected_signature, x, depth, n_jobs=1), rounds=9)
        row(f"{channels}, {depth}", *(f"{taken / plain:.2f}" for taken in others))


def threads():
    """Two calls side by side share nothing, so they show what the machine's second core gives."""
    columns = ("n_jobs=2", "two separate calls on halves")
    table("Speed with two threads over that with one", "streams, points, channels, depth", *columns)
    ratios = []
    with ThreadPoolExecutor(2) as pool:
        for *shape, depth in TUNED:
            x, call = walks(*shape), partial(ss.signature, depth=depth, n_jobs=1)
            one, *two = race(
                partial(call, x),
                partial(call, x, n_jobs=2),
                lambda call=call, x=x: list(pool.map(call, np.split(x, 2))),
                rounds=30,
            )
            ratios.append([one / taken for taken in two])
            row(", ".join(map(str, (*shape, depth))), *(f"{ratio:.2f}x" for ratio in ratios[-1]))
    summarize(ratios, digits=2)


def end_points():
    title = "Time at depth 1 or with one channel, over that of NumPy's `max` of the input"
    table(title, "streams, points, channels, depth", "ratio")
    shapes = [(20, 5000, 4, 1), (2000, 200, 30, 1), (100_000, 20, 3, 1), (2000, 1000, 1, 3)]
    short = [(200_000, 10, 3, 1), (20_000, 10, 30, 1), (200_000, 10, 1, 4)]
    for *shape, depth in [*shapes, (1, 10**7, 1, 4), *short]:
        x = walks(*shape)
        own, read = race(partial(ss.signature, x, depth, n_jobs=1), x.max, clock=time.process_time)
        row(", ".join(map(str, (*shape, depth))), f"{own / read:.1f}")


def raw_prices():
    title = "Time for prices near 100,000 with a basepoint, over that without, at 50 points"
    table(title, "channels, depth", "signature", "logsignature")
    for streams, channels, depth in [(4000, 2, 4), (1000, 6, 4), (200, 20, 3), (100, 3, 8)]:
        x, ratios = walks(streams, 50, channels) + 1e5, []
        for call in ss.signature, ss.logsignature:
            calls = (partial(call, x, depth, embed=embed, n_jobs=1) for embed in ("basepoint", ()))
            own, plain = race(*calls, rounds=9, clock=time.process_time)
            ratios.append(f"{own / plain:.2f}")
        row(f"{channels}, {depth}", *ratios)


def growth():
    table("Time for ten times the data, at 3 channels and depth 4", "from", "to", "ratio")
    for small, large in [
        ((20_000, 50), (200_000, 50)),
        ((2_000, 500), (2_000, 5_000)),
        ((1, 10**6), (1, 10**7)),
    ]:
        less, more = race(
            *(partial(ss.signature, walks(*s, 3), 4, n_jobs=1) for s in (small, large))
        )
        row(
            *(f"{streams:,} x {points:,}" for streams, points in (small, large)),
            f"{more / less:.1f}",
        )


def first_calls():
    table("A first call, plan and basis included", "channels, depth", "signature", "logsignature")
    for channels, depth in [(6, 6), (10, 5)]:
        times = []
        for name in ("signature", "logsignature"):
            script = FIRST_CALL.format(streams=8, channels=channels, name=name, depth=depth)
            times.append(float(subprocess.check_output([sys.executable, "-c", script])))
        row(f"{channels}, {depth}", *(f"{taken:.3f} s" for taken in times))


def main():
    for part in (
        small_batches,
        single_streams,
        kinds_of_input,
        threads,
        end_points,
        raw_prices,
        growth,
        first_calls,
    ):
        part()
