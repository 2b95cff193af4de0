"""Small tables of results that print well in a terminal, a notebook or a page."""

from collections.abc import Iterable, Iterator, Mapping
from html import escape
from typing import Any

import numpy as np

from streamsig._stored.state import Stored


class Table(Stored):
    """Named columns under a title. `pandas.DataFrame(table.to_dict())` makes a frame of it."""

    def __init__(self, title: str, columns: Mapping[str, Iterable[Any]]) -> None:
        self.title = title
        self._columns = {
            name: [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]
            for name, cells in columns.items()
        }

    def __getitem__(self, name: str) -> list[Any]:
        return list(self._columns[name])

    def to_dict(self) -> dict[str, list[Any]]:
        """The columns, as lists of plain values."""
        return {name: self[name] for name in self._columns}

    def __repr__(self) -> str:
        columns = []
        for cells, is_text in self._formatted():
            width = max(map(len, cells))
            columns.append([cell.ljust(width) if is_text else cell.rjust(width) for cell in cells])
        rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        return "\n".join([self.title, *rows])

    def _repr_html_(self) -> str:
        columns = []
        for cells, is_text in self._formatted():
            style = f'style="text-align:{"left" if is_text else "right"}"'
            head, *body = map(escape, cells)
            columns.append([f"<th {style}>{head}</th>", *(f"<td {style}>{c}</td>" for c in body)])
        rows = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*columns, strict=True))
        return f"<table><caption>{escape(self.title)}</caption>\n{rows}</table>"

    # How Jinja learns that the markup is already escaped.
    __html__ = _repr_html_

    def _formatted(self) -> Iterator[tuple[list[str], bool]]:
        for name, cells in self._columns.items():
            texts = [f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells]
            yield [name, *texts], all(isinstance(cell, str) for cell in cells)
