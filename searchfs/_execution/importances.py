"""The real estimator's importances, fitted by the workers."""

from collections.abc import Callable, Sequence

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective
from searchfs._evaluation.refit import Fitter
from searchfs._execution.workers import Workers
from searchfs._utils.arrays import Floats


class WithImportances(Layer):
    """Adds the real estimator's importances, averaged over the folds' training rows."""

    def __init__(self, inner: Objective, real: Workers) -> None:
        super().__init__(inner)
        self._real = real

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        return self.inner.fill(batch, folds, losses)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        try:
            mean: Floats = np.mean(self._real.on_each_fold(Fitter.importances, columns, between_fits), axis=0)
        except Exception as error:
            self.failures.add(columns, error)
            return None
        return mean
