"""Where the columns of a table are to be found in a subset of it."""

from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from searchfs._tables.table import Table

REMEDY = (
    "Pass estimator as a function from the list of column labels to the model for those columns, "
    "as in `lambda columns: GaussianProcessRegressor(RBF([1.0] * len(columns)))`."
)


class CannotNarrow(ValueError):
    """An option is tied to the full table in a way that cannot be rewritten for a subset."""

    def __str__(self) -> str:
        return f"{self.args[0]} {REMEDY}"


def is_collection(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and getattr(value, "ndim", 1) > 0


def items_of(value: Any) -> list[Any]:
    return list(value) if is_collection(value) else [value]


def positions_of(spec: Any, table: Table) -> list[int]:
    """The columns that a name, position, mask, slice or selector picks, as a ColumnTransformer reads it."""
    spec = spec(table.data) if callable(spec) else spec
    if isinstance(spec, slice):
        if isinstance(spec.start, str) or isinstance(spec.stop, str):
            start = None if spec.start is None else _position(spec.start, table)
            spec = slice(start, None if spec.stop is None else _position(spec.stop, table) + 1, spec.step)
        return list(range(*spec.indices(table.n_columns)))
    items = items_of(spec)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        return [column for column, chosen in enumerate(items) if chosen]
    return [_position(item, table) for item in items]


def _position(item: Hashable, table: Table) -> int:
    if isinstance(item, Integral) and -table.n_columns <= int(item) < table.n_columns:
        return int(item) % table.n_columns
    if item not in table.positions:
        raise ValueError(f"The estimator names the column {item!r}, which X does not have.")
    return table.positions[item]


class ColumnMap:
    """From what a step gets when the estimator has all the columns, to what it gets from a subset.

    Attributes
    ----------
    table : Table
        The step's input with all the columns.
    sources : list
        For each column of its input from the subset, the position in ``table``, or None if it is not there.
    labels : list
        The labels of those columns. An array's are counted anew from ``x0``.
    """

    def __init__(
        self, table: Table, sources: Sequence[int | None], labels: list[Hashable] | None = None
    ) -> None:
        self.table, self.sources = table, list(sources)
        self.places = {source: place for place, source in enumerate(sources) if source is not None}
        if labels is None and table.is_frame:
            labels = [table.labels[source] for source in self.places]
        self.labels = labels or [f"x{place}" for place in range(len(sources))]

    def references(self, spec: Any) -> list[Any]:
        """What is left of the columns in ``spec``: names stay names, and all else becomes new positions."""
        places = [self.places[column] for column in positions_of(spec, self.table) if column in self.places]
        if any(isinstance(item, str) for item in items_of(spec)):
            return [self.labels[place] for place in places]
        return places

    def by_label(self, label: Hashable) -> list[Any]:
        """The new label, if the column is left. Here a number is a position only in an array."""
        is_number = isinstance(label, Integral)
        source: Any = label if is_number and not self.table.is_frame else self.table.positions.get(label)
        if source not in self.places:
            return []
        place = self.places[source]
        return [place if is_number and isinstance(self.labels[place], str) else self.labels[place]]

    def values(self, values: Iterable[Any], padding: Any = None) -> list[Any]:
        """From a value for each column. With ``padding``, those of the last columns may be left out."""
        values, n_columns = list(values), self.table.n_columns
        if padding is not None:
            values += [padding] * (n_columns - len(values))
        if len(values) != n_columns:
            raise ValueError(f"The option takes a value for each of {n_columns} columns; got {len(values)}.")
        if len(self.places) < len(self.sources):
            raise CannotNarrow("It has a value for each column, and the step before it makes new columns.")
        return [values[source] for source in self.places]
