"""The default strategy: what to do, and how much of it, from counts alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from searchfs._core.allowance import Allowance
from searchfs._core.batch import Subset
from searchfs._core.run import LONGEST_LISTING, Run
from searchfs._core.strategy import Strategy
from searchfs._utils.registry import register_strategy
from searchfs.strategies._population import Population
from searchfs.strategies._proposals import first_subsets, try_any
from searchfs.strategies._surrogate import most_promising
from searchfs.strategies._walk import walk_backward, walk_forward
from searchfs.strategies._wide import Widening, cut_down, widest_ordinary

# Default budgets. Seconds here are those that an engine estimates from counts.
REFITTED_EVALS, FEWEST_EVALS, DEFAULT_SECONDS = 1_024, 100, 2.0
# For boosters and forests, in plain cross-validations of all columns. Between these rows, they fall to half.
SEARCHING_CVS, CONFIRMING_CVS, TALL_ROWS = 7, 5.5, (10_000, 100_000)
# With fewer rows than features, what a longer search finds is chance.
EVALS_FOR_A_ROW = 16
# Beyond the engine's own time: listing a subset, and proposing it.
LISTING_SECONDS, PROPOSING_SECONDS = 5e-6, 2e-4
LONGEST_DEFAULT_SWEEP, BEFORE_EXHAUSTING = 2**22, 256

N_FIRST, N_CANDIDATES, FIRST_FINALISTS = 20, 400, 32
SMALLEST_BATCH, LARGEST_GUIDED_BATCH, LARGEST_BATCH = 8, 64, 256
# A coarse booster picks the offspring of a booster or forest from so many times their number.
SHORTLISTED = 2
# Choosing one batch.
SURROGATE_SECONDS = 4e-3
# A wide subset counts as the square of its size in this unit. Wide ones get as much work as all others.
ORDINARY_SIZE = 50


@register_strategy("auto")
@dataclass(frozen=True)
class Auto(Strategy):
    """Every subset if the budget allows; else evolution, with offspring picked by a model of the loss.

    The cheaper an engine makes evaluations, the more are made for each use of that model.
    """

    races = True
    default_warm_start = "f_test"
    default_select = "robust"

    def planned_evals(self, run: Run) -> int | None:
        return run.space.n_subsets if _is_quick_to_prune(run) or _is_quick_to_exhaust(run) else None

    def default_budget(self, run: Run) -> int:
        if run.cost is None:
            return REFITTED_EVALS
        fewest = REFITTED_EVALS if run.refit_cost else _fewest_evals(run)
        useful = EVALS_FOR_A_ROW * run.n_rows if run.n_rows < run.space.n_features else math.inf
        return max(int(min(DEFAULT_SECONDS / (run.cost + PROPOSING_SECONDS), useful)), fewest)

    def _default_allowance(self, run: Run) -> Allowance | None:
        if run.refit_cost is None:
            return None if run.cost is None else Allowance(DEFAULT_SECONDS, _fewest_evals(run))
        unit = run.refit_cost * float(np.interp(math.log(run.n_rows), np.log(TALL_ROWS), (1, 0.5)))
        return Allowance(SEARCHING_CVS * unit, confirming=CONFIRMING_CVS * unit)

    def __call__(self, run: Run) -> None:
        if _is_quick_to_prune(run):
            if not run.prune(DEFAULT_SECONDS):
                spent = run.n_evals - run.turn.n_evals
                _evolve(run, math.inf if run.has_budget else spent + self.default_budget(run))
            return
        # Going through the subsets in order finds little if it is cut short.
        is_sure = run.evals_granted > 0 and run.n_untried <= run.evals_granted
        is_quick = _is_quick_to_exhaust(run) and run.n_untried <= run.evals_left
        if not is_sure:
            _evolve(run, BEFORE_EXHAUSTING if is_quick else math.inf)
        # After evolution has tried everything, this completes what was raced out.
        if is_sure or is_quick or run.racing:
            _exhaust(run)


def _fewest_evals(run: Run) -> int:
    return min(max(2 * run.space.n_features, FEWEST_EVALS), REFITTED_EVALS)


def _exhaust(run: Run) -> None:
    # Of very many subsets only the records are kept, so the finalists must come first.
    is_huge = run.n_untried > LONGEST_LISTING
    if is_huge and run.evals_left > 2 * run.n_untried:
        run.score_finalists()
    run.evaluate_all()
    if not is_huge:
        run.score_finalists()


def _is_quick_to_prune(run: Run) -> bool:
    return run.pruning_seconds <= min(DEFAULT_SECONDS, run.time_limit / 2)


def _is_quick_to_exhaust(run: Run) -> bool:
    if run.cost is None:
        return False
    count, share = run.space.n_subsets, min(run.time_limit / (2 * DEFAULT_SECONDS), 1)
    if count <= share * DEFAULT_SECONDS / (run.cost + LISTING_SECONDS):
        return True
    return count <= share * LONGEST_DEFAULT_SWEEP and run.can_sweep


def _evolve(run: Run, n_evals: float) -> None:
    space, population, widening = run.space, Population(run), Widening(run)
    starts = first_subsets(run, math.ceil(min(N_FIRST, run.evals_left / 3)))
    if run.refit_cost:
        starts = starts[: max(math.ceil(min(len(starts), run.evals_left / 16)), len(run.given))]
    everything = tuple(range(space.n_features))
    run.evaluate([everything, *starts] if space.feasible([everything])[0] else starts)
    while run.archive.best is None and not run.exhausted:
        try_any(run)
    if run.refit_cost:
        walk_backward(run)
    walk_forward(run)
    cut_down(run)
    explored: set[Subset] = set()
    wide_work = 0.0
    # Finalists are scored late, and again ever nearer the end; early too, if the end may come at any time.
    due_progress, due_evals = 0.5, math.inf if run.evals_granted else FIRST_FINALISTS
    while not run.exhausted and (spent := run.n_evals - run.turn.n_evals) < n_evals:
        if run.progress >= due_progress or spent >= due_evals:
            run.score_finalists()
            due_progress, due_evals = (1 + run.progress) / 2, max(due_evals, 2 * spent)
        if widening():
            cut_down(run)
        widest, best = widest_ordinary(run), run.archive.subset(run.archive.front_rows()[-1])
        if len(best) > widest and wide_work < spent:
            run.race(_untried(run, partial(space.neighbour, best, run.rng), SMALLEST_BATCH))
            wide_work += SMALLEST_BATCH * (len(best) / ORDINARY_SIZE) ** 2
        population.update(widest)
        count, n_candidates = _effort(run)
        if count > LARGEST_GUIDED_BATCH:
            _explore_front(run, explored, count, widest)
            offspring = _untried(run, population.child, count)
        elif len(offspring := _untried(run, population.child, n_candidates)) > count:
            offspring = most_promising(
                population, offspring, SHORTLISTED * count if run.refit_cost and run.racing else count, space
            )
            offspring = run.shortlist(offspring, count) or offspring[:count]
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


def _explore_front(run: Run, explored: set[Subset], count: int, widest: int) -> None:
    """Take all steps from points of the front, the smallest first. Engines do steps fastest."""
    space, enough = run.space, run.n_evals + count
    for subset, _ in run.archive.front():
        if run.n_evals >= enough or 8 * space.n_features > min(run.evals_left, 8 * run.n_evals):
            return
        if subset not in explored and len(subset) <= widest:
            explored.add(subset)
            for steps in (space.steps(subset, False), space.steps(subset, True)):
                if len(steps := steps.take(np.flatnonzero(space.feasible(steps)).tolist())):
                    run.evaluate(steps)
