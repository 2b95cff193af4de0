"""The special routes agree with the general one, which chosen words always take."""

import numpy as np
import pytest
import reference
from reference import assert_close

import streamsig as ss

CHAINS = [(), ("time", "basepoint"), ("visibility",), ("cumsum", "time", "lead_lag", "visibility")]


def every_word(x, depth, embed):
    return ss.words(ss.embed(x[0], embed).shape[1], depth)


@pytest.mark.parametrize("embed", [*CHAINS[:3], ("time_joined",), ("axis", "lead_lag")], ids=str)
@pytest.mark.parametrize(("channels", "depth"), [(1, 1), (1, 5), (11, 1)])
@pytest.mark.parametrize("window", [None, ss.Sliding(3)], ids=repr)
def test_rows_that_need_only_the_end_points(rng, channels, depth, embed, window):
    x = rng.standard_normal((21, 19, channels))
    want = ss.signature(x, depth, embed=embed, window=window, words=every_word(x, depth, embed))
    assert_close(ss.signature(x, depth, embed=embed, window=window), want)
    log = ss.logsignature(x[0], depth, embed=embed, basis="tensor")
    assert_close(log, reference.logsignature(ss.embed(x[0], embed), depth, "tensor"))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(("channels", "depth"), [(1, 3), (3, 1), (2, 2), (3, 4)])
@pytest.mark.parametrize(("streams", "points"), [(1, 3), (9, 1), (9, 40), (1, 3000)])
def test_a_fault_between_the_end_points_is_found(streams, points, channels, depth, bad):
    x = np.ones((streams, points, channels))
    x = x if points > 1 else [np.ones((2, channels)), *x[1:]]
    cotangents = 0 * ss.signature(x, depth), 0 * ss.logsignature(x, depth)
    x[-1][points // 2, -1] = bad
    place = f"stream {streams - 1}, point {points // 2}, channel {channels - 1}"
    for call in (
        lambda: ss.signature(x, depth),
        lambda: ss.expected_signature(x, depth),
        lambda: ss.signature_vjp(x, depth, cotangents[0]),
        lambda: ss.logsignature_vjp(x, depth, cotangents[1]),
    ):
        with pytest.raises(ValueError, match=place):
            call()


@pytest.mark.parametrize("embed", CHAINS, ids=str)
@pytest.mark.parametrize("window", [ss.Expanding(), ss.Expanding(3), ss.Trailing(None)], ids=repr)
@pytest.mark.parametrize(
    "lengths", [[900], [8300, 400], [200, 3, 1, 150, 199, 7, 200, 64, 90, 31]], ids=len
)
def test_gradients_of_windows_that_start_together(rng, lengths, window, embed):
    x = [rng.standard_normal((points, 2)) / points for points in lengths]
    settings = {"embed": embed, "window": window}
    cotangent = rng.standard_normal(ss.signature(x, 3, **settings).shape)
    want = ss.signature_vjp(x, 3, cotangent, words=every_word(x, 3, embed), **settings)
    got = ss.signature_vjp(x, 3, cotangent, **settings)
    assert_close(np.concatenate(got).ravel(), np.concatenate(want).ravel(), 1e-10)


@pytest.mark.parametrize("embed", CHAINS[:3], ids=str)
@pytest.mark.parametrize(("points", "channels", "depth"), [(3, 3, 6), (12, 9, 4), (2, 20, 2)])
def test_the_gradient_of_one_short_stream_is_that_in_a_batch(rng, points, channels, depth, embed):
    x = rng.standard_normal((8, points, channels))
    for rows, vjp in (ss.signature, ss.signature_vjp), (ss.logsignature, ss.logsignature_vjp):
        cotangent = rng.standard_normal(rows(x, depth, embed=embed).shape)
        want = vjp(x, depth, cotangent, embed=embed)[0]
        assert_close(vjp(x[0], depth, cotangent[0], embed=embed).ravel(), want.ravel(), 1e-10)


@pytest.mark.parametrize("channels", [1, 2, 3, 5])
@pytest.mark.parametrize(
    "embed", [("lead_lag",), ("lead_lag", "time"), ("lead_lag", "basepoint")], ids=str
)
@pytest.mark.parametrize("points", [3, 80])
def test_passes_that_skip_still_steps(rng, points, channels, embed):
    x = rng.standard_normal((9, points, channels)) / points**0.5
    embedded = ss.embed(x, embed)
    want = ss.signature(embedded, 4)
    assert_close(ss.signature(x, 4, embed=embed), want)
    assert_close(ss.signature(x, 4, embed=embed, words=every_word(x, 4, embed)), want)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_result_on_huge_pages_is_an_ordinary_array(rng, dtype):
    x = rng.normal(size=(8, 3, 32)).astype(dtype)
    rows = ss.signature(np.tile(x, (1000, 1, 1)), 2)
    assert rows.nbytes > 1 << 25
    assert (rows.dtype, rows.flags.c_contiguous, rows.flags.writeable) == (dtype, True, True)
    np.testing.assert_allclose(rows, np.tile(ss.signature(x, 2), (1000, 1)), rtol=1e-6, atol=1e-6)
