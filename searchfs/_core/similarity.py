"""How alike subsets are."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from searchfs._core.batch import Batch, Subset
from searchfs._utils.arrays import Array

# As if all shared this much of one more feature, so that the empty subset is like itself.
SHARED_BY_ALL = 0.01


class Landmarks:
    """Subsets that others are compared with. The cost does not grow with features that none of them has."""

    def __init__(self, subsets: Sequence[Subset]) -> None:
        _, features, offsets = Batch(subsets).packed
        used = np.flatnonzero(np.bincount(features))
        # All other features share a last row of zeros.
        self._row_of = np.full(features.max(initial=0) + 2, len(used))
        self._row_of[used] = np.arange(len(used))
        self._members = np.zeros((len(used) + 1, len(subsets)), np.float32)
        self._members[self._row_of[features], np.repeat(np.arange(len(subsets)), np.diff(offsets))] = 1
        self.sizes: Array = np.diff(offsets).astype(np.float32)

    def shared(self, subsets: Sequence[Subset]) -> Array:
        """How many features each of ``subsets`` (rows) has in common with each landmark."""
        _, features, offsets = Batch(subsets).packed
        entries = np.ones(len(features), np.float32), self._row_of.take(features, mode="clip"), offsets
        counts: Array = sparse.csr_array(entries, shape=(len(subsets), len(self._members))) @ self._members
        return counts

    def similarity(self, subsets: Sequence[Subset]) -> Array:
        """Tanimoto's: the features in both, as a share of those in either."""
        shared = self.shared(subsets)
        either = np.add.outer(np.array([len(one) + SHARED_BY_ALL for one in subsets], np.float32), self.sizes)
        similarity: Array = (shared + SHARED_BY_ALL) / (either - shared)
        return similarity
