"""Growing each tree for many subsets at once.

A node's random draws depend on its place in the tree and on the column, never on the subset. So subsets
go down together, trying each column once, until they choose different splits. The scored rows ride along:
no tree is stored, and no node without them is grown.
"""

from typing import Any

import numpy as np

from searchfs._engines.trees.choice import LEAF, choose
from searchfs._engines.trees.splits import scramble
from searchfs._engines.trees.state import Node, Rules, Sample, Subsets, Work
from searchfs._engines.vectors import WIDTH
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import bare_kernel, inlined


@bare_kernel
def grow(
    sample: Sample, rules: Rules, subsets: Subsets, seeds: Ints, weights: Floats, work: Work,
    outputs: Floats, importances: Floats,
) -> None:  # fmt: skip
    """Add each tree's predictions to ``outputs`` (subsets x scored rows x values).

    ``weights`` has a row for each tree, or one for all. If ``importances`` (trees x columns) has rows, the
    trees are grown whole, and the gains of their splits are added to it.
    """
    n_train, n_rows, visit = len(sample.targets), sample.values.shape[1], 0
    for tree in range(len(seeds)):
        n_in_bag, total = _init_root(sample, weights[tree % len(weights)], work)
        top = _push(work, 0, (0, n_in_bag, n_train, n_rows), 0, len(work.group), 0, seeds[tree], False)
        while top:
            top -= 1
            start, end, scored_start, scored_end, first, last, depth, key, has_chosen = work.stack[top]
            rows, scored = work.rows[start:end], work.rows[scored_start:scored_end]
            if not has_chosen:
                visit += 1
                node = _node_totals(sample, rules, rows, np.uint32(visit), scramble(key), total, work)
                group = work.group[first:last]
                n_ending = len(group)
                if depth < rules.max_depth and len(rows) >= rules.min_split and not _is_pure(sample, rows):
                    for subset in group:
                        choose(sample, rules, subsets, subset, node, visit, work)
                    n_ending = _move_to_front(group, work.chosen, LEAF)
                _predict(rules, node, scored, n_train, group[:n_ending], work, outputs)
                first += n_ending
                if first == last:
                    continue
            column, threshold = work.chosen[work.group[first]], work.chosen_thresholds[work.group[first]]
            agreed = first + _move_to_front(work.group[first:last], work.chosen, column)
            if agreed < last:
                top = _push(work, top, (start, end, scored_start, scored_end), agreed, last, depth, key, True)
            if len(importances):
                importances[tree, column] += work.gains[column]
            middle = start + _partition(rows, sample.values[column], threshold, work.ordered)
            scored_middle = scored_start + _partition(scored, sample.values[column], threshold, work.ordered)
            left = start, middle, scored_start, scored_middle
            right = middle, end, scored_middle, scored_end
            if scored_middle < scored_end or len(importances):
                top = _push(work, top, right, first, agreed, depth + 1, scramble(key) + 1, False)
            if scored_middle > scored_start or len(importances):
                top = _push(work, top, left, first, agreed, depth + 1, scramble(key) + 2, False)


@inlined
def _push(
    work: Work, top: int, rows: tuple[int, ...], first: int, last: int, depth: int, key: Any, has_chosen: bool
) -> int:
    """Leave a node for later, for the subsets in ``work.group[first:last]``."""
    task = work.stack[top]
    task[0], task[1], task[2], task[3] = rows
    task[4], task[5], task[6], task[7], task[8] = first, last, depth, key, has_chosen
    return top + 1


@inlined
def _init_root(sample: Sample, weights: Floats, work: Work) -> tuple[int, float]:
    """Fill the root, and return the number and the weight of its training rows.

    Weights and moments are rounded to a grid on which all their sums are exact. So no split depends on
    the order in which other subsets have left the rows.
    """
    total, magnitude, n_in_bag = 0.0, 0.0, 0
    for row in range(len(weights)):
        total += weights[row]
        magnitude += weights[row] * abs(sample.targets[row])
    # For targets of 0 and 1 the two grids are the same, which keeps probabilities from passing 1.
    weight_shift, moment_shift = 4 * total, 4 * max(total, magnitude)
    for row in range(len(weights)):
        work.weights[row] = weight = (weights[row] + weight_shift) - weight_shift
        work.moments[row] = (weight * sample.targets[row] + moment_shift) - moment_shift
        work.rows[n_in_bag] = row
        n_in_bag += weight > 0
    for row in range(len(weights), sample.values.shape[1]):
        work.rows[row] = row
    return n_in_bag, total


@inlined
def _node_totals(
    sample: Sample, rules: Rules, rows: Array, visit: np.uint32, key: np.uint32, total: float, work: Work
) -> Node:
    weight = moment = 0.0
    for at in range(len(rows)):
        work.node_rows[at] = row = rows[at]
        weight, moment = weight + work.weights[row], moment + work.moments[row]
        if rules.at_random:
            work.node_weights[at], work.node_moments[at] = work.weights[row], work.moments[row]
        else:
            work.seen_at[row] = visit
    for lane in range(WIDTH):
        work.node_rows[len(rows) + lane] = rows[0]
    if rules.n_classes:
        for label in range(rules.n_classes):
            work.totals[label] = 0
        for row in rows:
            work.totals[np.uint32(sample.targets[row])] += work.weights[row]
    return Node(rows, visit, key, weight, moment, rules.min_leaf_share * total, rules.min_decrease * total)


@inlined
def _is_pure(sample: Sample, rows: Array) -> bool:
    at = 1
    while at < len(rows) and sample.targets[rows[at]] == sample.targets[rows[0]]:
        at += 1
    return at == len(rows)


@inlined
def _predict(
    rules: Rules, node: Node, scored: Array, n_train: int, group: Ints, work: Work, outputs: Floats
) -> None:
    for output in range(outputs.shape[2]):
        value = (work.totals[output] if rules.n_classes else node.moment) / node.weight
        if value:
            for subset in group:
                for row in scored:
                    outputs[subset, row - n_train, output] += value


@inlined
def _move_to_front(group: Ints, chosen: Ints, column: int) -> int:
    """Move the subsets that chose ``column`` to the front, and count them."""
    count = 0
    for at in range(len(group)):
        if chosen[group[at]] == column:
            group[count], group[at] = group[at], group[count]
            count += 1
    return count


@inlined
def _partition(rows: Array, values: Array, threshold: float, spare: Array) -> int:
    """Move the rows that go left to the front, and count them."""
    n_left = n_right = np.uint64(0)
    for row in rows:
        goes_left = values[row] <= threshold
        rows[n_left] = spare[n_right] = row
        n_left += np.uint64(goes_left)
        n_right += np.uint64(not goes_left)
    for at in range(n_right):
        rows[n_left + np.uint64(at)] = spare[at]
    return np.intp(n_left)  # type: ignore[return-value]
