"""What the kernels read and write. Scalars are in NumPy records, which a kernel passes on as one pointer."""

import math
from typing import Any, NamedTuple

import numpy as np

from searchfs._utils.arrays import Array

Record = Any
# The cast to a plain integer in kernels, where ``int`` would keep a literal or an unsigned type.
signed: Any = np.intp
# Lanes of float32 in a vector, rows in the word of a node's bit mask, and the most bins of a column.
LANES, WORD, MOST_BINS = 16, 64, 256

# Losses. TWEEDIE includes Poisson and Gamma. The gradient of those up to TWEEDIE is linear in the target.
SQUARED, LOGISTIC, SOFTMAX, TWEEDIE, ABSOLUTE, QUANTILE, HUBER, PSEUDO_HUBER = range(8)
# How a leaf gets its value: from the sums that chose its split, or afterwards from its rows.
FROM_SUMS, NEWTON_STEP, RESIDUAL_QUANTILE, HUBER_STEP = range(4)
# Which leaf is split next. Without a limit on leaves every order gives the same tree.
BEST_FIRST, LEVEL_BY_LEVEL, ANY_ORDER = range(3)
# Where gaps go at a split that saw none, and which of the thresholds between the same rows is taken:
# left and the highest; right and the lowest; the same, or with most rows if no training row had a gap;
# right and the middle one.
GAPS_LEFT, GAPS_RIGHT, GAPS_WITH_MOST, MIDWAY = range(4)
# When to stop: the best round is `patience` old, and is restored; none of the last rounds beats the one
# before them; the last round beats none of those before it.
RESTORE_BEST, NONE_BETTER, LAST_WORST = range(3)
UNLIMITED = 2**31
# The low half of a sum.
HESSIANS = 2**32 - 1


class Rules(NamedTuple):
    """A booster's options, in terms that cover all the libraries. Gains are ``G**2 / (H + l2)``."""

    n_rounds: int = 100
    rate: float = 0.1
    seed: int = 0

    loss: int = SQUARED
    # Tweedie's power, the quantile, or Huber's threshold (under HUBER_STEP, its quantile).
    shape: float = 0.5
    gradient_at_zero: float = 0.0  # Of ABSOLUTE and QUANTILE, where the residual is 0.
    hessian_factor: float = 1.0
    splits_by_weight: bool = False  # Rows' weights stand for their hessians until the leaves get values.
    leaf_rule: int = FROM_SUMS
    # A leaf's quantile is interpolated at `shape * (n - 1 + 2 * margin) - margin`; if NaN, it is a residual.
    quantile_margin: float = math.nan

    order: int = BEST_FIRST
    max_leaves: int = UNLIMITED
    max_depth: int = UNLIMITED
    min_split: int = 2
    min_leaf: int = 1
    counts_rows: bool = False  # Else a side's rows are estimated from its share of the hessians.
    min_hessian: float = 0.0
    min_gain: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    max_step: float = math.inf
    linear_gain: bool = False  # A value that a bound cuts short gains its product with the gradient.
    ties: int = GAPS_RIGHT

    row_share: float = 1.0
    rounds_per_bag: int = 1

    max_one_hot: int = 0  # Up to so many levels, one is split from the rest.
    max_chosen: int = MOST_BINS  # Of the sorted levels, from either end.
    chooses_half: bool = True  # And no more than half of them.
    gap_is_level: bool = True
    min_level: float = 10.0  # The rows that a level needs to be sorted.
    level_smoothing: float = 10.0
    level_l2: float = 0.0
    min_group: int = 0

    patience: int = 0
    stop_rule: int = RESTORE_BEST
    tolerance: float = 0.0
    stop_loss: int = SQUARED

    def as_record(self) -> Record:
        return np.array([tuple(self)], _RULES)[0]


def _record(**fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.items()), align=True)


_RULES = _record(**Rules.__annotations__)
# Bin 0 is for gaps if `has_gaps`. `sign` is the monotone constraint, `start` the place in a histogram.
COLUMN = _record(n_bins=int, start=int, sign=int, has_gaps=bool, learns_gaps=bool, is_category=bool)
# A sum has the gradients in its high 32 bits and the hessians in its low ones, both as whole numbers, so one
# addition does for both and subtraction is exact. Values and gains are in those units.
LEAF = _record(
    # The root's number is 1, and the children of n are 2n and 2n + 1.
    node=int, slot=int, n_words=int, depth=int,
    n_rows=int, total=int, value=float, lower=float, upper=float,
    # Its best split.
    own_gain=float, gain=float, left=int, l2=float, column=int, threshold=int, gaps_left=bool,
)  # fmt: skip
FIT = _record(
    # Of the subset. Rows are counted after merging.
    n_columns=int, n_train=int, n_rows=int, per_tree=int, per_level=int, per_node=int, best_round=int,
    merges=bool,
    # Of the tree, in its units.
    key=np.uint64, l1=float, l2=float, min_hessian=float, min_gain=float, max_step=float, gain_unit=float,
    value_unit=float, hessian_unit=float, curvature=float, huber_threshold=float,
)  # fmt: skip


class Sample(NamedTuple):
    """One fold. Training rows come first, then those that decide when to stop, then the scored ones."""

    codes: Array  # columns x rows
    columns: Array
    targets: Array  # outputs x rows, without the scored ones
    weights: Array
    start: Array  # Each output's score before the first round.
    n_train: int


class Rows(NamedTuple):
    """One subset's rows, of which those with equal bins may be merged."""

    places: Array  # Where each of the sample's rows is.
    targets: Array
    weights: Array
    scores: Array
    best_scores: Array
    shares: Array  # Of the classes, under SOFTMAX.
    gradients: Array
    hessians: Array
    history: Array  # The loss that decides when to stop, by round.


class Tree(NamedTuple):
    """The tree that is growing. A leaf that may yet be split has a slot for its rows and its histograms."""

    codes: Array
    columns: Array
    sums: Array  # Each row's gradient and hessian.
    counts: Array  # The training rows in the bag that each row stands for.
    leaf_of: Array
    listed: Array  # Every row, then those of one leaf.
    leaves: Array
    queue: Array  # The leaves that can be split, then the free slots.
    drawn: Array  # The tree's columns, then a node's.
    words: Array  # By slot, pairs of a word's number and the leaf's bits in it, where it has any.
    histograms: Array  # By slot, running totals of `sums`, then of `counts` if rows are counted.
    spans: Array  # By slot and column, the part of a histogram outside which the leaf has no rows.
    sides: Array  # By slot, the levels that go left.
    bins: Array  # A histogram being filled, and else zeros.
    merits: Array  # Of thresholds, or of levels.
    starts: Array  # Of each bin, while rows are sorted.
    importances: Array  # By column, the number of splits and their gain.


def padded(count: Any, multiple: int) -> Any:
    return -(-count // multiple) * multiple


def tree_size(rules: Rules, n_train: int) -> tuple[int, int]:
    """The most leaves and slots."""
    n_leaves = min(rules.max_leaves, 2 ** min(rules.max_depth, 31), n_train)
    # In any order the smaller side goes first, so few leaves wait.
    return n_leaves, 2 + (min(n_leaves, 32) if rules.order == ANY_ORDER else n_leaves)


def allocate(sample: Sample, rules: Rules, n_columns: int, width: int) -> tuple[Rows, Tree]:
    """For subsets of at most so many columns, and bins in all."""
    n_outputs, n_rows = len(sample.start), padded(sample.codes.shape[1], WORD)
    n_leaves, n_slots = tree_size(rules, sample.n_train)

    def singles(*shape: int) -> Array:
        return np.zeros(shape, np.float32)

    rows = Rows(
        places=np.empty(sample.codes.shape[1], np.uint32),
        targets=singles(n_outputs, n_rows),
        weights=singles(n_rows),
        scores=singles(n_outputs, n_rows),
        best_scores=singles(n_outputs, n_rows * bool(rules.patience)),
        shares=singles(n_outputs, n_rows * (rules.loss == SOFTMAX)),
        gradients=singles(n_rows),
        hessians=singles(n_rows),
        history=np.empty(rules.n_rounds + 1),
    )
    tree = Tree(
        codes=np.zeros((n_columns, n_rows), np.uint8),
        columns=np.empty(n_columns, COLUMN),
        sums=np.zeros(n_rows, np.int64),
        counts=np.zeros(n_rows, np.int64),
        leaf_of=np.zeros(n_rows, np.uint32),
        listed=np.tile(np.arange(n_rows + WORD, dtype=np.uint32), (2, 1)),
        leaves=np.zeros(n_leaves + 1, LEAF),
        queue=np.empty((2, n_slots), np.intp),
        drawn=np.empty((2, n_columns), np.intp),
        words=np.empty((n_slots, 2 * n_rows // WORD + 2), np.uint64),
        histograms=np.empty((n_slots, 1 + rules.counts_rows, width), np.int64),
        spans=np.empty((n_slots, n_columns, 2), np.intp),
        sides=np.empty((n_slots, MOST_BINS), np.uint8),
        bins=np.zeros(width, np.int64),
        merits=singles(2, width),
        starts=np.empty(MOST_BINS, np.intp),
        importances=np.zeros((n_columns, 2)),
    )
    return rows, tree
