"""A k-d tree for one subset. Among many rows of few columns, it beats comparing all pairs."""

import numpy as np

from searchfs._engines.neighbours.exact import Query, choose_nearest
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs.jit import kernel

LEAF, N_SAMPLED, N_PROBES = 24, 12, 32
# A node's rows, its first child (0 for a leaf; the second follows), and the column that it cuts.
START, END, CHILD, COLUMN = 0, 1, 2, 3


@kernel
def _cut(points: Floats, rows: Array, n_sampled: int) -> tuple[int, float]:
    """The widest column in a sample of the rows (-1 if they are all alike), and a value within it."""
    widest, width, cut = -1, 0.0, 0.0
    for column in range(points.shape[1]):
        low, high, total, count = np.inf, -np.inf, 0.0, 0
        for place in range(0, len(rows), len(rows) // n_sampled):
            value = points[rows[place], column]
            low, high, total, count = min(low, value), max(high, value), total + value, count + 1
        if high - low > width:
            widest, width, cut = column, high - low, total / count if low < total / count < high else high
    return widest, cut


@kernel
def grow(points: Floats, n_kept: int) -> tuple[Array, Array, Floats]:
    """The order of the rows, the nodes, and each node's cut: its first child has the lesser values."""
    order, nodes, cuts = (
        np.empty(len(points), np.uint32),
        np.empty((2 * len(points), 4), np.intp),
        np.empty(2 * len(points)),
    )
    for row in range(len(points)):
        order[row] = row
    nodes[0, START], nodes[0, END], node, n_nodes = 0, len(points), -1, 1
    while (node := node + 1) < n_nodes:
        start, end, nodes[node, CHILD] = nodes[node, START], nodes[node, END], 0
        if end - start <= LEAF:
            continue
        rows = order[start:end]
        column, cut = _cut(points, rows, min(N_SAMPLED, len(rows)))
        if column < 0:
            column, cut = _cut(points, rows, len(rows))
        if column < 0:
            # No shortlist has room for more copies of one point.
            nodes[node, END] = min(end, start + n_kept)
            continue
        n_less = 0
        for place in range(len(rows)):
            row = rows[place]
            rows[place], rows[np.uint64(n_less)] = rows[np.uint64(n_less)], row
            n_less += points[row, np.uint64(column)] < cut
        nodes[node, CHILD], nodes[node, COLUMN], cuts[node] = n_nodes, column, cut
        nodes[n_nodes, START], nodes[n_nodes, END] = start, start + n_less
        nodes[n_nodes + 1, START], nodes[n_nodes + 1, END] = start + n_less, end
        n_nodes += 2
    return order, nodes[:n_nodes], cuts


@kernel
def search(
    points: Floats,
    targets: Floats,
    order: Array,
    nodes: Ints,
    cuts: Floats,
    test: Floats,
    query: Query,
    n_kept: int,
    noise: float,
    budget: float,
    chosen: Array,
    tied: Bools,
) -> bool:
    """Fill ``chosen`` and ``tied`` from ``points``, which are in ``order``.

    Gives up, with False, if it takes more than ``budget`` distances for each scored row.
    """
    width, squared, n_measured = points.shape[1], query.squared, 0
    rows, distances = np.empty(n_kept, np.int32), np.empty(n_kept)
    votes = np.empty((2, query.n_vote_classes), np.intp)
    # The nodes still to visit, with each column's share of the least distance into them, and their sum.
    waiting, bounds = np.empty(len(nodes), np.intp), np.empty((len(nodes), width + 1))
    for row in range(len(test)):
        for place in range(n_kept):
            distances[place] = np.inf
        for column in range(width + 1):
            bounds[0, column] = 0.0
        waiting[0], top = 0, 0
        while top >= 0:
            if bounds[top, width] < distances[-1]:
                node = waiting[top]
                while nodes[node, CHILD]:
                    cut_column = nodes[node, COLUMN]
                    gap, total = test[row, cut_column] - cuts[node], 0.0
                    for column in range(width):
                        bounds[top + 1, column] = bounds[top, column]
                    bounds[top, cut_column] = gap * gap if squared else abs(gap)
                    for column in range(width):
                        total += bounds[top, column]
                    waiting[top], bounds[top, width] = nodes[node, CHILD] + (gap < 0), total
                    node, top = nodes[node, CHILD] + (gap >= 0), top + 1
                n_measured += nodes[node, END] - nodes[node, START]
                for other in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, END])):
                    total, at = 0.0, n_kept - 1
                    for column in range(width):
                        gap = test[row, column] - points[other, column]
                        total += gap * gap if squared else abs(gap)
                    if total < distances[at] and not (query.leaves_one_out and order[other] == row):
                        while at and distances[at - 1] > total:
                            distances[at], rows[at] = distances[at - 1], rows[at - 1]
                            at -= 1
                        distances[at], rows[at] = total, order[other]
            top -= 1
        if n_measured > budget * (row + N_PROBES):
            return False
        limit = distances[query.k - 1] * (1 + 2 * query.precision) + 2 * noise
        if distances[query.k] <= limit:
            tied[row] = distances[-1] <= limit or not choose_nearest(
                query, targets, rows, distances, noise, votes
            )
        for place in range(query.k):
            chosen[row, place] = rows[place]
    return True
