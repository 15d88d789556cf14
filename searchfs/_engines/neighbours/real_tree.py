"""The neighbours that scikit-learn's k-d tree gives, ties included, in a tenth of its time.

Among rows at one distance, that tree keeps those that it meets first. So this one has the same nodes, the
same order within its leaves, the same rounding and the same heap.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from sklearn.neighbors import KDTree

from searchfs._engines import vectors
from searchfs._engines.neighbours.exact import replace_furthest
from searchfs._engines.neighbours.median import split_at_median
from searchfs._engines.vectors import WIDTH
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import bare_kernel, inlined

# Rows that are measured at once.
BLOCK = 4 * WIDTH
DEEPEST = 64
# Bounds that are closer than this share are computed again, with the real tree's rounding.
CLOSE = 1e-13


class Tree(NamedTuple):
    """Node ``i`` has the children ``2 * i + 1`` and ``2 * i + 2``."""

    order: Array
    points: Floats  # Columns x rows in ``order``, and a block's room after them.
    ranges: Ints  # Where each node starts and ends in ``order``.
    boxes: Floats  # Nodes x (lows, highs) x columns, with zeros up to whole vectors.


def nearest_in_tree(
    train: Floats, columns: Ints, points: Floats, k: int, squared: bool, leaf_size: int
) -> Array:
    """The k nearest rows of ``train`` in ``columns``, for ``points`` that have only those columns."""
    n_rows, width = len(train), math.ceil(len(columns) / WIDTH) * WIDTH
    n_nodes = 2 ** int(np.log2(max(1, (n_rows - 1) / leaf_size)) + 1) - 1
    tree = Tree(
        np.arange(n_rows, dtype=np.uint32), np.zeros((len(columns), n_rows + BLOCK)),
        np.empty((n_nodes, 2), np.intp), np.empty((n_nodes, 2, width)),
    )  # fmt: skip
    _grow(train, columns, tree, np.zeros((n_rows, width)), np.empty(n_rows), np.empty((2, n_rows), np.uint32))
    chosen = np.empty((len(points), k), np.int32)
    room = np.zeros(width), np.empty(BLOCK), np.empty(k), np.empty(DEEPEST, np.intp), np.empty(DEEPEST)
    _search(tree, np.ascontiguousarray(points), squared, chosen, *room)
    return chosen


@cache
def tree_agrees() -> bool:
    """False where scikit-learn was built with another C++ library, or rounds otherwise."""
    train, points = np.split(np.random.default_rng(0).integers(7, size=(500, 3)) / 10, [400])
    return all(
        np.array_equal(
            np.sort(KDTree(train, 10, metric).query(points, 6, return_distance=False)),
            np.sort(nearest_in_tree(train, np.arange(3), points, 6, metric == "euclidean", 10)),
        )
        for metric in ("euclidean", "manhattan")
    )


@bare_kernel
def _grow(train: Floats, columns: Ints, tree: Tree, rows: Floats, keys: Floats, room: Array) -> None:
    order, points, ranges, boxes = tree
    size, width = len(columns), rows.shape[1]
    for row in range(len(train)):
        for column in range(size):
            rows[row, column] = train[row, np.uint64(columns[column])]
    ranges[0, 0], ranges[0, 1] = 0, len(train)
    for node in range(len(ranges)):
        start, end = ranges[node, 0], ranges[node, 1]
        for first in range(0, width, WIDTH):
            lows, highs = vectors.spread(np.inf), vectors.spread(-np.inf)
            for row in order[start:end]:
                values = vectors.load(rows, row * width + first)
                lows, highs = vectors.lesser(lows, values), vectors.greater(highs, values)
            vectors.store(boxes, 2 * node * width + first, lows)
            vectors.store(boxes, (2 * node + 1) * width + first, highs)
        child = 2 * node + 1
        if child < len(ranges):
            widest, middle = 0, (start + end) // 2
            for column in range(size):
                if boxes[node, 1, column] - boxes[node, 0, column] > (
                    boxes[node, 1, widest] - boxes[node, 0, widest]
                ):
                    widest = column
            for place in range(np.uint64(start), np.uint64(end)):
                keys[place] = rows[order[place], np.uint64(widest)]
            split_at_median(keys, order, start, end, room)
            ranges[child, 0], ranges[child, 1] = start, middle
            ranges[child + 1, 0], ranges[child + 1, 1] = middle, end
    for place in range(len(order)):
        for column in range(size):
            points[column, place] = rows[order[place], column]


@bare_kernel
def _search(
    tree: Tree, test: Floats, squared: bool, chosen: Array,
    point: Floats, block: Floats, distances: Floats, waiting: Ints, bounds: Floats,
) -> None:  # fmt: skip
    """``waiting`` has the nodes still to visit, and ``bounds`` the least distance into each."""
    order, points, ranges, boxes = tree
    # Among counts most points are one and the same, which a running majority vote finds.
    common, lead = 0, 0
    for row in range(len(test)):
        rows, is_common = chosen[row], lead > 0
        for column in range(test.shape[1]):
            point[column] = test[row, column]
            is_common &= point[column] == test[common, column]
        common, lead = (common, lead + 2 * is_common - 1) if lead else (row, 1)
        if is_common:
            for place in range(len(rows)):
                rows[place] = chosen[common, place]
            continue
        for place in range(len(rows)):
            distances[place] = np.inf
        waiting[0], bounds[0], n_waiting = 0, 0.0, 1
        while n_waiting and distances[0] > 0:
            n_waiting -= 1
            node, bound = waiting[n_waiting], bounds[n_waiting]
            if abs(bound - distances[0]) < CLOSE * bound:
                bound = _real_bound(boxes, node, point, 1.0 + squared)
            if bound > distances[0]:
                continue
            child = 2 * node + 1
            if child < len(ranges):
                left, right = _bound(boxes, child, point, squared), _bound(boxes, child + 1, point, squared)
                is_left_first = left <= right
                if abs(left - right) < CLOSE * left:
                    is_left_first = _real_bound(boxes, child, point, 1.0 + squared) <= _real_bound(
                        boxes, child + 1, point, 1.0 + squared
                    )
                at_left, at_right = n_waiting + is_left_first, n_waiting + 1 - is_left_first
                waiting[at_left], bounds[at_left] = child, left
                waiting[at_right], bounds[at_right] = child + 1, right
                n_waiting += 2
                continue
            start, end = ranges[node, 0], ranges[node, 1]
            for first in range(start, end, BLOCK):
                if _measure(points, first, point, squared, block) < distances[0]:
                    for place in range(min(BLOCK, end - first)):
                        if block[place] < distances[0]:
                            replace_furthest(distances, rows, block[place], order[first + place])


@inlined
def _bound(boxes: Floats, node: int, point: Floats, squared: bool) -> float:
    width, sums = len(point), vectors.spread(0.0)
    for first in range(0, width, WIDTH):
        values, at = vectors.load(point, first), 2 * node * width + first
        gaps = vectors.greater(vectors.load(boxes, at) - values, values - vectors.load(boxes, at + width))
        gaps = vectors.greater(gaps, 0.0)
        sums = sums + (gaps * gaps if squared else gaps)
    return float(vectors.total(sums))


@bare_kernel
def _real_bound(boxes: Floats, node: int, point: Floats, power: float) -> float:
    total = 0.0
    for column in range(len(point)):
        gap = max(boxes[node, 0, column] - point[column], point[column] - boxes[node, 1, column])
        if gap > 0:
            # Now and then its last digit is not the product's.
            total += math.pow(gap, power)
    return total


@inlined
def _measure(points: Floats, first: int, point: Floats, squared: bool, block: Floats) -> float:
    """Put a block's distances into ``block``, and return the least."""
    zero = vectors.spread(0.0)
    sums = zero, zero, zero, zero
    for column in range(len(points)):
        at = column * points.shape[1] + first
        values = (
            vectors.load(points, at), vectors.load(points, at + WIDTH),
            vectors.load(points, at + 2 * WIDTH), vectors.load(points, at + 3 * WIDTH),
        )  # fmt: skip
        gaps = vectors.subtract(values, point[column])
        sums = vectors.add(sums, vectors.multiply(gaps, gaps) if squared else vectors.absolute(gaps))
    vectors.store(block, 0, sums)
    return float(vectors.least(vectors.least(sums)))
