"""What goes to the estimator's ``fit`` beside ``X`` and ``y``."""

import copy
import inspect
from typing import Any

import numpy as np
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from searchfs.arrays import Ints
from searchfs.evaluation.columns import parts_of
from searchfs.evaluation.losses import takes_weights
from searchfs.evaluation.problem import Problem
from searchfs.evaluation.table import take_rows


def weight_key(estimator: Any, routing: bool) -> str | None:
    """The fit parameter that takes weights to the model; None if the model has no use for them."""
    if not isinstance(estimator, Pipeline):
        return "sample_weight" if takes_weights(estimator.fit) else None
    name, last = estimator.steps[-1]
    key = weight_key(last, routing)
    return key if routing or key is None else f"{name}__{key}"


def gets_routed_weights(part: Any) -> bool:
    return bool(get_routing_for_object(part).consumes("fit", ["sample_weight"]))


def _is_undecided(part: Any) -> bool:
    """Whether metadata routing would raise for want of a request for the weights."""
    router = MetadataRouter("search").add(
        part=part, method_mapping=MethodMapping().add(caller="fit", callee="fit")
    )
    try:
        router.route_params(caller="fit", params={"sample_weight": 1})
    except UnsetMetadataPassedError:
        return True
    return False


def weights_requested(problem: Problem) -> Any:
    """A copy of the estimator, whose models ask for routed weights unless told otherwise."""
    estimator = copy.deepcopy(problem.estimator)
    if problem.weights is not None and problem.sklearn_config["enable_metadata_routing"]:
        for part in reversed(list(parts_of(estimator))):
            if _is_undecided(part):
                part.set_fit_request(sample_weight=hasattr(part, "predict"))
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
