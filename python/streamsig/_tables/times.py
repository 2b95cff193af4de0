"""The types and zones of time columns."""

from datetime import tzinfo

from streamsig._tables.frame import Frame
from streamsig._time.stamps import Stamps, TimeType, is_dated
from streamsig._utils.extras import needs
from streamsig._utils.typing import Column
from streamsig.errors import InvalidValue

with needs("frames"):
    import pyarrow as pa


def as_zone(zone: object, argument: str) -> tuple[str, tzinfo]:
    """A time zone's name in Arrow, and its rules."""
    try:
        kind = pa.timestamp("s", zone)
        rules = pa.scalar(0, kind).as_py().tzinfo
    except (pa.ArrowException, KeyError, TypeError, ValueError):
        rules = None
    if rules is None:
        raise InvalidValue(
            f"{argument}={zone!r} is not a time zone; use a name such as 'America/New_York'"
        )
    return kind.tz, rules


def time_type(table: Frame, name: Column) -> TimeType:
    kind = table.column(name).type
    if pa.types.is_timestamp(kind):
        return f"timestamp[{kind.unit}]", kind.tz
    if pa.types.is_date(kind) or pa.types.is_duration(kind):
        return str(kind), None
    if pa.types.is_time(kind):
        return "duration[ns]", None
    return "int64" if pa.types.is_integer(kind) else "double", None


def time_column(stamps: Stamps, kind: TimeType) -> pa.Array:
    """Stamps as an Arrow array of a `time_type`, or of a finer one if that cannot hold them."""
    array = pa.array(stamps)
    if not is_dated(stamps):
        return array
    alias, zone = kind
    target = pa.type_for_alias(alias)
    unit = "D" if pa.types.is_date(target) else target.unit
    if (stamps.astype(f"{stamps.dtype.kind}8[{unit}]") == stamps).all():
        array = array.cast(target)
    return array if zone is None else array.cast(pa.timestamp(array.type.unit, zone))
