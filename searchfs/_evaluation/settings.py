"""A grid of the estimator's parameters, and the problem under one setting of it."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.model_selection import ParameterGrid

from searchfs._evaluation.problem import Problem
from searchfs._pipelines.cloning import clone, with_options
from searchfs._pipelines.seeding import seeded

Setting = dict[str, Any]


def grid_of(tune: Any) -> list[Setting]:
    try:
        grid = [] if tune is None else list(ParameterGrid(tune))
    except (TypeError, ValueError) as error:
        raise type(error)(f"tune takes a grid, as for GridSearchCV; got {tune!r}. {error}") from None
    return grid if any(grid) else []


def estimator_with(estimator: Any, setting: Setting, seed: int) -> Any:
    return seeded(with_options(estimator, clone(setting)), seed)


def with_setting(problem: Problem, setting: Setting) -> Problem:
    """The metric stays, also where the setting would have had another default."""
    if not setting:
        return problem
    make = problem.make and partial(_make_with, problem.make, setting, problem.seed)
    return replace(problem, estimator=estimator_with(problem.estimator, setting, problem.seed), make=make)


def _make_with(
    make: Callable[[list[Hashable]], Any], setting: Setting, seed: int, labels: list[Hashable]
) -> Any:
    return estimator_with(make(labels), setting, seed)
