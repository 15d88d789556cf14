"""Tests of linear association, which all come from the share of variance explained. NumPy only."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse, special

from searchfs.toolkit import Floats, Ints
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import centre, design, levels, ratio
from searchfs_plugins.method import Target, supervised

MOST_DENSE_CLASSES = 4


def _indicators(codes: Ints) -> Any:
    """A sparse column of length 1 for each code."""
    heights = 1 / np.sqrt(np.bincount(codes)[codes])
    return sparse.csr_array((heights, codes, np.arange(len(codes) + 1)))


class Association:
    """How much each column and the target explain of one another.

    ``share`` is R² for numbers and Pillai's trace over its greatest value for categories, which is
    Cramér's V² against classes. Where a column has more than two levels it is adjusted for their number.
    """

    def __init__(self, columns: Columns, target: Target) -> None:
        self._n_rows = columns.n_rows
        self._target_degrees = max(target.n_classes - 1, 1)
        self._degrees = np.ones(columns.n_columns)
        self._raw = np.clip(self._explained(columns, target), 0, 1 - 1e-15)
        self._residual = np.maximum(self._n_rows - 1 - np.maximum(self._degrees, self._target_degrees), 1)
        self._numeric_residual = max(self._n_rows - 1 - self._target_degrees, 1)
        penalty = (1 - self._raw) * (self._numeric_residual / self._residual - 1)
        self.share: Floats = np.maximum(self._raw - penalty, 0)

    def _explained(self, columns: Columns, target: Target) -> Floats:
        if not target.n_classes:
            basis = target.standardised()[:, None] / np.sqrt(self._n_rows)
        else:
            basis = _indicators(target.values)
            basis = basis.toarray() if target.n_classes <= MOST_DENSE_CLASSES else basis
        if columns.is_sparse:
            numbers = design(columns)
            projections = numbers.matrix.T @ basis - np.outer(numbers.means, basis.sum(axis=0))
            return ratio(np.square(np.asarray(projections)).sum(axis=1), self._n_rows)
        share = np.empty(columns.n_columns)
        for where, block in columns.blocks():
            nominal = {row: levels(block[row]) for row in np.flatnonzero(columns.nominal[where])}
            squares = centre(block)
            with np.errstate(all="ignore"):
                share[where] = ratio(np.square(block @ basis).sum(axis=1), squares)
            for row, codes in nominal.items():
                # Both sets of indicators span the constant, which explains nothing.
                trace = ((_indicators(codes).T @ basis) ** 2).sum() - (target.n_classes > 0)
                share[where.start + row] = ratio(trace, min(codes.max(), self._target_degrees))
                self._degrees[where.start + row] = max(codes.max(), 1)
        return share

    def f(self) -> Floats:
        return self.share / (1 - self.share) * self._numeric_residual / self._target_degrees

    def p_value(self) -> Floats:
        above = self._degrees * self._target_degrees
        below = np.minimum(self._degrees, self._target_degrees) * self._residual
        p_value: Floats = special.fdtrc(above, below, self._raw / (1 - self._raw) * below / above)
        return p_value


@supervised()
def pearson(columns: Columns, target: Target, rng: Generator) -> Floats:
    """Absolute correlation with the target (Pearson 1895); with categories, the correlation ratio."""
    return np.sqrt(Association(columns, target).share)


@supervised()
def f_test(columns: Columns, target: Target, rng: Generator) -> pd.DataFrame:
    """Regression F or one-way ANOVA F (Fisher 1925), with its ``p_value``."""
    association = Association(columns, target)
    return pd.DataFrame({"score": association.f(), "p_value": association.p_value()})


@supervised("classification")
def fisher(columns: Columns, target: Target, rng: Generator) -> Floats:
    """Between-class over within-class variance (Fisher 1936)."""
    share = Association(columns, target).share
    return share / (1 - share)
