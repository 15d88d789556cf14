"""One search from start to result: screens, strategies and confirming."""

import time
import warnings
from contextlib import nullcontext

import numpy as np

from searchfs import strategies
from searchfs.arrays import Ints
from searchfs.choosing import Rule, is_size
from searchfs.core.batch import Batch
from searchfs.core.ledger import Status
from searchfs.core.objective import Objective
from searchfs.core.run import Run
from searchfs.core.turns import take_turns, traits_of
from searchfs.evaluation.problem import Problem
from searchfs.features import Features
from searchfs.findings import Findings, Setup
from searchfs.head_start import apply_screens, gather_suggestions
from searchfs.plan import Plan
from searchfs.progress import is_watched, progress_bar
from searchfs.result import Result

# With no more sizes than this, the real estimator confirms every one and not only the front.
FEW_SIZES = 12


class Conductor:
    """Runs a plan. Screens and warm starts are worked out once, here."""

    def __init__(self, plan: Plan, features: Features, problem: Problem | None, started: float) -> None:
        self._plan, self._started = plan, started
        rng = np.random.default_rng([plan.seed, 1])
        self._screened = apply_screens(plan.screen, features, problem, rng)
        warm_start = plan.warm_start
        if warm_start is None and problem is not None and problem.y is not None:
            warm_start = next(filter(None, (traits_of(step).default_warm_start for step in plan.steps)), None)
        self._suggestions = gather_suggestions(warm_start, features, problem, rng)
        self.space = features.space(*plan.bounds, self._suggestions.relevance)

    def search(self, setup: Setup, objective: Objective, real: Objective, why_refitted: str = "") -> Result:
        """Search on ``objective``. If that only estimates, ``real`` confirms what is reported."""
        plan = self._plan
        run = Run(
            self.space,
            objective,
            np.random.default_rng(plan.seed),
            callbacks=plan.listeners,
            started=self._started,
        )

        def result(reason: str, in_a_hurry: bool) -> Result | None:
            answers = run.archive.record_rows() if objective.exact else self._confirmed(run, real, in_a_hurry)
            if not len(answers):
                return None
            run.archive.ledger.resize(len(run.archive.ledger))
            findings = Findings(
                setup, self.space, run.archive.ledger, answers, run.n_evals, reason,
                strategies.name_of(plan.strategy), objective.engine, why_refitted, self._screened,
                objective.failures.causes, time.perf_counter() - self._started,
            )  # fmt: skip
            return Result(findings, self._rule(findings, in_a_hurry))

        try:
            with (
                progress_bar(run, setup)
                if (is_watched() if plan.progress == "auto" else plan.progress)
                else nullcontext()
            ):
                starts = self._suggestions.starts(self.space)
                reason = take_turns(
                    run, plan.steps, plan.criterion, plan.race, self._suggestions.given, starts
                )
            finished = result(reason, in_a_hurry="max_time" in reason)
        except KeyboardInterrupt as interrupt:
            interrupt.result = result("interrupted", in_a_hurry=True)  # type: ignore[attr-defined]
            raise
        if finished is None:
            raise _no_answer(run, objective, reason)
        return finished

    def _rule(self, findings: Findings, in_a_hurry: bool) -> Rule:
        """The user's rule; but a size that the search did not reach must not cost them the search."""
        rule = self._plan.select
        if is_size(rule) and rule not in findings.points(findings.answers)[0]:
            warnings.warn(
                f"The search scored no subset of the size select={rule}, so the best is chosen.", stacklevel=2
            )
            return "best"
        return rule

    def _confirmed(self, run: Run, real: Objective, in_a_hurry: bool) -> Ints:
        archive, ledger, space = run.archive, run.archive.ledger, self.space
        records = archive.record_rows()
        rows = records[np.argsort(ledger.losses[records], kind="stable")]
        if in_a_hurry or len(records) > FEW_SIZES:
            front = rows[:1] if in_a_hurry else archive.front_rows()
            asked_for = ledger.sizes[rows] + space.n_fixed == (
                self._plan.select if is_size(self._plan.select) else -1
            )
            rows = rows[np.isin(rows, front) | asked_for]
        rows = rows[ledger.status[rows] == Status.ESTIMATED]
        if len(rows):
            batch = space.to_columns(Batch([ledger.subset(row) for row in rows.tolist()]))
            ledger.write(rows, real.losses(batch), Status.EXACT)
        return records.compress(ledger.status[records] == Status.EXACT)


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
