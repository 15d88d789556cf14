"""The warnings of a search, each given once."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from searchfs.core.ledger import Status
from searchfs.core.pareto import TIE
from searchfs.result import Result


def warn_of_failures(result: Result) -> None:
    if causes := result.findings.failures:
        columns, cause = next(iter(causes.items()))
        warnings.warn(
            f"{len(causes):,} of {result.n_evals:,} subsets failed and cannot be chosen; result.failures "
            f"lists them. The first, {result.findings.names(columns)[:10]}, with {cause}",
            FitFailedWarning,
            stacklevel=2,
        )


def warn_of_ties(result: Result) -> None:
    ledger, size = result.findings.ledger, result.n_features - result.findings.space.n_fixed
    rivals = ledger.losses[(ledger.sizes == size) & (ledger.status <= Status.ESTIMATED)]
    n_tied = np.isclose(rivals, result.loss, rtol=TIE, atol=0).sum()
    if n_tied > 1:
        warnings.warn(
            f"{n_tied:,} subsets of {result.n_features} features tie on {result.findings.setup.metric_name}, "
            "so their order decided. A finer metric, such as the Brier score (the default) or log loss, "
            "rarely ties.",
            stacklevel=2,
        )


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Else every fit would repeat its warning, since scikit-learn resets Python's own record."""
    seen: set[tuple[Any, ...]] = set()
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_if_new(message: Any, *where: Any, **rest: Any) -> None:
            if where[:3] not in seen:
                seen.add(where[:3])
                show(message, *where, **rest)

        warnings.showwarning = show_if_new
        yield
