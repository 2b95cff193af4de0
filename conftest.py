"""Leaves out the docstring examples of layers whose framework is not installed."""

from importlib.util import find_spec

collect_ignore = [f"python/streamsig/{name}.py" for name in ("torch", "jax") if not find_spec(name)]
