"""The rows that one support vector machine is fitted to, and those that it scores."""

from typing import NamedTuple

import numpy as np

from searchfs._engines.base import Fold
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Array, Floats


class Rows(NamedTuple):
    train: Floats
    y: Array  # Class numbers, or floats.
    weights: Floats
    scored: Floats
    classes: Array | None

    @classmethod
    def of(cls, fold: Fold, n_copies: int = 1) -> "Rows":
        """A fold's, of which ``n_copies`` will be kept."""
        if fold.n_classes == 1:
            raise Unsupported("y has only one class")
        fold.reserve(8 * n_copies * (fold.n_columns + 4 * fold.n_classes + 4) * (fold.n_train + fold.n_test))
        weights = np.ones(fold.n_train) if fold.weights is None else fold.weights
        return cls(fold.read_train(), fold.y_train, weights, fold.read_test(), fold.problem.classes)
