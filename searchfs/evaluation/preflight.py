"""Faults that are better found before the search than after it."""

import math
import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor

from searchfs.arrays import Floats
from searchfs.evaluation.judge import encode
from searchfs.evaluation.origins import split_pipeline
from searchfs.evaluation.parallel.workers import attempt
from searchfs.evaluation.problem import Problem
from searchfs.evaluation.refit import Fitter
from searchfs.evaluation.table import Table, listing
from searchfs.evaluation.weights import weight_key

N_COMPANIONS = 20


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
            losses[fold] = problem.judges[fold].of_model(model, test[:, np.newaxis])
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


def warn_if_fit_ignores_weights(problem: Problem) -> None:
    if problem.weights is not None and weight_key(problem.estimator, routing=False) is None:
        name = type(split_pipeline(problem.estimator)[1]).__name__
        warnings.warn(
            f"{name}.fit takes no sample_weight, so the weights apply to the score only.", stacklevel=2
        )


def check_columns(fitter: Fitter, columns: list[int]) -> None:
    """Refuse text, gaps and names that the estimator cannot take, lest the search quietly go round them."""
    problem = fitter.problem
    faults = _awkward_names(problem) | _awkward_columns(problem.table)
    suspects = [column for column in columns if column in faults]
    folds = range(len(problem.folds))

    def error_with(tried: list[int], fold: int) -> Exception | None:
        outcome = attempt(fitter, tuple(sorted(tried)), fold)
        return outcome if isinstance(outcome, Exception) else None

    # Between them, the first and last folds touch every row, even when they are split in time.
    ends = sorted({folds[0], folds[-1]})
    if not suspects or not any(error_with(columns, fold) for fold in ends):
        return
    companions = [column for column in columns if column not in faults][:N_COMPANIONS]
    unrelated = error_with(companions, 0) if companions else None
    companions = [] if unrelated else companions
    culprits: dict[int, Exception] = {}
    for column in suspects:
        tried = [*companions, column]
        error = next(filter(None, (error_with(tried, fold) for fold in ends)), None)
        if error is None or repr(error) == repr(unrelated):
            continue
        # Text that fails only in some folds is a rare category, which fails its subsets and no more.
        if faults[column] != "text" or all(error_with(tried, fold) for fold in folds):
            culprits[column] = error
    if culprits:
        cause, advice = next(iter(culprits.values())), ""
        for kind, text in _ADVICE.items():
            if labels := [problem.table.labels[column] for column in culprits if faults[column] == kind]:
                advice += text.format(listing(labels, 50)) + " "
        raise ValueError(f"The estimator cannot take some columns of X. {advice}It says: {cause}") from cause


_ADVICE = {
    "text": "There are strings or other non-numbers in {}: drop them, or encode them in a Pipeline, as with "
    'OneHotEncoder(handle_unknown="ignore"). Boosters also take them as astype("category").',
    "gaps": "There is NaN or infinity in {}: drop them, or put a SimpleImputer in a Pipeline.",
    "name": "There is punctuation in the names {}: rename them.",
}


def _awkward_names(problem: Problem) -> dict[int, str]:
    """LightGBM and XGBoost each refuse some punctuation."""
    labels = enumerate(problem.table.labels)
    return {column: "name" for column, label in labels if re.search(r'[][<{}":,]', str(label))}


def _awkward_columns(table: Table) -> dict[int, str]:
    if table.is_sparse:
        entries = table.data.tocoo()
        return dict.fromkeys(entries.col[~np.isfinite(entries.data)].tolist(), "gaps")
    if table.is_numeric and table.is_light:
        with np.errstate(all="ignore"):
            return dict.fromkeys(np.flatnonzero(~np.isfinite(table.numbers.sum(axis=0))).tolist(), "gaps")
    faults = {}
    for column in range(table.n_columns):
        values = table.as_pandas.iloc[:, column]
        if not pd.api.types.is_numeric_dtype(values):
            faults[column] = "text"
        elif values.hasnans or values.isin([np.inf, -np.inf]).any():
            faults[column] = "gaps"
    return faults
