"""The estimators inside an estimator."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator and every estimator inside it, but for frozen ones, which remain the caller's."""
    parts = [estimator, *filter(is_estimator, estimator.get_params(deep=True).values())]
    frozen = {id(part.estimator) for part in parts if isinstance(part, FrozenEstimator)}
    return (part for part in parts if id(part) not in frozen)
