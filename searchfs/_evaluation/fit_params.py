"""What goes to the estimator's ``fit`` beside ``X`` and ``y``."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context

from searchfs._evaluation.problem import Params, Problem
from searchfs._evaluation.weights import request_weights, weight_key
from searchfs._tables.table import take_rows
from searchfs._utils.arrays import Ints


def weights_requested(problem: Problem, estimator: Any = None) -> Any:
    """A copy of the estimator, whose models ask for routed weights unless told otherwise."""
    estimator = copy.deepcopy(problem.estimator if estimator is None else estimator)
    if problem.weights is not None and problem.sklearn_config["enable_metadata_routing"]:
        with config_context(**problem.sklearn_config):
            request_weights(estimator)
    return estimator


def takes_positions(params: Any) -> bool:
    return sum(one.default is one.empty for one in inspect.signature(params).parameters.values()) == 1


def fit_params(problem: Problem, train: Ints) -> dict[str, Any]:
    """The parameters for a fit on these rows and all columns."""
    return with_weights(problem, problem.estimator, given_params(problem, train), train)


def given_params(problem: Problem, rows: Ints) -> dict[str, Any]:
    """What the user's ``params`` say for these rows."""
    params = problem.params or {}
    if not callable(params):
        return {key: _at_rows(problem, key, value, rows) for key, value in params.items()}
    if takes_positions(params):
        return dict(params(rows.copy()))
    return dict(params(take_rows(problem.table.data, rows), problem.y_at(rows)))


def with_weights(problem: Problem, estimator: Any, params: dict[str, Any], train: Ints) -> dict[str, Any]:
    if problem.weights is None:
        return params
    key = weight_key(estimator, problem.sklearn_config["enable_metadata_routing"])
    return (
        params if key is None else params | {key: problem.weights[train] * np.asarray(params.get(key, 1.0))}
    )


def params_at_rows(problem: Problem, rows: Ints) -> Params:
    """The user's ``params`` for someone who has only these rows."""
    params = problem.params
    if callable(params):
        return _AtOriginalPositions(params, rows) if takes_positions(params) else params
    return given_params(problem, rows) if params else params


@dataclass(frozen=True, eq=False)
class _AtOriginalPositions:
    """The user's ``params(positions)`` counts rows in the whole table."""

    params: Callable[..., Any]
    rows: Ints

    def __call__(self, positions: Ints) -> Any:
        return self.params(self.rows[positions])


def _at_rows(problem: Problem, key: str, value: Any, train: Ints) -> Any:
    """Cut what has one entry for each row, as scikit-learn's cross-validation does."""
    name = key.rpartition("__")[2]
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    about_other_rows = name.startswith(("eval_", "feature_")) or name.endswith("_val")
    return take_rows(value, train) if shape[:1] == (problem.n_own_rows,) and not about_other_rows else value
