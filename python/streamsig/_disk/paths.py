"""From the paths, globs and folders that users give to a list of files."""

import glob
import os
import re
from collections.abc import Hashable, Iterable, Iterator
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import unquote

from streamsig._utils.checks import checking, is_several
from streamsig._utils.typing import StrPath
from streamsig.errors import InvalidType, InvalidValue

Inputs = StrPath | Iterable[StrPath]

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2", ".lz4": "lz4"}
DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": ",", ".psv": "|", ".tab": "\t", ".dat": ","}
_FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys(DELIMITERS, "csv"),
    ".npy": "npy",
}
_COMPANIONS = (".md", ".json", ".crc", ".yaml", ".yml")


def format_of(path: Path) -> str | None:
    """``"parquet"``, ``"arrow"``, ``"csv"`` or ``"npy"``, going by the file's name."""
    suffix = path.suffix.lower()
    if suffix in COMPRESSIONS:
        return "csv" if _FORMATS.get(Path(path.stem).suffix.lower()) == "csv" else None
    return _FORMATS.get(suffix)


def as_path(path: object, name: str) -> str:
    """A path as text, with a leading ``~`` spelled out."""
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str):
        raise InvalidType(f"{name} must be a path, not {type(path).__name__}")
    with checking(name):
        if b"\0" in os.fsencode(text):
            raise InvalidValue(f"{name} cannot be a path, since it holds a NUL: {text!r}")
    return os.path.expanduser(text)


def find_files(inputs: Inputs) -> list[Path]:
    """The files that `inputs` name, in the order given, each once."""
    names = [as_path(name, "an input") for name in (inputs if is_several(inputs) else [inputs])]
    # A shell expands a glob before we see it, bookkeeping and all.
    names = [name for name in names if not _is_bookkeeping(Path(name))] or names
    files: dict[Hashable, Path] = {}
    for name in names:
        found = sorted((file for match in _matches(name) for file in _walk(match)), key=_natural)
        if not found:
            raise FileNotFoundError(f"{name} holds no Parquet, Arrow, CSV or .npy files")
        for file in found:
            if not file.is_file():
                raise InvalidValue(f"{file} is not a regular file; save it to one first")
            files.setdefault(identity(file), file)
    if not files:
        raise InvalidValue("no input files were given")
    return list(files.values())


def identity(file: Path) -> Hashable:
    """The same for all names of one file. Some network drives give every file the inode 0."""
    status = file.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(file.resolve())


def _is_hidden(name: str) -> bool:
    """Spark and its like keep their bookkeeping under such names."""
    return name.startswith((".", "_")) and "=" not in name and name not in (".", "..")


def _is_bookkeeping(path: Path) -> bool:
    is_marker = _is_hidden(path.name) and path.is_file() and format_of(path) is None
    return is_marker or path.name == "_delta_log" or "_temporary" in path.parts


def _matches(name: str) -> list[Path]:
    """A path itself, or what a glob matches that a folder's listing would not pass over."""
    if os.path.exists(name):
        return [Path(name)]
    if not (matches := list(map(Path, glob.glob(name, recursive=True)))):
        raise FileNotFoundError(f"no such file or folder: {name}")
    asked = list(filter(_is_hidden, Path(name).parts))
    return [
        match
        for match in matches
        if match.suffix.lower() not in _COMPANIONS
        and all(
            any(fnmatch(part, own) or part == own for own in asked)
            for part in filter(_is_hidden, match.parts)
        )
    ]


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not _is_hidden(child.name) and child.suffix.lower() not in _COMPANIONS:
            yield from _walk(child)


def _natural(path: Path) -> list[str | int]:
    """Sorts part.2 before part.10, as their writer meant."""
    parts = re.split("([0-9]+)", str(path))
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def partition_values(path: Path) -> dict[str, str | None]:
    """The columns that folders named ``column=value`` give to a file."""
    pairs = (part.split("=", 1) for part in path.absolute().parent.parts if "=" in part)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
