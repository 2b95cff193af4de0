import io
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
        sst.Signature(2, window=ss.Trailing(2.0)),
    ],
    ids=str,
)
def test_compile_makes_one_graph(rng, layer):
    torch.compiler.reset()
    compiled = torch.compile(
        pickle.loads(pickle.dumps(layer)), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for streams, points, stance in [(3, 8, "default"), (5, 11, "fail_on_recompile")]:
        x = walks(rng, streams, points, 2)
        with torch.compiler.set_stance(stance):
            got, want = (torch.autograd.grad(f(x).square().sum(), x) for f in (compiled, layer))
        torch.testing.assert_close(got, want)


def test_compile_builds_settings_and_follows_their_changes(rng):
    def call(x, depth, duration):
        options = {"embed": [ss.Log([1]), ss.Scale(), ss.LeadLag([0])], "words": [(depth - 1,)]}
        windows = ss.Trailing(duration), ss.Intervals([0, depth], [3, 5]), ss.Blocks(depth)
        windows += ss.Fading(duration), ss.Trailing(duration, exact=True)
        return [sst.signature(x.exp(), depth, window=window, **options) for window in windows]

    x, compiled = walks(rng, 6, 2), torch.compile(call, fullgraph=True, backend="eager")
    for settings in [(2, 2.0), (3, 3.5), (1, 1.0)]:
        torch.testing.assert_close(compiled(x, *settings), call(x, *settings))


@pytest.mark.parametrize("strict", [True, False])
def test_an_exported_window_takes_any_length(rng, strict):
    layer, free = sst.LogSignature(2, window=ss.Blocks(3)), torch.export.Dim.DYNAMIC
    program = torch.export.export(
        layer, (walks(rng, 3, 8, 2),), dynamic_shapes=[{0: free, 1: free}], strict=strict
    )
    torch.export.save(program, file := io.BytesIO())
    x = walks(rng, 5, 30, 2)
    torch.testing.assert_close(torch.export.load(file).module()(x), layer(x))


def test_layers_know_their_width(rng):
    x = walks(rng, 4, 9, 2)
    for layer in (
        sst.Signature(3, channels=2, embed="lead_lag", n_jobs=1),
        sst.Signature(3, channels=2, words=[(0, 1)]),
        sst.LogSignature(4, channels=2, embed="time", window=ss.Blocks(2)),
    ):
        assert pickle.loads(pickle.dumps(layer)).out_features == layer(x).shape[-1]
    assert sst.Signature(3).out_features is None
    with pytest.raises(ValueError, match=r"takes \(..., points, 2\)"):
        layer(x.mT)


def test_results_and_gradients_stay_on_their_device(rng):
    """PyTorch's lazy device stands in for a GPU: it has storage that NumPy cannot read."""
    pytest.importorskip("torch._lazy.ts_backend").init()
    x, start = walks(rng, 3, 6, 2), walks(rng, 3, 6)
    found = []
    for device in ("lazy", "cpu"):
        inputs = [own.detach().to(device).requires_grad_() for own in (x, start)]
        lengths = torch.tensor([6, 2, 4]).to(device)
        rows = sst.logsignature(inputs[0], 2, lengths=lengths, initial=inputs[1])
        results = [rows, *torch.autograd.grad(rows.square().sum(), inputs)]
        assert {result.device.type for result in results} == {device}
        found.append([result.cpu() for result in results])
    torch.testing.assert_close(*found)


def test_second_derivatives_are_refused(rng):
    x = walks(rng, 5, 2)
    (gradient,) = torch.autograd.grad(sst.signature(x, 3).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        (gradient.square().sum() + x.sum()).backward()
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        torch.func.jacrev(torch.func.grad(lambda x: sst.signature(x, 3).sum()))(x)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        torch.autograd.functional.hvp(lambda x: sst.signature(x, 3).sum(), x, x)
    with pytest.raises(NotImplementedError, match="first derivatives only"):
        torch.func.jvp(sst.Signature(2), (x,), (x,))
    forward = torch.autograd.forward_ad
    with forward.dual_level(), pytest.raises(NotImplementedError, match="in reverse mode"):
        sst.signature(forward.make_dual(x.detach(), x.detach()), 2)


def test_bad_tensors_and_options():
    with pytest.raises(TypeError, match="embd"):
        sst.Signature(3, embd="time")
    with pytest.raises(TypeError, match="pass lengths"):
        sst.signature([torch.ones(3, 2)], 2)
    with pytest.raises(TypeError, match="must be a dense tensor"):
        sst.signature(torch.ones(3, 2).to_sparse(), 2)
    with pytest.raises(ValueError, match="stream 1 has length 4"):
        sst.signature(torch.ones(2, 3, 2), 2, lengths=[3, 4])


def test_a_batch_of_single_points_is_refused():
    x = torch.ones(4, 1, 9)
    with pytest.raises(ValueError, match="one point"):
        sst.signature(x, 2)
    assert sst.signature(x, 1, embed="basepoint").all()
