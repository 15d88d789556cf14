"""One column's split of one node, as its gain (the fall in weight times impurity) and its threshold."""

import math

import numpy as np

from searchfs._engines import vectors
from searchfs._engines.trees.classes import class_gain, running_class_gains
from searchfs._engines.trees.sorting import add_floor, pick_in_order, skip_floor, sort_rows
from searchfs._engines.trees.state import Node, Rules, Sample, Work
from searchfs._engines.vectors import WIDTH, Vector, load, spread, where
from searchfs._utils.arrays import Array
from searchfs.jit import inlined

# scikit-learn does not split between values as close as this.
CLOSE = 1e-7
# In place of a gain.
CONSTANT, NO_SPLIT = -2.0, -1.0
# Up to this many rows, comparing all pairs is quicker than sorting.
FEW_ROWS = 16
# To sort one row takes as long as to pass over so many in a column's order.
ROWS_A_SORTED = 4
LANE_NUMBERS = np.arange(1.0, WIDTH + 1)


@inlined
def scramble(key: int) -> np.uint32:
    """A one-to-one hash of 32 bits, with the constants of MurmurHash3."""
    mixed = np.uint32(key)
    mixed = np.uint32(np.uint32(mixed ^ (mixed >> 16)) * np.uint32(0x85EBCA6B))
    mixed = np.uint32(np.uint32(mixed ^ (mixed >> 13)) * np.uint32(0xC2B2AE35))
    return np.uint32(mixed ^ (mixed >> 16))


@inlined
def split(sample: Sample, rules: Rules, node: Node, column: int, work: Work) -> tuple[float, float]:
    values = sample.values[column]
    if rules.at_random:
        return _at_random(sample, values, rules, node, scramble(~node.key + column), work)  # type: ignore[arg-type]
    rows, size, floor = work.node_rows, len(node.rows), sample.floors[column]
    is_listed = size > FEW_ROWS and ROWS_A_SORTED * size > sample.n_above[column]
    if is_listed:
        rows, size = work.ordered, pick_in_order(sample, node, column, work)
    elif floor > -math.inf:
        rows, size = work.above_floor, skip_floor(node.rows, values, floor, work.above_floor)
    size = add_floor(node.rows, values, floor, rows, size)
    if size == 1:
        return CONSTANT, 0.0
    if size <= FEW_ROWS and not (is_listed or rules.n_classes):
        gains, thresholds = _by_pairs(values, rules, node, rows, size, work)
    else:
        if not is_listed:
            sort_rows(rows[:size], sample.ranks[column], work)
        gains, thresholds = _in_order(sample, values, rules, node, size, work)
    best = vectors.most(gains)
    return best, vectors.least(where(gains == best, thresholds, math.inf))


@inlined
def _by_pairs(
    values: Array, rules: Rules, node: Node, rows: Array, size: int, work: Work
) -> tuple[Vector, Vector]:
    """Each of the first ``size`` rows tries a split just above itself, adding up the rows on the right."""
    best, zeros = (spread(CONSTANT), spread(0.0)), spread(0.0)
    for lane in range(WIDTH):
        rows[size + lane] = rows[0]
    for start in range(0, size, WIDTH):
        own = vectors.take(values, rows, start)
        following, count, weight, moment = spread(math.inf), zeros, zeros, zeros
        for row in rows[:size]:
            value = spread(np.float64(values[row]))
            is_right = value > own
            following = vectors.lesser(following, where(is_right, value, math.inf))
            count = count + where(is_right, 1, zeros)
            weight = weight + where(is_right, work.weights[row], zeros)
            moment = moment + where(is_right, work.moments[row], zeros)
        gain = where(_room(rules, node, count, weight) >= 0, _variance_gain(node, weight, moment), NO_SPLIT)
        best = _better(best, where(count > 0, gain, CONSTANT), own, following)
    return best


@inlined
def _in_order(
    sample: Sample, values: Array, rules: Rules, node: Node, size: int, work: Work
) -> tuple[Vector, Vector]:
    """Try a split below each of the first ``size`` ordered rows but the last."""
    weight = moment = 0.0
    for at in range(size):
        row = work.ordered[at]
        work.running_weights[at] = weight = weight + work.weights[row]
        work.running_moments[at] = moment = moment + work.moments[row]
        work.gathered[at] = values[row]
    if rules.n_classes:
        running_class_gains(sample, rules, node, size, work)
    best = spread(CONSTANT), spread(0.0)
    for start in range(0, size - 1, WIDTH):
        count, weights = load(LANE_NUMBERS, 0) + start, load(work.running_weights, start)
        gain = load(work.running_moments, start)
        if not rules.n_classes:
            gain = _variance_gain(node, weights, gain)
        gain = where(_room(rules, node, count, weights) >= 0, gain, NO_SPLIT)
        lower, upper = load(work.gathered, start + 1), load(work.gathered, start)
        best = _better(best, where(count < size, gain, CONSTANT), lower, upper)
    return best


@inlined
def _better(
    best: tuple[Vector, Vector], gain: Vector, value: Vector, following: Vector
) -> tuple[Vector, Vector]:
    """The gains and thresholds of ``best``, or of the split after ``value``. Ties go to the lower."""
    gain, threshold = where(following > value + CLOSE, gain, CONSTANT), (value + following) * 0.5
    lowest = where(gain == best[0], vectors.lesser(threshold, best[1]), best[1])
    return vectors.greater(gain, best[0]), where(gain > best[0], threshold, lowest)


@inlined
def _room(rules: Rules, node: Node, count: Vector, weight: Vector) -> Vector:
    """Negative where a side is too small, given one of them. Joining four comparisons is slower."""
    rows = vectors.lesser(count, vectors.subtract(len(node.rows), count)) - rules.min_leaf
    lighter = vectors.lesser(weight, vectors.subtract(node.weight, weight))
    return vectors.lesser(rows, lighter - node.min_leaf_weight)


@inlined
def _variance_gain(node: Node, weight: Vector, moment: Vector) -> Vector:
    excess = moment * node.weight - weight * node.moment
    return excess * excess / (weight * (weight - node.weight) * -node.weight)


@inlined
def _at_random(
    sample: Sample, values: Array, rules: Rules, node: Node, draw: np.uint32, work: Work
) -> tuple[float, float]:
    lows, highs = spread(math.inf), spread(-math.inf)
    for start in range(0, len(node.rows), WIDTH):
        own = vectors.take(values, work.node_rows, start)
        vectors.store(work.gathered, start, own)
        lows, highs = vectors.lesser(lows, own), vectors.greater(highs, own)
    low, high = vectors.least(lows), vectors.most(highs)
    if high <= low + CLOSE:
        return CONSTANT, 0.0
    threshold = low + (high - low) * (draw / 2**32)
    zeros = counts = weights = moments = spread(0.0)
    # The lanes after the last row go right.
    vectors.store(work.gathered, len(node.rows), spread(math.inf))
    for start in range(0, len(node.rows), WIDTH):
        is_left = load(work.gathered, start) <= threshold
        counts = counts + where(is_left, 1, zeros)
        weights = weights + where(is_left, load(work.node_weights, start), zeros)
        moments = moments + where(is_left, load(work.node_moments, start), zeros)
    count, weight = vectors.total(counts), vectors.total(weights)
    if (
        min(count, len(node.rows) - count) < rules.min_leaf
        or min(weight, node.weight - weight) < node.min_leaf_weight
    ):
        return NO_SPLIT, 0.0
    if not rules.n_classes:
        return _variance_gain(node, weight, vectors.total(moments)), threshold
    return class_gain(sample, rules, node, threshold, weight, work), threshold
