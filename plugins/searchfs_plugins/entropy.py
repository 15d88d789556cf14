"""Methods that weigh what a binned column says about the target against what the others already said."""

import heapq
from functools import cache

import numpy as np
import pandas as pd
from numpy.random import Generator

from searchfs.toolkit import Array, Floats, Ints
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import binned, ratio
from searchfs_plugins.kernels.tables import count_logs, entropies, information
from searchfs_plugins.method import Target, scores_in_order, supervised

MOST_PICKS = 100
STALE_EXPANSIONS = 5
# Sums of the same terms in another order must tie.
DIGITS = 12


class Information:
    """Mutual information between binned columns, worked out only for the pairs that are asked for."""

    def __init__(self, columns: Columns, target: Target, bins: int | None) -> None:
        self.codes = binned(columns, bins)
        self.target = target.binned(bins)
        self._logs = count_logs(columns.n_rows)
        self._entropies = entropies(self.codes, self._logs)
        self.all: Ints = np.arange(columns.n_columns)
        self.varies = self._entropies.round(DIGITS) > 0

    def mutual(self, other: Array, among: Ints) -> Floats:
        return information(self.codes, other.astype(np.intp), among, self._logs).round(DIGITS)

    def symmetric(self, other: Array, among: Ints) -> Floats:
        """Symmetric uncertainty: 2 I / (H + H')."""
        both = self._entropies[among] + entropies(other[None], self._logs)
        return ratio(2 * self.mutual(other, among), both).round(DIGITS - 2)


def _verdict(picked: list[int], others: Floats, relevance: Floats) -> pd.DataFrame:
    keep = np.isin(np.arange(len(others)), picked)
    return pd.DataFrame({"score": scores_in_order(picked, others), "keep": keep, "relevance": relevance})


@supervised()
def mrmr(
    columns: Columns,
    target: Target,
    rng: Generator,
    *,
    n_features: int | None = None,
    bins: int | None = None,
) -> pd.DataFrame:
    """Pick by relevance minus mean redundancy with the columns picked (Peng, Long and Ding 2005)."""
    table = Information(columns, target, bins)
    relevance = table.mutual(table.target, table.all)
    # A constant column is redundant with nothing, which would put it ahead of useful ones.
    criterion = np.where(table.varies, relevance, -np.inf)
    redundancy = np.zeros(columns.n_columns)
    picked: list[int] = []
    for _ in range(min(n_features or MOST_PICKS, table.varies.sum())):
        picked.append(int(criterion.argmax()))
        criterion[picked[-1]] = -np.inf
        left = np.flatnonzero(criterion > -np.inf)
        redundancy[left] += table.mutual(table.codes[picked[-1]], left)
        criterion[left] = relevance[left] - redundancy[left] / len(picked)
    verdict = _verdict(picked, criterion, relevance)
    return verdict if n_features else verdict.drop(columns="keep")


@supervised()
def fcbf(
    columns: Columns, target: Target, rng: Generator, *, threshold: float = 0.0, bins: int | None = None
) -> pd.DataFrame:
    """Drop a column that a kept one says as much about as it says about the target (Yu and Liu 2003)."""
    table = Information(columns, target, bins)
    relevance = table.symmetric(table.target, table.all)
    left = np.argsort(-relevance, kind="stable")[: np.count_nonzero(relevance > threshold)]
    picked = []
    while len(left):
        picked.append(int(left[0]))
        left = left[1:][table.symmetric(table.codes[left[0]], left[1:]) < relevance[left[1:]]]
    return _verdict(picked, relevance, relevance)


@supervised()
def cfs(columns: Columns, target: Target, rng: Generator, *, bins: int | None = None) -> pd.DataFrame:
    """Best-first search for columns that bear on the target but not on one another (Hall 1999)."""
    table = Information(columns, target, bins)
    relevance = table.symmetric(table.target, table.all)
    overlap = cache(lambda column: table.symmetric(table.codes[column], table.all))

    def merits(subset: list[int]) -> Floats:
        """The merit of ``subset`` with each other column."""
        shared = sum((overlap(column) for column in subset), np.zeros(columns.n_columns))
        inner = shared[subset].sum() - len(subset)
        merit: Floats = (relevance[subset].sum() + relevance) / np.sqrt(len(subset) + 1 + inner + 2 * shared)
        merit[subset] = merit[~table.varies] = -np.inf
        return merit.round(DIGITS - 2)

    # Each expanded subset has only its best unvisited child in the queue, which keeps the queue short.
    queue: list[tuple[float, list[int], Floats]] = []

    def offer(parent: list[int], merit: Floats) -> None:
        if merit[column := int(merit.argmax())] > -np.inf:
            heapq.heappush(queue, (-merit[column], [*parent, column], merit))
            merit[column] = -np.inf

    best: list[int] = []
    best_merit, stale, visited = 0.0, 0, set()
    offer([], merits([]))
    while queue and stale < STALE_EXPANSIONS:
        loss, subset, siblings = heapq.heappop(queue)
        offer(subset[:-1], siblings)
        if frozenset(subset) not in visited:
            visited.add(frozenset(subset))
            best, best_merit, stale = (
                (subset, -loss, 0) if -loss > best_merit else (best, best_merit, stale + 1)
            )
            offer(subset, merits(subset))
    return _verdict(best, merits(best), relevance)
