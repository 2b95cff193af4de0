"""``streamsig compare``."""

import json
from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from streamsig._disk.paths import find_files
from streamsig._disk.replacing import replacing
from streamsig._transforms.embeddings import LeadLag
from streamsig._utils.typing import SameTable
from streamsig.cli._options import (
    ColumnNames,
    Decimal,
    Encoding,
    Inputs,
    TimeFormat,
    TimeUnit,
    Zone,
    split_commas,
)
from streamsig.errors import InvalidValue

EXAMPLES = """\b
Examples:
  streamsig compare minutes.csv --time time --by symbol --buckets 15:30 09:30 \\
      --report close-and-open.html
  streamsig compare quotes.parquet --trades trades.parquet --volume size \\
      --time time --by symbol --tz America/New_York --sample 1m \\
      --buckets 12:00 12:30 --json
"""
NamedColumn = Annotated[str, Option(metavar="COL", help="Its column.")]
ColumnOrNone = Annotated[str, Option(metavar="COL", help="Its column, or 'none'.")]


def compare(
    inputs: Inputs,
    time: Annotated[str, Option(metavar="COL", help="The time stamps, or DATE,TIME.")],
    buckets: Annotated[
        tuple[str, str], Option(metavar="HH:MM HH:MM", help="When the two buckets start.")
    ],
    by: Annotated[
        list[str] | None, Option(metavar="COL,...", help="What names the instrument.")
    ] = None,
    report: Annotated[str | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the findings as JSON.")] = False,
    every: Annotated[str, Option(metavar="DURATION", help="The length of a bucket.")] = "30m",
    sample: Annotated[
        str | None, Option(metavar="DURATION", help="Take the quote in force at each such step.")
    ] = None,
    tz: Zone = None,
    source_tz: Annotated[
        str | None, Option(metavar="ZONE", help="The zone of stamps that have none.")
    ] = None,
    price: Annotated[
        str | None, Option(metavar="COL", help="The one price of bars or trades.")
    ] = None,
    venue: Annotated[str | None, Option(metavar="COL", help="Whose quote a row is.")] = None,
    bid: NamedColumn = "bid",
    ask: NamedColumn = "ask",
    bid_size: ColumnOrNone = "bid_size",
    ask_size: ColumnOrNone = "ask_size",
    volume: ColumnOrNone = "volume",
    cumulative: Annotated[bool, Option("--cumulative", help="Volume is a running count.")] = False,
    trades: Annotated[
        list[str] | None, Option(metavar="INPUT", help="Take the volume from these trades.")
    ] = None,
    min_points: Annotated[int, Option(min=2, metavar="N", help="Skip shorter streams.")] = 10,
    depth: Annotated[int, Option(min=1, metavar="N", help="The length of the longest words.")] = 4,
    splits: Annotated[int, Option(min=1, metavar="N", help="Splits with true labels.")] = 50,
    shuffles: Annotated[int, Option(min=19, metavar="N", help="Shuffled labelings.")] = 50,
    seed: Annotated[int, Option(min=0, metavar="N", help="The seed of the splits.")] = 0,
    time_unit: TimeUnit = None,
    names: ColumnNames = None,
    time_format: TimeFormat = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    jobs: Annotated[int | None, Option(metavar="N", help="Cores.  [default: all]")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an existing report.")] = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
) -> None:
    """Find out whether two times of day leave different traces in the order book.

    The input holds best bids and asks with their sizes, or one price, and the traded volume. Models
    learn from some dates and are tested on the others, against models of shuffled labels.
    """
    first, second = map(_time_of_day, buckets)
    if first == second:
        raise BadParameter("give two different times", param_hint="--buckets")

    from streamsig.cli._buckets import paired_buckets
    from streamsig.files import read_table
    from streamsig.learn import SignatureLassoClassifier
    from streamsig.market import order_book_streams
    from streamsig.report import compare

    keys, times = split_commas(by), split_commas([time])
    optional = {"bid_size": bid_size, "ask_size": ask_size, "volume": volume}
    columns: dict[str, Any] = {"bid": bid, "ask": ask}
    columns |= {role: None if name.lower() == "none" else name for role, name in optional.items()}
    if price is not None:
        columns |= {"bid": price, "ask": price, "bid_size": None, "ask_size": None}
    source = Path(inputs[0]).name + (" and others" if inputs[1:] else "")
    instruments = f"by {' and '.join(keys)}" if keys else "with all rows taken as one instrument"

    def read(paths: list[str], roles: list[str], is_main: bool) -> SameTable:
        table = read_table(
            paths,
            by=[*keys, venue] if venue and is_main else keys,
            time=times,
            columns=list({name: None for role in roles if (name := columns[role])}),
            names=split_commas(names) if is_main else None,
            time_unit=time_unit,
            time_format=time_format,
            decimal=decimal,
            encoding=encoding,
        )
        if not len(table):
            raise InvalidValue(f"there are no rows in {', '.join(paths)}")
        return table

    # Opened first, so that a bad path is refused before the long wait.
    with (
        replacing(report, overwrite=overwrite, inputs=find_files([*inputs, *(trades or [])]))
        if report
        else nullcontext()
    ) as draft:
        streams = order_book_streams(
            read(inputs, [role for role in columns if role != "volume" or not trades], True),
            time=times,
            time_unit=time_unit,
            venue=venue,
            n_jobs=jobs,
            by=keys,
            trades=read(trades, ["volume"], False) if trades else None,
            every=every,
            sample=sample,
            tz=tz,
            source_tz=source_tz,
            min_points=min_points,
            cumulative=cumulative,
            **columns,
        )
        pairs = paired_buckets(streams, keys, first, second)
        zone = streams.keys["start"].type.tz or ("UTC" if time_unit else "its stamps as written")
        used = ", ".join(dict.fromkeys(filter(None, columns.values())))
        about = (
            f"Buckets of {every} from {source}, {instruments}. "
            f"The clock is that of {zone}, and the columns are {used}."
        )
        result = compare(
            SignatureLassoClassifier(depth, embed=LeadLag(lag=["price"]), n_jobs=jobs),
            pairs.streams,
            pairs.labels,
            groups=pairs.dates,
            group_name="dates",
            notes=[about, *pairs.notes],
            splits=splits,
            shuffles=shuffles,
            random_state=seed,
            n_jobs=jobs,
            progress=not quiet,
        )
        if draft:
            result.save(draft)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print(result, *([f"Wrote {report}."] if report else []), sep="\n\n")


def _time_of_day(text: str) -> str:
    try:
        return f"{datetime.strptime(text, '%H:%M'):%H:%M}"
    except ValueError:
        raise BadParameter(
            f"{text!r} is not a time such as 09:30", param_hint="--buckets"
        ) from None
