"""Gram matrices by blocks."""

import numpy as np
import pytest
from kernel_reference import walks

from streamsig import kernels
from streamsig.errors import InvalidType, InvalidValue

da = pytest.importorskip("dask.array")
ssd = pytest.importorskip("streamsig.dask")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_blocks_make_the_whole(rng, dtype):
    x, y = (3 * walks(rng, *shape, 2) for shape in [(23, 9), (11, 6)])
    x, y, options = x.astype(dtype), y.astype(dtype), {"bandwidth": 3.0, "normalize": True}
    lazy = da.from_array(x, ((5, 0, 10, 8), 4, 1))
    for other in (None, y, da.from_array(y, 4)):
        gram = ssd.gram(lazy, other, **options)
        got, want = gram.compute(), kernels.gram(x, None if other is None else y, **options)
        assert (gram.shape, gram.dtype, got.dtype) == (want.shape, want.dtype, want.dtype)
        np.testing.assert_allclose(got, want, atol=1e-6)
        assert other is not None or (got == got.T).all()


def test_large_chunks_are_split_and_no_streams_are_no_rows():
    assert ssd.gram(da.zeros((2000, 3, 2))).chunksize == (512, 512)
    assert ssd.gram(da.zeros((0, 3, 2))).compute().shape == (0, 0)


def test_mistakes_are_refused_before_any_work():
    x = da.zeros((4, 3, 2))
    with pytest.raises(InvalidValue, match="y has 1 channels"):
        ssd.gram(x, x[..., :1])
    with pytest.raises(InvalidValue, match="bandwidth"):
        ssd.gram(x, bandwidth=0)
    with pytest.raises(InvalidValue, match="streams, points, channels"):
        ssd.gram(x[0])
    with pytest.raises(InvalidValue, match="compute_chunk_sizes"):
        ssd.gram(x[x[:, 0, 0] == 0])
    with pytest.raises(InvalidType, match="Dask or NumPy array"):
        ssd.gram([x])
