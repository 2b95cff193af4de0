import pickle
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from streamsig import Streams
from streamsig._utils.arrays import as_floats


def numbered(count=12, table=pd.DataFrame):
    """Stream i has i + 1 points, all equal to i, one second apart."""
    lengths = np.arange(1, count + 1)
    values = np.repeat(np.arange(count), lengths)
    return Streams(
        values,
        [0, *np.cumsum(lengths)],
        channels=["price"],
        times=np.arange(len(values)).astype("M8[s]"),
        keys=table({"id": np.arange(count)}),
    )


def assert_holds(streams, ids):
    assert streams.channels == ("price",)
    assert np.asarray(streams.keys["id"]).tolist() == list(ids)
    assert [stream.ravel().tolist() for stream in streams] == [[i] * (i + 1) for i in ids]
    assert streams.times.tolist() == [t for i in ids for t in range(i + 1)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_buffers_are_borrowed(dtype):
    values, offsets = np.zeros((5, 2), dtype), np.array([0, 2, 5])
    streams = Streams(values, offsets)
    assert streams.values is values
    assert streams.offsets is offsets
    assert np.shares_memory(streams[1:].values, values)


def test_rows_outside_the_offsets_are_ignored():
    streams = Streams(np.arange(6), [1, 3, 5], times=[np.nan, 1, 2, 0, 4, np.nan])
    assert [stream.ravel().tolist() for stream in streams] == [[1, 2], [3, 4]]
    assert streams.times.tolist() == [0, 1, 0, 4]


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, dict])
@pytest.mark.parametrize(
    "index", [slice(2, 5), slice(None, None, -3), slice(0), [], [3, 3, -1], np.arange(12) % 2 == 0]
)
def test_indexing_keeps_names_times_and_keys(table, index):
    assert_holds(numbered(table=table)[index], np.arange(12)[index].tolist())


def test_an_integer_gives_an_array():
    assert numbered()[np.int32(-11)].tolist() == [[1], [1]]
    with pytest.raises(IndexError, match="stream 12 is out of range"):
        numbered()[12]
    with pytest.raises(TypeError, match="integer"):
        numbered()["price"]


def test_pickling():
    assert_holds(pickle.loads(pickle.dumps(numbered())), range(12))


def test_scikit_learn_splits_streams():
    train, test, train_ids, test_ids = train_test_split(numbered(), range(12), random_state=0)
    assert_holds(train, train_ids)
    assert_holds(test, test_ids)
    model = make_pipeline(FunctionTransformer(lambda x: x.keys[["id"]]), Ridge())
    search = GridSearchCV(model, {"ridge__alpha": [1e-9, 100]}, cv=3, error_score="raise")
    assert search.fit(numbered(), np.arange(12)).best_score_ == pytest.approx(1)


NOON = datetime(2024, 3, 1, 12)
ZONED = pd.DatetimeIndex([NOON, NOON + timedelta(days=1)], tz=UTC).tz_convert("Asia/Tokyo")


@pytest.mark.parametrize(
    "times",
    [
        *(np.array(["2024-03-01", "2024-03-02"], f"M8[{unit}]") for unit in ["D", "s", "us", "ns"]),
        np.array([1, 25], "m8[h]"),
        [date(2024, 3, 1), date(2024, 3, 2)],
        [NOON.replace(tzinfo=UTC), datetime(2024, 3, 2, 13, tzinfo=timezone(timedelta(hours=1)))],
        ZONED,
        list(ZONED),
        pd.Series(ZONED),
        pl.Series(ZONED),
        pa.array(ZONED),
    ],
)
def test_stamps_of_any_kind_become_seconds(times):
    streams = Streams([0, 1], [0, 2], times=times)
    assert streams.times.tolist() == [0, 86_400]
    assert np.diff(streams._clock).tolist() == [86_400 * 10**9]


def test_nanoseconds_are_not_lost():
    raw = 1_700_000_000_000_000_001 + np.array([0, 1, 3])
    assert Streams(raw, [0, 3], times=raw.view("M8[ns]")).times.tolist() == [0, 1e-9, 3e-9]
    for times in [raw, raw.astype(object), raw.astype(np.uint64)]:
        assert np.diff(Streams(raw, [0, 3], times=times)._clock).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"offsets": [0, 2, 2, 4]}, ValueError, "stream 1 has no points"),
        ({"offsets": [0, 3, 2]}, ValueError, r"offsets\[2\] is 2"),
        ({"offsets": [0, 5]}, ValueError, r"offsets\[1\] is 5, but values has 4 rows"),
        ({"offsets": [-1, 4]}, ValueError, r"offsets\[0\] is -1"),
        ({"offsets": [0.0, 4.0]}, TypeError, "integers"),
        ({"offsets": []}, ValueError, "one entry more"),
        ({"channels": ["a", "a"]}, ValueError, "'a' more than once"),
        ({"channels": ["a"]}, ValueError, "1 names"),
        ({"channels": [0, 1]}, TypeError, "strings"),
        ({"times": [0, 1, 1, 0]}, ValueError, "stream 1, point 1"),
        ({"times": [0, 1, np.inf, 3]}, ValueError, "stream 1, point 0"),
        ({"times": np.array([0, "NaT", 1, 2], "M8[s]")}, ValueError, "stream 0, point 1"),
        ({"times": np.array(["1500"] * 4, "M8[D]")}, ValueError, "1678"),
        ({"times": [pd.Timestamp(1)] * 3 + [datetime(2600, 1, 1)]}, ValueError, "1678"),
        ({"times": ["a"] * 4}, TypeError, "text"),
        ({"times": [0]}, ValueError, "1 entries"),
        ({"keys": [0]}, ValueError, "2 streams"),
        ({"values": np.zeros((4, 0))}, ValueError, "a channel or more"),
    ],
)
def test_bad_arguments_say_where(arguments, error, message):
    with pytest.raises(error, match=message):
        Streams(**{"values": np.zeros((4, 2)), "offsets": [0, 2, 4]} | arguments)


@pytest.mark.parametrize(
    ("x", "dtype"),
    [
        (np.array([[1, 0], [1, 1]], ">f4"), np.float32),
        (np.array([[1, 0], [1, 1]], "f2"), np.float64),
        (np.array([[1, 0], [1, 1]], bool), np.float64),
        (np.array([[1, 0], [1, 1]], object), np.float64),
        (np.array([[1.0, 0], [1, 1]], order="F"), np.float64),
        (np.ma.array([[1.0, 0], [1, 1]]), np.float64),
        (np.frombuffer(b" " + np.array([1.0, 0, 1, 1]).tobytes(), offset=1).reshape(2, 2), float),
    ],
)
def test_any_layout_becomes_plain_floats(x, dtype):
    array = as_floats(x, "x")
    assert (type(array), array.dtype, array.tolist()) == (np.ndarray, dtype, [[1, 0], [1, 1]])
    assert array.flags.c_contiguous
    assert array.flags.aligned


@pytest.mark.parametrize(
    ("x", "error", "message"),
    [
        ([1j], TypeError, "complex"),
        (["1"], TypeError, "text"),
        (np.zeros(1, "M8[s]"), TypeError, "time stamps"),
        (np.array([1, "2"], object), TypeError, r"x\[1\] is of type str"),
        ([[1, None]], ValueError, r"x\[0, 1\] is missing"),
        (np.ma.masked_equal([[1, 2]], 2), ValueError, r"x\[0, 1\] is masked"),
        ([np.ma.masked_equal([1, 2], 2)], ValueError, r"x\[0\]\[1\] is masked"),
        ([[1], [1, 2]], ValueError, "rectangular"),
        ([10**400], ValueError, "too large"),
    ],
)
def test_what_is_not_real_numbers_is_refused(x, error, message):
    with pytest.raises(error, match=message):
        as_floats(x, "x")
