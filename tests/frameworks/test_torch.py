import pickle
from functools import partial

import numpy as np
import pytest

import streamsig as ss

torch = pytest.importorskip("torch")
sst = pytest.importorskip("streamsig.torch")

BASES = ("lyndon", "words", "tensor")
TRANSFORMS = [sst.signature, *(partial(sst.logsignature, basis=basis) for basis in BASES)]


def walks(rng, *shape):
    return torch.tensor(rng.standard_normal(shape).cumsum(-2) / 3, requires_grad=True)


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("channels", "depth"), [(3, 4), (2, 6)])
def test_gradcheck(rng, transform, channels, depth):
    x = walks(rng, 2, 6, channels)
    assert torch.autograd.gradcheck(partial(transform, depth=depth), x, check_batched_grad=False)


@pytest.mark.parametrize("window", [None, ss.Sliding(3), ss.Dyadic(2), ss.Trailing(2)], ids=str)
def test_padding_is_ignored(rng, window):
    x, lengths = walks(rng, 3, 6, 2), [6, 2, 4]
    call = partial(sst.signature, depth=2, embed=["time", "basepoint"], window=window)
    assert torch.autograd.gradcheck(partial(call, lengths=lengths), x)
    padded = x.detach().clone()
    padded[1, 2:] = padded[2, 4:] = torch.nan
    for stream, length, got in zip(x, lengths, call(padded, lengths=lengths), strict=True):
        want = call(stream[:length])
        torch.testing.assert_close(got[: len(want)], want)
        assert not got[len(want) :].any()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_gradient_of_a_sum_and_its_dtype(rng, dtype):
    x = walks(rng, 4, 3, 9).detach().to(dtype).mT.requires_grad_()
    rows = sst.logsignature(x, 3)
    rows.sum().backward()
    assert rows.dtype == x.grad.dtype == dtype
    assert np.array_equal(x.grad, ss.logsignature_vjp(x.detach().numpy(), 3, np.ones((4, 14))))


def test_vmap_and_functional_gradients(rng):
    x = walks(rng, 5, 7, 2).detach()

    def loss(stream):
        return sst.signature(stream, 3, embed="lead_lag").square().sum()

    torch.testing.assert_close(
        torch.vmap(sst.Signature(3), 1)(x.transpose(0, 1)), sst.signature(x, 3)
    )
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(x), torch.func.grad(loss)(x))
    jacobian = torch.func.jacrev(sst.LogSignature(2))(x[0])
    torch.testing.assert_close(
        jacobian, torch.autograd.functional.jacobian(sst.LogSignature(2), x[0])
    )


@pytest.mark.parametrize(
    "layer",
    [
        sst.Signature(3),
        sst.Signature(3, embed=["time", ss.LeadLag(lag=[1])], words=[(0, 3), (1,)]),
        sst.LogSignature(2, embed="basepoint", window=ss.Sliding(4, 2)),
    ],
    ids=str,
)
def test_compile_makes_one_graph(rng, layer):
    torch.compiler.reset()
    compiled = torch.compile(pickle.loads(pickle.dumps(layer)), fullgraph=True, backend="aot_eager")
    for streams, points in [(3, 8), (5, 11)]:
        x = walks(rng, streams, points, 2)
        got, want = (torch.autograd.grad(f(x).square().sum(), x) for f in (compiled, layer))
        torch.testing.assert_close(got, want)


def test_second_derivatives_are_refused(rng):
    x = walks(rng, 5, 2)
    (gradient,) = torch.autograd.grad(sst.signature(x, 3).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        (gradient.square().sum() + x.sum()).backward()
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        torch.func.jacrev(torch.func.grad(lambda x: sst.signature(x, 3).sum()))(x)


def test_bad_tensors_and_options():
    with pytest.raises(TypeError, match="embd"):
        sst.Signature(3, embd="time")
    with pytest.raises(ValueError, match=r"x\.cpu\(\)"):
        sst.signature(torch.ones(3, 2, device="meta"), 2)
    with pytest.raises(TypeError, match="pass lengths"):
        sst.signature([torch.ones(3, 2)], 2)
    with pytest.raises(ValueError, match="stream 1 has length 4"):
        sst.signature(torch.ones(2, 3, 2), 2, lengths=[3, 4])
    with pytest.raises(ValueError, match="NaN at stream 0"):
        sst.signature(torch.full((3, 2), torch.nan), 2)
