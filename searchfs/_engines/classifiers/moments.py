"""Class means and what is left around them, a few training rows at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from searchfs._engines.base import Fold
from searchfs._engines.classifiers.scores import cuts
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats


class ClassMoments:
    """``totals`` has each class's weight, and ``means`` is classes x columns."""

    def __init__(self, fold: Fold, weights: Floats | None = None) -> None:
        self._fold = fold
        self._weights = np.ones(fold.n_train) if weights is None else weights
        self.totals = np.bincount(fold.y_train, self._weights).astype(np.float64)
        self.means = self._class_means((part, fold.read_train(part)) for part in self._parts())

    def residuals(self) -> Iterator[tuple[slice, Floats]]:
        """Blocks of rows, less their classes' means."""
        for part in self._parts():
            block = self._fold.read_train(part)
            block -= self.means[self._fold.y_train[part]]
            yield part, block

    def variances(self) -> Floats:
        return self._class_means((part, np.square(block, out=block)) for part, block in self.residuals())

    def _parts(self) -> Iterator[slice]:
        return cuts(self._fold.n_train, self._fold.n_columns, least=256)

    def _class_means(self, blocks: Iterator[tuple[slice, Floats]]) -> Floats:
        labels, y = np.arange(len(self.totals))[:, np.newaxis], self._fold.y_train
        sums = sum(((y[part] == labels) * self._weights[part]) @ block for part, block in blocks)
        means: Floats = sums / self.totals[:, np.newaxis]
        return means

    def priors(self, given: Any) -> Floats:
        if given is not None and len(given) != len(self.totals):
            raise Unsupported("priors has not one value for each class")
        return self.totals / self.totals.sum() if given is None else np.asarray(given, np.float64)


def are_priors(value: Any) -> bool:
    priors = np.asarray(value)
    return bool(
        priors.ndim == 1 and priors.dtype.kind == "f" and (priors > 0).all() and abs(priors.sum() - 1) < 1e-12
    )
