import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamsig import market
from streamsig.market import order_book_streams

MINUTE = pd.Timedelta("1min")
OPEN = pd.Timestamp("2024-03-01 09:30")
TIME, PRICE, SPREAD, IMBALANCE, VOLUME = range(5)


def book(minutes, **columns):
    """Quotes at so many minutes after 09:30, each with its own imbalance."""
    steps = np.arange(len(minutes))
    plain = {"bid": 100.0 + steps**2, "ask": 101.0 + steps**2, "bid_size": 1.0, "volume": 1.0}
    times = OPEN + pd.to_timedelta(minutes, unit="min")
    return pd.DataFrame({"t": times, "ask_size": 1.0 + steps} | plain | columns)


def streams_of(quotes, **options):
    return order_book_streams(quotes, **{"time": "t", "min_points": 1} | options)


def quotes_used(stream):
    """Which rows of `book` a stream's points are."""
    return np.round((1 + stream[:, IMBALANCE]) / (1 - stream[:, IMBALANCE]) - 1).tolist()


def ticks(rng, rows):
    bid = 100 + rng.normal(size=rows).round(2)
    quotes = pd.DataFrame(
        {
            "symbol": rng.choice(["b", "a", "c"], rows),
            "t": OPEN + pd.to_timedelta(rng.integers(0, 720, rows) * 10, unit="s"),
            "bid": bid,
            "ask": bid + rng.integers(-1, 9, rows) / 100,
            "bid_size": rng.integers(1, 9, rows),
            "ask_size": rng.integers(0, 9, rows),
            "volume": rng.exponential(size=rows),
        }
    )
    return quotes.assign(bid=quotes["bid"].mask(rng.random(rows) < 0.05))


def slow_stream(quotes, trades, key, sample):
    """One stream, straight from the definition."""
    quotes = quotes[quotes["symbol"] == key.symbol].sort_values("t", kind="stable")
    own = quotes if trades is None else trades[trades["symbol"] == key.symbol]
    own = own[(own["t"] >= key.start) & (own["t"] < key.end)]
    quotes = quotes[(quotes["bid"] <= quotes["ask"]) & (quotes["ask_size"] > 0)]
    if sample:
        grid = pd.date_range(key.start, key.end, freq=sample).union([key.end])
        grid = pd.DataFrame({"t": grid}).astype(quotes["t"].dtype)
        points = pd.merge_asof(grid, quotes, on="t").dropna()
        volume = [own["volume"][own["t"] < t].sum() for t in points["t"]]
    else:
        points = quotes[(quotes["t"] >= key.start) & (quotes["t"] < key.end)]
        if trades is None:
            volume = own["volume"].cumsum()[points.index].tolist()
        else:
            volume = [own["volume"][own["t"] <= t].sum() for t in points["t"]]
    volume[-1] = own["volume"].sum()
    time = points["t"] - points["t"].iloc[0]
    price = np.log((points["bid"] + points["ask"]).to_numpy() / 2)
    spread = points["ask"] - points["bid"]
    channels = [
        time / time.iloc[-1],
        (price - price[0]) / np.diff(price).std(),
        spread / spread.std(ddof=0),
        (points["ask_size"] - points["bid_size"]) / (points["ask_size"] + points["bid_size"]),
        np.array(volume) / volume[-1],
    ]
    return np.column_stack(channels), volume[-1]


@pytest.mark.parametrize("sample", [None, "1min", "130s"])
@pytest.mark.parametrize("two_tables", [False, True])
@pytest.mark.parametrize("overlapping", [False, True])
def test_streams_equal_the_definition(rng, monkeypatch, sample, two_tables, overlapping):
    monkeypatch.setattr(market._blocks, "_BLOCK", 300)
    quotes = ticks(rng, 1_500)
    trades = ticks(rng, 900)[["symbol", "t", "volume"]] if two_tables else None
    starts = OPEN + rng.integers(0, 90, 8) * MINUTE
    orders = pd.DataFrame(
        {"symbol": list("cabbacab"), "start": starts, "end": starts + 25 * MINUTE}
    )
    streams = streams_of(
        quotes, by="symbol", trades=trades, sample=sample, intervals=orders if overlapping else None
    )
    assert len(streams) == (8 if overlapping else 12)
    for stream, key in zip(streams, streams.keys.itertuples(), strict=True):
        expected, total = slow_stream(quotes, trades, key, sample)
        np.testing.assert_allclose(stream, expected, rtol=1e-9, atol=1e-11)
        assert (key.n_points, key.traded_volume) == (len(stream), pytest.approx(total))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_any_kind_of_table(rng, convert):
    quotes, trades = ticks(rng, 900), ticks(rng, 500)
    trades["symbol"] = pd.Categorical(trades["symbol"], ["c", "a", "b"])
    expected = streams_of(quotes, by="symbol", trades=convert(trades))
    streams = streams_of(convert(quotes), by="symbol", trades=trades)
    assert type(streams.keys) is type(convert(quotes))
    assert pa.table(streams.keys).to_pydict() == expected.keys.to_dict("list")
    assert np.array_equal(streams.values, expected.values)


def test_every_trade_is_in_a_stream_or_in_dropped():
    quotes = book([1, 2, 3, 31], symbol="b")
    trades = book([0, 2, 2, 29, 30, 70, 5], symbol=[*"bbbbbba"], volume=2.0 ** np.arange(7))
    streams = streams_of(quotes, by="symbol", trades=trades, min_points=2)
    assert streams[0][:, VOLUME].tolist() == pytest.approx([1 / 15, 7 / 15, 1])
    assert streams.keys["traded_volume"].tolist() == [15]
    assert streams.dropped[["symbol", "traded_volume", "reason"]].to_numpy().tolist() == [
        ["b", 16, "fewer than 2 points"],
        ["b", 32, "no usable quote"],
        ["a", 64, "no usable quote"],
    ]


def test_a_cumulative_count_may_start_anywhere_restart_and_be_corrected():
    counts = [1e6, 1e6 + 5, np.nan, 1e6 + 8, 1e6 + 7, 1e6 + 9, 4, 10]
    streams = streams_of(book(range(8), volume=counts), cumulative=True)
    assert streams[0][:, VOLUME] * 20 == pytest.approx([0, 5, 5, 8, 8, 10, 14, 20])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_channels_that_only_rounding_moves_are_still(dtype):
    bids = 100.01 + 0.07 * np.arange(20) ** 2
    halves = 0.01 * np.arange(1, 21)
    spread = book(range(20), bid=dtype(bids), ask=dtype((bids + 0.01).round(2)))
    assert np.ptp(spread["ask"] - spread["bid"]) > 0
    assert not streams_of(spread)[0][:, SPREAD].any()
    sizes = {"bid_size": dtype(halves * 0.3), "ask_size": dtype(halves * 0.7)}
    mid = book(range(20), bid=dtype(0.7 - halves), ask=dtype(0.7 + halves), volume=0, **sizes)
    assert not np.ptp(streams_of(mid)[0][:, [PRICE, IMBALANCE, VOLUME]], axis=0).any()


def test_an_undefined_imbalance_does_not_move():
    sizes = {"bid_size": [-1, 1, -1, 3, np.nan, -1, 1], "ask_size": [1, 3, -1, 1, 1, 1, np.nan]}
    first, second = streams_of(book([0, 1, 2, 3, 4, 30, 31], **sizes))
    assert first[:, IMBALANCE].tolist() == [0.5, 0.5, 0.5, -0.5, -0.5]
    assert second[:, IMBALANCE].tolist() == [0, 0]


def test_degenerate_streams_are_finite():
    quotes = book([0, 0, 30, 60, 61, 62], ask=[101, 102, 104, np.finfo(float).max, np.inf, 200])
    streams = streams_of(quotes, volume=None, bid_size=None, ask_size=None)
    assert streams.lengths.tolist() == [2, 1, 1]
    assert not streams.values.any()
    assert len(streams_of(quotes[:0], sample="1m", hours="9:30-16:00")) == 0
    assert len(streams_of(quotes.assign(bid=np.nan), sample="1m").dropped) == 3


def test_sampling_includes_both_ends_and_invents_no_stream():
    first, second, third = streams_of(book([5, 25, 30, 45, 125]), sample="10m")
    assert quotes_used(first) == [0, 0, 2]
    assert quotes_used(second) == [2, 2, 3, 3]
    assert quotes_used(third) == [4, 4, 4]


def test_no_quote_is_carried_over_a_closure():
    overnight = book([375, 385, 1445, 1455])
    for hours in [None, ("09:30", "16:00")]:
        streams = streams_of(overnight, sample="10m", hours=hours)
        assert [quotes_used(stream) for stream in streams] == [[0, 1], [2, 3, 3]]
    lunch = streams_of(book([0, 10, 15, 90, 100]), sample="10m", every="1d")
    assert quotes_used(lunch[0]) == [0, 1, 2, 3, 4]
    quiet = streams_of(book([0, 65]), sample="10m", hours=("09:30", "16:00"))
    assert quotes_used(quiet[1]) == [0, 1, 1, 1]


@pytest.mark.parametrize("sample", [None, "1m"])
def test_later_rows_change_nothing(rng, sample):
    quotes = ticks(rng, 900)
    whole = streams_of(quotes, by="symbol", sample=sample)
    cutoff = OPEN + 60 * MINUTE
    early = streams_of(quotes[quotes["t"] <= cutoff], by="symbol", sample=sample)
    whole, early = (streams[streams.keys["end"] <= cutoff] for streams in (whole, early))
    assert len(whole) == 6
    assert np.array_equal(whole.values, early.values)


def test_utc_stamps_follow_the_exchange_through_daylight_saving():
    quotes = book(np.arange(0, 3 * 1440, 10) + 8 * 1440 - 570)  # 9 to 11 March
    options = {"tz": "America/New_York", "hours": ("09:30", "16:00"), "every": "1d"}
    naive = streams_of(quotes, source_tz="UTC", **options)
    zoned = streams_of(quotes.assign(t=quotes["t"].dt.tz_localize("UTC")), **options)
    assert naive.keys.equals(zoned.keys)
    assert (
        naive.keys["start"].dt.strftime("%H:%M%z").tolist() == ["09:30-0500"] + ["09:30-0400"] * 2
    )
    assert naive.keys["n_points"].tolist() == [39] * 3


def test_overnight_hours():
    streams = streams_of(book(np.arange(0, 720, 10)), hours=("18:00", "10:15"), every="2h")
    assert streams.keys["start"].dt.strftime("%H:%M").tolist() == [
        "08:00",
        "10:00",
        "18:00",
        "20:00",
    ]
    assert streams.keys["n_points"].tolist() == [3, 2, 12, 9]


def test_the_repeated_hour():
    times = pd.date_range("2024-11-03", periods=24, freq="10min", tz="America/New_York")
    assert streams_of(book(range(24), t=times), every="1h").lengths.tolist() == [6] * 4
    naive = book(range(24), t=times.tz_localize(None))
    streams = streams_of(naive, every="1h", source_tz="America/New_York")
    assert streams.keys["start"].dt.hour.tolist() == [0, 2]
    assert "came twice" in streams.dropped["reason"].item()


@pytest.mark.parametrize("day", ["2024-03-10", "2024-11-03"])
@pytest.mark.parametrize("every", ["20m", "1h", "1d"])
@pytest.mark.parametrize(
    "hours", [("18:00", "01:30"), ("01:30", "02:30"), ("02:30", "01:00"), ("01:30", "01:30")]
)
def test_hours_that_meet_a_change_of_the_clocks_lose_no_volume(day, every, hours):
    times = pd.date_range(day, periods=200, freq="10min", tz="America/New_York") - 600 * MINUTE
    streams = streams_of(book(range(200), t=times), every=every, hours=hours)
    inside = times.indexer_between_time(*hours, include_end=False)
    expected = 200 if hours[0] == hours[1] else len(inside)
    assert streams.keys["traded_volume"].sum() == streams.lengths.sum() == expected
    assert len(np.unique(streams._clock)) == expected


def test_keys_keep_intervals_lined_up_with_their_labels():
    quotes = pd.concat([book(range(30), symbol="a"), book(range(20), symbol="b")])
    orders = pd.DataFrame({"symbol": [*"bzaa"], "start": OPEN, "label": [*"wxyz"]}, index=[9] * 4)
    orders["end"] = OPEN + MINUTE * np.array([30, 30, 0, 12])
    streams = streams_of(quotes, by="symbol", intervals=orders)
    listed = streams.keys[["interval", "label", "n_points"]].to_numpy().tolist()
    assert listed == [[0, "w", 20], [3, "z", 12]]
    assert streams.dropped["interval"].tolist() == [1, 2]
    each = streams_of(quotes, by="symbol", intervals=orders[:1].drop(columns="symbol"))
    assert each.keys[["symbol", "n_points"]].to_numpy().tolist() == [["a", 30], ["b", 20]]


BACKWARD = {"start": [OPEN], "end": [OPEN - MINUTE]}
SKIPPED = {"t": pd.Timestamp("2024-03-10 02:30")}


@pytest.mark.parametrize(
    ("columns", "options", "error", "message"),
    [
        ({}, {"volume": "size"}, ValueError, "volume=None"),
        ({}, {"bid": "b"}, ValueError, "no column 'b'"),
        ({}, {"tz": "Asia/Tokyo"}, ValueError, "source_tz"),
        ({}, {"source_tz": "Mars/Olympus"}, ValueError, "not a time zone"),
        ({}, {"hours": "morning"}, ValueError, "hours must be"),
        ({}, {"sample": "0s"}, ValueError, "positive"),
        ({}, {"sample": "1ns"}, MemoryError, "longer sample"),
        ({}, {"every": 30}, TypeError, "every must be"),
        ({}, {"min_points": 0}, ValueError, "min_points"),
        ({}, {"intervals": BACKWARD}, ValueError, "row 0, is before its start"),
        ({"volume": [1, -1]}, {}, ValueError, "row 1, is negative"),
        ({"t": [1, 2]}, {}, TypeError, "time stamps"),
        ({"t": [OPEN, pd.NaT]}, {}, ValueError, "row 1, is missing"),
        ({"s": "1"}, {"by": "s", "trades": book([0], s=1)}, TypeError, "one type"),
        (SKIPPED, {"source_tz": "America/New_York"}, ValueError, "skipped"),
    ],
)
def test_bad_requests(columns, options, error, message):
    with pytest.raises(error, match=message):
        streams_of(book([0, 1], **columns), **options)


@pytest.mark.parametrize("sample", [None, "1m"])
def test_real_quotes(data_dir, sample):
    quotes = pd.read_csv(data_dir / "order_book_minutes.csv", parse_dates=["bar_start_ny"])
    streams = order_book_streams(quotes, time="bar_start_ny", by="symbol", sample=sample)
    assert np.isfinite(streams.values).all()
    assert np.abs(streams.values).max() < 1e3
    traded = streams.keys["traded_volume"].sum() + streams.dropped["traded_volume"].sum()
    assert traded == pytest.approx(quotes["volume"].sum(), rel=1e-12)


def test_real_spreads_move_only_when_they_change_by_a_tick(data_dir):
    quotes = pd.read_csv(data_dir / "order_book_minutes.csv", parse_dates=["bar_start_ny"])
    quotes = quotes[(quotes["bid"] > 0) & (quotes["bid"] <= quotes["ask"])]
    streams = streams_of(quotes, time="bar_start_ny", by="symbol")
    buckets = [quotes["symbol"], quotes["bar_start_ny"].dt.floor("30min")]
    spreads = quotes["ask"] - quotes["bid"]
    moves = spreads.round(8).groupby(buckets).nunique() > 1
    assert (spreads.groupby(buckets).nunique() > 1).sum() > moves.sum()
    assert [stream[:, SPREAD].any() for stream in streams] == moves.tolist()


def share_traded_by(streams, moment):
    return np.mean([np.interp(moment, stream[:, TIME], stream[:, VOLUME]) for stream in streams])


def test_simulated_profiles():
    quotes = market.simulate_quotes()
    assert quotes.equals(market.simulate_quotes())
    assert not quotes.equals(market.simulate_quotes(random_state=1))
    streams = order_book_streams(quotes.to_pandas(), time="time", by="symbol")
    buckets = streams.keys["start"].dt.strftime("%H:%M")

    def thirds(bucket):
        return np.diff(
            [0, *(share_traded_by(streams[buckets == bucket], t / 3) for t in (1, 2, 3))]
        )

    for busiest, bucket in enumerate(["09:30", "14:00", "15:30"]):
        assert thirds(bucket)[busiest] > 0.45
    assert thirds("12:00") == pytest.approx(thirds("12:30"), abs=0.02)


def test_simulated_execution_styles():
    quotes, orders = market.simulate_orders()
    streams = order_book_streams(quotes, time="time", by="symbol", intervals=orders)
    urgent = np.array(streams.keys["style"]) == "urgent"
    assert len(streams) == len(orders)
    assert share_traded_by(streams[urgent], 0.5) > share_traded_by(streams[~urgent], 0.5) + 0.08
