"""Running a task for each subset and fold."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from searchfs.arrays import Floats
from searchfs.core.batch import Batch, Subset
from searchfs.core.objective import Failures, Filling, Objective

Task = Callable[[Subset, int], float]


def attempt(task: Task, columns: Subset, fold: int) -> float | Exception:
    """A finite loss, or the reason why there is none."""
    try:
        loss = float(task(columns, fold))
    except Exception as error:
        return error
    return loss if math.isfinite(loss) else ValueError(f"The loss is {loss} on fold {fold}.")


class Workers(Objective):
    """The objective that calls ``task(columns, fold)`` for each cell. Use it in a ``with`` block."""

    def __init__(self, task: Task, n_folds: int, n_jobs: int | None, failures: Failures) -> None:
        self._task, self.n_folds, self._n_jobs, self.failures = task, n_folds, n_jobs, failures

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        for row, columns in enumerate(batch):
            for place in np.flatnonzero(np.isnan(losses[row])).tolist():
                outcome = attempt(self._task, columns, folds[place])
                if isinstance(outcome, Exception):
                    self.failures.add(columns, outcome)
                    losses[row] = np.inf
                    break
                losses[row, place] = outcome
                if np.isnan(losses[row]).any():
                    yield row
            yield row + 1
