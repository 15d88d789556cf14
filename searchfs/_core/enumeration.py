"""Going through more subsets than could be listed, and nominating the few worth keeping."""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, repeat
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.front import Front
from searchfs._core.objective import Sweep
from searchfs._core.space import Space, count_subsets
from searchfs._utils.arrays import Array

BATCH, BLOCK = 2**12, 2**16
# So many refused extensions of a subset take as long as one candidate.
REFUSALS_EACH = 16
_PLACES = np.arange(BLOCK)
# Up to this size, a sweep is quicker than branch and bound.
LARGEST_SWEPT_SIZE = 4


def pruning_seconds(space: Space) -> float:
    """On ordinary tables, branch and bound scores about as many subsets as have an eighth of the features."""
    n_features = space.n_features
    depth = min(round(n_features / 8), space.max_size - 1, (n_features - space.min_size) // 2)
    return 3e-7 * count_subsets(n_features, 0, depth)


def batches_by_size(space: Space) -> Iterator[Batch]:
    subsets = space.all_subsets()
    while flips := list(islice(subsets, BATCH)):
        yield Batch(flips)


def candidates(space: Any) -> Iterator[Subset | None]:
    """The subsets of a ``ConstrainedSpace`` that keep its linear rules, the smallest first.

    Work that finds none gives None in proportion, so that a caller can bound it.
    """
    rules, prices, n_features = space.rules, space.table.values, space.n_features
    values, relief, top_bits = rules.values, rules.relief, rules.all
    # The least that k features cost, over the price of the fixed ones.
    budget, cheapest = space.max_units - space.table.constant, space.cheapest
    for size in range(space.min_size, min(space.max_size, rules.largest_size()) + 1):
        pending: list[tuple[Subset, int, int, int]] = (
            [((), 0, rules.constant, 0)] if cheapest[size] <= budget else []
        )
        while pending:
            prefix, start, total, spent = pending.pop()
            if not (n_more := size - len(prefix)):
                yield None if total & top_bits else prefix
                continue
            left = budget - spent - cheapest[n_more - 1]
            extensions = range(n_features - n_more, start - 1, -1)
            kept = [
                ((*prefix, one), one + 1, total + values[one], spent + prices[one])
                for one in extensions
                if prices[one] <= left and not (total + values[one] + relief[one + 1]) & top_bits
            ]
            pending += kept
            yield from repeat(None, 1 + (len(extensions) - len(kept)) // REFUSALS_EACH)


def swept(space: Any, sweep: Sweep) -> Iterator[tuple[int, Batch]]:
    """For each block of subsets, how many feasible ones it had and those that set a record.

    ``sweep(base, candidates, low, high)`` scores ``base`` with every ``low`` to ``high`` of the
    candidates, in dictionary order: (), (0,), (0, 1), (1,).
    """
    n_features, front = space.n_features, Front(space.n_features, space.is_priced)
    columns = [column for (column,) in space.members]
    sizes = prices = _Sums(np.ones(n_features, np.int16))
    limits: list[tuple[_Sums, float]] = []
    if space.is_priced:
        prices = _Sums(np.array([value / space.table.scale for value in space.table.values]))
        limits += [(prices, space.max_price - space.table.constant / space.table.scale)]
    for rule in space.rules.rules if space.is_constrained else ():
        terms = [(one in rule.plus) - (one in rule.minus) for one in range(n_features)]
        limits.append((_Sums(np.array(terms, np.int16)), rule.bound))
    pending: list[tuple[Subset, int]] = [((), 0)]
    while pending:
        prefix, start = pending.pop()
        n_left = n_features - start
        low, high = max(space.min_size - len(prefix), 0), min(space.max_size - len(prefix), n_left)
        block, count = (prefix, n_left, low, high), count_subsets(n_left, low, high)
        if count > BLOCK:
            pending += [(prefix, start + 1), ((*prefix, start), start + 1)]
            continue
        kept = [sums.of(*block) <= bound for sums, bound in limits if count and bound < math.inf]
        if kept:
            count = int(np.count_nonzero(feasible := np.logical_and.reduce(kept)))
        if count:
            losses = sweep(space.columns(prefix), tuple(columns[start:]), low, high)
            losses = np.where(feasible, losses, np.inf) if kept else losses
            places = front.offer(_PLACES, sizes.of(*block), prices.of(*block), losses)
            tails = (_subset_at(place, start, n_features, low, high) for place in places)
            yield count, Batch(sorted((prefix + tail for tail in tails), key=len))


class _Sums:
    """Sums of a value for each feature, over the subsets of a block in their order."""

    def __init__(self, values: Array) -> None:
        self._values = values
        self._tails = lru_cache(maxsize=512)(self._of_last)

    def of(self, prefix: Subset, n_left: int, low: int, high: int) -> Array:
        sums: Array = self._tails(n_left, low, high) + self._values[list(prefix)].sum(
            dtype=self._values.dtype
        )
        return sums

    def _of_last(self, n_left: int, low: int, high: int) -> Array:
        values = self._values[len(self._values) - n_left :]
        parts = [np.zeros(int(low == 0), values.dtype)]
        if high <= 1:
            return np.concatenate([*parts, values[: n_left * high]])
        for rest in reversed(range(max(low - 1, 0), n_left)):
            parts.append(self._tails(rest, max(low - 1, 0), min(high - 1, rest)) + values[-1 - rest])
        return np.concatenate(parts)


def _subset_at(place: int, start: int, end: int, low: int, high: int) -> Subset:
    subset: list[int] = []
    feature = start
    while low > len(subset) or place:
        place -= low <= len(subset)
        while place >= (
            below := count_subsets(end - feature - 1, low - len(subset) - 1, high - len(subset) - 1)
        ):
            place -= below
            feature += 1
        subset.append(feature)
        feature += 1
    return tuple(subset)
