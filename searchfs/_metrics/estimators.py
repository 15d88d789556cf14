"""What an unfitted estimator will offer a metric."""

import copy
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.utils import get_tags

from searchfs._metrics.probes import may_be_undefined
from searchfs._metrics.responses import PROBABILITY
from searchfs._utils.arrays import Array
from searchfs._utils.classes import is_sklearn


def _parts(estimator: Any) -> list[Any]:
    inner = estimator.get_params(deep=True).values()
    return [estimator, *(part for part in inner if hasattr(part, "fit") and not isinstance(part, type))]


def _is_scikit_learns(part: Any) -> bool:
    return type(part).__module__.startswith("sklearn.")


def has_probabilities(classifier: Any, classes: Array) -> bool:
    """Whether it has ``predict_proba`` once it is fitted."""
    if hasattr(classifier, PROBABILITY):
        return True
    classifier = copy.deepcopy(classifier)
    for part in _parts(classifier):
        if is_sklearn(part, "StackingClassifier") and part.final_estimator is None:
            part.final_estimator = LogisticRegression()
        elif (
            not _is_scikit_learns(part)
            and hasattr(type(part), PROBABILITY)
            and not hasattr(part, PROBABILITY)
        ):
            # The class offers the method on some condition, which only a fit can settle.
            with may_be_undefined():
                part.fit(np.random.default_rng(0).random((10 * len(classes), 2)), np.tile(classes, 10))
    return hasattr(classifier, PROBABILITY)


def ignores_target(estimator: Any) -> bool:
    """Whether its ``score`` is known to look at ``X`` alone."""
    if get_tags(estimator).estimator_type in ("clusterer", "density_estimator", "outlier_detector"):
        return True
    return all(
        _is_scikit_learns(part) and not get_tags(part).target_tags.required for part in _parts(estimator)
    )
