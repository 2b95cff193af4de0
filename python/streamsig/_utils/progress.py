"""A count on standard error, for work that turns out to be long."""

import sys
import time
from typing import Self

# Work that ends within so many seconds shows nothing.
BRIEF = 2.0


def on_terminal() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


class Progress:
    """Rewrites one line from a template with `done` and `total`, and ends it on leaving."""

    def __init__(self, template: str, shown: bool) -> None:
        self._template, self._shown = template, shown
        self._due = time.monotonic() + BRIEF
        self._total: int | None = None

    def update(self, done: int, total: int) -> None:
        if self._shown and time.monotonic() > self._due:
            self._write(done, total)
            self._total, self._due = total, time.monotonic() + (0.2 if on_terminal() else 5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self._total is not None:
            if error is None:
                self._write(self._total, self._total)
            print(file=sys.stderr, flush=True)

    def _write(self, done: int, total: int) -> None:
        line = self._template.format(done=done, total=total)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)
