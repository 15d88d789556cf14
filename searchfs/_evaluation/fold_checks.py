"""The constant predictor's losses, and folds that cannot carry the metric, found before the search."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from searchfs._evaluation.null_model import outputs_with_offset
from searchfs._evaluation.problem import Problem
from searchfs._metrics.batched import one_minus_roc_auc
from searchfs._metrics.fold_scorer import FoldScorer, encode
from searchfs._metrics.probes import Probe, may_be_undefined
from searchfs._metrics.responses import PREDICT, PROBABILITY, FixedModel
from searchfs._tables.table import listing
from searchfs._utils.arrays import Array, Bools, Floats, Ints


def constant_losses(problem: Problem) -> Floats:
    """On each fold, the loss of predicting the training rows' mean or class shares; NaN if there is none."""
    losses, classes = np.full(len(problem.folds), np.nan), problem.classes
    if not ((classes is not None or is_regressor(problem.estimator)) and problem.metric.responses):
        return losses
    try:
        values = encode(problem.y, classes)
    except (TypeError, ValueError):  # A target of the estimator's own kind, such as survival records.
        return losses
    for fold, (train, test) in enumerate(problem.folds):
        if (outputs := outputs_with_offset(problem, fold, values[train])) is None:
            alike = _constant_outputs(problem, values[train], problem.weights_at(train))
            outputs = {name: one.repeat(len(test), axis=0) for name, one in alike.items()}
        if outputs.keys().isdisjoint(problem.metric.responses):
            break
        model = FixedModel(outputs, classes)
        with nullcontext() if problem.metric.form else may_be_undefined():
            losses[fold] = problem.fold_scorers[fold].of_model(model, test[:, np.newaxis])
    return losses


def _constant_outputs(problem: Problem, values: Array, weights: Floats | None) -> dict[str, Array]:
    """What the constant predictor answers for one row."""
    if problem.classes is None:
        return {PREDICT: np.average(values, axis=0, weights=weights, keepdims=True)}
    totals = np.bincount(values, weights, len(problem.classes)) * np.array(problem.metric.class_weights or 1)
    return {PREDICT: problem.classes[[totals.argmax()]], PROBABILITY: totals[np.newaxis] / totals.sum()}


def check_classes(problem: Problem, constant: Floats) -> None:
    """Refuse folds that leave nothing to learn, or on which the metric loses its meaning."""
    if problem.classes is not None:
        _check_class_folds(problem, problem.classes, constant)
    elif is_regressor(problem.estimator) or is_classifier(problem.estimator):
        _check_value_folds(problem)


def _probe(problem: Problem) -> Probe:
    def loss_of(model: Any, rows: Ints) -> float:
        return FoldScorer(problem.metric, problem.y_at(rows), None, problem.classes).of_model(model, None)

    return Probe(loss_of, problem.y, problem.classes)


def _counted(problem: Problem, rows: Ints) -> Ints:
    return rows if problem.weights is None else rows[problem.weights[rows] > 0]


def _check_class_folds(problem: Problem, classes: Array, constant: Floats) -> None:
    if len(classes) < 2:
        raise ValueError(f"y takes at least two classes; got one class, {classes.tolist()[0]!r}.")
    codes = encode(problem.y, classes)

    def present(rows: Ints) -> Bools:
        return np.bincount(codes[rows], minlength=len(classes)) > 0

    def refusal(fold: int, absent: Bools, fault: str, remedy: str = "") -> ValueError:
        return ValueError(
            f"In fold {fold}, class {listing(classes[absent].tolist())} is absent from the {fault}. "
            f"Use fewer or stratified folds (cv=), or merge the rare class.{remedy}"
        )

    for fold, (train, _) in enumerate(problem.folds):
        if (in_train := present(train)).sum() < 2:
            raise refusal(fold, ~in_train, "training rows, which leaves one class to learn")
    scored = np.array([present(_counted(problem, test)) for _, test in problem.folds])
    # A class that has no weight anywhere is left out of every fold alike.
    lacks_class = (present(_counted(problem, np.arange(len(codes)))) & ~scored).any(axis=1)
    has_one_class, probe = scored.sum(axis=1) == 1, _probe(problem)
    unfit = lacks_class & np.isnan(constant) & ~np.isnan(constant).all()
    if has_one_class.any() and probe.needs_variation(1):
        unfit |= has_one_class
    # The default's mean over the classes present has the same scale whichever they are.
    if lacks_class.any() and len(classes) > 2 and problem.metric.form is not one_minus_roc_auc:
        unfit |= lacks_class & probe.needs_every_class()
    if unfit.any():
        fold = int(unfit.argmax())
        fault = f"scored rows, where {problem.metric.name} is then undefined or measures something else"
        remedy = (
            " Or pass a metric that is a mean over rows, as scoring='neg_brier_score' and 'accuracy' are."
        )
        raise refusal(fold, ~scored[fold], fault, remedy)


def _check_value_folds(problem: Problem) -> None:
    """For a regressor, or a classifier with several outputs."""
    values = np.asarray(problem.y)
    if values.dtype.kind not in "biuf":
        return
    varies, probe, sizes_tried = (values != values[0]).any(axis=0), _probe(problem), set()
    for fold, (_, test) in enumerate(problem.folds):
        rows = _counted(problem, test)
        size = min(len(rows), 2)
        if size in sizes_tried or not (varies & (values[rows] == values[rows[0]]).all(axis=0)).any():
            continue
        if is_regressor(problem.estimator):
            sizes_tried.add(size)
            unfit, example = probe.needs_variation(size), "scoring='neg_mean_squared_error'"
        else:
            on_all = probe.flawless(np.arange(len(values)))
            unfit = not (math.isnan(on_all) or math.isclose(probe.flawless(rows), on_all, abs_tol=1e-9))
            example = "loss=hamming_loss"
        if unfit:
            fault = "one scored row" if size == 1 else "scored rows in which a target has only one value"
            raise ValueError(
                f"Fold {fold} has {fault}, where {problem.metric.name} is undefined or measures something "
                f"else. Use fewer or shuffled folds (cv=), or a mean over rows, such as {example}."
            )
