"""Unfitted copies, also of the estimators that scikit-learn's ``clone`` refuses."""

import copy
from dataclasses import dataclass
from typing import Any

from sklearn import base
from sklearn.frozen import FrozenEstimator

from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.parts import is_estimator


def clone(estimator: Any) -> Any:
    """As ``sklearn.base.clone(estimator, safe=False)``, which fails on CatBoost with a list or a dict."""
    if not _needs_own_clone(estimator):
        return base.clone(estimator, safe=False)
    if isinstance(estimator, dict):
        return {key: clone(value) for key, value in estimator.items()}
    if isinstance(estimator, list | tuple):
        return type(estimator)(map(clone, estimator))
    if library_of(estimator).lists_given_options_only:
        return with_options(estimator, {})
    # scikit-learn still clones the outer estimator, so that its metadata requests and output format stay.
    outer = copy.copy(estimator)
    for name, value in estimator.get_params(deep=False).items():
        if _needs_own_clone(value):
            setattr(outer, name, _Cloned(clone(value)))
    return base.clone(outer)


def with_options(estimator: Any, changes: dict[str, Any]) -> Any:
    """A copy of an unfitted estimator with these options changed. None unsets one."""
    if not library_of(estimator).lists_given_options_only:
        return copy.deepcopy(estimator).set_params(**changes)
    options = estimator.get_params() | changes
    return type(estimator)().set_params(**{name: one for name, one in options.items() if one is not None})


def _needs_own_clone(value: Any) -> bool:
    if type(value) in (list, tuple, dict):
        return any(map(_needs_own_clone, value.values() if isinstance(value, dict) else value))
    if not is_estimator(value) or isinstance(value, FrozenEstimator):
        return False
    return library_of(value).lists_given_options_only or _needs_own_clone(value.get_params(deep=False))


@dataclass(frozen=True)
class _Cloned:
    value: Any

    def __sklearn_clone__(self) -> Any:
        return self.value
