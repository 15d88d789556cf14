"""The arguments of one search of an estimator."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from searchfs._evaluation.evaluators import choose_evaluator
from searchfs._evaluation.problem import Problem, make_problem
from searchfs._search.driver import run_search
from searchfs._search.options import Options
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
        return make_problem(
            self.estimator, self.X, self.y, scoring=options.scoring, loss=options.loss, evaluator=evaluator,
            groups=self.groups, sample_weight=self.sample_weight, params=options.params,
            seed=options.random_state,
        )  # fmt: skip

    def search(self) -> Result:
        started = time.perf_counter()
        with each_warning_once():
            problem = self.problem(self.evaluator)
        return run_search(problem, self.options, started)
