"""The screen for columns that repeat one another."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

import searchfs
from searchfs.toolkit import Bools, Floats, Ints, Table, check_number
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import design
from searchfs_plugins.method import scores_in_order

BLOCK = 256


def _representatives(values: Any, means: Floats, threshold: float) -> Ints:
    """For each standardised row of ``values``, the first earlier kept row that it repeats, or else itself."""
    count, n_rows = values.shape
    # The margin keeps rounding from lifting a correlation that equals the threshold above it.
    limit = (threshold + 1e-12) * n_rows

    def close(rows: slice, others: slice) -> Bools:
        products = values[rows] @ values[others].T
        if sparse.issparse(products):
            products = products.toarray() - np.outer(n_rows * means[rows], means[others])
        above: Bools = np.abs(products, out=products) > limit
        return above

    representative = np.arange(count)
    is_kept = np.ones(count, dtype=bool)
    for start in range(0, count, BLOCK):
        stop = min(start + BLOCK, count)
        near = close(slice(start, stop), slice(0, stop))
        near[:, start:] &= np.tri(stop - start, k=-1, dtype=bool)
        for row in np.flatnonzero(near.any(axis=1)):
            if (found := near[row] & is_kept[:stop]).any():
                representative[start + row], is_kept[start + row] = found.argmax(), False
    return representative


def correlated(
    X: Any, y: Any, *, task: str, rng: Generator, threshold: float = 0.8, by: Any = None
) -> pd.DataFrame:
    """Drop columns whose absolute correlation with a kept one is above ``threshold``.

    Columns are taken in order, or best first ``by`` another method. ``group`` is the position of the kept
    column. Categories are never dropped.
    """
    check_number("threshold", threshold, Real, 0, 1)
    columns = Columns(X)
    merit = np.zeros(columns.n_columns)
    if by is not None:
        merit = searchfs.rank(X, y, by, task, rng)["score"].loc[Table(X).labels].to_numpy()
    numbers = design(columns)
    order = np.flatnonzero(~columns.nominal[numbers.owner])
    order = order[np.argsort(-merit[numbers.owner[order]], kind="stable")]
    owner = numbers.owner[order]
    group = np.arange(columns.n_columns)
    group[owner] = owner[_representatives(numbers.matrix.T[order], numbers.means[order], threshold)]
    keep = group == np.arange(columns.n_columns)
    score = keep if by is None else keep + scores_in_order([], merit) / 2
    return pd.DataFrame({"score": score, "keep": keep, "group": group})
