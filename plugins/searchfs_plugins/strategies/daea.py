"""DAEA, the duplication analysis-based evolutionary algorithm (Xu, Xue and Zhang 2021)."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from searchfs import Run
from searchfs.toolkit import Ints, nondominated_sort
from searchfs_plugins.strategies.population import (
    PopulationStrategy,
    Scored,
    Subset,
    flipped,
    scored,
    with_starts,
)

NICHE_SHARE, SMALLEST_NICHE, WITHIN_NICHE, BALANCED_MUTATION = 0.2, 4, 0.8, 0.2
# Subsets with equal objectives are duplicates if they differ in less than this share: at size 1, and at all.
LEAST_DIFFERENCE = (0.8, 0.2)


@dataclass(frozen=True, kw_only=True)
class DAEA(PopulationStrategy):
    """Mating within niches of the objective space, and selection that removes look-alikes and spreads sizes.

    Parameters
    ----------
    population : int, default=100
    """

    def __call__(self, run: Run) -> None:
        n, rng, size = run.space.n_features, run.rng, self.size(run)
        sizes = rng.integers(1, 3 * size + 1, size) if n > 3 * size else rng.binomial(n, 0.5, size)
        drawn = [tuple(rng.choice(n, count, replace=False).tolist()) for count in sizes]
        parents = scored(run, with_starts(run, drawn))
        while not run.exhausted:
            mates = (parents.subsets[place] for place in _mates(run, parents))
            children = (
                _child(run, parent, mate) for parent, mate in zip(parents.subsets, mates, strict=True)
            )
            parents = _survivors(run, parents.joined(scored(run, list(dict.fromkeys(children)))), size)


def _mates(run: Run, parents: Scored) -> Ints:
    count, rng = len(parents.subsets), run.rng
    if count < 2:
        return np.zeros(count, np.intp)
    points = np.minimum(
        parents.points, parents.points.max(axis=0, where=np.isfinite(parents.points), initial=0)
    )
    points = points / np.where((spread := np.ptp(points, axis=0)) > 0, spread, 1)
    niche, own = min(max(math.ceil(NICHE_SHARE * count), SMALLEST_NICHE), count - 1), np.arange(count)
    nearest = KDTree(points).query(points, niche + 1)[1]
    near = nearest[own, rng.integers(niche, size=count)]
    near = np.where(near == own, nearest[:, -1], near)
    return np.where(rng.random(count) < WITHIN_NICHE, near, (own + rng.integers(1, count, count)) % count)


def _child(run: Run, parent: Subset, mate: Subset) -> Subset:
    """Some but not all of the features in which the parents differ come from the mate."""
    rng, n, child = run.rng, run.space.n_features, set(parent)
    if len(differing := sorted(child.symmetric_difference(mate))) > 1:
        child ^= set(rng.choice(differing, rng.integers(1, len(differing)), replace=False).tolist())
    if rng.random() < BALANCED_MUTATION:
        present = sorted(child)
        absent = np.delete(np.arange(n), present)
        flips = flipped(run, present, 1 / (len(present) + 1)) + flipped(run, absent, 1 / (len(absent) + 1))
    else:
        flips = flipped(run, np.arange(n), 1 / max(n, 1))
    return tuple(sorted(child.symmetric_difference(flips)))


def _survivors(run: Run, population: Scored, size: int) -> Scored:
    if len(population.subsets) <= size:
        return population
    if len(population.subsets) - len(duplicates := _duplicates(run, population)) > size:
        population = population.take(np.delete(np.arange(len(population.subsets)), duplicates))
    ranks, crowding = nondominated_sort(population.points)
    last, prices = np.sort(ranks)[size - 1], population.points[:, 1].tolist()
    chosen = np.flatnonzero(ranks < last).tolist()
    left = [place for place in np.argsort(-crowding, kind="stable").tolist() if ranks[place] == last]
    # From the last front come first the sizes that the population has least of.
    counts = Counter(prices[place] for place in chosen)
    while len(chosen) < size:
        left.remove(place := min(left, key=lambda one: counts[prices[one]]))
        chosen.append(place)
        counts[prices[place]] += 1
    return population.take(np.array(chosen))


def _duplicates(run: Run, population: Scored) -> list[int]:
    """All but one of the subsets that share a point and are much like another one there."""
    at_point: dict[tuple[float, ...], list[int]] = defaultdict(list)
    for place, point in enumerate(population.points.tolist()):
        at_point[tuple(point)].append(place)
    found: list[int] = []
    for places in (places for places in at_point.values() if len(places) > 1):
        subsets = [set(population.subsets[place]) for place in places]
        least = np.interp(len(subsets[0]), (1, run.space.n_features), LEAST_DIFFERENCE) * 2 * len(subsets[0])
        alike = [
            place
            for place, subset in zip(places, subsets, strict=True)
            if any(other is not subset and len(subset ^ other) < least for other in subsets)
        ]
        found += run.rng.permutation(alike)[1:].tolist()
    return found
