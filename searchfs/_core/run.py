"""What a strategy holds: the way to have subsets scored."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from searchfs._core import enumeration
from searchfs._core.archive import EMPTY
from searchfs._core.batch import Batch, Subset
from searchfs._core.front import Front
from searchfs._core.history import Status
from searchfs._core.loop import EvaluationLoop
from searchfs._core.objective import Pruning, Sweep
from searchfs._core.pareto import winner
from searchfs._core.space import Subsets
from searchfs._utils.arrays import Floats, Ints
from searchfs._utils.checks import check_number
from searchfs.stop import Criterion, Turn

STALL_CALLS = 1_000
LONGEST_LISTING = 2**17
LONGEST_SWEEP = 2**33
MOST_COUNTED = 2**14

Callback = Callable[["Run"], object]


class StopSearch(BaseException):
    """Ends a strategy's turn. Not an ``Exception``, so that foreign ``except`` clauses let it through."""


@dataclass
class SearchState:
    """What the strategies of one search share, and the core's own controls."""

    loop: EvaluationLoop
    rng: Generator
    started: float = field(default_factory=time.perf_counter)
    after_batch: Sequence[Callback] = ()
    after_fit: Sequence[Callback] = ()
    model_importances: Callable[[Subset], Floats | None] = lambda columns: None
    score_finalists: Callback = lambda run: None
    n_rows: int = 0
    training_data: Callable[[], tuple[Any, Any]] | None = None
    n_proposals: int = 0
    n_ruled_out: int = 0
    reserved_seconds: float = 0.0
    recommended: Subset | None = None
    # The real estimator's rough seconds that a default budget leaves for confirming the front.
    confirming_cost: float = math.inf

    @cached_property
    def pruning(self) -> Pruning | None:
        return self.loop.objective.pruner(self.loop.space)

    @cached_property
    def sweep(self) -> Sweep | None:
        space = self.loop.space
        if not space.is_linear or any(len(columns) > 1 for columns in space.members):
            return None
        return self.loop.objective.sweeper(space.columns(tuple(range(space.n_features))))


class Run:
    """One search, as a strategy sees it. A subset is a sorted tuple from ``range(space.n_features)``.

    Attributes
    ----------
    space : Space
        The bounds, the prices and the moves.
    archive : Archive
        What was tried, and the best of it.
    rng : numpy.random.Generator
        The only source of chance that a strategy may use.
    starts : list of subsets
        Where to begin: the front of earlier strategies, then what the warm starts suggested.
    given : list of subsets
        Those of ``starts`` that were chosen as subsets, and not merely cut from a ranking.
    racing : bool
        Whether ``race`` and ``best_of`` drop poor candidates early.
    n_folds : int
    n_rows : int
        How many rows the table has; 0 without one.
    cost : float or None
        An engine's rough seconds for one evaluation, from counts. None when each is a real fit.
    turn : named tuple
        The ``n_evals``, ``n_proposals`` and ``elapsed`` at which this strategy began.
    """

    def __init__(
        self,
        state: SearchState,
        stop: Criterion | None,
        starts: Sequence[Subset] = (),
        given: Sequence[Subset] = (),
        racing: bool = False,
        turns_left: int = 1,
        planned_evals: int | None = None,
    ) -> None:
        self._state, self._loop = state, state.loop
        self.space, self.archive, self.rng = state.loop.space, state.loop.archive, state.rng
        self.cost, self.n_folds = state.loop.objective.cost, state.loop.objective.n_folds
        self.n_rows = state.n_rows
        self.starts, self.given, self.racing = list(starts), list(given), racing
        self._stop = Criterion() if stop is None else stop
        self._planned_evals, self._idle_calls, self._share_pruned = planned_evals, 0, 0.0
        self.turn = Turn(self.n_evals, self.n_proposals, self.elapsed if self.n_evals else 0.0, turns_left)
        self.stop_reason = self._stop.reason(self) if self.n_evals else None
        state.loop.between_fits = self._between_fits

    @property
    def n_evals(self) -> int:
        """Distinct subsets scored so far."""
        return len(self.archive)

    @property
    def n_proposals(self) -> int:
        """Subsets proposed so far, repeats included."""
        return self._state.n_proposals

    @cached_property
    def refit_cost(self) -> float | None:
        """Like ``cost``, for the real booster or forest behind an engine, on all features; else None."""
        return self._loop.objective.refit_cost(self.space.columns(tuple(range(self.space.n_features))))

    @property
    def elapsed(self) -> float:
        """Seconds since the search began."""
        return time.perf_counter() - self._state.started

    @property
    def reserved_seconds(self) -> float:
        """The part of a time limit that is set aside for the real estimator to confirm the front."""
        return self._state.reserved_seconds

    @property
    def time_limit(self) -> float:
        """The seconds after which the search is sure to stop; ``inf`` if there are none."""
        return self._stop.budget(self).seconds

    @property
    def evals_left(self) -> float:
        """How many new subsets this strategy may still have scored; ``inf`` if no count limits it."""
        budget = self._stop.budget(self)
        return min(budget.evals, budget.proposals)

    @property
    def evals_granted(self) -> float:
        """How many it is sure to get: 0 if a time limit or another criterion may stop it first."""
        return self._stop.budget(self).granted if self.has_budget else math.inf

    @property
    def has_budget(self) -> bool:
        """Whether a stop criterion applies."""
        return type(self._stop) is not Criterion

    @property
    def progress(self) -> float:
        """From 0 to 1 over this strategy's turn."""
        planned = (self.n_evals - self.turn.n_evals) / self._planned_evals if self._planned_evals else 0.0
        return min(max(self._stop.progress(self) or 0.0, planned, self._share_pruned), 1.0)

    @property
    def relevance(self) -> Floats | None:
        """From 0 to 1 for each feature, by the warm starts; None without any."""
        return self.space.relevance

    @property
    def n_untried(self) -> int:
        """How many feasible subsets are left; under rules, more than that if they are too many to count."""
        return self.space.count(self.n_evals + min(self.evals_left, MOST_COUNTED)) - self.archive.n_feasible()

    @property
    def exhausted(self) -> bool:
        """Whether every feasible subset has been tried."""
        return self.n_evals >= self.space.count(self.n_evals) and self.n_untried <= 0

    @property
    def can_sweep(self) -> bool:
        """Whether ``evaluate_all`` would take well under a microsecond a subset."""
        return self.space.n_subsets <= min(LONGEST_SWEEP, self.evals_left) and self._state.sweep is not None

    @property
    def pruning_seconds(self) -> float:
        """A rough count for ``prune``; ``inf`` if the loss has no bounds, or ``evaluate_all`` is the way."""
        space = self.space
        if min(space.n_subsets, self.evals_left) <= LONGEST_LISTING or self._state.pruning is None:
            return math.inf
        is_shallow = space.max_size <= enumeration.LARGEST_SWEPT_SIZE
        return math.inf if is_shallow and self.can_sweep else enumeration.pruning_seconds(space)

    def evaluate(self, subsets: Subsets) -> Floats:
        """The loss of each subset, on all folds; ``inf`` for a failed or empty one. Repeats are free.

        Parameters
        ----------
        subsets : iterable of subsets
        """
        return self.archive.losses(self._submit(self.space.as_batch(subsets)))

    def evaluate_masks(self, matrix: Any) -> Floats:
        """``evaluate`` for a subsets x features matrix of booleans, or of 0 and 1.

        Parameters
        ----------
        matrix : array-like
        """
        masks = np.asarray(matrix)
        if masks.ndim != 2 or masks.shape[1] != self.space.n_features or not np.isin(masks, (0, 1)).all():
            raise ValueError(
                f"evaluate_masks takes booleans of shape (subsets, {self.space.n_features}); "
                f"got {masks.dtype} of shape {masks.shape}."
            )
        return self.evaluate(Batch([tuple(mask.nonzero()[0].tolist()) for mask in masks]))

    def additions(self, subset: Iterable[int]) -> Floats:
        """The losses of ``space.additions(subset)``: one for each absent feature, in order.

        Parameters
        ----------
        subset : iterable of int
        """
        return self.evaluate(self.space.additions(subset))

    def removals(self, subset: Iterable[int]) -> Floats:
        """The losses of ``space.removals(subset)``: one for each present feature, in order.

        Parameters
        ----------
        subset : iterable of int
        """
        return self.evaluate(self.space.removals(subset))

    def best_of(self, subsets: Subsets) -> Subset:
        """The lowest loss; among ties the smaller subset, then the earlier. It races if racing is on.

        Under rules, if some of the subsets keep them, the others are not scored.

        Parameters
        ----------
        subsets : iterable of subsets
        """
        batch = self.space.as_batch(subsets)
        if not len(batch):
            raise ValueError("best_of takes at least one subset; got none.")
        batch = self.space.preferred(batch)
        rows = self._submit(batch, race=self.racing)
        return batch[winner(self.archive.losses(rows), batch.size_array)]

    def race(self, subsets: Subsets) -> tuple[list[Subset], Floats]:
        """The subsets that stay closest to the front fold after fold, and their losses on all folds.

        With racing off, all of them survive.

        Parameters
        ----------
        subsets : iterable of subsets
        """
        batch = self.space.as_batch(subsets)
        rows = self._submit(batch, race=self.racing, against_front=True)
        places = np.arange(len(rows))
        if self.racing and self.n_evals:
            places = places[(rows == EMPTY) | (self.archive.history.status[rows] != Status.RACED)]
        return list(batch.take(places.tolist())), self.archive.losses(rows[places])

    def shortlist(self, subsets: Subsets, count: int) -> list[Subset]:
        """Those that a cheap stand-in for the model ranks best. None of them counts as an evaluation.

        The list is empty if racing is off, or there is no stand-in for these subsets.

        Parameters
        ----------
        subsets : iterable of subsets
        count : int
            How many to keep, at most.
        """
        check_number("count", count, Integral, low=1)
        batch = self.space.as_batch(subsets)
        self._raise_if_stopped()
        return list(batch.take(self._loop.shortlist(batch, count))) if self.racing and len(batch) else []

    def importances(self, subset: Iterable[int]) -> Floats:
        """How much the model relies on each feature of ``subset``, judged on training rows.

        Where there is no model, it is the loss without that feature.

        Parameters
        ----------
        subset : iterable of int
        """
        subset = self.space.checked(subset)
        self._raise_if_stopped()
        values = self._loop.objective.importances(self.space.columns(subset), self._between_fits)
        return self.removals(subset) if values is None else self._by_feature(subset, values)

    def model_importances(self, subset: Iterable[int]) -> Floats | None:
        """The model's own weights or importances, from a single fit; None if it has neither.

        Parameters
        ----------
        subset : iterable of int
        """
        subset = self.space.checked(subset)
        self._raise_if_stopped()
        values = self._state.model_importances(self.space.columns(subset))
        return None if values is None else self._by_feature(subset, values)

    def training_data(self) -> tuple[Any, Any]:
        """A copy of ``X`` and ``y`` at the rows that some fold trains on, which a holdout's are not.

        ``X`` has all its columns, in the user's own type. Feature ``i`` is those at ``space.members[i]``.
        """
        if self._state.training_data is None:
            raise ValueError("training_data takes a search of an estimator; minimize has no data.")
        return self._state.training_data()

    def evaluate_all(self) -> None:
        """Score every feasible subset. Of very many, the archive keeps only those that set a record."""
        archive, state = self.archive, self._state
        is_huge = min(self.n_untried + archive.n_feasible(), self.evals_left) > LONGEST_LISTING
        if is_huge and self.can_sweep and state.sweep:
            n_feasible = 0
            for n_swept, nominees in enumeration.swept(self.space, state.sweep):
                self._raise_if_stopped()
                self._idle_calls, n_feasible = 0, n_feasible + n_swept
                state.n_proposals += n_swept - len(nominees)
                archive.n_unlisted += n_swept - len(nominees)
                self._submit(nominees)
            # The sweep has counted again what was tried before it.
            archive.n_unlisted += n_feasible - archive.n_feasible()
            return
        front, is_first = Front(self.space.n_features, self.space.is_priced), not self.n_evals
        for batch in enumeration.batches_by_size(self.space):
            self._idle_calls = 0
            if not is_huge:
                self._submit(batch)
                continue
            self._raise_if_stopped()
            batch = batch if is_first else Batch([subset for subset in batch if subset not in archive])
            batch = batch[: int(min(len(batch), self.evals_left))]
            self._loop.score_keeping_records(batch, front)
            state.n_proposals += len(batch)
            self._end_batch()

    def prune(self, seconds: float = math.inf) -> bool:
        """Find the best subset of each size by branch and bound, and return whether they are all proven.

        The archive keeps only the subsets that set a record.

        Parameters
        ----------
        seconds : float, default=inf
            When to give up, by a count of the work and not by the clock.
        """
        archive, state = self.archive, self._state
        self._raise_if_stopped()
        n_left = self.space.n_subsets
        for piece in state.pruning(self.evals_left) if state.pruning else ():
            records = Batch([subset for subset in piece.records if subset not in archive])
            state.n_proposals += piece.n_scored - len(records)
            archive.n_unlisted += piece.n_scored - len(records)
            self._idle_calls, self._share_pruned, n_left = 0, piece.share_done, n_left - piece.n_scored
            self._submit(records)
            if piece.share_done == 1:
                state.n_ruled_out = n_left
                return True
            self._between_fits()
            self._raise_if_stopped()
            if (seconds := seconds - piece.seconds) <= 0:
                break
        self._share_pruned = 0.0
        return False

    def score_finalists(self) -> None:
        """Score the subsets that ``select="robust"`` wants to compare. They count towards the budget."""
        self._state.score_finalists(self)

    def recommend(self, subset: Iterable[int]) -> None:
        """Make a subset that was scored this strategy's answer, which ``select="auto"`` takes if feasible.

        Parameters
        ----------
        subset : iterable of int
        """
        if (subset := self.space.checked(subset)) not in self.archive:
            raise ValueError(f"recommend takes a subset that has been evaluated; got {subset}.")
        self._state.recommended = subset

    def _by_feature(self, subset: Subset, values: Floats) -> Floats:
        of_column = dict(zip(self.space.columns(subset), values.tolist(), strict=True))
        return np.array([sum(of_column[column] for column in self.space.members[one]) for one in subset])

    def _raise_if_stopped(self) -> None:
        if self.stop_reason:
            raise StopSearch(self.stop_reason)

    def _submit(self, batch: Batch, race: bool = False, against_front: bool = False) -> Ints:
        """Score a batch within the budget, and return each subset's row in the archive."""
        self._raise_if_stopped()
        budget = self._stop.budget(self)
        try:
            rows, new = self.archive.admit(batch[: int(min(len(batch), budget.proposals))], budget.evals)
            self._state.n_proposals += len(rows)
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
        for callback in self._state.after_batch:
            callback(self)
        self.stop_reason = self._stop.reason(self) or ("stalled" if self._idle_calls >= STALL_CALLS else None)

    def _between_fits(self) -> None:
        for callback in self._state.after_fit:
            callback(self)
        if self._stop.out_of_time(self):
            self.stop_reason = self._stop.reason(self)
            raise StopSearch(self.stop_reason)
