import csv
import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import streamsig as ss
from streamsig.files import read_settings, write_features
from streamsig.files._read import source
from streamsig.files._run.budget import Budget
from streamsig.learn import SignatureTransformer

LAYOUT = {"by": ["desk", "id"], "time": "time"}


@pytest.fixture(autouse=True)
def tiny_chunks(monkeypatch, tmp_path):
    """Cuts every few rows, so that small inputs meet every kind of boundary."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "BATCH_BYTES", 1_000)
    monkeypatch.setattr(Budget, "chunk", 2_000)
    monkeypatch.setattr(Budget, "features", 2_000)
    monkeypatch.setattr(Budget, "sorted_in_memory", 2_000)


@pytest.fixture(params=["on disk", "in memory"])
def each_sort(request, monkeypatch):
    monkeypatch.setattr(Budget, "sorted_in_memory", 0 if request.param == "on disk" else 10**8)


@pytest.fixture
def ticks(rng):
    """Sorted rows with ties in time, in streams of 1 to 200 points."""
    ids = np.repeat(np.arange(12), [1, 200, 3, 40, 2, 25, 25, 7, 90, 1, 11, 30])
    seconds = np.cumsum(rng.integers(0, 40, len(ids)))
    return pd.DataFrame(
        {
            "desk": np.where(ids < 5, "007", "7"),
            "id": ids,
            "time": pd.Timestamp("2024-03-10 01:00", tz="America/New_York")
            + pd.to_timedelta(seconds, "s"),
            "x": rng.normal(size=len(ids)),
            "y": rng.normal(size=len(ids)),
        }
    )


def arranged(frame, order, rng):
    if order == "grouped":
        return frame.sort_values("id", ascending=False, kind="stable")
    return frame.iloc[rng.permutation(len(frame))] if order == "shuffled" else frame


def save(frame, parts=3):
    Path("in").mkdir()
    for part, rows in enumerate(np.array_split(np.arange(len(frame)), parts)):
        frame.iloc[rows].to_parquet(f"in/{part}.parquet")
    return "in"


def assert_holds(path, keys, features):
    written = pd.read_parquet(path)
    pd.testing.assert_frame_equal(written.iloc[:, : keys.shape[1]], keys)
    assert_allclose(written.iloc[:, keys.shape[1] :], features, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("order", ["sorted", "grouped", "shuffled"])
@pytest.mark.parametrize("every", [None, "10m"])
@pytest.mark.parametrize("missing", ["raise", "drop", "ffill"])
@pytest.mark.usefixtures("each_sort")
def test_files_give_what_memory_gives(ticks, rng, order, every, missing):
    if missing != "raise":
        ticks.loc[rng.random(len(ticks)) < 0.5, "x"] = np.nan
        ticks.loc[[0, *range(20, 180)], "y"] = np.nan
    ticks = arranged(ticks, order, rng)
    layout = {**LAYOUT, "every": every, "missing": missing}
    summary = write_features(save(ticks), "out.parquet", 3, embed="time", **layout)
    streams = ss.Streams.from_frame(ticks, **layout)
    assert_holds("out.parquet", streams.keys, ss.signature(streams, 3, embed="time"))
    names = pq.read_schema("out.parquet").names
    assert names == [*streams.keys.columns, *ss.feature_names(["x", "y"], 3, embed="time")]
    assert (summary.rows_read, summary.streams) == (len(ticks), len(streams))
    assert summary.rows_dropped == len(ticks) - len(streams.values)
    assert summary.streams_dropped == len(streams.dropped)


@pytest.mark.parametrize("order", ["sorted", "grouped"])
@pytest.mark.parametrize(
    "window",
    [
        ss.Sliding(5, 2),
        ss.Expanding(3),
        ss.Blocks(4),
        ss.Dyadic(5),
        ss.Intervals([0], [1]),
        ss.Trailing(timedelta(seconds=90)),
    ],
    ids=repr,
)
def test_windows_and_their_settings(ticks, rng, window, order):
    options = {"embed": (ss.Time(normalize=False), ss.Basepoint()), "window": window}
    inputs = save(arranged(ticks, order, rng))
    summary = write_features(
        inputs, "out.parquet", 2, log=True, basis="tensor", **LAYOUT, **options
    )
    streams = ss.Streams.from_frame(ticks, **LAYOUT)
    keys = ss.window_keys(streams, window)
    assert_holds("out.parquet", keys, ss.logsignature(streams, 2, basis="tensor", **options))
    assert summary.streams_without_windows == len(streams) - keys["id"].nunique()
    write_features(inputs, "again.parquet", **read_settings("out.parquet"))
    assert pq.read_table("again.parquet").equals(pq.read_table("out.parquet"))


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([2**64 - 1, 1], pa.uint64()),
        pa.array(["é", "z"]).dictionary_encode(),
        pa.array([2, 1], pa.duration("ns")),
        pa.array([2, 1], pa.date32()),
        pa.array([2, 1], pa.float16()),
        pa.array([b"\xff" * 16, b"\1" * 16], pa.uuid()),
    ],
    ids=lambda keys: str(keys.type),
)
@pytest.mark.usefixtures("each_sort")
def test_keys_of_any_type_are_sorted_and_kept_apart(keys):
    pq.write_table(pa.table({"k": keys.take([0, 1, 0, 1]), "x": [1, 2, 4, 8]}), "in.parquet")
    write_features("in.parquet", "out.npy", 1, by="k")
    assert np.load("out.npy").tolist() == [[6], [3]]


def test_buckets_finer_than_the_time_column():
    days = pa.array(np.arange(300).astype("M8[D]"))
    pq.write_table(pa.table({"day": days, "x": np.arange(300.0)}), "in.parquet")
    assert write_features("in.parquet", "out.parquet", 1, time="day", every="1201h").streams == 6


def test_rows_with_no_key_are_refused_or_counted():
    Path("in.csv").write_text("id,t,x\na,1,1\n,2,5\na,,7\na,3,2\n")
    with pytest.raises(ValueError, match=r"in\.csv, line 3: column 'id'"):
        write_features("in.csv", "out.npy", 1, by="id", time="t", missing="ffill")
    summary = write_features("in.csv", "out.npy", 1, by="id", time="t", missing="drop")
    assert (summary.rows_dropped, np.load("out.npy").tolist()) == (2, [[1]])


@pytest.mark.parametrize("label", [None, "desk"])
@pytest.mark.parametrize("order", ["sorted", "grouped", "shuffled"])
def test_expected_signatures(ticks, rng, label, order):
    ticks = arranged(ticks, order, rng)
    layout = {"by": "id", "time": "time", "columns": ["x", "y"]}
    write_features(save(ticks), "out.parquet", 3, expected=True, label=label, **layout)
    groups = [ticks] if label is None else [group for _, group in ticks.groupby(label)]
    means = [ss.expected_signature(ss.Streams.from_frame(group, **layout), 3) for group in groups]
    keys = {"n_streams": [12]} if label is None else {"desk": ["007", "7"], "n_streams": [5, 7]}
    assert_holds("out.parquet", pd.DataFrame(keys), means)


def test_a_label_may_not_cut_a_stream(ticks):
    with pytest.raises(ValueError, match="'id' changes within a key"):
        write_features(save(ticks), "o.csv", 2, by="desk", time="time", expected=True, label="id")


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i2"])
def test_arrays_and_list_columns(rng, dtype):
    x = np.asfortranarray(rng.normal(size=(50, 6, 2)) * 9).astype(dtype)
    expected = ss.signature(x, 2)
    np.save("a.npy", x[:20])
    np.save("b.npy", x[20:])
    lists = {f"x{i}": list(x[:, :, i].astype(expected.dtype)) for i in range(2)}
    pq.write_table(pa.table(lists), "lists.parquet")
    for inputs in (["a.npy", "b.npy"], "lists.parquet"):
        write_features(inputs, "out.npy", 2, overwrite=True)
        assert np.load("out.npy").dtype == expected.dtype
        assert_allclose(np.load("out.npy"), expected, rtol=1e-6)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.tsv"])
def test_csv_in_and_out_loses_no_digit(ticks, name):
    ticks.to_csv("in.csv.gz")
    write_features("in.csv.gz", name, 2, **LAYOUT)
    write_features(save(ticks), "out.parquet", 2, **LAYOUT)
    sep = "\t" if name == "out.tsv" else ","
    text = pd.read_csv(name, sep=sep, dtype={"desk": str})
    pd.testing.assert_frame_equal(text, pd.read_parquet("out.parquet"), rtol=1e-13)


def test_names_and_keys_stay_text():
    name = '=x"); DROP TABLE t; --'
    keys = ["=1+1", "@a", "'=1+1", "b\"'", "-2", "+3"]
    pq.write_table(pa.table({name: keys, "x": range(6)}), "it's [1].parquet")
    write_features("it's [1].parquet", "out.csv", 1, by=name, embed="basepoint")
    with open("out.csv", newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == [f"'{name}", "''=1+1", "+3", "-2", "'=1+1", "'@a", "b\"'"]


@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_a_late_bad_row_leaves_the_earlier_output(ticks, rng, order):
    ticks = arranged(ticks, order, rng).copy()
    ticks.iloc[-1, -1] = np.nan
    Path("out.parquet").write_text("earlier")
    with pytest.raises(ValueError, match=r"2\.parquet, row 145: column 'y'.*`missing"):
        write_features(save(ticks), "out.parquet", 2, overwrite=True, **LAYOUT)
    assert Path("out.parquet").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["in", "out.parquet"]


def test_outputs_that_are_refused(ticks):
    save(ticks)
    Path("link.parquet").symlink_to(Path("in", "1.parquet"))
    Path("old.csv").touch()
    for output in ("in/0.parquet", "link.parquet"):
        with pytest.raises(ValueError, match="also an input"):
            write_features("in", output, 2, overwrite=True, **LAYOUT)
    with pytest.raises(FileExistsError, match="`overwrite"):
        write_features("in", "old.csv", 2, **LAYOUT)
    with pytest.raises(ValueError, match="must end in"):
        write_features("in", "out.xlsx", 2, **LAYOUT)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "a size such as", {"memory": "lots"}),
        (ValueError, "at least 100MB", {"memory": 4}),
        (ValueError, "ask for `log", {"basis": "words"}),
        (ValueError, "ask for `expected", {"label": "desk"}),
        (ValueError, "no log, window", {"expected": True, "log": True}),
        (ValueError, "more than once", {"columns": ["x", "TIME"]}),
        (ValueError, "not numbers.*`columns", {"time": None}),
        (ValueError, "not a length of time", {"every": "soon"}),
        (MemoryError, "`memory", {"depth": 16}),
    ],
)
def test_bad_settings(ticks, error, message, options):
    with pytest.raises(error, match=message):
        write_features(save(ticks), "out.csv", **({"depth": 2} | LAYOUT | options))


def test_no_rows_is_an_error():
    Path("in.csv").write_text("id,x\n")
    with pytest.raises(ValueError, match="no rows"):
        write_features("in.csv", "out.parquet", 2, by="id")
    assert not Path("out.parquet").exists()


def test_a_transformer_from_metadata_is_ready_and_matches_channels_by_name(ticks):
    write_features(save(ticks), "out.parquet", 3, embed=["time", "lead_lag"], **LAYOUT)
    transformer = SignatureTransformer.from_metadata("out.parquet")
    served = transformer.transform(ss.Streams.from_frame(ticks, columns=["y", "x"], **LAYOUT))
    written = pd.read_parquet("out.parquet")[transformer.get_feature_names_out()]
    assert_allclose(served, written, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("order", ["sorted", "backward"])
@pytest.mark.parametrize(
    ("layout", "window"),
    [
        (LAYOUT, None),
        ({"missing": "drop"}, None),
        ({**LAYOUT, "missing": "ffill"}, None),
        ({**LAYOUT, "missing": "ffill"}, ss.Trailing("2m")),
        ({"by": "desk"}, ss.Trailing(4)),
        ({"by": "id"}, ss.Sliding(30, 4)),
        ({"time": "time"}, ss.Sliding(2, 70)),
        (LAYOUT, ss.Sliding(95)),
    ],
    ids=str,
)
def test_streams_past_the_budget_go_in_parts(ticks, monkeypatch, order, layout, window):
    monkeypatch.setattr(Budget, "stream", 2_000)
    if "missing" in layout:
        ticks.loc[[*range(50), *range(70, 170), *range(303, 393)], "y"] = np.nan
    ticks = ticks[::-1] if order == "backward" else ticks
    layout, options = {**layout, "columns": ["x", "y"]}, {"window": window}
    options["embed"] = ["time", "lead_lag", "basepoint"]
    summary = write_features(save(ticks), "out.parquet", 2, log=True, **layout, **options)
    streams = ss.Streams.from_frame(ticks, **layout)
    keys = streams.keys if window is None else ss.window_keys(streams, window)
    assert_holds("out.parquet", keys, ss.logsignature(streams, 2, **options))
    assert (summary.streams, summary.streams_dropped) == (len(streams), len(streams.dropped))
    assert summary.rows_dropped == len(ticks) - len(streams.values)
    if window is not None:
        assert summary.streams_without_windows == len(streams) - keys["stream"].nunique()


def test_what_needs_a_whole_stream_past_the_budget_is_refused(ticks, monkeypatch):
    monkeypatch.setattr(Budget, "stream", 3_000)
    with pytest.raises(MemoryError, match=r"'id': 1.*`every"):
        write_features(save(ticks), "out.parquet", 2, window=ss.Dyadic(2), **LAYOUT)
    with pytest.raises(MemoryError, match="a window has over"):
        write_features(
            "in", "out.parquet", 2, window=ss.Sliding(300), by="desk", columns=["x", "y"]
        )
    assert write_features("in", "out.parquet", 2, every="5m", **LAYOUT).rows_read == len(ticks)


def test_settings_that_cannot_be_read():
    table = pa.table({"x": [1]})
    pq.write_table(table, "plain.parquet")
    with pytest.raises(ValueError, match="no streamsig settings"):
        read_settings("plain.parquet")
    later = {"streamsig": json.dumps({"format": 3, "version": "9.0"})}
    pq.write_table(table.replace_schema_metadata(later), "later.parquet")
    with pytest.raises(ValueError, match=r"streamsig 9\.0.*Upgrade"):
        read_settings("later.parquet")


def test_real_order_books(data_dir, monkeypatch):
    monkeypatch.setattr(Budget, "features", 1 << 20)
    path = data_dir / "order_book_minutes.csv"
    layout = {"by": "symbol", "time": "bar_start_ny", "columns": ["bid", "ask"], "every": "30m"}
    write_features(path, "out.npy", 2, missing="ffill", **layout)
    frame = pd.read_csv(path, parse_dates=["bar_start_ny"])
    streams = ss.Streams.from_frame(frame, missing="ffill", **layout)
    assert_allclose(np.load("out.npy"), ss.signature(streams, 2), rtol=1e-9, atol=1e-9)
