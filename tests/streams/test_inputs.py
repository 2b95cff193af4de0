"""Every form that `x` and `out` come in, good and bad."""

import numpy as np
import pytest
from processes import not_on_windows
from reference import assert_close, assert_signature

import streamsig as ss

TRANSFORMS = [ss.signature, ss.logsignature, ss.expected_signature]


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x: x[::-1, ::-1, ::-1],
    "transposed": lambda x: x.transpose(0, 2, 1).copy().transpose(0, 2, 1),
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "read-only": read_only,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "masked with no mask": np.ma.array,
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_does_not_matter(rng, layout, transform, dtype):
    x = LAYOUTS[layout](rng.standard_normal((11, 9, 3)).astype(dtype))
    want = transform(np.array(x.tolist(), dtype), 3)
    for form in (x, list(x)):
        got = transform(form, 3)
        assert got.dtype == dtype
        assert np.array_equal(got, want)


def test_memory_maps_in_and_out(rng, tmp_path):
    x = rng.standard_normal((50, 9, 3))
    np.save(tmp_path / "x.npy", x)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, (50, 39))
    assert ss.signature(np.load(tmp_path / "x.npy", mmap_mode="r"), 3, out=out) is out
    out.flush()
    assert np.array_equal(np.load(tmp_path / "out.npy"), ss.signature(x, 3))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8, bool, np.float16, object])
def test_other_numbers_are_computed_in_float64(dtype):
    got = ss.signature(np.array([(0, 0), (1, 0), (1, 1)], dtype), 2)
    assert (got.dtype, got.tolist()) == (np.float64, [1, 1, 0.5, 1, 0, 0.5])


def test_one_channel_and_one_point():
    assert_close(ss.signature([1, 5, 3], 3), [2, 2, 4 / 3])
    assert ss.logsignature([1, 5, 3], 3).tolist() == [2]
    assert ss.logsignature(np.tile([[1], [5], [3]], (20, 1, 1)), 3).tolist() == [[2]] * 20
    for transform in (ss.signature, ss.logsignature):
        assert not transform(np.ones((1, 3)), 3).any()
        assert not transform([np.ones((1, 3))] * 20 + [np.ones((2, 3))], 3).any()


def test_every_length_alone_in_a_batch_and_mixed(rng):
    streams = [rng.standard_normal((n, 2)) for n in range(2, 101)]
    for stream, mixed in zip(streams, ss.signature(streams, 4), strict=True):
        assert_signature(mixed, stream, 4)
        assert_close(ss.signature(stream, 4), mixed)
        assert_close(ss.signature(np.array([stream] * 9), 4), [mixed] * 9)


def test_shapes(rng):
    x = rng.standard_normal((4, 10, 100, 5))
    got = ss.signature(x, 2)
    assert got.shape == (4, 10, 30)
    assert_signature(got[3, 7], x[3, 7], 2)
    assert ss.signature(x[:0], 2).shape == (0, 10, 30)
    assert ss.signature(ss.Streams(np.empty((0, 5)), [0]), 2).shape == (0, 30)
    assert ss.signature(x[0].tolist(), 2).shape == (10, 30)
    assert ss.signature([x[0, 0], x[0, 1, :3].astype(np.float32)], 2).dtype == np.float64


@pytest.mark.parametrize("count", [1, 9])
def test_very_many_channels(rng, count):
    x = rng.standard_normal((count, 4, 1345))
    got = ss.signature(x, 2)
    assert got.shape == (count, 1_810_370)
    want = (x[-1, 1:] + x[-1, :-1] - 2 * x[-1, 0]).T @ np.diff(x[-1], axis=0) / 2
    assert_close(got[-1, 1345:], want.ravel())


def test_chosen_words_cost_what_they_need(rng):
    x = rng.standard_normal((13, 30, 500))
    words = [(499, 0, 7, 7, 0, 499), (7,), (0, 7), (7,)]
    letters = {0: 0, 7: 1, 499: 2}
    columns = [ss.words(3, 6).index(tuple(letters[c] for c in word)) for word in words]
    for stream, row in zip(x, ss.signature(x, 30, words=words), strict=True):
        assert_signature(row, stream[:, list(letters)], 6, columns)


def test_a_long_stream_among_short_ones(rng):
    streams = [rng.standard_normal((n, 3)).cumsum(0) for n in (5, 70_000, 9, 300, 20_000)]
    for stream, row in zip(streams, ss.signature(streams, 4), strict=True):
        running = ss.RunningSignature(3, 4)
        running.update(stream)
        assert_close(row, running.value)


def test_weights(rng):
    x, weights = rng.standard_normal((3, 700, 6, 2)), rng.integers(0, 3, (3, 700))
    want = np.average(ss.signature(x, 3).reshape(2100, -1), axis=0, weights=weights.ravel())
    assert_close(ss.expected_signature(x, 3, weights=weights), want)


def test_out_may_be_a_view_but_not_the_input(rng):
    x, table = rng.standard_normal((9, 3, 2)), np.zeros((9, 8))
    ss.signature(x, 2, out=table[:, 1:7])
    assert np.array_equal(table[:, 1:7], ss.signature(x, 2))
    assert not table[:, [0, 7]].any()
    for form in (x, list(x)):
        with pytest.raises(ValueError, match="shares memory"):
            ss.signature(form, 2, out=x.reshape(9, 6))
    for out in (table, np.zeros((9, 6), np.float32), read_only(np.zeros((9, 6)))):
        with pytest.raises(ValueError, match=r"out (must have|is read-only)"):
            ss.signature(x, 2, out=out)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("points", [1, 2, 30, 20_000])
@pytest.mark.parametrize(
    "call",
    [
        lambda x: ss.signature(x, 3),
        lambda x: ss.signature([s.astype(np.float32) for s in x], 1),
        lambda x: ss.logsignature(x, 3, embed=["time", "lead_lag"]),
        lambda x: ss.expected_signature(x, 2, weights=np.arange(len(x)) == 0),
        lambda x: ss.signature(x, 2, words=[(0,)]),
        lambda x: ss.signature(x, 2, embed="cumsum"),
        lambda x: ss.signature(x, 2, window=ss.Sliding(3, 50)),
        lambda x: ss.embed(x, "time"),
    ],
)
def test_values_that_are_not_finite_are_located(call, points, value):
    for point in {0, points // 2, points - 1}:
        x = np.ones((10, points, 2))
        x[7, point, 1] = value
        with pytest.raises(ValueError, match=f"stream 7, point {point}, channel 1"):
            call(x if points > 1 else [*x[:9], np.ones((2, 2))])


@pytest.mark.parametrize("count", [2, 30])
@pytest.mark.parametrize(("dtype", "size"), [(np.float64, 1e120), (np.float32, 1e20)])
def test_overflow_names_its_stream(dtype, size, count):
    x = np.zeros((count, 3, 2), dtype)
    x[1, 2] = size
    with pytest.raises(ValueError, match="stream 1 overflows"):
        ss.signature(x, 3)
    with pytest.raises(ValueError, match="overflows"):
        ss.expected_signature(x, 3)


ONES = np.ones((3, 4, 2))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ss.signature(ONES + 0j, 2), TypeError, "complex"),
        (
            lambda: ss.signature(np.ma.masked_equal([1, 2, 3], 2), 2),
            ValueError,
            r"x\[1\] is masked",
        ),
        (
            lambda: ss.signature([ONES[0], np.ma.masked_all((2, 2))], 2),
            ValueError,
            r"x\[1\]\[0, 0\]",
        ),
        (lambda: ss.signature([ONES[0], np.ones((4, 3))], 2), ValueError, r"x\[1\] has 3 channels"),
        (lambda: ss.signature([ONES[0], np.ones(4)], 2), ValueError, r"x\[1\] must have shape"),
        (lambda: ss.signature([ONES[0], ONES[0, :0]], 2), ValueError, "stream 1 has no points"),
        (lambda: ss.signature([[1, 2], [3]], 2), ValueError, "differ in length"),
        (lambda: ss.signature(ONES[:, :0], 2), ValueError, "no points"),
        (lambda: ss.signature(ONES[..., :0], 2), ValueError, "no channels"),
        (lambda: ss.signature(3.0, 2), ValueError, "one number"),
        (lambda: ss.signature("abc", 2), TypeError, "text"),
        (lambda: ss.signature(ONES, 0), ValueError, "depth must be at least 1"),
        (lambda: ss.signature(ONES, 2.0), TypeError, "depth must be an integer"),
        (lambda: ss.signature([1, 2], 65), ValueError, "depth must be from 1 to 64"),
        (lambda: ss.signature(ONES, 2, n_jobs=0), ValueError, "n_jobs cannot be 0"),
        (lambda: ss.signature(ONES, 2, words=[(0, 2)]), ValueError, "letter 2"),
        (lambda: ss.signature(ONES, 2, words=[(0, 0, 0)]), ValueError, "longer than the depth"),
        (lambda: ss.signature(ONES, 2, words=[()]), ValueError, "is empty"),
        (lambda: ss.signature(ONES, 2, words=[0, 1]), TypeError, "sequence of integers"),
        (lambda: ss.logsignature(ONES, 2, basis="hall"), ValueError, "'lyndon', 'words'"),
        (lambda: ss.logsignature(ONES, 2, basis=None), TypeError, "'lyndon', 'words'"),
        (lambda: ss.expected_signature(ONES[0], 2), ValueError, "one stream"),
        (lambda: ss.expected_signature(ONES[:0], 2), ValueError, "no streams"),
        (lambda: ss.expected_signature(ONES, 2, weights=[1, 2]), ValueError, r"shape \(3,\)"),
        (lambda: ss.expected_signature(ONES, 2, weights=[1, -1, 1]), ValueError, "at stream 1"),
        (lambda: ss.expected_signature(ONES, 2, weights=[0, 0, 0]), ValueError, "all zero"),
        (lambda: ss.signature(np.ones((50, 10)), 30), MemoryError, r"1\.11e30 terms.*words$"),
        (lambda: ss.signature(np.ones((3, 1000)), 4), MemoryError, "3 points and 1000.*swapped"),
        (lambda: ss.signature([np.ones((3, 1000))], 4), MemoryError, "swapped"),
        (lambda: ss.signature(ONES, 10**18), MemoryError, "past the limit"),
        (lambda: ss.logsignature(ONES, 20), MemoryError, "use the words basis"),
        (lambda: ss.feature_names(1000, 10), MemoryError, r"1\.00e30 terms"),
        (lambda: ss.words(1000, 10), MemoryError, r"1\.00e30 terms"),
        pytest.param(
            lambda: ss.signature(np.ones((10**6, 2, 10)), 7),
            MemoryError,
            "needs 88,888.9 GB",
            marks=not_on_windows,
        ),
    ],
)
def test_bad_input_gets_a_clear_error(call, error, message):
    with pytest.raises(error, match=message):
        call()
