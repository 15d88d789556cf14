"""imbalanced-learn's options."""

from importlib import import_module
from typing import Any

import pandas as pd

from searchfs._pipelines.column_map import ColumnMap
from searchfs._pipelines.libraries.library import Library, Rule


def _categorical(value: Any, columns: ColumnMap) -> Any:
    if isinstance(value, str):
        value = [isinstance(dtype, pd.CategoricalDtype) for dtype in columns.table.as_pandas.dtypes]
    return columns.references(value)


def _revise(sampler: Any, changes: dict[str, Any], columns: ColumnMap) -> Any:
    """SMOTENC needs both kinds of column. For one kind alone, its manual points to SMOTE or SMOTEN."""
    categorical = changes.get("categorical_features")
    if categorical is None or 0 < len(categorical) < len(columns.sources):
        return changes
    samplers = import_module("imblearn.over_sampling")
    shared = {name: getattr(sampler, name) for name in ("sampling_strategy", "random_state", "k_neighbors")}
    return (samplers.SMOTEN if categorical else samplers.SMOTE)(**shared)


LIBRARY = Library(
    "imblearn",
    {"SMOTENC.categorical_features": Rule(_categorical, lambda value: value is not None)},
    inputs={"SMOTENC.categorical_encoder": "categorical_features"},
    revise=_revise,
)
