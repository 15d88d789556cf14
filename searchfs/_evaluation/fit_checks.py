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
from searchfs._pipelines.references import unread_columns
from searchfs._tables.table import Table, listing

N_COMPANIONS = 20


def warn_if_fit_ignores_weights(problem: Problem) -> None:
    if problem.weights is not None and (reason := why_unweighted(problem.estimator)):
        message = f"{reason}, so the weights apply to the score only. Rows of weight zero are not fitted on."
        warnings.warn(message, stacklevel=2)


def check_columns(fitter: Fitter, columns: list[int]) -> None:
    """Refuse text, gaps and names that the estimator cannot take, lest the search quietly go round them."""
    problem = fitter.problem
    faults = _awkward_names(problem) | _awkward_columns(problem.table)
    suspects = [column for column in columns if column in faults]
    if not suspects or not _first_error(fitter, columns):
        return
    if culprits := _culprits(fitter, columns, suspects, faults):
        cause, advice = next(iter(culprits.values())), ""
        for kind, text in _ADVICE.items():
            if labels := [problem.table.labels[column] for column in culprits if faults[column] == kind]:
                advice += text.format(listing(labels, 50)) + " "
        raise ValueError(f"The estimator cannot take some columns of X. {advice}It says: {cause}") from cause


def unreadable_dates(problem: Problem, dates: list[int]) -> tuple[int, ...]:
    """Those of these columns that the estimator cannot take."""
    faults = _awkward_names(problem) | _awkward_columns(problem.table)
    unread = set() if problem.make else unread_columns(problem.estimator, problem.table)
    columns = [column for column in range(problem.table.n_columns) if column not in unread]
    suspects = [column for column in dates if column not in unread]
    if not suspects or not _error(fitter := Fitter(problem), columns, 0):
        return ()
    return tuple(_culprits(fitter, columns, suspects, faults))


def _error(fitter: Fitter, columns: list[int], fold: int) -> Exception | None:
    outcome = attempt(fitter, tuple(sorted(columns)), fold)
    return outcome if isinstance(outcome, Exception) else None


def _first_error(fitter: Fitter, columns: list[int]) -> Exception | None:
    """Between them, the first and last folds touch every row, even when they are split in time."""
    ends = sorted({0, len(fitter.problem.folds) - 1})
    return next(filter(None, (_error(fitter, columns, fold) for fold in ends)), None)


def _culprits(
    fitter: Fitter, columns: list[int], suspects: list[int], faults: dict[int, str]
) -> dict[int, Exception]:
    """The suspects that fail beside some sound ones of ``columns``."""
    companions = [column for column in columns if column not in faults][:N_COMPANIONS]
    unrelated = _error(fitter, companions, 0) if companions else None
    companions, folds = [] if unrelated else companions, range(len(fitter.problem.folds))
    culprits = {}
    for column in suspects:
        error = _first_error(fitter, tried := [*companions, column])
        if error is None or (unrelated is not None and _origin(error) == _origin(unrelated)):
            continue
        # Text that fails only in some folds is a rare category, which fails its subsets and no more.
        if faults[column] != "text" or all(_error(fitter, tried, fold) for fold in folds):
            culprits[column] = error
    return culprits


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
