"""What the tree kernels read and write."""

from typing import NamedTuple

import numpy as np

from searchfs._engines.vectors import WIDTH
from searchfs._utils.arrays import Array, Floats, Ints


class Sample(NamedTuple):
    """One fold. Row numbers are unsigned throughout, which spares Numba a test at each look-up."""

    values: Array  # Columns x rows, in float32 as scikit-learn has them; scored rows after training rows.
    ranks: Array  # Columns x training rows, largest value first, without ties. Empty for random splits.
    orders: Array  # The rows by rank.
    floors: Array  # Each column's lowest value if many rows have it, and else minus infinity.
    n_above: Ints  # How many training rows are above the floor.
    targets: Floats  # Values, or class numbers.
    entropy_terms: Floats  # ``n * log2(n)`` for the first few whole numbers.


class Rules(NamedTuple):
    """How trees grow."""

    n_classes: int  # 0 to split by variance, which for two classes is the same as by Gini impurity.
    by_entropy: bool
    at_random: bool
    max_depth: int
    min_split: int
    min_leaf: int
    min_leaf_share: float
    min_decrease: float


class Subsets(NamedTuple):
    """Subset i has ``columns[offsets[i]:offsets[i + 1]]``, and tries ``n_drawn[i]`` of them at a node."""

    columns: Array
    offsets: Ints
    n_drawn: Ints


class Node(NamedTuple):
    rows: Array
    visit: np.uint32  # Its number among those of one call.
    key: np.uint32  # Every random draw at the node comes from this.
    weight: float
    moment: float  # The weighted sum of the targets.
    min_leaf_weight: float
    min_gain: float


class Work(NamedTuple):
    """Room for one call."""

    # By row.
    rows: Array
    weights: Floats
    moments: Floats
    seen_at: Array  # The latest visit to a node with the row.
    # By place in a node, and then the first row in every lane that is left.
    node_rows: Array
    node_weights: Floats
    node_moments: Floats
    # By place in a node, for the column being tried.
    above_floor: Array
    ordered: Array
    keys: Array
    gathered: Floats
    running_weights: Floats
    running_moments: Floats
    # By 64 ranks.
    bits: Array
    bits_before: Array
    # By class.
    totals: Floats
    left: Floats
    # By column: its best split at the node where it was last tried.
    tried_at: Ints
    gains: Array  # In float32, so that chance and not rounding decides between equal splits.
    thresholds: Floats
    # By place in a subset.
    priorities: Array
    drawn: Array
    # By subset: the split that it takes.
    group: Ints
    chosen: Ints
    chosen_thresholds: Floats
    stack: Ints


def make_work(sample: Sample, rules: Rules, n_subsets: int) -> Work:
    (n_columns, n_rows), n_train = sample.values.shape, len(sample.targets)
    n_words = n_train // 64 + 1
    return Work(
        rows=np.empty(n_rows + 1, np.uint32),
        weights=np.empty(n_train),
        moments=np.empty(n_train),
        seen_at=np.zeros(n_train, np.uint32),
        node_rows=np.empty(n_train + WIDTH, np.uint32),
        node_weights=np.empty(n_train + WIDTH),
        node_moments=np.empty(n_train + WIDTH),
        above_floor=np.empty(n_train + WIDTH, np.uint32),
        ordered=np.zeros(n_rows + WIDTH, np.uint32),
        keys=np.empty(n_train, np.uint32),
        gathered=np.zeros(n_train + WIDTH),
        running_weights=np.zeros(n_train + WIDTH),
        running_moments=np.zeros(n_train + WIDTH),
        bits=np.zeros(n_words, np.uint64),
        bits_before=np.empty(n_words, np.uint32),
        totals=np.empty(rules.n_classes),
        left=np.empty(rules.n_classes),
        tried_at=np.zeros(n_columns, np.intp),
        gains=np.empty(n_columns, np.float32),
        thresholds=np.empty(n_columns),
        priorities=np.empty(n_columns, np.uint32),
        drawn=np.empty(n_columns + 1, np.uint32),
        group=np.arange(n_subsets),
        chosen=np.empty(n_subsets, np.intp),
        chosen_thresholds=np.empty(n_subsets),
        stack=np.empty((n_train + n_subsets + 1, 9), np.intp),
    )
