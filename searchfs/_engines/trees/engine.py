"""Decision trees, random forests and extra trees: scikit-learn's algorithm with other random draws."""

import math
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold, Limits
from searchfs._engines.trees.bags import Bags
from searchfs._engines.trees.growth import grow
from searchfs._engines.trees.options import OPTIONS, check_together, n_drawn, rules_of
from searchfs._engines.trees.state import Sample, Subsets, make_work
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import PREDICT
from searchfs._utils.arrays import Array, Floats

# The share of rows at a column's lowest value from which it pays not to sort them.
COMMON = 0.3
NO_IMPORTANCES = np.empty((0, 0))
ENTROPY_TERMS = np.arange(2**14) * np.log2(np.arange(2**14).clip(1))


class Trees(Engine):
    name = "trees"
    options: ClassVar = OPTIONS
    exact = False
    importances_add_up = True
    # Subsets share nodes only within a piece.
    piece_scale = 5

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        check_together(model, fold)
        self._max_features = model.max_features
        self._rules = rules_of(model, fold)
        self._bags = Bags(model, fold)
        n_ranked = 0 if self._rules.at_random else fold.n_train
        fold.reserve(4 * fold.n_columns * (fold.n_train + fold.n_test + 2 * n_ranked) + self._bags.n_bytes)
        values = _single_precision_columns(fold)
        lowest = values[:, : fold.n_train].min(axis=1)
        shares = (values[:, : fold.n_train] == lowest[:, np.newaxis]).mean(axis=1)
        floors = np.where(shares > COMMON, lowest, -np.inf).astype(np.float32)
        orders = values[:, :n_ranked].argsort(axis=1)[:, ::-1].astype(np.uint32, order="C")
        n_above = (values[:, : fold.n_train] > floors[:, np.newaxis]).sum(axis=1, dtype=np.intp)
        self._sample = Sample(values, _ranks(orders), orders, floors, n_above, _targets(fold), ENTROPY_TERMS)
        # Sparse columns split off few rows at a time, so their trees are deep.
        self._stretch = float(np.clip(2 - 2 * shares.mean(), 0.01, 1) ** -0.5)

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # The real trees skip a sparse column's zeros, and any column once it is constant in a branch.
        return Limits(100, 400) if may_be_sparse else Limits(300)

    def seconds(self, batch: Batch, size: int) -> float:
        fold, rules, n_rows = self.fold, self._rules, self._bags.n_in_bag
        size = max(size, 1)
        n_tried = n_drawn(self._max_features, size)
        depth = min(rules.max_depth, 1.2 * self._stretch * math.log2(1 + n_rows / rules.min_leaf))
        n_nodes = min(2**depth, (0.25 if fold.n_classes else 0.5) * n_rows / rules.min_leaf)
        a_row = (0.4 if rules.at_random else 1.5) + (3 if rules.n_classes else 0)
        a_node = 60 + n_tried * (20 + rules.n_classes) + size
        a_tree = fold.n_train + depth * (n_rows * (1.3 + n_tried * a_row) + fold.n_test) + n_nodes * a_node
        cache_misses = 1 + min(fold.n_train / 150_000, 3)
        # Taking a column away changes only the few nodes where it mattered.
        unshared = 1.0 if batch.only_adds or len(batch) < 4 else min(0.2 + 4 / size, 1)
        scoring = 10 * fold.n_test * max(fold.n_classes, 1)
        return 1e-9 * (2_000 + scoring + len(self._bags.seeds) * a_tree * cache_misses * unshared)

    def respond(self, batch: Batch) -> Array:
        means = self._grow(batch, NO_IMPORTANCES) / len(self._bags.seeds)
        if not self.fold.n_classes:
            return means[:, :, 0]
        if not self._rules.n_classes:
            means = np.concatenate([1 - means, means], axis=2)
        return means.argmax(axis=2) if self.response == PREDICT else means

    def importances(self, columns: Subset) -> Floats:
        gains = np.zeros((len(self._bags.seeds), self.fold.n_columns))
        self._grow(Batch([columns]), gains)
        return _shares(_shares(gains[:, columns]).sum(axis=0))

    def _grow(self, batch: Batch, importances: Floats) -> Floats:
        _, columns, offsets = Batch(list(batch)).packed
        counts = np.array([n_drawn(self._max_features, size) for size in batch.sizes], np.intp)
        subsets = Subsets(columns.astype(np.uint32), offsets, counts)
        sample, rules = self._sample, self._rules
        outputs = np.zeros((len(batch), self.fold.n_test, max(rules.n_classes, 1)))
        for trees, weights in self._bags:
            work = make_work(sample, rules, len(batch))
            grow(sample, rules, subsets, self._bags.seeds[trees], weights, work, outputs, importances[trees])
        return outputs


def _single_precision_columns(fold: Fold) -> Array:
    values = np.empty((fold.n_columns, fold.n_train + fold.n_test), np.float32)
    with np.errstate(over="ignore"):
        values[:, : fold.n_train], values[:, fold.n_train :] = fold.read_train().T, fold.read_test().T
    if not np.isfinite(values).all():
        raise Unsupported("the model is given values too large for float32")
    return values


def _ranks(orders: Array) -> Array:
    ranks = np.empty_like(orders)
    np.put_along_axis(ranks, orders, np.arange(orders.shape[1], dtype=np.uint32), axis=1)
    return ranks


def _targets(fold: Fold) -> Floats:
    targets = np.array(fold.y_train, np.float64)
    # scikit-learn ends a branch whose variance is lost in rounding, where the kernels would go on.
    if not fold.n_classes and not 1e-10 * np.mean(targets**2 + 1) < targets.var() < 1e28:
        raise Unsupported("the spread of y is at the limits of floating point")
    return targets


def _shares(gains: Floats) -> Floats:
    totals = gains.sum(axis=-1, keepdims=True)
    return gains / np.where(totals > 0, totals, 1)
