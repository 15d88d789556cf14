"""The estimators inside an estimator."""

from collections.abc import Iterator
from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator and every estimator inside it, but for frozen ones, which remain the caller's."""
    parts = [estimator, *filter(is_estimator, estimator.get_params(deep=True).values())]
    frozen = {id(part.estimator) for part in parts if isinstance(part, FrozenEstimator)}
    return (part for part in parts if id(part) not in frozen)


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def final_model(estimator: Any) -> tuple[str, Any]:
    """The model inside the wrappers that pass fit parameters on, and the prefix that addresses it."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        prefix, model = final_model(last)
        return f"{name}__{prefix}", model
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return final_model(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return final_model(estimator.regressor)
    return "", estimator
