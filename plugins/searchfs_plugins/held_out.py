"""How well each column alone predicts rows that it has not seen."""

from copy import copy
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.model_selection import check_cv

from searchfs.toolkit import Floats, Ints
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import MOST_LEVELS, binned_blocks, ratio
from searchfs_plugins.method import Target, seed, supervised

TREE_BINS = 64
MOST_MEANS = 2**16 - 1


def _folds(cv: Any, target: Target, rng: Generator) -> list[tuple[Ints, Ints]]:
    n_rows = len(target.values)
    if isinstance(cv, Integral) and int(cv) >= 2:
        # Dealt class by class, which stratifies without refusing a class of fewer rows than folds.
        rows = rng.permutation(n_rows)
        if target.n_classes:
            rows = rows[np.argsort(target.values[rows], kind="stable")]
        fold = np.argsort(rows) % int(cv)
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(min(int(cv), n_rows))]
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(f"cv takes 2 or more folds, a splitter or pairs of row positions; got {cv!r}.")
    splitter = copy(check_cv(cv))
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = seed(rng)
    rows = np.arange(n_rows)
    return [(rows[train], rows[test]) for train, test in splitter.split(rows[:, None], target.values)]


def _held_out(
    columns: Columns, target: Target, rng: Generator, cv: Any, bins: int | None, depth: int
) -> Floats:
    """Mean ROC AUC, or R² against the training mean. With ``depth`` 0, each bin predicts for itself."""
    from searchfs_plugins.kernels.trees import held_out_scores

    folds, tallies = _folds(cv, target, rng), target.tallies()
    scores = []
    for where, codes in binned_blocks(columns, bins, MOST_LEVELS if depth else MOST_MEANS):
        depths = np.where(columns.nominal[where], 0, depth)
        gains, totals = np.sum([held_out_scores(codes, depths, *tallies, *fold) for fold in folds], axis=0)
        scores.append(ratio(gains, totals) + 0.5 * (target.n_classes > 0))
    return np.concatenate(scores)


@supervised()
def target_mean(
    columns: Columns, target: Target, rng: Generator, *, bins: int | None = None, cv: Any = 5
) -> Floats:
    """Predict the training mean of the target in each category or bin (Miller et al., KDD Cup 2009)."""
    return _held_out(columns, target, rng, cv, bins, depth=0)


@supervised()
def single_feature(
    columns: Columns, target: Target, rng: Generator, *, max_depth: int = 3, cv: Any = 5
) -> Floats:
    """Cross-validate a small tree on each column alone (Guyon and Elisseeff 2003)."""
    return _held_out(columns, target, rng, cv, TREE_BINS, max_depth)
