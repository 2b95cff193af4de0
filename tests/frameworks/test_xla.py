"""The call from XLA: on one core, at exit, and from other devices."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from operator_cases import CASES

jax = pytest.importorskip("jax")
ssj = pytest.importorskip("streamsig.jax")

ON_ONE_CORE = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
import jax, jax.numpy as jnp, numpy as np, streamsig.jax as ssj

x = np.random.default_rng(0).normal(size=(400, 500, 3))
for transform in (ssj.signature, ssj.expected_signature):
    gradient = jax.jit(jax.grad(lambda x: transform(jnp.sin(x), 2).sum()))
    print(jnp.isfinite(gradient(x)).all(), jnp.isnan(gradient(x * np.nan)).all())
# Python exits while these still wait to call back.
pending = [gradient(x) for _ in range(8)]
"""


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_one_core_is_enough_and_python_exits():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "1"}
    command = [sys.executable, "-c", ON_ONE_CORE]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout.split()) == (0, ["True"] * 4), done.stderr


def test_each_platform_gets_its_own_call():
    traced = jax.jit(jax.grad(lambda x: ssj.signature(x, 2).sum())).trace(np.ones((3, 2)))
    assert "custom_call @streamsig" in traced.lower().as_text()
    assert "callback" not in traced.lower().as_text()


@pytest.mark.parametrize("name", ["signature", "weights"])
def test_the_route_of_other_devices(rng, monkeypatch, name):
    def gradients(inputs):
        return jax.grad(lambda own: (CASES[name].call(ssj, *own) ** 2).sum())(inputs)

    inputs = CASES[name].make(rng)
    want = gradients(inputs)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *x, cpu, default: default(*x))
    mapped = jax.jit(jax.vmap(gradients))
    for got, wanted in zip(mapped([own[None] for own in inputs]), want, strict=True):
        np.testing.assert_allclose(got[0], wanted, rtol=1e-5, atol=1e-6)


def test_results_stay_with_their_input(rng):
    devices, x = jax.devices("cpu"), rng.normal(size=(4, 5, 2))
    assert ssj.signature(jax.device_put(x, devices[1]), 2).device == devices[1]
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices[:2], "batch"), jax.P("batch"))
    rows = ssj.signature(jax.device_put(x, sharding), 2)
    assert rows.devices() == set(devices[:2])
    assert np.array_equal(rows, ssj.signature(x, 2))


def test_a_shared_input_collects_every_shard_s_gradient(rng):
    x, start = rng.normal(size=(4, 5, 2)), rng.normal(size=6)
    call = lambda x, start: ssj.signature(x, 2, initial=start)  # noqa: E731
    mesh, batch = jax.sharding.Mesh(jax.devices("cpu")[:2], "batch"), jax.P("batch")
    sharded = jax.shard_map(call, mesh=mesh, in_specs=(batch, jax.P()), out_specs=batch)
    gradient = partial(jax.grad(lambda start, f: (f(x, start) ** 2).sum()), start)
    np.testing.assert_allclose(gradient(jax.jit(sharded)), gradient(call), rtol=1e-5)


def test_a_gradient_is_sharded_as_its_input_is(rng):
    x, gradient = rng.normal(size=(4, 5, 2)), jax.grad(lambda x: (ssj.signature(x, 2) ** 2).sum())
    want = gradient(x)
    mesh = jax.make_mesh((2,), ("batch",), (jax.sharding.AxisType.Explicit,))
    with jax.set_mesh(mesh):
        got = jax.jit(gradient)(jax.device_put(x, jax.P("batch")))
    assert got.sharding.spec[0] == "batch"
    np.testing.assert_allclose(got, want, rtol=1e-6)
