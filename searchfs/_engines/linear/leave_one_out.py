"""Leave-one-out in closed form: a row's residual, divided by one less its leverage."""

import numpy as np

from searchfs._core.batch import Batch
from searchfs._engines.base import Takes
from searchfs._engines.linear import kernels
from searchfs._engines.linear.engine import LeastSquares
from searchfs._utils.arrays import Floats


class LeastSquaresLeaveOneOut(LeastSquares):
    takes = Takes()

    def seconds(self, batch: Batch, size: int) -> float:
        n_new_rows = 1 if batch.base else size / 2
        return super().seconds(batch, size) + 1e-10 * n_new_rows * size * self.fold.n_test

    def respond(self, batch: Batch) -> Floats:
        fold = self.fold
        leverages, traces = self._leverages(batch)
        if fold.weights is None:
            room = np.subtract(1 - self._has_intercept / fold.n_train, leverages, out=leverages)
        else:
            room = 1 - fold.weights * (leverages + self._has_intercept / fold.weights.sum())
        # Without a row, the condition number is at most 1 / room times as large.
        least_room = np.maximum(traces[:, :1] * self._cutoff**2 / 0.9, 1e-6 + 2e-8 * traces[:, 1:])
        room[~(room > least_room)] = np.nan
        predictions = self._solve(batch)
        predictions -= fold.y_test - self._means[-1]
        predictions /= room
        predictions += fold.y_test
        return predictions

    def _leverages(self, batch: Batch) -> tuple[Floats, Floats]:
        """As ``kernels.leverages`` gives them. All removals follow from one inverse."""
        base, flips, offsets = batch.packed
        if self._uses_inverse(batch) and self._is_well_conditioned(batch.base):
            inverse, scored = np.linalg.inv(self._gram[np.ix_(base, base)]), self._scored[base]
            solved, places = inverse @ scored, np.searchsorted(base, flips)
            own, inverse_own = self._diagonal[base], inverse.diagonal()
            of_base = np.einsum("ij,ij->j", solved, scored)
            traces = np.array([[own.sum() * inverse_own.sum(), own @ inverse_own]])
            return of_base - solved[places] ** 2 / inverse_own[places, np.newaxis], traces
        leverages, traces = np.zeros((len(batch), self.fold.n_test)), np.empty((len(batch), 2))
        tables = self._gram, self._train, self._diagonal, self._scored
        kernels.leverages(*tables, self._widest, base, flips, offsets, leverages, traces)
        return leverages, traces
