"""Screens: methods that need no target and whose verdict is to drop columns."""

import zlib
from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.random import Generator

from searchfs.toolkit import Floats, Ints
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import centre
from searchfs_plugins.method import unsupervised


@unsupervised
def constant(columns: Columns, rng: Generator) -> pd.DataFrame:
    """Drop columns with one value only. A gap counts as a value."""
    blocks = (block for _, block in columns.blocks())
    same = np.concatenate([((b == b[:, :1]).all(axis=1) | np.isnan(b).all(axis=1)) for b in blocks])
    return pd.DataFrame({"score": ~same, "keep": ~same})


def _commonest(block: Floats) -> Ints:
    """How often each row's commonest value occurs."""
    block.sort(axis=1)
    opens = np.ones(block.shape, dtype=bool)
    opens[:, 1:] = (block[:, 1:] != block[:, :-1]) & ~np.isnan(block[:, :-1])
    starts = np.flatnonzero(opens)
    firsts = np.searchsorted(starts, np.arange(0, block.size, block.shape[1]))
    return np.maximum.reduceat(np.diff(starts, append=block.size), firsts)


@unsupervised
def quasi_constant(columns: Columns, rng: Generator, *, share: float = 0.99) -> pd.DataFrame:
    """Drop columns with one value in at least ``share`` of the rows. The score is the share of the others."""
    commonest = np.concatenate([_commonest(block) for _, block in columns.blocks()]) / columns.n_rows
    return pd.DataFrame({"score": 1 - commonest, "keep": commonest < share})


@unsupervised
def variance(columns: Columns, rng: Generator, *, threshold: float = 0.0) -> pd.DataFrame:
    """Keep columns whose variance is above ``threshold``. For categories it is the Gini impurity."""
    score = np.empty(columns.n_columns)
    for where, block in columns.blocks():
        impurities = {
            where.start + row: 1 - np.square(pd.Series(block[row]).value_counts(True, dropna=False)).sum()
            for row in np.flatnonzero(columns.nominal[where])
        }
        present = np.maximum(np.isfinite(block).sum(axis=1), 1)
        score[where] = centre(block) / present
        score[list(impurities)] = list(impurities.values())
    return pd.DataFrame({"score": score, "keep": score > threshold})


def _equal(first: pd.Series, second: pd.Series) -> bool:
    if first.dtype == second.dtype:
        return bool(first.equals(second))
    return bool(first.dropna().astype(object).equals(second.dropna().astype(object)))


@unsupervised
def duplicates(columns: Columns, rng: Generator) -> pd.DataFrame:
    """Drop columns equal to an earlier one, whose position is their ``group``. Gaps equal gaps."""
    group = np.arange(columns.n_columns)
    seen: dict[int, list[int]] = defaultdict(list)
    for where, block in columns.blocks():
        # Equal values need equal bytes, which the two zeros and the many NaNs lack.
        block += 0.0
        block[np.isnan(block)] = np.nan
        for column, values in enumerate(block, where.start):
            alike = seen[zlib.crc32(values.data)]
            equal = (other for other in alike if _equal(columns.series(other), columns.series(column)))
            group[column] = next(equal, column)
            if group[column] == column:
                alike.append(column)
    keep = group == np.arange(columns.n_columns)
    return pd.DataFrame({"score": keep, "keep": keep, "group": group})
