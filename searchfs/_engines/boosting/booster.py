"""Boosting on binned columns, for any targets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Fold
from searchfs._engines.boosting.binning import Binned, Binning, bin_fold
from searchfs._engines.boosting.rounds import ENDED, GOING, boost
from searchfs._engines.boosting.state import (
    ANY_ORDER,
    FIT,
    FROM_SUMS,
    LANES,
    LOGISTIC,
    MOST_BINS,
    NEWTON_STEP,
    RESTORE_BEST,
    SOFTMAX,
    TWEEDIE,
    Rules,
    Sample,
    allocate,
    padded,
    tree_size,
)
from searchfs._utils.arrays import Array, Floats, Ints

# From a subset's size, the number of columns that a tree, a level and a node may use.
Draws = Callable[[int], tuple[int, int, int]]
# Python gets a turn this often, so that a long fit can be interrupted.
CALL_SECONDS = 0.05
# Fewer trees do not earn back the sorting of rows.
MIN_TREES_TO_MERGE = 8


def all_columns(size: int) -> tuple[int, int, int]:
    return size, size, size


@dataclass(frozen=True)
class Booster:
    """``targets``, outputs x rows, and ``start`` are less ``offset``: residuals need fewer digits."""

    binned: Binned
    rules: Rules
    targets: Array
    weights: Array
    start: Floats
    offset: Floats
    draws: Draws

    @classmethod
    def of(
        cls,
        binned: Binned,
        rules: Rules,
        targets: Array,
        weights: Floats,
        start: Floats,
        draws: Draws = all_columns,
    ) -> Self:
        """``targets`` and ``weights`` cover all but the scored rows. ``start`` has the first scores."""
        if rules.max_leaves >= min(2 ** min(rules.max_depth, 31), binned.n_train // max(rules.min_leaf, 1)):
            rules = rules._replace(order=ANY_ORDER)
        rules = rules._replace(min_split=max(rules.min_split, 2 * rules.min_leaf))
        offset = start * (rules.loss not in (LOGISTIC, SOFTMAX, TWEEDIE))
        targets = np.ascontiguousarray(
            targets - offset[:, np.newaxis] if offset.any() else targets, np.float32
        )
        return cls(binned, rules, targets, weights.astype(np.float32), start - offset, offset, draws)

    @cached_property
    def _widths(self) -> Ints:
        return np.asarray(padded(self.binned.columns["n_bins"], LANES))

    @cached_property
    def _mean_width(self) -> float:
        return float(self._widths.mean())

    @property
    def _likely_rounds(self) -> int:
        rules = self.rules
        return (
            min(rules.n_rounds, int(3 / rules.rate) + 2 * rules.patience)
            if rules.patience
            else rules.n_rounds
        )

    def scores(self, batch: Batch) -> Floats:
        """Subsets x scored rows x outputs, before the link function. NaN where the numbers overflowed."""
        scores = np.empty((len(batch), self.binned.n_scored, len(self.offset)))
        for row, (own, _) in zip(scores, self._fits(list(batch)), strict=True):
            row[:] = own.T + self.offset
        return scores

    def splits_and_gains(self, columns: Subset) -> Floats:
        """Two rows, with an entry for each column."""
        return next(self._fits([columns]))[1].T

    def seconds(self, size: int) -> float:
        """A rough cost of one subset."""
        rules, n_train, n_rows = self.rules, self.binned.n_train, self.binned.codes.shape[1]
        n_leaves = min(tree_size(rules, n_train)[0], max(0.7 * n_train / max(rules.min_leaf, 8), 2))
        n_used = self.draws(max(size, 1))[0] * (1 + 0.6 * rules.counts_rows)
        passes = 1 + 0.35 * math.log2(n_leaves)
        a_row = 3 + 0.55 * n_used * passes + 0.06 * min(n_leaves, 200) + 15 * (rules.loss > TWEEDIE)
        a_leaf = 300 + n_used * (60 + 1.1 * self._mean_width)
        a_tree: float = n_rows * a_row * (1 + min(n_rows / 100_000, 2)) + n_leaves * a_leaf
        return 1e-9 * (
            40_000 + int(n_rows) * (15 + 3 * size) + self._likely_rounds * len(self.offset) * a_tree
        )

    def n_bytes(self, size: int) -> float:
        """Of the histograms for a subset."""
        n_slots = tree_size(self.rules, self.binned.n_train)[1]
        a_slot = 8 * size * self._mean_width * (1 + self.rules.counts_rows) + self.binned.codes.shape[1] / 4
        return float(n_slots * a_slot)

    def _fits(self, subsets: list[Subset]) -> Iterator[tuple[Array, Floats]]:
        binned, rules, record = self.binned, self.rules, self.rules.as_record()
        sample = Sample(binned.codes, binned.columns, self.targets, self.weights, self.start, binned.n_train)
        n_trees = rules.n_rounds * len(self.start)
        merges = rules.loss <= TWEEDIE and rules.row_share == 1 and n_trees >= MIN_TREES_TO_MERGE
        arrays = [np.array(subset, np.intp) for subset in subsets]
        size, width = (
            max(map(len, arrays), default=0),
            max((self._widths[one].sum() for one in arrays), default=0),
        )
        rows, tree = allocate(sample, rules, size, width)
        fit = np.zeros(1, FIT)[0]
        fit["huber_threshold"], fit["merges"] = rules.shape, merges
        levels = np.empty(MOST_BINS, np.intp) if binned.columns["is_category"].any() else None
        rare = bool(rules.patience or rules.leaf_rule not in (FROM_SUMS, NEWTON_STEP)) or None
        length = max(int(CALL_SECONDS * self._likely_rounds / self.seconds(size)), 1)
        scores = rows.best_scores if rules.patience and rules.stop_rule == RESTORE_BEST else rows.scores
        scored = rows.places[len(sample.weights) :]
        for subset in arrays:
            fit["per_tree"], fit["per_level"], fit["per_node"] = (
                self.draws(len(subset)) if len(subset) else (0, 0, 0)
            )
            first, status = 0, GOING
            while status == GOING:
                status = boost(sample, subset, record, rows, tree, fit, first, first + length, levels, rare)
                first += length
            yield scores.take(scored, axis=1) if status == ENDED else np.array(np.nan), tree.importances


def bin_for_screening(fold: Fold, max_bins: int = 32) -> Binned:
    """A fold's columns for ``few_rounds``, whatever the model."""
    return bin_fold(fold, Binning(max_bins, categories=fold.categories))


def few_rounds(
    binned: Binned,
    targets: Floats,
    weights: Floats | None = None,
    *,
    n_rounds: int = 3,
    rate: float = 0.4,
    max_leaves: int = 16,
    min_leaf: int = 20,
) -> Booster:
    """A least-squares booster of the training rows' ``targets``: one for each row, or rows x outputs."""
    targets = np.asarray(targets, np.float64).reshape(binned.n_train, -1).T
    rules = Rules(n_rounds, rate, max_leaves=max_leaves, min_leaf=min_leaf)
    weights = np.ones(binned.n_train) if weights is None else weights
    return Booster.of(binned, rules, targets, weights, np.average(targets, axis=1, weights=weights))
