"""Giving each strategy its turn on one run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import ClassVar

from searchfs._core.batch import Subset
from searchfs._core.run import Run, StopSearch
from searchfs.stop import Criterion, MaxEvals

StrategyFunction = Callable[[Run], object]

DEFAULT_BUDGET = 2_000


class Strategy:
    """The optional base of a strategy that has options or knows its own length.

    Attributes
    ----------
    races : bool
        Whether ``race="auto"`` races for it, when each evaluation is a real fit.
    default_warm_start : str or None
        The warm start that it gets if the user names none.
    """

    races: ClassVar[bool] = False
    default_warm_start: ClassVar[str | None] = None

    def __call__(self, run: Run) -> None:
        raise NotImplementedError

    def planned_evals(self, run: Run) -> int | None:
        """About how many evaluations it takes to its natural end; None if it has none."""
        return None

    def default_budget(self, run: Run) -> int:
        """Its evaluations, if it has no natural end and the user gave no stop criterion."""
        return DEFAULT_BUDGET


def traits_of(strategy: StrategyFunction) -> Strategy:
    return strategy if isinstance(strategy, Strategy) else Strategy()


def take_turns(
    run: Run,
    strategies: Sequence[StrategyFunction],
    stop: Criterion | None,
    race: bool | str = False,
    given: Sequence[Subset] = (),
    suggested: Sequence[Subset] = (),
) -> str:
    """Run the strategies in order, and return why the last one ended."""
    for turn, strategy in enumerate(strategies):
        front = [entry.subset for entry in reversed(run.archive.front())]
        run.given = list(dict.fromkeys([*front, *given]))
        run.starts = list(dict.fromkeys([*run.given, *suggested]))
        traits = traits_of(strategy)
        run.racing = (traits.races and run.cost is None if race == "auto" else bool(race)) and run.n_folds > 1
        planned, budget = traits.planned_evals(run), traits.default_budget(run)
        if stop is None and planned is None:
            run.begin_turn(MaxEvals(run.n_evals + budget))
        else:
            run.begin_turn(Criterion() if stop is None else stop, len(strategies) - turn, planned)
        if planned is None and stop is not None and stop.progress(run) is None:
            # Schedules need a length, and this criterion gives none.
            run.begin_turn(stop, len(strategies) - turn, budget)
        with suppress(StopSearch):
            strategy(run)
    return run.stop_reason or "finished"
