"""`Streams` from padded arrays and from Arrow's lists."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamsig import Streams

NAN = np.nan
RAGGED = [[[0.0, 1.0], [2.0, 3.0]], [[4.0, 5.0]]]


def points(streams):
    return [stream.tolist() for stream in streams]


def test_padded_arrays():
    x = np.array([RAGGED[0], [RAGGED[1][0], [NAN, NAN]]])
    assert points(Streams.from_padded(x)) == RAGGED
    assert points(Streams.from_padded(x.transpose(0, 2, 1), channel_axis=1)) == RAGGED
    assert points(Streams.from_padded(np.nan_to_num(x), [2, 1])) == RAGGED
    assert points(Streams.from_padded(np.ma.masked_equal([[1, 2], [3, 0]], 0)))[1] == [[3]]
    assert np.shares_memory(Streams.from_padded(x[:1]).values, x)


@pytest.mark.parametrize(
    ("x", "lengths", "message"),
    [
        ([[1, 2, 3], [1, NAN, 3]], None, "stream 1, point 1, channel 0"),
        ([[[1, 2], [3, NAN]]], None, "stream 0, point 1, channel 1"),
        ([[1], [NAN]], None, "stream 1 has length 0"),
        ([[1]], [2], "stream 0 has length 2"),
        ([[1]], [1, 1], "2 entries"),
        ([1], None, "shape"),
    ],
)
def test_bad_padding(x, lengths, message):
    with pytest.raises(ValueError, match=message):
        Streams.from_padded(x, lengths)


@pytest.mark.parametrize(
    "lists",
    [
        pa.array(RAGGED),
        pa.array([[[9.0]], *RAGGED])[1:],
        pa.array(RAGGED, pa.large_list(pa.list_(pa.float32(), 2))),
        pa.chunked_array([RAGGED[:1], RAGGED[1:]]),
        pl.Series(RAGGED),
        pd.Series(RAGGED),
    ],
)
def test_arrow_lists(lists):
    assert points(Streams.from_arrow(lists)) == RAGGED


def test_arrow_buffers_are_borrowed_and_structs_name_channels():
    values = np.arange(3.0)
    assert np.shares_memory(Streams.from_arrow(pa.ListArray.from_arrays([0, 3], values))[0], values)
    streams = Streams.from_arrow(pa.array([[{"a": 1, "b": True}]]))
    assert (streams.channels, points(streams)) == (("a", "b"), [[[1, 1]]])


@pytest.mark.parametrize(
    ("lists", "error", "message"),
    [
        ([[1], None], ValueError, "stream 1 .* null or empty"),
        ([[1], [2, None]], ValueError, "stream 1, point 1"),
        ([[{"a": 1}, None]], ValueError, "stream 0, point 1, channel 'a'"),
        ([[[1, 2]], [[1]]], ValueError, "stream 1, point 0 .* 1 channels"),
        ([["1"]], TypeError, "real numbers"),
        ([1], TypeError, "from_frame"),
    ],
)
def test_bad_arrow_lists(lists, error, message):
    with pytest.raises(error, match=message):
        Streams.from_arrow(pa.array(lists))
