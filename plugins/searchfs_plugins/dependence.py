"""Measures of any dependence, linear or not, between one column and the target."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special
from sklearn import feature_selection

from searchfs.toolkit import Array, Floats
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import (
    FEW_VALUES,
    binned_blocks,
    design,
    levels,
    quantile_bins,
    ratio,
    standardise,
)
from searchfs_plugins.method import Target, sample, supervised

# In standard deviations: how far ties are moved apart, and how far from all values the gaps are put.
JITTER = 1e-10
GAP_DISTANCE = 10.0
TIE_ROWS = 1_000
MOST_DRAWS = 8


def _chi2_of_counts(columns: Columns, target: Target) -> tuple[Floats, Floats]:
    counts = design(columns, scaled=False)
    if (least := counts.matrix.min()) < 0:
        raise ValueError(f"With counts=True, X takes frequencies, 0 or more; got {least}.")
    with np.errstate(invalid="ignore"):
        statistic = np.nan_to_num(feature_selection.chi2(counts.matrix, target.values)[0])
    return counts.total(statistic), np.maximum(counts.total(np.ones_like(statistic)) - 1, 1)


@supervised("classification")
def chi2(
    columns: Columns, target: Target, rng: Generator, *, bins: int | None = None, counts: bool = False
) -> pd.DataFrame:
    """The contingency-table test (Pearson 1900), or with ``counts`` scikit-learn's test of frequencies."""
    if counts:
        statistic, degrees = _chi2_of_counts(columns, target)
    else:
        from searchfs_plugins.kernels.tables import chi_squares

        parts = [chi_squares(codes, target.values) for _, codes in binned_blocks(columns, bins)]
        statistic, degrees = np.concatenate(parts, axis=1)
    p_value = special.chdtrc(np.maximum(degrees, 1) * (target.n_classes - 1), statistic)
    return pd.DataFrame({"score": statistic, "p_value": p_value})


def _spread(values: Floats) -> Floats:
    """Standardised, with the gaps as a distant cluster."""
    gaps = ~np.isfinite(values)
    values = standardise(values[None].copy())[0]
    spread: Floats = np.where(gaps, values.min() - GAP_DISTANCE, values)
    return spread


@supervised()
def mutual_info(
    columns: Columns, target: Target, rng: Generator, *, n_neighbors: int = 3, max_rows: int | None = 20_000
) -> Floats:
    """Mutual information in nats, from nearest neighbours (Kraskov et al. 2004; Ross 2014)."""
    from searchfs_plugins.kernels import information, tables

    columns, target = sample(columns, target, max_rows, rng)
    k = min(n_neighbors, columns.n_rows - 1)
    digamma = special.digamma(np.arange(columns.n_rows + 2))
    # On few rows, how ties are broken moves the estimate, so it is averaged over several ways.
    n_draws = np.clip(TIE_ROWS // columns.n_rows, 1, MOST_DRAWS)
    y_noise, *noise = JITTER * rng.standard_normal((1 + n_draws, columns.n_rows))
    y = target.values if target.n_classes else _spread(target.values) + y_noise
    y_order = np.argsort(y)
    y_sorted = y[y_order]
    logs = tables.count_logs(columns.n_rows)

    def continuous(x: Floats) -> float:
        order = np.argsort(x)
        if target.n_classes:
            return information.with_classes(x[order], y[order], k, digamma)
        return information.with_numbers(x[order], y[order], y_sorted, k, digamma)

    def discrete(codes: Array) -> float:
        if codes.min() == codes.max():
            return 0.0
        if target.n_classes:
            return float(tables.information(codes[None].astype(np.uint8), y, np.arange(1), logs)[0])
        return information.with_classes(y_sorted, codes[y_order].astype(np.intp), k, digamma)

    def score(values: Floats, nominal: bool) -> float:
        if nominal:
            return discrete(levels(values))
        if (distinct := len(np.unique(values))) <= FEW_VALUES:
            return discrete(quantile_bins(values[None], FEW_VALUES)[0])
        x, draws = _spread(values), noise[: 1 if distinct == len(values) else None]
        return sum(continuous(x + draw) for draw in draws) / len(draws)

    return np.maximum([score(values, nominal) for values, nominal in columns.each()], 0.0)


class _Distances:
    """One variable's distances between rows, by their sums. Two different categories are 1 apart."""

    def __init__(self, values: Array, nominal: bool) -> None:
        self.nominal = nominal
        n = len(values)
        if nominal:
            self.values, self.sums = values, n - np.bincount(values)[values].astype(float)
            squares = self.sums.sum()
        else:
            self.values = standardise(values[None].copy())[0]
            self.order = np.argsort(self.values)
            self.sorted = self.values[self.order]
            self.ranks = np.empty(n, dtype=np.intp)
            self.ranks[self.order] = np.arange(n)
            self.sums = (self.sorted * np.arange(2 - n, n + 1, 2) - 2 * np.cumsum(self.sorted))[self.ranks]
            squares = 2 * n * (self.values @ self.values)
        self.variance = self._centred(self, squares)

    def _centred(self, other: "_Distances", products: Any) -> float:
        n = len(self.values)
        return float(products - 2 * (self.sums @ other.sums) / n + self.sums.sum() * other.sums.sum() / n**2)

    def covariance(self, other: "_Distances") -> float:
        from searchfs_plugins.kernels.distances import to_earlier_categories, to_earlier_numbers

        if self.nominal and other.nominal:
            both = np.bincount(self.values * (other.values.max() + 1) + other.values).astype(float)
            apart_in_either = len(self.values) ** 2 - both @ both
            return self._centred(other, self.sums.sum() + other.sums.sum() - apart_in_either)
        if self.nominal:
            return other.covariance(self)
        walk = other.values[self.order]
        earlier = (
            to_earlier_categories(walk)
            if other.nominal
            else to_earlier_numbers(walk, other.ranks[self.order])
        )
        # In sorted order, a value counts for its distances to earlier rows and against those to later ones.
        return self._centred(other, 2 * self.sorted @ (2 * earlier - other.sums[self.order]))


@supervised()
def distance_correlation(columns: Columns, target: Target, rng: Generator) -> Floats:
    """Distance correlation (Székely, Rizzo and Bakirov 2007), in O(n log n) a column."""
    y = _Distances(target.values, target.n_classes > 0)
    xs = (_Distances(levels(values) if nominal else values, nominal) for values, nominal in columns.each())
    covariance, variance = np.transpose([(x.covariance(y), x.variance) for x in xs])
    return np.sqrt(np.clip(ratio(covariance, np.sqrt(variance * y.variance)), 0, 1))
