"""Leaves out the docstring examples of layers whose framework is not installed."""

import os
from importlib.util import find_spec

collect_ignore = [f"python/streamsig/{name}" for name in ("torch", "jax") if not find_spec(name)]

# Two devices for shard_map. JAX reads this when it is imported.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")
