"""Tables, files, Dask and the commands"""

import subprocess
import sys
from functools import partial

import dask.array
import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pysiglib as peer

import streamsig as ss
import streamsig.dask
from streamsig import files, market
from streamsig.learn import ESRegressor
from sweep.sample import CHANNELS, DEPTH, LAYOUT, NAMES

FEATURES = ss.FeatureSet(DEPTH, **LAYOUT)
TRAILING = ss.FeatureSet(DEPTH, **LAYOUT, windows={"w": ss.Trailing("16s")})


def by_hand(frame, points):
    """What a pandas user would write, knowing that all streams are equally long."""
    x = frame.sort_values(["id", "t"])[NAMES].to_numpy().reshape(-1, points, CHANNELS)
    return pd.DataFrame(peer.sig(x.copy(), DEPTH))


def saved(s, suffix):
    path = f"{s.count}.{suffix}"
    (pq.write_table if suffix == "parquet" else pa.csv.write_csv)(s.table, path)
    return path


def writing(suffix, read):
    def make(s):
        path = saved(s, suffix)
        return (
            partial(
                files.write_features, path, "o.parquet", DEPTH, **LAYOUT, overwrite=True, n_jobs=1
            ),
            lambda: by_hand(read(path), s.points).rename(columns=str).to_parquet("p.parquet"),
        )

    return make


def settings(s):
    files.write_features(saved(s, "parquet"), "o.parquet", DEPTH, **LAYOUT, overwrite=True)
    return partial(ss.FeatureSet.load, "o.parquet"), partial(pq.read_metadata, "o.parquet")


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def features_command(s):
    path = saved(s, "parquet")
    options = f"{path} -o o.parquet --by id --time t --depth {DEPTH} --overwrite --jobs 1"
    script = (
        f"import pandas; pandas.read_parquet('{path}').sort_values(['id', 't']).to_parquet('p')"
    )
    return python("-m", "streamsig", "features", *options.split()), python("-c", script)


def quotes(s):
    return market.simulate_quotes(max(8, s.count // 100), 2)


def compare_command(s):
    pq.write_table(quotes(s), "q.parquet")
    options = "--time time --by symbol --buckets 09:30 10:00 --splits 4 --shuffles 19 --jobs 1"
    script = "import pandas, sklearn.linear_model; pandas.read_parquet('q.parquet')"
    return python("-m", "streamsig", "compare", "q.parquet", *options.split()), python("-c", script)


def live(s):
    bank, now = TRAILING.live(), s.frame["t"].max()
    bank.update(s.frame)
    tick, recent = s.frame[-s.count :].assign(t=now), s.x[:, -17:].copy()
    return lambda: (bank.update(tick), bank.table()), lambda: pd.DataFrame(peer.sig(recent, DEPTH))


def on_dask(call, plain):
    """Against the same call in memory, which shows what Dask adds."""

    def make(s):
        x = dask.array.from_array(s.x, (-(-s.count // 4), -1, -1))
        return lambda: dask.compute(call(x), scheduler="sync"), partial(plain, s.x, n_jobs=1)

    return make


def dask_table(s):
    frame = dask.dataframe.from_pandas(s.frame, 4)
    return (
        lambda: streamsig.dask.signature(frame, DEPTH, **LAYOUT).compute(scheduler="sync"),
        lambda: by_hand(frame.compute(scheduler="sync"), s.points),
    )


def dask_fit(s):
    x, y, _ = s.labeled
    parts = [dask.array.from_array(a, (-(-len(y) // 4), *a.shape[1:])) for a in (x, y)]
    model = ESRegressor(2, alpha=1.0, n_jobs=1)
    return lambda: streamsig.dask.fit(model, *parts).compute(scheduler="sync"), partial(
        model.fit, x, y
    )


def lists(s):
    column = pl.Series(s.x).cast(pl.List(pl.List(pl.Float64)))
    return partial(ss.Streams.from_arrow, column), lambda: column.explode().explode().to_numpy()


CASES = {
    ("Streams", "a copy"): lambda s: (
        partial(ss.Streams, s.long, s.streams.offsets, times=np.arange(len(s.long))), s.long.copy
    ),
    ("Streams.from_padded", "NumPy's mask"): lambda s: (
        partial(ss.Streams.from_padded, s.x), lambda: s.x[~np.isnan(s.x).all(-1)]
    ),
    ("Streams.from_arrow", "Polars' explode"): lists,
    ("Streams.from_frame, pandas", "its sort"): lambda s: (
        partial(ss.Streams.from_frame, s.frame, **LAYOUT), partial(s.frame.sort_values, ["id", "t"])
    ),
    ("Streams.from_frame, Polars", "its sort"): lambda s: (
        partial(ss.Streams.from_frame, pl.from_arrow(s.table), **LAYOUT),
        partial(pl.from_arrow(s.table).sort, ["id", "t"]),
    ),
    ("Streams.from_frame, Arrow", "its sort"): lambda s: (
        partial(ss.Streams.from_frame, s.table, **LAYOUT),
        partial(s.table.sort_by, [("id", "ascending"), ("t", "ascending")]),
    ),
    ("window_keys", "the windows' signatures"): lambda s: (
        partial(ss.window_keys, s.streams, ss.Sliding(9)),
        partial(ss.signature, s.streams, DEPTH, window=ss.Sliding(9), n_jobs=1),
    ),
    ("FeatureSet.table", "pandas, pysiglib"): lambda s: (
        partial(FEATURES.table, s.frame, n_jobs=1), partial(by_hand, s.frame, s.points)
    ),
    ("LiveFeatures, from tables", "pysiglib on ready windows"): live,
    ("FeatureSet.load", "the file's metadata"): settings,
    ("files.read_table", "pyarrow's CSV reader"): lambda s: (
        partial(files.read_table, saved(s, "csv"), **LAYOUT),
        partial(pa.csv.read_csv, saved(s, "csv"), pa.csv.ReadOptions(use_threads=False)),
    ),
    ("files.write_features, Parquet", "pandas, pysiglib"): writing("parquet", pd.read_parquet),
    ("files.write_features, CSV", "pandas, pysiglib"): writing(
        "csv", partial(pd.read_csv, parse_dates=["t"])
    ),
    ("streamsig features", "a pandas script that sorts"): features_command,
    ("streamsig compare", "starting scikit-learn"): compare_command,
    ("market.order_book_streams", "pandas' bucket means"): lambda s: (
        partial(market.order_book_streams, q := quotes(s).to_pandas(), time="time", by="symbol"),
        lambda: q.groupby(["symbol", pd.Grouper(key="time", freq="30min")]).mean(),
    ),
    ("market.simulate_quotes", "its random numbers"): lambda s: (
        partial(quotes, s), partial(np.random.default_rng(0).normal, size=(len(quotes(s)), 5))
    ),
    ("market.simulate_orders", "simulate_quotes"): lambda s: (
        partial(market.simulate_orders, max(8, s.count // 100)), partial(quotes, s)
    ),
    **{
        (f"dask.{name}", "in memory"): on_dask(
            partial(getattr(streamsig.dask, name), depth=DEPTH),
            partial(getattr(ss, name), depth=DEPTH)
        )
        for name in ("signature", "logsignature", "expected_signature")
    },
    ("dask.signature, a table", "pandas, pysiglib"): dask_table,
    ("dask.gram", "in memory"): lambda s: (
        lambda: streamsig.dask.gram(dask.array.from_array(s.left)).compute(scheduler="sync"),
        partial(ss.kernels.gram, s.left, n_jobs=1),
    ),
    ("dask.fit", "in memory"): dask_fit,
}  # fmt: skip
