"""The constant predictor's losses, and folds that cannot carry the metric, found before the search."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from searchfs._evaluation.left_out import LeftOut, row_losses, scored_rows
from searchfs._evaluation.null_model import outputs_with_offset
from searchfs._evaluation.problem import Problem
from searchfs._metrics.batched import Truth, one_minus_roc_auc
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
    # Params may hold an offset.
    if (
        problem.leaves_one_out
        and not problem.params
        and (classes is not None or PREDICT in problem.metric.responses)
    ):
        rows = scored_rows(problem.folds)
        truth = problem.scorer(rows).truth
        return row_losses(problem.metric, truth, _outputs_without_each(problem, truth)[np.newaxis]).ravel()
    for fold, (train, test) in enumerate(problem.folds):
        if (outputs := outputs_with_offset(problem, fold, values[train])) is None:
            alike = _constant_outputs(problem, values[train], problem.weights_at(train))
            outputs = {name: one.repeat(len(test), axis=0) for name, one in alike.items()}
        if outputs.keys().isdisjoint(problem.metric.responses):
            break
        model = FixedModel(outputs, classes)
        with nullcontext() if problem.metric.form else may_be_undefined():
            losses[fold] = problem.fold_scorer(fold).of_model(model, test[:, np.newaxis])
    return losses


def _constant_outputs(problem: Problem, values: Array, weights: Floats | None) -> dict[str, Array]:
    """What the constant predictor answers for one row."""
    if problem.classes is None:
        return {PREDICT: np.average(values, axis=0, weights=weights, keepdims=True)}
    totals = np.bincount(values, weights, len(problem.classes)) * np.array(problem.metric.class_weights or 1)
    return {PREDICT: problem.classes[[totals.argmax()]], PROBABILITY: totals[np.newaxis] / totals.sum()}


def _outputs_without_each(problem: Problem, truth: Truth) -> Array:
    """For each row, what the constant predictor of all the others answers."""
    weights = truth.weights
    if not truth.n_classes:
        centre = truth.mean(truth.y)
        return centre + _sums_of_others(weights * (truth.y - centre)) / _sums_of_others(weights)
    totals = _sums_of_others(truth.one_hot * weights[:, np.newaxis]) * (problem.metric.class_weights or 1)
    shares: Floats = totals / totals.sum(axis=1, keepdims=True)
    return totals.argmax(axis=1) if PREDICT in problem.metric.responses else shares


def _sums_of_others(values: Floats) -> Floats:
    """Those before plus those after, since taking a large value from the total would lose digits."""
    sums = np.zeros_like(values)
    sums[1:] = values[:-1].cumsum(axis=0)
    sums[:-1] += values[:0:-1].cumsum(axis=0)[::-1]
    return sums


def _unlike_folds(problem: Problem, kinds: Ints) -> list[int]:
    """All folds; but of those that leave out one row, only the first for each of the rows' ``kinds``."""
    if isinstance(problem.folds, LeftOut):
        return sorted(np.unique(kinds[problem.folds.rows], return_index=True)[1].tolist())
    return list(range(len(problem.folds)))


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

    folds = _unlike_folds(problem, codes)
    for fold in folds:
        if (in_train := present(problem.folds[fold][0])).sum() < 2:
            raise refusal(fold, ~in_train, "training rows, which leaves one class to learn")
    scored = np.array([present(_counted(problem, problem.folds[fold][1])) for fold in folds])
    # A class that has no weight anywhere is left out of every fold alike.
    lacks_class = (present(_counted(problem, np.arange(len(codes)))) & ~scored).any(axis=1)
    has_one_class, probe = scored.sum(axis=1) == 1, _probe(problem)
    unfit = lacks_class & np.isnan(constant[folds]) & ~np.isnan(constant).all()
    if has_one_class.any() and probe.needs_variation(1):
        unfit |= has_one_class
    # The default's mean over the classes present has the same scale whichever they are.
    if lacks_class.any() and len(classes) > 2 and problem.metric.form is not one_minus_roc_auc:
        unfit |= lacks_class & probe.needs_every_class()
    if unfit.any():
        place = int(unfit.argmax())
        fault = f"scored rows, where {problem.metric.name} is then undefined or measures something else"
        remedy = (
            " Or pass a metric that is a mean over rows, as scoring='neg_brier_score' and 'accuracy' are."
        )
        raise refusal(folds[place], ~scored[place], fault, remedy)


def _check_value_folds(problem: Problem) -> None:
    """For a regressor, or a classifier with several outputs."""
    values = np.asarray(problem.y)
    if values.dtype.kind not in "biuf":
        return
    varies, probe, sizes_tried = (values != values[0]).any(axis=0), _probe(problem), set()
    # For a regressor, one scored row is like any other.
    for fold in _unlike_folds(problem, np.arange(len(values)) * is_classifier(problem.estimator)):
        rows = _counted(problem, problem.folds[fold][1])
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
