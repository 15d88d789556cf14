"""The real estimator's importances, fitted by the workers."""

from collections.abc import Callable, Sequence

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective
from searchfs._evaluation.refit import Fitter
from searchfs._execution.workers import Workers
from searchfs._utils.arrays import Floats


class WithImportances(Layer):
    """Adds the real estimator's importances, averaged over the folds' training rows.

    The latest fits for importances also give that subset's losses.
    """

    def __init__(self, inner: Objective, real: Workers) -> None:
        super().__init__(inner)
        self._real = real
        self._latest: tuple[Subset, Floats] | None = None

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        if self._latest is not None and len(batch) and batch[-1] == self._latest[0]:
            np.copyto(losses[-1], self._latest[1][list(folds)], where=np.isnan(losses[-1]))
        return self.inner.fill(batch, folds, losses)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        try:
            values, losses = zip(
                *self._real.on_each_fold(Fitter.importances, columns, between_fits), strict=True
            )
        except Exception as error:
            self.failures.add(columns, error)
            return None
        self._latest = (columns, np.array(losses)) if np.isfinite(losses).all() else None
        return np.asarray(np.mean(values, axis=0))
