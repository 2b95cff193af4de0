"""What a forecaster reads: a series, its further inputs, and their dates."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from streamsig._streams.channels import column_names, in_channel_order
from streamsig._streams.container import Streams
from streamsig._utils.arrays import refuse_masked
from streamsig._utils.checks import checking
from streamsig._utils.typing import Channels, Floats, Names, TableLike
from streamsig.errors import InvalidValue

if TYPE_CHECKING:
    import pandas as pd

Series: TypeAlias = ArrayLike | TableLike | Streams
Dates: TypeAlias = "pd.DatetimeIndex | pd.PeriodIndex"


@dataclass(frozen=True)
class Observed:
    """A series beside its inputs."""

    points: Floats
    shape: tuple[int, ...]  # of one point of the series
    channels: Channels
    exog_channels: Channels | None
    dates: "Dates | None"


def read_series(
    series: Series,
    exog: Series | None,
    channels: Channels | None = None,
    exog_channels: Channels | None = None,
) -> Observed:
    """Both, held to the channels that are known."""
    points, shape, channels = _read_one(series, "series", channels)
    dates = _dates_of(series, "series")
    if exog is not None:
        inputs, _, exog_channels = _read_one(exog, "exog", exog_channels)
        if len(inputs) != len(points):
            raise InvalidValue(f"exog has {len(inputs)} rows, but series has {len(points)}")
        other = _dates_of(exog, "exog")
        if dates is not None and other is not None and not _same_dates(dates, other):
            raise InvalidValue(
                "exog has other dates than series. Reindex it or, to pair them by position, pass "
                "exog.to_numpy()"
            )
        points = np.hstack([points, inputs])
    return Observed(points, shape, channels, exog_channels, dates)


def next_dates(dates: Dates, count: int) -> Dates:
    """The `count` dates that follow, at their frequency or else at their usual step."""
    import pandas as pd

    if isinstance(dates, pd.PeriodIndex):
        return pd.period_range(dates[-1] + 1, periods=count, name=dates.name)
    step = dates.freq or _frequency(dates.unique())
    return pd.date_range(dates[-1], periods=count + 1, freq=step, name=dates.name)[1:]


def refuse_gaps(dates: "Dates | None") -> None:
    """Rows count as steps, so a season slips at each week, month or quarter that is missing."""
    if dates is None or len(dates) < 3:
        return
    stamps = dates.to_timestamp() if hasattr(dates, "to_timestamp") else dates
    days = np.diff(stamps.to_numpy("M8[h]")) / np.timedelta64(24, "h")
    # Finer series have nights and holidays, which are no steps.
    if (usual := np.median(days)) > 6 and days.max() > 1.7 * usual:
        raise InvalidValue(
            f"series has a season, but a gap after {dates[days.argmax()]} that would shift it. "
            "Fill the gap, as asfreq and interpolate do, or pass series.to_numpy() to take the "
            "rows as steps"
        )


def with_dates(values: Floats, dates: Dates, channels: Channels) -> "pd.Series | pd.DataFrame":
    import pandas as pd

    names = None if isinstance(channels, int) else list(channels)
    if values.ndim == 1:
        return pd.Series(values, dates, name=names[0] if names else None)
    return pd.DataFrame(values, dates, names)


def _frequency(dates: "pd.DatetimeIndex") -> "str | pd.Timedelta | pd.DateOffset":
    import pandas as pd

    if len(dates) < 3:
        return dates[-1] - dates[0] or pd.Timedelta(days=1)
    usual = (dates[1:] - dates[:-1]).median()
    if usual == pd.Timedelta(days=1):
        return "D" if (dates.day_of_week > 4).any() else "B"  # trading days, but for holidays
    # Months differ in length, and the latest few dates may be regular where all are not.
    by_calendar = usual >= pd.Timedelta(days=28) and pd.DatetimeIndex(dates[-4:], freq="infer").freq
    return pd.DatetimeIndex(dates, freq="infer").freq or by_calendar or usual


def _dates_of(table: Any, name: str) -> "Dates | None":
    pandas, index = sys.modules.get("pandas"), getattr(table, "index", None)
    if pandas and getattr(index, "inferred_type", None) == "date":
        index = pandas.DatetimeIndex(index)
    # A file that is read without `parse_dates` has them as text, often with the latest first.
    as_text = getattr(index, "inferred_type", None) == "string"
    if pandas and as_text:
        index = pandas.to_datetime(index, format="ISO8601", errors="coerce", utc=True).dropna()
    if not pandas or not isinstance(index, pandas.DatetimeIndex | pandas.PeriodIndex):
        return None
    if not index.is_monotonic_increasing:
        raise InvalidValue(
            f"the dates of {name} must run from the earliest to the latest, with none missing; "
            f"pass {name}.sort_index()"
        )
    if len(index) >= 2 * index.nunique() > 0:
        raise InvalidValue(
            f"the dates of {name} repeat, as in several series in one column. Give each its own "
            f"column or, to take the rows as steps, pass {name}.to_numpy()"
        )
    return None if as_text else index


def _same_dates(dates: Dates, other: Dates) -> bool:
    return bool(dates.dtype == other.dtype and dates.equals(other)) or list(dates) == list(other)


def _read_one(
    table: Series, name: str, known: Channels | None
) -> tuple[Floats, tuple[int, ...], Channels]:
    names = column_names(table)
    if isinstance(table, Streams):
        if len(table) != 1:
            raise InvalidValue(f"{name} must be one stream, not {len(table)}; fit a model on each")
        names, table = table.channels, table.values
    else:
        _refuse_date_columns(table, names or (), name)
    refuse_masked(table, name)
    with checking(name):
        values = check_array(table, dtype=np.float64, ensure_2d=False, input_name=name)
    points = values.reshape(len(values), -1)
    known = known or names or points.shape[1]
    points = in_channel_order(points, names, known, name, "the model was fitted on")
    return points, values.shape[1:], known


def _refuse_date_columns(table: Any, columns: Names, name: str) -> None:
    """Some tables would hand them over as numbers."""
    for column in columns:
        if np.asarray(table[column][:1]).dtype.kind == "M":
            raise InvalidValue(
                f"the column {column!r} of {name} holds dates. Drop it or, for dated forecasts, "
                f"pass a pandas frame with set_index({column!r})"
            )
