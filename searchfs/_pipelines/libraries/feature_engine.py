"""Feature-engine's options. They hold labels, and its steps refuse to have nothing to do."""

from typing import Any

import numpy as np

from searchfs._pipelines.column_map import ColumnMap, items_of
from searchfs._pipelines.libraries import scikit_learn
from searchfs._pipelines.libraries.library import (
    BY_LABEL,
    ONE_TO_ONE,
    PER_COLUMN,
    SKIP,
    ColumnWise,
    Library,
    Rule,
    by_label,
    is_mapping,
    labels_or_skip,
    restarts_its_draws,
)
from searchfs._utils.arrays import Ints

_NEED_TWO = (
    "MathFeatures", "DropCorrelatedFeatures", "DropDuplicateFeatures", "SmartCorrelatedSelection", "MRMR",
    "RecursiveFeatureAddition", "RecursiveFeatureElimination", "SelectByShuffling",
)  # fmt: skip
_CAPS = ("max_capping_dict", "min_capping_dict")


def _two_or_skip(value: Any, columns: ColumnMap) -> Any:
    kept = labels_or_skip(value, columns)
    return kept if len(items_of(kept)) > 1 else SKIP


def _combinations(value: Any, columns: ColumnMap) -> Any:
    """Those with all of their columns left."""
    kept = []
    for old in value:
        new = labels_or_skip(old, columns)
        if new is not SKIP and len(items_of(new)) == len(items_of(old)):
            kept.append(tuple(new) if isinstance(new, list) else new)
    return tuple(kept) or SKIP


def _revise(step: Any, changes: dict[str, Any], columns: ColumnMap) -> Any:
    names = {kind.__name__ for kind in type(step).__mro__}
    if "ArbitraryOutlierCapper" in names and not any(changes.get(name) for name in _CAPS):
        return SKIP
    if "DatetimeSubtraction" in names and step.new_variables_names and step.variables and step.reference:
        pairs = [(one, other) for other in items_of(step.reference) for one in items_of(step.variables)]
        named = zip(step.new_variables_names, pairs, strict=True)
        return changes | {
            "new_variables_names": [new for new, pair in named if all(map(columns.by_label, pair))]
        }
    return changes


def _appended(step: Any, widths: Any, replaces: bool = False) -> Ints:
    """The origins if so many new columns for each variable go to the end."""
    positions = {label: position for position, label in enumerate(step.feature_names_in_)}
    variables, inputs = (
        np.array([positions[label] for label in step.variables_], np.intp),
        np.arange(len(positions)),
    )
    return np.concatenate(
        [np.delete(inputs, variables) if replaces else inputs, np.repeat(variables, widths)]
    )


def _dummy_origins(step: Any) -> Ints:
    return _appended(step, [len(step.encoder_dict_[label]) for label in step.variables_], replaces=True)


_IN_PLACE = (
    "ArbitraryNumberImputer", "CategoricalImputer", "EndTailImputer", "MeanMedianImputer",
    "CountFrequencyEncoder", "DecisionTreeEncoder", "MeanEncoder", "OrdinalEncoder", "RareLabelEncoder",
    "WoEEncoder",
    "ArbitraryDiscretiser", "DecisionTreeDiscretiser", "EqualFrequencyDiscretiser", "EqualWidthDiscretiser",
    "GeometricWidthDiscretiser",
    "ArbitraryOutlierCapper", "ArcSinhTransformer", "ArcsinTransformer", "BoxCoxTransformer",
    "LogCpTransformer", "LogTransformer", "MeanNormalizationScaler", "PowerTransformer",
    "ReciprocalTransformer", "YeoJohnsonTransformer",
)  # fmt: skip
_COLUMNWISE = dict.fromkeys(_IN_PLACE, ONE_TO_ONE) | {
    "AddMissingIndicator": ColumnWise(lambda step: _appended(step, 1)),
    "OneHotEncoder": ColumnWise(_dummy_origins),
    "RandomSampleImputer": ColumnWise(
        applies=lambda step: step.seed == "general" and restarts_its_draws(step), is_row_wise=False
    ),
    "SklearnTransformerWrapper": ColumnWise(
        applies=lambda step: scikit_learn.LIBRARY.columnwise_entry(step.transformer) is ONE_TO_ONE
    ),
    "StringSimilarityEncoder": ColumnWise(_dummy_origins),
    "Winsorizer": ColumnWise(
        lambda step: _appended(step, step.add_indicators * (2 if step.tail == "both" else 1))
    ),
}
_LABELS = Rule(labels_or_skip, lambda value: value is not None)
_KEYS = Rule(lambda value, columns: by_label(value, columns) or SKIP, is_mapping)

LIBRARY = Library(
    "feature_engine",
    dict.fromkeys(("variables", "reference", "features_to_drop", "lat1", "lon1", "lat2", "lon2"), _LABELS)
    | dict.fromkeys(("binning_dict", "imputer_dict", "max_values", "LogCpTransformer.C"), _KEYS)
    | dict.fromkeys((*_CAPS, "keywords"), BY_LABEL)
    | {f"{name}.variables": Rule(_two_or_skip, _LABELS.applies) for name in _NEED_TWO}
    | {
        "DatetimeFeatures.variables": Rule(labels_or_skip, lambda value: value not in (None, "index")),
        "features_to_combine": Rule(_combinations, lambda value: isinstance(value, tuple)),
        "MRMR.discrete_features": PER_COLUMN,
    },
    inputs=dict.fromkeys(("transformer", "estimator", "discrete_features"), "variables"),
    columnwise=_COLUMNWISE,
    detected=("variables",),
    revise=_revise,
)
