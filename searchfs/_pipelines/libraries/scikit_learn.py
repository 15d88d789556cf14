"""scikit-learn's options. Every estimator inherits from its base class, so each rule names its class."""

from functools import partial
from typing import Any

import numpy as np

from searchfs._pipelines.column_map import ColumnMap, is_collection
from searchfs._pipelines.libraries.library import (
    PER_COLUMN,
    Library,
    Rule,
    by_key,
    column_sets,
    is_mapping,
    per_column,
)


def _monotonic(value: Any, columns: ColumnMap) -> Any:
    return by_key(value, columns) if is_mapping(value) else per_column(value, columns)


def _lists_discrete_features(function: Any) -> bool:
    return isinstance(function, partial) and is_collection(function.keywords.get("discrete_features"))


def _discrete_features(function: Any, columns: ColumnMap) -> Any:
    return partial(
        function, discrete_features=columns.references(function.keywords["discrete_features"]) or False
    )


_MODELS = ("DecisionTree", "RandomForest", "ExtraTrees", "HistGradientBoosting")
_FILTERS = (
    "SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe", "GenericUnivariateSelect",
)  # fmt: skip
_OPTIONS = {
    "CategoricalNB.min_categories": PER_COLUMN,
    "KBinsDiscretizer.n_bins": PER_COLUMN,
    "OneHotEncoder.categories": PER_COLUMN,
    "OneHotEncoder.drop": PER_COLUMN,
    "OrdinalEncoder.categories": PER_COLUMN,
    "TargetEncoder.categories": PER_COLUMN,
    "SplineTransformer.knots": Rule(lambda knots, columns: np.transpose(columns.values(np.transpose(knots)))),
} | {f"{name}.score_func": Rule(_discrete_features, _lists_discrete_features) for name in _FILTERS}
for _task in ("Classifier", "Regressor"):
    _OPTIONS |= {f"{model}{_task}.monotonic_cst": Rule(_monotonic) for model in _MODELS}
    _OPTIONS |= {
        f"HistGradientBoosting{_task}.categorical_features": Rule(
            lambda value, columns: columns.references(value) or None
        ),
        # The columns in no set form one more set, so with no set left all of them may interact.
        f"HistGradientBoosting{_task}.interaction_cst": Rule(
            lambda value, columns: column_sets(value, columns) or None
        ),
    }

LIBRARY = Library(
    "sklearn",
    _OPTIONS,
    inputs={
        "StackingClassifier.final_estimator": None,
        "StackingRegressor.final_estimator": None,
        "TransformedTargetRegressor.transformer": None,
    },
)
