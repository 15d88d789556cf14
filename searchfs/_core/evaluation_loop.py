"""Taking batches through the objective and into the archive."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing

import numpy as np

from searchfs._core import racing
from searchfs._core.archive import EMPTY, Archive
from searchfs._core.batch import Batch
from searchfs._core.enumeration import Records
from searchfs._core.history import Status
from searchfs._core.objective import Objective
from searchfs._core.space import Space
from searchfs._utils.arrays import Floats, Ints

FAILURES_BEFORE_DOUBT = 10


class EvaluationLoop:
    """``rows`` are those that the archive gave a batch, and ``places`` are positions in that batch."""

    def __init__(
        self, space: Space, objective: Objective, archive: Archive, between_fits: Callable[[], None]
    ) -> None:
        self._space, self._objective, self._archive = space, objective, archive
        self._between_fits = between_fits
        self._n_folds = objective.n_folds
        self._status = Status.EXACT if objective.exact else Status.ESTIMATED
        self._has_doubted = self._has_raced = False
        self._folds = list(range(self._n_folds))

    def score(self, batch: Batch, rows: Ints, new: list[int]) -> None:
        """Score the ``new`` places on all folds, and complete what was raced out."""
        self._score(batch, rows, self._unfinished(rows) if self._has_raced else new, self._n_folds)

    def race(self, batch: Batch, rows: Ints, against_front: bool) -> None:
        """Score all on one fold, the better half on two, and so on."""
        self._has_raced, places = True, self._unfinished(rows)
        if not self._archive.has_success:
            # So that a search cut short in its first race has an answer.
            self._score(batch, rows, places[:1], self._n_folds)
            places = places[1:]
        # Races against the front open on each fold in turn, or the search would fit the first one.
        self._folds = self._folds[1:] + self._folds[:1] if against_front else sorted(self._folds)
        while places:
            self._halve(batch, rows, places, against_front)
            # If every finalist fails on a late fold, those whom they beat get another race.
            places = self._unfinished(rows) if np.isinf(self._archive.losses(rows[places])).all() else []

    def _halve(self, batch: Batch, rows: Ints, places: list[int], against_front: bool) -> None:
        place_of = dict(zip(rows[places].tolist(), places, strict=True))
        for n_scored in range(1, self._n_folds + 1):
            self._score(batch, rows, places, n_scored)
            if places and n_scored < self._n_folds:
                survivors = racing.survivors(self._archive, rows[places], n_scored, against_front)
                places = [place_of[row] for row in survivors.tolist()]

    def score_keeping_records(self, batch: Batch, records: Records) -> None:
        """Score new subsets, and list in the archive only those that break a record."""
        archive, losses = self._archive, np.full((len(batch), self._n_folds), np.nan)
        with closing(self._finished_parts(batch, losses, range(self._n_folds))) as parts:
            for part in parts:
                places = records.broken_by(losses[part].mean(axis=1), np.array(batch[part].sizes))
                archive.n_unlisted += len(losses[part]) - len(places)
                if places:
                    rows, _ = archive.admit(batch[part].take(places), len(places))
                    archive.record(rows, losses[part][places], self._status)

    def _unfinished(self, rows: Ints) -> list[int]:
        """The first place of each subset that is new or was raced out."""
        _, places = np.unique(rows, return_index=True)
        places = np.sort(places[rows[places] != EMPTY])
        unfinished: list[int] = places[self._archive.history.status[rows[places]] == Status.RACED].tolist()
        return unfinished

    def _score(self, batch: Batch, rows: Ints, places: list[int], n_folds: int) -> None:
        if not places:
            return
        if len(places) < len(batch):
            batch, rows = batch.take(places), rows[places]
        losses = self._archive.history.fold_losses[rows]
        folds = self._folds[:n_folds] if n_folds < self._n_folds else range(n_folds)
        wanted = losses if n_folds == self._n_folds else losses.take(folds, axis=1)
        with closing(self._finished_parts(batch, wanted, folds)) as parts:
            for part in parts:
                if wanted is not losses:
                    losses[part, folds] = wanted[part]
                self._archive.record(rows[part], losses[part], self._status)

    def _finished_parts(
        self, batch: Batch, losses: Floats, folds: Sequence[int]
    ) -> Generator[slice, None, None]:
        """Have ``losses`` filled, and yield its rows as they are completed."""
        columns, n_done = self._space.to_columns(batch), 0
        with closing(self._objective.fill(columns, folds, losses)) as filling:
            for done in filling:
                if done > n_done:
                    yield slice(n_done, done)
                    n_done = done
                self._between_fits()
                if self._is_in_doubt():
                    break
        if self._is_in_doubt():
            self._raise_if_nothing_fits()
            for rest in (
                self._finished_parts(batch[n_done:], losses[n_done:], folds) if n_done < len(batch) else ()
            ):
                yield slice(n_done + rest.start, n_done + rest.stop)

    def _is_in_doubt(self) -> bool:
        archive = self._archive
        if archive.has_success or self._has_doubted or len(archive) < FAILURES_BEFORE_DOUBT:
            return False
        return not np.isfinite(archive.history.losses[: len(archive.history)]).any()

    def _raise_if_nothing_fits(self) -> None:
        """Raise the estimator's own error, unless it is only the subsets so far that it cannot take."""
        self._has_doubted = True
        everything = self._space.columns(tuple(range(self._space.n_features)))
        error = self._objective.failures.first
        if error is not None and np.isinf(self._objective.losses(Batch([everything]))).any():
            raise error
