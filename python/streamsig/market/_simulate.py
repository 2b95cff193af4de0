"""Simulated order books. They are made up for examples and tests, and model no real market."""

import numpy as np

from streamsig._utils.checks import as_integer, checking
from streamsig._utils.extras import needs
from streamsig._utils.memory import check_memory
from streamsig._utils.typing import Array, Seed

with needs("frames"):
    import pyarrow as pa

_BUCKETS, _MINUTES = 13, 30  # half hours from 09:30 to 16:00
_OPEN = np.timedelta64(9 * 60 + 30, "m")
_TICK = 0.01
_BYTES_PER_ROW = 250  # at the peak

_THROUGH = (np.arange(_MINUTES) + 0.5) / _MINUTES
_FRONT = 0.6 + 2.4 * np.exp(-5 * _THROUGH)
_MIDDLE = 0.6 + 1.6 * np.exp(-(((_THROUGH - 0.5) / 0.15) ** 2))


def simulate_quotes(dates: int = 60, symbols: int = 2, *, random_state: Seed = 0) -> pa.Table:
    """Simulate minute quotes from 09:30 to 16:00. The data is made up and models no real market.

    Volume and volatility are front-loaded in the half hour from 09:30, mid-loaded in that from
    14:00 and back-loaded in that from 15:30. All other half hours are alike.

    Parameters
    ----------
    dates : int
        The number of weekdays, from 2 January 2024.
    symbols : int
        The number of instruments, named ``SIM1``, ``SIM2``, ...
    random_state : int, numpy.random.Generator or None
        The seed.

    Returns
    -------
    pyarrow.Table
        Columns ``time`` (the exchange's clock, with no zone), ``symbol``, ``bid``, ``ask``,
        ``bid_size``, ``ask_size`` and ``volume``.

    Examples
    --------
    >>> from streamsig import market
    >>> market.simulate_quotes(dates=2, symbols=1).shape
    (780, 7)
    """
    activity = np.ones(_shape(dates, symbols))
    activity[:, :, 0], activity[:, :, 9], activity[:, :, 12] = _FRONT, _MIDDLE, _FRONT[::-1]
    return _quotes(activity, np.zeros_like(activity), _generator(random_state))


def simulate_orders(
    dates: int = 60, symbols: int = 2, *, random_state: Seed = 0
) -> tuple[pa.Table, pa.Table]:
    """Simulate parent orders in two styles. The data is made up and models no real market.

    Each symbol has four buy orders a day, of 20 to 45 minutes. An ``"urgent"`` order trades most
    at its start and a ``"steady"`` one evenly; both move the price and the book as they trade.

    Parameters
    ----------
    dates, symbols, random_state
        As in `simulate_quotes`.

    Returns
    -------
    quotes : pyarrow.Table
        With the columns of `simulate_quotes`.
    orders : pyarrow.Table
        Columns ``symbol``, ``start``, ``end`` and ``style``, to pass as ``intervals``.

    Examples
    --------
    >>> from streamsig import market
    >>> quotes, orders = market.simulate_orders(dates=2, symbols=1)
    >>> len(market.order_book_streams(quotes, time="time", by="symbol", intervals=orders))
    8
    """
    shape, rng = _shape(dates, symbols), _generator(random_state)
    symbols, dates = shape[:2]
    size = (symbols, dates, 4)
    starts = 90 * np.arange(4) + rng.integers(15, 60, size)
    lengths = rng.integers(20, 46, size)
    urgent = rng.random(size) < 0.5
    through = (np.arange(_BUCKETS * _MINUTES) - starts[..., None]) / lengths[..., None]
    pace = np.where(urgent[..., None], 3 * np.exp(-3 * through.clip(0, 1)), 1.0)
    buying = 0.6 * (pace * ((through >= 0) & (through < 1))).sum(axis=2).reshape(shape)
    began = _openings(dates)[:, None] + starts.astype("m8[m]")
    orders = {
        "symbol": _names(symbols).repeat(dates * 4),
        "start": began.ravel(),
        "end": (began + lengths.astype("m8[m]")).ravel(),
        "style": np.where(urgent, "urgent", "steady").ravel(),
    }
    return _quotes(1 + buying, buying, rng), pa.table(orders)


def _shape(dates: int, symbols: int) -> tuple[int, int, int, int]:
    dates, symbols = as_integer(dates, "dates", 1), as_integer(symbols, "symbols", 1)
    rows = dates * symbols * _BUCKETS * _MINUTES
    check_memory(rows * _BYTES_PER_ROW, "this simulation", "ask for fewer dates or symbols")
    return symbols, dates, _BUCKETS, _MINUTES


def _generator(random_state: Seed) -> np.random.Generator:
    with checking("random_state"):
        return np.random.default_rng(random_state)


def _openings(dates: int) -> Array:
    openings: Array = np.busday_offset(np.datetime64("2024-01-02"), np.arange(dates)) + _OPEN
    return openings.astype("M8[us]")


def _names(symbols: int) -> Array:
    return np.array([f"SIM{number + 1}" for number in range(symbols)])


def _quotes(activity: Array, buying: Array, rng: np.random.Generator) -> pa.Table:
    symbols, dates = activity.shape[:2]
    shape = (symbols, dates, _BUCKETS * _MINUTES)
    activity, buying = activity.reshape(shape), buying.reshape(shape)
    noise = rng.normal(size=shape)
    # The book leans against the next move, and leans further while an order is buying.
    lean = 0.3 * (np.roll(noise, -1, axis=2) + buying) + 0.5 * rng.normal(size=shape)
    returns = 4e-4 * (np.sqrt(activity) * noise + 0.3 * buying)
    opening_prices = 100 * np.exp(0.05 * rng.normal(size=(symbols, dates, 1)))
    mid_ticks = opening_prices * np.exp(returns.cumsum(axis=2)) / _TICK
    spread_ticks = 1 + rng.poisson(0.7, shape)
    bid_ticks = np.round(mid_ticks - spread_ticks / 2)
    daily_volume = 2_000 * rng.lognormal(0, 0.3, (symbols, dates, 1))
    columns = {
        "time": _openings(dates)[:, None] + np.arange(shape[2]).astype("m8[m]"),
        "symbol": _names(symbols)[:, None, None],
        "bid": np.round(bid_ticks * _TICK, 2),
        "ask": np.round((bid_ticks + spread_ticks) * _TICK, 2),
        "bid_size": 100 * (1 + rng.poisson(5 * np.exp(lean / 2))),
        "ask_size": 100 * (1 + rng.poisson(5 * np.exp(-lean / 2))),
        "volume": rng.poisson(daily_volume * activity * rng.gamma(3, 1 / 3, shape)),
    }
    return pa.table({name: np.broadcast_to(x, shape).ravel() for name, x in columns.items()})
