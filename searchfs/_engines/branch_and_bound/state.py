"""The path from the root, in arrays with a row for each level, so that a walk can go on from any node.

Free features fill the end of a level's row, and their columns the end of its triangle.
"""

from typing import NamedTuple

import numpy as np

from searchfs._engines.branch_and_bound.givens import add_row
from searchfs._utils.arrays import Bools, Floats, Ints
from searchfs.jit import inlined

# Places in ``Tree.counts``, and the levels before the root and after the last node.
LEVEL, N_SCORED, N_QUEUED, WORK = range(4)
UNSTARTED, FINISHED = -1, -2
QUEUE_LENGTH = 16


class Tree(NamedTuple):
    # By feature: its number of columns, and the factor by which it multiplies a subset's RSS.
    widths: Ints
    penalties: Floats
    # By level. The last level is scratch space.
    triangles: Floats
    noise: Floats
    rss: Floats
    dropped: Ints
    # By level and place: the feature, its first column, the product of the penalties before it, and a lower
    # bound on the RSS without it.
    features: Ints
    starts: Ints
    products: Floats
    bounds: Floats
    # By size: the lowest penalised RSS, and its subset.
    lowest: Floats
    best: Bools
    # Subsets that may be better, for the caller to judge.
    queue: Bools
    counts: Ints
    # Scratch space.
    row: Floats
    columns: Ints
    mask: Bools


def root(factor: Floats, noise: Floats, widths: Ints, penalties: Floats) -> Tree:
    """``factor`` has the fixed columns, those of each feature in turn, and the target."""
    n_features, width = len(widths), len(noise)
    n_levels = n_features + 2
    by_place = n_levels, n_features + 1
    tree = Tree(
        widths,
        penalties,
        triangles=np.zeros((n_levels, width - 1, width)),
        noise=np.zeros((n_levels, width)),
        rss=np.zeros(n_levels),
        dropped=np.zeros(n_levels, np.intp),
        features=np.zeros((n_levels, n_features), np.intp),
        starts=np.zeros(by_place, np.intp),
        products=np.ones(by_place),
        bounds=np.zeros(by_place),
        lowest=np.full(n_features + 1, np.inf),
        best=np.zeros((n_features + 1, n_features), bool),
        queue=np.zeros((n_features + QUEUE_LENGTH, n_features), bool),
        counts=np.array([UNSTARTED, 0, 0, 0], np.int64),
        row=np.zeros(width),
        columns=np.arange(width),
        mask=np.zeros(n_features, bool),
    )
    tree.rss[0] = sum(add_row(tree.triangles[0], row.copy(), 0, noise) for row in factor)
    tree.noise[0], tree.features[0] = noise, np.arange(n_features)
    tree.starts[0, 0] = width - 1 - widths.sum()
    return tree


@inlined
def first_free(tree: Tree, level: int) -> int:
    return int(tree.dropped[level - 1] + 1) if level else 0


def share_done(tree: Tree) -> float:
    """From 0 to 1, as if each child of a node took as long as any other."""
    if tree.counts[LEVEL] == FINISHED:
        return 1.0
    share, of_node, first, last = 0.0, 1.0, 0, len(tree.widths) - 1
    for place in tree.dropped[: max(tree.counts[LEVEL], 0)].tolist():
        of_node /= last - first
        share, first = share + of_node * (last - 1 - place), place + 1
    return min(share, 0.999)
