"""`streamsig features` from Parquet to Parquet. Give a number of streams to change the size."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import row, table

POINTS, CHANNELS, DEPTH, FEATURES = 20, ["x", "y", "z"], 3, 39
PANDAS_STREAMS = 20_000
ORDERS = ["sorted by key", "grouped, keys in no order", "shuffled"]


def write_input(path, streams, order):
    rng = np.random.default_rng(0)
    rows = np.arange(streams * POINTS)
    if order == "shuffled":
        rng.shuffle(rows)
    keys = rng.permutation(streams) if order == ORDERS[1] else np.arange(streams)
    schema = pa.schema({"id": pa.int64(), "t": pa.int64()} | dict.fromkeys(CHANNELS, pa.float64()))
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, len(rows), 1 << 20):
            stream, point = np.divmod(rows[start : start + (1 << 20)], POINTS)
            values = rng.normal(size=(len(CHANNELS), len(point)))
            writer.write_table(pa.table([keys[stream], point, *values], schema=schema))


def only_read_and_write(path, output, streams):
    columns = np.random.default_rng(0).normal(size=(FEATURES, streams))
    features = pa.table({"id": np.arange(streams), **{str(i): c for i, c in enumerate(columns)}})
    start = time.perf_counter()
    pq.read_table(path)
    pq.write_table(features, output)
    seconds = time.perf_counter() - start
    output.unlink()
    return seconds


def pandas_per_stream(path):
    """Seconds for each stream, on a sample and with no reading or writing."""
    import pysiglib

    frame = next(pq.ParquetFile(path).iter_batches(PANDAS_STREAMS * POINTS)).to_pandas()
    start = time.perf_counter()
    groups = frame.sort_values(["id", "t"]).groupby("id")[CHANNELS]
    features = groups.apply(lambda group: pysiglib.sig(group.to_numpy().copy(), DEPTH))
    return (time.perf_counter() - start) / len(features)


def apart(function, *arguments):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(path, output):
    """The seconds and peak bytes of the whole command."""
    options = f"--by id --time t --depth {DEPTH} --quiet".split()
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, "-m", "streamsig", "features", path, "-o", output, *options]
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    assert child.returncode == 0
    output.unlink()
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main(streams=500_000, orders=ORDERS):
    table(
        f"Parquet to Parquet: {streams:,} streams of {POINTS} x {len(CHANNELS)}, depth {DEPTH}",
        *("rows", "command, s", "peak, GB", "pyarrow's read and write, s", "ratio"),
        "faster than pandas and pysiglib",
    )
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        for order in orders:
            apart(write_input, path, streams, order)
            if hasattr(os, "sync"):
                os.sync()
            seconds, peak = command(path, output)
            floor = apart(only_read_and_write, path, output, streams)
            speedup = ""
            if order != "shuffled":
                speedup = f"{apart(pandas_per_stream, path) * streams / seconds:.0f}x"
            cells = f"{seconds:.1f}", f"{peak / 1e9:.2f}", f"{floor:.1f}", f"{seconds / floor:.2f}"
            row(order, *cells, speedup)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
