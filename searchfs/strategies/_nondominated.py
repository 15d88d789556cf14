"""Non-dominated sorting, by DEAP."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from searchfs._core.batch import Subset
from searchfs._utils.arrays import Floats, Ints


class Individual(NamedTuple):
    subset: Subset
    fitness: Any


@cache
def fitness_type(n_objectives: int) -> Callable[[tuple[float, ...]], Any]:
    from deap import base

    class Fitness(base.Fitness):  # type: ignore[misc]
        weights = (-1.0,) * n_objectives
        # DEAP reads this in its inner loops, and as a property works it out anew each time.
        values: tuple[float, ...] = ()

        def __init__(self, values: tuple[float, ...]) -> None:
            self.values, self.wvalues = values, tuple([-value for value in values])

    return Fitness


def crowded_fronts(individuals: Sequence[Individual], count: int) -> Iterator[list[Individual]]:
    """The best fronts that hold ``count`` individuals, each with its ``fitness.crowding_dist``."""
    from deap.tools import emo

    for front in emo.sortLogNondominated(individuals, count) if individuals else ():
        emo.assignCrowdingDist(front)
        yield front


def nondominated_sort(points: Any) -> tuple[Ints, Floats]:
    """NSGA-II's ranks and crowding distances.

    Parameters
    ----------
    points : array-like of shape (n, objectives)
        Such as each subset's loss and price. Lower is better, and a row with inf or NaN comes last.

    Returns
    -------
    ranks : array of int
        0 for the points that no other dominates, 1 for those that only they do, and so on.
    crowding : array of float
        The mean over the objectives of the gap between a point's neighbours in its rank, as a share of the
        rank's range; inf at the ends.

    Examples
    --------
    >>> nondominated_sort([(0.5, 1), (0.6, 2), (0.2, 3)])[0].tolist()
    [0, 1, 0]
    """
    points = np.asarray(points, np.float64)
    if points.ndim != 2 or points.shape[1] < 2:
        raise ValueError(
            f"points takes a row of two or more objectives for each point; got shape {points.shape}."
        )
    fitness, finite = fitness_type(points.shape[1]), np.flatnonzero(np.isfinite(points).all(axis=1)).tolist()
    individuals = [Individual((place,), fitness(tuple(points[place].tolist()))) for place in finite]
    fronts = list(crowded_fronts(individuals, len(individuals)))
    ranks, crowding = np.full(len(points), len(fronts)), np.zeros(len(points))
    for rank, front in enumerate(fronts):
        for (place,), of_point in front:
            ranks[place], crowding[place] = rank, of_point.crowding_dist
    return ranks, crowding
