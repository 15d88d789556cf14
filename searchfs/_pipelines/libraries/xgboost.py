"""XGBoost's options."""

import json
import re
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from searchfs._pipelines.column_map import ColumnMap
from searchfs._pipelines.libraries.library import (
    PER_COLUMN,
    REFUSED,
    Library,
    Offset,
    Rule,
    by_key,
    column_sets,
    is_given,
    is_mapping,
    like,
    logistic,
)

_LOG_LINK = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox")


def _monotone(value: Any, columns: ColumnMap) -> Any:
    if is_mapping(value):
        return by_key(value, columns)
    if isinstance(value, str):
        value = tuple(map(int, re.findall(r"-?\d+", value)))
    return like(value, columns.values(value, padding=0))


def _interactions(value: Any, columns: ColumnMap) -> Any:
    # A column in no set interacts with no other, so with no set left one column is listed alone.
    if isinstance(value, str):
        return json.dumps(column_sets(json.loads(value), columns) or [[0]])
    # Lists hold names, which XGBoost writes as text whatever the labels are.
    new = {
        str(columns.table.labels[old]): str(columns.labels[place]) for old, place in columns.places.items()
    }
    if unknown := {name for group in value for name in group} - set(map(str, columns.table.labels)):
        raise ValueError(f"The estimator names the column {unknown.pop()!r}, which X does not have.")
    return [kept for group in value if (kept := [new[name] for name in group if name in new])] or "[[0]]"


def _inverse_link(model: Any) -> Any:
    if is_classifier(model) or model.objective in ("reg:logistic", "binary:logistic"):
        return logistic
    return np.exp if model.objective in _LOG_LINK else np.asarray


def _respond(model: Any, method: str, X: Any, offset: Any, **options: Any) -> Any:
    return getattr(model, method)(X, **{"base_margin": offset} | options)


LIBRARY = Library(
    "xgboost",
    {
        "feature_types": PER_COLUMN,
        "feature_weights": PER_COLUMN,
        "interaction_constraints": Rule(_interactions, is_given),
        "monotone_constraints": Rule(_monotone, is_given),
    },
    fit_options={"feature_weights": PER_COLUMN, "xgb_model": REFUSED},
    offset=Offset("base_margin", _respond, _inverse_link),
    seeds=("random_state", "seed"),
    threads=("n_jobs", "nthread"),
)
