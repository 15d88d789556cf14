"""A classifier's ``class_weight``, as weights of the training rows."""

from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from searchfs._engines.base import Fold
from searchfs._engines.options import is_amount
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Array, Floats


def is_class_weight(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_amount, value.values()))
    return isinstance(value, str) and value == "balanced"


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


def row_weights(class_weight: Any, fold: Fold, balances_weights: bool = True) -> Floats:
    """Times the rows' own weights. ``"balanced"`` goes by those too, or else by the number of rows."""
    weights, classes = np.ones(fold.n_train) if fold.weights is None else fold.weights, fold.problem.classes
    if class_weight is None:
        return weights
    assert classes is not None
    of_class = class_weights(class_weight, classes, fold.y_train, weights if balances_weights else None)
    weighted: Floats = weights * of_class[fold.y_train]
    return weighted
