"""Folds that cannot carry the metric, found before the search."""

import math
import warnings
from contextlib import suppress

import numpy as np
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from searchfs._evaluation.problem import Problem
from searchfs._metrics.fold_scorer import encode
from searchfs._tables.table import listing
from searchfs._utils.arrays import Floats


def constant_losses(problem: Problem) -> Floats:
    """The loss of the best constant prediction on each fold; NaN where there is none."""
    losses = np.full(len(problem.folds), np.nan)
    is_supervised = problem.classes is not None or is_regressor(problem.estimator)
    if not (is_supervised and problem.metric.responses):
        return losses
    for fold, (train, test) in enumerate(problem.folds):
        model = DummyRegressor() if problem.classes is None else DummyClassifier()
        # The user's loss need not be defined for a constant.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            model.fit(train[:, np.newaxis], problem.y_at(train), problem.weights_at(train))
            losses[fold] = problem.fold_scorers[fold].of_model(model, test[:, np.newaxis])
    return losses


def check_classes(problem: Problem, constant: Floats) -> None:
    """Refuse folds on which a rare class leaves the metric undefined, or nothing to learn."""
    classes = problem.classes
    if classes is None:
        return
    if len(classes) < 2:
        raise ValueError(f"y takes at least two classes; got one class, {classes.tolist()[0]!r}.")
    codes = encode(problem.y, classes)
    for fold, (train, test) in enumerate(problem.folds):
        in_train, in_test = (np.bincount(codes[rows], minlength=len(classes)) > 0 for rows in (train, test))
        undefined = math.isnan(constant[fold]) and not np.isnan(constant).all()
        undefined |= any(name in problem.metric.name for name in ("roc_auc", "average_precision"))
        if in_train.sum() < 2:
            absent, fault = ~in_train, "training rows, which leaves one class to learn"
        elif undefined and not in_test.all():
            absent, fault = ~in_test, f"scored rows, where {problem.metric.name} is then undefined"
        else:
            continue
        raise ValueError(
            f"In fold {fold}, class {listing(classes[absent].tolist())} is absent from the {fault}. "
            "Use fewer or stratified folds, or merge the rare class."
        )
