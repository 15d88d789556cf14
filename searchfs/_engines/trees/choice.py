"""The split that one subset takes at a node.

Each column has a random priority at each node, and a subset tries those of its columns that come first.
That is a uniform draw, and yet subsets that are alike draw alike.
"""

import math

import numpy as np

from searchfs._engines.trees.splits import CONSTANT, NO_SPLIT, scramble, split
from searchfs._engines.trees.state import Node, Rules, Sample, Subsets, Work
from searchfs._utils.arrays import Array
from searchfs.jit import inlined

LEAF = -1
N_PRIORITIES = 2**32


@inlined
def choose(
    sample: Sample, rules: Rules, subsets: Subsets, subset: int, node: Node, visit: int, work: Work
) -> None:
    """Note the best split among the subset's columns of lowest priority; ties go to the lowest."""
    columns = subsets.columns[subsets.offsets[subset] : subsets.offsets[subset + 1]]
    priorities = work.priorities[: len(columns)]
    for at in range(len(columns)):
        priorities[at] = scramble(node.key ^ columns[at])
    low, high, best = 0, _cut(priorities, subsets.n_drawn[subset]), LEAF
    while True:
        n_drawn = np.uint64(0)
        for at in range(len(columns)):
            work.drawn[n_drawn] = at
            n_drawn += np.uint64((low <= priorities[at]) & (priorities[at] < high))
        drawn = work.drawn[: np.intp(n_drawn)]
        for at in drawn:
            column = columns[at]
            if work.tried_at[column] != visit:
                work.gains[column], work.thresholds[column] = split(sample, rules, node, column, work)
                work.tried_at[column] = visit
        # As in scikit-learn, if the first draw is all constant then the next column that is not has its
        # turn, whatever its gain.
        ceiling, best_merit = NO_SPLIT if low else math.inf, _split_rank(CONSTANT, 0)
        for place in drawn:
            merit = _split_rank(min(work.gains[columns[place]], ceiling), priorities[place])
            if merit > best_merit:
                best, best_merit = int(columns[place]), merit
        if best != LEAF or high >= N_PRIORITIES:
            break
        low, high = high, 2 * high
    work.chosen[subset] = best if best != LEAF and work.gains[best] >= node.min_gain else LEAF
    work.chosen_thresholds[subset] = work.thresholds[best]


@inlined
def _split_rank(gain: float, priority: int) -> int:
    """One whole number that orders by gain and then by priority, since those compare fastest."""
    level = np.int64(np.float32(gain).view(np.int32)) if gain >= 0 else np.int64(gain)
    return int(level * N_PRIORITIES - priority)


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
