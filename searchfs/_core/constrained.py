"""A space with prices or rules, whose moves keep to them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, islice

import numpy as np
from numpy.random import Generator

from searchfs._core import enumeration
from searchfs._core.batch import Batch, Subset
from searchfs._core.pareto import TIE
from searchfs._core.repair import Repairer
from searchfs._core.rules import PriceTable, Rule, Rules
from searchfs._core.space import Space, Subsets
from searchfs._utils.arrays import Bools, Floats

REDRAWS = 8
# Counting the feasible subsets gives up after this many candidates for each one that it was asked for.
CANDIDATES_EACH, FEWEST_CANDIDATES = 16, 2**14


class ConstrainedSpace(Space):
    """``prices`` is a table or a function of a subset, and each of ``tests`` a rule as a function."""

    def __init__(
        self,
        plain: Space,
        prices: PriceTable | Callable[[Subset], float] | None,
        max_price: float,
        rules: Sequence[Rule],
        tests: Sequence[Callable[[Subset], bool]],
    ) -> None:
        super().__init__(plain.members, plain.min_size, plain.max_size, plain.fixed, plain.relevance)
        self.is_priced, self.is_constrained = prices is not None, bool(rules or tests or max_price < math.inf)
        self.table = prices if isinstance(prices, PriceTable) else PriceTable([()] * self.n_features, ())
        self._function = None if prices is None or prices is self.table else lru_cache(2**12)(prices)
        self.max_price = max_price * (1 + TIE)
        self.max_units = self.max_price * self.table.scale
        self.tests = list(tests)
        if (function := self._function) and max_price < math.inf:
            self.tests.append(lambda subset: function(subset) <= self.max_price)
        self.is_linear = not (self.tests or self._function)
        # To leave room for what a rule demands, only so many other features can be chosen.
        everything = frozenset(range(self.n_features))
        room = [
            Rule(everything - rule.minus, frozenset(), self.max_size + rule.bound)
            for rule in rules
            if not rule.plus and len(everything - rule.minus) > self.max_size + rule.bound
        ]
        self.rules = Rules([*room, *rules], self.n_features)
        # The least that k more features cost.
        self.cheapest = list(accumulate(sorted(self.table.values), initial=0))
        self.repairer = Repairer(self)
        self._uncounted, self._n_counted, self._n_scanned = enumeration.candidates(self), 0, 0

    def price(self, subsets: Subsets) -> Floats:
        batch = self.as_batch(subsets)
        if self._function:
            return np.array(list(map(self._function, batch)), np.float64)
        if not self.is_priced:
            return super().price(batch)
        scale = self.table.scale
        return np.array([total / scale for total in self.table.of_batch(batch)], np.float64)

    def feasible(self, subsets: Subsets) -> Bools:
        batch = self.as_batch(subsets)
        return super().feasible(batch) & self.keep_rules(batch)

    def keep_rules(self, batch: Batch) -> Bools:
        kept = np.ones(len(batch), bool)
        if top_bits := self.rules.all:
            kept[:] = [not total & top_bits for total in self.rules.of_batch(batch)]
        if self.max_units < math.inf:
            kept &= np.array([total <= self.max_units for total in self.table.of_batch(batch)], bool)
        for place in np.flatnonzero(kept).tolist() if self.tests else ():
            kept[place] = self.passes_tests(batch[place])
        return kept

    def passes_tests(self, subset: Subset) -> bool:
        return not (subset or self.n_fixed) or all(test(subset) for test in self.tests)

    def keeps_linear_rules(self, subset: Subset | set[int]) -> bool:
        if not self.min_size <= len(subset) <= self.max_size or self.rules(subset) & self.rules.all:
            return False
        return self.max_units == math.inf or self.table(subset) <= self.max_units

    def count(self, limit: float) -> int:
        if not self.is_constrained:
            return self.n_subsets
        while self._n_counted <= limit and self._n_scanned <= FEWEST_CANDIDATES + CANDIDATES_EACH * limit:
            if not (found := list(islice(self._uncounted, 64))):
                return self._n_counted
            self._n_scanned += len(found)
            self._n_counted += sum(
                one is not None and (not self.tests or self.passes_tests(one)) for one in found
            )
        return self.n_subsets

    def all_subsets(self) -> Iterator[Subset]:
        if not self.is_constrained:
            return super().all_subsets()
        return (one for one in enumeration.candidates(self) if one is not None and self.passes_tests(one))

    def sample(self, rng: Generator, size: int | None = None) -> Subset:
        return self.repair(super().sample(rng, size), rng)

    def sample_evenly(self, rng: Generator) -> Subset:
        return self.repair(super().sample_evenly(rng), rng)

    def borrow(self, subset: Subset, lender: Subset, rng: Generator) -> Subset:
        return self._moved(subset, super().borrow(subset, lender, rng), rng) or self.neighbour(subset, rng)

    def neighbour(self, subset: Subset, rng: Generator) -> Subset:
        for _ in range(REDRAWS):
            moved = self._moved(subset, super().neighbour(subset, rng), rng)
            if moved is not None and moved != subset:
                return moved
        return self.sample(rng)

    def repair(self, subset: Subset, rng: Generator, importances: Floats | None = None) -> Subset:
        if self.keeps_linear_rules(subset) and (not self.tests or self.passes_tests(subset)):
            return subset
        return self.repairer.repair(subset, rng, importances)

    def _moved(self, subset: Subset, moved: Subset, rng: Generator) -> Subset | None:
        """The move, with whatever the linear rules make follow from it; None if that is not feasible."""
        if not self.keeps_linear_rules(moved):
            mended = self.repairer.mend(moved, rng, set(subset).symmetric_difference(moved))
            if mended is None:
                return None
            moved = mended
        return moved if not self.tests or self.passes_tests(moved) else None

    def steps(self, subset: Iterable[int], forward: bool) -> Batch:
        batch = super().steps(subset, forward)
        if not self.is_constrained:
            return batch
        base, rules, chains = batch.base, self.rules, self._chains[forward]
        chosen, final = set(base), rules.upper if forward else rules.lower
        flips = [
            tuple(sorted(chain - chosen if forward else chain & chosen))
            if (chain := chains.get(one[0]))
            else one
            for one in batch.flips
        ]
        batch = Batch(list(dict.fromkeys(flips)), base)
        # No later step could undo these faults.
        kept = np.array([not total & final for total in rules.of_batch(batch)], bool)
        kept &= batch.size_array <= self.max_size if forward else batch.size_array >= self.min_size
        if forward and self.max_units < math.inf:
            totals = zip(self.table.of_batch(batch), batch.sizes, strict=True)
            least = [total + self.cheapest[max(self.min_size - size, 0)] for total, size in totals]
            kept &= np.array([total <= self.max_units for total in least], bool)
        return batch.take(np.flatnonzero(kept).tolist())

    def preferred(self, batch: Batch) -> Batch:
        kept = self.keep_rules(batch)
        if not kept.any():
            base = set(batch.base)
            broken = self.rules.broken(base)
            mending = {one for rule in broken for one in (rule.plus & base) | (rule.minus - base)}
            kept = np.array([not mending.isdisjoint(flips) for flips in batch.flips], bool)
        return batch.take(np.flatnonzero(kept).tolist()) if kept.any() and not kept.all() else batch

    def leads_to_answer(self, subset: Subset, forward: bool) -> bool:
        return self.keeps_linear_rules(subset) or self.repairer.can_complete(subset, forward)

    @cached_property
    def _chains(self) -> tuple[dict[int, set[int]], dict[int, set[int]]]:
        """What must go with a feature when it is dropped, and what must come when it is added."""
        needs: dict[int, set[int]] = {}
        for rule in self.rules.rules:
            if rule.plus and rule.minus:
                needs.setdefault(min(rule.plus), set(rule.plus)).update(rule.minus)
        for middle in needs:
            for chain in needs.values():
                if middle in chain:
                    chain |= needs[middle]
        needed_by: dict[int, set[int]] = {}
        for feature, chain in needs.items():
            for needed in chain:
                needed_by.setdefault(needed, {needed}).add(feature)
        return needed_by, needs
