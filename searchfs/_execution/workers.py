"""Running a task for each subset and fold."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Failures, Filling, Objective
from searchfs._evaluation.attempt import Action, Task, attempt, undefined_cell
from searchfs._execution.backends import is_parallel
from searchfs._execution.pool import Job, Pool
from searchfs._utils.arrays import Floats
from searchfs._utils.thread_limits import one_thread


class Workers(Objective):
    """The objective that calls ``task(columns, fold)`` for each cell. Use it in a ``with`` block.

    Wherever the cells run, rows are completed one at a time and in order, and a failed row's cause is that
    of its first failed fold.

    Attributes
    ----------
    undefined : dict
        The fold and the loss of each subset that failed because that loss was NaN or infinite.
    """

    def __init__(self, task: Task, n_folds: int, n_jobs: int | None, failures: Failures) -> None:
        self.n_folds, self.failures = n_folds, failures
        self.undefined: dict[Subset, tuple[int, float]] = {}
        self._attempt: Callable[..., Any] = partial(attempt, task)
        self._pool = Pool(self._attempt, n_jobs) if is_parallel(n_jobs) else None
        if self._pool:
            self._attempt = self._pool.call_here

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._pool:
            self._pool.close()

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        with self._thread_limit():
            yield from self._fill_here(batch, folds, losses)

    def on_each_fold(self, action: Action, columns: Subset, between_fits: Callable[[], None]) -> list[Any]:
        """``action(task, columns, fold)`` for every fold. Raises the error of the first that fails."""
        jobs, outcomes = ((fold, (columns, fold, action)) for fold in range(self.n_folds)), dict[int, Any]()
        here = ([(fold, self._attempt(*cell))] for fold, cell in jobs)
        with (
            self._thread_limit(),
            closing(self._pool.run(jobs, self.n_folds) if self._pool else here) as arrivals,
        ):
            for arrived in arrivals:
                outcomes.update(arrived)
                if len(outcomes) < self.n_folds:
                    between_fits()
        values = [outcomes[fold] for fold in range(self.n_folds)]
        if errors := [value for value in values if isinstance(value, Exception)]:
            raise errors[0]
        return values

    def _thread_limit(self) -> AbstractContextManager[None]:
        """Here as in the workers, so that a loss does not depend on where it was computed."""
        return one_thread() if self._pool else nullcontext()

    def _fail(self, columns: Subset, error: Exception, losses: Floats) -> None:
        self.failures.add(columns, error)
        losses[:] = np.inf
        if cell := undefined_cell(error):
            self.undefined.setdefault(columns, cell)

    def _fill_here(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        pool, n_left = self._pool, int(np.isnan(losses).sum()) if self._pool else 0
        for row, columns in enumerate(batch):
            places = [place for place, loss in enumerate(losses[row].tolist()) if math.isnan(loss)]
            for place in places:
                if pool and pool.is_worth_using(n_left):
                    yield from self._fill_shared(pool, batch, folds, losses, row)
                    return
                outcome, n_left = self._attempt(columns, folds[place]), n_left - 1
                if isinstance(outcome, Exception):
                    self._fail(columns, outcome, losses[row])
                    break
                losses[row, place] = outcome
                if place != places[-1]:
                    yield row
            yield row + 1

    def _fill_shared(
        self, pool: Pool, batch: Batch, folds: Sequence[int], losses: Floats, done: int
    ) -> Filling:
        missing = np.isnan(losses)
        first_errors: dict[int, tuple[int, Exception]] = {}

        def jobs(start: int) -> Iterator[Job]:
            for row in range(start, len(batch)):
                columns = batch[row]
                for place in missing[row].nonzero()[0].tolist():
                    if row not in first_errors:
                        yield (row, place), (columns, folds[place])

        with closing(pool.run(jobs(done), int(missing.sum()))) as arrivals:
            for outcomes in arrivals:
                for (row, place), outcome in outcomes:
                    if row < done:
                        continue
                    if not isinstance(outcome, Exception):
                        losses[row, place] = outcome
                    elif row not in first_errors or place < first_errors[row][0]:
                        first_errors[row] = place, outcome
                yield done
                while done < len(batch):
                    end, error = first_errors.get(done, (None, None))
                    if math.isnan(losses[done, :end].sum()):
                        break
                    if error is not None:
                        self._fail(batch[done], error, losses[done])
                    done += 1
                    yield done
