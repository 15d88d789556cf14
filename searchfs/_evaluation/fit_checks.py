"""Columns and weights that the estimator cannot take, found before the search."""

import re
import traceback
import warnings

import numpy as np
import pandas as pd

from searchfs._evaluation.attempt import attempt
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter
from searchfs._evaluation.weights import why_unweighted
from searchfs._tables.table import Table, listing

N_COMPANIONS = 20


def warn_if_fit_ignores_weights(problem: Problem) -> None:
    if problem.weights is not None and (reason := why_unweighted(problem.estimator)):
        warnings.warn(f"{reason}, so the weights apply to the score only.", stacklevel=2)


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
        if error is None or (unrelated is not None and _origin(error) == _origin(unrelated)):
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


def _origin(error: BaseException) -> object:
    """The kind of error and the calls that led to it: what two failures with one cause have in common."""
    return type(error), [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]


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
