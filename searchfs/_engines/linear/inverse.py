"""All removals from one base at once."""

import numpy as np
from scipy import linalg

from searchfs._core.batch import Subset
from searchfs._engines.linear import kernels
from searchfs._engines.linear.gram import NOTHING, Gram
from searchfs._utils.arrays import Floats, Ints


class Inverse:
    """The inverse Gram matrix of a base, which gives every removal at once and follows a backward walk."""

    def __init__(self, base: Subset, gram: Gram, diagonal: Floats, scored_gram: Floats) -> None:
        self._base = base
        self._columns = np.array(base, dtype=np.intp)
        with_targets = [*base, *range(gram.n_columns, len(diagonal))]
        factor = linalg.cho_factor(gram.block(base, diagonal), check_finite=False)
        self._inverse = np.ascontiguousarray(linalg.cho_solve(factor, np.eye(len(base)), check_finite=False))
        self._first_diagonal = self._inverse.diagonal().copy()
        self._products = gram.matrix[gram.n_columns :].take(base, axis=1)
        self._scored_gram = self._sandwich = NOTHING
        if scored_gram.size:
            self._scored_gram = scored_gram[np.ix_(with_targets, with_targets)]
            self._sandwich = self._inverse @ self._scored_gram[: len(base), : len(base)] @ self._inverse

    def shrink_to(self, base: Subset) -> bool:
        """Update for a base with one column less. False if starting afresh is needed, or better."""
        if base == self._base:
            return True
        gone = set(self._base).difference(base)
        if len(gone) != 1 or len(base) != len(self._base) - 1 or 3 * len(base) < len(self._columns):
            return False
        self._base = base
        return kernels.drop(self._inverse, self._sandwich, self._first_diagonal, self._columns, gone.pop())

    def without_each(self, dropped: Ints, scored: Floats) -> Floats:
        if self._sandwich.size:
            tables = self._inverse, self._sandwich, self._scored_gram, self._products
            return kernels.removal_errors(*tables, self._columns, dropped)
        places = np.searchsorted(self._columns, dropped)
        weights = self._products @ self._inverse
        steps = (weights[:, places] / self._inverse[places, places]).T
        without = weights - self._inverse[places, np.newaxis] * steps[:, :, np.newaxis]
        predictions: Floats = np.tensordot(without, scored[self._columns], 1)
        return predictions
