"""The library's messages, which speak of arguments, in terms of a command's options."""

import ast
import re
import shlex
from collections.abc import Collection

# An argument in backticks, perhaps with a value, or one that begins a message.
_ARGUMENT = re.compile(r"(?<!\S)`([a-z_]+)(?:='?([^`]*?)'?)?`|^([a-z_]+)(?= must | cannot )")
_RENAMED = {"n_jobs": "jobs", "random_state": "seed"}


def in_options(message: str, options: Collection[str]) -> str:
    """`options` are those that there are, by the names of their parameters."""

    def option(match: re.Match[str]) -> str:
        argument, value = match[1] or match[3], match[2]
        name = _RENAMED.get(argument, argument)
        if name not in options:
            return match[0]
        flag = "--" + name.replace("_", "-")
        if value in (None, "True"):
            return flag
        if value.startswith("["):
            try:
                value = ",".join(map(str, ast.literal_eval(value)))
            except (SyntaxError, ValueError):  # the user's own text, which only looks like ours
                return match[0]
        return f"{flag} {'none' if value == 'None' else shlex.quote(value)}"

    return _ARGUMENT.sub(option, message)
