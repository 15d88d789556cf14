"""Through the tree in pieces, valuing subsets as ``LinearRegression`` does."""

import copy
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import linalg

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Piece
from searchfs._core.pareto import TIE
from searchfs._engines.branch_and_bound.records import offer
from searchfs._engines.branch_and_bound.state import (
    FINISHED,
    LEVEL,
    N_QUEUED,
    N_SCORED,
    WORK,
    root,
    share_done,
)
from searchfs._engines.branch_and_bound.tree import walk
from searchfs._utils.arrays import Bools, Floats, Ints

# Rough seconds, for a piece, for a unit of the tree's work, and for an SVD.
PIECE_SECONDS, WORK_SECONDS, SVD_SECONDS = 0.05, 6e-10, 1e-4
# Added to every RSS, as a share of the target's squares, so that fits which are perfect but for rounding tie.
PERFECT_FIT = 1e-18


class Search:
    """``factor`` has the fixed columns, those of each feature in turn, and the target.

    The real model drops singular values below ``cutoff`` times the largest. That can only raise its RSS, so
    the tree's bounds hold, but the tree's records must be checked.
    """

    def __init__(self, factor: Floats, noise: Floats, widths: Ints, penalties: Floats, cutoff: float) -> None:
        self._factor, self._noise, self._cutoff = factor, noise, cutoff
        self._floor = PERFECT_FIT * float(factor[:, -1] @ factor[:, -1]) + np.finfo(float).tiny
        self._n_fixed = len(noise) - 1 - int(widths.sum())
        self._tree = root(factor, noise, widths, penalties)
        self._tree.rss[0] += self._floor
        self._keeps_records = True

    def pieces(self, low: int, high: int, most_scored: float) -> Iterator[Piece]:
        if not low:
            yield Piece(1, Batch([()]), 0.0, 0.0)
            most_scored -= 1
        while most_scored > 0 and self._tree.counts[LEVEL] != FINISHED:
            before = self._tree.best.copy()
            self._advance(max(low, 1), high, int(min(most_scored, 2**62)))
            tree = self._tree
            n_scored, records = int(tree.counts[N_SCORED]), tree.best[(tree.best != before).any(axis=1)]
            share = share_done(tree) if n_scored <= most_scored else 0.0
            if share < 1 and not self._is_well_conditioned:
                records = np.array([self._earliest_with_same_span(mask) for mask in records])
            subsets: list[Subset] = [tuple(np.flatnonzero(mask).tolist()) for mask in records]
            seconds = float(tree.counts[WORK] * WORK_SECONDS)
            yield Piece(int(min(n_scored, most_scored)), Batch(subsets), share, seconds)
            most_scored -= n_scored

    def _advance(self, low: int, high: int, most_scored: int) -> None:
        tree, most_work = self._tree, int(PIECE_SECONDS / WORK_SECONDS)
        tree.counts[N_SCORED] = tree.counts[WORK] = 0
        if self._keeps_records:
            before = tree if self._is_well_conditioned else copy.deepcopy(tree)
            walk(tree, low, high, most_work, most_scored, True)
            sizes = np.flatnonzero((tree.best != before.best).any(axis=1))
            if all(self._loss(tree.best[size]) <= tree.lowest[size] * (1 + TIE) for size in sizes):
                return
            # The real model does not reach a record, which may have cut off the true one.
            self._tree = tree = before
            self._keeps_records = False
        counts = tree.counts
        while counts[WORK] < most_work and counts[N_SCORED] < most_scored and counts[LEVEL] != FINISHED:
            walk(tree, low, high, most_work, most_scored, False)
            for mask in tree.queue[: counts[N_QUEUED]]:
                offer(tree.lowest, tree.best, int(mask.sum()), mask, self._loss(mask))
            counts[WORK] += counts[N_QUEUED] * int(SVD_SECONDS / WORK_SECONDS)
            counts[N_QUEUED] = 0

    @cached_property
    def _is_well_conditioned(self) -> bool:
        """No subset is worse conditioned than the whole."""
        singular = linalg.svdvals(self._factor[:, :-1], check_finite=False)
        return bool(singular[-1] > max(2 * self._cutoff * singular[0], self._noise[:-1].max()))

    def _columns(self, mask: Bools) -> Floats:
        taken = np.concatenate([np.ones(self._n_fixed, bool), mask.repeat(self._tree.widths)])
        return self._factor[:, :-1][:, taken]

    def _residuals(self, mask: Bools, targets: Floats) -> Floats:
        X = self._columns(mask)
        return np.asarray(targets - X @ np.linalg.lstsq(X, targets, rcond=self._cutoff)[0])

    def _loss(self, mask: Bools) -> float:
        residuals = self._residuals(mask, self._factor[:, -1])
        return float((residuals @ residuals + self._floor) * self._tree.penalties[mask].prod())

    def _earliest_with_same_span(self, mask: Bools) -> Bools:
        """A tie goes to the subset proposed first, so the earliest cannot wait until the walk meets it."""
        widths, free = self._tree.widths, slice(self._n_fixed, -1)
        is_spanned = np.linalg.norm(self._residuals(mask, self._factor[:, free]), axis=0) <= self._noise[free]
        earliest = mask | np.logical_and.reduceat(is_spanned, widths.cumsum() - widths)
        tied = self._loss(mask) * (1 + TIE)
        for feature in np.flatnonzero(earliest)[::-1]:
            if earliest.sum() > mask.sum():
                earliest[feature] = False
                excess = self._tree.penalties[earliest].prod() / self._tree.penalties[mask].prod()
                earliest[feature] = self._loss(earliest) > tied * excess
        return earliest if earliest.sum() == mask.sum() and self._loss(earliest) <= tied else mask
