import pickle
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamsig import Streams

NAN = np.nan


def in_chunks(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return pa.concat_tables([table[:2], table[2:]])


@pytest.fixture(params=[pd.DataFrame, pl.from_pandas, in_chunks], ids=["pandas", "polars", "arrow"])
def table(request):
    return lambda columns: request.param(pd.DataFrame(columns))


def listed(table):
    return pa.table(table).to_pydict()


def points(streams):
    return [stream.tolist() for stream in streams]


@pytest.mark.parametrize("rows", [50, 20_000])
@pytest.mark.parametrize("presorted", [False, True])
def test_streams_equal_a_stable_sort_and_group_by(table, rng, rows, presorted):
    frame = pd.DataFrame(
        {
            "name": rng.choice(["b", "a", "é", "Z", "", "007"], rows),
            "venue": rng.integers(-2, 2, rows),
            "t": rng.integers(0, 40, rows).astype("M8[s]"),
            "x": rng.random(rows),
            "y": np.arange(rows),
        }
    )
    ordered = frame.sort_values(["name", "venue", "t"], kind="stable")
    given = table(ordered if presorted else frame)
    streams = Streams.from_frame(given, by=["name", "venue"], time="t")
    groups = ordered.groupby(["name", "venue"])
    assert streams.channels == ("x", "y")
    assert points(streams) == [group[["x", "y"]].to_numpy().tolist() for _, group in groups]
    assert type(streams.keys) is type(given)
    assert listed(streams.keys) == groups.size().reset_index(name="n_points").to_dict("list")
    since = ordered["t"] - groups["t"].transform("first")
    assert streams.times.tolist() == since.dt.total_seconds().tolist()
    assert len(streams.dropped) == 0


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (False, True),
        (-1.5, 2.5),
        (2**62, 2**62 + 1),
        (b"a", b"b"),
        (date(1500, 1, 1), date(2024, 1, 1)),
        (Decimal("1.5"), Decimal("10.5")),
    ],
)
def test_keys_of_any_type(table, first, second):
    streams = Streams.from_frame(table({"id": [second, first, second], "x": [1, 2, 3]}), by="id")
    assert points(streams) == [[[2]], [[1], [3]]]
    assert listed(streams.keys)["id"] == [first, second]


def test_categories_sort_as_in_their_library():
    columns = {"id": ["b", "a", "b"], "x": [1, 2, 3]}
    frames = {
        "ba": [
            pd.DataFrame(columns).astype({"id": pd.CategoricalDtype(["b", "unused", "a"])}),
            pl.DataFrame(columns, schema_overrides={"id": pl.Enum(["b", "a"])}),
        ],
        "ab": [
            pl.DataFrame(columns, schema_overrides={"id": pl.Categorical}),
            pa.table(columns | {"id": pa.array(columns["id"]).dictionary_encode()}),
        ],
    }
    for expected, tables in frames.items():
        for frame in tables:
            assert "".join(listed(Streams.from_frame(frame, by="id").keys)["id"]) == expected


def test_arrow_string_views_and_nulls_in_a_dictionary():
    views = pa.table({"id": pa.array(["b", "a"], pa.string_view()), "x": [1, 2]})
    assert listed(Streams.from_frame(views, by="id")[::-1].keys)["id"] == ["b", "a"]
    encoded = pa.array(["a", None]).dictionary_encode(null_encoding="encode")
    with pytest.raises(ValueError, match="row 1"):
        Streams.from_frame(pa.table({"id": encoded, "x": [1, 2]}), by="id")


def test_further_time_columns_break_ties(table):
    frame = table({"t": [1, 1, 0, 1], "seq": ["b", "a", "z", "a"], "x": [0, 1, 2, 3]})
    assert points(Streams.from_frame(frame, time=["t", "seq"])) == [[[2], [1], [3], [0]]]


@pytest.mark.parametrize(
    ("times", "seconds"),
    [
        ([date(2024, 1, 2), date(2024, 1, 1)], 86_400),
        ([time(9, 31), time(9, 30)], 60),
        ([timedelta(seconds=3), timedelta(seconds=1)], 2),
        (pd.to_datetime([1_700_000_000_000_000_002, 1_700_000_000_000_000_001], utc=True), 1e-9),
        ([1_700_000_000_000_000_002, 1_700_000_000_000_000_001], 1),
        (pd.to_datetime(["2024-03-10 03:00", "2024-03-10 01:00"]).tz_localize("US/Eastern"), 3600),
    ],
)
def test_time_columns_of_any_type(table, times, seconds):
    streams = Streams.from_frame(table({"t": times, "x": np.float32([1, 0])}), time="t")
    assert streams.times.tolist() == [0, seconds]
    assert points(streams) == [[[0], [1]]]
    assert streams.values.dtype == np.float32


def test_pandas_index_levels_and_numbered_columns():
    frame = pd.DataFrame([[1, 2], [3, 4]], index=pd.Index([5, 4], name="t"))
    streams = Streams.from_frame(frame, time="t")
    assert (streams.channels, points(streams)) == (("0", "1"), [[[3, 4], [1, 2]]])
    assert Streams.from_frame(frame, by=1).keys[1].tolist() == [2, 4]


def test_editing_the_table_leaves_the_streams_alone():
    frame = pd.DataFrame({"t": [0.0, 1.0], "x": [0.0, 1.0]})
    streams = Streams.from_frame(frame, time="t")
    frame.iloc[1] = 9.0
    assert (streams.times.tolist(), points(streams)) == ([0, 1], [[[0], [1]]])


def test_an_empty_table_has_no_streams(table):
    frame = table({"id": ["a"], "t": pd.to_datetime([0], utc=True), "x": [1.0]})[:0]
    streams = Streams.from_frame(frame, by="id", time="t", every="1h")
    assert listed(streams.keys) == {"id": [], "n_points": [], "start": [], "end": []}
    assert streams.values.shape == (0, 1)


GAPS = {
    "id": ["a", "a", "a", "a", "b", "b"],
    "t": [0, 1, 10, 11, 0, 1],
    "x": [1, NAN, NAN, 4, NAN, NAN],
    "y": [NAN, 2, 3, 5, 6, 7],
}


def test_a_missing_value_is_named(table):
    with pytest.raises(ValueError, match=r"column 'x' of frame, row 1 \(id='a'\), is missing"):
        Streams.from_frame(table(GAPS), by="id", time="t")


def test_dropping_lists_the_streams_that_vanish(table):
    rows = {name: [*GAPS[name], last] for name, last in zip(GAPS, ["c", 0, 8, 9], strict=True)}
    streams = Streams.from_frame(table(rows), by="id", time="t", every=10, missing="drop")
    assert points(streams) == [[[4, 5]], [[8, 9]]]
    assert listed(streams[:1].keys) == {"id": ["a"], "n_points": [1], "start": [10], "end": [20]}
    assert listed(streams.dropped)["id"] == ["a", "b"]
    assert listed(pickle.loads(pickle.dumps(streams)).dropped) == listed(streams.dropped)


def test_filling_goes_forward_across_buckets_but_not_keys(table):
    streams = Streams.from_frame(table(GAPS), by="id", time="t", every=10, missing="ffill")
    assert points(streams) == [[[1, 2]], [[1, 3], [4, 5]]]
    assert listed(streams.dropped)["reason"] == ["a channel has had no value"]


@pytest.mark.parametrize("name", ["id", "t"])
def test_a_row_without_key_or_time_is_refused_or_dropped(table, name):
    columns = {"id": ["a", "a", "a"], "t": pd.array([2**60 + 1, 7, 2**60]), "x": [1, 2, 3]}
    columns[name][1] = None
    with pytest.raises(ValueError, match=f"column '{name}' of frame, row 1"):
        Streams.from_frame(table(columns), by="id", time="t", missing="ffill")
    streams = Streams.from_frame(table(columns), by="id", time="t", missing="drop")
    assert (points(streams), streams.times.tolist()) == ([[[3], [1]]], [0, 1])


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo"])
@pytest.mark.parametrize("minutes", [30, 45, 60, 120, 1440])
def test_buckets_follow_the_wall_clock_through_daylight_saving(zone, minutes):
    instants = pd.date_range("2017-01-01", "2018-01-01", freq="15min", tz=zone)
    frame = pd.DataFrame({"t": instants, "x": 0.0})
    keys = Streams.from_frame(frame, time="t", every=f"{minutes}m").keys
    wall = instants.tz_localize(None).to_numpy().astype("M8[m]").astype(int)
    edges = instants[1:][(wall[1:] % minutes == 0) | (np.diff(wall // minutes) > 0)]
    assert keys["start"].dtype == frame["t"].dtype
    assert keys["start"][1:].tolist() == keys["end"][:-1].tolist() == edges.tolist()


def test_buckets_of_dates_weeks_and_fractions(table):
    frame = table({"t": [date(2024, 1, 7), date(2024, 1, 8)], "x": [0, 1]})
    starts = listed(Streams.from_frame(frame, time="t", every="1w").keys)["start"]
    assert pd.to_datetime(starts).day.tolist() == [1, 8]
    ends = listed(Streams.from_frame(frame, time="t", every="6h").keys)["end"]
    assert [end.hour for end in ends] == [6, 6]
    times = np.arange(-50, 50) / 10
    streams = Streams.from_frame(table({"t": times, "x": times}), time="t", every=0.1)
    start, end = (np.repeat(listed(streams.keys)[n], streams.lengths) for n in ["start", "end"])
    assert ((start <= times) & (times < end)).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"time": None}, TypeError, r"column 't' .* columns=\['x'\]"),
        ({"by": None}, TypeError, "column 'id' .* cannot be a channel"),
        ({"by": "ID"}, ValueError, "no column 'ID'"),
        ({"columns": ["t"]}, TypeError, "must hold numbers"),
        ({"columns": []}, ValueError, "no column to use"),
        ({"columns": ["x", "x"]}, ValueError, "more than once"),
        ({"time": "id", "columns": "x"}, TypeError, "Parse it first"),
        ({"every": 5}, TypeError, "such as '30m'"),
        ({"every": "0s"}, ValueError, "positive"),
        ({"every": "1m", "time": None}, ValueError, "needs a time column"),
        ({"missing": "bfill"}, ValueError, "missing must be"),
        ({"missing": "drop"}, ValueError, r"row 1 \(id='a'\), is infinite"),
    ],
)
def test_bad_requests(table, arguments, error, message):
    frame = table({"id": ["a", "a"], "t": np.array([0, 1], "M8[ms]"), "x": [0, np.inf]})
    with pytest.raises(error, match=message):
        Streams.from_frame(frame, **{"by": "id", "time": "t"} | arguments)


def test_bad_tables():
    with pytest.raises(TypeError, match="must be a pandas, Polars or Arrow table"):
        Streams.from_frame([1])
    with pytest.raises(TypeError, match="values of one type"):
        Streams.from_frame(pd.DataFrame({"id": [1, "1"], "x": 0}), by="id")
    with pytest.raises(TypeError, match="Python objects"):
        Streams.from_frame(pl.DataFrame({"id": pl.Series([1], dtype=pl.Object), "x": 0}), by="id")
    with pytest.raises(TypeError, match="cannot be sorted"):
        Streams.from_frame(pa.table({"id": [[1]], "x": [0]}), by="id")
    with pytest.raises(ValueError, match="rename column 'n_points'"):
        Streams.from_frame(pd.DataFrame({"n_points": [1], "x": 0}), by="n_points")
