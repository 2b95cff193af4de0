"""Names are matched, and shapes that are likely mistakes are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import streamsig as ss
from streamsig.errors import StreamsigError

FRAME = pd.DataFrame({"a": [0.0, 1, 3], "b": [0.0, 5, 2]})
SWAPPED = FRAME[["b", "a"]]
WANT = ss.signature(FRAME.to_numpy(), 2)
BRANDS = [pd.DataFrame, pl.DataFrame, pa.table]


@pytest.mark.parametrize("brand", BRANDS)
def test_tables_are_matched_by_name(brand):
    first, second = (brand(frame.to_dict("list")) for frame in (FRAME, SWAPPED))
    assert (ss.signature([FRAME.to_numpy(), first, second], 2) == WANT).all()
    for channels in (["a", "b"], 2):
        mean = ss.RunningExpectedSignature(channels, 2).update(first).update(second)
        assert (mean.update([second, first]).value == WANT).all()
    with pytest.raises(StreamsigError, match="channels"):
        ss.signature([first, brand({"a": [0.0], "c": [1.0]})], 2)


@pytest.mark.parametrize(
    "updates",
    [
        *([brand(SWAPPED.to_dict("list"))] for brand in BRANDS),
        [row for _, row in SWAPPED.iterrows()],
        [[row for _, row in SWAPPED.iterrows()]],
        list(SWAPPED.itertuples(index=False)),
        SWAPPED.to_dict("records"),
    ],
)
def test_a_running_signature_matches_by_name(updates):
    named, counted = ss.RunningSignature(["a", "b"], 2), ss.RunningSignature(2, 2)
    counted.update(FRAME.iloc[0])
    for running in (named, counted):
        for points in updates:
            running.update(points)
        np.testing.assert_allclose(running.value, WANT)


@pytest.mark.parametrize("kind", [np.asarray, pd.Series, pl.Series])
def test_several_series_in_a_list_are_refused(kind):
    series = [kind(np.arange(30.0) * k) for k in range(5)]
    for function in (ss.signature, ss.logsignature, ss.expected_signature):
        with pytest.raises(StreamsigError, match=r"\[:, None\].*np\.stack"):
            function(series, 2)
    assert ss.signature([np.asarray(s)[:, None] for s in series], 2).shape == (5, 2)


def test_a_long_table_in_an_index_is_not_one_stream():
    long = pd.concat({"p": FRAME, "q": FRAME}, names=["id", "t"])
    with pytest.raises(StreamsigError, match=r"from_frame.*by=\['id'\], time='t'"):
        ss.signature(long, 2)
    assert (ss.signature(long.loc[["p"]], 2) == WANT).all()


@pytest.mark.parametrize(
    "x",
    [np.ones((4, 1, 9)), np.ones((1, 1, 9)), [np.ones((1, 9))] * 2, ss.Streams([1, 2], [0, 1, 2])],
)
def test_single_points_are_refused_if_all_features_are_zero(x):
    for embed in ((), "time", ["cumsum", "lead_lag"]):
        for function in (ss.signature, ss.logsignature, ss.expected_signature):
            with pytest.raises(StreamsigError, match="one point"):
                function(x, 2, embed=embed)
    assert ss.signature(x, 1, embed="basepoint").all()


VITALS = pd.DataFrame(
    {"id": [1, 1, 2, 2, 3, 3], "pulse": [60, 70, None, 80, 50, 55], "ph": [None] * 5 + [7.5]}
)


@pytest.mark.parametrize("missing", ["ffill", "drop"])
def test_losing_most_streams_names_the_channel(missing):
    with pytest.raises(StreamsigError, match=r"2 of 3 streams.*'ph' in 2\. .*initial"):
        ss.Streams.from_frame(VITALS, by="id", missing=missing)


def test_initial_is_the_value_until_the_first_reading():
    streams = ss.Streams.from_frame(VITALS, by="id", missing="ffill", initial={"ph": 7})
    assert [s.tolist() for s in streams] == [[[60, 7], [70, 7]], [[80, 7]], [[50, 7], [55, 7.5]]]
    streams = ss.Streams.from_frame(VITALS, by="id", missing="ffill", initial=0)
    assert streams[1].tolist() == [[0, 0], [80, 0]]
    for options in ({"initial": 0}, {"initial": {"pH": 7}, "missing": "ffill"}):
        with pytest.raises(StreamsigError, match="initial"):
            ss.Streams.from_frame(VITALS, by="id", **options)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_keys_that_differ_only_in_normalization_are_one(dtype):
    ticks = pd.DataFrame(
        {"id": pd.Series(["Caf\xe9", "Cafe\u0301"], dtype=dtype), "t": [0, 1], "x": [1, 4]}
    )
    streams = ss.Streams.from_frame(ticks, by="id", time="t")
    assert ss.signature(streams, 1) == [[3]]
    assert ss.window_keys(streams, ss.Trailing(9, at=ticks.assign(t=5)))["n_points"].tolist() == [
        2,
        2,
    ]


def test_other_tables_are_taken_or_their_conversion_is_named():
    assert (ss.signature(ss.Streams.from_frame(pl.from_pandas(FRAME).lazy()), 2) == WANT).all()
    months = pd.period_range("2024-01", periods=3, freq="M")
    with pytest.raises(StreamsigError, match="to_timestamp"):
        ss.Streams.from_frame(FRAME.assign(t=months), time="t")
    with pytest.raises(StreamsigError, match="to_timestamp"):
        ss.Streams(FRAME, [0, 3], times=months)
    for columns in (None, "x"):
        with pytest.raises(StreamsigError, match="explode"):
            ss.Streams.from_frame(pl.DataFrame({"x": [[1.0, 2.0]]}), columns=columns)


def test_each_table_of_a_list_gets_its_gradient_in_its_own_order():
    table = pd.DataFrame({"a": [0.0, 1.0], "b": [0.0, 2.0]})
    first, second = ss.signature_vjp([table, table[["b", "a"]]], 1, [1, 0])
    assert (first[1].tolist(), second[1].tolist()) == ([1, 0], [0, 1])


def test_weights_are_matched_with_streams_by_key():
    x = ss.Streams([0, 1, 0, 5], [0, 2, 4], keys={"id": [7, 9]})
    weights = pd.Series([1.0, 0.0], [9, 7])
    assert ss.expected_signature(x, 1, weights=weights.rename_axis("id")).tolist() == [5]
    assert ss.expected_signature(x, 1, weights=weights.set_axis([4, 2])).tolist() == [1]
    with pytest.raises(ValueError, match="in another order"):
        ss.expected_signature(x, 1, weights=weights)


def test_a_running_mean_refuses_an_array_of_single_points():
    with pytest.raises(ValueError, match="one point"):
        ss.RunningExpectedSignature(5, 2).update(np.ones((10, 1, 5)))
