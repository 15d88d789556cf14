"""A fold's Gram matrices. They depend on no penalty, so the engines of one fold share them."""

from collections.abc import Iterator, Sequence
from functools import cached_property, reduce
from weakref import WeakValueDictionary

import numpy as np

from searchfs._engines.base import Fold
from searchfs._engines.linear.products import centre
from searchfs._utils.arrays import Floats

NOTHING = np.empty((0, 0))
WIDEST_GRAM = 1_200
BLOCK_VALUES, TRANSPOSED_ROWS = 2**19, 64
# A mean of more deviations than this costs the real model digits of its loss, with and without an intercept.
LARGEST_OFFSET, LARGEST_UNCENTRED = 1e5, 1e3


class Gram:
    """Weighted products of the training columns, with the targets as further columns after the last.

    A classifier's targets are 1 and -1, for each class or for the second of two. Nothing here may be changed.

    Attributes
    ----------
    matrix, train : ndarray
        All products, or on a wide table the columns x rows that give them. The other is empty.
    means : ndarray
        What was subtracted from each column.
    squares, noise : ndarray
        Each column's product with itself, and how much of that may be left of a constant by rounding.
    diagonal : ndarray
        The squares, with 0 for those that are only noise.
    """

    def __init__(self, fold: Fold, weights: Floats | None, centred: bool) -> None:
        self._fold, self._weights = fold, weights
        self.n_columns = fold.n_columns
        self.total_weight = float(fold.n_train if weights is None else weights.sum())
        if self.is_stored_for(fold):
            (means, self.matrix), self.train = self._moments(), NOTHING
            spreads = self.matrix.diagonal().copy()
        else:
            (means, spreads, self.train), self.matrix = self._centred_columns(), NOTHING
        levels = self.total_weight * means**2
        largest = LARGEST_OFFSET if centred else LARGEST_UNCENTRED
        # A constant column does no harm, but a constant target leaves a loss of nothing but rounding.
        matters = (spreads > 1e-36 * levels) | (np.arange(len(means)) >= self.n_columns)
        self.has_large_offset = bool((matters & (levels > largest**2 * spreads)).any())
        self.means, self.squares = (means, spreads) if centred else (0 * means, spreads + levels)
        if not centred and self.matrix.size:
            self.matrix += self.total_weight * np.outer(means, means)
        elif not centred:
            self.train += np.outer(means, 1 if weights is None else np.sqrt(weights))
        self.noise = 1e-22 * self.total_weight * self.means**2
        self.diagonal = np.where(self.squares > self.noise, self.squares, 0.0)

    @classmethod
    def shared(cls, fold: Fold, weights: Floats | None, centred: bool) -> "Gram":
        """The one that another living engine of this prepared fold has, or else a new one."""
        key = fold.prepared, centred, None if weights is None else hash(weights.tobytes())
        return _IN_USE.get(key) or _IN_USE.setdefault(key, cls(fold, weights, centred))

    @staticmethod
    def is_stored_for(fold: Fold) -> bool:
        return fold.n_columns + count_targets(fold) <= min(WIDEST_GRAM, max(fold.n_train, 300))

    def block(self, columns: Sequence[int], diagonal: Floats) -> Floats:
        """A new array of the products among ``columns``, with their entries of a penalised ``diagonal``."""
        block = self.matrix[np.ix_(columns, columns)]
        np.fill_diagonal(block, diagonal[list(columns)])
        return block

    @cached_property
    def scored_matrix(self) -> Floats:
        """Mean products over the scored rows, which give any linear model's mean squared error."""
        if self._fold.is_in_sample and self._weights is self._fold.weights:
            return self.matrix / self.total_weight
        gram: Floats = reduce(np.add, (block.T @ block for block in self._centred_blocks(scored=True)))
        return gram / float(self._fold.scorer.truth.weights.sum())

    @cached_property
    def scored_columns(self) -> Floats:
        return np.ascontiguousarray((self._fold.read_test() - self.means[: self.n_columns]).T)

    @cached_property
    def triangle(self) -> Floats:
        """Rows with the same singular values and solutions as the training rows, without squaring them."""
        if self.train.size:
            return self.train.T
        triangle = np.empty((0, len(self.means)))
        for block in self._centred_blocks(scored=False):
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        return triangle

    def _targets(self, scored: bool, part: slice = slice(None)) -> Floats:
        fold = self._fold
        y = (fold.y_test if scored else fold.y_train)[part]
        y = y.reshape(len(y), -1)
        if fold.n_classes:
            return np.where(y == np.arange(fold.n_classes)[-count_targets(fold) :], 1.0, -1.0)
        return y

    def _blocks(self, scored: bool) -> Iterator[tuple[Floats, Floats | None]]:
        """A few rows at a time with their targets, and the square roots of their weights."""
        fold = self._fold
        read, n_rows = (fold.read_test, fold.n_test) if scored else (fold.read_train, fold.n_train)
        weights = fold.problem.weights_at(fold.prepared.test) if scored else self._weights
        length = max(BLOCK_VALUES // fold.n_columns, fold.n_columns)
        for start in range(0, n_rows, length):
            part = slice(start, start + length)
            block = np.hstack([read(part), self._targets(scored, part)])
            yield block, None if weights is None else np.sqrt(weights[part])

    def _centred_blocks(self, scored: bool) -> Iterator[Floats]:
        for block, roots in self._blocks(scored):
            block -= self.means
            yield block if roots is None else block * roots[:, np.newaxis]

    def _moments(self) -> tuple[Floats, Floats]:
        """Means and the centred Gram matrix in one pass, about the first block's mean to keep precision."""
        width = self.n_columns + count_targets(self._fold)
        shift, sums, gram = None, np.zeros(width), np.zeros((width, width))
        for block, roots in self._blocks(scored=False):
            roots = np.ones(len(block)) if roots is None else roots
            if not roots.any():
                continue
            if shift is None:
                shift = roots**2 @ block / (roots @ roots)
            block -= shift
            if self._weights is not None:
                block *= roots[:, np.newaxis]
            gram += block.T @ block
            sums += roots @ block
        offset = sums / self.total_weight
        assert shift is not None
        return shift + offset, gram - self.total_weight * np.outer(offset, offset)

    def _centred_columns(self) -> tuple[Floats, Floats, Floats]:
        """The means, each column's product with itself, and the columns x rows."""
        fold, targets = self._fold, self._targets(scored=False).T
        columns = np.empty((self.n_columns + len(targets), fold.n_train))
        columns[self.n_columns :] = targets
        for start in range(0, fold.n_train, TRANSPOSED_ROWS):
            part = slice(start, start + TRANSPOSED_ROWS)
            columns[: self.n_columns, part] = fold.read_train(part).T
        means, spreads = np.empty((2, len(columns)))
        weights = np.ones(fold.n_train) if self._weights is None else self._weights
        centre(columns, weights, np.sqrt(weights), means, spreads)
        return means, spreads, columns


_IN_USE: WeakValueDictionary[object, Gram] = WeakValueDictionary()


def count_targets(fold: Fold) -> int:
    return 1 if fold.n_classes == 2 else fold.n_classes or fold.y_test.size // fold.n_test
