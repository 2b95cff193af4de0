"""A call of each operator of the frameworks, for the tests of PyTorch and JAX to share.

`call(api, *inputs)` takes `streamsig.torch`, `streamsig.jax` or `NUMPY`. `make(rng)` gives the
inputs, all differentiable.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import streamsig as ss

LENGTHS = [6, 2, 4]
KERNELS = ("gram", "paired", "mmd", "score")


class Case(NamedTuple):
    make: Callable
    call: Callable


def walks(rng, *shape):
    return rng.standard_normal(shape).cumsum(-2) / 3


def streams(rng):
    return walks(rng, 3, 6, 2)


def signatures(rng):
    """Near signatures of 2 channels and depth 3, since a gradient has every direction."""
    return ss.signature(streams(rng), 3) + rng.standard_normal((3, 14)) / 10


def unpadded(x, lengths):
    return x if lengths is None else [own[:n] for own, n in zip(x, lengths, strict=True)]


def _signature(x, depth, *, lengths=None, initial=None, **options):
    rows = ss.signature(unpadded(x, lengths), depth, **options)
    if initial is None:
        return rows
    before = initial if options.get("window") is None else initial[..., None, :]
    return ss.algebra.product(before, rows, x.shape[-1])


def _logsignature(x, depth, *, basis="lyndon", **options):
    return ss.algebra.log(_signature(x, depth, **options), x.shape[-1], basis)


def _expected_signature(x, depth, *, lengths=None, **options):
    return ss.expected_signature(unpadded(x, lengths), depth, **options)


def _kernel(function, x, y=None, *, x_lengths=None, y_lengths=None, **options):
    return function(unpadded(x, x_lengths), unpadded(y, y_lengths), **options)


NUMPY = SimpleNamespace(
    **{name: partial(_kernel, getattr(ss.kernels, name)) for name in KERNELS},
    signature=_signature,
    logsignature=_logsignature,
    expected_signature=_expected_signature,
    **{name: getattr(ss.algebra, name) for name in ("product", "inverse", "log", "exp")},
)

CASES = {
    "signature": Case(
        lambda rng: [streams(rng)],
        lambda api, x: api.signature(x, 2, embed="time", lengths=LENGTHS),
    ),
    "logsignature": Case(
        lambda rng: [streams(rng)], lambda api, x: api.logsignature(x, 3, window=ss.Blocks(2))
    ),
    "initial": Case(
        lambda rng: [streams(rng), signatures(rng)[0]],
        lambda api, x, a: api.logsignature(x, 3, basis="words", window=ss.Sliding(5), initial=a),
    ),
    "expected_signature": Case(
        lambda rng: [streams(rng)], lambda api, x: api.expected_signature(x, 3, lengths=LENGTHS)
    ),
    "weights": Case(
        lambda rng: [streams(rng), rng.uniform(1, 2, 3)],
        lambda api, x, weights: api.expected_signature(x, 2, embed="basepoint", weights=weights),
    ),
    "product": Case(
        lambda rng: [signatures(rng), signatures(rng)], lambda api, a, b: api.product(a, b, 2)
    ),
    "gram": Case(
        lambda rng: [streams(rng)],
        lambda api, x: api.gram(x, normalize=True, tolerance=1e-12, x_lengths=LENGTHS),
    ),
    "mmd": Case(
        lambda rng: [streams(rng), walks(rng, 2, 4, 2)],
        lambda api, x, y: api.mmd(x, y, embed="time", bandwidth=1.0, depth=3, y_lengths=[3, 4]),
    ),
    "inverse": Case(lambda rng: [signatures(rng)], lambda api, a: api.inverse(a, 2)),
    "log": Case(lambda rng: [signatures(rng)], lambda api, a: api.log(a, 2)),
    "exp": Case(lambda rng: [rng.standard_normal((3, 5))], lambda api, log: api.exp(log, 2)),
}


def slopes(case, inputs, step=1e-6):
    """The gradients of the sum of the squared results, by central differences in NumPy."""
    gradients = [np.empty_like(values) for values in inputs]
    for which, gradient in enumerate(gradients):
        for index in np.ndindex(gradient.shape):
            losses = []
            for sign in (1, -1):
                moved = [values.copy() for values in inputs]
                moved[which][index] += sign * step
                losses.append(np.square(case.call(NUMPY, *moved)).sum())
            gradient[index] = (losses[0] - losses[1]) / (2 * step)
    return gradients
