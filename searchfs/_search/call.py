"""The arguments of one search of an estimator."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from searchfs._evaluation.evaluators import choose_evaluator
from searchfs._evaluation.fit_checks import unreadable_dates
from searchfs._evaluation.problem import Problem, make_problem
from searchfs._search.driver import run_search
from searchfs._search.features import Features
from searchfs._search.options import Options
from searchfs._search.reporting import Reporter
from searchfs._tables.dates import ordered_date_columns
from searchfs._utils.warning_state import each_warning_once
from searchfs.result import Result


@dataclass(frozen=True)
class Call:
    estimator: Any
    X: Any
    y: Any
    groups: Any
    sample_weight: Any
    options: Options
    # The columns of dates to leave out, if a search on more rows has settled that.
    set_aside: tuple[int, ...] | None = None

    @classmethod
    def of(cls, caller: str, estimator: Any, X: Any, y: Any, **options: Any) -> "Call":
        groups, sample_weight = options.pop("groups", None), options.pop("sample_weight", None)
        if isinstance(options.get("cv"), Iterator):
            options["cv"] = list(options["cv"])
        return cls(estimator, X, y, groups, sample_weight, Options.of(caller, options))

    @property
    def evaluator(self) -> Any:
        return choose_evaluator(self.options.cv, self.options.evaluator)

    def with_options(self, **changes: Any) -> "Call":
        return replace(self, options=replace(self.options, **changes))

    def problem(self, evaluator: Any) -> Problem:
        options = self.options
        problem = make_problem(
            self.estimator, self.X, self.y, scoring=options.scoring, loss=options.loss, evaluator=evaluator,
            groups=self.groups, sample_weight=self.sample_weight, params=options.params,
            seed=options.random_state,
        )  # fmt: skip
        return problem.setting_aside(self._dates(problem) if self.set_aside is None else self.set_aside)

    def _dates(self, problem: Problem) -> tuple[int, ...]:
        """Dates in order that the estimator cannot take. Dropping them would shuffle the folds."""
        if not (dates := ordered_date_columns(problem.table)):
            return ()
        free = Features(problem.table.labels, self.options.fixed, self.options.feature_groups).free
        if len(alone := [column for column in dates if (column,) in free]) == problem.table.n_columns:
            return ()
        return unreadable_dates(problem, alone)

    def search(self) -> Result:
        started, options = time.perf_counter(), self.options
        with each_warning_once():
            problem = self.problem(self.evaluator)
            reporter = Reporter(problem, options.report)
        if not reporter.problems:
            return run_search(problem, options, started)
        # A select function sees the front with the reported metrics.
        rule = options.select
        result = run_search(problem, replace(options, select="best" if callable(rule) else rule), started)
        try:
            with each_warning_once():
                reporter.add_to(result.record, result.record.front.rows().tolist(), options.n_jobs)
                result = result.select(rule)
                reporter.add_to(result.record, [result.row], options.n_jobs)
        except (KeyboardInterrupt, Exception) as error:
            error.result = result  # type: ignore[union-attr]
            raise
        return result
