"""Times mean what their writer meant, or are refused."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from processes import run

import streamsig as ss
from streamsig._time.durations import as_nanoseconds
from streamsig.errors import StreamsigError

MS = 1_710_149_400_000 + 600_000 * np.arange(4)
TICKS = pd.DataFrame({"symbol": "A", "time": MS, "price": [0.0, 1, 2, 3]})
DAYS = pd.DataFrame(
    {
        "date": [dt.date(2024, 3, day) for day in (11, 11, 12, 12)],
        "clock": [dt.time(9, 30), dt.time(15, 30), dt.time(9, 31), dt.time(10, 30)],
        "price": [1.0, 2, 3, 10],
    }
)


@pytest.mark.parametrize("duration", ["30m", dt.timedelta(minutes=30), np.timedelta64(30, "m")])
def test_a_length_of_time_needs_the_unit_of_numeric_times(duration):
    with pytest.raises(StreamsigError, match="time_unit"):
        ss.signature(
            ss.Streams.from_frame(TICKS, by="symbol", time="time"), 1, window=ss.Trailing(duration)
        )
    with pytest.raises(StreamsigError, match="time_unit"):
        ss.Streams.from_frame(TICKS, by="symbol", time="time", every=duration)
    for time in (1.5, 2):
        with pytest.raises(StreamsigError, match="time_unit"):
            ss.RunningSignature(1, 1, duration=duration).update([0.0], time)


@pytest.mark.parametrize(
    ("unit", "times"), [("ms", MS), ("s", MS / 1000), ("us", MS * 1000), ("ns", MS * 10**6)]
)
def test_with_a_unit_numbers_are_stamps(unit, times):
    ticks, window = TICKS.assign(time=times), ss.Trailing("30m")
    streams = ss.Streams.from_frame(ticks, by="symbol", time="time", time_unit=unit)
    assert ss.signature(streams, 1, window=window).ravel().tolist() == [0, 1, 2, 3]
    assert ss.window_keys(streams, window)["end"].tolist() == list(pd.to_datetime(MS, unit="ms"))
    for at in (ticks, ticks.assign(time=pd.to_datetime(MS, unit="ms", utc=True)), times):
        assert ss.window_keys(streams, ss.Trailing("15m", at=at))["n_points"].tolist() == [
            0,
            1,
            2,
            2,
        ]
    assert ss.Streams(ticks.price, [0, 4], times=times, time_unit=unit).times[-1] == 1800
    running = ss.RunningSignature(1, 1, duration="20m", time_unit=unit)
    for price, time in zip(ticks.price, times.tolist(), strict=True):
        running = pickle.loads(pickle.dumps(running))
        running.update([price], time)
    assert running.value == [2]


def test_float_seconds_keep_their_milliseconds():
    streams = ss.Streams([0, 1], [0, 2], times=[1710149400.123, 1710149401.123456], time_unit="s")
    assert streams.times.tolist() == [0, 1.000456]


def test_a_unit_that_is_too_coarse_is_refused():
    with pytest.raises(StreamsigError, match="years 1678"):
        ss.Streams.from_frame(TICKS, by="symbol", time="time", time_unit="s")


def test_decimal_times_never_merge():
    times = [Decimal("1700000000.000000102"), Decimal("1700000000.000000001")]
    ticks = pa.table({"t": times, "x": [5, 1]})
    with pytest.raises(StreamsigError, match="time_unit"):
        ss.Streams.from_frame(ticks, time="t")
    with pytest.raises(StreamsigError, match="more digits"):
        ss.Streams([1, 5], [0, 2], times=times[::-1])
    streams = ss.Streams.from_frame(ticks, time="t", time_unit="s")
    assert (streams.values.ravel().tolist(), streams.times.tolist()) == ([1, 5], [0, 101e-9])


@pytest.mark.parametrize(
    "ticks",
    [
        DAYS,
        DAYS.assign(date=pd.to_datetime(DAYS.date), clock=["9:30", "15:30", "9:31", "10:30:00"]),
        DAYS.assign(clock=pd.to_timedelta(DAYS.clock.astype(str))),
        DAYS.assign(date=pd.to_datetime(DAYS.date).dt.tz_localize("Asia/Tokyo")),
    ],
)
def test_a_date_and_a_time_of_day_are_one_stamp(ticks):
    streams = ss.Streams.from_frame(ticks[::-1], time=["date", "clock"])
    assert ss.signature(streams, 1) == [[9]]
    assert streams.times.tolist() == [0, 6 * 3600, 86_460, 90_000]
    keys = ss.window_keys(streams, ss.Trailing("1d", at=ticks))
    assert keys["n_points"].tolist() == [0, 1, 2, 3]
    assert keys["end"].dt.hour.tolist() == [9, 15, 9, 10]


@pytest.mark.parametrize("time", ["clock", ["clock", "date"]])
@pytest.mark.parametrize("ticks", [DAYS, DAYS.assign(date=DAYS.date.astype(str))])
def test_times_of_day_without_their_dates_are_refused(ticks, time):
    with pytest.raises(StreamsigError, match="'date'"):
        ss.Streams.from_frame(ticks, time=time, columns="price")
    by_day = ss.Streams.from_frame(ticks, by="date", time="clock")
    assert ss.signature(by_day, 1).ravel().tolist() == [1, 7]


def test_buckets_of_stamps_with_several_offsets_are_refused():
    stamps = ["2024-11-01T23:30-04:00", "2024-11-04T23:30-05:00"]
    ticks = pd.DataFrame(
        {"t": pd.Series(map(dt.datetime.fromisoformat, stamps), dtype=object), "x": 1}
    )
    assert ss.Streams.from_frame(ticks, time="t").times[1] == 73 * 3600
    with pytest.raises(StreamsigError, match="several UTC offsets"):
        ss.Streams.from_frame(ticks, time="t", every="1d")


def test_a_gradient_keeps_the_zone():
    ticks = TICKS.assign(time=pd.to_datetime(MS, unit="ms", utc=True).tz_convert("Asia/Tokyo"))
    gradient = ss.signature_vjp(ss.Streams.from_frame(ticks, by="symbol", time="time"), 1, 1.0)
    assert ss.window_keys(gradient, ss.Trailing("1h", at=ticks))["end"].equals(ticks.time)


def test_arrow_queries_and_npy_files_need_no_pandas(tmp_path):
    script = """
        import sys

        class NoPandas:
            def find_spec(self, name, *_):
                if name == "pandas":
                    raise ModuleNotFoundError(name, name=name)

        sys.meta_path.insert(0, NoPandas())
        import pyarrow as pa
        from streamsig.files import write_features

        times = pa.array([1, 2], pa.timestamp("ns", "Europe/Paris"))
        streams = ss.Streams([0, 4], [0, 2], times=times)
        print(ss.signature(streams, 1, window=ss.Trailing("1s", at=pa.array([3], times.type))))
        np.save(sys.argv[1], np.arange(4.0).reshape(1, 4, 1))
        write_features(sys.argv[1], sys.argv[2], 1)
        print(np.load(sys.argv[2]))
    """
    assert run(script, tmp_path / "in.npy", tmp_path / "out.npy").split() == ["[[4.]]", "[[3.]]"]


@pytest.mark.parametrize(
    "duration",
    ["90s", "1.5m", "1min 30s", "90000ms", dt.timedelta(seconds=90), np.timedelta64(9, "10s")],
)
def test_durations(duration):
    assert as_nanoseconds(duration) == 90 * 10**9


@pytest.mark.parametrize("duration", ["", "90", "1mo", "1M", "0.5ns", np.timedelta64(1, "M")])
def test_vague_durations_are_refused(duration):
    with pytest.raises(ValueError, match="duration="):
        as_nanoseconds(duration)
