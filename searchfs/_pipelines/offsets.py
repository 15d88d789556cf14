"""A booster that was fitted from an offset predicts only the rest, unless it is told the offset again."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.parts import final_model, parts_of
from searchfs._pipelines.routing import requests

_RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def offset_key(estimator: Any, params: Mapping[str, Any]) -> str | None:
    """The fit parameter that holds an offset, if any. Refuses one that predictions cannot be given."""
    model = final_model(estimator)[1]
    for part in parts_of(estimator):
        if (offset := library_of(part).offset) is None:
            continue
        names = (offset.name, requests(part, "fit").get(offset.name))
        for key, value in params.items():
            if key.rpartition("__")[2] not in names or value is None:
                continue
            if part is not model:
                raise ValueError(
                    f"{offset.name} must be in the scored predictions too, but {type(model).__name__} "
                    f"cannot hand it to the {type(part).__name__} inside. Search with that model alone, or "
                    "last in a Pipeline."
                )
            offset.inverse_link(part)
            return key
    return None


def with_offset(fitted: Any, offset: Any) -> Any:
    """A view of the fitted estimator, for predicting the rows that have this offset."""
    if not isinstance(fitted, Pipeline | GridSearchCV | RandomizedSearchCV | TransformedTargetRegressor):
        return _WithOffset(fitted, np.asarray(offset, np.float64))
    view = copy.copy(fitted)
    if isinstance(fitted, Pipeline):
        name, last = fitted.steps[-1]
        view.steps = [*fitted.steps[:-1], (name, with_offset(last, offset))]
    elif isinstance(fitted, TransformedTargetRegressor):
        view.regressor_ = with_offset(fitted.regressor_, offset)
    else:
        view.best_estimator_ = with_offset(fitted.best_estimator_, offset)
    return view


class _WithOffset:
    def __init__(self, model: Any, offset: Any) -> None:
        self._model, self._offset = model, offset

    def __getattr__(self, name: str) -> Any:
        model = object.__getattribute__(self, "_model")
        found, offset = getattr(model, name), library_of(model).offset
        if name not in _RESPONSES or offset is None:
            return found

        def respond(X: Any, **options: Any) -> Any:
            return offset.respond(model, name, X, self._offset, **options)

        respond.__name__ = name
        return respond

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        return (ClassifierMixin if is_classifier(self) else RegressorMixin).score(self, X, y, sample_weight)
