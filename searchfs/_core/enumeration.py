"""Going through more subsets than could be listed, and nominating the few worth keeping."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, combinations, islice

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.front import Front
from searchfs._core.objective import Sweep
from searchfs._core.space import Space, count_subsets
from searchfs._utils.arrays import Array

BATCH, BLOCK = 2**12, 2**16
_PLACES = np.arange(BLOCK)


def batches_by_size(space: Space) -> Iterator[Batch]:
    """Every allowed subset, the smallest first."""
    sizes = range(space.min_size, space.max_size + 1)
    subsets = chain.from_iterable(combinations(range(space.n_features), size) for size in sizes)
    while flips := list(islice(subsets, BATCH)):
        yield Batch(flips)


def swept(space: Space, sweep: Sweep) -> Iterator[tuple[int, Batch]]:
    """For each block of subsets, how many it had and those that set a record.

    ``sweep(base, candidates, low, high)`` scores ``base`` with every ``low`` to ``high`` of the
    candidates, in dictionary order: (), (0,), (0, 1), (1,).
    """
    front = Front(space.n_features)
    columns = [column for (column,) in space.members]
    pending: list[tuple[Subset, int]] = [((), 0)]
    while pending:
        prefix, start = pending.pop()
        n_left = space.n_features - start
        low, high = max(space.min_size - len(prefix), 0), min(space.max_size - len(prefix), n_left)
        count = count_subsets(n_left, low, high)
        if count > BLOCK:
            pending += [(prefix, start + 1), ((*prefix, start), start + 1)]
        elif count:
            losses = sweep(space.columns(prefix), tuple(columns[start:]), low, high)
            sizes = _sizes_in_order(n_left, low, high) + len(prefix)
            places = front.offer(_PLACES, sizes, sizes, losses)
            tails = (_subset_at(place, start, space.n_features, low, high) for place in places)
            yield count, Batch(sorted((prefix + tail for tail in tails), key=len))


@lru_cache(maxsize=512)
def _sizes_in_order(n_left: int, low: int, high: int) -> Array:
    if high <= 1:
        return np.array([0] * (low == 0) + [1] * (n_left * high), np.int16)
    parts = [np.zeros(int(low == 0), np.int16)]
    for rest in reversed(range(max(low - 1, 0), n_left)):
        parts.append(_sizes_in_order(rest, max(low - 1, 0), min(high - 1, rest)) + 1)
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
