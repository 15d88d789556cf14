"""Taking batches through the objective and into the archive."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np

from searchfs._core import racing
from searchfs._core.archive import EMPTY, Archive
from searchfs._core.batch import Batch
from searchfs._core.front import Front
from searchfs._core.history import Status
from searchfs._core.objective import Objective, Rung
from searchfs._core.space import Space
from searchfs._utils.arrays import Floats, Ints

FAILURES_BEFORE_CHECK = 10


class EvaluationLoop:
    """``rows`` are those that the archive gave a batch, and ``places`` are positions in that batch.

    Attributes
    ----------
    spent : float or None
        Once it is set to a number, the rough seconds of all that engines and stand-ins score are added to it.
    """

    def __init__(self, space: Space, objective: Objective) -> None:
        self.space, self.objective = space, objective
        self.archive = Archive(space, objective.n_folds)
        # Called after each piece of work. It may raise to abandon the batch.
        self.between_fits: Callable[[], None] = lambda: None
        self._status = Status.EXACT if objective.exact else Status.ESTIMATED
        self._has_checked = self._has_raced = False
        self._all_folds = range(objective.n_folds)
        self._race_folds = list(self._all_folds)
        self.spent: float | None = None
        self._front_losses: dict[Objective, dict[int, float]] = {}

    def score(self, batch: Batch, rows: Ints, new: Sequence[int]) -> None:
        """Score the ``new`` places on all folds, and complete what was raced out."""
        self._score(batch, rows, self._unfinished(rows) if self._has_raced else new, self._all_folds)

    def race(self, batch: Batch, rows: Ints, against_front: bool) -> None:
        """Take the batch up the ladder, with fewer subsets on each rung."""
        self._has_raced, places, folds = True, self._unfinished(rows), self._race_folds
        if not self.archive.has_success:
            # So that a search cut short in its first race has an answer.
            self._score(batch, rows, places[:1], self._all_folds)
            places = places[1:]
        # Races against the front open on each fold in turn, or the search would fit the first one.
        self._race_folds = folds[1:] + folds[:1] if against_front else sorted(folds)
        while places:
            finalists = places
            for rung in racing.ladder(self.objective, batch.take(places), self._race_folds):
                if finalists:
                    kept = self._survivors(rung, batch, rows, finalists, against_front)
                    finalists = [finalists[one] for one in kept.tolist()]
            self._score(batch, rows, finalists, self._all_folds)
            # If every finalist fails on a late fold, those whom they beat get another race.
            places = self._unfinished(rows) if np.isinf(self.archive.losses(rows[places])).all() else []

    def shortlist(self, batch: Batch, count: int) -> list[int]:
        """The places of the best on the stand-ins alone, against the front. The archive learns nothing."""
        rungs, places = self.objective.stand_ins(batch), np.arange(len(batch))
        for rung in rungs:
            n_kept = count if rung is rungs[-1] else max(count, rung.n_kept)
            if n_kept < len(places):
                entrants = batch.take(places.tolist())
                against_front = bool(np.ptp(self.space.price(entrants)))
                places = places[self._shortlisted(rung, entrants, n_kept, against_front)[:n_kept]]
        return places[:count].tolist() if rungs else []

    def score_keeping_records(self, batch: Batch, front: Front) -> None:
        """Score new, feasible subsets, and list in the archive only those that break a record."""
        archive, losses = self.archive, np.full((len(batch), len(self._all_folds)), np.nan)
        sizes, prices = batch.size_array, self.space.price(batch)
        with closing(self._finished_parts(batch, losses, self._all_folds)) as parts:
            for part in parts:
                places = front.offer(sizes[part], sizes[part], prices[part], losses[part].mean(axis=1))
                archive.n_unlisted += len(losses[part]) - len(places)
                if places:
                    rows, _ = archive.admit(batch[part].take(places), len(places))
                    archive.record(rows, losses[part][places], self._status)

    def _survivors(
        self, rung: Rung, batch: Batch, rows: Ints, places: list[int], against_front: bool
    ) -> Ints:
        if rung.objective is self.objective:
            self._score(batch, rows, places, rung.folds)
            front = self.archive.front_rows() if against_front else rows[:0]
            return racing.survivors(self.archive.history, front, rows[places], rung.folds)
        kept = self._shortlisted(rung, batch.take(places), rung.n_kept, against_front)
        self.archive.keep(rows[places])
        return np.sort(kept)

    def _shortlisted(self, rung: Rung, batch: Batch, count: int, against_front: bool) -> Ints:
        losses = self._stand_in_losses(rung, batch)
        prices = self.space.price(batch) if against_front else np.zeros(len(batch))
        # A stand-in for steps from one base says nothing of other subsets.
        if against_front and not batch.base and max(batch.sizes) > 1:
            front, known = self.archive.front_rows(), self._front_losses.setdefault(rung.objective, {})
            front = front[self.archive.history.prices[front] <= prices.max()]
            if new := [row for row in front.tolist() if row not in known]:
                subsets = Batch(list(map(self.archive.subset, new)))
                known.update(zip(new, self._stand_in_losses(rung, subsets).tolist(), strict=True))
            losses = np.r_[losses, [known[row] for row in front.tolist()]]
            prices = np.r_[prices, self.archive.history.prices[front]]
        return racing.shortlisted(losses, prices, len(batch), count)

    def _stand_in_losses(self, rung: Rung, batch: Batch) -> Floats:
        columns, losses = self.space.to_columns(batch), np.full((len(batch), len(rung.folds)), np.nan)
        self._count_cost(rung.objective, columns, losses)
        with closing(rung.objective.fill(columns, rung.folds, losses)) as work:
            for _ in work:
                self.between_fits()
        return np.asarray(losses.mean(axis=1))

    def _count_cost(self, objective: Objective, columns: Batch, losses: Floats) -> None:
        if self.spent is not None and len(columns):
            share = np.isnan(losses).sum() / (len(columns) * objective.n_folds)
            self.spent += float(share) * objective.total_cost(columns)

    def _unfinished(self, rows: Ints) -> list[int]:
        """The first place of each subset that is new or was raced out."""
        _, places = np.unique(rows, return_index=True)
        places = np.sort(places[rows[places] != EMPTY])
        unfinished: list[int] = places[self.archive.history.status[rows[places]] == Status.RACED].tolist()
        return unfinished

    def _score(self, batch: Batch, rows: Ints, places: Sequence[int], folds: Sequence[int]) -> None:
        if not places:
            return
        if len(places) < len(batch):
            batch, rows = batch.take(places), rows[np.asarray(places)]
        losses = self.archive.history.fold_losses[self.archive.index_of(rows)]
        wanted = losses if folds is self._all_folds else losses.take(folds, axis=1)
        with closing(self._finished_parts(batch, wanted, folds)) as parts:
            for part in parts:
                if wanted is not losses:
                    losses[part, folds] = wanted[part]
                self.archive.record(rows[part], losses[part], self._status)

    def _finished_parts(
        self, batch: Batch, losses: Floats, folds: Sequence[int]
    ) -> Generator[slice, None, None]:
        """Have ``losses`` filled, and yield its rows as they are completed."""
        columns, n_done = self.space.to_columns(batch), 0
        self._count_cost(self.objective, columns, losses)
        with closing(self.objective.fill(columns, folds, losses)) as filling:
            for done in filling:
                if done > n_done:
                    yield slice(n_done, done)
                    n_done = done
                self.between_fits()
                if self._has_only_failures():
                    break
        if self._has_only_failures():
            self._raise_if_nothing_fits()
            if n_done < len(batch):
                for rest in self._finished_parts(batch[n_done:], losses[n_done:], folds):
                    yield slice(n_done + rest.start, n_done + rest.stop)

    def _has_only_failures(self) -> bool:
        archive = self.archive
        if archive.has_success or self._has_checked or len(archive) < FAILURES_BEFORE_CHECK:
            return False
        return not np.isfinite(archive.history.losses[: len(archive.history)]).any()

    def _raise_if_nothing_fits(self) -> None:
        """Raise the estimator's own error, unless it is only the subsets so far that it cannot take."""
        self._has_checked = True
        everything = self.space.columns(tuple(range(self.space.n_features)))
        error = self.objective.failures.first
        if error is not None and np.isinf(self.objective.losses(Batch([everything]))).any():
            raise error
