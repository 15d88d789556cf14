"""What a strategy may say about itself, and running those of a search in turn."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from searchfs._core.allowance import Allowance, WithinAllowance
from searchfs._core.batch import Subset
from searchfs._core.objective import Objective
from searchfs._core.run import Run, SearchState, StopSearch
from searchfs.stop import Criterion, MaxEvals

StrategyFunction = Callable[[Run], object]

DEFAULT_BUDGET = 2_000
N_REPAIRED = 16
# With an engine that takes longer for one evaluation, shortlists are worth what they may miss.
SLOW_SECONDS = 0.01


class Strategy:
    """The optional base of a strategy that has options or knows its own length.

    Attributes
    ----------
    races : bool
        Whether ``race="auto"`` races for it, when evaluations are slow.
    default_warm_start : str or None
        The warm start that it gets if the user names none.
    default_select : str
        What ``select="auto"`` means for it on held-out rows, unless it calls ``run.recommend``.
    """

    races: ClassVar[bool] = False
    default_warm_start: ClassVar[str | None] = None
    default_select: ClassVar[str] = "best"

    def __call__(self, run: Run) -> None:
        raise NotImplementedError

    def planned_evals(self, run: Run) -> int | None:
        """About how many evaluations it takes to its natural end; None if it has none.

        Parameters
        ----------
        run : Run
        """
        return None

    def default_budget(self, run: Run) -> int:
        """Its evaluations, if it has no natural end and the user gave no stop criterion.

        Parameters
        ----------
        run : Run
        """
        return DEFAULT_BUDGET

    def _default_allowance(self, run: Run) -> Allowance | None:
        """What may end it before ``default_budget``."""
        return None


def traits_of(strategy: StrategyFunction) -> Strategy:
    return strategy if isinstance(strategy, Strategy) else Strategy()


def run_in_turn(
    state: SearchState,
    strategies: Sequence[StrategyFunction],
    stop: Criterion | None,
    race: bool | str = False,
    given: Sequence[Subset] = (),
    suggested: Sequence[Subset] = (),
) -> str:
    """Run the strategies in order, and return why the last one ended."""
    archive, objective = state.loop.archive, state.loop.objective
    for turn, strategy in enumerate(strategies):
        traits, turns_left = traits_of(strategy), len(strategies) - turn
        chosen = list(dict.fromkeys([*(entry.subset for entry in reversed(archive.front())), *given]))
        starts = list(dict.fromkeys([*chosen, *suggested]))
        races = traits.races and _is_slow(objective) if race == "auto" else bool(race)
        has_rungs = objective.n_folds > 1 or objective.has_stand_ins
        begin = partial(Run, state, starts=starts, given=chosen, racing=races and has_rungs)
        run = begin(stop, turns_left=turns_left)
        planned, budget = traits.planned_evals(run), traits.default_budget(run)
        if stop is None and planned is None:
            run = begin(_default_stop(state, run.n_evals + budget, traits._default_allowance(run)))
        else:
            # Schedules need a length, also where the criterion gives none.
            needs_length = planned is None and stop is not None and stop.progress(run) is None
            run = begin(stop, turns_left=turns_left, planned_evals=budget if needs_length else planned)
        if not run.stop_reason:
            state.recommended = None
        if state.loop.spent is None:
            state.confirming_cost = math.inf
        try:
            strategy(run)
            if run.space.is_constrained and turns_left == 1 and not archive.best:
                _repair_the_best(run)
        except StopSearch:
            # An allowance may cut a batch short, and then turn out to have a little left.
            run.stop_reason = run.stop_reason or (None if state.loop.spent is None else MaxEvals.name)
        state.loop.spent = None
    return run.stop_reason or "finished"


def _default_stop(state: SearchState, n_evals: int, allowance: Allowance | None) -> Criterion:
    if allowance is None:
        return MaxEvals(n_evals)
    state.loop.spent, state.confirming_cost = 0.0, allowance.confirming
    return MaxEvals(n_evals) | WithinAllowance(state.loop, allowance)


def _is_slow(objective: Objective) -> bool:
    return objective.cost is None or (objective.has_stand_ins and objective.cost > SLOW_SECONDS)


def _repair_the_best(run: Run) -> None:
    """So that a strategy which knows nothing of the rules still has an answer."""
    best = sorted(run.archive.entries(), key=lambda entry: entry.loss)[:N_REPAIRED]
    run.evaluate([run.space.repair(entry.subset, run.rng) for entry in best])
