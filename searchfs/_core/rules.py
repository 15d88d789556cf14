"""Prices and linear rules on a subset, in whole numbers, so that no sum depends on its order."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from searchfs._core.batch import Batch

FIELD_BITS = 32


class Rule(NamedTuple):
    """The chosen among ``plus``, less the chosen among ``minus``, number at most ``bound``."""

    plus: frozenset[int]
    minus: frozenset[int]
    bound: int

    def excess(self, chosen: set[int]) -> int:
        return len(self.plus & chosen) - len(self.minus & chosen) - self.bound


class Sum:
    """A whole number for each feature, and a constant, added up over subsets."""

    def __init__(self, values: list[int], constant: int) -> None:
        self.values, self.constant = values, constant

    def __call__(self, subset: Iterable[int]) -> int:
        return sum(map(self.values.__getitem__, subset), self.constant)

    def of_batch(self, batch: Batch) -> list[int]:
        values, base = self.values, self(batch.base)
        if batch.base:
            values = values.copy()
            for feature in batch.base:
                values[feature] *= -1
        value = values.__getitem__
        return [sum(map(value, flips), base) for flips in batch.flips]


class PriceTable(Sum):
    """In the unit of the last decimal that any price has. ``scale`` of them make 1."""

    def __init__(self, prices: Sequence[Sequence[float]], fixed: Sequence[float]) -> None:
        decimals = [[Decimal(repr(part)) for part in parts] for parts in (fixed, *prices)]
        digits = max((-int(part.as_tuple().exponent) for parts in decimals for part in parts), default=0)
        self.scale: int = 10 ** max(digits, 0)
        # Arithmetic on decimals would round to the precision that the caller has set.
        constant, *values = (sum(int(Fraction(part) * self.scale) for part in parts) for parts in decimals)
        super().__init__(values, constant)


class Rules(Sum):
    """All rules in one integer, with a field each. A field's top bit is set where its rule is broken."""

    def __init__(self, rules: Sequence[Rule], n_features: int) -> None:
        super().__init__([0] * n_features, 0)
        self.rules = rules
        # What each feature and those after it can take off, for pruning an enumeration.
        self.relief = [0] * (n_features + 1)
        # The top bits of all rules; of those that adding cannot mend; of those that dropping cannot.
        self.all = self.upper = self.lower = 0
        for place, rule in enumerate(rules):
            unit = 1 << (FIELD_BITS * place)
            top = unit << (FIELD_BITS - 1)
            self.constant += top - (rule.bound + 1) * unit
            for feature in rule.plus:
                self.values[feature] += unit
            for feature in rule.minus:
                self.values[feature] -= unit
                self.relief[feature] -= unit
            self.all |= top
            self.upper |= 0 if rule.minus else top
            self.lower |= 0 if rule.plus else top
        for feature in reversed(range(n_features)):
            self.relief[feature] += self.relief[feature + 1]

    def largest_size(self) -> int:
        """No larger subset keeps the rules, going by those that limit separate sets of features."""
        size, limited = len(self.values), set[int]()
        for rule in sorted(self.rules, key=lambda rule: rule.bound - len(rule.plus)):
            if not rule.minus and (n_left_out := len(rule.plus - limited) - rule.bound) > 0:
                size -= n_left_out
                limited |= rule.plus
        return size

    def broken(self, subset: Iterable[int]) -> list[Rule]:
        bits, found = self(subset) & self.all, []
        while bits:
            found.append(self.rules[bits.bit_length() // FIELD_BITS - 1])
            bits ^= 1 << (bits.bit_length() - 1)
        return found
