"""Columns as the methods need them: centred, as a numeric matrix, or in bins."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from searchfs.toolkit import Array, Floats, Ints
from searchfs_plugins.columns import Columns

# A column with no more distinct values than this is discrete, and stays as it is.
FEW_VALUES = 10
RARE = 5
MOST_LEVELS = 64
MOST_DUMMIES = 32


def ratio(above: Any, below: Any) -> Floats:
    """``above / below``, and 0 where that is undefined."""
    with np.errstate(all="ignore"):
        quotient = np.divide(above, below)
    return np.where(np.isfinite(quotient), quotient, 0.0)


def centre(block: Floats) -> Floats:
    """Centre each row in place and return its sum of squares. Gaps and infinities take the mean."""
    with np.errstate(all="ignore"):
        # Taking off one of its own values first leaves a constant column exactly zero.
        block -= np.where(np.isfinite(block[:, :1]), block[:, :1], 0)
        means = block.mean(axis=1)
        whole = np.isfinite(means)
        block -= np.where(whole, means, 0)[:, None]
        for row in np.flatnonzero(~whole):
            present = np.isfinite(block[row])
            values = block[row, present]
            values -= values[:1]
            block[row] = 0
            block[row, present] = values - values.sum() / len(values)
        squares: Floats = np.vecdot(block, block)
    return squares


def standardise(block: Floats) -> Floats:
    """Give each row mean 0 and variance 1, in place."""
    block *= np.sqrt(ratio(block.shape[1], centre(block)))[:, None]
    return block


def levels(codes: Floats, most: int = MOST_LEVELS) -> Ints:
    """Categories numbered from 0, gaps as one of them. Among many, the rare are pooled.

    Pooling is what keeps a name or an identifier from seeming to predict everything.
    """
    numbers = np.nan_to_num(codes + 1).astype(np.intp)
    counts = np.bincount(numbers)
    own = counts > 0
    if own.sum() > FEW_VALUES:
        own = counts >= RARE
        own[np.argsort(-counts, kind="stable")[most - 1 :]] = False
    renumbered: Ints = np.where(own, np.cumsum(own) - 1, own.sum())[numbers]
    return renumbered


@dataclass(frozen=True)
class Design:
    """A numeric matrix for a model: a category becomes several dummies, which have one ``owner``."""

    matrix: Any
    owner: Ints
    means: Floats

    def total(self, values: Array) -> Floats:
        """For each column of the table, the sum over its columns of the matrix."""
        return np.bincount(self.owner, values).astype(float)

    def norm(self, weights: Array) -> Floats:
        """For each column of the table, the length of its weights over all classes and dummies."""
        return np.sqrt(self.total(np.square(np.atleast_2d(weights)).sum(axis=0)))

    def dense(self) -> Floats:
        if not sparse.issparse(self.matrix):
            return np.asarray(self.matrix)
        values: Floats = self.matrix.toarray()
        values -= self.means
        return values


def _sparse_design(columns: Columns, scaled: bool) -> Design:
    matrix = columns.data.astype(float)
    matrix.sum_duplicates()
    np.nan_to_num(matrix.data, copy=False, posinf=0, neginf=0)
    means, variances = mean_variance_axis(matrix, axis=0)
    if scaled:
        scales = ratio(variances > (1e-12 * means) ** 2, np.sqrt(variances))
        matrix.data *= np.repeat(scales, np.diff(matrix.indptr))
        means *= scales
    # The 32-bit indices that scikit-learn's solvers need, wherever they are enough.
    narrow = sparse.csc_matrix((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)
    return Design(narrow, np.arange(columns.n_columns), means)


def design(columns: Columns, scaled: bool = True) -> Design:
    """Standardised columns, or else raw ones with gaps as 0. Sparse stays sparse, and so keeps its means."""
    if columns.is_sparse:
        return _sparse_design(columns, scaled)
    pieces, owners = [], []
    for where, block in columns.blocks():
        nominal = columns.nominal[where]
        pieces.append(block[~nominal] if nominal.any() else block)
        owners.append(where.start + np.flatnonzero(~nominal))
        for row in np.flatnonzero(nominal):
            codes = levels(block[row], MOST_DUMMIES)
            # One dummy says all there is to say about two levels.
            shown = np.arange(int(scaled and codes.max() == 1), codes.max() + 1)
            pieces.append((codes == shown[:, None]).astype(float))
            owners.append(np.full(len(shown), where.start + row))
    for piece in pieces:
        standardise(piece) if scaled else np.nan_to_num(piece, copy=False, posinf=0, neginf=0)
    owner = np.concatenate(owners)
    return Design(np.concatenate(pieces).T, owner, np.zeros(len(owner)))


def quantile_bins(block: Floats, bins: int | None) -> Array:
    """Each row in bins of about equal count, from 1; gaps are 0. By default, fewer bins for fewer values."""
    from searchfs_plugins.kernels.bins import assign_bins

    bins = bins or int(np.clip(np.ceil(np.cbrt(block.shape[1])), 2, 10))
    return assign_bins(block, np.sort(block, axis=1), bins, max(bins, FEW_VALUES))


def binned_blocks(
    columns: Columns, bins: int | None, most_levels: int = MOST_LEVELS
) -> Iterator[tuple[slice, Array]]:
    """Blocks of small whole numbers: bins for numbers and levels for categories."""
    for where, block in columns.blocks():
        codes = quantile_bins(block, bins)
        for row in np.flatnonzero(columns.nominal[where]):
            codes[row] = levels(block[row], most_levels)
        yield where, codes


def binned(columns: Columns, bins: int | None) -> Array:
    """The whole table in bins, one row a column and one byte a cell."""
    codes = np.empty((columns.n_columns, columns.n_rows), dtype=np.uint8)
    for where, block in binned_blocks(columns, bins):
        codes[where] = block
    return codes
