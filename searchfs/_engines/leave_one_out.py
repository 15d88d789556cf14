"""Leave-one-out with one engine for all folds, which gives each row's output from the other rows."""

from collections.abc import Sequence

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.objective import Filling, Objective
from searchfs._engines import accelerated
from searchfs._engines.base import Engine
from searchfs._evaluation.problem import Problem
from searchfs._metrics import batched as metrics
from searchfs._utils.arrays import Array, Floats

# On a fold of one row, these give a function of what they would average.
ROW_WISE_FORMS = (
    metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.mean_absolute_error,
    metrics.accuracy, metrics.error_rate, metrics.log_loss, metrics.brier_score,
)  # fmt: skip


def is_leave_one_out(problem: Problem) -> bool:
    """Whether each fold scores one row and trains on all the others in order, by a metric for single rows."""
    n_rows = problem.table.n_rows
    if len(problem.folds) != n_rows or problem.metric.form not in ROW_WISE_FORMS:
        return False
    places = np.arange(n_rows - 1)
    return all(
        len(test) == 1 and np.array_equal(train, places + (places >= test[0]))
        for train, test in problem.folds
    )


class _EachRow(metrics.Truth):
    def mean(self, values: Array) -> Floats:
        return np.asarray(values, np.float64)


class LeaveOneOut(accelerated.EngineLayer):
    """A row whose output is NaN is left to ``inner``, on its own fold."""

    def __init__(self, inner: Objective, engine: Engine) -> None:
        super().__init__(inner, [engine])
        if self.exact and not inner.exact:
            self.exact, self.nearly_exact = False, True
        problem, truth = engine.fold.problem, engine.fold.scorer.truth
        self._metric, self._truth = problem.metric, _EachRow(truth.y, truth.weights, truth.n_classes)
        self._rows = np.concatenate([test for _, test in problem.folds])
        self._latest: tuple[tuple[object, ...], Floats] = (), np.empty(0)

    def seconds(self, batch: Batch) -> float:
        """A rough cost for one of the batch's subsets on one fold."""
        return super().seconds(batch) / self.n_folds

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        length = max(int(accelerated.PIECE_SECONDS / super().seconds(batch)), 1)
        rows = self._rows if folds == range(self.n_folds) else self._rows[list(folds)]
        for start in range(0, len(batch), length):
            piece, block = batch[start : start + length], losses[start : start + length]
            if (missing := np.isnan(block)).any():
                np.copyto(block, self._row_losses(piece).take(rows, axis=1), where=missing)
            yield from self._fill_rest(piece, folds, block, start)

    def _row_losses(self, batch: Batch) -> Floats:
        # A race asks for the same finalists on one fold after another.
        if self._latest[0] != (key := (batch.base, *batch.flips)):
            outputs = self._first.respond(batch)
            assert self._metric.form is not None
            losses = self._metric.sign * self._metric.form(self._truth, outputs)
            losses[np.isnan(outputs if outputs.ndim == 2 else outputs[:, :, 0])] = np.nan
            self._latest = key, losses
        return self._latest[1]
