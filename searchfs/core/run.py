"""What a strategy holds: the way to have subsets scored."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.random import Generator

from searchfs.arrays import Floats, Ints
from searchfs.core import enumeration, racing
from searchfs.core.archive import EMPTY, Archive
from searchfs.core.batch import Batch, Subset
from searchfs.core.ledger import Status
from searchfs.core.objective import Objective
from searchfs.core.pareto import winner
from searchfs.core.space import Space
from searchfs.stop import Criterion, Turn

Subsets = Iterable[Iterable[int]]

STALL_CALLS = 1_000
FAILURES_BEFORE_DOUBT = 10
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
        self._status = Status.EXACT if objective.exact else Status.ESTIMATED
        self._started = time.perf_counter() if started is None else started
        self._doubted = self._has_raced = False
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
        if self.n_evals < self.space.n_subsets:
            return False
        return self._n_listed_allowed() + self.archive.n_unlisted >= self.space.n_subsets

    @property
    def can_sweep(self) -> bool:
        """Whether ``evaluate_all`` would take well under a microsecond a subset."""
        space = self.space
        fits = space.n_subsets <= min(LONGEST_SWEEP, self.evals_left)
        return fits and all(len(one) == 1 for one in space.members) and self._objective.sweep is not None

    def evaluate(self, subsets: Subsets) -> Floats:
        """The loss of each subset, on all folds; ``inf`` for a failed or empty one. Repeats are free."""
        return self.archive.losses(self._play(self._as_batch(subsets), race=False))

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
        """The subset with the lowest loss; among ties the smaller, then the earlier. Races if racing is on."""
        batch = self._as_batch(subsets)
        if not len(batch):
            raise ValueError("best_of takes at least one subset; got none.")
        rows = self._play(batch, race=self.racing)
        sizes = self.archive.ledger.sizes[rows] if self.n_evals else np.zeros(len(rows))
        return batch[winner(self.archive.losses(rows), sizes)]

    def race(self, subsets: Subsets) -> tuple[list[Subset], Floats]:
        """The subsets that stay closest to the front fold after fold, and their losses on all folds.

        With racing off, all of them survive.
        """
        batch = self._as_batch(subsets)
        rows = self._play(batch, race=self.racing, against_front=True)
        places = np.arange(len(rows))
        if self.racing and self.n_evals:
            places = places[(rows == EMPTY) | (self.archive.ledger.status[rows] != Status.RACED)]
        return list(batch.take(places.tolist())), self.archive.losses(rows[places])

    def importances(self, subset: Iterable[int]) -> Floats:
        """How much the model relies on each feature of ``subset``, judged on training rows.

        Where there is no model, it is the loss without that feature.
        """
        subset = self.space.checked(subset)
        self._raise_if_stopped()
        columns = self.space.columns(subset)
        values = self._objective.importances(columns)
        if values is None:
            return self.removals(subset)
        of_column = dict(zip(columns, values.tolist(), strict=True))
        return np.array([sum(of_column[column] for column in self.space.members[one]) for one in subset])

    def evaluate_all(self) -> None:
        """Score every allowed subset. Of very many, the archive keeps only those that set a record."""
        if min(self.space.n_subsets, self.evals_left) <= LONGEST_LISTING:
            for batch in enumeration.batches_by_size(self.space, 4096):
                self._idle_calls = 0
                self._play(batch, race=False)
            return
        sweep = self._objective.sweep if self.can_sweep else None
        for n_scored, records in enumeration.swept(self.space, sweep) if sweep else self._streamed():
            self._idle_calls = 0
            self.n_proposals += n_scored - len(records)
            self.archive.n_unlisted += n_scored - len(records)
            self._play(records, race=False)
        self.archive.n_unlisted = self.space.n_subsets - self._n_listed_allowed()

    def _streamed(self) -> Iterator[tuple[int, Batch]]:
        """As ``enumeration.swept``, for any objective."""
        had_entries = self.n_evals > 0
        records, folds = enumeration.Records(), range(self.n_folds)
        for batch in enumeration.batches_by_size(self.space, 4096):
            self._raise_if_stopped()
            if had_entries:
                batch = Batch([subset for subset in batch if subset not in self.archive])
            batch = batch[: int(min(len(batch), self.evals_left))]
            losses, n_done = np.full((len(batch), len(folds)), np.nan), 0
            with closing(self._objective.fill(self.space.to_columns(batch), folds, losses)) as filling:
                for done in filling:
                    if done > n_done:
                        scored = batch[n_done:done]
                        places = records.broken_by(losses[n_done:done].mean(axis=1), np.array(scored.sizes))
                        yield len(scored), scored.take(places)
                        n_done = done
                    self._doubt_if_all_fail()
                    self._between_fits()

    def _n_listed_allowed(self) -> int:
        ledger = self.archive.ledger
        sizes = ledger.sizes[: len(ledger)]
        return int(np.count_nonzero((sizes >= self.space.min_size) & (sizes <= self.space.max_size)))

    def _as_batch(self, subsets: Subsets) -> Batch:
        return subsets if isinstance(subsets, Batch) else Batch(list(map(self.space.checked, subsets)))

    def _raise_if_stopped(self) -> None:
        if self.stop_reason:
            raise StopSearch(self.stop_reason)

    def _play(self, batch: Batch, race: bool, against_front: bool = False) -> Ints:
        """Score a batch within the budget, and return each subset's row in the archive."""
        self._raise_if_stopped()
        n_before = self.n_evals
        affordable = batch[: int(min(len(batch), self._stop.proposals_left(self)))]
        try:
            rows, places = self.archive.admit(affordable, self._stop.evals_left(self))
            self.n_proposals += len(rows)
            if self._has_raced or race:
                places = self._unfinished(rows)
            if race:
                self._race(batch, rows, places, against_front)
            elif places:
                self._score(batch, rows, places, self.n_folds)
        finally:
            self.archive.drop_unscored()
        self._idle_calls = 0 if self.n_evals > n_before else self._idle_calls + 1
        for callback in self._callbacks:
            callback(self)
        self.stop_reason = self._stop.reason(self) or ("stalled" if self._idle_calls >= STALL_CALLS else None)
        if len(rows) < len(batch):
            raise StopSearch(self.stop_reason)
        return rows

    def _unfinished(self, rows: Ints) -> list[int]:
        """The first place of each subset that is new or was raced out."""
        _, places = np.unique(rows, return_index=True)
        places = np.sort(places[rows[places] != EMPTY])
        unfinished: list[int] = places[self.archive.ledger.status[rows[places]] == Status.RACED].tolist()
        return unfinished

    def _race(self, batch: Batch, rows: Ints, places: list[int], against_front: bool) -> None:
        n_folds, self._has_raced = self.n_folds, True
        if places and not self.archive.has_success:
            # So that a search cut short in its first race has an answer.
            self._score(batch, rows, places[:1], n_folds)
            places = places[1:]
        place_of = dict(zip(rows[places].tolist(), places, strict=True))
        for n_scored in range(1, n_folds + 1):
            if not places:
                return
            self._score(batch, rows, places, n_scored)
            if n_scored < n_folds:
                survivors = racing.better_half(self.archive, rows[places], n_scored, against_front)
                places = [place_of[row] for row in survivors.tolist()]

    def _score(self, batch: Batch, rows: Ints, places: list[int], n_folds: int) -> None:
        """Have the first ``n_folds`` folds scored, for the subsets at ``places``."""
        if len(places) < len(batch):
            batch, rows = batch.take(places), rows[places]
        losses, n_done = self.archive.ledger.fold_losses[rows], 0
        filling = self._objective.fill(self.space.to_columns(batch), range(n_folds), losses[:, :n_folds])
        with closing(filling):
            for done in filling:
                if done > n_done:
                    self.archive.record(rows[n_done:done], losses[n_done:done], self._status)
                    n_done = done
                    self._doubt_if_all_fail()
                self._between_fits()

    def _between_fits(self) -> None:
        self.on_work(self)
        if self.archive.has_success and self._stop.out_of_time(self):
            self.stop_reason = self._stop.reason(self)
            raise StopSearch(self.stop_reason)

    def _doubt_if_all_fail(self) -> None:
        """Raise the estimator's own error, unless it is only these subsets that it cannot take."""
        if self.archive.has_success or self._doubted:
            return
        failures = self._objective.failures
        if failures.first and len(failures.causes) == self.n_evals >= FAILURES_BEFORE_DOUBT:
            self._doubted = True
            everything = self.space.columns(tuple(range(self.space.n_features)))
            if np.isinf(self._objective.losses(Batch([everything]), [0])).any():
                raise failures.first
