"""One column's split of one node, as its gain (the fall in weight times impurity) and its threshold."""

import math

import numpy as np

from searchfs.arrays import Array
from searchfs.engines.tree_sorting import sort_rows
from searchfs.engines.tree_state import Node, Rules, Sample, Work
from searchfs.jit import inlined

# scikit-learn does not split between values as close as this.
CLOSE = np.float32(1e-7)
# In place of a gain.
CONSTANT, NO_SPLIT = -2.0, -1.0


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
        return _random_split(values, sample.targets, rules, node, scramble(~node.key + column), work)
    sort_rows(node.rows, sample.ranks[column], work)
    ordered = work.ordered
    if values[ordered[len(node.rows) - 1]] <= values[ordered[0]] + CLOSE:
        return CONSTANT, 0.0
    if rules.n_classes:
        gain, n_left = _best_by_classes(values, sample.targets, rules, node, work)
    else:
        gain, n_left = _best_by_variance(values, rules, node, work)
    return gain, values[ordered[n_left - 1]] / 2 + values[ordered[n_left]] / 2


@inlined
def _is_allowed(rules: Rules, node: Node, n_left: int, weight: float) -> bool:
    has_rows = (n_left >= rules.min_leaf) & (len(node.rows) - n_left >= rules.min_leaf)
    return has_rows & (weight >= node.min_leaf_weight) & (node.weight - weight >= node.min_leaf_weight)


@inlined
def _variance_gain(node: Node, weight: float, moment: float) -> float:
    excess = moment * node.weight - node.moment * weight
    return excess * excess / (weight * (node.weight - weight) * node.weight)


@inlined
def _best_by_variance(values: Array, rules: Rules, node: Node, work: Work) -> tuple[float, int]:
    best, best_n_left, weight, moment = NO_SPLIT, 1, 0.0, 0.0
    for at in range(len(node.rows) - 1):
        row = work.ordered[at]
        weight += work.weights[row]
        moment += work.moments[row]
        gain = _variance_gain(node, weight, moment)
        is_gap = values[work.ordered[at + 1]] > values[row] + CLOSE
        if (gain > best) & is_gap & _is_allowed(rules, node, at + 1, weight):
            best, best_n_left = gain, at + 1
    return best, best_n_left


@inlined
def _term(rules: Rules, weight: float) -> float:
    """What a class of this weight adds to a side's terms."""
    if rules.by_entropy:
        return weight * math.log2(weight) if weight > 0 else 0.0
    return weight * weight


@inlined
def _purity(rules: Rules, terms: float, weight: float) -> float:
    """Minus weight times impurity, but for what no split changes."""
    return terms - _term(rules, weight) if rules.by_entropy else terms / weight


@inlined
def _all_terms(rules: Rules, weights: Array) -> float:
    terms = 0.0
    for weight in weights:
        terms += _term(rules, weight)
    return terms


@inlined
def _best_by_classes(
    values: Array, targets: Array, rules: Rules, node: Node, work: Work
) -> tuple[float, int]:
    left, totals = work.left, work.totals
    for label in range(len(left)):
        left[label] = 0
    left_terms, right_terms = 0.0, _all_terms(rules, totals)
    unsplit = _purity(rules, right_terms, node.weight)
    best, best_n_left, weight = NO_SPLIT, 1, 0.0
    for at in range(len(node.rows) - 1):
        row = work.ordered[at]
        label = np.uint32(targets[row])
        before = left[label]
        left[label] = after = before + work.weights[row]
        weight += work.weights[row]
        left_terms += _term(rules, after) - _term(rules, before)
        right_terms += _term(rules, totals[label] - after) - _term(rules, totals[label] - before)
        if values[work.ordered[at + 1]] > values[row] + CLOSE and _is_allowed(rules, node, at + 1, weight):
            purity = _purity(rules, left_terms, weight) + _purity(rules, right_terms, node.weight - weight)
            if purity - unsplit > best:
                best, best_n_left = max(purity - unsplit, 0.0), at + 1
    return best, best_n_left


@inlined
def _random_split(
    values: Array, targets: Array, rules: Rules, node: Node, draw: np.uint32, work: Work
) -> tuple[float, float]:
    rows, gathered, left = node.rows, work.gathered, work.left
    low = high = values[rows[0]]
    for at in range(len(rows)):
        gathered[at] = value = values[rows[at]]
        low, high = min(low, value), max(high, value)
    if high <= low + CLOSE:
        return CONSTANT, 0.0
    threshold = low + (np.float64(high) - low) * (draw / 2**32)
    threshold = threshold if threshold < high else low
    n_left, weight, moment = 0, 0.0, 0.0
    for at in range(len(rows)):
        goes_left = gathered[at] <= threshold
        n_left += goes_left
        weight += goes_left * work.weights[rows[at]]
        moment += goes_left * work.moments[rows[at]]
    if not _is_allowed(rules, node, n_left, weight):
        return NO_SPLIT, 0.0
    if not rules.n_classes:
        return _variance_gain(node, weight, moment), threshold
    for label in range(len(left)):
        left[label] = 0
    for at in range(len(rows)):
        left[np.uint32(targets[rows[at]])] += (gathered[at] <= threshold) * work.weights[rows[at]]
    purity = _purity(rules, _all_terms(rules, left), weight)
    for label in range(len(left)):
        left[label] = work.totals[label] - left[label]
    purity += _purity(rules, _all_terms(rules, left), node.weight - weight)
    return max(purity - _purity(rules, _all_terms(rules, work.totals), node.weight), 0.0), threshold
