"""Gains in Gini impurity or entropy, for any number of classes."""

import math

import numpy as np

from searchfs._engines.trees.state import Node, Rules, Sample, Work
from searchfs.jit import inlined


@inlined
def _term(sample: Sample, rules: Rules, weight: float) -> float:
    """What a class of this weight adds to a side's terms."""
    if not rules.by_entropy:
        return weight * weight
    if weight < len(sample.entropy_terms) and weight == int(weight):
        return float(sample.entropy_terms[np.uint32(weight)])
    return weight * math.log2(weight)


@inlined
def _purity(sample: Sample, rules: Rules, terms: float, weight: float) -> float:
    """Minus weight times impurity, but for what no split changes."""
    # The bound keeps rounding in the terms from passing for purity on a side of next to no weight.
    return terms - _term(sample, rules, weight) if rules.by_entropy else min(terms / weight, weight)


@inlined
def running_class_gains(sample: Sample, rules: Rules, node: Node, size: int, work: Work) -> None:
    """Put the gain of a split after each of the ordered rows in ``work.running_moments``."""
    left, totals, left_terms, right_terms = work.left, work.totals, 0.0, 0.0
    for each in range(len(left)):
        left[each] = 0
        right_terms += _term(sample, rules, totals[each])
    unsplit = _purity(sample, rules, right_terms, node.weight)
    for at in range(size - 1):
        row, weight = work.ordered[at], work.running_weights[at]
        label = np.uint32(sample.targets[row])
        before = left[label]
        left[label] = after = before + work.weights[row]
        left_terms += _term(sample, rules, after) - _term(sample, rules, before)
        right_terms += _term(sample, rules, totals[label] - after) - _term(
            sample, rules, totals[label] - before
        )
        purity = _purity(sample, rules, left_terms, weight) + _purity(
            sample, rules, right_terms, node.weight - weight
        )
        work.running_moments[at] = max(purity - unsplit, 0.0)


@inlined
def class_gain(
    sample: Sample, rules: Rules, node: Node, threshold: float, weight: float, work: Work
) -> float:
    """The gain of one split of ``work.gathered``, with ``weight`` on the left."""
    left, totals, left_terms, right_terms, terms = work.left, work.totals, 0.0, 0.0, 0.0
    for label in range(len(left)):
        left[label] = 0
    for at in range(len(node.rows)):
        left[np.uint32(sample.targets[node.rows[at]])] += (
            work.gathered[at] <= threshold
        ) * work.node_weights[at]
    for label in range(len(left)):
        left_terms += _term(sample, rules, left[label])
        right_terms += _term(sample, rules, totals[label] - left[label])
        terms += _term(sample, rules, totals[label])
    purity = _purity(sample, rules, left_terms, weight) + _purity(
        sample, rules, right_terms, node.weight - weight
    )
    return max(purity - _purity(sample, rules, terms, node.weight), 0.0)
