"""One search, repeated on other rows or with other options, here or in worker processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit
from sklearn.utils.parallel import Parallel, delayed

from searchfs._evaluation.column_scores import WarmStart
from searchfs._evaluation.evaluators import CrossValidation, Holdout, choose_evaluator
from searchfs._evaluation.fit_params import fit_params, takes_positions
from searchfs._evaluation.problem import Problem, make_problem
from searchfs._search.progress import counted
from searchfs._tables.table import take_rows
from searchfs._utils.arrays import Ints
from searchfs._utils.registry import STRATEGIES, WARM_STARTS
from searchfs.api import search
from searchfs.result import Result
from searchfs.selector import SubsetSearch

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Call:
    """The arguments of a ``search``. ``selector`` holds the estimator and every option, given or not."""

    selector: SubsetSearch
    X: Any
    y: Any
    groups: Any
    sample_weight: Any

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, options: dict[str, Any]) -> "Call":
        rest = dict(options)
        groups, sample_weight = rest.pop("groups", None), rest.pop("sample_weight", None)
        if isinstance(rest.get("cv"), Iterator):
            rest["cv"] = list(rest["cv"])
        return cls(SubsetSearch(estimator, **rest), X, y, groups, sample_weight)

    @property
    def evaluator(self) -> Any:
        return choose_evaluator(self.selector.cv, self.selector.evaluator)

    @property
    def splitter(self) -> Any:
        """What the user gave to make the folds, out of its wrapper."""
        return self.evaluator.cv if isinstance(self.evaluator, CrossValidation) else self.evaluator

    def but(self, **changes: Any) -> "Call":
        return replace(self, selector=SubsetSearch(**self.selector.get_params(deep=False) | changes))

    def search(self) -> Result:
        options = self.selector.get_params(deep=False)
        return search(X=self.X, y=self.y, groups=self.groups, sample_weight=self.sample_weight, **options)

    def problem(self, evaluator: Any, seed: int) -> Problem:
        """The same data, estimator and metric on other splits."""
        selector = self.selector
        return make_problem(
            selector.estimator, self.X, self.y, scoring=selector.scoring, loss=selector.loss,
            evaluator=evaluator, groups=self.groups, sample_weight=self.sample_weight,
            params=selector.params, seed=seed,
        )  # fmt: skip

    def on_rows(self, problem: Problem, rows: Ints) -> "Call":
        """The call for someone who has only these rows of ``problem``, which is this call's."""
        params = problem.params
        if callable(params):
            params = _AtOriginalPositions(params, rows) if takes_positions(params) else params
        elif params:
            params = fit_params(replace(problem, weights=None), rows)
        groups = None if self.groups is None else np.asarray(self.groups)[rows]
        y = take_rows(self.y, rows) if isinstance(self.y, pd.Series) else problem.y_at(rows)
        X, weights = take_rows(problem.table.data, rows), problem.weights_at(rows)
        return Call(self.selector, X, y, groups, weights).but(params=params)

    def refuse_leaks(self, caller: str) -> None:
        """Refuse the options that are tied to particular rows, which may be the ones held out."""
        splitter = self.splitter
        if isinstance(splitter, Holdout) and splitter.X is not None:
            raise ValueError(
                f"{caller} holds rows out of X, so it cannot take Holdout(X=, y=). Put those rows in X and y "
                "and pass Holdout(test_size=...), or score one search on a third set with Result.test."
            )
        if isinstance(splitter, Iterable | PredefinedSplit) and not isinstance(splitter, str):
            raise ValueError(
                f"{caller} splits the training rows anew, so cv takes a number or a splitter such as "
                "GroupKFold; got fixed index pairs, which would reach the held-out rows. "
                "assess takes them as outer_cv."
            )
        if any(isinstance(item, Result) for item in _leaves(self.selector.warm_start)):
            raise ValueError(
                f"{caller} cannot take an earlier Result as warm_start: it has seen the held-out rows. "
                "Put its strategy first in a list, as in ['sfs', 'nsga2'], or name a method such as 'f_test'."
            )


@dataclass(frozen=True, eq=False)
class _AtOriginalPositions:
    """The user's ``params(positions)`` counts rows in the whole table."""

    params: Callable[..., Any]
    rows: Ints

    def __call__(self, positions: Ints) -> Any:
        return self.params(self.rows[positions])


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, WarmStart):
        value = [value.name, *value.options.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _plugins_named_by(call: Call) -> list[dict[str, Any]]:
    selector = call.selector
    uses = ((STRATEGIES, selector.strategy), (WARM_STARTS, [selector.screen, selector.warm_start]))
    return [
        {name: registry.get(name) for name in _leaves(value) if isinstance(name, str) and name in registry}
        for registry, value in uses
    ]


def _with_plugins(plugins: list[dict[str, Any]], task: Callable[..., Outcome], *arguments: Any) -> Outcome:
    """A worker process knows nothing of what a notebook has registered, or knows an older version."""
    for registry, named in zip((STRATEGIES, WARM_STARTS), plugins, strict=True):
        for name, plugin in named.items():
            if name not in registry or registry.get(name) is not plugin:
                registry.register(name)(plugin)
    return task(*arguments)


def rerun(
    task: Callable[..., Outcome], cases: Sequence[tuple[Call, Any]], n_jobs: int | None, progress: bool | str
) -> list[Outcome]:
    """``task(call, detail)`` for each case, in order. With ``n_jobs``, each call should be a serial one."""
    if n_jobs == 1:
        # A Dask backend would take even one job to its cluster.
        outcomes = starmap(task, cases)
    else:
        jobs = (delayed(_with_plugins)(_plugins_named_by(call), task, call, detail) for call, detail in cases)
        outcomes = Parallel(n_jobs, return_as="generator")(jobs)
    return list(counted(outcomes, len(cases), progress))
