"""The settings that a feature file carries, as JSON."""

import json
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from streamsig._native import __version__
from streamsig._streams.layout import Layout
from streamsig._tables.arrow import holds_numbers
from streamsig._time.durations import as_nanoseconds, as_seconds
from streamsig._transforms.embeddings import EMBEDDINGS, Embedding
from streamsig._transforms.settings import Settings
from streamsig._utils.typing import StrPath
from streamsig._windows.rules import WINDOWS, Trailing, Window
from streamsig.errors import InvalidValue
from streamsig.files._write.output import METADATA_KEY

FORMAT = 1
# Settings that are stored only if they are used.
_NEWER = ("initial", "time_unit", "tz")

_KINDS = EMBEDDINGS | WINDOWS


def as_metadata(settings: Settings, layout: Layout, **means: object) -> bytes:
    stored: dict[str, object] = {"depth": settings.depth, "log": settings.basis is not None}
    stored |= {"basis": settings.basis or "lyndon", "embed": settings.embed}
    stored |= {"window": settings.window, **layout._asdict(), **means}
    stored = {k: v for k, v in stored.items() if v is not None or k not in _NEWER}
    document = {"format": FORMAT, "version": __version__, "settings": stored}
    return json.dumps(document, default=_encode).encode()


def _encode(value: Any) -> Any:
    if isinstance(value, Embedding | Window):
        return {"kind": value.kind} | vars(value)
    if isinstance(value, timedelta | np.timedelta64):
        return f"{as_nanoseconds(value)}ns"
    return value.tolist()


def _decode(item: dict[str, Any]) -> Any:
    return _KINDS[item.pop("kind")](**item) if isinstance(item.get("kind"), str) else item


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
        `time`, `columns`, `every`, `missing`, `expected` and `label`; and `initial`,
        `time_unit` and `tz` if they were given.

    Examples
    --------
    >>> from streamsig.files import read_settings, write_features
    >>> settings = read_settings("monday.features.parquet")  # doctest: +SKIP
    >>> write_features("tuesday.csv", "tuesday.features.parquet", **settings)  # doctest: +SKIP
    """
    try:
        schema = pq.read_schema(path)
        text = (schema.metadata or {})[METADATA_KEY]
        document = json.loads(text)
        if document["format"] <= FORMAT:
            settings = json.loads(text, object_hook=_decode)["settings"]
            window = settings["window"]
            if isinstance(window, Trailing) and holds_numbers(schema.field("end").type):
                # Beside numeric times, release 0.1 read a length of time as seconds.
                settings["window"] = replace(window, duration=as_seconds(window.duration))
            return {**settings, "embed": tuple(settings["embed"])}
    except (KeyError, TypeError, ValueError) as error:
        raise InvalidValue(
            f"{path} holds no streamsig settings; only Parquet feature files do"
        ) from error
    raise InvalidValue(
        f"{path} is of format {document['format']}, from streamsig {document['version']}; this is "
        f"{__version__}, which reads up to format {FORMAT}. Upgrade streamsig"
    )
