"""The keys, refusals and state of live features."""

import pickle
import threading
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

import streamsig as ss
from streamsig.errors import StreamsigError

WINDOWS = {"near": ss.Trailing("10s"), "far": ss.Fading("1m")}
T = np.datetime64("2024-03-01T09:30:00") + np.arange(1000).astype("m8[s]")


def started(**options):
    live = ss.FeatureSet(2, by="k", time="t", embed="log", windows=WINDOWS, **options).live()
    live.update({"k": ["a", "b", "a"], "t": T[[0, 0, 5]], "x": [1, 2, 3]})
    return live


@pytest.mark.parametrize(
    ("spoiled", "message"),
    [
        ({"t": T[[6, 4]]}, "key 'a' at 2024-03-01T09:30:04.* is earlier"),
        ({"x": [1, np.inf]}, "'x' of ticks is inf for key 'a'"),
        ({"x": [1, np.nan]}, "missing='drop'"),
        ({"x": [1, 0]}, "Log needs positive"),
        ({"x": ["1", "2"]}, "must hold numbers"),
        ({"x": [1, 2, 3]}, "equally long"),
        ({"k": ["new", None]}, "is missing"),
        ({"k": [7, 8]}, "of one type"),
        ({"t": 6.0}, "are numbers"),
        ({"t": pd.Timestamp(T[6], tz="UTC")}, "have a zone"),
        ({"t": [T[6], np.datetime64("NaT", "s")]}, "is missing"),
    ],
)
def test_a_refused_batch_changes_nothing(spoiled, message):
    live = started()
    before = pickle.dumps(live)
    with pytest.raises(StreamsigError, match=message):
        live.update({"k": ["new", "a"], "t": T[6], "x": [4, 5]} | spoiled)
    assert pickle.dumps(live) == before


def test_a_refused_first_batch_fixes_no_channels():
    live = ss.FeatureSet(1, time="t", embed="log").live()
    with pytest.raises(StreamsigError, match="positive"):
        live.update({"t": 0, "wrong": -1.0})
    live.update({"t": [0, 1], "x": [1, np.e]})
    assert live.table()["S(x)"].tolist() == [1]


def test_keys_come_and_go():
    live = started(missing="ffill", initial=8)
    live.update({"k": "e\u0301", "t": T[6], "x": 1})
    live.update({"k": "\u00e9", "t": T[7], "x": np.e})
    live.forget(["a", "never"])
    assert live.keys == ["b", "\u00e9"]
    live.update({"k": ["c", "c", "a"], "t": T[[1, 2, 0]], "x": [np.nan, 16, 5]})
    table = live.table(keys=["\u00e9", "never", "c", "a"])
    assert table["near:n_points"].tolist() == [2, 0, 2, 1]
    np.testing.assert_allclose(table["near:S(x)"], [1, 0, np.log(2), 0])
    assert np.isnat(table["last_time"]).tolist() == [False, True, False, False]


def test_reading_changes_no_later_row_and_cannot_go_back():
    read, unread = started(), started()
    for second, price in enumerate(np.random.default_rng(0).random(60) + 1, 6):
        for live in (read, unread):
            live.update({"k": "a", "t": T[second], "x": price})
        read.table(at=T[second + second % 13])
    np.testing.assert_array_equal(read.values(), unread.values())
    with pytest.raises(StreamsigError, match="key 'a' has a tick after"):
        read.table(at=T[30])
    assert read.table(at=T[30], keys="b")["far:n_points"].tolist() == [1]


def test_tables_are_of_the_first_ticks_kind_and_columns_go_by_name():
    features = ss.FeatureSet(2, by=["k", "j"], time=["date", "clock", "seq"], windows=WINDOWS)
    stamps = pd.Series(T[[0, 1, 1, 3]])
    ticks = pl.DataFrame(
        {
            "k": "a",
            "j": 1,
            "date": [*stamps.dt.date],
            "clock": [*stamps.dt.time],
            "seq": [0, 2, 1, 3],
        }
    ).with_columns(x=np.array([0.0, 1, 5, 2]), y=np.array([3.0, 1, 4, 1]))
    live = features.live()
    live.update(ticks[:3])
    live.update(dict(reversed(ticks.row(3, named=True).items())))
    table = live.table(keys=("a", 1))
    assert isinstance(table, pl.DataFrame)
    np.testing.assert_allclose(table[:, -12:], features.table(ticks)[-1:, -12:])
    np.testing.assert_array_equal(live.values(), table[:, -12:])


def test_large_integer_times_are_not_rounded():
    features = ss.FeatureSet(1, time="t", embed=ss.Time(False), windows={"w": ss.Trailing(2)})
    live, start = features.live(), 1_700_000_000_000_000_001
    for tick in range(5):
        live.update({"t": start + tick, "x": 0.0})
    table = pickle.loads(pickle.dumps(live)).table(at=start + 5)
    assert (table["last_time"].item(), table["w:S(time)"].item()) == (start + 4, 1)


def test_threads_may_share_it():
    live = started()

    def feed(key):
        for time in T[:200]:
            live.update({"k": key, "t": time, "x": 1.0})
            live.values()

    threads = [threading.Thread(target=feed, args=(key,)) for key in "cde"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert live.table()["far:n_points"].tolist() == [2, 1, 200, 200, 200]


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame])
def test_one_stream_needs_no_key_and_no_time(kind):
    live = ss.FeatureSet(1).live()
    live.update(kind({"x": [1, 2, 5]}))
    table = live.table()
    assert (list(table["n_points"]), list(table["S(x)"])) == ([3], [4])


@pytest.mark.parametrize("missing", ["drop", "ffill"])
def test_a_batch_may_come_in_any_order(rng, missing):
    ticks = pd.DataFrame({"k": rng.choice(["a", "b"], 60), "t": T[:60], "x": rng.random(60) + 1})
    ticks.loc[[31, 45, 46], "x"] = np.nan
    features = ss.FeatureSet(2, by="k", time="t", windows=WINDOWS, missing=missing)
    live = features.live()
    for start in range(0, 60, 15):
        live.update(ticks[start : start + 15].sample(frac=1, random_state=0))
    labels = pd.DataFrame({"k": ["a", "b"], "t": T[61]})
    pd.testing.assert_frame_equal(live.table(at=labels), features.table(ticks, at=labels))


@pytest.mark.parametrize("depth", [1, 2, 3, 4])
def test_each_small_shape_gives_the_signatures_of_its_windows(rng, depth):
    """Each has code of its own. Rows are read at odd times, so that reads catch up."""
    for channels in range(1, 9):
        points = rng.normal(size=(60, channels))
        windows = {"near": ss.Trailing(20), "far": ss.Fading(10)}
        live = ss.FeatureSet(depth, time="t", windows=windows).live()
        for start, stop in pairwise([0, 1, 18, 23, 24, 33, 45, 60]):
            columns = {f"x{index}": own for index, own in enumerate(points[start:stop].T)}
            live.update({"t": np.arange(start, stop), **columns})
            steps = np.diff(points[:stop], axis=0, prepend=points[:1])
            faded = (steps * 0.5 ** (np.arange(stop)[::-1, None] / 10)).cumsum(axis=0)
            want = [ss.signature(path, depth) for path in (points[:stop][-21:], faded)]
            np.testing.assert_allclose(live.values()[0], np.concatenate(want), atol=1e-9)
