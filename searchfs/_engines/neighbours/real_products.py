"""The neighbours that scikit-learn's brute force gives on one thread, without its millisecond of set-up.

It has the same calls of BLAS, on the same chunks of rows, and the same heap.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.linalg.blas import dgemm
from sklearn import config_context
from sklearn.neighbors import NearestNeighbors

from searchfs._engines.neighbours.exact import replace_furthest
from searchfs._utils.arrays import Array, Floats
from searchfs._utils.thread_limits import one_thread
from searchfs.jit import bare_kernel, kernel

# BLAS multiplies so many rows at a time, and may round otherwise in those that are left over.
GROUP = 8


def nearest_by_products(train: Floats, points: Floats, k: int, chunk: int) -> tuple[Floats, Array]:
    """Squared distances and rows, in no order."""
    distances, rows = np.full((len(points), k), np.inf), np.empty((len(points), k), np.int32)
    norms, own_norms = _squared_norms(train), _squared_norms(points)
    for start in range(0, len(points), chunk):
        part = slice(start, start + chunk)
        for first in range(0, len(train), chunk):
            products = _products(train[first : first + chunk], points[part])
            _offer(own_norms[part], products, norms[first:], first, distances[part], rows[part])
    return distances, rows


def nearest_of_integers(train: Floats, points: Floats, k: int) -> Array:
    """For a table of integers, it partitions each row of distances, and those are exact."""
    squares = _squared_norms(points)[:, np.newaxis] + _products(train, points) + _squared_norms(train)
    return np.argpartition(squares, k - 1)[:, :k]


@cache
def products_agree() -> bool:
    """With scikit-learn's, to the last digit and in every tie."""
    integers = np.random.default_rng(0).integers(2, size=(100, 37))
    train, points = np.split(integers * 0.1, [70])
    with one_thread(), config_context(pairwise_dist_chunk_size=24, enable_cython_pairwise_dist=True):
        real = NearestNeighbors(algorithm="brute").fit(train).kneighbors(points)
        whole = NearestNeighbors(algorithm="brute").fit(integers[:70]).kneighbors(integers[70:])[1]
    squares, rows = nearest_by_products(train, points, 5, 24)
    own = np.sqrt(squares), rows, nearest_of_integers(train * 10, points * 10, 5)
    return np.array_equal(np.sort([*real, whole]), np.sort(own))


@lru_cache(maxsize=4096)
def rounds_alike(train_chunks: frozenset[int], scored_chunks: frozenset[int], size: int) -> bool:
    """Whether BLAS gives a scored row the same products in chunks of all these lengths.

    That is asked of any place in a whole group, and of the same place among as many left over.
    """
    values = np.random.default_rng(0).random((max(train_chunks) + 1, size))
    for length in train_chunks:
        seen: dict[int, Floats] = {}
        for count in scored_chunks:
            products = _products(values[1 : 1 + length], np.tile(values[0], (count, 1)))
            whole, rest = np.split(products, [count // GROUP * GROUP])
            if len(whole) and (whole != seen.setdefault(GROUP, whole[0])).any():
                return False
            if (rest != seen.setdefault(len(rest), rest)).any():
                return False
    return True


def _products(train: Floats, points: Floats) -> Floats:
    products: Floats = dgemm(-2.0, train.T, points.T, trans_a=True).T
    return products


@kernel
def _squared_norms(rows: Floats) -> Floats:
    norms = np.empty(len(rows))
    for row in range(len(rows)):
        norms[row] = np.dot(rows[row], rows[row])
    return norms


@bare_kernel
def _offer(
    own_norms: Floats, products: Floats, norms: Floats, first: int, distances: Floats, rows: Array
) -> None:
    for point in range(len(products)):
        for other in range(products.shape[1]):
            distance = max(own_norms[point] + products[point, other] + norms[other], 0.0)
            if distance < distances[point, 0]:
                replace_furthest(distances[point], rows[point], distance, first + other)
