"""What the screens share that fit the target, or its classes, by least squares."""

from typing import Any

import numpy as np

from searchfs._engines.base import Engine, Fold, Takes
from searchfs._utils.arrays import Array, Floats


class LeastSquaresScreen(Engine):
    """``targets`` is training rows x outputs, and ``weights`` have a mean of 1."""

    name = "shortlist"
    takes = Takes(gaps=True, categories=True)
    exact = False

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        y = fold.y_train[:, np.newaxis]
        # The first of two classes is what the second leaves.
        targets = y == np.arange(fold.n_classes == 2, fold.n_classes) if fold.n_classes else y
        self.weights = np.ones(len(y)) if fold.weights is None else fold.weights / fold.weights.mean()
        # They count in float32, whatever the target's unit.
        self._mean = np.average(targets, axis=0, weights=self.weights)
        self._unit = np.abs(targets - self._mean).max() or 1.0
        self.targets = (targets - self._mean) / self._unit

    def outputs(self, scores: Floats) -> Array:
        """Predictions or probabilities, from subsets x rows x outputs."""
        values = scores * self._unit + self._mean
        if not self.fold.n_classes:
            return np.asarray(values[:, :, 0])
        values = values.clip(0, 1)
        return np.concatenate([1 - values, values], axis=2) if self.fold.n_classes == 2 else values
