"""Making an estimator, and its fit parameters, follow a subset of the columns that they name."""

import ast
import copy
from collections.abc import Hashable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from searchfs._pipelines.cloning import clone, with_options
from searchfs._pipelines.parts import is_estimator, parts_of
from searchfs._tables.table import Table, is_frame, take_columns

__all__ = ["Restriction", "is_estimator", "names_columns", "parts_of", "positions_of", "unread_columns"]

# Options of scikit-learn, the boosters and the common encoder packages, by what they hold.
_ONE_PER_COLUMN = {
    "categories", "drop", "feature_contri", "feature_name", "feature_types", "feature_weights",
    "max_bin_by_feature", "min_categories", "monotone_constraints", "monotonic_cst", "n_bins",
}  # fmt: skip
_SOME_COLUMNS = {
    "cat_features",
    "categorical_feature",
    "categorical_features",
    "cols",
    "text_features",
    "variables",
}
_SETS_OF_COLUMNS = {"interaction_constraints", "interaction_cst"}
_OPTIONS = _ONE_PER_COLUMN | _SOME_COLUMNS | _SETS_OF_COLUMNS
_TABLES = {"eval_set", "eval_X", "X_val"}
# Parts of a meta-estimator that never see its columns.
_FED_OTHERWISE = {"final_estimator", "transformer"}


def _decoded(value: Any) -> Any:
    """XGBoost also takes its constraints as text."""
    return ast.literal_eval(value) if isinstance(value, str) and value.startswith(("(", "[")) else value


def _column_options(estimator: Any) -> dict[str, Any]:
    options = {name: value for name, value in estimator.get_params(deep=False).items() if name in _OPTIONS}
    return {name: value for name, value in options.items() if _is_collection(_decoded(value))}


def _is_collection(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def names_columns(estimator: Any) -> bool:
    """Whether anything in the estimator refers to particular columns."""
    return is_estimator(estimator) and any(
        isinstance(part, ColumnTransformer) or _column_options(part) for part in parts_of(estimator)
    )


def positions_of(spec: Any, table: Table) -> list[int]:
    """The columns that a name, position, mask, slice or selector picks, as a ColumnTransformer reads it."""
    spec = spec(table.data) if callable(spec) else spec
    if isinstance(spec, slice):
        if isinstance(spec.start, str) or isinstance(spec.stop, str):
            start = None if spec.start is None else _position(spec.start, table)
            spec = slice(start, None if spec.stop is None else _position(spec.stop, table) + 1, spec.step)
        return list(range(*spec.indices(table.n_columns)))
    items = list(spec) if _is_collection(spec) else [spec]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        return [column for column, chosen in enumerate(items) if chosen]
    return [_position(item, table) for item in items]


def _position(item: Hashable, table: Table) -> int:
    if isinstance(item, Integral) and -table.n_columns <= int(item) < table.n_columns:
        return int(item) % table.n_columns
    if item not in table.positions:
        raise ValueError(f"The estimator names the column {item!r}, which X does not have.")
    return table.positions[item]


def unread_columns(estimator: Any, table: Table) -> set[int]:
    """The columns that a leading ColumnTransformer drops."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    if not isinstance(estimator, ColumnTransformer):
        return set()
    branches = [(part, set(positions_of(spec, table))) for _, part, spec in estimator.transformers]
    listed = set().union(*(columns for _, columns in branches))
    read = set().union(*(columns for part, columns in branches if part != "drop"))
    return (set(range(table.n_columns)) if estimator.remainder == "drop" else listed) - read


class Restriction:
    """From the full ``table`` to some of its ``columns``."""

    def __init__(self, table: Table, y: Any, columns: Sequence[int]) -> None:
        self._table, self._y, self._columns = table, y, columns
        self._new_position = {column: place for place, column in enumerate(columns)}

    def estimator(self, estimator: Any) -> Any:
        """An unfitted copy that does to these columns what ``estimator`` does to them in the full table."""
        if not names_columns(estimator):
            return estimator
        restricted = copy.copy(estimator)
        if isinstance(estimator, Pipeline):
            restricted.steps = self._steps(estimator.steps)
        elif isinstance(estimator, ColumnTransformer):
            restricted.transformers = [self._branch(*branch) for branch in estimator.transformers]
            if names_columns(estimator.remainder):
                taken = {
                    one for *_, spec in estimator.transformers for one in positions_of(spec, self._table)
                }
                rest = [column for column in range(self._table.n_columns) if column not in taken]
                restricted.remainder = self._branch("remainder", estimator.remainder, rest)[1]
        else:
            changes = {name: self._option(name, value) for name, value in _column_options(estimator).items()}
            for name, value in estimator.get_params(deep=False).items():
                if name not in _FED_OTHERWISE and names_columns(value):
                    changes[name] = self.estimator(value)
                elif name in ("estimators", "transformer_list"):
                    changes[name] = [(label, self.estimator(part)) for label, part in value]
            restricted = with_options(estimator, changes)
        return restricted

    def params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Fit parameters, also those addressed to a step as ``step__name``."""
        return {key: self._param(key.rpartition("__")[2], value) for key, value in params.items()}

    def _param(self, name: str, value: Any) -> Any:
        if name in _TABLES and value is not None:
            return self._tables(name, value)
        return self._option(name, value) if name in _OPTIONS and _is_collection(value) else value

    def _tables(self, name: str, value: Any) -> Any:
        if isinstance(value, list) or (isinstance(value, tuple) and name != "eval_set"):
            return type(value)(self._tables(name, item) for item in value)
        if isinstance(value, tuple):
            return (self._tables(name, value[0]), *value[1:])
        return Table(value).select(self._table.labels, self._columns, self._table.is_frame, name)

    def _option(self, name: str, value: Any) -> Any:
        given = _decoded(value)
        if isinstance(given, Mapping):
            kept = {new: item for key, item in given.items() for new in self._references([key])}
            return kept or None
        if name in _ONE_PER_COLUMN:
            if len(given) != self._table.n_columns:
                raise ValueError(
                    f"{name} takes a value for each of {self._table.n_columns} columns; got {len(given)}."
                )
            items = [given[column] for column in self._columns]
            restricted: Any = tuple(items) if isinstance(given, tuple) else items
        elif name in _SETS_OF_COLUMNS:
            restricted = [references for group in given if (references := self._references(group))]
            if not restricted:
                return None
        else:
            restricted = self._references(given)
            if not restricted and name in ("categorical_features", "cat_features", "text_features"):
                return None
        return str(restricted) if isinstance(value, str) else restricted

    def _references(self, spec: Any) -> list[Any]:
        """What is left of the columns in ``spec``: names stay names, and all else becomes new positions."""
        kept = [column for column in positions_of(spec, self._table) if column in self._new_position]
        if any(isinstance(item, str) for item in (spec if _is_collection(spec) else [spec])):
            return [self._table.labels[column] for column in kept]
        return [self._new_position[column] for column in kept]

    def _branch(self, name: str, transformer: Any, spec: Any) -> tuple[str, Any, Any]:
        spec = spec(self._table.data) if callable(spec) else spec
        references = self._references(spec)
        if not references:
            return name, transformer, []
        if isinstance(spec, str | Integral):
            # A lone name hands the transformer a vector, as text vectorisers need.
            return name, transformer, references[0]
        if names_columns(transformer):
            positions = positions_of(spec, self._table)
            kept = [place for place, column in enumerate(positions) if column in self._new_position]
            inputs = Table(take_columns(self._table.data, positions))
            transformer = Restriction(inputs, self._y, kept).estimator(transformer)
        return name, transformer, references

    def _steps(self, steps: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        (name, step), rest = steps[0], steps[1:]
        restricted = self.estimator(step)
        if not any(names_columns(later) for _, later in rest):
            return [(name, restricted), *rest]
        following = self._after(step, restricted) if is_estimator(step) else self
        return [(name, restricted), *following._steps(rest)]

    def _after(self, step: Any, restricted: Any) -> "Restriction":
        """The restriction of a step's output. The fits here only find out the layout."""
        table, labels = self._table, self._table.labels
        outputs, all_names = _outputs(step, table.copy(), self._y, labels)
        kept_labels = [labels[column] for column in self._columns]
        _, kept_names = _outputs(restricted, take_columns(table.data, self._columns), self._y, kept_labels)
        position = {name: place for place, name in enumerate(all_names)}
        return Restriction(outputs, self._y, [position[name] for name in kept_names])


def _outputs(step: Any, X: Any, y: Any, labels: list[Hashable]) -> tuple[Table, list[Any]]:
    fitted = clone(step)
    outputs = Table(fitted.fit_transform(X, y))
    if is_frame(outputs.data) and is_frame(X):
        return outputs, outputs.labels
    if hasattr(fitted, "get_feature_names_out"):
        return outputs, list(fitted.get_feature_names_out([str(label) for label in labels]))
    if outputs.n_columns == len(labels):
        return outputs, labels
    raise ValueError(
        f"A step after {type(step).__name__} names columns, which cannot be followed through it. "
        "Give it get_feature_names_out."
    )
