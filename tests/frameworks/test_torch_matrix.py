"""Every operator, in every way that PyTorch runs a model."""

from functools import partial

import numpy as np
import pytest
from operator_cases import CASES, NUMPY

torch = pytest.importorskip("torch")
sst = pytest.importorskip("streamsig.torch")

assert_close = torch.testing.assert_close
compiled = partial(torch.compile, fullgraph=True, backend="aot_eager")


class Model(torch.nn.Module):
    """A parameter before the operator, which only the operator's gradient reaches."""

    def __init__(self, call):
        super().__init__()
        self.call, self.scale = call, torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, inputs):
        return self.call(*[self.scale * x for x in inputs])


@pytest.fixture(params=CASES)
def case(request):
    torch.compiler.reset()
    return CASES[request.param]


@pytest.fixture
def call(case):
    return partial(case.call, sst)


def tensors(case, rng, dtype=torch.float32):
    return [torch.tensor(values, dtype=dtype, requires_grad=True) for values in case.make(rng)]


def stacked(case, rng):
    return [torch.stack(pair) for pair in zip(tensors(case, rng), tensors(case, rng), strict=True)]


def with_gradients(result, inputs):
    return result, torch.autograd.grad(result.square().sum(), inputs)


def test_eager_and_gradcheck(case, call, rng):
    inputs = tensors(case, rng, torch.float64)
    want = case.call(NUMPY, *(x.detach().numpy() for x in inputs))
    np.testing.assert_allclose(call(*inputs).detach(), want, rtol=1e-9, atol=1e-12)
    assert torch.autograd.gradcheck(call, inputs)


def test_compile(case, call, rng):
    inputs = tensors(case, rng)
    assert_close(*(with_gradients(f(*inputs), inputs) for f in (compiled(call), call)))


@pytest.mark.parametrize("strict", [True, False])
def test_export(case, call, rng, strict):
    model, inputs = Model(call), tensors(case, rng)
    exported = torch.export.export(model, (tensors(case, rng),), strict=strict).module()
    assert_close(*(with_gradients(f(inputs), [*inputs, f.scale]) for f in (exported, model)))


@pytest.mark.parametrize("wrap", [lambda f: f, compiled], ids=["eager", "compiled"])
def test_vmap_and_func_grad(case, call, rng, wrap):
    inputs = stacked(case, rng)
    apart = torch.stack([call(*own) for own in zip(*inputs, strict=True)])
    want = with_gradients(apart, inputs)
    grad = torch.func.grad(lambda own: call(*own).square().sum())

    def transforms(*inputs):
        return torch.vmap(call)(*inputs), torch.vmap(grad)(inputs), grad([x[0] for x in inputs])

    mapped, gradients, first = wrap(transforms)(*inputs)
    assert_close(with_gradients(mapped, inputs), want)
    assert_close(gradients, want[1])
    assert_close(first, [gradient[0] for gradient in want[1]])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_in_and_out_of_autocast(case, call, rng, dtype):
    inputs = tensors(case, rng, dtype)
    want = call(*(x.float() for x in inputs))
    assert_close(call(*inputs), want.to(dtype), rtol=0, atol=0)
    with torch.autocast("cpu", dtype):
        got = call(*inputs)
    assert_close(with_gradients(got, inputs), with_gradients(want, inputs), rtol=0, atol=0)


def test_a_grad_scaler_backs_off_and_then_steps(case, call, rng):
    model, inputs = Model(lambda *own: call(*(x.half() for x in own))), tensors(case, rng)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    scaler, moved = torch.amp.GradScaler("cpu", 2.0**30, backoff_factor=2.0**-28), []
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = model(inputs).half().square().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        moved.append(model.scale.item() != 0.5)
    assert moved == [False, True]
    assert model.scale.isfinite()


def test_opcheck(case, call, rng):
    calls = []

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            if getattr(function, "namespace", None) == "streamsig":
                calls.append((function, arguments))
            return function(*arguments, **options or {})

    with Recorder():
        call(*tensors(case, rng))
    operator, arguments = calls[-1]
    leaves = [
        x.detach().clone().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x
        for x in arguments
    ]
    assert set(torch.library.opcheck(operator, leaves).values()) == {"SUCCESS"}


def test_meta_tensors_get_shapes_and_gradients(case, call, rng):
    inputs = tensors(case, rng)
    shapes = [x.detach().to("meta").requires_grad_() for x in inputs]
    result, gradients = with_gradients(call(*shapes), shapes)
    assert (result.shape, result.device.type) == (call(*inputs).shape, "meta")
    assert [gradient.shape for gradient in gradients] == [x.shape for x in inputs]
