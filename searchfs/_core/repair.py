"""Bringing a subset within the rules: by a few flips, and where those fail, by an integer program."""

import math
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import optimize, sparse

from searchfs._core import enumeration
from searchfs._core.batch import Subset, flip
from searchfs._utils.arrays import Floats

MOST_ROUNDS = 12
# For rules that are functions: the flips tried from one subset, and the subsets tried for a first answer.
MOST_FLIPS, MOST_SAMPLED, MOST_LISTED = 256, 2**10, 2**17


class Repairer:
    """Works on a ``ConstrainedSpace``. ``answer`` is a feasible subset, once ``find_answer`` has one."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self.answer: Subset | None = None

    def find_answer(self) -> bool:
        """False if there is proof that no subset is feasible."""
        space, rng = self._space, np.random.default_rng(0)
        if (first := self.mend((), rng)) is None and (first := self._nearest(())) is None:
            return False
        sizes = range(space.min_size, space.max_size + 1)
        drawn = (space.resize((), int(rng.choice(sizes)), rng) for _ in range(MOST_SAMPLED))
        mended = (self.mend(subset, rng) for subset in chain([range(space.n_features)], drawn))
        listed = enumeration.candidates(space)
        for subset in chain([first], mended, islice(listed, MOST_LISTED)):
            if subset is not None and space.passes_tests(subset):
                self.answer = subset
                return True
        return any(True for _ in listed)

    def repair(self, subset: Subset, rng: Generator, importances: Floats | None) -> Subset:
        mended = self.mend(subset, rng, (), importances)
        if mended is None and importances is not None:
            mended = self._nearest(subset, importances=importances)
        for tried in () if mended is None else self._nearby(mended, rng, importances):
            if tried is not None and self._space.passes_tests(tried):
                return tried
        return subset if self.answer is None else self.answer

    def mend(
        self,
        subset: Iterable[int],
        rng: Generator,
        locked: Collection[int] = (),
        importances: Floats | None = None,
    ) -> Subset | None:
        """``subset`` within the linear rules, flipping the ``locked`` last; None if a few rounds fail."""
        space, chosen, locked = self._space, set(subset), set(locked)

        def in_order(features: Iterable[int]) -> list[int]:
            if len(features := sorted(features)) < 2:
                return features
            if importances is None:
                keys = rng.random(len(features)).tolist()
            else:
                keys = [importances[one] * (1 if one in chosen else -1) for one in features]
            return [
                one
                for *_, one in sorted(zip(map(locked.__contains__, features), keys, features, strict=True))
            ]

        def flip_all(features: Collection[int]) -> None:
            chosen.symmetric_difference_update(features)
            locked.update(features)

        for _ in range(MOST_ROUNDS):
            for rule in space.rules.broken(chosen):
                flip_all(
                    in_order((rule.plus & chosen) | (rule.minus - chosen))[: max(rule.excess(chosen), 0)]
                )
            if len(chosen) > space.max_size:
                flip_all(in_order(chosen)[: len(chosen) - space.max_size])
            if (excess := self._overspent(chosen)) > 0:
                for feature in in_order(one for one in chosen if space.table.values[one]):
                    flip_all([feature])
                    if (excess := excess - space.table.values[feature]) <= 0:
                        break
            if len(chosen) < space.min_size:
                self._fill(chosen, in_order(set(range(space.n_features)) - chosen))
            if space.keeps_linear_rules(chosen):
                return tuple(sorted(chosen))
        return None

    def can_complete(self, subset: Subset, forward: bool) -> bool:
        """Whether only adding to ``subset``, or only dropping from it, can meet the linear rules."""
        space, chosen = self._space, set(subset)
        if forward:
            self._fill(chosen, sorted(range(space.n_features), key=space.table.values.__getitem__))
            if space.keeps_linear_rules(chosen):
                return True
        outside = set(range(space.n_features)).difference(subset)
        found = self.mend(subset, np.random.default_rng(0), subset if forward else outside)
        if found is not None and (set(subset) <= set(found) if forward else outside.isdisjoint(found)):
            return True
        return self._nearest(subset, only_adding=forward) is not None

    def _overspent(self, chosen: set[int]) -> float:
        """By how much it exceeds ``max_price``, once filled up to the least size at the lowest prices."""
        space = self._space
        return float(
            space.table(chosen) + space.cheapest[max(space.min_size - len(chosen), 0)] - space.max_units
        )

    def _fill(self, chosen: set[int], features: list[int]) -> None:
        """Add the first of ``features`` that break no rule, up to the least size."""
        rules = self._space.rules
        for feature in features:
            if len(chosen) >= self._space.min_size:
                return
            if feature not in chosen:
                before = rules(chosen)
                chosen.add(feature)
                if (before + rules.values[feature]) & ~before & rules.all or self._overspent(chosen) > 0:
                    chosen.remove(feature)

    def _nearby(self, subset: Subset, rng: Generator, importances: Floats | None) -> Iterator[Subset | None]:
        """Where a function refuses ``subset``: each one flip away, then ever smaller parts of it."""
        yield subset
        keys = rng.random(self._space.n_features) if importances is None else importances
        order, chosen = np.argsort(keys, kind="stable").tolist(), set(subset)
        inside = [one for one in order if one in chosen]
        for feature in (*inside, *(one for one in reversed(order) if one not in chosen))[:MOST_FLIPS]:
            yield self.mend(flip(subset, [feature]), rng, [feature], importances)
        for count in range(2, len(inside) + 1, len(inside) // MOST_FLIPS + 1):
            yield self.mend(inside[count:], rng, inside[:count], importances)

    def _nearest(
        self, subset: Subset, importances: Floats | None = None, only_adding: bool | None = None
    ) -> Subset | None:
        """The fewest flips that meet the linear rules, with ties to the more important; None if none do."""
        space = self._space
        inside = np.isin(np.arange(space.n_features), subset)
        if not space.n_features:
            return None
        rules = space.rules.rules
        matrix = sparse.lil_array((len(rules) + 2, space.n_features))
        for place, rule in enumerate(rules):
            matrix[place, sorted(rule.plus)], matrix[place, sorted(rule.minus)] = 1, -1
        unit = max(space.table.values) or 1
        matrix[-2], matrix[-1] = 1, [value / unit for value in space.table.values]
        low = [-math.inf] * len(rules) + [space.min_size, -math.inf]
        high = [rule.bound for rule in rules] + [
            space.max_size,
            (space.max_units - space.table.constant) / unit,
        ]
        ranks = (
            0 if importances is None else importances.argsort(kind="stable").argsort() / space.n_features**2
        )
        solved = optimize.milp(
            np.where(inside, -1, 1) - ranks,
            integrality=1,
            bounds=optimize.Bounds(inside & (only_adding is True), inside | (only_adding is not False)),
            constraints=optimize.LinearConstraint(matrix.tocsr(), low, high),
        )
        return None if solved.x is None else tuple(np.flatnonzero(solved.x > 0.5).tolist())
