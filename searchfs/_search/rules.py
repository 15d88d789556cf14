"""From the user's prices and constraints, which name columns, to a space, which numbers features."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from searchfs._core.batch import Subset
from searchfs._core.constrained import ConstrainedSpace
from searchfs._core.rules import PriceTable, Rule
from searchfs._core.space import Space
from searchfs._search.features import Features
from searchfs._utils.checks import check_number
from searchfs.constraints import AtLeast, AtMost, Requires


class _Names(list[Hashable]):
    """The chosen columns' labels. A chosen group's name is ``in`` it too."""

    groups: Mapping[Hashable, Hashable]

    def __contains__(self, name: Any) -> bool:
        return super().__contains__(self.groups.get(name, name))


def constrained(
    space: Space, features: Features, prices: Any, max_price: float | None, constraints: Any
) -> Space:
    """``space`` under these options, or an error if nothing can meet them."""
    constraints = _listed(constraints)
    if max_price is not None:
        check_number("max_price", max_price, Real, low=0)
        if prices is None:
            raise ValueError(f"max_price takes prices to add up; got max_price={max_price!r} and no prices.")
    if prices is None and not constraints:
        return space
    first_columns = {name: features.labels[columns[0]] for name, columns in features.groups.items()}

    def names(subset: Subset) -> _Names:
        chosen = _Names(map(features.labels.__getitem__, space.columns(subset)))
        chosen.groups = first_columns
        return chosen

    def price(subset: Subset) -> float:
        return _as_written(f"The price of {(chosen := names(subset))}", prices(chosen))

    def as_test(function: Callable[[list[Hashable]], Any]) -> Callable[[Subset], bool]:
        return lambda subset: bool(function(names(subset)))

    rules = _built_in(constraints, features)
    tests = [as_test(one) for one in constraints if callable(one)]
    table = None if prices is None else price if callable(prices) else _table(prices, features)
    limited = ConstrainedSpace(space, table, math.inf if max_price is None else max_price, rules, tests)
    if not limited.repairer.find_answer():
        low, high = (size + space.n_fixed for size in (space.min_size, space.max_size))
        limits = [f"max_price={max_price}"] * (max_price is not None) + list(map(repr, constraints))
        raise ValueError(
            f"No subset of {low} to {high} features, with the fixed ones and after any screens, meets all of "
            f"{', '.join(limits)}. Loosen the constraints, max_price or the size bounds."
        )
    return limited


def without_needed(columns: set[int], features: Features, constraints: Any) -> set[int]:
    """Those of ``columns`` that a screen may remove, since no built-in rule needs them for what stays."""
    going = {feature for feature, unit in enumerate(features.free) if columns.issuperset(unit)}
    rules = [rule for rule in _built_in(constraints, features) if rule.minus]
    while needed := {
        feature
        for rule in rules
        if len(rule.plus - going) - len(rule.minus - going) > rule.bound
        for feature in rule.minus & going
    }:
        going -= needed
    return {column for feature in going for column in features.free[feature]}


def _listed(constraints: Any) -> list[Any]:
    if isinstance(constraints, list | tuple):
        return list(constraints)
    return [] if constraints is None else [constraints]


def _built_in(constraints: Any, features: Features) -> list[Rule]:
    return [rule for one in _listed(constraints) if not callable(one) for rule in _rules(one, features)]


def _as_written(name: str, price: Any) -> float:
    """A float32 0.1 is 0.1, and not the 0.10000000149 of which three would exceed 0.3."""
    price = float(str(price)) if isinstance(price, np.floating) else price
    check_number(name, price, Real, low=0, high=1e300)
    return float(price)


def _table(prices: Any, features: Features) -> PriceTable:
    if not isinstance(prices, Mapping | pd.Series):
        raise TypeError(
            f"prices takes a dict of feature: price, or a function of the chosen names; got {prices!r}."
        )
    of_column: dict[int, list[float]] = {}
    # A Series' own items are no longer float32.
    pairs = prices.items() if isinstance(prices, Mapping) else zip(prices.index, prices.array, strict=True)
    for name, price in pairs:
        amount = _as_written(f"prices[{name!r}]", price)
        # A group's own price is paid once, so it goes with one of its columns.
        of_column.setdefault(features.columns("prices", [name])[0], []).append(amount)

    def parts(columns: Iterable[int]) -> list[float]:
        return [price for column in columns for price in of_column.get(column, ())]

    return PriceTable(
        list(map(parts, features.free)), parts(column for unit in features.fixed for column in unit)
    )


def _rules(constraint: Any, features: Features) -> list[Rule]:
    def count(names: Any) -> tuple[frozenset[int], int]:
        """The free features among ``names``, and how many fixed ones there are."""
        columns = {column for name in names for column in features.columns("constraints", name)}
        return frozenset(features.subset(columns)), sum(
            not columns.isdisjoint(unit) for unit in features.fixed
        )

    none: frozenset[int] = frozenset()
    if isinstance(constraint, AtMost | AtLeast):
        free, n_fixed = count(constraint.features)
        spare = constraint.count - n_fixed
        return [Rule(free, none, spare) if isinstance(constraint, AtMost) else Rule(none, free, -spare)]
    if not isinstance(constraint, Requires):
        raise TypeError(f"constraints takes Requires, AtMost, AtLeast or functions; got {constraint!r}.")
    # A list, on either side, stands for each of its members.
    sides = ([constraint.feature], constraint.needed)
    needing, needed = (
        [
            count([[features.labels[column]]])
            for name in side
            for column in features.columns("constraints", name)
        ]
        for side in sides
    )
    pairs = dict.fromkeys((first, second) for first in needing for second in needed if first != second)
    return [
        Rule(plus, minus, n_needed - n_fixed) for (plus, n_fixed), (minus, n_needed) in pairs if not n_needed
    ]
