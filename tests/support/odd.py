"""Odd values to pass in place of sound arguments."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import strategies as st

import streamsig as ss

NUMBERS = [0, -1, 1, 2, 3, 65, 2**31, 2**62, 2**63, -(2**63), 10**400, True, False]
NUMBERS += [0.0, 0.5, 2.0, -1.5, 1e-320, 1e308, np.nan, np.inf, -np.inf, 1j]
NUMBERS += [np.int8(2), np.uint64(2), np.float32(2), np.array(2), Decimal(2), Fraction(1, 2)]
TEXT = ["", "a", "time", "2", "1m", "0s", "-1s", "1ns", "15000w", "\0", "\ud800", b"time"]
TIMES = [dt.timedelta(0), dt.timedelta.max, dt.time(9), dt.date(2020, 1, 1), pd.NaT, pd.NA]
TIMES += [np.timedelta64(1, "s"), np.timedelta64(1, "Y"), np.datetime64("NaT", "s")]
OTHERS = [None, ..., len, int, slice(1), range(3), (), [], {}, {"a": 1}, {1}, [[]], [[[]]], [None]]
OTHERS += [[[1, 2], [3]], ["a", "a"], ss.Time, ss.Time(), ss.Sliding(2), ss.Dyadic(2)]
OTHERS += [pd.DataFrame(), pl.DataFrame(), pd.Series([1.0, 2.0]), pl.Series([1.0, None])]
OTHERS += [pd.DataFrame({"a": [1.0, 2.0]}), ss.Streams(np.zeros((0, 2)), [0])]
ATOMS = NUMBERS + TEXT + TIMES + OTHERS

DTYPES = ["f8", "f4", "f2", "g", ">f8", ">i4", "i8", "u8", "i1", "?", "c16", "O", "U3", "M8[s]"]
DTYPES += ["m8[ns]"]


def _with_last(array, value):
    array = array.astype(float if array.dtype.kind in "biu" else array.dtype)
    array.flat[-1:] = value
    return array


def _unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def _read_only(array):
    return np.broadcast_to(array, array.shape)


CHANGES = [
    *(lambda a, dtype=dtype: a.astype(dtype) for dtype in DTYPES),
    *(lambda a, v=v: _with_last(a, v) for v in (np.nan, np.inf, -1, 0, 1e30, 1e200, 1e308)),
    *(lambda a, factor=factor: a * factor for factor in (0, -1, 1e-300, 1e60, 1e300)),
    *(lambda a, cut=cut: a[cut] for cut in np.s_[:0, :1, :2, 1:, ::-1, None, 0]),
    *(lambda a, cut=cut: a[..., cut] for cut in np.s_[:0, :1, :2, ::2, None]),
    np.transpose,
    np.ravel,
    np.asfortranarray,
    np.zeros_like,
    np.ndarray.tolist,
    list,
    _unaligned,
    _read_only,
    np.ma.masked_array,
    lambda a: np.ma.masked_array(a, True),
]


def _changed(value, change):
    """What a user could have made of an array. If NumPy cannot make it, the array itself."""
    try:
        with np.errstate(all="ignore"):
            return change(value)
    except (TypeError, ValueError, IndexError, OverflowError, RuntimeError):
        return value


def _changed_table(table, column, change):
    name = table.columns[column % len(table.columns)]
    whole = [table[:0], table[:1], table[::-1], table.drop(columns=name), pd.concat([table] * 2)]
    whole += [pd.concat([table, table[[name]]], axis=1), table.assign(**{name: None})]
    if isinstance(change, int):
        return whole[change]
    return _changed(table, lambda _: table.assign(**{name: change(table[name].to_numpy())}))


def instead_of(value):
    """A strategy for odd values in place of a sound one: near misses, and anything at all."""
    atoms, changes = st.sampled_from(ATOMS), st.sampled_from(CHANGES)
    anything = st.one_of(atoms, st.lists(atoms, min_size=1, max_size=2))
    if isinstance(value, np.ndarray):
        near = changes.map(lambda change: _changed(value, change))
    elif isinstance(value, pd.DataFrame):
        # Swapped bytes and half floats are not types that tables support.
        plain = st.sampled_from(CHANGES[:2] + CHANGES[6:-10]) | st.integers(0, 6)
        near = st.builds(_changed_table, st.just(value), st.integers(0, 9), plain)
    elif isinstance(value, list) and value:
        near = instead_of(value[-1]).map(lambda last: [*value[:-1], last])
    else:
        near = st.sampled_from(TEXT if isinstance(value, str) else NUMBERS)
    return st.booleans().flatmap(lambda is_near: near if is_near else anything)
