"""Embeddings and windows as they are typed: ``name:argument:keyword=argument``."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from inspect import Parameter, signature
from itertools import starmap
from typing import Any, TypeVar

from typer import BadParameter

from streamsig.errors import StreamsigError

T = TypeVar("T")
_LISTS = ("channels", "lag", "starts", "stops")


def spellings(kinds: Mapping[str, type]) -> str:
    """How each kind is typed, for a command's help."""

    def spelled(name: str, parameter: Parameter) -> str:
        text = f":{name.upper()}{'+...' * (name in _LISTS)}"
        return text if parameter.default is parameter.empty else f"[{text}]"

    return "  ".join(
        name + "".join(starmap(spelled, _parameters(kind).items())) for name, kind in kinds.items()
    )


def _parameters(kind: type) -> dict[str, Parameter]:
    return {name: p for name, p in signature(kind).parameters.items() if name != "at"}


def parse_value(text: str | None) -> Any:
    """A number, true, false or none where `text` spells one."""
    if text and re.fullmatch(r"[\w.+-]+", text):
        with suppress(ValueError):
            return json.loads(text.lower().replace("none", "null"))
    return text


def parse_spec(text: str, kinds: Mapping[str, type[T]], option: str) -> T:
    name, *arguments = text.split(":")
    kind = kinds.get(name.lower().replace("-", "_"))
    if kind is None:
        raise BadParameter(f"{name!r} is not one of {', '.join(kinds)}", param_hint=option)
    parameters, values = _parameters(kind), {}
    usage = f"{name} takes {' and '.join(parameters) or 'no arguments'}, but got {text!r}"
    for position, argument in enumerate(arguments):
        keyword, _, value = argument.rpartition("=")
        keyword = keyword or "".join([*parameters][position : position + 1])
        if keyword not in parameters or keyword in values:
            raise BadParameter(usage, param_hint=option)
        values[keyword] = (
            [*map(parse_value, value.split("+"))] if keyword in _LISTS else parse_value(value)
        )
    if any(p.default is p.empty and p.name not in values for p in parameters.values()):
        raise BadParameter(usage, param_hint=option)
    try:
        return kind(**values)
    except StreamsigError as error:
        raise BadParameter(f"{text!r}: {error}", param_hint=option) from error
