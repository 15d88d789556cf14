"""Which input column each output of a fitted, column-wise transformer comes from."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from searchfs._pipelines.column_map import positions_of
from searchfs._pipelines.parts import is_estimator
from searchfs._tables.table import Table
from searchfs._utils.arrays import Ints

_ONE_TO_ONE = (
    pre.Binarizer, pre.MaxAbsScaler, pre.MinMaxScaler, pre.OrdinalEncoder, pre.PowerTransformer,
    pre.RobustScaler, pre.StandardScaler,
)  # fmt: skip


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in front of the model, and the model."""
    if type(estimator) is not Pipeline:
        return [], estimator
    steps, model = split_pipeline(estimator.steps[-1][1])
    return [step for _, step in estimator.steps[:-1] if is_estimator(step)] + steps, model


def column_mixer(step: Any) -> Any:
    """The first part of ``step`` that is not known to treat each column on its own, if any."""
    kind = type(step)
    if kind is Pipeline:
        parts = [part for _, part in step.steps]
    elif kind is ColumnTransformer:
        parts = [part for _, part, _ in step.transformers] + [step.remainder]
    elif kind is pre.FunctionTransformer:
        return None if step.func is None or isinstance(step.func, np.ufunc) else step
    else:
        return (
            None
            if not is_estimator(step) or kind in (*_ONE_TO_ONE, SimpleImputer, pre.OneHotEncoder)
            else step
        )
    return next((mixer for part in parts if (mixer := column_mixer(part)) is not None), None)


def origins(step: Any, inputs: Ints) -> Ints:
    """For a fitted ``step`` without a mixer, the entry of ``inputs`` behind each output column."""
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            inputs = origins(part, inputs)
        return inputs
    if isinstance(step, ColumnTransformer):
        branches = [
            (part, _branch_positions(step, spec)) for _, part, spec in step.transformers_ if part != "drop"
        ]
        return np.concatenate(
            [inputs[:0], *(origins(part, inputs[taken]) for part, taken in branches if taken)]
        )
    if isinstance(step, SimpleImputer):
        kept = inputs if step.keep_empty_features else inputs[~pd.isna(step.statistics_)]
        return np.concatenate([kept, inputs[step.indicator_.features_]]) if step.add_indicator else kept
    return np.repeat(inputs, _one_hot_widths(step)) if isinstance(step, pre.OneHotEncoder) else inputs


def _branch_positions(step: Any, spec: Any) -> list[int]:
    names = getattr(step, "feature_names_in_", None)
    return positions_of(spec, Table(pd.DataFrame(np.empty((1, step.n_features_in_)), columns=names)))


def _one_hot_widths(step: Any) -> Ints:
    widths = np.array([len(categories) for categories in step.categories_])
    if step.min_frequency is not None or step.max_categories is not None:
        widths -= [0 if rare is None else len(rare) - 1 for rare in step.infrequent_categories_]
    if step.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in step.drop_idx_]
    return widths
