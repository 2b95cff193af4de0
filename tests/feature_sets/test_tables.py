"""What a feature set's tables and files hold, and what it refuses."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import streamsig as ss
from streamsig.errors import StreamsigError
from streamsig.files import read_settings, write_features
from streamsig.files._run.budget import Budget
from streamsig.learn import SignatureTransformer

RNG = np.random.default_rng(0)
TICKS = pd.DataFrame(
    {
        "symbol": RNG.choice(["007", "7", "b"], 90),
        "time": pd.Timestamp("2024-03-01 09:30") + pd.to_timedelta(np.arange(90) * 20, unit="s"),
        "price": np.exp(RNG.normal(size=90) / 50),
        "size": RNG.integers(1, 9, 90),
    }
)
LABELS = pd.DataFrame(
    {"y": [0.5, -1, 2], "symbol": ["b", "new", "007"], "time": TICKS["time"][[80, 50, 40]].array},
    index=[9, 3, 5],
)
LAYOUT = {"by": "symbol", "time": "time"}
WINDOWS = {"5m": ss.Trailing("5m"), "day": ss.Fading("6h")}
FEATURES = ss.FeatureSet(2, **LAYOUT, embed=[ss.Log("price"), "scale"], windows=WINDOWS)


@pytest.fixture
def ticks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TICKS.to_csv("ticks.csv", index=False)
    return "ticks.csv"


def test_columns_are_named_and_scales_undo_the_scaling():
    table = FEATURES.table(TICKS, at=LABELS)
    assert list(table.columns[:8]) == [
        *LABELS, "last_time", "5m:n_points", "day:n_points", "5m:S(price)", "5m:S(size)"
    ]  # fmt: skip
    assert list(table.columns[-2:]) == ["day:scale(price)", "day:scale(size)"]
    assert table.index.equals(LABELS.index)
    assert not table.loc[3, "5m:n_points":].any()
    plain = ss.FeatureSet(2, **LAYOUT, embed=ss.Log("price"), windows=WINDOWS).table(TICKS, LABELS)
    for name in WINDOWS:
        scales = table[f"{name}:scale(price)"] * table[f"{name}:scale(size)"]
        term = f"{name}:S(price,size)"
        np.testing.assert_allclose(table[term] * scales, plain[term], rtol=1e-12)


@pytest.mark.parametrize(
    "kind", [pl.from_pandas, pa.Table.from_pandas, lambda t: t.to_dict("list")]
)
@pytest.mark.parametrize("at", [None, LABELS.reset_index(drop=True)])
def test_the_table_is_of_the_inputs_kind(kind, at):
    table = FEATURES.table(kind(TICKS), at=at)
    assert type(table) is type(kind(TICKS))
    as_pandas = pd.DataFrame(table) if isinstance(table, dict) else table.to_pandas()
    assert_frame_equal(as_pandas, FEATURES.table(TICKS, at=at), check_dtype=False)


def test_without_windows_rows_are_whole_streams_or_all_earlier_ticks():
    features = ss.FeatureSet(2, **LAYOUT, words=["S(price,size)"])
    streams = ss.Streams.from_frame(TICKS, **LAYOUT)
    want = streams.keys.assign(**{"S(price,size)": ss.signature(streams, 2)[:, 3]})
    assert_frame_equal(features.table(TICKS), want)
    earlier = ss.signature(streams, 2, window=ss.Trailing(None, at=LABELS))[:, 3]
    np.testing.assert_allclose(features.table(TICKS, LABELS)["S(price,size)"], earlier)
    assert len(features.table(TICKS[:0], LABELS)) == 3
    assert len(FEATURES.table(TICKS, LABELS[:0])) == len(FEATURES.table(TICKS[:0])) == 0


@pytest.mark.parametrize("time", ["time", None])
@pytest.mark.parametrize(
    "windows",
    [
        None,
        {"last": ss.Sliding(5, 2)},
        ss.Fading(40),
        ss.Trailing(70, exact=True),
        {"a": ss.Trailing(3), "b": ss.Fading(3)},
    ],
)
@pytest.mark.parametrize("in_parts", [False, True])
def test_every_kind_of_row_is_the_same_in_a_file(ticks, windows, time, in_parts, monkeypatch):
    embed = [ss.Time(normalize=False), "scale"]
    features = ss.FeatureSet(
        2, by="symbol", time=time, columns=["price"], embed=embed, windows=windows
    )
    monkeypatch.setattr(Budget, "rows", lambda self, width: 4)
    if in_parts:
        chunks = ss.files._run.job.chunks
        monkeypatch.setattr(ss.files._run.job, "chunks", lambda *a: chunks(*a[:2], 99, 99, a[4]))
    features.write(ticks, "out.parquet")
    assert_frame_equal(pd.read_parquet("out.parquet"), features.table(TICKS), check_dtype=False)
    assert ss.FeatureSet.load("out.parquet") == features


def test_the_command_takes_named_windows_and_a_file_of_labels(ticks):
    LABELS.assign(note=["x", "=y", "007"]).to_csv("labels.csv", index=False)
    options = "--by symbol --time time --depth 2 --embed log:price,scale --at labels.csv -q"
    windows = "--window 5m=trailing:5m --window day=fading:half_life=6h"
    command = f"features {ticks} -o out.parquet {options} {windows}".split()
    subprocess.run([sys.executable, "-m", "streamsig", *command], check=True)
    want = FEATURES.table(TICKS, LABELS.assign(note=["x", "=y", "007"])).reset_index(drop=True)
    want = want.astype(dict.fromkeys(["time", "last_time"], "M8[ns]"))
    assert_frame_equal(pd.read_parquet("out.parquet"), want)
    assert read_settings("out.parquet")["windows"] == WINDOWS
    with pytest.raises(ValueError, match=r"FeatureSet\.load"):
        SignatureTransformer.from_metadata("out.parquet")
    with pytest.raises(StreamsigError, match="input"):
        FEATURES.write(ticks, "labels.csv", at="labels.csv", overwrite=True)


@pytest.mark.parametrize("index", [[], ["symbol", "time"]])
def test_an_index_of_labels_reaches_a_file_only_if_it_is_named(ticks, index):
    FEATURES.write(ticks, "out.parquet", at=LABELS.set_index(index) if index else LABELS)
    assert {*pq.read_schema("out.parquet").names[:4]} == {*LABELS, "last_time"}


@pytest.mark.parametrize(
    ("mark", "written", "read"),
    [
        (",", ['"1,500.25"', "\u22120.5", "NA"], [1500.25, -0.5, None]),
        (";", ["1.200", "0,5", "3"], [1200, 0.5, 3]),
        (";", ["1.200", "3.400", "5"], ["1.200", "3.400", "5"]),
        (",", ["12345678901234567890", "2", "3"], ["12345678901234567890", "2", "3"]),
        (",", ["buy", "2", "3"], ["buy", "2", "3"]),
    ],
)
def test_the_other_columns_of_labels_are_read_rightly_or_kept(ticks, mark, written, read):
    rows = [mark.join(["a", "2024-01-02 09:31:00", value]) for value in written]
    Path("labels.csv").write_text("\n".join([mark.join(["symbol", "time", "y"]), *rows]), "utf-8")
    FEATURES.write(ticks, "out.parquet", at="labels.csv")
    assert pq.read_table("out.parquet")["y"].to_pylist() == read


def test_the_summary_counts_labels_of_unknown_keys(ticks):
    labels = LABELS.assign(symbol=["7", "A?", "B?"])
    assert FEATURES.write(ticks, "out.parquet", at=labels).labels_without_stream == 2


def test_labels_in_a_text_file_match_text_keys_that_look_like_numbers(ticks):
    labels = LABELS[:1].assign(symbol="7")
    labels.to_csv("labels.csv", index=False)
    FEATURES.write(ticks, "out.parquet", at="labels.csv")
    want = FEATURES.table(TICKS, labels)["day:n_points"].item()
    assert pd.read_parquet("out.parquet")["day:n_points"].item() == want > 0


@pytest.mark.parametrize(
    ("options", "number"),
    [({"window": ss.Trailing("1m")}, 1), ({"windows": WINDOWS}, 2), ({"embed": "log"}, 2)],
)
def test_a_file_has_the_oldest_format_that_holds_its_settings(ticks, options, number):
    write_features(ticks, "out.parquet", 2, **LAYOUT, **options)
    stored = json.loads(pq.read_schema("out.parquet").metadata[b"streamsig"])
    assert stored["format"] == number
    assert "exact" not in str(stored)
    write_features(ticks, "again.parquet", **read_settings("out.parquet"))
    assert pq.read_table("again.parquet").equals(pq.read_table("out.parquet"))


def test_it_is_an_immutable_value():
    twin = eval(repr(FEATURES), vars(ss))
    assert twin == copy.deepcopy(FEATURES) == FEATURES != ss.FeatureSet(2)
    assert hash(twin) == hash(FEATURES)
    twin.windows.clear()
    twin.by.clear()
    assert (twin.depth, twin.by, twin.windows) == (2, ["symbol"], WINDOWS)
    with pytest.raises(AttributeError):
        twin.depth = 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ss.FeatureSet(2, windows={"a": ss.Sliding(3), "b": ss.Sliding(4)}), "same rows"),
        (lambda: ss.FeatureSet(2, windows=[ss.Trailing(3)]), "must be a dict"),
        (lambda: ss.FeatureSet(2, windows={"a": "5m"}), "must be a window"),
        (lambda: ss.FeatureSet(2, windows={"a": ss.Fading(3, at=[1])}), "pass `at` to"),
        (lambda: ss.FeatureSet(2, columns=["a"], words=["S(b)"]), "not a name"),
        (lambda: ss.FeatureSet(2, **LAYOUT, every="1m").table(TICKS, LABELS), "no `every`"),
        (lambda: ss.FeatureSet(2, windows=ss.Sliding(3)).live(), "Trailing or Fading"),
        (lambda: FEATURES.table(TICKS, LABELS.assign(last_time=0)), "named 'last_time'"),
        (lambda: FEATURES.table(TICKS, LABELS[["y", "time"]]), "no column 'symbol'"),
        (lambda: FEATURES.write("a.csv", "b.csv", depth=3), "defines the features"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(StreamsigError, match=message):
        call()


def test_a_feature_set_needs_no_table_library_until_it_reads_one():
    code = """
import pickle, sys, streamsig as ss
pickle.dumps(ss.FeatureSet(2, time="t", windows={"a": ss.Fading("1m")}).live())
assert not {"pyarrow", "narwhals", "pandas", "duckdb"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
