"""The warnings of a search, each given once."""

import warnings

import numpy as np
from sklearn.exceptions import FitFailedWarning

from searchfs._core.history import Status
from searchfs._core.pareto import TIE
from searchfs.result import Result


def warn_of_failures(result: Result) -> None:
    if causes := result.record.failures:
        columns, cause = next(iter(causes.items()))
        warnings.warn(
            f"{len(causes):,} of {result.n_evals:,} subsets failed and cannot be chosen; result.failures "
            f"lists them. The first, {result.record.names(columns)[:10]}, with {cause}",
            FitFailedWarning,
            stacklevel=2,
        )


def warn_of_ties(result: Result) -> None:
    history, row = result.record.history, result.row
    is_alike = (history.sizes == history.sizes[row]) & (history.prices == history.prices[row])
    rivals = history.losses[is_alike & history.feasible & (history.status <= Status.ESTIMATED)]
    n_tied = np.isclose(rivals, history.losses[row], rtol=TIE, atol=0).sum()
    if n_tied > 1:
        warnings.warn(
            f"{n_tied:,} subsets of {result.n_features} features tie on {result.record.setup.metric_name}, "
            "so it could not decide among them. A finer metric, such as the Brier score (the default) or "
            "log loss, rarely ties.",
            stacklevel=2,
        )
