"""The subsets that the default strategy learns and breeds from."""

import numpy as np

from searchfs._core.batch import Subset
from searchfs._core.history import Status
from searchfs._core.racing import estimated_losses
from searchfs._core.run import Run
from searchfs._core.similarity import Landmarks
from searchfs._utils.arrays import Floats, Ints

N_BEST, N_LATEST, N_FRONT, N_PARENTS = 160, 256, 48, 16
# Parents are less alike than this, or all would sit in one local optimum.
NICHE = 0.7
# How far a small subset is excused for its loss: 0 ranks by the loss, 1 by the distance from the front.
SIZE_ALLOWANCE = 0.2
PENALTY_FOR_DOUBT = 0.2
# While the best loss stands still, old parents give way to recent ones, fully after OLD evaluations.
PENALTY_FOR_AGE, OLD = 0.5, 300
CROSSOVER, BORROWING, FURTHER_MOVE, FROM_FRONT = 0.6, 0.3, 0.4, 0.25


class Pool:
    """The front, the subsets closest to it, and the latest. Its size is bounded, however long the search.

    Attributes
    ----------
    subsets, sizes, losses
        Best first. A failed subset has the worst loss, and one that was raced out an estimate.
    doubts : array
        The variance of each loss, from 0 with all folds scored to 1 with a single one.
    front : array
        Places in ``subsets``, by rising size.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rows: Ints = np.zeros(0, np.intp)
        self._estimates: Floats = np.zeros(0)
        self._subset_of: dict[int, Subset] = {}
        self._n_read = 0

    def update(self) -> None:
        """Read what the archive has gained. It must hold an allowed subset that did not fail."""
        history, front = self._run.archive.history, self._run.archive.front_rows()
        front = front[np.unique(np.linspace(len(front) - 1, 0, N_FRONT).round().astype(int))]
        new = np.union1d(np.arange(self._n_read, len(history)), np.setdiff1d(front, self._rows))
        new = new[
            (history.sizes[new] >= self._run.space.min_size)
            & (history.sizes[new] <= self._run.space.max_size)
        ]
        rows, estimates = np.r_[self._rows, new], np.r_[self._estimates, self._losses_of(new)]
        self._n_read = len(history)

        scored = np.count_nonzero(~np.isnan(history.fold_losses[rows]), axis=1)
        doubts = (self._run.n_folds / scored - 1) / max(self._run.n_folds - 1, 1)
        steps = np.searchsorted(history.sizes[front], history.sizes[rows], side="right") - 1
        to_beat = history.losses[front[steps.clip(0)]]
        # What lost a race is no better than the front, whatever its estimate.
        losses = np.where(doubts > 0, np.maximum(estimates, to_beat), estimates)
        ranks, front_ranks = np.searchsorted(np.sort(losses), [losses, to_beat]) / len(rows)
        merits = ranks - SIZE_ALLOWANCE * front_ranks + PENALTY_FOR_DOUBT * doubts + np.isinf(losses)
        stillness = min((self._run.n_evals - self._run.archive.improved_at) / OLD, 1)
        ages = np.minimum((len(history) - rows) / OLD, 1)
        order = np.lexsort((-rows, merits + PENALTY_FOR_AGE * stillness * ages))
        wanted = np.isin(rows[order], front) | (rows[order] >= len(history) - N_LATEST)
        kept = order[wanted | (np.arange(len(order)) < N_BEST)]

        self._rows, self._estimates, self.doubts = rows[kept], estimates[kept], doubts[kept]
        self.losses: Floats = np.minimum(losses[kept], losses[np.isfinite(losses)].max())
        self._index(front)

    def child(self) -> Subset:
        """A recombination of parents, a few moves from one, or both."""
        space, rng = self._run.space, self._run.rng
        child = self._parent()
        if rng.random() < CROSSOVER:
            child = space.crossover(child, self._parent(), rng)
            if rng.random() < 0.5:
                return child
        elif rng.random() < BORROWING:
            return space.borrow(child, self.subsets[int(rng.random() ** 2 * len(self.subsets) / 2)], rng)
        child = space.neighbour(child, rng)
        while rng.random() < FURTHER_MOVE:
            child = space.neighbour(child, rng)
        return child

    def _parent(self) -> Subset:
        chance = self._run.rng.random
        if chance() < FROM_FRONT:
            return self.subsets[int(self.front[int(chance() * len(self.front))])]
        return self.parents[int(chance() ** 1.5 * len(self.parents))]

    def _losses_of(self, rows: Ints) -> Floats:
        archive = self._run.archive
        losses, raced = archive.losses(rows), archive.history.status[rows] == Status.RACED
        if raced.any():
            losses[raced] = estimated_losses(archive, rows[raced])[0]
        return losses

    def _index(self, front: Ints) -> None:
        history, known = self._run.archive.history, self._subset_of
        self._subset_of = {row: known.get(row) or history.subset(row) for row in self._rows.tolist()}
        self.subsets = list(self._subset_of.values())
        self.sizes: Ints = history.sizes[self._rows].astype(np.intp)
        places = np.flatnonzero(np.isin(self._rows, front))
        self.front: Ints = places[np.argsort(self.sizes[places])]
        self.landmarks = Landmarks(self.subsets)
        self.similarity = self.landmarks.similarity(self.subsets)
        self.parents: list[Subset] = []
        is_free = np.isfinite(self._estimates) & (np.arange(len(self.subsets)) < N_BEST)
        while is_free.any() and len(self.parents) < N_PARENTS:
            place = int(is_free.argmax())
            self.parents.append(self.subsets[place])
            is_free &= self.similarity[place] <= NICHE
