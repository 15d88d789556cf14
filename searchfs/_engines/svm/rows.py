"""The rows that one support vector machine is fitted to, and those that it scores."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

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


def class_weights(class_weight: Any, classes: Array, y: Array, weights: Floats | None) -> Floats:
    """One for each class. ``y`` holds class numbers."""
    try:
        of_class: Floats = compute_class_weight(
            class_weight, classes=classes, y=classes[y], sample_weight=weights
        )
    except (TypeError, ValueError) as error:
        raise Unsupported("class_weight does not fit the classes") from error
    if not (np.isfinite(of_class) & (of_class > 0)).all():
        raise Unsupported("class_weight leaves a class without weight")
    return of_class
