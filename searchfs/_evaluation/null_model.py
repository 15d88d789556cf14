"""The constant predictor of a model with an offset: each row's offset, plus one fitted intercept."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.compose import TransformedTargetRegressor

from searchfs._evaluation.problem import Problem
from searchfs._metrics.responses import DECISION, PREDICT, PROBABILITY
from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.offsets import offset_key
from searchfs._pipelines.parts import final_model, parts_of
from searchfs._utils.arrays import Array, Floats

N_STEPS = 100
# Beyond this raw score, a logistic or a log link has left the range of any data.
LINK_REACH = 50.0


def outputs_with_offset(problem: Problem, fold: int, values: Array) -> dict[str, Array] | None:
    """Its answers for the scored rows; None without an offset. ``values`` are the training rows' targets."""
    model, (train, test) = final_model(problem.estimator)[1], problem.folds[fold]
    if not problem.params or (offset := library_of(model).offset) is None:
        return None
    params = problem.given_params.at(train)
    if (key := offset_key(problem.estimator, params)) is None:
        return None
    if any(isinstance(part, TransformedTargetRegressor) for part in parts_of(problem.estimator)):
        # The offset is on the scale of a transformer that has not been fitted.
        return {}
    scored = np.asarray(problem.given_params.scored_offset(key, params[key], train, test), np.float64)
    link, classes = offset.inverse_link(model), problem.classes
    if classes is not None:
        values = values == 1 if len(classes) == 2 else np.eye(len(classes))[values]
    fitted, weights = np.asarray(params[key], np.float64).reshape(values.shape), problem.weights_at(train)

    def mean_with(intercept: Floats) -> Any:
        return np.average(link(fitted + intercept), axis=0, weights=weights)

    wanted = np.average(values, axis=0, weights=weights)
    if classes is not None and len(classes) > 2:
        intercept = _by_scaling(mean_with, wanted)
    else:
        intercept = _by_bisection(mean_with, wanted, np.abs(fitted).max() + np.abs(wanted) + LINK_REACH)
    output = link(raw := scored.reshape(len(test), *values.shape[1:]) + intercept)
    if classes is None:
        return {PREDICT: output}
    shares = output if output.ndim > 1 else np.column_stack([1 - output, output])
    return {PREDICT: classes[shares.argmax(axis=1)], PROBABILITY: shares, DECISION: raw}


def _by_bisection(mean_with: Callable[[Floats], Floats], wanted: Floats, reach: Floats) -> Floats:
    """The intercept with which the mean prediction is the mean target, as in a GLM."""
    intercept = np.zeros_like(wanted)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(N_STEPS):
            reach = reach / 2
            intercept = intercept + np.where(mean_with(intercept) < wanted, reach, -reach)
    return intercept


def _by_scaling(mean_with: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    """The same where the classes' shares depend on one another."""
    intercept, tiny = np.zeros_like(wanted), np.finfo(np.float64).eps
    for _ in range(N_STEPS):
        intercept = intercept + np.log((wanted + tiny) / (mean_with(intercept) + tiny))
    return intercept
