"""Empty sides, several venues, and the levels that normalizing hides."""

import numpy as np
import pandas as pd
import pytest

from streamsig import market

OPEN = pd.Timestamp("2024-03-01 09:30")
SIDES = ["bid", "ask", "bid_size", "ask_size"]


def streams(quotes, **options):
    return market.order_book_streams(quotes, time="time", min_points=2, **options)


@pytest.fixture
def quotes(rng):
    mid = 10_000 + rng.integers(-1, 2, 600).cumsum()
    return pd.DataFrame(
        {
            "time": OPEN
            + pd.to_timedelta(np.arange(600) * 5 + np.arange(600) // 400 * 86_400, "s"),
            "venue": rng.choice(list("abc"), 600),
            "bid": (mid - rng.integers(1, 9, 600)).astype(float),
            "ask": (mid + rng.integers(1, 9, 600)).astype(float),
            "bid_size": rng.integers(0, 9, 600),
            "ask_size": rng.integers(0, 9, 600),
            "volume": rng.integers(0, 9, 600),
        }
    )


def test_a_side_of_size_zero_is_no_quote(quotes):
    empty = (quotes.bid_size == 0) | (quotes.ask_size == 0)
    got = streams(quotes.assign(ask=quotes.ask.where(quotes.ask_size > 0, 9_999_999_999)))
    np.testing.assert_array_equal(
        got.values, streams(quotes.assign(bid=quotes.bid.mask(empty))).values
    )
    assert got.keys["skipped_quotes"].sum() == empty.sum() == 600 - len(got.values)


def test_venues_make_the_best_bid_and_ask(quotes):
    quotes.loc[::37, ["bid", "ask"]] = np.nan
    best, latest = [], {}
    for row in quotes.itertuples():
        latest = {} if row.Index == 400 else latest
        if np.isnan(row.bid):
            best.append([np.nan] * 4)
            continue
        latest[row.venue] = row
        bids = [(q.bid, q.bid_size) for q in latest.values() if q.bid_size]
        asks = [(q.ask, q.ask_size) for q in latest.values() if q.ask_size]
        bid, ask = max(bids, default=[np.nan])[0], min(asks, default=[np.nan])[0]
        best.append(
            [bid, ask, sum(n for p, n in bids if p == bid), sum(n for p, n in asks if p == ask)]
        )
    want = streams(quotes.assign(**pd.DataFrame(best, columns=SIDES)))
    counted = quotes.assign(volume=quotes.groupby("venue").volume.cumsum()).sample(
        frac=1, random_state=0
    )
    got = streams(quotes.sample(frac=1, random_state=0), venue="venue")
    np.testing.assert_allclose(got.values, want.values)
    pd.testing.assert_frame_equal(got.keys, want.keys)
    traded = streams(counted, venue="venue", cumulative=True).keys["traded_volume"].sum()
    assert traded == quotes.volume.sum() - quotes.groupby("venue").volume.first().sum()


def test_the_keys_hold_the_levels(quotes):
    quotes = quotes[:300].assign(bid_size=1, ask_size=1)
    keys, mid = streams(quotes).keys, (quotes.bid + quotes.ask) / 2
    assert keys["realized_volatility"][0] == pytest.approx(np.linalg.norm(np.diff(np.log(mid))))
    assert keys["mean_spread"][0] == pytest.approx((quotes.ask - quotes.bid).mean() / mid.mean())
