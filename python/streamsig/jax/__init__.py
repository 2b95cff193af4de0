"""Differentiable signatures for JAX.

They are calls through XLA's foreign function interface with a reverse rule, so they work under
`jax.jit`, `jax.grad`, `jax.vmap` and `jax.shard_map`. An array may be on any device, but the work
is done on the CPU. Forward-mode and second derivatives are refused.
"""

from streamsig._utils.extras import needs

with needs("jax"):
    from streamsig.jax._functions import (
        exp,
        expected_signature,
        inverse,
        log,
        logsignature,
        product,
        signature,
    )
    from streamsig.jax._kernels import gram, mmd, paired, score

__all__ = [
    "exp",
    "expected_signature",
    "gram",
    "inverse",
    "log",
    "logsignature",
    "mmd",
    "paired",
    "product",
    "score",
    "signature",
]
