import pickle
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from reference import assert_close

import streamsig as ss

CHAINS = [
    (),
    ("time", "basepoint"),
    (ss.Time(normalize=False), "lead_lag", "visibility"),
    ("cumsum", "time_joined", "visibility"),
]
CLOCKS = {
    "none": lambda ticks: None,
    "float": lambda ticks: ticks / 2,
    "huge": lambda ticks: ticks + 2**60,
    "stamps": lambda ticks: np.datetime64("2024-03-01", "ns") + ticks * np.timedelta64(700, "ms"),
}


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("span", [{}, {"length": 1}, {"length": 7}, {"duration": 5}], ids=str)
@pytest.mark.parametrize("chain", CHAINS, ids=str)
def test_running_signature_follows_the_batch_and_survives_pickling(rng, chain, span, clock):
    x, times = rng.standard_normal((40, 2)), CLOCKS[clock](rng.integers(0, 3, 40).cumsum())
    running = ss.RunningSignature(2, 3, embed=chain, **span)
    window = ss.Trailing(span.get("duration"))
    if "length" in span:
        window = ss.Intervals(np.maximum(np.arange(1, 41) - span["length"], 0), np.arange(1, 41))
    want = ss.signature(ss.Streams(x, [0, 40], times=times), 3, embed=chain, window=window)
    for i, point in enumerate(x):
        running.update(point if i % 2 else point.tolist(), None if times is None else times[i])
        if i % 11 == 0:
            running = pickle.loads(pickle.dumps(running))
        assert_close(running.value, want[i])
    running.reset()
    assert not running.value.any()
    running.update(x, times)
    assert_close(running.value, want[-1])


@pytest.mark.parametrize(
    ("points", "times", "message"),
    [
        ([np.nan, 0.0], 6.0, "NaN at stream 0, point 0, channel 0"),
        ([[1, 1], [2, np.inf]], [6, 7], "inf at stream 0, point 1, channel 1"),
        ([1.0, 1.0], 4.0, "never go back"),
        ([[1, 1], [2, 2]], [7, 6], "never go back.*point 1"),
        ([1.0, 1.0], np.nan, "finite"),
        ([1.0, 1.0], None, "for all points or for none"),
        ([1.0, 1.0], np.datetime64("2024-01-01"), "of one kind"),
        ([1.0, 1.0, 1.0], 6.0, r"shape \(2,\)"),
        (np.ones((2, 1)), 6.0, r"shape \(2,\)"),
        ([[1, 1], [2, 2]], 6.0, "times has length 1"),
    ],
)
def test_a_refused_update_changes_nothing(points, times, message):
    running = ss.RunningSignature(2, 2, embed="time", length=2)
    running.update([[0, 0], [1, 2]], [0, 5])
    before = pickle.dumps(running)
    with pytest.raises(ValueError, match=message):
        running.update(points, times)
    assert pickle.dumps(running) == before


def test_impossible_running_settings():
    with pytest.raises(ValueError, match="just one of"):
        ss.RunningSignature(2, 2, length=3, duration=1)
    with pytest.raises(ValueError, match="needs it first"):
        ss.RunningSignature(2, 2, embed=["time", "cumsum"])
    with pytest.raises(ValueError, match="needs times"):
        ss.RunningSignature(2, 2, duration="5s").update([1.0, 2.0])


def test_running_mean_merges_and_has_standard_errors(rng, over_the_wire):
    x = rng.standard_normal((300, 8, 2)) + 1e3
    first, second = (ss.RunningExpectedSignature(2, 3, embed="basepoint") for _ in range(2))
    first.update(x[0]).update(x[1:100]).update(x[:0])
    first.merge(over_the_wire(second.update(list(x[100:]))))
    rows = ss.signature(x, 3, embed="basepoint")
    assert first.count == 300
    assert_close(first.value, rows.mean(0))
    np.testing.assert_allclose(first.standard_error, rows.std(0, ddof=1) / 300**0.5, rtol=1e-9)
    with pytest.raises(ValueError, match="cannot merge embed"):
        first.merge(ss.RunningExpectedSignature(2, 3))
    with pytest.raises(ValueError, match="NaN"):
        first.update(x * np.nan)
    assert first.count == 300


def test_running_mean_matches_channels_by_name(rng):
    values = rng.standard_normal((10, 2))
    mean = ss.RunningExpectedSignature(["a", "b"], 2)
    mean.update(ss.Streams(values[:, ::-1], [0, 10], channels=["b", "a"]))
    assert_close(mean.value, ss.signature(values, 2))
    with pytest.raises(ValueError, match="channels"):
        mean.update(ss.Streams(values, [0, 10], channels=["a", "c"]))


def test_mean_signature_of_brownian_motion(rng):
    steps, duration = 100, 2.0
    x = rng.normal(0, (duration / steps) ** 0.5, (40_000, steps, 2))
    mean = ss.RunningExpectedSignature(2, 4, embed=["cumsum", "basepoint"]).update(x)
    generator = [duration / 2 * (word in [(0, 0), (1, 1)]) for word in ss.words(2, 4)]
    limit = ss.algebra.exp(generator, 2, "tensor")
    assert (np.abs(mean.value - limit) < 4 * mean.standard_error + 1 / steps).all()


def one_stream(times):
    return ss.Streams([1.0, 2.0, 5.0], [0, 3], times=times)


@pytest.mark.parametrize(
    ("embed", "first", "second"),
    [
        ("time", [0, 1, 10], None),
        ("time", None, [0, 1, 10]),
        ("time_joined", [0, 1, 10], np.array([0, 1, 10], "M8[m]")),
    ],
)
def test_a_running_mean_keeps_to_one_kind_of_times(embed, first, second):
    mean, other, empty = (ss.RunningExpectedSignature(1, 2, embed=embed) for _ in range(3))
    mean = pickle.loads(pickle.dumps(empty.merge(mean.update(one_stream(first)))))
    for mix in (mean.update, lambda x: mean.merge(other.update(x))):
        with pytest.raises(ValueError, match="times of one kind"):
            mix(one_stream(second))
    assert mean.update(one_stream(second)[:0]).count == 1


def test_a_running_mean_takes_any_times_that_its_features_cannot_tell_apart():
    mean = ss.RunningExpectedSignature(1, 2, embed="time").update(one_stream([0, 1, 10]))
    assert mean.update(one_stream(np.array([0, 1, 10], "M8[m]"))).value[3] == pytest.approx(1.7)
    plain = ss.RunningExpectedSignature(1, 1).update(one_stream([0, 1, 10]))
    assert plain.update(one_stream(None)).value.tolist() == [4]


def test_unnamed_channels_keep_the_first_names_through_a_merge():
    def named(*names):
        return ss.Streams([[0.0, 0.0], [1.0, 2.0]], [0, 2], channels=names)

    mean = ss.RunningExpectedSignature(2, 1)
    mean.merge(ss.RunningExpectedSignature(2, 1).update(named("a", "b")))
    assert mean.update(named("b", "a")).value.tolist() == [1.5, 1.5]
    with pytest.raises(ValueError, match=r"\['b', 'c'\]"):
        mean.update(named("b", "c"))


def test_a_running_signature_refuses_a_local_clock_after_zoned_stamps():
    naive = datetime(2024, 1, 2, 10)
    running = ss.RunningSignature(1, 1, duration="1m")
    running.update([1.0], naive.replace(tzinfo=timezone(timedelta(hours=1))))
    running = pickle.loads(pickle.dumps(running))
    for mix in (running.value_at, lambda time: running.update([2.0], time)):
        with pytest.raises(ValueError, match="Give both a zone"):
            mix(naive)
    running.reset()
    running.update([1.0, 3.0], [naive, naive])
    assert running.value.tolist() == [2]
