"""category_encoders' options. They hold labels, which for an array are its positions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from searchfs._pipelines.column_map import ColumnMap
from searchfs._pipelines.libraries.library import (
    BY_LABEL,
    SKIP,
    ColumnWise,
    Library,
    Rule,
    is_mapping,
    labels_or_skip,
    restarts_its_draws,
)
from searchfs._utils.arrays import Ints


def _mapping(value: Any, columns: ColumnMap) -> Any:
    return [entry | {"col": new} for entry in value for new in columns.by_label(entry["col"])] or SKIP


def _hierarchy(value: Any, columns: ColumnMap) -> Any:
    if is_mapping(value):
        return BY_LABEL.narrow(value, columns)
    # A frame has the columns HIER_<label>_<level>.
    kept = {f"HIER_{label}" for label in columns.labels}
    names = [name for name in value.columns if name.rpartition("_")[0] in kept]
    return value[names] if names else None


def _composites(value: Any, columns: ColumnMap) -> Any:
    """Those with all of their columns left."""
    whole = [group for group in value if all(map(columns.by_label, group))]
    return [tuple(columns.by_label(label)[0] for label in group) for group in whole] or None


def _origins(step: Any, made: Callable[[Any], dict[Any, Any]] = lambda step: {}) -> Ints:
    """``made(step)`` has the new names, by the column that they replace. Invariant ones may be dropped."""
    positions = {label: position for position, label in enumerate(step.feature_names_in_)}
    positions |= {name: positions[label] for label, names in made(step).items() for name in names}
    return np.array([positions[name] for name in step.get_feature_names_out()], np.intp)


def _expanding(made: Callable[[Any], dict[Any, Any]]) -> ColumnWise:
    return ColumnWise(partial(_origins, made=made))


def _supervised(applies: Callable[[Any], bool] = lambda step: True) -> ColumnWise:
    """Their ``fit_transform`` may add noise, or leave out a row's own target."""
    return ColumnWise(_origins, lambda step: not step.composite_cols and applies(step), is_row_wise=False)


_CODINGS = (
    "BackwardDifference",
    "BaseN",
    "Binary",
    "Gray",
    "Helmert",
    "OneHot",
    "Polynomial",
    "RankHot",
    "Sum",
)
# Not HashingEncoder, whose outputs are shared, nor GLMMEncoder, which draws each column's start in turn.
_COLUMNWISE = (
    dict.fromkeys(("CountEncoder", "OrdinalEncoder"), ColumnWise(_origins))
    | dict.fromkeys(
        (f"{name}Encoder" for name in _CODINGS),
        _expanding(lambda step: {one["col"]: one["mapping"].columns for one in step.mapping}),
    )
    | dict.fromkeys(
        ("JamesSteinEncoder", "MEstimateEncoder", "WOEEncoder"),
        _supervised(lambda step: not step.randomized or restarts_its_draws(step)),
    )
    # With sigma, these draw column after column from one generator.
    | dict.fromkeys(("CatBoostEncoder", "LeaveOneOutEncoder"), _supervised(lambda step: step.sigma is None))
    | {
        "CountTargetEncoder": _expanding(
            lambda step: {label: getattr(table, "columns", ()) for label, table in step.mapping.items()}
        ),
        "MultiHotEncoder": _expanding(lambda step: {one["col"]: one["columns"] for one in step.mapping}),
        "QuantileEncoder": _supervised(),
        "SummaryEncoder": _expanding(
            lambda step: {label: [f"{label}_{round(100 * q)}" for q in step.quantiles] for label in step.cols}
        ),
        "TargetEncoder": _supervised(),
    }
)
_BY_COLUMN = (
    "handle_unknown", "handle_missing", "min_group_size", "min_group_name", "combine_min_nan_groups",
    "normalize",
)  # fmt: skip

LIBRARY = Library(
    "category_encoders",
    {
        f"CountEncoder.{name}": Rule(lambda *both: BY_LABEL.narrow(*both) or {}, is_mapping)
        for name in _BY_COLUMN
    }
    | {
        "cols": Rule(
            labels_or_skip,
            lambda value: value is not None and not (isinstance(value, str) and value == "all"),
        ),
        "composite_cols": Rule(_composites),
        "hierarchy": Rule(_hierarchy),
        "mapping": Rule(_mapping),
    },
    columnwise=_COLUMNWISE,
)
