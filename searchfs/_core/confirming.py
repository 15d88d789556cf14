"""Replacing the estimates that would be reported by the real estimator's losses."""

from collections.abc import Collection

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.history import Status
from searchfs._core.objective import Objective
from searchfs._core.run import Run
from searchfs._utils.arrays import Ints

# The sizes off the front are confirmed too if all sizes are few, or a quick model's search dwarfs them.
FEW_SIZES = 12
QUICK_SECONDS, EVALS_FOR_ONE_MORE, MOST_OFF_FRONT = 1e-3, 40, 50
MOST_RUNNERS_UP = 10


def exact_answers(run: Run, real: Objective, only_best: bool, wanted_sizes: Collection[int]) -> Ints:
    """The archive's best row of each size, wherever that is exact or can be made so."""
    archive, history = run.archive, run.archive.history
    records = archive.record_rows()
    rows = records[np.argsort(history.losses[records], kind="stable")]
    needed = np.isin(rows, rows[:1] if only_best else archive.front_rows())
    affordable = min(run.n_evals / EVALS_FOR_ONE_MORE, MOST_OFF_FRONT) * ((run.cost or 0) < QUICK_SECONDS)
    if only_best or (len(rows) > FEW_SIZES and np.count_nonzero(~needed) > affordable):
        rows = rows[needed | np.isin(history.sizes[rows] + run.space.n_fixed, list(wanted_sizes))]
    for _ in range(1 + MOST_RUNNERS_UP):
        rows = rows[history.status[rows] == Status.ESTIMATED]
        if not len(rows):
            break
        _confirm(run, real, rows)
        rows = _runners_up(run, history.sizes[rows[history.status[rows] == Status.FAILED]].tolist())
        records = np.concatenate([records, rows])
    exact: Ints = records[history.status[records] == Status.EXACT]
    return exact.take(np.argsort(history.sizes[exact]))


def _confirm(run: Run, real: Objective, rows: Ints) -> None:
    history = run.archive.history
    batch = run.space.to_columns(Batch([history.subset(row) for row in rows.tolist()]))
    losses, n_done = np.full((len(rows), run.n_folds), np.nan), 0
    # Row by row, so that an interrupt keeps what has been confirmed.
    for done in real.fill(batch, range(run.n_folds), losses):
        history.write(rows[n_done:done], losses[n_done:done], Status.EXACT)
        n_done = done


def _runners_up(run: Run, sizes: list[int]) -> Ints:
    """The best estimate left at each of these sizes, whose best the real estimator could not fit."""
    history = run.archive.history
    is_left = history.status[: len(history)] == Status.ESTIMATED
    rivals = (np.flatnonzero(is_left & (history.sizes[: len(history)] == size)) for size in sizes)
    return np.array([rows[history.losses[rows].argmin()] for rows in rivals if len(rows)], np.intp)
