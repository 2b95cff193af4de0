"""Every operator on a GPU gives what it gives on the CPU, and leaves its results on the GPU."""

from functools import partial

import numpy as np
import pytest
from operator_cases import CASES


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    torch.compiler.reset()
    return torch


@pytest.fixture
def jax():
    jax = pytest.importorskip("jax")
    if jax.default_backend() == "cpu":
        pytest.skip("JAX has no GPU")
    return jax


def as_is(_torch, model, _inputs):
    return model


def exported(torch, model, inputs):
    return torch.export.export(model, (inputs,), strict=True).module()


def compiled(torch, model, _inputs):
    return torch.compile(model, fullgraph=True)


def replayed(torch, model, _inputs):
    """A CUDA graph that held our step on the CPU would replay its first result for ever."""
    return torch.compile(model, mode="reduce-overhead")


def mapped(torch, model, _inputs):
    return lambda inputs: torch.vmap(model)([x[None] for x in inputs])[0]


def by_default(torch, model, _inputs):
    def call(inputs):
        with torch.device("cuda"), torch.autocast("cuda", torch.float16):
            return model(inputs)

    return call


@pytest.mark.parametrize("wrap", [as_is, exported, compiled, replayed, mapped, by_default])
def test_torch(torch, case, rng, wrap):
    class Model(torch.nn.Module):
        def forward(self, inputs):
            return 2 * call(*[x / 2 for x in inputs])

    def step(model, values, device):
        inputs = [torch.tensor(x, dtype=torch.float32, device=device) for x in values]
        result = model([x.requires_grad_() for x in inputs])
        found = [result, *torch.autograd.grad(result.square().sum(), inputs)]
        assert {own.device.type for own in found} == {device}
        return [own.cpu() for own in found]

    call = partial(case.call, pytest.importorskip("streamsig.torch"))
    example = [torch.tensor(x, dtype=torch.float32, device="cuda") for x in case.make(rng)]
    model = wrap(torch, Model(), example)
    for values in (case.make(rng) for _ in range(4)):
        want = step(Model(), values, "cpu")
        torch.testing.assert_close(step(model, values, "cuda"), want, rtol=1e-4, atol=1e-5)


def test_torch_trains_in_half_precision_with_a_grad_scaler(torch):
    layer = pytest.importorskip("streamsig.torch").Signature(3, channels=3, embed="time")
    torch.manual_seed(0)
    linear = torch.nn.Linear
    model = torch.nn.Sequential(linear(2, 3), layer, linear(layer.out_features, 1)).cuda()
    x = torch.randn(256, 20, 2, device="cuda").cumsum(1) / 5
    y = (x[:, :-1, :1] * x.diff(dim=1)[..., 1:]).sum(1) - x[:, 0, :1] * x.diff(dim=1)[..., 1:].sum(
        1
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    scaler, losses = torch.amp.GradScaler("cuda", 2.0**30), []
    for _ in range(200):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = (model(x) - y).square().mean()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert scaler.get_scale() < 2.0**30
    assert losses[-1] < losses[0] / 5


@pytest.mark.parametrize("x64", [False, True])
@pytest.mark.parametrize("way", ["eager", "jit", "vmap", "shard_map"])
def test_jax(jax, case, rng, way, x64):
    call = partial(case.call, pytest.importorskip("streamsig.jax"))

    def step(device, values):
        def mapped(*inputs):
            each = jax.vmap(call)
            if way == "shard_map":
                mesh, spec = jax.sharding.Mesh([device], "batch"), jax.P("batch")
                each = jax.shard_map(each, mesh=mesh, in_specs=spec, out_specs=spec)
            return each(*[x[None] for x in inputs])[0]

        def both(*inputs):
            result, back = jax.vjp(call if way in ("eager", "jit") else mapped, *inputs)
            return result, *back(2 * result)

        found = (both if way == "eager" else jax.jit(both))(*jax.device_put(values, device))
        assert all(own.devices() == {device} for own in found)
        return found

    values = case.make(rng)
    with jax.enable_x64(x64):
        for got, want in zip(
            *(step(jax.devices(kind)[0], values) for kind in (None, "cpu")), strict=True
        ):
            assert got.dtype == (np.float64 if x64 else np.float32)
            np.testing.assert_array_equal(got, want)
