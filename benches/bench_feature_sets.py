"""Feature sets on 500 symbols with 3 channels, at depth 3: as tables, live, and from files.

Name some of `tables`, `live`, `memory` and `files` to run just those.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import timing
from timing import row, table

import streamsig as ss

SYMBOLS, CHANNELS, WINDOW = np.array([f"S{i:03}" for i in range(500)]), ["x", "y", "z"], 300
START = np.datetime64("2024-03-01", "ns")
LAYOUT = {"by": "symbol", "time": "time"}
HORIZONS = {"1m": ss.Trailing("1m"), "5m": ss.Trailing("5m"), "day": ss.Fading("6h")}
RNG = np.random.default_rng(0)
# All that races runs on one thread.
race = partial(timing.race, clock=time.process_time)


def ticks(count, first=0):
    """In time order, with about one a second for each symbol."""
    symbols = pa.array(SYMBOLS).take(RNG.integers(len(SYMBOLS), size=count))
    times = START + (np.arange(first, first + count) * 2).astype("m8[ms]")
    values = 100 + RNG.normal(size=(len(CHANNELS), count))
    return pa.table([symbols, times, *values], names=["symbol", "time", *CHANNELS])


def labels(count, tick_count):
    """All symbols on a grid of times."""
    grid = np.linspace(0, 2 * tick_count, count // len(SYMBOLS)).astype("m8[ms]")
    return pa.table({"symbol": np.tile(SYMBOLS, len(grid)), "time": START + grid.repeat(500)})


def tables():
    import polars as pl

    def bare(frame, at):
        streams = ss.Streams.from_frame(frame, **LAYOUT)
        windows = [ss.Trailing("1m", at), ss.Trailing("5m", at), ss.Fading("6h", at)]
        return [ss.signature(streams, 3, window=window, n_jobs=1) for window in windows]

    table("`table` over the bare calls, on 500,000 ticks", "input", "rows", "ratio")
    features, some, grid = (
        ss.FeatureSet(3, **LAYOUT, windows=HORIZONS),
        ticks(500_000),
        labels(50_000, 500_000),
    )
    for name, convert in [("pandas", pa.Table.to_pandas), ("Polars", pl.from_arrow)]:
        for rows, at in [("each tick", None), ("50,000 labels", convert(grid))]:
            frame = convert(some)
            whole = partial(features.table, frame, at, n_jobs=1)
            own, other = race(whole, partial(bare, frame, at), rounds=3)
            row(name, rows, f"{own / other:.2f} ({own:.2f} s)")

    table("`Fading` over `Trailing`, on one thread", "rows", "plain", "with `Scale`")
    streams = ss.Streams.from_frame(some, **LAYOUT)
    for rows, at in [
        ("each tick", None),
        ("50,000 labels", grid),
        ("5,000 labels", labels(5000, 500_000)),
    ]:
        call = partial(ss.signature, streams, 3, n_jobs=1)
        times = [
            race(
                *(
                    partial(call, embed=embed, window=kind("5m", at))
                    for kind in (ss.Fading, ss.Trailing)
                )
            )
            for embed in ((), "scale")
        ]
        row(rows, *(f"{fading / trailing:.2f}" for fading, trailing in times))


def ticker(window, read, share=1.0):
    """A function that gives symbols more ticks, a second apart, and reads all after each batch."""
    live, seconds = ss.FeatureSet(3, **LAYOUT, windows={"w": window}).live(), 0
    chosen = (SYMBOLS[RNG.random(len(SYMBOLS)) < share] for _ in range(97))
    batches = cycle(
        [{"symbol": own} | {name: RNG.normal(size=len(own)) for name in CHANNELS} for own in chosen]
    )

    def run(count):
        nonlocal seconds
        for now in START + (seconds + np.arange(count)).astype("m8[s]"):
            batch = next(batches)
            batch["time"] = now
            live.update(batch)
            read(live)
        seconds += count

    return run


def live(count=3000):
    import pysiglib

    windows = RNG.normal(size=(len(SYMBOLS), WINDOW, len(CHANNELS)))
    streams = [pysiglib.SigWindowStream(len(CHANNELS), 3, WINDOW) for _ in SYMBOLS]
    for stream, points in zip(streams, windows, strict=True):
        stream.push_batch(points.copy())

    def theirs():
        for stream, points in zip(streams, windows, strict=True):
            stream.push(points[0].copy())
            stream.sig()

    def recompute():
        for _ in range(count // 4):
            ss.signature(windows, 3, n_jobs=1)

    peer = race(theirs, rounds=15)[0]
    columns = "window", "symbols in a batch", "read", "µs", "against recomputing", "pysiglib"
    table("A batch of ticks and a read of all rows", *columns)
    short, long = ss.Trailing("299s"), ss.Trailing("2999s")
    for window, share in [(short, 1), (long, 1), (ss.Fading("5m"), 1), (short, 0.1)]:
        for read in (ss.LiveFeatures.values, ss.LiveFeatures.table):
            run = ticker(window, read, share)
            run(2 * count)
            own, recomputed = race(partial(run, count), recompute)
            each, name = own / count, f"`{read.__name__}`"
            ratios = f"{4 * recomputed / own:.1f}x", f"{peer / each:.0f}x"
            row(f"`{window}`", f"{share:.0%}", name, f"{each * 1e6:.0f}", *ratios)


def memory(total=100_000_000, batch=100_000):
    table("Live features with three horizons", "ticks", "peak memory, MB")
    live = ss.FeatureSet(3, **LAYOUT, windows=HORIZONS).live()
    for first in range(0, total, batch):
        live.update(ticks(batch, first))
        live.values()
        if first + batch in (total // 50, total // 10, total):
            row(f"{first + batch:,}", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000)


def files(total=100_000_000, count=1_000_000):
    table("`write` with three horizons", "ticks", "labels", "seconds", "peak memory, GB")
    with tempfile.TemporaryDirectory() as folder:
        source, at, output = (Path(folder, f"{name}.parquet") for name in ("ticks", "at", "out"))
        with pq.ParquetWriter(source, ticks(1).schema) as writer:
            for first in range(0, total, 1_000_000):
                writer.write_table(ticks(1_000_000, first))
        pq.write_table(labels(count, total), at)
        options = "--by symbol --time time --depth 3 --quiet --window 1m=trailing:1m "
        options += "--window 5m=trailing:5m --window day=fading:6h"
        command = [sys.executable, "-m", "streamsig", "features", source, "-o", output, "--at", at]
        start, process = time.perf_counter(), subprocess.Popen([*command, *options.split()])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        assert pq.read_metadata(output).num_rows == count
        row(
            f"{total:,}",
            f"{count:,}",
            f"{time.perf_counter() - start:.0f}",
            f"{usage.ru_maxrss / 1e6:.2f}",
        )


def main(names=("memory", "files", "tables", "live")):
    for name in names:
        globals()[name]()


if __name__ == "__main__":
    main(*[sys.argv[1:]] * bool(sys.argv[1:]))
