"""scikit-learn's options. Every estimator inherits from its base class, so each rule names its class."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from searchfs._pipelines.column_map import ColumnMap, is_collection
from searchfs._pipelines.libraries.library import (
    ONE_TO_ONE,
    PER_COLUMN,
    ColumnWise,
    Library,
    Rule,
    by_key,
    column_sets,
    is_mapping,
    per_column,
    repeated,
)
from searchfs._utils.arrays import Ints


def _monotonic(value: Any, columns: ColumnMap) -> Any:
    return by_key(value, columns) if is_mapping(value) else per_column(value, columns)


def _lists_discrete_features(function: Any) -> bool:
    return isinstance(function, partial) and is_collection(function.keywords.get("discrete_features"))


def _discrete_features(function: Any, columns: ColumnMap) -> Any:
    return partial(
        function, discrete_features=columns.references(function.keywords["discrete_features"]) or False
    )


def _one_hot_origins(step: Any) -> Ints:
    widths = np.array([len(categories) for categories in step.categories_])
    if step.min_frequency is not None or step.max_categories is not None:
        widths -= [0 if rare is None else len(rare) - 1 for rare in step.infrequent_categories_]
    if step.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in step.drop_idx_]
    return repeated(widths)


def _imputer_origins(step: Any) -> Ints:
    kept = np.flatnonzero(~pd.isna(step.statistics_) | step.keep_empty_features)
    return np.concatenate([kept, step.indicator_.features_]) if step.add_indicator else kept


def _equal_shares(step: Any) -> Ints:
    return repeated([len(step.get_feature_names_out()) // step.n_features_in_] * step.n_features_in_)


def _splines_are_columnwise(step: Any) -> bool:
    # Extrapolating a low degree treats the first column differently, and a sparse output stores some zeros.
    return not step.sparse_output and (step.degree > 1 or step.extrapolation != "linear")


_SCALERS = (
    "Binarizer", "MaxAbsScaler", "MinMaxScaler", "PowerTransformer", "QuantileTransformer", "RobustScaler",
    "StandardScaler",
)  # fmt: skip
# Those that sample or split the rows do so once for all columns.
_COLUMNWISE = dict.fromkeys((*_SCALERS, "OrdinalEncoder"), ONE_TO_ONE) | {
    "FunctionTransformer": ColumnWise(
        applies=lambda step: step.func is None or isinstance(step.func, np.ufunc)
    ),
    "KBinsDiscretizer": ColumnWise(
        lambda step: None if step.encode == "ordinal" else repeated(step.n_bins_),
        applies=lambda step: step.dtype != np.float32,
        is_sparse=lambda step: step.encode == "onehot",
    ),
    "OneHotEncoder": ColumnWise(_one_hot_origins, is_sparse=lambda step: step.sparse_output),
    "SimpleImputer": ColumnWise(_imputer_origins),
    "SplineTransformer": ColumnWise(_equal_shares, _splines_are_columnwise),
    "TargetEncoder": ColumnWise(_equal_shares, is_row_wise=False),
}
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
    columnwise=_COLUMNWISE,
)
