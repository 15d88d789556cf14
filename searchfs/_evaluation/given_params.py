"""The user's ``params``: a dict for all the rows, or a function of some."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from searchfs._pipelines.restriction import COLUMN_PARAMS
from searchfs._tables.table import Table, take_rows
from searchfs._utils.arrays import Ints

Params = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None


def takes_positions(params: Any) -> bool:
    return sum(one.default is one.empty for one in inspect.signature(params).parameters.values()) == 1


def n_entries(value: Any) -> int | None:
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return shape[0] if shape else None


@dataclass(frozen=True)
class GivenParams:
    """The rows of ``table`` after ``n_own_rows`` are a given validation set."""

    params: Params
    table: Table
    y: Any
    n_own_rows: int

    def at(self, rows: Ints) -> dict[str, Any]:
        """What they say for these rows."""
        params = self.params or {}
        if not callable(params):
            return {key: self._cut(key, value, rows) for key, value in params.items()}
        if takes_positions(params):
            return dict(params(rows.copy()))
        return dict(
            params(take_rows(self.table.data, rows), None if self.y is None else take_rows(self.y, rows))
        )

    def for_scoring(self, keys: list[str], rows: Ints) -> dict[str, Any]:
        """Those of ``keys`` that are given, for rows that may be a validation set's."""
        params = self.params or {}
        try:
            if callable(params):
                return {key: value for key, value in self.at(rows).items() if key in keys}
            return {key: self._cut(key, params[key], rows) for key in keys if key in params}
        except (IndexError, KeyError) as error:
            if rows.max() < self.n_own_rows:
                raise
            raise ValueError(
                f"Scoring needs params' {' and '.join(keys)} for the {self.table.n_rows - self.n_own_rows:,} "
                "validation or test rows too. Put their values after those of the training rows, or give "
                "params as a function of (X, y)."
            ) from error

    def scored_offset(self, key: str, fitted_with: Any, train: Ints, test: Ints) -> Any:
        """The offset of the scored rows, which goes with the one that the training rows were given."""
        if n_entries(fitted_with) != len(train):
            raise ValueError(
                f"params' {key} takes an offset for each row, with a column for each class if there are "
                f"several; got shape {np.shape(fitted_with)}."
            )
        if not callable(self.params):
            return self.for_scoring([key], test)[key]
        if np.array_equal(train, test):
            return fitted_with
        # An offset such as the mean of y must not be worked out from the rows that it is scored on.
        fitted_with = np.asarray(fitted_with)
        both = np.asarray(self.for_scoring([key], np.concatenate([train, test]))[key])
        if np.allclose(both[: len(train)], fitted_with, rtol=1e-12, atol=0):
            return both[len(train) :]
        if (fitted_with == fitted_with[0]).all():
            return np.repeat(fitted_with[:1], len(test), axis=0)
        raise ValueError(
            f"params gives a row another {key} when it is called with more rows, so that of the scored rows "
            "is unknown. Work out each row's offset from that row alone, or pass an array in a dict."
        )

    def _cut(self, key: str, value: Any, rows: Ints) -> Any:
        """Cut what has one entry for each row, as scikit-learn's cross-validation does."""
        name = key.rpartition("__")[2]
        if (
            name in COLUMN_PARAMS
            or name.startswith(("eval_", "feature_"))
            or name.endswith(("_val", "_eval_set"))
        ):
            return value
        return take_rows(value, rows) if n_entries(value) in (self.n_own_rows, self.table.n_rows) else value


@dataclass(frozen=True, eq=False)
class AtOriginalPositions:
    """The user's ``params(positions)`` counts rows in the whole table."""

    params: Callable[..., Any]
    rows: Ints

    def __call__(self, positions: Ints) -> Any:
        return self.params(self.rows[positions])
