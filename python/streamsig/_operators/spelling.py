"""An operator as text, since compiled programs hold only arrays and plain values."""

import ast
import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

from streamsig._operators.base import Operator
from streamsig._operators.catalog import OPERATORS
from streamsig._transforms.embeddings import EMBEDDINGS, Embedding
from streamsig._transforms.settings import Settings
from streamsig._utils.checks import is_number
from streamsig._utils.threads import as_jobs
from streamsig._windows.rules import WINDOWS, Window
from streamsig.errors import InvalidValue

_SETTINGS = "settings"


def spell(given: Operator, n_jobs: int | None) -> str:
    """A Python literal. PyTorch's compiler traces this, so it keeps to simple constructs."""
    return f"('{given.kind}', {_fields(given)}, {_literal(as_jobs(n_jobs))})"


@lru_cache(maxsize=64)
def parse(spelled: str) -> tuple[Operator, int | None]:
    kind, fields, n_jobs = ast.literal_eval(spelled)
    return OPERATORS[kind](*map(_restored, fields)), n_jobs


def _fields(value: Any) -> str:
    return _items([getattr(value, name) for name in value.__match_args__])


def _items(values: Sequence[object]) -> str:
    return f"({''.join([_literal(value) + ',' for value in values])})"


def _literal(value: object) -> str:
    if value is None:
        return "None"
    if isinstance(value, (bool, str)):
        return f"{value!r}"
    if isinstance(value, int):
        # Under torch.compile a number may be a symbol, which `index` pins to its value.
        return f"{operator.index(value)}"
    if isinstance(value, Settings):
        # There may be thousands of words, so they are printed in bulk.
        words: Any = value.words
        if words is not None:
            words = tuple(
                [w if isinstance(w, str) else tuple(map(operator.index, w)) for w in words]
            )
        others = _items([value.depth, value.basis, value.embed, value.window])
        return f"{{'{_SETTINGS}': {others[:-1]}{words})}}"
    if isinstance(value, (Embedding, Window)):
        return f"{{'{value.kind}': {_fields(value)}}}"
    if isinstance(value, tuple):
        return _items(value)
    if not is_number(value):
        raise InvalidValue(
            f"tensors have no times, so a window takes just a number of steps, not {value!r}"
        )
    number: Any = value
    if isinstance(value, Integral):
        return f"{int(number)}"
    return "1e999" if number == math.inf else f"{float(number)}"


def _restored(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_restored, value))
    if not isinstance(value, dict):
        return value
    [(kind, fields)] = value.items()
    cls: Any = Settings if kind == _SETTINGS else (EMBEDDINGS | WINDOWS)[kind]
    return cls(**dict(zip(cls.__match_args__, map(_restored, fields), strict=True)))
