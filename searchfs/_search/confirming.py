"""Having the real estimator score the subsets that will be reported, where an engine only estimated."""

import math
import time
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.history import Status
from searchfs._core.objective import Objective
from searchfs._core.run import Run, SearchState
from searchfs._utils.arrays import Floats, Ints

# The sizes off the front are confirmed too if all sizes are few, or a quick model's search dwarfs them.
FEW_SIZES = 12
QUICK_SECONDS, EVALS_FOR_ONE_MORE, MOST_OFF_FRONT = 1e-3, 40, 50
MOST_RUNNERS_UP = 10
# Of a time limit: the most that confirming may take, and the shares after which its speed is measured.
MOST_RESERVED, MEASURED_AFTER = 0.5, (0.0, 0.25)
SAFETY_FACTOR = 1.25


class Confirmer:
    """``losses`` has the real estimator's fold losses, by the archive's row. The history stays as it is."""

    def __init__(self, state: SearchState, real: Objective) -> None:
        self._state, self._archive, self._real = state, state.loop.archive, real
        self.losses: dict[int, Floats] = {}
        self._time_limit, self._seconds_each, self._n_measured = math.inf, 0.0, 0

    def reserve_time(self, run: Run) -> None:
        """A callback that keeps enough of a time limit for the front as it stands."""
        self._time_limit = limit = run.time_limit
        if limit == math.inf or not len(front := self._unconfirmed(self._archive.front_rows())):
            return
        if self._n_measured < sum(run.elapsed >= share * limit for share in MEASURED_AFTER):
            before = time.perf_counter()
            self.confirm(front[-1:])
            self._seconds_each, self._n_measured = time.perf_counter() - before, self._n_measured + 1
            front = front[:-1]
        # The chosen subset may lie behind the front.
        needed = SAFETY_FACTOR * self._seconds_each * (len(front) + 1)
        self._state.reserved_seconds = min(needed, MOST_RESERVED * limit)

    def confirm_answers(self, wanted: Iterable[int], only_wanted: bool = False) -> None:
        """The best and the ``wanted`` rows; then, as time allows, the front and the sizes off it."""
        state, front = self._state, self._archive.front_rows()
        deadline = max(state.started + self._time_limit, time.perf_counter() + state.reserved_seconds)
        first = np.array([*front[-1:], *wanted], np.intp)
        rest = front[:0] if only_wanted else np.concatenate([_coarse_to_fine(front), self._off_front(front)])
        n_required, rows = (
            len(self._unconfirmed(first)),
            np.concatenate([first, self._affordable(first, rest)]),
        )
        for _ in range(1 + MOST_RUNNERS_UP):
            rows = self._unconfirmed(rows)
            self.confirm(rows, deadline, n_required)
            failed = [row for row in rows.tolist() if math.isinf(self.losses.get(row, [0])[0])]
            rows = self._runners_up(failed)
            n_required = int(all(math.isinf(losses[0]) for losses in self.losses.values()))

    def confirm(self, rows: Ints, deadline: float = math.inf, n_required: int = 0) -> None:
        """Score ``rows`` in order, and after the first ``n_required``, only until the deadline."""
        if not len(rows) or (not n_required and time.perf_counter() > deadline):
            return
        batch = self._state.loop.space.to_columns(Batch(list(map(self._archive.subset, rows.tolist()))))
        losses, n_done = np.full((len(rows), self._real.n_folds), np.nan), 0
        with closing(self._real.fill(batch, range(self._real.n_folds), losses)) as filling:
            # Row by row, so that an interrupt keeps what has been confirmed.
            for done in filling:
                self.losses.update(zip(rows[n_done:done].tolist(), losses[n_done:done], strict=True))
                n_done = done
                if done >= n_required and time.perf_counter() > deadline:
                    return

    def _affordable(self, first: Ints, rest: Ints) -> Ints:
        """As many of the ``rest`` as a default budget leaves room for."""
        loop, limit = self._state.loop, self._state.confirming_cost
        if math.isinf(limit):
            return rest
        rows = self._unconfirmed(np.concatenate([first, rest]))
        subsets = (loop.space.columns(self._archive.subset(row)) for row in rows.tolist())
        return rows[np.cumsum([loop.objective.refit_cost(columns) or 0.0 for columns in subsets]) <= limit]

    def _unconfirmed(self, rows: Ints) -> Ints:
        estimated = rows[self._archive.history.status[rows] == Status.ESTIMATED].tolist()
        return np.array([row for row in dict.fromkeys(estimated) if row not in self.losses], np.intp)

    def _off_front(self, front: Ints) -> Ints:
        records = self._archive.size_rows()
        rows = records[~np.isin(records, front)]
        objective = self._state.loop.objective
        is_quick = (objective.cost or 0) < QUICK_SECONDS
        affordable = min(len(self._archive) / EVALS_FOR_ONE_MORE, MOST_OFF_FRONT) * is_quick
        return (
            rows
            if objective.nearly_exact or len(records) <= FEW_SIZES or len(rows) <= affordable
            else rows[:0]
        )

    def _runners_up(self, failed: list[int]) -> Ints:
        """The best estimate left at the size of each row that the real estimator could not fit."""
        history, best = self._archive.history, []
        for size in history.sizes[failed].tolist():
            is_rival = (history.sizes == size) & history.feasible
            rivals = self._unconfirmed(np.flatnonzero(is_rival[: len(history)]))
            best += [rivals[history.losses[rivals].argmin()]] if len(rivals) else []
        return np.array(best, np.intp)


def _coarse_to_fine(rows: Ints) -> Ints:
    """In an order whose every beginning is spread over them all: 0, 4, 2, 6, 1, 3, 5, 7."""
    places = np.arange(len(rows))
    return rows[np.argsort(-np.where(places, places & -places, len(rows)), kind="stable")]
