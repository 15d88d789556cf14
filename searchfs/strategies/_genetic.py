"""Genetic algorithms. DEAP selects; variation is ours, since DEAP's draws from the global generator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset, flip
from searchfs._core.run import Run
from searchfs._core.space import WIDEST_START
from searchfs._core.strategy import Strategy
from searchfs._utils.checks import check_number
from searchfs._utils.registry import register_strategy
from searchfs.strategies._nondominated import Individual, crowded_fronts, fitness_type
from searchfs.strategies._proposals import first_subsets, several_unseen
from searchfs.strategies._wide import Widening

# The chances that a tournament is decided by the loss alone, and that a mutation simply adds a feature.
BY_LOSS, GROWTH = 0.55, 0.2
# After this many evaluations the first chance fades, so that the small end of the front gets its turn.
EVALS_BY_LOSS = 2_000
TEXTBOOK_CROSSOVER = 0.9
# A larger generation is drawn and scored in parts, so that a budget can end it.
LARGEST_DRAW = 256


@dataclass(frozen=True, kw_only=True)
class _Genetic(Strategy):
    population: int = 30
    generations: int | None = None
    crossover_rate: float = 0.4
    mutation_rate: float = 0.7
    tournament: int = 4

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
        widening = Widening(run)
        ranked = self._survivors([], self._generation(run, partial(self._first_generation, run)))
        for _ in count() if self.generations is None else range(self.generations):
            if run.exhausted:
                return
            if ranked:
                draw = partial(self._offspring, run, ranked)
            else:
                draw = partial(several_unseen, run, partial(run.space.sample_evenly, run.rng))
            offspring = self._generation(run, draw)
            if self._widens and (wider := widening()):
                offspring += self._scored(run, wider)
            ranked = self._survivors(ranked, offspring)

    @property
    def _widens(self) -> bool:
        return True

    def _generation(self, run: Run, draw: Callable[[int], list[Subset]]) -> list[Individual]:
        individuals: list[Individual] = []
        for start in range(0, self.population, LARGEST_DRAW):
            individuals += self._scored(run, draw(min(self.population - start, LARGEST_DRAW)))
            if run.exhausted:
                break
        return individuals

    def _first_generation(self, run: Run, size: int) -> list[Subset]:
        space, rng = run.space, run.rng
        n_sizes = min(space.max_size - space.min_size, WIDEST_START) + 1

        def draw() -> Subset:
            # Wider than ``sample``'s own sizes: crossover can only hand on what is in the population.
            return space.sample(rng, space.min_size + int(n_sizes * rng.random() ** 2.5))

        return first_subsets(run, size, draw)

    def _offspring(self, run: Run, ranked: list[Individual], size: int) -> list[Subset]:
        space, rng, chance = run.space, run.rng, run.rng.random
        by_loss = sorted(ranked, key=lambda individual: individual.fitness.values)
        share_by_loss = BY_LOSS * min(EVALS_BY_LOSS / max(run.n_evals - run.turn.n_evals, 1), 1) ** 2

        def parent() -> Subset:
            """The winner of a tournament: the lowest of that many uniform ranks, in one draw."""
            order = by_loss if chance() < share_by_loss else ranked
            return order[int(len(order) * (1 - (1 - chance()) ** (1 / self.tournament)))].subset

        def child() -> Subset:
            subset = space.crossover(parent(), parent(), rng) if chance() < self.crossover_rate else parent()
            draw = chance()
            if draw < GROWTH * self.mutation_rate and len(subset) < space.max_size:
                return space.repair(space.resize(subset, len(subset) + 1, rng), rng)
            return space.neighbour(subset, rng) if draw < self.mutation_rate else subset

        return several_unseen(run, child, size)

    def _scored(self, run: Run, subsets: list[Subset]) -> list[Individual]:
        fitness = fitness_type(self.n_objectives)
        survivors, losses = run.race(Batch(subsets))
        prices = run.space.price(Batch(survivors)).tolist()
        return [
            Individual(subset, fitness((loss, price)[: self.n_objectives]))
            for subset, loss, price in zip(survivors, losses.tolist(), prices, strict=True)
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
    population : int, default=30
    generations : int, optional
        By default it runs until the budget is spent.
    crossover_rate, mutation_rate : float, default=0.4, 0.7
        The chances that a child has two parents, and that it adds, drops or swaps a feature.
    tournament : int, default=4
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

    Parameters
    ----------
    population, generations, crossover_rate, mutation_rate, tournament
        As for ``OneMax``. About half of the tournaments are decided by the loss alone, and ever fewer after
        2,000 evaluations.
    textbook : bool, default=False
        The baseline of the literature, in place of the rates and ``tournament``: a fair coin for each feature
        at the start, binary tournaments, uniform crossover at 0.9, and each feature flipped with probability
        one over their number.
    """

    textbook: bool = False

    n_objectives = 2

    @property
    def _widens(self) -> bool:
        return not self.textbook

    def _first_generation(self, run: Run, size: int) -> list[Subset]:
        if not self.textbook:
            return super()._first_generation(run, size)
        return [self._flipped(run, (), 0.5) for _ in range(size)]

    def _offspring(self, run: Run, ranked: list[Individual], size: int) -> list[Subset]:
        if not self.textbook:
            return super()._offspring(run, ranked, size)
        return several_unseen(run, partial(self._textbook_child, run, ranked), size)

    def _textbook_child(self, run: Run, ranked: list[Individual]) -> Subset:
        child, mate = (ranked[rank].subset for rank in run.rng.integers(len(ranked), size=(2, 2)).min(axis=1))
        if run.rng.random() < TEXTBOOK_CROSSOVER:
            child = run.space.crossover(child, mate, run.rng)
        return self._flipped(run, child, 1 / max(run.space.n_features, 1))

    @staticmethod
    def _flipped(run: Run, subset: Subset, chance: float) -> Subset:
        flips = np.flatnonzero(run.rng.random(run.space.n_features) < chance).tolist()
        return run.space.repair(flip(subset, flips), run.rng)

    def _select(self, individuals: list[Individual]) -> list[Individual]:
        ranked: list[Individual] = []
        for front in crowded_fronts(individuals, self.population):
            ranked += sorted(front, key=lambda individual: -individual.fitness.crowding_dist)
        return ranked[: self.population]
