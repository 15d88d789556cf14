"""The subsets that a strategy may propose, and the moves between them."""

import math
import operator
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, combinations

import numpy as np
from numpy.random import Generator

from searchfs._core.batch import Additions, Batch, Subset
from searchfs._utils.arrays import Bools, Floats

# Random subsets start no wider than this above the lower bound. Wider ones are slow, so the loss must
# lead there.
WIDEST_START = 150

Subsets = Iterable[Iterable[int]]


def count_subsets(n_features: int, low: int, high: int) -> int:
    """How many subsets have from ``low`` to ``high`` features."""
    low = max(low, 0)
    if low <= 1 and high >= n_features:
        return (1 << n_features) - low
    total, term = 0, math.comb(n_features, low)
    for size in range(low, min(high, n_features) + 1):
        total += term
        term = term * (n_features - size) // (size + 1)
    return total


class Space:
    """The free features, numbered ``range(n_features)``, and which subsets of them may be answers.

    Attributes
    ----------
    n_features : int
    members : list of tuples
        The positions in the table of each feature's columns.
    min_size, max_size : int
        Bounds on ``len(subset)``, already shifted by the fixed features.
    relevance : array or None
        From 0 to 1 for each feature. Half of all random picks favour the relevant ones.
    is_priced : bool
        Whether ``price`` is anything but the size.
    max_price : float
    is_constrained : bool
        Whether ``feasible`` asks for more than the size bounds. The random moves keep to all that it asks.
    """

    max_price, is_constrained = math.inf, False
    # Whether prices and rules, if any, are sums over the features.
    is_linear = True

    def __init__(
        self,
        members: Sequence[Subset],
        min_size: int,
        max_size: int,
        fixed: Sequence[Subset] = (),
        relevance: Floats | None = None,
        is_priced: bool = False,
    ) -> None:
        self.members, self.is_priced = members, is_priced
        self.n_features = len(members)
        self.min_size, self.max_size = min_size, max_size
        self.fixed, self.n_fixed = fixed, len(fixed)
        self.fixed_columns: Subset = tuple(sorted(column for feature in fixed for column in feature))
        self.relevance = relevance
        self._singles = list(zip(range(self.n_features)))
        self._is_plain = not fixed and list(members) == self._singles

    @cached_property
    def n_subsets(self) -> int:
        """How many subsets the size bounds allow."""
        return count_subsets(self.n_features, self.min_size, self.max_size)

    def count(self, limit: float) -> int:
        """How many subsets are feasible, if that is at most ``limit``; else no fewer than that."""
        return self.n_subsets

    def all_subsets(self) -> Iterator[Subset]:
        """Every feasible subset, the smallest first."""
        sizes = range(self.min_size, self.max_size + 1)
        return chain.from_iterable(combinations(range(self.n_features), size) for size in sizes)

    def price(self, subsets: Subsets) -> Floats:
        """The second objective of each subset, beside its loss: by default its size."""
        return self.as_batch(subsets).size_array.astype(np.float64)

    def feasible(self, subsets: Subsets) -> Bools:
        """Whether each subset may be an answer."""
        sizes = self.as_batch(subsets).size_array
        return (sizes >= self.min_size) & (sizes <= self.max_size)

    def keep_rules(self, batch: Batch) -> Bools:
        """``feasible``, but for the size bounds."""
        return np.ones(len(batch), bool)

    def preferred(self, batch: Batch) -> Batch:
        """Those that keep the rules; else those that mend a rule which their base breaks; else all."""
        return batch

    def as_batch(self, subsets: Subsets) -> Batch:
        return subsets if isinstance(subsets, Batch) else Batch(list(map(self.checked, subsets)))

    def to_columns(self, batch: Batch) -> Batch:
        """The same subsets as columns of the table, the fixed ones included."""
        return batch if self._is_plain else batch.expand(self.members, self.fixed_columns)

    def columns(self, subset: Subset) -> Subset:
        return self.to_columns(Batch([subset]))[0]

    def checked(self, positions: Iterable[int]) -> Subset:
        """``positions`` as a subset, or an error that says why they are none."""
        try:
            given = positions.tolist() if isinstance(positions, np.ndarray) else tuple(positions)
            kinds = set(map(type, given))
            is_mask = bool in kinds or np.bool_ in kinds
            subset = sorted(given if kinds == {int} or is_mask else map(operator.index, given))
        except TypeError:
            raise TypeError(f"A subset takes whole-number positions; got {positions!r}.") from None
        if is_mask or len(set(subset)) < len(subset):
            raise ValueError(
                f"A subset takes distinct positions; got {positions!r}. For masks, call run.evaluate_masks."
            )
        if subset and not 0 <= subset[0] <= subset[-1] < self.n_features:
            raise ValueError(f"A subset takes positions from 0 to {self.n_features - 1}; got {positions!r}.")
        return tuple(subset)

    def additions(self, subset: Iterable[int]) -> Batch:
        """``subset`` with each absent feature added, in feature order."""
        base, is_absent = self.checked(subset), np.ones(self.n_features, bool)
        is_absent[list(base)] = False
        return Additions(is_absent.nonzero()[0], base)

    def removals(self, subset: Iterable[int]) -> Batch:
        """``subset`` with each of its features dropped, in feature order."""
        base = self.checked(subset)
        return Batch([self._singles[feature] for feature in base], base)

    def steps(self, subset: Iterable[int], forward: bool) -> Batch:
        """``additions`` or ``removals`` for a walk, each with what the rules add to it, if they allow it."""
        return self.additions(subset) if forward else self.removals(subset)

    def leads_to_answer(self, subset: Subset, forward: bool) -> bool:
        """Whether a walk that only adds, or only drops, can still meet the built-in rules from here."""
        return True

    def sample(self, rng: Generator, size: int | None = None) -> Subset:
        """A random subset of ``size``, or of an allowed size that is more often small than large."""
        if size is None:
            n_sizes = min(self.max_size - self.min_size, WIDEST_START) + 1
            size = self.min_size + int((n_sizes + 1) ** rng.random()) - 1
        return self.resize((), size, rng)

    def sample_evenly(self, rng: Generator) -> Subset:
        """A random subset of any allowed size with equal chance, however large."""
        size = rng.integers(self.min_size, self.max_size + 1)
        return tuple(sorted(rng.choice(self.n_features, size, replace=False).tolist()))

    def neighbour(self, subset: Subset, rng: Generator) -> Subset:
        """``subset`` after one add, drop or swap within the bounds. Adds and drops are equally likely."""
        size = len(subset)
        if not self.min_size <= size <= self.max_size:
            return self.repair(subset, rng)
        moves = [(True, False)] * (size < self.max_size) + [(False, True)] * (size > self.min_size)
        moves += [(True, True)] * (0 < size < self.n_features)
        if not moves:
            return subset
        adds, drops = moves[int(rng.random() * len(moves))]
        features = list(subset)
        if drops:
            del features[self._place_to_drop(features, rng)]
        if adds:
            added = self._feature_to_add(subset, rng)
            features.insert(bisect(features, added), added)
        return tuple(features)

    def crossover(self, first: Subset, second: Subset, rng: Generator) -> Subset:
        """What the parents share, and each feature of only one of them by a fair coin."""
        shared = set(first).intersection(second)
        differing = sorted(set(first).symmetric_difference(second))
        coins = rng.random(len(differing)).tolist()
        shared.update([feature for feature, coin in zip(differing, coins, strict=True) if coin < 0.5])
        return self.repair(tuple(sorted(shared)), rng)

    def borrow(self, subset: Subset, lender: Subset, rng: Generator) -> Subset:
        """``subset`` with one more of the lender's features, half the time in place of one of its own."""
        offered = sorted(set(lender).difference(subset))
        if not offered:
            return self.neighbour(subset, rng)
        features = list(subset)
        if features and (len(features) >= self.max_size or rng.random() < 0.5):
            del features[int(rng.random() * len(features))]
        return tuple(sorted([*features, offered[int(rng.random() * len(offered))]]))

    def repair(self, subset: Subset, rng: Generator, importances: Floats | None = None) -> Subset:
        """A feasible subset near ``subset``. Under rules, ``importances`` say which features to favour."""
        size = len(subset)
        if self.min_size <= size <= self.max_size:
            return subset
        return self.resize(subset, self.min_size if size < self.min_size else self.max_size, rng)

    def resize(self, subset: Subset, size: int, rng: Generator) -> Subset:
        """``subset`` with random features added or dropped until it has ``size``."""
        if not 0 <= size <= self.n_features:
            raise ValueError(f"size takes a number from 0 to {self.n_features}; got {size!r}.")
        features = list(subset)
        while len(features) > size:
            del features[self._place_to_drop(features, rng)]
        chosen = set(features)
        while len(chosen) < size:
            chosen.add(self._feature_to_add(chosen, rng))
        return tuple(sorted(chosen))

    @cached_property
    def ranking(self) -> list[int]:
        """The features by falling relevance; in their own order without one."""
        if self.relevance is None:
            return list(range(self.n_features))
        ranking: list[int] = np.argsort(-self.relevance, kind="stable").tolist()
        return ranking

    def _feature_to_add(self, present: Subset | set[int], rng: Generator) -> int:
        while True:
            if self.relevance is not None and rng.random() < 0.5:
                # The chance falls as one over the rank, whatever the scores' unit.
                feature = self.ranking[int((self.n_features + 1) ** rng.random()) - 1]
            else:
                feature = int(rng.random() * self.n_features)
            if feature not in present:
                return feature

    def _place_to_drop(self, features: list[int], rng: Generator) -> int:
        place = int(rng.random() * len(features))
        if self.relevance is not None and rng.random() < 0.5:
            rival = int(rng.random() * len(features))
            if self.relevance[features[rival]] < self.relevance[features[place]]:
                return rival
        return place
