"""One search from start to result: screens, strategies and confirming."""

import time
from contextlib import nullcontext

import numpy as np

from searchfs import strategies
from searchfs._core.confirming import exact_answers
from searchfs._core.objective import Objective
from searchfs._core.run import Run
from searchfs._core.turns import take_turns, traits_of
from searchfs._evaluation.problem import Problem
from searchfs._results.record import SearchRecord, Setup
from searchfs._results.select import is_size
from searchfs._search.features import Features
from searchfs._search.options import Options
from searchfs._search.progress import progress_bar, shows_bar
from searchfs._search.warm_starts import apply_screens, gather_suggestions, remove_unread
from searchfs._utils.arrays import Ints
from searchfs.result import Result


class Conductor:
    """Runs a plan. Screens and warm starts are worked out once, here."""

    def __init__(self, plan: Options, features: Features, problem: Problem | None, started: float) -> None:
        self._plan, self._started = plan, started
        rng = np.random.default_rng([plan.seed, 1])
        self._screened = remove_unread(features, problem) + apply_screens(plan.screen, features, problem, rng)
        warm_start = plan.warm_start
        if warm_start is None and problem is not None and problem.y is not None:
            warm_start = next(filter(None, (traits_of(step).default_warm_start for step in plan.steps)), None)
        self._suggestions = gather_suggestions(warm_start, features, problem, rng)
        self.space = features.space(*plan.bounds, self._suggestions.relevance)

    def search(self, setup: Setup, objective: Objective, real: Objective, why_refitted: str = "") -> Result:
        """Search on ``objective``. If that only estimates, ``real`` confirms what is reported."""
        plan, suggestions = self._plan, self._suggestions
        rng = np.random.default_rng(plan.seed)
        run = Run(self.space, objective, rng, callbacks=plan.listeners, started=self._started)

        def record(answers: Ints, reason: str) -> SearchRecord:
            run.archive.history.resize(len(run.archive.history))
            return SearchRecord(
                setup, self.space, run.archive.history, answers, run.n_evals, reason,
                strategies.name_of(plan.strategy), objective.engine, why_refitted, self._screened,
                objective.failures.causes, time.perf_counter() - self._started, run.n_proposals,
            )  # fmt: skip

        found = None
        try:
            with progress_bar(run, setup) if shows_bar(plan.progress) else nullcontext():
                starts = suggestions.starts(self.space)
                reason = take_turns(run, plan.steps, plan.criterion, plan.race, suggestions.given, starts)
            rule, in_a_hurry = plan.select, "max_time" in reason
            if in_a_hurry and not objective.exact and len(estimates := run.archive.record_rows()):
                # With no time to confirm the whole front, the rule chooses among the estimates.
                rule = "best" if rule == "best" else Result(record(estimates, reason), rule).n_features
            found = record(exact_answers(run, real, in_a_hurry, [rule] if is_size(rule) else []), reason)
            if not len(found.answers):
                raise _no_answer(run, objective, reason)
            return Result(found, rule)
        except (KeyboardInterrupt, Exception) as error:
            # Neither Ctrl-C nor a fault in a callback or a select rule costs the user the search so far.
            found = found or record(exact_answers(run, real, True, []), "interrupted")
            error.result = Result(found, "best") if len(found.answers) else None  # type: ignore[union-attr]
            raise


def _no_answer(run: Run, objective: Objective, reason: str) -> Exception:
    error = objective.failures.first
    if error is not None and (not run.archive.has_success or len(run.archive.record_rows())):
        error.add_note(
            "Every subset that the search tried failed. If the estimator needs more columns, "
            "set min_features and use a strategy that starts there, such as 'auto' or 'sbs'."
        )
        return error
    low, high = (size + run.space.n_fixed for size in (run.space.min_size, run.space.max_size))
    failed = f" Some failed, the first with {error!r}." if error else ""
    return ValueError(
        f"The search ended ({reason}) after {run.n_evals:,} evaluations without a subset of {low} to {high} "
        "features. Raise max_evals or max_time, widen the size bounds, or use a strategy that starts within "
        f"them, such as 'auto'.{failed}"
    )
