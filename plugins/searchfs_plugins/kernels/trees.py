"""Trees on binned columns.

A row adds its ``amount`` to a histogram under its bin and its ``slot``: 1 under its class, or its value
under slot 0. The histogram's last column counts rows. Gini impurity and squared error are then one formula.
"""

import numpy as np
from numpy.random import Generator

from searchfs.jit import kernel
from searchfs.toolkit import Array, Floats, Ints

# The share of distinct rows in a bootstrap sample.
IN_BAG = 0.632
FEWEST_TO_SPLIT = 16


@kernel
def _tally(codes: Array, rows: Array, slots: Ints, amounts: Floats, histogram: Floats) -> None:
    histogram[:] = 0
    counts = histogram.shape[1] - 1
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        histogram[codes[row], np.uint64(slots[row])] += amounts[row]
        histogram[codes[row], counts] += 1


@kernel
def _accumulate(histogram: Floats) -> None:
    for level in range(1, len(histogram)):
        for k in range(histogram.shape[1]):
            histogram[level, k] += histogram[level - 1, k]


@kernel
def _best_cut(running: Floats, low: int, high: int) -> tuple[float, int]:
    """The gain and the last left bin of the best cut of the bins above ``low``, up to ``high``."""
    counts = running.shape[1] - 1
    total = running[high, counts] - running[low, counts]
    best, cut = 1e-12, -1
    for level in range(low + 1, high):
        left = running[level, counts] - running[low, counts]
        if 0 < left < total:
            gain = 0.0
            for k in range(counts):
                whole = running[high, k] - running[low, k]
                gain += ((running[level, k] - running[low, k]) * total - whole * left) ** 2
            gain /= left * (total - left) * total
            if gain > best:
                best, cut = gain, level
    return best, cut


@kernel
def _merge_into_leaves(histogram: Floats, depth: int) -> None:
    """Give each bin the sums of its leaf in a tree of this depth. Bin 0, the gaps, is a leaf of its own."""
    running = histogram.copy()
    _accumulate(running)
    nodes = [(0, len(histogram) - 1, depth)]
    while nodes:
        low, high, left = nodes.pop()
        cut = _best_cut(running, low, high)[1] if left else -1
        if cut >= 0:
            nodes.append((low, cut, left - 1))
            nodes.append((cut, high, left - 1))
        else:
            for level in range(low + 1, high + 1):
                for k in range(histogram.shape[1]):
                    histogram[level, k] = running[high, k] - running[low, k]


@kernel
def _auc_over_chance(predictions: Floats, positives: Floats, counts: Floats) -> float:
    """From one prediction a bin: the pairs in the right order less those in the wrong order, as a share."""
    order = np.argsort(predictions, kind="mergesort")
    balance = positive_below = negative_below = positive_tied = negative_tied = 0.0
    previous = -1.0
    for level in order:
        if predictions[level] != previous:
            positive_below, negative_below = positive_below + positive_tied, negative_below + negative_tied
            positive_tied, negative_tied, previous = 0.0, 0.0, predictions[level]
        negatives = counts[level] - positives[level]
        balance += positives[level] * negative_below - negatives * positive_below
        positive_tied += positives[level]
        negative_tied += negatives
    return balance / (2 * (positive_below + positive_tied) * (negative_below + negative_tied))


@kernel
def held_out_scores(
    codes: Array, depths: Ints, slots: Ints, amounts: Floats, train: Ints, test: Ints
) -> Floats:
    """For each column, its gain over a constant on one fold, and below that what to divide the gain by."""
    width = slots.max() + 1
    prior = np.zeros(width)
    for row in train:
        prior[slots[row]] += amounts[row]
    prior /= len(train)
    constant_error = 0.0
    for row in test:
        constant_error += (amounts[row] - prior[0]) ** 2
    result = np.zeros((2, len(codes)))
    for column in range(len(codes)):
        n_levels = codes[column].max() + 1
        seen, unseen = np.empty((n_levels, width + 1)), np.empty((n_levels, width + 1))
        _tally(codes[column], train, slots, amounts, seen)
        _tally(codes[column], test, slots, amounts, unseen)
        if depths[column]:
            _merge_into_leaves(seen, depths[column])
        means = np.empty(n_levels)
        # Two classes have the same AUC.
        for k in range(width if width > 2 else 1):
            for level in range(n_levels):
                means[level] = seen[level, k] / seen[level, width] if seen[level, width] else prior[k]
            if width == 1:
                for level in range(n_levels):
                    residual = 2 * unseen[level, 0] - unseen[level, 1] * (means[level] + prior[0])
                    result[0, column] += (means[level] - prior[0]) * residual
                result[1, column] = constant_error
            elif 0 < unseen[:, k].sum() < len(test):
                result[0, column] += _auc_over_chance(means, unseen[:, k], unseen[:, width])
                result[1, column] += 1
    return result


@kernel
def forest_importances(
    codes: Array, slots: Ints, amounts: Floats, n_trees: int, depth: int, rng: Generator
) -> Floats:
    """The impurity that each column takes away in a random forest."""
    n_columns, n_rows = codes.shape
    n_tried = max(int(np.sqrt(n_columns)), 1)
    tops = np.array([codes[column].max() + 1 for column in range(n_columns)])
    # The empty first row lets a cut fall after bin 0.
    running = np.zeros((tops.max() + 1, slots.max() + 2))
    importances = np.zeros(n_columns)
    for _ in range(n_trees):
        nodes = [(np.flatnonzero(rng.random(n_rows) < IN_BAG), depth)]
        while nodes:
            rows, left = nodes.pop()
            if len(rows) < min(FEWEST_TO_SPLIT, n_rows // 4):
                continue
            best, best_column, best_cut = 0.0, -1, -1
            for _ in range(n_tried):
                column = int(rng.random() * n_columns)
                histogram = running[1 : tops[column] + 1]
                _tally(codes[column], rows, slots, amounts, histogram)
                _accumulate(histogram)
                gain, cut = _best_cut(running, 0, tops[column])
                if cut >= 0 and gain > best:
                    best, best_column, best_cut = gain, column, cut
            if best_column >= 0:
                importances[best_column] += best
                if left > 1:
                    low = codes[best_column][rows] < best_cut
                    nodes.append((rows[low], left - 1))
                    nodes.append((rows[~low], left - 1))
    return importances
