"""Leaves' values that come from their rows once the tree has grown."""

import math

import numpy as np

from searchfs._engines.boosting.state import HESSIANS, HUBER_STEP, QUANTILE, Record, signed
from searchfs._utils.arrays import Array
from searchfs.jit import inlined


@inlined
def select(values: Array, weights: Array, rank: float) -> float:
    """The least value up to which the weights come to ``rank``. Reorders both arrays."""
    start, stop = 0, len(values)
    while True:
        pivot = values[(start + stop) // 2]
        # First the smaller values go to the front, and if that is not enough, the equal ones.
        for takes_equal in range(2):
            middle, weight = np.uint64(start), 0.0
            for at in range(start, stop):
                value, own = values[np.uint64(at)], weights[np.uint64(at)]
                values[np.uint64(at)], weights[np.uint64(at)] = values[middle], weights[middle]
                values[middle], weights[middle] = value, own
                is_taken = not value > pivot if takes_equal else value < pivot
                middle += np.uint64(is_taken)
                weight += own * is_taken
            if takes_equal and (weight >= rank or signed(middle) == stop):
                return pivot  # type: ignore[no-any-return]
            if weight >= rank and signed(middle) > start:
                stop = signed(middle)
                break
            start, rank = signed(middle), rank - weight


@inlined
def huber_threshold(
    quantile: float, scores: Array, targets: Array, weights: Array, misses: Array, own_weights: Array
) -> float:
    """``misses`` and ``own_weights`` are room to work in."""
    whole = 0.0
    for row in range(len(misses)):
        misses[row], own_weights[row] = abs(targets[row] - scores[row]), weights[row]
        whole += weights[row]
    return select(misses, own_weights, quantile * whole)


@inlined
def take_newton_steps(leaves: Array, leaf_of: Array, hessians: Array, unit: float) -> None:
    """Put the rows' hessians in the place of their weights, which are in this ``unit``."""
    for leaf in leaves:
        leaf.gain = 0.0
    for row in range(len(leaf_of)):
        leaves[leaf_of[row]].gain += hessians[row]
    for leaf in leaves:
        leaf.value *= (leaf.total & HESSIANS) * unit / leaf.gain if leaf.gain > 0 else 0.0


@inlined
def fit_residuals(
    rules: Record,
    fit: Record,
    leaves: Array,
    leaf_of: Array,
    scores: Array,
    targets: Array,
    weights: Array,
    residuals: Array,
    own_weights: Array,
) -> None:
    """Give each leaf a quantile of its residuals, or Huber's step from their median."""
    start = 0
    for leaf in leaves:
        leaf.left = leaf.threshold = start
        start += leaf.n_rows
    for row in range(fit.n_train):
        if weights[row] > 0:
            leaf = leaves[leaf_of[row]]
            residuals[leaf.threshold], own_weights[leaf.threshold] = targets[row] - scores[row], weights[row]
            leaf.threshold += 1
    quantile, margin = rules.shape if rules.loss == QUANTILE else 0.5, rules.quantile_margin
    for leaf in leaves:
        values, own = residuals[leaf.left : leaf.threshold], own_weights[leaf.left : leaf.threshold]
        if not len(values):
            continue
        whole = 0.0
        for weight in own:
            whole += weight
        rank, beyond = quantile * whole, 0.0
        if not math.isnan(margin):
            position = max(quantile * (whole - 1 + 2 * margin) - margin, 0.0)
            rank, beyond = math.floor(position) + 1.0, position - math.floor(position)
        value = 0.0
        for step in range(2 if beyond else 1):
            value += select(values, own, rank + step) * (beyond if step else 1 - beyond)
        if rules.leaf_rule == HUBER_STEP:
            pull, limit = 0.0, fit.huber_threshold
            for at in range(len(values)):
                pull += own[at] * min(max(values[at] - value, -limit), limit)
            value += pull / whole
        leaf.value = value / fit.value_unit
