"""Imports of optional dependencies that name the extra when one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Wrap the imports that `extra` provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this part of streamsig needs {error.name}, which the '{extra}' extra installs: "
            f'run pip install ".[{extra}]" in a clone of streamsig',
            name=error.name,
        ) from error
