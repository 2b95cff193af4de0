import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from processes import run

import streamsig as ss
from streamsig import market

NOON = pd.Timestamp("2024-03-01 12:00", tz="Europe/London")
KINDS = [pd.DataFrame, pl.from_pandas, pa.table]


def seconds(*counts):
    return NOON + pd.to_timedelta(counts, unit="s")


TICKS = pd.DataFrame({"id": [*"babab"], "t": seconds(20, 0, 0, 30, 10), "x": [7, 1, 2, 5, 3]})


def listed(table, *names):
    return pa.table(table).select(names).to_pandas().to_numpy().tolist()


def test_ids_of_unequal_length_equal_separate_calls(rng):
    frame = pd.DataFrame(rng.normal(size=(9, 2)), columns=["x", "y"]).assign(id=[*"cabcacacc"])
    expected = [ss.signature(rows[["x", "y"]].to_numpy(), 3) for _, rows in frame.groupby("id")]
    features = ss.signature(ss.Streams.from_frame(frame, by="id"), 3)
    np.testing.assert_allclose(features, expected, atol=1e-12)


def test_the_unit_of_the_stamps_does_not_matter():
    def features(unit):
        frame = TICKS.assign(t=TICKS["t"].dt.as_unit(unit))
        streams = ss.Streams.from_frame(frame, by="id", time="t")
        return ss.signature(streams, 2, embed=ss.Time(normalize=False), window=ss.Trailing("10s"))

    assert features("s")[:, 0].tolist() == [0, 30, 0, 10, 10]
    assert np.array_equal(features("s"), features("us"))
    assert np.array_equal(features("s"), features("ns"))


@pytest.mark.parametrize("kind", KINDS)
def test_windows_of_a_table_are_known_at_their_last_point(kind):
    streams = ss.Streams.from_frame(kind(TICKS), by="id", time="t")
    keys = ss.window_keys(streams, ss.Sliding(2))
    assert type(keys) is type(streams.keys)
    assert pa.table(keys).column_names == ["id", "stream", "start", "end", "n_points"]
    assert pa.table(keys)["end"].type == pa.table(TICKS)["t"].type
    assert listed(keys, "id", "stream", "start", "end", "n_points") == [
        ["a", 0, *seconds(0, 30), 2],
        ["b", 1, *seconds(0, 10), 2],
        ["b", 1, *seconds(10, 20), 2],
    ]
    assert len(ss.window_keys(streams, ss.Sliding(9))) == 0


@pytest.mark.parametrize(
    "window", [ss.Sliding(3, 2), ss.Expanding(2), ss.Dyadic(2), ss.Intervals([0, 1], [2, 4])]
)
def test_without_times_the_keys_are_slices(rng, window):
    x = [rng.normal(size=(n, 2)) for n in (9, 5)]
    keys = ss.window_keys(x, window)
    expected = [ss.signature(x[stream][start:end], 2) for stream, start, end, _ in keys]
    np.testing.assert_allclose(ss.signature(x, 2, window=window), expected, atol=1e-12)


def test_arrays_need_no_table_library():
    code = """
import sys, streamsig as ss
streams = ss.Streams([0, 1, 2], [0, 3], times=[0, 1, 2], keys=["a"])
keys = ss.window_keys(streams, ss.Trailing(None, at=[2, 0]))
assert str(keys.tolist()) == "[('a', 0, 0, 2, 2, 1.0), ('a', 0, 0, 0, 0, nan)]", keys
assert not {"pyarrow", "narwhals", "pandas"} & sys.modules.keys()
"""
    run(code)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("query_kind", KINDS)
def test_queries_keep_their_order_and_see_only_the_past(kind, query_kind):
    streams = ss.Streams.from_frame(kind(TICKS), by="id", time="t")
    labels = {"id": pd.Categorical([*"bzaab"]), "t": seconds(20, 50, 31, 0, 21), "label": 1}
    labels["t"] = labels["t"].tz_convert("Asia/Tokyo")
    window = ss.Trailing(None, at=query_kind(pd.DataFrame(labels)))
    assert ss.signature(streams, 1, window=window).ravel().tolist() == [1, 0, 4, 0, 5]
    assert listed(ss.window_keys(streams, window), "id", "start", "end", "n_points") == [
        ["b", *seconds(0, 20), 2],
        ["z", *seconds(50, 50), 0],
        ["a", *seconds(0, 31), 2],
        ["a", *seconds(0, 0), 0],
        ["b", *seconds(0, 21), 3],
    ]


def test_queries_equal_a_filter_of_the_table(rng):
    def rows(count, ids):
        key = {"id": rng.integers(0, ids, count), "venue": rng.choice(["x", "y"], count)}
        return pd.DataFrame(key | {"t": seconds(*rng.integers(0, 99, count))})

    frame, at = rows(3_000, 40).assign(x=rng.normal(size=3_000)), rows(150, 45)
    streams = ss.Streams.from_frame(frame, by=["id", "venue"], time="t")
    expected = []
    for query in at.itertuples():
        own = (frame["id"] == query.id) & (frame["venue"] == query.venue)
        past = frame[own & (frame["t"] < query.t)].sort_values("t", kind="stable")
        first = max((past["t"] <= query.t - pd.Timedelta("20s")).sum() - 1, 0)
        expected.append(past["x"].iloc[first:].diff().sum())
    features = ss.signature(streams, 1, window=ss.Trailing("20s", at=at))
    np.testing.assert_allclose(features.ravel(), expected, atol=1e-12)


def test_queries_in_raw_nanoseconds_lose_nothing():
    epoch = 1_700_000_000_000_000_001
    frame = pd.DataFrame({"id": [1, 1, 1, 2], "t": epoch + np.array([0, 1, 2, 5]), "x": range(4)})
    streams = ss.Streams.from_frame(frame, by="id", time="t")
    at = {"id": np.int8([1, 1, 1, 2, 2]), "t": epoch + np.array([-9, 2, 3, 5, 6])}
    keys = ss.window_keys(streams, ss.Trailing(None, at=at))
    assert keys["n_points"].to_pylist() == [0, 2, 3, 0, 1]


def test_queries_for_streams_that_no_table_made():
    streams = ss.Streams([0, 1, 5, 9], [0, 2, 4], times=[0, 1, 0, 1], keys={"id": ["a", "b"]})
    window = ss.Trailing(None, at=pd.DataFrame({"when": [1.5, 1.5], "id": ["b", "a"]}))
    assert ss.signature(streams, 1, window=window).ravel().tolist() == [4, 1]


def test_a_lone_stream_takes_plain_times():
    streams = ss.Streams.from_frame(TICKS, time="t", columns="x")
    for at in [seconds(11, 1), TICKS[:2].assign(t=seconds(11, 1))]:
        assert ss.window_keys(streams, ss.Trailing(None, at=at))["n_points"].tolist() == [3, 2]


def test_a_window_of_an_order_book_is_known_only_when_its_stream_ends():
    quotes = market.simulate_quotes(1, 1).to_pandas()
    streams = market.order_book_streams(quotes, time="time", by="symbol")
    keys = ss.window_keys(streams, ss.Sliding(10, 10))
    assert keys["end"].tolist() == streams.keys["end"].repeat(3).tolist()


@pytest.mark.parametrize(
    ("options", "at", "error", "message"),
    [
        ({"every": "1m"}, TICKS, ValueError, "without every"),
        ({}, TICKS.drop(columns="id"), ValueError, "at has no column 'id'"),
        ({}, seconds(1), ValueError, r"table with the columns \['id'\]"),
        ({}, TICKS.assign(t=TICKS["t"].dt.tz_localize(None)), ValueError, "have a zone"),
        ({}, TICKS.assign(t=1), TypeError, "are numbers"),
        ({}, TICKS.assign(id=1), TypeError, "one type"),
        ({}, TICKS.assign(t=TICKS["t"].shift()), ValueError, "row 0, is missing"),
    ],
)
def test_bad_queries(options, at, error, message):
    streams = ss.Streams.from_frame(TICKS, by="id", time="t", **options)
    with pytest.raises(error, match=message):
        ss.signature(streams, 1, window=ss.Trailing(None, at=at))


def test_a_key_that_comes_twice_cannot_be_queried():
    streams = ss.Streams.from_frame(TICKS, by="id", time="t")[[0, 1, 0]]
    with pytest.raises(ValueError, match="streams 0 and 2"):
        ss.signature(streams, 1, window=ss.Trailing(None, at=TICKS))
