"""AIC and BIC, from the training loss and the number of parameters."""

import math
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from searchfs._core.batch import Batch
from searchfs._core.objective import Filling, Layer, Objective
from searchfs._evaluation.prepared import PreparedFold
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter
from searchfs._utils.arrays import Floats


def criterion_values(problem: Problem, training_losses: Floats, n_columns: Floats) -> Floats:
    """From mean squared errors (Gaussian likelihood) or log losses, counting an intercept."""
    n_rows = problem.table.n_rows
    if problem.classes is None:
        variances = np.maximum(training_losses, np.finfo(float).tiny)
        deviances, n_equations = n_rows * (np.log(2 * np.pi * variances) + 1), 1
    else:
        deviances, n_equations = 2 * n_rows * training_losses, len(problem.classes) - 1
    price = 2 if problem.criterion == "aic" else math.log(n_rows)
    values: Floats = deviances + price * n_equations * (n_columns + 1)
    return values


def _n_model_inputs(fitted: Any, n_columns: int) -> int:
    while isinstance(fitted, Pipeline):
        fitted = fitted.steps[-1][1]
    return int(getattr(fitted, "n_features_in_", n_columns))


class Penalised(Layer):
    """An information criterion in place of the training loss. It counts the columns that reach the model."""

    def __init__(self, inner: Objective, fitter: Fitter, prepared: PreparedFold | None) -> None:
        super().__init__(inner)
        self._fitter, self._prepared = fitter, prepared

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        raw, n_done = np.full_like(losses, np.nan), 0
        with closing(self.inner.fill(batch, folds, raw)) as filling:
            for done in filling:
                rows = slice(n_done, done)
                n_columns = np.array(self._n_columns(batch[rows], raw[rows, 0]), np.float64)
                losses[rows, 0] = criterion_values(self._fitter.problem, raw[rows, 0], n_columns)
                n_done = done
                yield done

    def _n_columns(self, batch: Batch, losses: Floats) -> list[int]:
        if self._prepared:
            return self._prepared.to_outputs(batch).sizes
        problem = self._fitter.problem
        if problem.make is None and not isinstance(problem.estimator, Pipeline):
            return batch.sizes
        return [
            _n_model_inputs(self._fitter.fit(columns, 0)[0], len(columns)) if math.isfinite(loss) else 0
            for columns, loss in zip(batch, losses, strict=True)
        ]
