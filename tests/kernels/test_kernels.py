"""What the kernel functions take, return and refuse."""

import numpy as np
import pandas as pd
import pytest
from kernel_reference import walks
from processes import not_on_windows, on_linux, run

import streamsig as ss
from streamsig import kernels
from streamsig.errors import InvalidType, InvalidValue, TooLarge
from streamsig.learn import two_sample_test

ROUTES = [{}, {"bandwidth": 1.0}, {"depth": 2}, {"depth": 3, "bandwidth": 1.0}]


def off_diagonal_mean(gram):
    return (gram.sum() - np.trace(gram)) / (len(gram) * (len(gram) - 1))


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("options", ROUTES, ids=str)
@pytest.mark.parametrize("counts", [(2, 2), (5, 19), (37, 8)])
def test_statistics_follow_from_the_gram_matrix(rng, counts, options, normalize):
    x, y = ([walks(rng, 1, rng.integers(1, 30), 3, 0.6)[0] for _ in range(n)] for n in counts)
    options = options | {"normalize": normalize, "tolerance": 1e-11}
    whole, n, close = kernels.gram(x + y, **options), len(x), {"rtol": 1e-9, "atol": 1e-9}
    within, across = off_diagonal_mean(whole[:n, :n]), whole[:n, n:]
    np.testing.assert_allclose(kernels.gram(x, y, **options), across, **close)
    pairs = min(counts)
    got = kernels.paired(x[:pairs], y[:pairs], **options)
    np.testing.assert_allclose(got, np.diag(across), **close)
    want = within - 2 * across.mean(axis=0)
    np.testing.assert_allclose(kernels.score(x, y, **options), want, **close)
    want = want.mean() + off_diagonal_mean(whole[n:, n:])
    np.testing.assert_allclose(kernels.mmd(x, y, **options), want, **close)


def test_many_signatures_go_in_chunks(rng):
    x, y = walks(rng, 1100, 9, 2), walks(rng, 1030, 7, 2)
    rows = [ss.signature(paths, 3) for paths in (x, y)]
    np.testing.assert_allclose(kernels.gram(x, y, depth=3), 1 + rows[0] @ rows[1].T, atol=1e-11)
    gram = kernels.gram(x, depth=3)
    np.testing.assert_allclose(gram, 1 + rows[0] @ rows[0].T, atol=1e-11)
    assert (gram == gram.T).all()


def test_shapes_and_types(rng):
    x, y = walks(rng, 6, 5, 2).reshape(2, 3, 5, 2), walks(rng, 4, 7, 2)
    assert kernels.gram(x, y).shape == (2, 3, 4)
    assert kernels.gram(x).shape == (2, 3, 2, 3)
    assert kernels.gram(y, y[0]).shape == (4,)
    assert kernels.paired(x, x[::-1]).shape == kernels.score(y, x).shape == (2, 3)
    assert isinstance(kernels.gram(y[0]), float)
    assert isinstance(kernels.mmd(x, y), float)
    assert kernels.gram(y[:0], y).shape == (0, 4)
    assert kernels.gram(y[:0], depth=2).shape == (0, 0)
    assert kernels.score(y, y[:0]).shape == kernels.paired(y[:0], y[:0]).shape == (0,)
    assert not kernels.gram_vjp(y, y[:0], 1.0)[0].any()
    single = y.astype(np.float32)
    assert kernels.gram(single).dtype == kernels.mmd(single, single).dtype == np.float32
    assert kernels.gram(single, list(y)).dtype == np.float64


def test_channels_are_matched_by_name_and_times_are_used(rng):
    values = walks(rng, 1, 8, 2)[0]
    frame = pd.DataFrame(values, columns=["a", "b"]).assign(
        id=np.arange(8) // 4, t=np.arange(8) ** 2
    )
    x = ss.Streams.from_frame(frame, by="id", time="t", columns=["a", "b"])
    y = ss.Streams.from_frame(frame, by="id", time="t", columns=["b", "a"])
    embed = ["time", ss.LeadLag(["b"])]
    assert (kernels.gram(x, y, embed=embed) == kernels.gram(ss.embed(x, embed))).all()
    with pytest.raises(InvalidValue, match=r"y has the channels \['a', 'c'\]"):
        kernels.gram(x, [pd.DataFrame(values, columns=["a", "c"])])


@pytest.mark.parametrize("options", [*ROUTES, {"normalize": True}], ids=str)
def test_threads_change_no_bits(rng, options):
    x, y = ([walks(rng, 1, rng.integers(20, 40), 3)[0] for _ in range(n)] for n in (40, 21))

    def results(n_jobs):
        given = options | {"n_jobs": n_jobs}
        of_x, of_y = kernels.mmd_vjp(x, y, **given)
        values = [kernels.gram(x, **given), kernels.score(x, y, **given), *of_x, *of_y]
        return np.concatenate(values, axis=None)

    assert (results(1) == results(2)).all()


X = walks(np.random.default_rng(0), 3, 4, 2)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: kernels.gram(X, X[..., :1]), InvalidValue, "y has 1 channels, but x has 2"),
        (lambda: kernels.paired(X, X[:2]), InvalidValue, "as many streams"),
        (lambda: kernels.paired(X, None), InvalidValue, "y is None"),
        (lambda: kernels.mmd(X[..., 0], X[..., 0]), InvalidValue, "x is one stream"),
        (lambda: kernels.mmd(X, X[:1]), InvalidValue, "y needs at least 2"),
        (lambda: kernels.score(X[:1], X), InvalidValue, "x needs at least 2"),
        (lambda: kernels.gram(X * [1, np.nan]), InvalidValue, "x is NaN at stream 0"),
        (lambda: kernels.gram(X, X * [1, np.inf]), InvalidValue, "y is .*inf at stream 0"),
        (lambda: kernels.gram(X, bandwidth=0), InvalidValue, "bandwidth must be positive"),
        (lambda: kernels.gram(X, bandwidth="auto"), InvalidType, "bandwidth must be a number"),
        (lambda: kernels.gram(X, bandwidth=1e-320), InvalidValue, "bandwidth is too small"),
        (lambda: kernels.gram(X, tolerance=0), InvalidValue, "tolerance must be from 1e-13"),
        (lambda: kernels.gram(X, depth=0), InvalidValue, "depth must be at least 1"),
        (lambda: kernels.gram(X * 1e5), InvalidValue, "overflows; scale the values down"),
        (lambda: kernels.gram(X * 1e5, normalize=True), InvalidValue, "limit of 20000"),
        (lambda: kernels.gram(X * 1e200, depth=3), InvalidValue, "scale the values down"),
        (lambda: kernels.gram(X * 1e200, depth=3, normalize=True), InvalidValue, "scale the"),
        (lambda: kernels.gram(np.float32([0, 60])), InvalidValue, "too large for its type"),
        (lambda: kernels.mmd_vjp(X, X, np.nan), InvalidValue, "cotangent is not finite"),
        (lambda: kernels.gram_vjp(X, X, [1, 2]), InvalidValue, "cotangent must have shape"),
        pytest.param(
            lambda: kernels.gram(np.zeros((10**6, 2, 1))), TooLarge, "needs", marks=not_on_windows
        ),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@on_linux
def test_long_work_shows_progress_on_a_terminal_and_stops_on_ctrl_c():
    script = """
        import io, os, signal, sys, time
        import streamsig._utils.progress

        class Terminal(io.StringIO):
            def isatty(self):
                return True

            def write(self, text):
                super().write(text)
                if "compared" in text and self.getvalue() == text:
                    os.kill(os.getpid(), signal.SIGINT)

        streamsig._utils.progress.BRIEF, sys.stderr = 0.1, Terminal()
        x = np.random.default_rng(0).normal(size=(1000, 300, 4)) / 20
        start = time.monotonic()
        try:
            ss.kernels.gram(x, bandwidth=1.0, n_jobs=1)
        except KeyboardInterrupt:
            print(time.monotonic() - start < 10, sys.stderr.getvalue())
    """
    printed = run(script)
    assert printed.startswith("True")
    assert printed.endswith("of 500,500 pairs of streams")


@on_linux
def test_sums_hold_no_gram_matrix():
    script = """
        from memory import print_growth
        x = np.random.default_rng(0).normal(size=(2500, 2, 3)) / 4
        ss.kernels.mmd(x[:50], x[:50], bandwidth=1.0)
        with print_growth():
            ss.kernels.score(x, x[:1000], bandwidth=1.0, tolerance=0.01)
    """
    assert int(run(script)) < 15


def test_sets_that_count_time_differently_are_not_compared(rng):
    timed = ss.Streams(rng.normal(0, 0.1, 40), np.arange(9) * 5, times=np.arange(40) / 100)
    for compare in (kernels.mmd, lambda *sets, embed: two_sample_test(*sets, 2, embed=embed)):
        with pytest.raises(TypeError, match="numeric times in x, but no times in y"):
            compare(timed, list(timed), embed=ss.Time(normalize=False))
    got = kernels.gram(timed, list(timed), embed="time")
    np.testing.assert_allclose(got, kernels.gram(timed, embed="time"), atol=1e-4)


def test_batches_of_single_points_are_refused():
    with pytest.raises(InvalidValue, match="one point"):
        kernels.gram(np.ones((3, 1, 5)))
    assert (kernels.gram(np.ones((3, 1, 1)), embed="basepoint", depth=1) == 2).all()
