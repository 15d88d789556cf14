"""What goes to the estimator's ``fit`` beside ``X`` and ``y``."""

import copy
import inspect
from typing import Any

import numpy as np
from sklearn import config_context

from searchfs._evaluation.problem import Problem
from searchfs._evaluation.weights import request_weights, weight_key
from searchfs._tables.table import take_rows
from searchfs._utils.arrays import Ints


def weights_requested(problem: Problem) -> Any:
    """A copy of the estimator, whose models ask for routed weights unless told otherwise."""
    estimator = copy.deepcopy(problem.estimator)
    if problem.weights is not None and problem.sklearn_config["enable_metadata_routing"]:
        with config_context(**problem.sklearn_config):
            request_weights(estimator)
    return estimator


def takes_positions(params: Any) -> bool:
    return sum(one.default is one.empty for one in inspect.signature(params).parameters.values()) == 1


def fit_params(problem: Problem, train: Ints) -> dict[str, Any]:
    """The parameters for a fit on these rows and all columns."""
    params = problem.params or {}
    if callable(params):
        if takes_positions(params):
            params = dict(params(train.copy()))
        else:
            params = dict(params(take_rows(problem.table.data, train), problem.y_at(train)))
    else:
        params = {key: _at_rows(problem, key, value, train) for key, value in params.items()}
    if problem.weights is not None:
        key = weight_key(problem.estimator, problem.sklearn_config["enable_metadata_routing"])
        if key is not None:
            params[key] = problem.weights[train] * np.asarray(params.get(key, 1.0))
    return params


def _at_rows(problem: Problem, key: str, value: Any, train: Ints) -> Any:
    """Cut what has one entry for each row, as scikit-learn's cross-validation does."""
    name = key.rpartition("__")[2]
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    about_other_rows = name.startswith(("eval_", "feature_")) or name.endswith("_val")
    return take_rows(value, train) if shape[:1] == (problem.n_own_rows,) and not about_other_rows else value
