"""Whether a classifier is fitted for other class shares than the data's, and for which."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from searchfs._utils.arrays import Array, Floats
from searchfs._utils.classes import is_sklearn

_LIGHTGBM_SWITCHES = ("is_unbalance", "unbalance", "unbalanced_sets")
_LIGHTGBM_BAGGING = ("bagging_fraction", "sub_row", "subsample", "bagging")
# The options that change the shares, by the module of the classes that have them. The name class_weight is
# part of scikit-learn's conventions, so it counts for any class.
_OPTIONS = {
    "": ("class_weight",),
    "sklearn.discriminant_analysis": ("priors",),
    "sklearn.naive_bayes": ("priors", "class_prior", "fit_prior"),
    "sklearn.neighbors": ("priors",),
    "imblearn.ensemble": ("sampling_strategy",),
    "xgboost": ("scale_pos_weight",),
    "catboost": ("class_weights", "auto_class_weights", "scale_pos_weight"),
    "lightgbm": (
        "scale_pos_weight", *_LIGHTGBM_SWITCHES,
        *(f"{side}_{name}" for side in ("pos", "neg") for name in _LIGHTGBM_BAGGING),
    ),
}  # fmt: skip
# Values, besides None, that leave the shares as they are. For the other options that is 1, or True.
_NEUTRAL: dict[str, tuple[Any, ...]] = {
    "priors": ("empirical",),
    "auto_class_weights": ("None",),
    "sampling_strategy": (),
    **dict.fromkeys(_LIGHTGBM_SWITCHES, (False, "false", "-")),
}
# These fit their probabilities to the rows that they are given, whatever their options.
_CALIBRATED = ("CalibratedClassifierCV", "SVC", "NuSVC")
# These are too rigid to learn single rows, so their probabilities follow the shares that they were given.
_RIGID = ("sklearn.linear_model", "sklearn.discriminant_analysis", "sklearn.naive_bayes")


def _is_from(part: Any, modules: str | tuple[str, ...]) -> bool:
    return any(kind.__module__.startswith(modules) for kind in type(part).__mro__)


def _is_neutral(name: str, value: Any) -> bool:
    if value is None:
        return True
    if isinstance(value, Mapping) or np.ndim(value):
        weights = value.values() if isinstance(value, Mapping) else value
        return name.startswith("class_weight") and all(np.array_equal(weight, 1) for weight in weights)
    return value in _NEUTRAL.get(name, (1,))


def _set_options(part: Any, params: Mapping[str, Any]) -> dict[str, Any]:
    names = [name for module, listed in _OPTIONS.items() if _is_from(part, module) for name in listed]
    return {name: params[name] for name in names if not _is_neutral(name, params.get(name))}


def _samplers_and_model(estimator: Any) -> tuple[list[Any], Any]:
    if not isinstance(estimator, Pipeline):
        return [], estimator
    samplers, model = _samplers_and_model(estimator.steps[-1][1])
    return [step for _, step in estimator.steps[:-1] if hasattr(step, "fit_resample")] + samplers, model


def _equalises(sampler: Any) -> bool:
    """Whether it is known to make the classes equally large."""
    is_random = _is_from(sampler, "imblearn.") and type(sampler).__name__ == "RandomUnderSampler"
    return (is_random or _is_from(sampler, "imblearn.over_sampling")) and sampler.sampling_strategy == "auto"


def _estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _estimators_in(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value


def _grid_changes_shares(params: Mapping[str, Any]) -> bool:
    """Whether a search over the options of ``estimator`` tries one that changes them."""
    grids = params.get("param_grid") or params.get("param_distributions")
    if not grids or not hasattr(params.get("estimator"), "get_params"):
        return False
    parts = params["estimator"].get_params(deep=True) | {"": params["estimator"]}
    for grid in grids if isinstance(grids, list) else [grids]:
        for key, values in grid.items():
            owner, _, name = key.rpartition("__")
            tried = values if np.iterable(values) else [values]
            if any(_set_options(parts.get(owner), {name: value}) for value in tried):
                return True
    return False


def changes_shares(estimator: Any) -> bool:
    """Whether a sampler or an option moves the probabilities, and nothing calibrates them afterwards."""
    samplers, model = _samplers_and_model(estimator)
    if samplers or hasattr(model, "fit_resample"):
        return True
    if is_sklearn(model, *_CALIBRATED) or not hasattr(model, "get_params"):
        return False
    if is_sklearn(model, "StackingClassifier"):
        return changes_shares(model.final_estimator)
    params = model.get_params(deep=False)
    if _set_options(model, params) or _grid_changes_shares(params):
        return True
    return any(map(changes_shares, _estimators_in(params)))


def fitted_shares(estimator: Any, classes: Array, shares: Floats) -> Floats | None:
    """The class shares that the probabilities assume, given the data's; None if that cannot be told.

    A forest or a booster all but learns its training rows, which undoes an unknown part of any weighting.
    """
    samplers, model = _samplers_and_model(estimator)
    if not (_is_from(model, _RIGID) and all(map(_equalises, samplers))):
        return None
    options, equal = _set_options(model, model.get_params(deep=False)), np.ones(len(classes))
    shares, weights = equal if samplers else shares, options.get("class_weight")
    if isinstance(weights, Mapping):
        shares = shares * [weights.get(label, 1) for label in classes.tolist()]
    elif options:
        given = options.get("priors", options.get("class_prior", equal))
        # The estimator's own error will say what is wrong with other priors.
        shares = np.asarray(given, float) if np.shape(given) == equal.shape else equal
    return shares / shares.sum() if (shares > 0).all() else None
