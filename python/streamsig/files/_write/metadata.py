"""The settings that a feature file carries, as JSON."""

import json
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from streamsig._disk.paths import as_path
from streamsig._native import __version__
from streamsig._tables.arrow import holds_numbers
from streamsig._time.durations import as_nanoseconds, as_seconds
from streamsig._transforms.embeddings import EMBEDDINGS, Embedding, Log, Scale
from streamsig._transforms.recipe import Recipe
from streamsig._utils.typing import StrPath
from streamsig._windows.rules import WINDOWS, Fading, Trailing, Window
from streamsig.errors import InvalidValue
from streamsig.files._write.output import METADATA_KEY

# Format 2 adds `windows`, `words` and rows at labels, and the embeddings and windows below.
# A file that needs none of those is still written in format 1.
FORMAT = 2
# Settings that are stored only if they are used.
_NEWER = ("initial", "time_unit", "tz", "windows", "words")

_KINDS = EMBEDDINGS | WINDOWS


def as_metadata(recipe: Recipe, at_labels: bool, **others: object) -> bytes:
    settings, stored = recipe.settings, recipe.arguments() | others
    stored |= {"window": settings.window, "windows": recipe.named or None}
    stored = {k: v for k, v in stored.items() if v is not None or k not in _NEWER}
    is_newer = any(
        isinstance(part, Log | Scale | Fading) or getattr(part, "exact", False)
        for part in (*settings.embed, settings.window)
    )
    number = 2 if is_newer or at_labels or recipe.named or settings.words else 1
    document = {"format": number, "version": __version__, "settings": stored}
    return json.dumps(document, default=_encode).encode()


def _encode(value: Any) -> Any:
    if isinstance(value, Embedding | Window):
        fields = {k: v for k, v in vars(value).items() if k != "exact" or v}
        return {"kind": value.kind} | fields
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
        `time_unit`, `tz`, `windows` and `words` if they were given.

    Examples
    --------
    >>> from streamsig.files import read_settings, write_features
    >>> settings = read_settings("monday.features.parquet")  # doctest: +SKIP
    >>> write_features("tuesday.csv", "tuesday.features.parquet", **settings)  # doctest: +SKIP
    """
    path = as_path(path, "path")
    try:
        schema = pq.read_schema(path)
        text = (schema.metadata or {})[METADATA_KEY]
        document = json.loads(text)
        if document["format"] <= FORMAT:
            settings = json.loads(text, object_hook=_decode)["settings"]
            if "windows" in settings:
                settings["windows"] = dict(settings["windows"])
            window = settings["window"] if document["format"] == 1 else None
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
