"""Tables to streams, against the time that Polars takes to sort the same table."""

from functools import partial

import numpy as np
import polars as pl
from timing import race, row, table

import streamsig as ss
from streamsig import market

ROWS = 5_000_000


def stamps(rng, days):
    return np.datetime64("2024-03-01", "ns") + rng.integers(0, days * 86_400 * 10**9, ROWS)


def as_text(frame, name):
    return frame.with_columns(pl.format("key_{}", name).alias(name))


def compare(label, frame, by, calls):
    sort, *times = race(partial(frame.sort, by, "time"), *calls.values(), rounds=3)
    for name, seconds in zip(calls, times, strict=True):
        row(f"{label}, {name}", f"{sort:.2f}", f"{seconds:.2f}", f"{seconds / sort:.2f}")


def features(frame):
    return ss.signature(ss.Streams.from_frame(frame, by="id", time="time"), 3)


def frames(rng):
    table(
        "5 million shuffled rows, 200,000 ids and 3 channels to depth-3 features",
        *["input", "Polars sort, s", "streamsig, s", "ratio"],
    )
    columns = {"id": rng.integers(0, 200_000, ROWS), "time": stamps(rng, 30)}
    numbered = pl.DataFrame(columns | {name: rng.normal(size=ROWS) for name in "xyz"})
    for label, frame in {"integer ids": numbered, "text ids": as_text(numbered, "id")}.items():
        kinds = {"Polars": frame, "pandas": frame.to_pandas()}
        compare(label, frame, "id", {name: partial(features, x) for name, x in kinds.items()})


def order_books(rng):
    table(
        "order_book_streams on 5 million shuffled quotes of 50 symbols over 20 days",
        *["input", "Polars sort, s", "streamsig, s", "ratio"],
    )
    bid = 100 + rng.normal(size=ROWS).round(2)
    columns = {"symbol": rng.integers(0, 50, ROWS), "time": stamps(rng, 20), "bid": bid}
    columns["ask"] = bid + rng.integers(-1, 200, ROWS) / 100
    columns |= {name: rng.integers(0, 50, ROWS) for name in ["bid_size", "ask_size", "volume"]}
    numbered = pl.DataFrame(columns)
    streams = partial(market.order_book_streams, time="time", by="symbol")
    exchange = {"tz": "America/New_York", "source_tz": "UTC", "hours": ("04:00", "20:00")}
    calls = {
        "every quote": partial(streams, numbered),
        "sampled each minute": partial(streams, numbered, sample="1m"),
        "zone and hours": partial(streams, numbered, **exchange),
    }
    compare("integer symbols", numbered, "symbol", calls)
    sparse = numbered.with_columns(time=stamps(rng, 200))
    calls = {"sampled to 15 million points": partial(streams, sparse, sample="1m")}
    compare("over 200 days", sparse, "symbol", calls)
    named = as_text(numbered, "symbol")
    kinds = {"Polars": named, "pandas": named.to_pandas()}
    compare("text symbols", named, "symbol", {n: partial(streams, x) for n, x in kinds.items()})


def main():
    rng = np.random.default_rng(0)
    frames(rng)
    order_books(rng)


if __name__ == "__main__":
    main()
