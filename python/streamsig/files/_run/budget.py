"""The memory that a run may use."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from streamsig.errors import InvalidValue, TooLarge

_SIZE = r"([0-9]{1,30}(?:\.[0-9]{0,30})?) ?(?:([KMGT])(I?))?B?"
# More than any machine has is no different from this, which DuckDB can still count.
_LEAST, _MOST = 10**8, 10**18
# Parquet's writer takes about this much for each column, whatever the number of rows.
_BYTES_PER_COLUMN = 20_000


@dataclass(frozen=True)
class Budget:
    """How the bytes of memory are shared out. Each part is held in a few copies at once."""

    total: int

    @classmethod
    def of(cls, memory: int | str) -> Self:
        size = re.fullmatch(_SIZE, str(memory).strip().upper())
        if size is None:
            raise InvalidValue(f"memory must be a size such as 500MB or 4GB, not {memory!r}")
        count = Fraction(size[1]) * (1024 if size[3] else 1000) ** " KMGT".index(size[2] or " ")
        if count < _LEAST:
            raise InvalidValue(f"memory must be at least {_LEAST // 10**6}MB, not {memory!r}")
        return cls(min(int(count), _MOST))

    def check_width(self, width: int) -> None:
        if (needed := width * _BYTES_PER_COLUMN) > self.total:
            raise TooLarge(
                f"{width:,} columns of features need `memory='{needed // 10**6 + 1}MB'` or more. "
                "A lower `depth`, or `log`, gives fewer"
            )

    @property
    def sorting(self) -> int:
        return self.total // 2

    @property
    def sorted_in_memory(self) -> int:
        return min(self.total // 8, 1 << 30)

    @property
    def sorted_row(self) -> int:
        """DuckDB holds many blocks of 2,048 rows at once."""
        return self.sorting // (32 * 2048)

    @property
    def chunk(self) -> int:
        return min(self.total // 64, 8 << 20)

    @property
    def stream(self) -> int:
        return self.total // 8

    @property
    def features(self) -> int:
        return min(self.total // 16, 256 << 20)

    @property
    def labels(self) -> int:
        return self.total // 4

    def rows(self, width: int) -> int:
        """How many rows of so many features to compute at once."""
        return max(1, self.features // (8 * width))

    def row_group(self, width: int) -> int:
        """Larger for wide files, since Parquet's footer grows with each group and column."""
        return min(max(self.features // 2, width << 18), self.total // 6)

    @property
    def pending_chunks(self) -> int:
        return self.total // 8 // self.chunk
