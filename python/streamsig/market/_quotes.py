"""Which rows are quotes, and the best bid and ask over several venues."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamsig._tables.frame import Frame
from streamsig._utils.runs import fill_forward, run_offsets
from streamsig._utils.typing import Array, Ints, Mask, Reals
from streamsig.errors import InvalidValue, TooLarge
from streamsig.market._calendar import Calendar
from streamsig.market._tapes import Tape

# Feeds write zero or the largest float for "no quote". Between these, nothing overflows.
_TINY = np.float64(1e-30)
# Each venue costs a pass over all the quotes.
_MOST_VENUES = 1000


class QuoteColumns(NamedTuple):
    bid: str
    ask: str
    bid_size: str | None
    ask_size: str | None
    volume: str | None
    venue: str | None

    def check(self, quotes: Frame, trades: Frame) -> None:
        if (self.bid_size is None) != (self.ask_size is None):
            raise InvalidValue("`bid_size` and `ask_size` must both be column names, or both None")
        for argument, name in self._asdict().items():
            table, required = trades if argument == "volume" else quotes, argument in ("bid", "ask")
            if (required or name is not None) and not (
                isinstance(name, str | int) and name in table.names
            ):
                otherwise = "" if required else f", or `{argument}=None` if there is none"
                raise InvalidValue(
                    f"{table.name} has no column {name!r}; its columns are {table.names}. "
                    f"Pass the right one as `{argument}`{otherwise}"
                )


class Book(NamedTuple):
    """The state of the book after each row of a tape."""

    columns: list[Reals]  # the bid, the ask and, if they are known, their sizes
    rows: Ints  # for each row of the tape, its place in the columns
    usable: Mask  # for each row of the tape


def read_book(quotes: Frame, names: QuoteColumns, tape: Tape, calendar: Calendar) -> Book:
    columns = [quotes.floats(name) for name in names[:4] if name is not None]
    if names.venue is None:
        return _single_book(columns, tape)
    quotes.refuse(
        quotes.missing(names.venue), names.venue, [], "is missing. Fill it in or drop the row"
    )
    return _consolidated_book(columns, tape, quotes.ranks(names.venue), calendar)


def _single_book(columns: list[Reals], tape: Tape) -> Book:
    """For rows that each hold the whole market's best quote."""
    usable = _is_quoted(*columns[0::2]) & _is_quoted(*columns[1::2]) & (columns[0] <= columns[1])
    return Book(
        columns,
        tape.rows,
        np.ones(len(tape.rows), bool) if usable.all() else usable.take(tape.rows),
    )


def _consolidated_book(columns: list[Reals], tape: Tape, venues: Array, calendar: Calendar) -> Book:
    """The best of each venue's latest quote, which lasts until the market closes."""
    columns, venues = [column.take(tape.rows) for column in columns], venues.take(tape.rows)
    bid, ask = columns[:2]
    has_bid, has_ask = _is_quoted(*columns[0::2]), _is_quoted(*columns[1::2])
    # A row with no price at all reports a trade, and a crossed one is a misprint.
    is_news = ~(np.isnan(bid) & np.isnan(ask)) & ~(has_bid & has_ask & (bid > ask))
    sessions = run_offsets([calendar.session_numbers(tape.instants)], tape.offsets)
    # Asks are negated, so that on both sides the greatest is the best.
    offers = [np.where(has_bid, bid, -np.inf), np.where(has_ask, -ask, -np.inf)]
    best = [np.full(len(bid), -np.inf, offer.dtype) for offer in offers]
    sizes = [np.zeros_like(size) for size in columns[2:]]
    if len(distinct := np.unique(venues)) > _MOST_VENUES:
        raise TooLarge(f"`venue` has {len(distinct):,} values, past the limit of {_MOST_VENUES:,}")
    for venue in distinct:
        latest = np.where(is_news & (venues == venue), np.arange(len(bid)), np.nan)
        fill_forward(latest, sessions)
        rows = np.nan_to_num(latest).astype(np.int64)
        for side, offer in enumerate(offers):
            own = np.where(np.isnan(latest), -np.inf, offer[rows])
            if sizes:
                sizes[side][own > best[side]] = 0
                sizes[side] += np.where(own >= best[side], columns[2 + side][rows], 0)
            np.maximum(best[side], own, out=best[side])
    book = _single_book([best[0], -best[1], *sizes], replace(tape, rows=np.arange(len(bid))))
    return book._replace(usable=book.usable & is_news)


def _is_quoted(price: Reals, size: Reals | None = None) -> Mask:
    """An empty side is often written as some huge price with a size of 0."""
    is_price = (price > _TINY) & (price < 1 / _TINY)
    return is_price if size is None else is_price & (size != 0)
