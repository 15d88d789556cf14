"""The subsets that the default strategy learns and breeds from."""

import numpy as np

from searchfs._core.batch import Subset
from searchfs._core.run import Run
from searchfs._core.similarity import Landmarks
from searchfs._utils.arrays import Floats, Ints

N_BEST, N_LATEST, N_FRONT, N_PARENTS = 160, 256, 48, 16
# Parents are less alike than this, or all would sit in one local optimum.
NICHE = 0.7
# How far a small subset is excused for its loss: 0 ranks by the loss, 1 by the distance from the front.
# It grows between these evaluations, or a long search would only fit noise with ever wider subsets.
SIZE_ALLOWANCE, LONG_SEARCH = (0.2, 0.8), (500, 2_000)
PENALTY_FOR_VARIANCE = 0.2
# While the best loss stands still, old parents give way to recent ones, fully after OLD evaluations.
PENALTY_FOR_AGE, OLD = 0.5, 300
CROSSOVER, BORROWING, FURTHER_MOVE, FROM_FRONT = 0.6, 0.3, 0.4, 0.25


class Population:
    """The front, the subsets closest to it, and the latest. Its size is bounded, however long the search.

    Attributes
    ----------
    subsets, sizes, prices, losses
        Best first. A failed subset has the worst loss, and one that was raced out an estimate.
    variances : array
        The variance of each loss, from 0 with all folds scored to 1 with a single one.
    front : array
        Places in ``subsets``, by rising price.
    """

    def __init__(self, run: Run) -> None:
        self._run = run
        self._rows: Ints = np.zeros(0, np.intp)
        self._estimates: Floats = np.zeros(0)
        self._subset_of: dict[int, Subset] = {}
        self._n_read = 0

    def update(self, widest: int) -> None:
        """Read what the archive has gained, up to this size. Its front must have such a subset."""
        run, archive = self._run, self._run.archive
        front = archive.front_rows()
        front = front[archive.read(front).sizes <= widest]
        front = front[np.unique(np.linspace(len(front) - 1, 0, N_FRONT).round().astype(int))]
        new = np.union1d(np.arange(self._n_read, archive.n_rows), np.setdiff1d(front, self._rows))
        known = archive.read(new)
        new = new[known.feasible & (known.sizes <= widest)]
        rows, estimates = np.r_[self._rows, new], np.r_[self._estimates, archive.estimates(new)]
        self._n_read = archive.n_rows

        known = archive.read(rows)
        scored = np.count_nonzero(~np.isnan(known.fold_losses), axis=1).clip(1)
        variances = (run.n_folds / scored - 1) / max(run.n_folds - 1, 1)
        steps = np.searchsorted(archive.read(front).prices, known.prices, side="right") - 1
        to_beat = archive.losses(front)[steps.clip(0)]
        # What lost a race is no better than the front, whatever its estimate.
        losses = np.where(variances > 0, np.maximum(estimates, to_beat), estimates)
        ranks, front_ranks = np.searchsorted(np.sort(losses), [losses, to_beat]) / len(rows)
        allowance = np.interp(run.n_evals, LONG_SEARCH, SIZE_ALLOWANCE)
        merits = ranks - allowance * front_ranks + PENALTY_FOR_VARIANCE * variances + np.isinf(losses)
        stillness = min((run.n_evals - archive.improved_at) / OLD, 1)
        ages = np.minimum((archive.n_rows - rows) / OLD, 1)
        order = np.lexsort((-rows, merits + PENALTY_FOR_AGE * stillness * ages))
        wanted = np.isin(rows[order], front) | (rows[order] >= archive.n_rows - N_LATEST)
        kept = order[wanted | (np.arange(len(order)) < N_BEST)]

        self._rows, self._estimates, self.variances = rows[kept], estimates[kept], variances[kept]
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

    def _index(self, front: Ints) -> None:
        archive, known = self._run.archive, self._subset_of
        self._subset_of = {row: known.get(row) or archive.subset(row) for row in self._rows.tolist()}
        self.subsets = list(self._subset_of.values())
        rows = archive.read(self._rows)
        self.sizes, self.prices = rows.sizes.astype(np.intp), rows.prices
        places = np.flatnonzero(np.isin(self._rows, front))
        self.front: Ints = places[np.argsort(self.prices[places])]
        self.landmarks = Landmarks(self.subsets)
        self.similarity = self.landmarks.similarity(self.subsets)
        self.parents: list[Subset] = []
        is_free = np.isfinite(self._estimates) & (np.arange(len(self.subsets)) < N_BEST)
        while is_free.any() and len(self.parents) < N_PARENTS:
            place = int(is_free.argmax())
            self.parents.append(self.subsets[place])
            is_free &= self.similarity[place] <= NICHE
