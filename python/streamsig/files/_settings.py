"""The settings that a feature file carries, as JSON."""

import json
from dataclasses import fields, is_dataclass
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import streamsig as ss
from streamsig._arrays import as_nanoseconds
from streamsig.files._output import METADATA_KEY
from streamsig.files._paths import StrPath

FORMAT = 1

# Stored in files and typed on command lines, so these names never change.
EMBEDDINGS: dict[str, Any] = {
    "time": ss.Time,
    "lead_lag": ss.LeadLag,
    "time_joined": ss.TimeJoined,
    "axis": ss.Axis,
    "basepoint": ss.Basepoint,
    "visibility": ss.Visibility,
    "cumsum": ss.CumSum,
}
WINDOWS: dict[str, Any] = {
    "sliding": ss.Sliding,
    "expanding": ss.Expanding,
    "dyadic": ss.Dyadic,
    "intervals": ss.Intervals,
    "trailing": ss.Trailing,
}
_KINDS = EMBEDDINGS | WINDOWS


def as_metadata(settings: dict[str, Any]) -> bytes:
    document = {"format": FORMAT, "version": ss.__version__, "settings": settings}
    return json.dumps(document, default=_encode).encode()


def _encode(value: Any) -> Any:
    if is_dataclass(value):
        kind = next(name for name, cls in _KINDS.items() if isinstance(value, cls))
        return {"kind": kind} | {f.name: getattr(value, f.name) for f in fields(value) if f.init}
    if isinstance(value, timedelta | np.timedelta64):
        return f"{as_nanoseconds(value)}ns"
    return value.tolist()


def _decode(item: dict[str, Any]) -> Any:
    return _KINDS[item.pop("kind")](**item) if "kind" in item else item


def read_settings(path: StrPath) -> dict[str, Any]:
    """The settings that made a Parquet feature file.

    Parameters
    ----------
    path : path
        A file from `write_features` or ``streamsig features``, of this or an earlier release.

    Returns
    -------
    dict
        Keyword arguments of `write_features`: `depth`, `log`, `basis`, `embed`, `window`, `by`,
        `time`, `columns`, `every`, `missing`, `expected` and `label`.

    Examples
    --------
    >>> from streamsig.files import read_settings, write_features
    >>> settings = read_settings("monday.features.parquet")  # doctest: +SKIP
    >>> write_features("tuesday.csv", "tuesday.features.parquet", **settings)  # doctest: +SKIP
    """
    try:
        text = (pq.read_schema(path).metadata or {})[METADATA_KEY]
        document = json.loads(text)
        if document["format"] <= FORMAT:
            settings = json.loads(text, object_hook=_decode)["settings"]
            return {**settings, "embed": tuple(settings["embed"])}
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} holds no streamsig settings; only Parquet feature files do"
        ) from error
    raise ValueError(
        f"{path} is of format {document['format']}, from streamsig {document['version']}; this is "
        f"{ss.__version__}, which reads up to format {FORMAT}. Upgrade streamsig"
    )
