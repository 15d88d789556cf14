"""What a strategy holds: the way to have subsets scored."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator

from searchfs._core import enumeration
from searchfs._core.archive import EMPTY, Archive
from searchfs._core.batch import Batch, Subset
from searchfs._core.evaluation_loop import EvaluationLoop
from searchfs._core.history import Status
from searchfs._core.objective import Objective, Sweep
from searchfs._core.pareto import winner
from searchfs._core.space import Space
from searchfs._utils.arrays import Floats, Ints
from searchfs.stop import Criterion, Turn

Subsets = Iterable[Iterable[int]]

STALL_CALLS = 1_000
LONGEST_LISTING = 2**17
LONGEST_SWEEP = 2**33


class StopSearch(BaseException):
    """Ends a strategy's turn. Not an ``Exception``, so that foreign ``except`` clauses let it through."""


class Run:
    """One search, as a strategy sees it. A subset is a sorted tuple from ``range(space.n_features)``.

    Attributes
    ----------
    space : Space
        The bounds, and the moves ``sample``, ``neighbour``, ``crossover`` and ``repair``.
    archive : Archive
        What was tried: ``subset in archive``, ``best``, ``front()``, ``by_size()``.
    rng : numpy.random.Generator
        The only source of chance that a strategy may use.
    starts : list of subsets
        Where to begin: the front of earlier strategies, then what the warm starts suggested.
    given : list of subsets
        Those of ``starts`` that were chosen as subsets, and not merely cut from a ranking.
    racing : bool
        Whether ``race`` and ``best_of`` drop poor candidates early.
    cost : float or None
        An engine's rough seconds for one evaluation, from counts. None when each is a real fit.
    """

    def __init__(
        self,
        space: Space,
        objective: Objective,
        rng: Generator,
        *,
        callbacks: Sequence[Callable[["Run"], object]] = (),
        started: float | None = None,
    ) -> None:
        self.space, self.rng, self.cost = space, rng, objective.cost
        self.archive = Archive(space, objective.n_folds)
        self.starts: list[Subset] = []
        self.given: list[Subset] = []
        self.racing, self.n_folds = False, objective.n_folds
        self.n_proposals = 0
        self.on_work: Callable[[Run], object] = lambda run: None
        self._objective, self._callbacks = objective, callbacks
        self._loop = EvaluationLoop(space, objective, self.archive, self._between_fits)
        self._started = time.perf_counter() if started is None else started
        self.begin_turn(Criterion())

    def begin_turn(self, stop: Criterion, turns_left: int = 1, planned_evals: int | None = None) -> None:
        """Hand the run to the next strategy. The core calls this; a strategy does not."""
        self.turn = Turn(self.n_evals, self.n_proposals, self.elapsed if self.n_evals else 0.0, turns_left)
        self._stop, self._planned_evals, self._idle_calls = stop, planned_evals, 0
        self.stop_reason = stop.reason(self) if self.n_evals else None

    @property
    def n_evals(self) -> int:
        """Distinct subsets scored so far."""
        return len(self.archive)

    @property
    def elapsed(self) -> float:
        """Seconds since the search began."""
        return time.perf_counter() - self._started

    @property
    def evals_left(self) -> float:
        """How many new subsets this strategy may still have scored; ``inf`` if no count limits it."""
        return min(self._stop.evals_left(self), self._stop.proposals_left(self))

    @property
    def has_budget(self) -> bool:
        """Whether a stop criterion applies."""
        return type(self._stop) is not Criterion

    @property
    def progress(self) -> float:
        """From 0 to 1 over this strategy's turn."""
        planned = (self.n_evals - self.turn.n_evals) / self._planned_evals if self._planned_evals else 0.0
        return min(max(self._stop.progress(self) or 0.0, planned), 1.0)

    @property
    def relevance(self) -> Floats | None:
        """From 0 to 1 for each feature, by the warm starts; None without any."""
        return self.space.relevance

    @property
    def exhausted(self) -> bool:
        """Whether every allowed subset has been tried."""
        archive, total = self.archive, self.space.n_subsets
        return len(archive) >= total and archive.n_listed_allowed() + archive.n_unlisted >= total

    @property
    def can_sweep(self) -> bool:
        """Whether ``evaluate_all`` would take well under a microsecond a subset."""
        return self.space.n_subsets <= min(LONGEST_SWEEP, self.evals_left) and self._sweep is not None

    @cached_property
    def _sweep(self) -> Sweep | None:
        space = self.space
        if any(len(columns) > 1 for columns in space.members):
            return None
        return self._objective.sweeper(space.columns(tuple(range(space.n_features))))

    def evaluate(self, subsets: Subsets) -> Floats:
        """The loss of each subset, on all folds; ``inf`` for a failed or empty one. Repeats are free."""
        return self.archive.losses(self._submit(self._as_batch(subsets)))

    def evaluate_masks(self, matrix: Any) -> Floats:
        """``evaluate`` for a subsets x features matrix of booleans, or of 0 and 1."""
        masks = np.asarray(matrix)
        if masks.ndim != 2 or masks.shape[1] != self.space.n_features or not np.isin(masks, (0, 1)).all():
            raise ValueError(
                f"evaluate_masks takes booleans of shape (subsets, {self.space.n_features}); "
                f"got {masks.dtype} of shape {masks.shape}."
            )
        return self.evaluate(Batch([tuple(mask.nonzero()[0].tolist()) for mask in masks]))

    def additions(self, subset: Iterable[int]) -> Floats:
        """The losses of ``space.additions(subset)``: one for each absent feature, in order."""
        return self.evaluate(self.space.additions(self.space.checked(subset)))

    def removals(self, subset: Iterable[int]) -> Floats:
        """The losses of ``space.removals(subset)``: one for each present feature, in order."""
        return self.evaluate(self.space.removals(self.space.checked(subset)))

    def best_of(self, subsets: Subsets) -> Subset:
        """The lowest loss; among ties the smaller subset, then the earlier. It races if racing is on."""
        batch = self._as_batch(subsets)
        if not len(batch):
            raise ValueError("best_of takes at least one subset; got none.")
        rows = self._submit(batch, race=self.racing)
        sizes = self.archive.history.sizes[rows] if self.n_evals else np.zeros(len(rows))
        return batch[winner(self.archive.losses(rows), sizes)]

    def race(self, subsets: Subsets) -> tuple[list[Subset], Floats]:
        """The subsets that stay closest to the front fold after fold, and their losses on all folds.

        With racing off, all of them survive.
        """
        batch = self._as_batch(subsets)
        rows = self._submit(batch, race=self.racing, against_front=True)
        places = np.arange(len(rows))
        if self.racing and self.n_evals:
            places = places[(rows == EMPTY) | (self.archive.history.status[rows] != Status.RACED)]
        return list(batch.take(places.tolist())), self.archive.losses(rows[places])

    def importances(self, subset: Iterable[int]) -> Floats:
        """How much the model relies on each feature of ``subset``, judged on training rows.

        Where there is no model, it is the loss without that feature.
        """
        subset = self.space.checked(subset)
        self._raise_if_stopped()
        columns = self.space.columns(subset)
        values = self._objective.importances(columns, self._between_fits)
        if values is None:
            return self.removals(subset)
        of_column = dict(zip(columns, values.tolist(), strict=True))
        return np.array([sum(of_column[column] for column in self.space.members[one]) for one in subset])

    def evaluate_all(self) -> None:
        """Score every allowed subset. Of very many, the archive keeps only those that set a record."""
        archive = self.archive
        is_huge = min(self.space.n_subsets, self.evals_left) > LONGEST_LISTING
        if is_huge and self.can_sweep and self._sweep:
            for n_swept, nominees in enumeration.swept(self.space, self._sweep):
                self._raise_if_stopped()
                self._skip(n_swept - len(nominees))
                self._submit(nominees)
            # The sweep has counted again what an earlier strategy had tried.
            archive.n_unlisted = self.space.n_subsets - archive.n_listed_allowed()
            return
        records, is_first = enumeration.Records(), not self.n_evals
        for batch in enumeration.batches_by_size(self.space):
            self._idle_calls = 0
            if not is_huge:
                self._submit(batch)
                continue
            self._raise_if_stopped()
            batch = batch if is_first else Batch([subset for subset in batch if subset not in archive])
            batch = batch[: int(min(len(batch), self.evals_left))]
            self._loop.score_keeping_records(batch, records)
            self.n_proposals += len(batch)
            self._end_batch()

    def _skip(self, count: int) -> None:
        self._idle_calls = 0
        self.n_proposals += count
        self.archive.n_unlisted += count

    def _as_batch(self, subsets: Subsets) -> Batch:
        return subsets if isinstance(subsets, Batch) else Batch(list(map(self.space.checked, subsets)))

    def _raise_if_stopped(self) -> None:
        if self.stop_reason:
            raise StopSearch(self.stop_reason)

    def _submit(self, batch: Batch, race: bool = False, against_front: bool = False) -> Ints:
        """Score a batch within the budget, and return each subset's row in the archive."""
        self._raise_if_stopped()
        affordable = batch[: int(min(len(batch), self._stop.proposals_left(self)))]
        try:
            rows, new = self.archive.admit(affordable, self._stop.evals_left(self))
            self.n_proposals += len(rows)
            if race:
                self._loop.race(batch, rows, against_front)
            else:
                self._loop.score(batch, rows, new)
        finally:
            self.archive.drop_unscored()
        self._idle_calls = 0 if new else self._idle_calls + 1
        self._end_batch()
        if len(rows) < len(batch):
            raise StopSearch(self.stop_reason)
        return rows

    def _end_batch(self) -> None:
        for callback in self._callbacks:
            callback(self)
        self.stop_reason = self._stop.reason(self) or ("stalled" if self._idle_calls >= STALL_CALLS else None)

    def _between_fits(self) -> None:
        self.on_work(self)
        if self._stop.out_of_time(self):
            self.stop_reason = self._stop.reason(self)
            raise StopSearch(self.stop_reason)
