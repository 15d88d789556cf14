"""Distances between rows, without ever holding a matrix of them."""

import numpy as np

from searchfs.jit import kernel
from searchfs.toolkit import Array, Floats, Ints

TILE_CELLS = 2**17


@kernel
def to_earlier_categories(codes: Ints) -> Floats:
    """How many earlier rows have another category."""
    seen = np.zeros(codes.max() + 1)
    result = np.empty(len(codes))
    for i in range(len(codes)):
        result[i] = i - seen[codes[i]]
        seen[codes[i]] += 1
    return result


@kernel
def to_earlier_numbers(values: Floats, ranks: Ints) -> Floats:
    """Each value's summed distance to the earlier ones, by a Fenwick tree of counts and sums."""
    n = len(values)
    tree = np.zeros((n + 1, 2))
    result = np.empty(n)
    total = 0.0
    for i in range(n):
        count = below = 0.0
        node = ranks[i]
        while node > 0:
            count += tree[node, 0]
            below += tree[node, 1]
            node &= node - 1
        result[i] = values[i] * (2 * count - i) + total - 2 * below
        total += values[i]
        node = ranks[i] + 1
        while node <= n:
            tree[node, 0] += 1
            tree[node, 1] += values[i]
            node += node & -node
    return result


@kernel
def _offer(distances: Array, neighbours: Array, row: int, label: int, distance: int, other: int) -> None:
    """Put ``other`` in its place among the row's nearest of that class."""
    place = distances.shape[2] - 1
    while place > 0 and distances[row, label, place - 1] > distance:
        distances[row, label, place] = distances[row, label, place - 1]
        neighbours[row, label, place] = neighbours[row, label, place - 1]
        place -= 1
    distances[row, label, place], neighbours[row, label, place] = distance, other


@kernel
def _maxima(values: Array, first: int, start: int, stop: int, out: Array) -> None:
    """For four rows from ``first`` against a run of others, the sums of the greater values."""
    last = len(values) - 1
    a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
    for j in range(start, stop):
        with_a = with_b = with_c = with_d = np.int32(0)
        for column in range(values.shape[1]):
            value = values[j, column]
            with_a = np.int32(with_a + max(value, values[a, column]))
            with_b = np.int32(with_b + max(value, values[b, column]))
            with_c = np.int32(with_c + max(value, values[c, column]))
            with_d = np.int32(with_d + max(value, values[d, column]))
        out[0, j - start], out[1, j - start], out[2, j - start], out[3, j - start] = (
            with_a,
            with_b,
            with_c,
            with_d,
        )


@kernel
def nearest_by_class(values: Array, classes: Ints, k: int) -> Array:
    """Each row's ``k`` nearest of each class by Manhattan distance, and -1 where there are fewer."""
    n, width = values.shape
    shape = (n, classes.max() + 1, k)
    distances = np.full(shape, 2**31 - 1, dtype=np.int32)
    neighbours = np.full(shape, -1, dtype=np.int32)
    farthest = np.full((shape[1], n), 2**31 - 1, dtype=np.int32)
    sums = np.array([values[i].sum() for i in range(n)])
    tile = max(TILE_CELLS // width // 4, 1) * 4
    maxima = np.empty((4, tile), dtype=np.int32)
    for start in range(0, n, tile):
        for first in range(start, n, 4):
            _maxima(values, first, start, min(start + tile, first + 4, n), maxima)
            for i in range(first, min(first + 4, n)):
                for j in range(start, min(start + tile, i)):
                    # |a - b| = 2 max(a, b) - a - b, which saves a third of the work.
                    distance = 2 * maxima[i - first, j - start] - sums[i] - sums[j]
                    if distance < farthest[classes[j], i]:
                        _offer(distances, neighbours, i, classes[j], distance, j)
                        farthest[classes[j], i] = distances[i, classes[j], k - 1]
                    if distance < farthest[classes[i], j]:
                        _offer(distances, neighbours, j, classes[i], distance, i)
                        farthest[classes[i], j] = distances[j, classes[i], k - 1]
    return neighbours


@kernel
def weighted_differences(values: Array, neighbours: Array, weights: Floats) -> Floats:
    """For each column, the weighted sum of its differences between the rows and their neighbours."""
    total = np.zeros(values.shape[1])
    for i, label, place in np.ndindex(neighbours.shape):
        j, weight = neighbours[i, label, place], weights[i, label, place]
        if j >= 0:
            for column in range(len(total)):
                total[column] += weight * abs(np.float64(values[i, column]) - values[j, column])
    return total
