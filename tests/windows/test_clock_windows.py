"""`Log`, `Scale`, and exact and fading windows, against the paths that define them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from scipy.signal import lfilter

import streamsig as ss
from streamsig import kernels
from streamsig.errors import StreamsigError

RNG = np.random.default_rng(0)
VALUES = np.exp(RNG.normal(size=(700, 2)).cumsum(axis=0) / 20)
TIMES = RNG.choice([0, 0.5, 1, 30], 700, p=[0.2, 0.4, 0.38, 0.02]).cumsum()
TICKS = ss.Streams(VALUES, [0, 700], times=TIMES)
SECONDS = ss.Time(normalize=False)
CASES = [
    (ss.Trailing, 9.0, {"exact": True}, [ss.Log([0]), ss.Time(), ss.Basepoint(), ss.Scale()]),
    (ss.Trailing, None, {"exact": True}, [ss.TimeJoined()]),
    (ss.Trailing, 40.0, {}, [ss.Scale(), ss.LeadLag()]),
    (ss.Fading, 20.0, {}, [SECONDS, ss.LeadLag([1])]),
    (ss.Fading, 200.0, {}, [ss.Log(), ss.Scale(), SECONDS]),
]


@pytest.mark.parametrize(("kind", "span", "options", "chain"), CASES)
def test_rows_are_those_of_their_paths(kind, span, options, chain):
    at = np.array([TIMES[-1] + 50, TIMES[3], TIMES[340] + 0.25, TIMES[341], 0])
    window = kind(span, **options)
    each = ss.signature(TICKS, 3, embed=chain, window=window)
    asked = ss.signature(TICKS, 3, embed=chain, window=kind(span, at=at, **options))
    seen = [(each[i], i + 1, TIMES[i]) for i in (0, 1, 77, 699)]
    for row, count, now in seen + list(zip(asked, np.searchsorted(TIMES, at), at, strict=True))[:4]:
        path = reference.window_path(VALUES[:count], TIMES[:count], now, window, chain)
        reference.assert_close(row, reference.signature(path, 3), 1e-10)
    assert not asked[-1].any()

    spans = {"half_life" if kind is ss.Fading else "duration": span}
    running = ss.RunningSignature(2, 3, embed=chain, **spans, **options)
    running.update(VALUES[:400], TIMES[:400])
    running = pickle.loads(pickle.dumps(running))
    running.update(VALUES[400:], TIMES[400:])
    reference.assert_close(running.value_at(at[0]), asked[0], 1e-10)
    reference.assert_close(running.value, each[-1], 1e-10)


@pytest.mark.parametrize(("kind", "span", "options", "chain"), CASES)
@pytest.mark.parametrize("at", [None, [650.0, 3.0, 700.5]])
def test_gradients_match_differences(kind, span, options, chain, at):
    arguments = {"embed": chain, "window": kind(span, at=at, **options)}

    def rows(values):
        return ss.logsignature(ss.Streams(values, [0, 700], times=TIMES), 2, **arguments)

    cotangent, direction = RNG.normal(size=rows(VALUES).shape), RNG.normal(size=VALUES.shape)
    gradient = ss.logsignature_vjp(TICKS, 2, cotangent, **arguments).values
    slope = (rows(VALUES + 1e-7 * direction) - rows(VALUES - 1e-7 * direction)) / 2e-7
    assert np.vdot(gradient, direction) == pytest.approx(np.vdot(slope, cotangent), rel=1e-5)


@pytest.mark.parametrize(
    "embed", [["log", "cumsum", "scale"], ["visibility", "basepoint", "scale"]]
)
def test_kernels_have_gradients_through_them(embed):
    x, y, direction = VALUES[:30].reshape(3, 2, 5, 2)
    options = {"embed": embed, "depth": 3}
    gradient = kernels.paired_vjp(x, y, np.ones(2), **options)[0]
    up, down = (kernels.paired(x + step * direction, y, **options).sum() for step in (1e-7, -1e-7))
    assert np.vdot(gradient, direction) == pytest.approx((up - down) / 2e-7, rel=1e-5)


def test_float32_prices_keep_their_returns_and_large_sizes_do_not_overflow():
    x = (VALUES[:50] / 100 + [1, 0]).astype(np.float32) * np.float32([5e4, 1e14])
    embed = [ss.Log([0]), "scale"]
    rows = ss.signature(x, 4, embed=embed, window=ss.Sliding(20))
    assert rows.dtype == np.float32
    wide = ss.signature(x.astype(float), 4, embed=embed, window=ss.Sliding(20))
    reference.assert_close(rows, wide, 1e-7)


def test_a_spike_leaves_no_trace_once_it_has_left_a_scaled_window():
    spiked = VALUES.copy()
    spiked[10], spiked[300:, 1] = 1e30, 7
    rows = ss.signature(spiked, 3, embed="scale", window=ss.Sliding(50))
    later = ss.signature(spiked[11:], 3, embed="scale", window=ss.Sliding(50))
    reference.assert_close(rows[11:], later, 1e-12)
    assert not rows[300:, [1, 5]].any()


def test_fading_stays_accurate_over_ten_million_ticks():
    count, half_life = 10**7, 1000.0
    x = np.random.default_rng(1).random(count).cumsum()  # it drifts far
    streams = ss.Streams(x, [0, count], times=np.arange(count, dtype=float))
    decay, steps = 2 ** (-1 / half_life), np.diff(x[-100_000:])
    moved = lfilter([1], [1, -decay], steps)[-1] * decay
    squares = lfilter([1], [1, -(decay**2)], steps**2)[-1] * decay**2
    want = [moved, moved, moved**2 / 2, (moved**2 + squares) / 2]
    row = ss.signature(streams, 2, embed="lead_lag", window=ss.Fading(half_life, at=[count]))[0]
    running = ss.RunningSignature(1, 2, embed="lead_lag", half_life=half_life)
    running.update(x)
    np.testing.assert_allclose(row[:4], want, rtol=1e-11)
    np.testing.assert_allclose(running.value_at(count)[:4], want, rtol=1e-11)


def test_fading_crosses_a_gap_of_a_thousand_half_lives():
    times = np.concatenate([np.arange(20.0), 1019 + np.arange(20.0)])
    streams = ss.Streams(VALUES[:40], [0, 40], times=times)
    rows = ss.signature(streams, 3, window=ss.Fading(1))
    fresh = ss.signature(
        ss.Streams(VALUES[19:40], [0, 21], times=times[19:]), 3, window=ss.Fading(1)
    )
    reference.assert_close(rows[20:], fresh[1:], 1e-14)
    late = ss.signature(streams, 3, window=ss.Fading(1, at=[1019.0]))[0]
    np.testing.assert_allclose(late[:2], rows[19, :2] * 2.0**-1000, rtol=1e-13)


def test_keys_show_when_an_exact_window_opens_and_how_stale_it_is():
    day = pd.Timestamp("2024-03-01 09:30", tz="America/New_York")
    minutes = [day + pd.Timedelta(minutes=n) for n in range(12)]
    ticks = pd.DataFrame({"t": [day - pd.Timedelta("17h"), *minutes[:2]], "x": [1.0, 2, 4]})
    streams = ss.Streams.from_frame(ticks, time="t")
    at = pd.DataFrame({"t": [minutes[1], minutes[11], ticks["t"][0]]})
    keys = ss.window_keys(streams, ss.Trailing("5m", at=at, exact=True))
    assert (keys["end"] - keys["start"]).dt.total_seconds().tolist() == [300, 300, 0]
    assert keys["last_time"].tolist() == [*minutes[:2], pd.NaT]
    numbered = ss.Streams([1, 2, 4], [0, 3], times=[0, 5, 6])
    keys = ss.window_keys(numbered, ss.Fading(2, at=[0, 6, 9]))
    np.testing.assert_array_equal(keys["last_time"], [np.nan, 5, 6])


def test_words_by_name():
    streams = ss.Streams(VALUES, [0, 300, 700], channels=["price", "size, net"])
    names = ss.feature_names(streams.channels, 3, embed="time")
    words = [names[30], (1,), "S(time, price)"]
    rows = ss.signature(streams, 3, embed="time", words=words)
    reference.assert_close(rows, ss.signature(streams, 3, embed="time")[:, [30, 1, 4]])
    chosen = ss.feature_names(streams.channels, 3, embed="time", words=words)
    assert chosen == [names[30], names[1], names[4]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"embed": ["time", "log"]}, "Log after another embedding"),
        ({"embed": ss.Log("volume")}, "Log names 'volume'"),
        ({"embed": ["scale", "cumsum"]}, "put it first"),
        ({"embed": "time", "window": ss.Fading(3)}, "Time without normalize"),
        ({"embed": "basepoint", "window": ss.Fading(3)}, "a start or an end"),
        ({"embed": "cumsum", "window": ss.Trailing(3, exact=True)}, "count again"),
        ({"window": ss.Fading("5m")}, "time_unit"),
        ({"words": ["S(price)"]}, r"not a name like 'S\(x0,x1\)'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(StreamsigError, match=message):
        ss.signature(TICKS, 2, **options)


def test_a_value_without_a_logarithm_is_found():
    x = np.ones((3, 4, 2))
    x[2, 1, 1] = 0
    with pytest.raises(ValueError, match="x is 0 at stream 2, point 1, channel 1"):
        ss.signature(x, 2, embed="log")
    running = ss.RunningSignature(2, 1, embed="log")
    with pytest.raises(ValueError, match="Log needs positive values"):
        running.update(x[2] * [[2], [3], [4], [5]])
    assert not running.value.any()


@pytest.mark.parametrize("window", [ss.Fading(2), ss.Trailing(2.5, exact=True)])
def test_padded_tensors_take_them(window):
    torch = pytest.importorskip("torch")
    from streamsig.torch import signature

    x, options = (
        VALUES[:12].reshape(2, 6, 2),
        {"embed": ["log", "scale", SECONDS], "window": window},
    )
    tensor = torch.tensor(x, requires_grad=True)
    rows = signature(tensor, 2, lengths=torch.tensor([4, 6]), **options)
    rows.sum().backward()
    reference.assert_close(rows.detach()[0, :4], ss.signature(x[0, :4], 2, **options))
    assert not rows[0, 4:].any()
    np.testing.assert_allclose(tensor.grad[0, :4], ss.signature_vjp(x[0, :4], 2, 1.0, **options))
