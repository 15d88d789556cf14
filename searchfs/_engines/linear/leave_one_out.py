"""Leave-one-out in closed form: a row's residual, divided by one less its leverage."""

from typing import Any

import numpy as np

from searchfs._core.batch import Batch
from searchfs._engines.base import Fold, Takes
from searchfs._engines.linear import kernels
from searchfs._engines.linear.engine import LeastSquares
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats, Ints

MOST_STEPS, BLOCK_VALUES, MOST_INVERSE_VALUES = 12, 2**15, 2**23


class LeastSquaresLeaveOneOut(LeastSquares):
    takes = Takes()

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        weights = np.ones(fold.n_train) if fold.weights is None else fold.weights
        room = 1 - self._has_intercept * weights / weights.sum()
        self._rows = np.array([fold.y_test, fold.y_test - self.gram.means[-1], weights, room])
        self._extra_penalties = None
        if fold.rescaling is not None:
            if not (self._has_intercept and self.gram.matrix.size):
                raise Unsupported("the scaler is fitted on each fold")
            # To stretch a column is to lighten its penalty. It can also worsen the condition number.
            self._extra_penalties = np.ascontiguousarray(self._alpha * (fold.rescaling.T**-2 - 1))
            self._cutoff *= 3
            self._penalised = self.gram.block(range(fold.n_columns), self._diagonal)

    def seconds(self, batch: Batch, size: int) -> float:
        if self._uses_border(batch):
            return super().seconds(batch, size)
        n_new_rows = size + 100 if self.fold.rescaling is not None else 1 if batch.base else size / 2
        return super().seconds(batch, size) + 1e-10 * n_new_rows * size * self.fold.n_test

    def respond(self, batch: Batch) -> Floats:
        is_removal = self._extra_penalties is None and self._uses_inverse(batch)
        if is_removal and self._is_well_conditioned(batch.base):
            return self._respond_to_removals(batch)
        if (border := self._border(batch)) is None:
            return self._respond_to_each(batch)
        least_room = _least_room(border.traces, self._cutoff)
        if self._extra_penalties is None:
            predictions, leverages, outputs = border.at_scored_rows()
            step = border.weights[:, 0].copy(), border.pivots, least_room
            kernels.leave_out(predictions, leverages[np.newaxis], *step, self._rows, outputs)
        else:
            with np.errstate(all="ignore"):
                outputs = self._left_out(*self._step_with_own_penalties(*batch.packed[:2]), least_room)
        # Its traces are only bounds, which must not cost many rows their own fits.
        if doubted := np.flatnonzero(~(border.is_precise & (least_room < 0.1))).tolist():
            outputs[doubted] = self._respond_to_each(batch.take(doubted))
        return outputs

    def _uses_border(self, batch: Batch) -> bool:
        fits = self.fold.rescaling is None or len(batch.base) ** 2 * self.fold.n_test <= MOST_INVERSE_VALUES
        return fits and super()._uses_border(batch)

    def _respond_to_removals(self, batch: Batch) -> Floats:
        """All follow from one inverse: to drop a column is to add its remainder with the opposite pivot."""
        base, dropped, _ = batch.packed
        inverse, scored = (
            np.linalg.inv(self.gram.block(batch.base, self._diagonal)),
            self.gram.scored_columns[base],
        )
        solved, places = inverse @ scored, np.searchsorted(base, dropped)
        own, inverse_own, cross = self._diagonal[base], inverse.diagonal(), self.gram.matrix[-1, base]
        traces = np.tile([own.sum() * inverse_own.sum(), own @ inverse_own], (len(batch), 1))
        of_base = (cross @ solved)[np.newaxis], np.einsum("ij,ij->j", solved, scored)[np.newaxis]
        pivots, outputs = -np.asarray(inverse_own[places], np.float64), solved[places]
        step = inverse[places] @ cross / pivots, pivots, _least_room(traces, self._cutoff)
        kernels.leave_out(*of_base, *step, self._rows, outputs)
        return outputs

    def _respond_to_each(self, batch: Batch) -> Floats:
        fold, predictions = self.fold, self._solve(batch)[:, 0]
        leverages, traces = self._leverages(batch)
        if self._extra_penalties is not None:
            sizes = np.where(np.isnan(predictions[:, 0]), 0, batch.sizes)
            for size in np.unique(sizes[sizes > 0]):
                alike, length = np.flatnonzero(sizes == size), max(BLOCK_VALUES // (size * fold.n_test), 1)
                for part in np.split(alike, range(length, len(alike), length)):
                    columns = np.array([batch[subset] for subset in part])
                    predictions[part], leverages[part] = self._with_own_penalties(columns)
        least_room = np.where(np.isnan(predictions[:, 0]), np.inf, _least_room(traces, self._cutoff))
        return self._left_out(predictions, leverages, least_room)

    def _left_out(self, predictions: Floats, leverages: Floats, least_room: Floats) -> Floats:
        outputs, no_step = np.zeros(leverages.shape), (np.zeros(len(leverages)), np.ones(len(leverages)))
        kernels.leave_out(
            np.ascontiguousarray(predictions), leverages, *no_step, least_room, self._rows, outputs
        )
        return outputs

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

    def _step_with_own_penalties(self, base: Ints, added: Ints) -> tuple[Floats, Floats]:
        """The same for a forward step, from an inverse of the base's Gram matrix for each row."""
        assert self._extra_penalties is not None
        gram, extra, scored = self._penalised, self._extra_penalties, self.gram.scored_columns
        inverses, cross = np.zeros((len(base), len(base), self.fold.n_test)), self.gram.matrix[-1]
        for size, column in enumerate(base.tolist()):
            along, shares = gram[column, base[:size]], np.full((size + 1, self.fold.n_test), -1.0)
            shares[:size] = along @ inverses[:size, :size]
            pivots = gram[column, column] + extra[column] - along @ shares[:size]
            inverses[: size + 1, : size + 1] += shares[:, np.newaxis] * (shares / pivots)
        solved, along = np.einsum("jkr,kr->jr", inverses, scored[base]), gram[np.ix_(added, base)]
        pivots = extra[added] + gram[added, added, np.newaxis]
        pivots -= np.tensordot(along[:, np.newaxis] * along[:, :, np.newaxis], inverses)
        leverages = scored[added] - along @ solved
        ratios = np.divide(leverages, pivots, out=pivots)
        predictions = cross[added, np.newaxis] - along @ (cross[base] @ inverses)
        predictions *= ratios
        predictions += cross[base] @ solved
        leverages *= ratios
        leverages += np.einsum("jr,jr->r", scored[base], solved)
        return predictions, leverages

    def _leverages(self, batch: Batch) -> tuple[Floats, Floats]:
        """As ``kernels.leverages`` gives them."""
        leverages, traces = np.zeros((len(batch), self.fold.n_test)), np.empty((len(batch), 2))
        tables = self._products, self.gram.scored_columns
        kernels.leverages(*tables, self._widest, *batch.packed, leverages, traces)
        return leverages, traces


def _least_room(traces: Floats, cutoff: float) -> Floats:
    """Of one less a row's leverage: without the row, the condition number is up to 1 / that as large."""
    return np.maximum(traces[:, 0] * cutoff**2 / 0.9, 1e-6 + 2e-8 * traces[:, 1])
