"""What the population strategies share."""

from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

import numpy as np

from searchfs import Run
from searchfs.strategies import Strategy
from searchfs.toolkit import Floats, Ints, check_number

Subset = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class PopulationStrategy(Strategy):
    population: int = 100

    def __post_init__(self) -> None:
        check_number("population", self.population, Integral, low=2)

    def size(self, run: Run) -> int:
        """No larger than the budget, the space, or what is quick to draw before a time limit is asked."""
        return int(max(min(self.population, run.evals_left, run.space.n_subsets, 10_000), 2))


class Scored(NamedTuple):
    subsets: list[Subset]
    # The loss and the price of each.
    points: Floats

    def take(self, places: Ints) -> "Scored":
        return Scored([self.subsets[place] for place in places.tolist()], self.points[places])

    def joined(self, other: "Scored") -> "Scored":
        """Both, with each subset once."""
        both = Scored(self.subsets + other.subsets, np.concatenate([self.points, other.points]))
        return both.take(
            np.array(list({subset: place for place, subset in enumerate(both.subsets)}.values()))
        )


def scored(run: Run, proposals: list[Subset]) -> Scored:
    """Repaired and scored. Proposals that are all known give way to random ones, or a search could stall."""
    space = run.space
    subsets = [space.repair(tuple(sorted(proposal)), run.rng) for proposal in proposals]
    if all(subset in run.archive for subset in subsets) and not run.exhausted:
        subsets = [space.sample_evenly(run.rng) for _ in subsets]
    return Scored(subsets, np.column_stack([run.evaluate(subsets), space.price(subsets)]))


def with_starts(run: Run, drawn: list[Subset]) -> list[Subset]:
    """A first population, in which the warm starts' subsets replace as many random ones."""
    return [*run.starts, *drawn[len(run.starts) :]]


def flipped(run: Run, features: Ints | list[int], chance: float) -> list[int]:
    """Each of ``features`` with this chance."""
    count = run.rng.binomial(len(features), chance)
    return (
        [int(features[place]) for place in run.rng.choice(len(features), count, replace=False)]
        if count
        else []
    )
