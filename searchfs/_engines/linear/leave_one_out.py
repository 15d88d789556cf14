"""Leave-one-out in closed form: a row's residual, divided by one less its leverage."""

from typing import Any

import numpy as np

from searchfs._core.batch import Batch
from searchfs._engines.base import Fold, Takes
from searchfs._engines.linear import kernels
from searchfs._engines.linear.engine import LeastSquares
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats, Ints

MOST_STEPS, BLOCK_VALUES = 12, 2**15


class LeastSquaresLeaveOneOut(LeastSquares):
    takes = Takes()

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self._extra_penalties = None
        if fold.rescaling is not None:
            if not (self._has_intercept and self.gram.matrix.size):
                raise Unsupported("the scaler is fitted on each fold")
            # To stretch a column is to lighten its penalty. It can also worsen the condition number.
            self._extra_penalties = np.ascontiguousarray(self._alpha * (fold.rescaling.T**-2 - 1))
            self._cutoff *= 3
            self._penalised = self.gram.block(range(fold.n_columns), self._diagonal)

    def seconds(self, batch: Batch, size: int) -> float:
        n_new_rows = size + 100 if self.fold.rescaling is not None else 1 if batch.base else size / 2
        return super().seconds(batch, size) + 1e-10 * n_new_rows * size * self.fold.n_test

    def respond(self, batch: Batch) -> Floats:
        fold, predictions = self.fold, self._solve(batch)[:, 0]
        leverages, traces = self._leverages(batch)
        if self._extra_penalties is not None:
            sizes = np.where(np.isnan(predictions[:, 0]), 0, batch.sizes)
            for size in np.unique(sizes[sizes > 0]):
                alike, length = np.flatnonzero(sizes == size), max(BLOCK_VALUES // (size * fold.n_test), 1)
                for part in np.split(alike, range(length, len(alike), length)):
                    columns = np.array([batch[subset] for subset in part])
                    predictions[part], leverages[part] = self._with_own_penalties(columns)
        if fold.weights is None:
            room = np.subtract(1 - self._has_intercept / fold.n_train, leverages, out=leverages)
        else:
            room = 1 - fold.weights * (leverages + self._has_intercept / fold.weights.sum())
        # Without a row, the condition number is at most 1 / room times as large.
        least_room = np.maximum(traces[:, :1] * self._cutoff**2 / 0.9, 1e-6 + 2e-8 * traces[:, 1:])
        room[~(room > least_room)] = np.nan
        predictions -= fold.y_test - self.gram.means[-1]
        predictions /= room
        predictions += fold.y_test
        return predictions

    def _with_own_penalties(self, columns: Ints) -> tuple[Floats, Floats]:
        """Each row's centred prediction and leverage under its own fold's penalties, for subsets of one size.

        These are near the common penalty, so a few steps of refinement solve for them.
        """
        assert self._extra_penalties is not None
        inverses = np.linalg.inv(self._penalised[columns[:, :, np.newaxis], columns[:, np.newaxis]])
        scored, extra = self.gram.scored_columns[columns], self._extra_penalties[columns]
        solved = step = inverses @ scored
        small = 1e-10 * np.abs(solved).max(axis=1)
        for _ in range(MOST_STEPS):
            step = inverses @ -(extra * step)
            solved += step
            if not (is_moving := np.abs(step).max(axis=1) > small).any():
                break
        predictions = np.einsum("sk,skr->sr", self.gram.matrix[columns, -1], solved)
        return np.where(is_moving, np.nan, predictions), np.einsum("skr,skr->sr", scored, solved)

    def _leverages(self, batch: Batch) -> tuple[Floats, Floats]:
        """As ``kernels.leverages`` gives them. All removals follow from one inverse."""
        base, flips, offsets = batch.packed
        if self._uses_inverse(batch) and self._is_well_conditioned(batch.base):
            inverse, scored = (
                np.linalg.inv(self.gram.block(batch.base, self._diagonal)),
                self.gram.scored_columns[base],
            )
            solved, places = inverse @ scored, np.searchsorted(base, flips)
            own, inverse_own = self._diagonal[base], inverse.diagonal()
            of_base = np.einsum("ij,ij->j", solved, scored)
            traces = np.array([[own.sum() * inverse_own.sum(), own @ inverse_own]])
            return of_base - solved[places] ** 2 / inverse_own[places, np.newaxis], traces
        leverages, traces = np.zeros((len(batch), self.fold.n_test)), np.empty((len(batch), 2))
        tables = self._products, self.gram.scored_columns
        kernels.leverages(*tables, self._widest, base, flips, offsets, leverages, traces)
        return leverages, traces
