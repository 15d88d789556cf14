"""LightGBM's options. Each has aliases, and a list may also be given as text."""

import re
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from searchfs._pipelines.column_map import ColumnMap, items_of
from searchfs._pipelines.libraries.library import (
    PER_COLUMN,
    REFUSED,
    Library,
    Offset,
    Rule,
    column_sets,
    is_given,
)

_NAMES = "name:"
_CATEGORICAL = (
    "categorical_feature", "cat_feature", "categorical_column", "cat_column", "categorical_features",
)  # fmt: skip
_IGNORED = ("ignore_column", "ignore_feature", "blacklist")
_PER_COLUMN = (
    "monotone_constraints", "mc", "monotone_constraint", "monotonic_cst",
    "feature_contri", "feature_contrib", "fc", "fp", "feature_penalty",
    "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled", "max_bin_by_feature",
)  # fmt: skip
_FILES = (
    "forcedsplits_filename", "fs", "forced_splits_filename", "forced_splits_file", "forced_splits",
    "forcedbins_filename",
)  # fmt: skip
_OBJECTIVE = ("objective_type", "app", "application", "loss", "objective")
_IDENTITY_LINK = {
    "regression", "regression_l2", "l2", "mean_squared_error", "mse", "l2_root", "root_mean_squared_error",
    "rmse", "regression_l1", "l1", "mean_absolute_error", "mae", "huber", "fair", "quantile", "mape",
    "mean_absolute_percentage_error",
}  # fmt: skip


def _split(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _per_column(value: Any, columns: ColumnMap) -> Any:
    if isinstance(value, str):
        return ",".join(columns.values(_split(value)))
    return columns.values(items_of(value)) if items_of(value) else value


def _some_columns(value: Any, columns: ColumnMap) -> Any:
    text = ",".join(map(str, items_of(value)))
    if text.startswith(_NAMES):
        kept = columns.references(_split(text.removeprefix(_NAMES)))
        return _NAMES + ",".join(kept) if kept else None
    return _each([int(item) if item.isdigit() else item for item in _split(text)], columns) or None


def _each(value: Any, columns: ColumnMap) -> list[Any]:
    return [new for item in value for new in columns.references(item)]


def _interactions(value: Any, columns: ColumnMap) -> Any:
    # LightGBM reads the sets from between square brackets, so tuples constrain nothing.
    if isinstance(value, str):
        sets = [list(map(int, _split(text))) for text in re.findall(r"\[([^][]+)\]", value)]
    else:
        sets = [group for group in value if isinstance(group, list) and group]
    # A column in no set is never used. "[,]" is one empty set, where "[]" would lift the constraint.
    return (column_sets(sets, columns) or "[,]") if sets else None


def _inverse_link(model: Any) -> Any:
    """What turns the model's raw scores into its predictions."""
    options = model.get_params()
    default = "classes" if is_classifier(model) else "regression"
    objective = next((options[name] for name in _OBJECTIVE if options.get(name) is not None), default)
    objective = objective.lower() if isinstance(objective, str) else None
    is_joint = objective in ("classes", "multiclass", "softmax")
    if is_joint or objective in ("binary", "multiclassova", "multiclass_ova", "ova", "ovr"):
        slope = float(options.get("sigmoid", 1))
        return lambda raw: softmax(raw, axis=1) if is_joint and raw.ndim > 1 else expit(slope * raw)
    if objective in ("cross_entropy", "xentropy"):
        return expit
    if objective in ("poisson", "gamma", "tweedie"):
        return np.exp
    if (objective in _IDENTITY_LINK and not options.get("reg_sqrt")) or not (
        objective or is_classifier(model)
    ):
        return np.asarray
    raise ValueError(
        "init_score must be in the scored predictions too, but LightGBM's predict takes none, and how this "
        "objective (or reg_sqrt) turns raw scores into predictions is not known. Use another objective."
    )


def _respond(model: Any, method: str, X: Any, offset: Any, **options: Any) -> Any:
    if any(options.get(name) for name in ("raw_score", "pred_leaf", "pred_contrib")):
        return getattr(model, method)(X, **options)
    raw = model.predict(X, **options | {"raw_score": True})
    raw = raw + offset.reshape(raw.shape)
    if method == "decision_function":
        return raw
    output = _inverse_link(model)(raw)
    if not is_classifier(model):
        return output
    probabilities = output if output.ndim > 1 else np.column_stack([1 - output, output])
    return model.classes_[probabilities.argmax(axis=1)] if method == "predict" else probabilities


LIBRARY = Library(
    "lightgbm",
    dict.fromkeys(_PER_COLUMN, Rule(_per_column, is_given))
    | dict.fromkeys(_CATEGORICAL + _IGNORED, Rule(_some_columns, is_given))
    | dict.fromkeys(_FILES, REFUSED)
    | {"interaction_constraints": Rule(_interactions, is_given)},
    fit_options={"categorical_feature": Rule(_each), "feature_name": PER_COLUMN, "init_model": REFUSED},
    offset=Offset("init_score", _respond, _inverse_link),
    seeds=("random_state", "seed", "random_seed"),
    threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
)
