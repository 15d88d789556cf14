"""One search, repeated on other rows or with other options, here or in worker processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit

from searchfs._evaluation.column_scores import WarmStart
from searchfs._evaluation.evaluators import CrossValidation, Holdout, evaluator_for_rows
from searchfs._evaluation.fit_params import params_at_rows
from searchfs._evaluation.problem import Problem
from searchfs._execution.pool import map_in_order
from searchfs._search.call import Call
from searchfs._search.progress import counted
from searchfs._tables.table import take_rows
from searchfs._utils.arrays import Ints
from searchfs._utils.registry import STRATEGIES, WARM_STARTS
from searchfs.result import Result

Outcome = TypeVar("Outcome")


def splitter_of(call: Call) -> Any:
    """What the user gave to make the folds, out of its wrapper."""
    return call.evaluator.cv if isinstance(call.evaluator, CrossValidation) else call.evaluator


def on_rows(call: Call, problem: Problem, rows: Ints) -> Call:
    """The call for someone who has only these rows of ``problem``, which is this call's."""
    params = params_at_rows(problem, rows)
    groups = None if call.groups is None else np.asarray(call.groups)[rows]
    y = take_rows(call.y, rows) if isinstance(call.y, pd.Series) else problem.y_at(rows)
    X, weights = take_rows(problem.given_table.data, rows), problem.weights_at(rows)
    evaluator = evaluator_for_rows(call.evaluator, problem.given_table, call.groups, rows)
    options = replace(call.options, params=params, cv=None, evaluator=evaluator)
    return Call(call.estimator, X, y, groups, weights, options, problem.set_aside)


def refuse_leaks(call: Call, caller: str) -> None:
    """Refuse the options that are tied to particular rows, which may be the ones held out."""
    splitter = splitter_of(call)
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
    if any(isinstance(item, Result) for item in _leaves(call.options.warm_start)):
        raise ValueError(
            f"{caller} cannot take an earlier Result as warm_start: it has seen the held-out rows. "
            "Put its strategy first in a list, as in ['sfs', 'nsga2'], or name a method such as 'f_test'."
        )


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, WarmStart):
        value = [value.name, *value.options.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _plugins_named_by(call: Call) -> list[dict[str, Any]]:
    options = call.options
    uses = ((STRATEGIES, options.strategy), (WARM_STARTS, [options.screen, options.warm_start]))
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
    jobs = [(_plugins_named_by(call), task, call, detail) for call, detail in cases]
    with closing(map_in_order(_with_plugins, jobs, n_jobs)) as outcomes:
        return list(counted(outcomes, len(cases), progress))
