"""The default strategy: what to do, and how much of it, from counts alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from searchfs._core.batch import Subset
from searchfs._core.run import Run
from searchfs._core.strategy import Strategy
from searchfs._utils.registry import register_strategy
from searchfs.strategies._population import Population
from searchfs.strategies._proposals import first_subsets, try_any
from searchfs.strategies._surrogate import most_promising

# Default budgets. Seconds here are those that an engine estimates from counts.
REFITTED_EVALS, FEWEST_EVALS, DEFAULT_SECONDS = 1_024, 100, 2.0
# Beyond the engine's own time: listing a subset, and proposing it.
LISTING_SECONDS, PROPOSING_SECONDS = 5e-6, 2e-4
LONGEST_DEFAULT_SWEEP = 2**22

N_FIRST, N_CANDIDATES = 20, 400
SMALLEST_BATCH, LARGEST_GUIDED_BATCH, LARGEST_BATCH = 8, 64, 256
# Choosing one batch.
SURROGATE_SECONDS = 4e-3


@register_strategy("auto")
@dataclass(frozen=True)
class Auto(Strategy):
    """Every subset if the budget allows; else evolution, with offspring picked by a model of the loss.

    The cheaper an engine makes evaluations, the more are made for each use of that model.
    """

    races = True
    default_warm_start = "f_test"

    def planned_evals(self, run: Run) -> int | None:
        return run.space.n_subsets if _is_quick_to_exhaust(run) else None

    def default_budget(self, run: Run) -> int:
        if run.cost is None:
            return REFITTED_EVALS
        fewest = min(max(2 * run.space.n_features, FEWEST_EVALS), REFITTED_EVALS)
        return max(int(DEFAULT_SECONDS / (run.cost + PROPOSING_SECONDS)), fewest)

    def __call__(self, run: Run) -> None:
        if run.evals_left == math.inf:
            exhaustive = _is_quick_to_exhaust(run)
        else:
            exhaustive = run.n_untried <= run.evals_left
        if not exhaustive:
            _evolve(run)
        # After evolution has tried everything, this completes what was raced out.
        if exhaustive or run.racing:
            run.evaluate_all()


def _is_quick_to_exhaust(run: Run) -> bool:
    if run.cost is None:
        return False
    count = run.space.n_subsets
    if count <= DEFAULT_SECONDS / (run.cost + LISTING_SECONDS):
        return True
    return count <= LONGEST_DEFAULT_SWEEP and run.can_sweep


def _evolve(run: Run) -> None:
    population = Population(run)
    run.evaluate(first_subsets(run, math.ceil(min(N_FIRST, run.evals_left / 3))))
    while run.archive.best is None and not run.exhausted:
        try_any(run)
    explored: set[Subset] = set()
    while not run.exhausted:
        population.update()
        count, n_candidates = _effort(run)
        if count > LARGEST_GUIDED_BATCH:
            _explore_front(run, explored, count)
            offspring = _untried(run, population.child, count)
        elif len(offspring := _untried(run, population.child, n_candidates)) > count:
            offspring = most_promising(population, offspring, count, run.space.max_size)
        if offspring:
            run.race(offspring)
        else:
            try_any(run, count)


def _effort(run: Run) -> tuple[int, int]:
    """How many subsets to score next, and how many to choose them from.

    With an engine, batches grow as the search goes on, until one costs as much as choosing it.
    """
    if run.cost is None:
        return SMALLEST_BATCH, N_CANDIDATES
    worthwhile = SURROGATE_SECONDS / run.cost
    growth, n_candidates = (0.1, N_CANDIDATES // 2) if worthwhile > LARGEST_BATCH else (0.03, N_CANDIDATES)
    count = min(growth * (run.n_evals - run.turn.n_evals), worthwhile, LARGEST_BATCH)
    return max(int(count), SMALLEST_BATCH), n_candidates


def _untried(run: Run, draw: Callable[[], Subset], n_draws: int) -> list[Subset]:
    return [subset for subset in dict.fromkeys(draw() for _ in range(n_draws)) if subset not in run.archive]


def _explore_front(run: Run, explored: set[Subset], count: int) -> None:
    """Take all steps from points of the front, the best first, which engines do far faster than others."""
    space, enough = run.space, run.n_evals + count
    for subset, _ in reversed(run.archive.front()):
        if run.n_evals >= enough or 8 * space.n_features > min(run.evals_left, 8 * run.n_evals):
            return
        if subset not in explored:
            explored.add(subset)
            if len(subset) > space.min_size:
                run.removals(subset)
            if len(subset) < space.max_size:
                run.additions(subset)
