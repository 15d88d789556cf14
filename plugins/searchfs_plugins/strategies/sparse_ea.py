"""SparseEA (Tian, Zhang, Wang and Jin 2020), for binary variables."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from searchfs import Run
from searchfs.toolkit import Ints, nondominated_sort
from searchfs_plugins.strategies.population import PopulationStrategy, Scored, Subset, scored, with_starts


@dataclass(frozen=True, kw_only=True)
class SparseEA(PopulationStrategy):
    """NSGA-II's selection, with variation that favours the features which do well alone.

    It first spends one evaluation on each feature.

    Parameters
    ----------
    population : int, default=100
    """

    def __call__(self, run: Run) -> None:
        n, rng, size = run.space.n_features, run.rng, self.size(run)
        if not n:
            run.evaluate([()])
            return
        singles = scored(run, [(feature,) for feature in range(n)])
        scores = nondominated_sort(singles.points)[0]

        def first() -> Subset:
            pairs = rng.integers(n, size=(2, rng.integers(1, n + 1)))
            return tuple(np.unique(np.where(scores[pairs[0]] <= scores[pairs[1]], *pairs)).tolist())

        parents = singles.joined(scored(run, with_starts(run, [first() for _ in range(size)])))
        while not run.exhausted:
            parents = _best_first(parents, size)
            # A binary tournament among sorted parents is the lower of two places.
            mates = rng.integers(len(parents.subsets), size=(size, 2, 2)).min(axis=2).tolist()
            children = [
                _child(run, parents.subsets[one], parents.subsets[other], scores) for one, other in mates
            ]
            parents = parents.joined(scored(run, children))


def _best_first(population: Scored, size: int) -> Scored:
    """Of equal points, only one stays."""
    population = population.take(np.sort(np.unique(population.points, axis=0, return_index=True)[1]))
    ranks, crowding = nondominated_sort(population.points)
    return population.take(np.lexsort((-crowding, ranks))[:size])


def _child(run: Run, parent: Subset, mate: Subset, scores: Ints) -> Subset:
    """Crossover flips one feature in which the parents differ, and mutation any one."""
    chance, child = run.rng.random, set(parent)

    def flip_one(features: Collection[int], adding: bool) -> None:
        if listed := sorted(features):
            pair = [listed[int(chance() * len(listed))] for _ in range(2)]
            child.symmetric_difference_update([(min if adding else max)(pair, key=scores.__getitem__)])

    adding = chance() < 0.5
    flip_one(set(mate) - child if adding else child - set(mate), adding)
    if chance() < 0.5:
        flip_one(child, adding=False)
    elif len(child) < len(scores):
        absent: list[int] = []
        while len(absent) < 2:
            absent += [] if (feature := int(chance() * len(scores))) in child else [feature]
        child.add(min(absent, key=scores.__getitem__))
    return tuple(child)
