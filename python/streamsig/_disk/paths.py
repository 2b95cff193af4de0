"""From the paths, globs and folders that users give to a list of files."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from streamsig._utils.typing import StrPath
from streamsig.errors import InvalidValue

Inputs = StrPath | Iterable[StrPath]

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2", ".lz4": "lz4"}
_FORMATS = {
    **dict.fromkeys([".parquet", ".parq", ".pq"], "parquet"),
    **dict.fromkeys([".csv", ".tsv", ".txt", ".psv", ".tab", ".dat"], "csv"),
    ".npy": "npy",
}
_COMPANIONS = (".md", ".json", ".crc", ".yaml", ".yml")


def format_of(path: Path) -> str | None:
    """``"parquet"``, ``"csv"`` or ``"npy"``, going by the file's name."""
    suffix = path.suffix.lower()
    if suffix in COMPRESSIONS:
        return "csv" if _FORMATS.get(Path(path.stem).suffix.lower()) == "csv" else None
    return _FORMATS.get(suffix)


def find_files(inputs: Inputs) -> list[Path]:
    """The files that `inputs` name, in the order given, each once."""
    files: dict[tuple[int, int], Path] = {}
    for given in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        name = os.path.expanduser(given)
        matches = [name] if os.path.exists(name) else glob.glob(name, recursive=True)
        if not matches:
            raise FileNotFoundError(f"no such file or folder: {name}")
        found = sorted((file for match in matches for file in _walk(Path(match))), key=_natural)
        if not found:
            raise FileNotFoundError(f"{name} holds no Parquet, CSV or .npy files")
        for file in found:
            if not file.is_file():
                raise InvalidValue(f"{file} is not a regular file; save it to one first")
            status = file.stat()
            files.setdefault((status.st_dev, status.st_ino), file)
    if not files:
        raise InvalidValue("no input files were given")
    return list(files.values())


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        # Spark and its like keep their bookkeeping under such names.
        hidden = child.name.startswith((".", "_")) and "=" not in child.name
        if not hidden and child.suffix.lower() not in _COMPANIONS:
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
