"""Growing each tree for many subsets at once.

A node's random draws depend on its place in the tree and on the column, never on the subset. So subsets
go down together, trying each column once, until they choose different splits. The scored rows ride along:
no tree is stored, and no node without them is grown.
"""

import numpy as np

from searchfs.arrays import Array, Floats, Ints
from searchfs.engines.tree_splits import CONSTANT, NO_SPLIT, scramble, split
from searchfs.engines.tree_state import Node, Rules, Sample, Subsets, Work
from searchfs.jit import inlined, kernel

LEAF = -1
N_PRIORITIES = 2**32


@kernel
def grow(
    sample: Sample, rules: Rules, subsets: Subsets, seeds: Ints, weights: Floats, work: Work,
    outputs: Floats, importances: Floats,
) -> None:  # fmt: skip
    """Add each tree's predictions to ``outputs`` (subsets x scored rows x values).

    ``weights`` has a row for each tree, or one for all. If ``importances`` (trees x columns) has rows, the
    trees are grown whole, and the gains of their splits are added to it.
    """
    _grow(sample, rules, subsets, seeds, weights, work, outputs, importances)


@inlined
def _grow(
    sample: Sample, rules: Rules, subsets: Subsets, seeds: Ints, weights: Floats, work: Work,
    outputs: Floats, importances: Floats,
) -> None:  # fmt: skip
    n_train, n_rows, visit = len(sample.targets), sample.values.shape[1], 0
    for tree in range(len(seeds)):
        n_in_bag, total = _plant(sample, weights[tree % len(weights)], work)
        top = _push(work, 0, (0, n_in_bag, n_train, n_rows, 0, len(work.group), 0, seeds[tree], 0))
        while top:
            top -= 1
            task = work.stack[top]
            start, end, scored_start, scored_end = task[0], task[1], task[2], task[3]
            first, last, depth, key, has_chosen = task[4], task[5], task[6], task[7], task[8]
            rows, scored, group = (
                work.rows[start:end],
                work.rows[scored_start:scored_end],
                work.group[first:last],
            )
            node = _weigh(sample, rules, rows, scramble(key), rules.min_leaf_share * total, work)
            if not has_chosen:
                if depth >= rules.max_depth or len(rows) < rules.min_split or _is_pure(sample, rows):
                    _predict(rules, node, scored, n_train, group, work, outputs)
                    continue
                visit += 1
                for subset in group:
                    _choose(sample, rules, subsets, subset, node, visit, rules.min_decrease * total, work)
            column, threshold = work.chosen[group[0]], work.chosen_thresholds[group[0]]
            agreed = first + _gather_alike(group, work.chosen)
            if agreed < last:
                top = _push(work, top, (start, end, scored_start, scored_end, agreed, last, depth, key, 1))
            if column == LEAF:
                _predict(rules, node, scored, n_train, work.group[first:agreed], work, outputs)
                continue
            if len(importances):
                importances[tree, column] += work.gains[column]
            middle = start + _partition(rows, sample.values[column], threshold, work.ordered)
            scored_middle = scored_start + _partition(scored, sample.values[column], threshold, work.ordered)
            key = np.intp(node.key)
            if scored_middle < scored_end or len(importances):
                top = _push(
                    work, top, (middle, end, scored_middle, scored_end, first, agreed, depth + 1, key + 1, 0)
                )
            if scored_middle > scored_start or len(importances):
                top = _push(
                    work,
                    top,
                    (start, middle, scored_start, scored_middle, first, agreed, depth + 1, key + 2, 0),
                )


@inlined
def _push(work: Work, top: int, task: tuple[int, ...]) -> int:
    for field in range(len(task)):
        work.stack[top, field] = task[field]
    return top + 1


@inlined
def _plant(sample: Sample, weights: Floats, work: Work) -> tuple[int, float]:
    """Fill the root, and return the number and the weight of its training rows.

    Weights and moments are rounded to a grid on which all their sums are exact. So no split depends on
    the order in which other subsets have left the rows.
    """
    total, largest, n_in_bag = 0.0, 0.0, 0
    for row in range(len(weights)):
        total += weights[row]
        largest = max(largest, abs(sample.targets[row]))
    weight_shift, moment_shift = 4 * total, 4 * total * largest
    for row in range(len(weights)):
        work.weights[row] = weight = (weights[row] + weight_shift) - weight_shift
        work.moments[row] = (weight * sample.targets[row] + moment_shift) - moment_shift
        work.rows[n_in_bag] = row
        n_in_bag += weight > 0
    for row in range(len(weights), sample.values.shape[1]):
        work.rows[row] = row
    return n_in_bag, total


@inlined
def _weigh(
    sample: Sample, rules: Rules, rows: Array, key: np.uint32, min_leaf_weight: float, work: Work
) -> Node:
    weight = moment = 0.0
    for row in rows:
        weight += work.weights[row]
        moment += work.moments[row]
    if rules.n_classes:
        for label in range(rules.n_classes):
            work.totals[label] = 0
        for row in rows:
            work.totals[np.uint32(sample.targets[row])] += work.weights[row]
    return Node(rows, key, weight, moment, min_leaf_weight)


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
def _choose(
    sample: Sample,
    rules: Rules,
    subsets: Subsets,
    subset: int,
    node: Node,
    visit: int,
    min_gain: float,
    work: Work,
) -> None:
    """Note the best split among the subset's columns of lowest priority; ties go to the lowest."""
    columns = subsets.columns[subsets.offsets[subset] : subsets.offsets[subset + 1]]
    priorities = work.priorities[: len(columns)]
    for at in range(len(columns)):
        priorities[at] = scramble(node.key ^ columns[at])
    best, best_gain, best_priority = 0, CONSTANT, 0
    low, high, n_tried = 0, _cut(priorities, subsets.n_drawn[subset]), 0
    while True:
        n_drawn = 0
        for at in range(len(columns)):
            work.drawn[n_drawn] = at
            n_drawn += (low <= priorities[at]) & (priorities[at] < high)
        for at in work.drawn[:n_drawn]:
            column = columns[at]
            if work.tried_at[column] != visit:
                work.gains[column], work.thresholds[column] = split(sample, rules, node, column, work)
                work.tried_at[column] = visit
            gain = work.gains[column]
            if (gain > best_gain) | ((gain == best_gain) & (priorities[at] < best_priority)):
                best, best_gain, best_priority = column, gain, priorities[at]
        n_tried += n_drawn
        # As in scikit-learn, draws go on until one of them is not constant.
        if best_gain >= NO_SPLIT or n_tried == len(columns):
            break
        low, high = high, _raised(priorities, high)
    work.chosen[subset] = best if best_gain >= min_gain else LEAF
    work.chosen_thresholds[subset] = work.thresholds[best]


@inlined
def _cut(priorities: Array, n_wanted: int) -> int:
    """A bound that exactly ``n_wanted`` priorities are below, found from where it is expected."""
    if n_wanted >= len(priorities):
        return N_PRIORITIES
    spacing = N_PRIORITIES / len(priorities)
    cut, step, count = int(n_wanted * spacing), int(np.sqrt(n_wanted) * spacing), n_wanted + 1
    while count > n_wanted:
        cut, count = max(cut - step, 0), 0
        for at in range(len(priorities)):
            count += priorities[at] < np.uint32(cut)
    for _ in range(n_wanted - count):
        cut = _raised(priorities, cut)
    return cut


@inlined
def _raised(priorities: Array, cut: int) -> int:
    """The least bound that lets in one more priority."""
    gap = np.uint32(N_PRIORITIES - 1)
    for at in range(len(priorities)):
        gap = min(gap, np.uint32(priorities[at] - np.uint32(cut)))
    return cut + int(gap) + 1


@inlined
def _gather_alike(group: Ints, chosen: Ints) -> int:
    """Move the subsets that chose as the first did to the front, and count them."""
    count = 1
    for at in range(1, len(group)):
        if chosen[group[at]] == chosen[group[0]]:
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
    return np.intp(n_left)
