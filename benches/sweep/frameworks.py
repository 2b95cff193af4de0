"""Forward plus backward in PyTorch and jitted JAX"""

from functools import partial

import jax
import pysiglib.jax_api
import pysiglib.torch_api
import torch
from bench_frameworks import jax_step, torch_step

import streamsig.jax
import streamsig.torch
from sweep.arrays import SERIES, SPACE
from sweep.sample import CHANNELS, DEPTH

jax.config.update("jax_enable_x64", True)
torch.set_num_threads(1)
pysiglib.jax_api.prepare_log_sig(*SPACE, 2)

ONE = {"n_jobs": 1}
# The input's name in a `Sample`, our call, and the peer's.
CALLS = {
    "signature": ("x", lambda m, x: m.signature(x, DEPTH, **ONE), lambda m, x: m.sig(x, DEPTH)),
    "logsignature": (
        "x",
        lambda m, x: m.logsignature(x, DEPTH, **ONE),
        lambda m, x: m.log_sig(x, DEPTH, method=2),
    ),
    "expected_signature": (
        "x",
        lambda m, x: m.expected_signature(x, DEPTH, **ONE),
        lambda m, x: m.sig(x, DEPTH).mean(0),
    ),
    "product": (
        "rows", lambda m, a: m.product(a, a, CHANNELS), lambda m, a: m.sig_combine(a, a, *SPACE)
    ),
    "inverse": (
        "rows", lambda m, a: m.inverse(a, CHANNELS), lambda m, a: m.sig_combine(a, a, *SPACE)
    ),
    "log": (
        "rows",
        lambda m, a: m.log(a, CHANNELS),
        lambda m, a: m.sig_to_log_sig(a, *SPACE, method=2),
    ),
    "exp": (
        "logs",
        lambda m, a: m.exp(a, CHANNELS, "tensor"),
        lambda m, a: m.logsig_to_sig(a, *SPACE, method=0),
    ),
    **{
        ours: (
            "left",
            lambda m, x, name=ours: getattr(m, name)(x, x / 2, **ONE),
            lambda m, x, name=theirs: getattr(m, name)(x, x / 2, **SERIES),
        )
        for ours, theirs in [
            ("gram", "sig_kernel_gram"), ("paired", "sig_kernel"),
            ("mmd", "sig_mmd"), ("score", "sig_score"),
        ]
    },
}  # fmt: skip


def steps(step, modules, name, sample):
    given, *calls = CALLS[name]
    pairs = zip(calls, modules, strict=True)
    return [step(partial(call, module), getattr(sample, given)) for call, module in pairs]


CASES = {
    (f"{framework}.{name}", "pysiglib" + "'s product" * (name == "inverse")): partial(
        steps, step, modules, name
    )
    for framework, step, modules in [
        ("torch", torch_step, (streamsig.torch, pysiglib.torch_api)),
        ("jax", jax_step, (streamsig.jax, pysiglib.jax_api)),
    ]
    for name in CALLS
}
