"""From the table's columns to features: groups, fixed ones and size bounds."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from searchfs._core.batch import Subset
from searchfs._core.space import Space
from searchfs._tables.table import listing
from searchfs._utils.arrays import Floats
from searchfs._utils.checks import check_number


def size_bounds(n_features: int | None, min_features: int, max_features: int | None) -> tuple[int, float]:
    if n_features is not None:
        check_number("n_features", n_features, Integral, low=1)
        if min_features not in (1, n_features) or max_features not in (None, n_features):
            raise ValueError(
                "Pass n_features, or min_features and max_features; got "
                f"n_features={n_features}, min_features={min_features}, max_features={max_features}."
            )
        return n_features, n_features
    check_number("min_features", min_features, Integral, low=1)
    if max_features is None:
        return min_features, float("inf")
    check_number("max_features", max_features, Integral, low=min_features)
    return min_features, max_features


class Features:
    """The units that a search moves: each a sorted tuple of columns.

    A column is given by its label, or by its position unless the labels are whole numbers themselves.
    """

    def __init__(self, labels: Sequence[Hashable], fixed: Any, groups: Mapping[Hashable, Any] | None) -> None:
        self.labels = labels
        self._positions = {label: column for column, label in enumerate(labels)}
        self._takes_positions = not any(issubclass(kind, Integral) for kind in set(map(type, labels)))
        self.groups: dict[Hashable, Subset] = {}
        if not (groups is None or isinstance(groups, Mapping)):
            raise TypeError(f"feature_groups takes a dict of name: columns; got {groups!r}.")
        members = {name: self.columns("feature_groups", columns) for name, columns in (groups or {}).items()}
        unit_of: dict[int, Subset] = {}
        for name, columns in members.items():
            if not columns or not unit_of.keys().isdisjoint(columns):
                raise ValueError(
                    f"feature_groups takes groups that have columns and share none; got {name!r} with "
                    f"{[labels[column] for column in columns]}."
                )
            unit_of.update(dict.fromkeys(columns, columns))
        self.groups = members
        units: list[Subset] = list(zip(range(len(labels))))
        if unit_of:
            units = list(dict.fromkeys(unit_of.get(unit[0], unit) for unit in units))
        kept = set(self.columns("fixed", () if fixed is None else fixed))
        self.fixed = list(filterfalse(kept.isdisjoint, units))
        self.free = list(filter(kept.isdisjoint, units))

    @cached_property
    def _feature_of(self) -> dict[int, int]:
        return {column: feature for feature, unit in enumerate(self.free) for column in unit}

    def knows(self, name: Any) -> bool:
        return isinstance(name, Hashable) and (name in self.groups or name in self._positions)

    def columns(self, parameter: str, names: Any) -> Subset:
        """The columns that some labels, positions or group names stand for."""
        if isinstance(names, pd.Series) and names.dtype == bool and all(map(self.knows, names.index)):
            names = names.index[names]
        is_one = self.knows(names) or isinstance(names, str) or not isinstance(names, Iterable)
        names = [names] if is_one else list(names)
        if len(names) == len(self.labels) and all(isinstance(name, bool | np.bool_) for name in names):
            return tuple(np.flatnonzero(names).tolist())
        if len(names) > 2 and all(isinstance(name, Integral) and name in (0, 1) for name in names):
            raise ValueError(
                f"{parameter} takes distinct columns, or a mask of booleans; got {listing(names)}."
            )
        found = [(name, self._find(name)) for name in names]
        if unknown := [name for name, columns in found if columns is None]:
            raise ValueError(
                f"{parameter} takes columns among {listing(self.labels)}; got {listing(unknown)}."
            )
        return tuple(sorted({column for _, columns in found for column in columns or ()}))

    def _find(self, name: Any) -> Subset | None:
        if isinstance(name, bool | np.bool_):
            return None
        if self.knows(name):
            return self.groups.get(name) or (self._positions[name],)
        if isinstance(name, Integral) and 0 <= int(name) < len(self.labels):
            return (int(name),) if self._takes_positions else None
        return None

    @property
    def in_play(self) -> list[int]:
        """The columns that a subset can have, the fixed ones first."""
        return [column for unit in (*self.fixed, *self.free) for column in unit]

    def remove(self, columns: Collection[int]) -> list[int]:
        """Take out the free features that have no other columns than these, and return what went."""
        if not columns:
            return []
        gone = {unit for unit in self.free if all(column in columns for column in unit)}
        self.free = [unit for unit in self.free if unit not in gone]
        vars(self).pop("_feature_of", None)
        return sorted(column for unit in gone for column in unit)

    def subset(self, columns: Iterable[int]) -> Subset:
        """The free features that have any of these columns, as a strategy numbers them."""
        return tuple(sorted({self._feature_of[column] for column in columns if column in self._feature_of}))

    def space(self, low: int, high: float, relevance: Floats | None = None) -> Space:
        n_fixed, n_free = len(self.fixed), len(self.free)
        if low > n_fixed + n_free:
            raise ValueError(
                f"n_features and min_features take at most the {n_fixed + n_free} feature(s) there are, "
                f"after groups and screens; got {low}."
            )
        if high < n_fixed:
            raise ValueError(
                f"n_features and max_features take at least the {n_fixed} fixed features; got {high}."
            )
        return Space(
            self.free, max(low - n_fixed, 0), int(min(high - n_fixed, n_free)), self.fixed, relevance
        )
