"""Choosing among shortlisted rows in float64, and counting their votes.

Distances are sums over columns: squared Euclidean, or Manhattan.
"""

from typing import NamedTuple

import numpy as np

from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import bare_kernel, inlined, kernel


class Exact(NamedTuple):
    """Rows x columns, as the real model gets them."""

    train: Floats
    test: Floats
    targets: Floats
    magnitudes: Floats  # Each column's distance from zero, at its furthest.
    scales: Floats  # For each scored row, a factor for each column's gaps. It has no columns if all are 1.


class Query(NamedTuple):
    """What the real model does, as far as kernels need to know."""

    k: int
    squared: bool
    n_vote_classes: int  # The number of classes if only the winner of the vote matters, and else 0.
    widest_tree: int  # With more columns, it compares all pairs of rows.
    precision: float  # Its distances are off by this share of themselves,
    tree_noise: float  # and by one of these shares of the columns' magnitudes, for each column.
    brute_noise: float
    asks_brute_force: bool  # Whether a tie there is settled by asking it, as one in a tree is.
    leaves_one_out: bool  # The scored rows are the training rows, and none is its own neighbour.


@kernel
def sorted_members(base: Ints, flips: Ints, room: Ints) -> Ints:
    """A subset's columns, in the order in which the real model sums them."""
    size = in_base = in_flips = 0
    while in_base < len(base) or in_flips < len(flips):
        kept = base[in_base] if in_base < len(base) else len(room)
        flipped = flips[in_flips] if in_flips < len(flips) else len(room)
        if kept != flipped:
            room[size] = min(kept, flipped)
            size += 1
        in_base += kept <= flipped
        in_flips += flipped <= kept
    return room[:size]


@inlined
def measure(exact: Exact, scored: int, squared: bool, columns: Ints, rows: Array, distances: Floats) -> None:
    train, test, scales = exact.train, exact.test, exact.scales
    for place in range(len(rows)):
        total = 0.0
        for column in columns:
            gap = test[scored, column] - train[rows[place], column]
            if scales.shape[1]:
                gap *= scales[scored, column]
            total += gap * gap if squared else abs(gap)
        distances[place] = total


@bare_kernel
def choose_nearest(
    query: Query, targets: Floats, rows: Array, distances: Floats, noise: float, votes: Ints
) -> bool:
    """Move the k nearest ``rows`` to the front. False if the real model's choice may have another outcome."""
    k = query.k
    for place in range(len(rows)):
        if place >= k and distances[place] >= distances[k - 1]:
            continue
        distance, row, at = distances[place], rows[place], min(place, k - 1)
        distances[place], rows[place] = distances[at], rows[at]
        while at and distances[at - 1] > distance:
            distances[at], rows[at] = distances[at - 1], rows[at - 1]
            at -= 1
        distances[at], rows[at] = distance, row
    edge = distances[k - 1]
    margin = 2 * (noise + query.precision * edge)
    n_sure = n_close = 0
    is_mixed = False
    for label in range(query.n_vote_classes):
        votes[0, label] = votes[1, label] = 0
    for place in range(len(rows)):
        if distances[place] <= edge + margin:
            is_close, target = distances[place] >= edge - margin, targets[rows[place]]
            n_sure += not is_close
            n_close += is_close
            is_mixed |= is_close and target != targets[rows[k - 1]]
            if query.n_vote_classes:
                votes[int(is_close), int(target)] += 1
    if n_sure + n_close == k or not is_mixed:
        return True
    # A class wins anyway if the fewest votes that it can get beat the most that any other can.
    n_open, winner, fewest = k - n_sure, -1, 0
    for label in range(query.n_vote_classes):
        least = votes[0, label] + max(n_open - (n_close - votes[1, label]), 0)
        if least > fewest:
            winner, fewest = label, least
    for label in range(query.n_vote_classes):
        if label != winner and votes[0, label] + min(n_open, votes[1, label]) + (label < winner) > fewest:
            return False
    return winner >= 0


@kernel
def distances_to(
    exact: Exact, squared: bool, base: Ints, flips: Ints, offsets: Ints, chosen: Array
) -> Floats:
    """The distance of each row in ``chosen``: subsets x scored rows x k."""
    distances, room = np.empty(chosen.shape), np.empty(exact.train.shape[1], np.intp)
    for subset in range(len(chosen)):
        columns = sorted_members(base, flips[offsets[subset] : offsets[subset + 1]], room)
        for row in range(len(exact.test)):
            measure(exact, row, squared, columns, chosen[subset, row], distances[subset, row])
    return distances


@kernel
def count_votes(labels: Floats, chosen: Array, weights: Floats, votes: Floats) -> None:
    """Add each neighbour's weight to its class. With empty ``weights``, each has 1."""
    for subset in range(chosen.shape[0]):
        for row in range(chosen.shape[1]):
            for place in range(chosen.shape[2]):
                label = np.uint64(labels[np.uint64(chosen[subset, row, place])])
                votes[subset, row, label] += weights[subset, row, place] if len(weights) else 1.0


@inlined
def replace_furthest(distances: Floats, rows: Array, distance: float, row: int) -> None:
    """In a heap with the furthest first. Of two children as far, the left one rises."""
    at = 0
    while 2 * at + 1 < len(rows):
        child = 2 * at + 1
        child += child + 1 < len(rows) and distances[child] < distances[child + 1]
        if distances[child] <= distance:
            break
        distances[at], rows[at], at = distances[child], rows[child], child
    distances[at], rows[at] = distance, row
