"""What every kind of input file offers: named columns, in batches that know their place."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from streamsig._disk.paths import partition_values
from streamsig.errors import InvalidValue

BATCH_BYTES = 4 << 20
STREAM_NUMBER = "stream"


@dataclass(frozen=True)
class FileColumn:
    """Part of a column, which can say where in its file a value stands."""

    name: str
    values: pa.Array
    place: Callable[[int], str]

    def refuse(self, bad: pa.Array, problem: str) -> None:
        """Raise for the first value that `bad` marks, if there is one."""
        if bad.true_count:
            self.fail(pc.index(bad, True).as_py(), problem)

    def fail(self, row: int, problem: str) -> NoReturn:
        value = self.values[row].as_py()
        shown = "nothing" if value is None else repr(value)[:80]
        raise InvalidValue(f"{self.place(row)}: column {self.name!r} holds {shown}, {problem}")


PlacedArrays = tuple[list[pa.Array], Callable[[int], str]]


def batch_rows(row_bytes: float) -> int:
    """How many rows of this size to hold at a time."""
    return max(1, int(BATCH_BYTES / row_bytes))


def fold(name: str) -> str:
    """What is left of a column's name once letter case and spacing are ignored."""
    return re.sub(r"[\s_\-\ufeff]+", "", unicodedata.normalize("NFC", name)).casefold()


class Source(ABC):
    """One input file, as rows in long form."""

    #: How many streams a file holds that has one in each row, and None for the long form.
    stream_count: int | None = None
    #: The number of its first such stream among those of all files.
    first_stream = 0
    #: About how many rows there are, for a progress bar.
    row_estimate: int | None = None
    #: What parts the fields, in a text file.
    delimiter: str | None = None

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path, self.schema = path, schema
        self._partitions = partition_values(path)

    @abstractmethod
    def _batches(self, fields: list[int]) -> Iterator[PlacedArrays]:
        """The columns at these positions in `schema`."""

    @abstractmethod
    def channels(self) -> list[str]:
        """The columns that may be channels when the user names none."""

    def find(self, name: str) -> int | str:
        """The position of a column, or the name of the partition that stands for it."""
        for same in (str.strip, fold):
            found = [i for i, own in enumerate(self.schema.names) if same(own) == same(name)]
            if len(found) > 1:
                twins = " and ".join(repr(self.schema.names[i]) for i in found)
                raise InvalidValue(f"{self.path}: {name!r} could mean {twins}; rename one of them")
            if found:
                return found[0]
        for own in self._partitions:
            if fold(own) == fold(name):
                return own
        names = ", ".join(repr(own) for own in [*self.schema.names, *self._partitions] if own)
        raise InvalidValue(f"{self.path} has no column {name!r}. Its columns are {names}")

    def type_of(self, name: str) -> pa.DataType:
        field = self.find(name)
        return pa.string() if isinstance(field, str) else self.schema.types[field]

    def is_untyped(self, name: str) -> bool:
        """Whether a column is text only because its file cannot say what else it is."""
        return self.delimiter is not None or isinstance(self.find(name), str)

    def read(self, names: Sequence[str]) -> Iterator[list[FileColumn]]:
        """The named columns, a few megabytes at a time."""
        wanted = [self.find(name) for name in names]
        fields = sorted({field for field in wanted if isinstance(field, int)}) or [0]
        with with_path_in_errors(self.path):
            for arrays, place in self._batches(fields):
                columns = (
                    pa.repeat(pa.scalar(self._partitions[field], pa.string()), len(arrays[0]))
                    if isinstance(field, str)
                    else arrays[fields.index(field)]
                    for field in wanted
                )
                yield [FileColumn(*pair, place) for pair in zip(names, columns, strict=True)]

    def column(self, name: str) -> Iterator[FileColumn]:
        return (column for (column,) in self.read([name]))


@contextmanager
def with_path_in_errors(path: Path) -> Iterator[None]:
    """Put the file's name on what Arrow says of a damaged file."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise InvalidValue(f"{path} cannot be read: {error}") from error


def text_parts(sources: Sequence[Source], name: str) -> Iterator[FileColumn]:
    """A column from its start, in those files where it is text."""
    for source in sources:
        if source.type_of(name) == pa.string():
            yield from source.column(name)


def common_type(sources: Sequence[Source], name: str, types: set[pa.DataType]) -> pa.DataType:
    schemas = [pa.schema([(name, kind)]) for kind in types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        files = {source.type_of(name): source.path for source in sources}
        kinds = " and ".join(f"{kind} in {path}" for kind, path in files.items())
        zones = ". Name one zone with `tz`" * all(
            getattr(kind, "tz", None) is not None for kind in types
        )
        raise InvalidValue(f"column {name!r} is {kinds}, which do not go together{zones}") from None
