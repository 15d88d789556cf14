"""Making an estimator, and its fit parameters, follow a subset of the columns that they name."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from searchfs._pipelines.column_map import ColumnMap, is_collection
from searchfs._pipelines.flow import Flow
from searchfs._pipelines.libraries import LIBRARIES, library_of
from searchfs._pipelines.narrowing import apply_rule, narrow
from searchfs._pipelines.parts import is_estimator, parts_of
from searchfs._pipelines.references import only_detects_columns
from searchfs._tables.table import Table

# Rows to stop early on. These names mean the same in every library.
_TABLES = {"eval_set", "eval_X", "X_val"}
COLUMN_PARAMS = _TABLES | {name for library in LIBRARIES for name in library.fit_options}


class Restriction:
    """From the full ``table`` to some of its ``columns``."""

    def __init__(self, table: Table, y: Any, columns: Sequence[int]) -> None:
        self._flow = Flow(ColumnMap(table, columns), y)
        self._is_whole = len(columns) == table.n_columns and list(columns) == list(range(table.n_columns))

    def estimator(self, estimator: Any) -> Any:
        """One that does to these columns what ``estimator`` does to them in the full table. Fit a copy."""
        try:
            narrowed = estimator if self._is_whole else narrow(estimator, self._flow)
        except Exception:
            # A step may refuse some column of the full table that the subset does not have.
            if not only_detects_columns(estimator):
                raise
            return estimator
        if not is_estimator(narrowed):
            raise ValueError(f"The subset has none of the columns that {type(estimator).__name__} works on.")
        return narrowed

    def params(self, params: Mapping[str, Any], estimator: Any = None) -> dict[str, Any]:
        """Parameters for the ``fit`` of the full ``estimator``, or of a step of it as ``step__name``."""
        narrowed = dict(params)
        for key, value in params.items():
            prefix, separator, name = key.rpartition("__")
            if name not in COLUMN_PARAMS or value is None or (self._is_whole and name not in _TABLES):
                continue
            model, flow = _recipient(estimator, key, self._flow)
            if name in _TABLES:
                narrowed[key] = _tables(name, value, flow.columns)
            elif (rule := library_of(model).fit_options.get(name)) and rule.applies(value):
                given_names = params.get(f"{prefix}{separator}feature_name")
                flow = _under_names(flow, given_names) if is_collection(given_names) else flow
                narrowed[key] = apply_rule(rule, model, name, value, flow)
        return narrowed


def _recipient(estimator: Any, key: str, flow: Flow) -> tuple[Any, Flow]:
    """The model that a fit parameter ends up with, and what reaches it."""
    if isinstance(estimator, Pipeline):
        if key in (getattr(estimator, "transform_input", None) or ()):
            return estimator, flow
        address, _, rest = key.partition("__")
        for name, step in estimator.steps[:-1]:
            if rest and name == address:
                return _recipient(step, rest, flow)
            flow = flow.after(step, partial(narrow, step, flow))
        return _recipient(estimator.steps[-1][1], rest or key, flow)
    if not is_estimator(estimator) or key in library_of(estimator).fit_options:
        return estimator, flow
    options = estimator.get_params(deep=False)
    inner = [options.get("estimator"), options.get("regressor")]
    inner += [part for part in parts_of(estimator) if key in library_of(part).fit_options]
    model = next(filter(is_estimator, inner), None)
    return (estimator, flow) if model is None else _recipient(model, key, flow)


def _under_names(flow: Flow, names: Any) -> Flow:
    """LightGBM's other fit parameters know the columns by its ``feature_name``."""
    table = Table(pd.DataFrame(np.empty((1, len(names))), columns=list(names)))
    return Flow(ColumnMap(table, flow.columns.sources), flow.y)


def _tables(name: str, value: Any, columns: ColumnMap) -> Any:
    if isinstance(value, list) and not (name != "eval_set" and value and isinstance(value[0], list)):
        return [_tables(name, item, columns) for item in value]
    if isinstance(value, tuple):
        first = len(value) if name != "eval_set" else 1
        return (*(_tables("X_val", item, columns) for item in value[:first]), *value[first:])
    table = columns.table
    if columns.sources == list(range(table.n_columns)) and not is_collection(value):
        return value
    if not (is_collection(value) or hasattr(value, "tocsr")) or None in columns.sources:
        raise ValueError(
            f"params' {name} takes tables with the columns that the model gets, so that a subset can be "
            f"taken from them; got {type(value).__name__}."
        )
    return Table(value).select(table.labels, list(columns.places), table.is_frame, name)
