"""Genetic algorithms. DEAP selects; variation is ours, since DEAP's draws from the global generator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from searchfs.checks import check_number
from searchfs.core.batch import Batch, Subset, flip
from searchfs.core.proposals import first_subsets, several_unseen
from searchfs.core.run import Run
from searchfs.core.turns import Strategy
from searchfs.registry import register_strategy


class Individual(NamedTuple):
    subset: Subset
    fitness: Any


@cache
def _fitness_type(n_objectives: int) -> Callable[[tuple[float, ...]], Any]:
    from deap import base

    class Fitness(base.Fitness):  # type: ignore[misc]
        weights = (-1.0,) * n_objectives
        # DEAP reads this in its inner loops, and as a property works it out anew each time.
        values: tuple[float, ...] = ()

        def __init__(self, values: tuple[float, ...]) -> None:
            self.values, self.wvalues = values, tuple([-value for value in values])

    return Fitness


@dataclass(frozen=True, kw_only=True)
class _Genetic(Strategy):
    population: int = 40
    generations: int | None = None
    crossover_rate: float = 0.6
    mutation_rate: float = 0.8
    tournament: int = 2

    n_objectives: ClassVar[int]

    def __post_init__(self) -> None:
        check_number("population", self.population, Integral, low=2)
        check_number("tournament", self.tournament, Integral, low=1)
        if self.generations is not None:
            check_number("generations", self.generations, Integral, low=0)
        for name in ("crossover_rate", "mutation_rate"):
            check_number(name, getattr(self, name), Real, low=0, high=1)

    def planned_evals(self, run: Run) -> int | None:
        return None if self.generations is None else self.population * (self.generations + 1)

    def __call__(self, run: Run) -> None:
        ranked = self._survivors([], self._scored(run, self._first_generation(run)))
        for _ in count() if self.generations is None else range(self.generations):
            if run.exhausted:
                return
            if ranked:
                offspring = self._offspring(run, [individual.subset for individual in ranked])
            else:
                offspring = several_unseen(run, partial(run.space.sample, run.rng), self.population)
            ranked = self._survivors(ranked, self._scored(run, offspring))

    def _first_generation(self, run: Run) -> list[Subset]:
        return first_subsets(run, self.population)

    def _offspring(self, run: Run, ranked: list[Subset]) -> list[Subset]:
        return several_unseen(run, partial(self._child, run, ranked), self.population)

    def _child(self, run: Run, ranked: list[Subset]) -> Subset:
        child = self._parent(run, ranked)
        if run.rng.random() < self.crossover_rate:
            child = run.space.crossover(child, self._parent(run, ranked), run.rng)
        return self._mutated(run, child)

    def _parent(self, run: Run, ranked: list[Subset]) -> Subset:
        """The winner of a tournament: the lowest of that many uniform ranks, in one draw."""
        return ranked[int(len(ranked) * (1 - (1 - run.rng.random()) ** (1 / self.tournament)))]

    def _mutated(self, run: Run, subset: Subset) -> Subset:
        return run.space.neighbour(subset, run.rng) if run.rng.random() < self.mutation_rate else subset

    def _scored(self, run: Run, subsets: list[Subset]) -> list[Individual]:
        fitness = _fitness_type(self.n_objectives)
        survivors, losses = run.race(Batch(subsets))
        return [
            Individual(subset, fitness((loss, len(subset))[: self.n_objectives]))
            for subset, loss in zip(survivors, losses.tolist(), strict=True)
            if math.isfinite(loss)
        ]

    def _survivors(self, parents: list[Individual], offspring: list[Individual]) -> list[Individual]:
        """The next population, best first. Parents compete with their offspring, which is the elitism."""
        distinct = list({individual.subset: individual for individual in parents + offspring}.values())
        return self._select(distinct) if len(distinct) > 1 else distinct

    def _select(self, individuals: list[Individual]) -> list[Individual]:
        raise NotImplementedError


@register_strategy("onemax")
@dataclass(frozen=True, kw_only=True)
class OneMax(_Genetic):
    """A genetic algorithm with one objective, the loss.

    Parameters
    ----------
    population : int, default=40
    generations : int, optional
        By default it runs until the budget is spent.
    crossover_rate, mutation_rate : float
        The chances that a child has two parents, and that it adds, drops or swaps a feature.
    tournament : int
        How many compete to be a parent.
    """

    n_objectives = 1

    def _select(self, individuals: list[Individual]) -> list[Individual]:
        from deap import tools

        return list(tools.selBest(individuals, self.population))


@register_strategy("nsga2")
@dataclass(frozen=True, kw_only=True)
class NSGA2(_Genetic):
    """NSGA-II (Deb et al., 2002), with the loss and the size as objectives.

    It has the options of ``OneMax``. ``textbook=True`` gives the baseline of the literature: a fair coin
    for each feature at the start, and each flipped with probability one over their number.
    """

    textbook: bool = False

    n_objectives = 2

    def _first_generation(self, run: Run) -> list[Subset]:
        if not self.textbook:
            return super()._first_generation(run)
        return [self._flipped(run, (), 0.5) for _ in range(self.population)]

    def _mutated(self, run: Run, subset: Subset) -> Subset:
        if not self.textbook:
            return super()._mutated(run, subset)
        return self._flipped(run, subset, 1 / max(run.space.n_features, 1))

    @staticmethod
    def _flipped(run: Run, subset: Subset, chance: float) -> Subset:
        flips = np.flatnonzero(run.rng.random(run.space.n_features) < chance).tolist()
        return run.space.repair(flip(subset, flips), run.rng)

    def _select(self, individuals: list[Individual]) -> list[Individual]:
        from deap.tools import emo

        ranked: list[Individual] = []
        for front in emo.sortLogNondominated(individuals, self.population):
            emo.assignCrowdingDist(front)
            ranked += sorted(front, key=lambda individual: -individual.fitness.crowding_dist)
        return ranked[: self.population]
