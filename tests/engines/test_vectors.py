import numba
import numpy as np
import pytest

from searchfs._engines import vectors


@numba.njit
def mix(values, outputs, n_lanes):
    one, other = vectors.load(values, 1), vectors.load(values, 1 + n_lanes)
    vectors.store(outputs, 0, vectors.where((one > other) | (one == 3), one * 2 - other, 7))
    tile = vectors.multiply(vectors.load_tile(values, 0), vectors.spread_tile(values, 2))
    vectors.store(outputs, n_lanes, vectors.least(tile))
    vectors.store(outputs, 2 * n_lanes, vectors.greater(tile, one))
    return vectors.total(one), vectors.most(other)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int32])
def test_vectors_and_tiles_compute_what_numpy_does(dtype):
    n_lanes = 64 // np.dtype(dtype).itemsize
    values = np.random.default_rng(0).integers(-5, 6, 8 * n_lanes).astype(dtype)
    outputs = np.zeros((10, n_lanes), dtype)
    one, other = values[1:][: 2 * n_lanes].reshape(2, -1)
    tile = values.reshape(8, -1) * values[2:10, np.newaxis]
    assert mix(values, outputs, n_lanes) == (one.sum(), other.max())
    chosen = np.where((one > other) | (one == 3), one * 2 - other, 7)
    np.testing.assert_array_equal(outputs, [chosen, tile.min(axis=0), *np.maximum(tile, one)])
