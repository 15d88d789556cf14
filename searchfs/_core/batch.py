"""Subsets, and batches of them that share a base."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import SupportsIndex, overload

import numpy as np

from searchfs._utils.arrays import Ints

Subset = tuple[int, ...]


def flip(base: Subset, flips: Iterable[int]) -> Subset:
    """``base`` without those of ``flips`` that it has, and with the others."""
    return tuple(sorted(set(base).symmetric_difference(flips))) if base else tuple(flips)


class Batch(Sequence[Subset]):
    """Subsets, each written as the sorted positions in which it differs from one ``base``.

    A step of forward or backward selection then takes one number a candidate, and an engine sees what
    the candidates share. Unrelated subsets have an empty base.
    """

    def __init__(self, flips: Sequence[Subset], base: Subset = ()) -> None:
        self.flips = flips
        self.base = base

    def __len__(self) -> int:
        return len(self.flips)

    def __iter__(self) -> Iterator[Subset]:
        return (flip(self.base, flips) for flips in self.flips)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Subset: ...
    @overload
    def __getitem__(self, index: slice) -> "Batch": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Subset | Batch":
        if not isinstance(index, slice):
            return flip(self.base, self._at(int(index)))
        whole = index.indices(len(self)) == (0, len(self), 1)
        return self if whole else self._part(index)

    def _at(self, index: int) -> Subset:
        return self.flips[index]

    def _part(self, part: slice) -> "Batch":
        return Batch(self.flips[part], self.base)

    def take(self, rows: Iterable[int]) -> "Batch":
        return Batch([self.flips[row] for row in rows], self.base)

    @cached_property
    def sizes(self) -> list[int]:
        shared, n_base = set(self.base).intersection, len(self.base)
        if not n_base:
            return list(map(len, self.flips))
        return [n_base + len(flips) - 2 * len(shared(flips)) for flips in self.flips]

    @cached_property
    def size_array(self) -> Ints:
        return np.array(self.sizes, np.intp)

    @cached_property
    def largest(self) -> int:
        return max(self.sizes, default=0)

    @cached_property
    def packed(self) -> tuple[Ints, Ints, Ints]:
        """``base, flips, offsets`` for kernels: subset i flips ``flips[offsets[i]:offsets[i + 1]]``."""
        offsets = np.fromiter(accumulate(map(len, self.flips), initial=0), np.intp, len(self) + 1)
        flips = np.fromiter(chain.from_iterable(self.flips), np.intp, offsets[-1])
        return np.array(self.base, dtype=np.intp), flips, offsets

    @cached_property
    def only_adds(self) -> bool:
        """Whether every subset contains the base."""
        return not self.base or set(self.base).isdisjoint(chain.from_iterable(self.flips))

    def expand(self, members: Sequence[Subset], always: Subset = ()) -> "Batch":
        """The batch with each position replaced by its ``members``, and ``always`` in every subset."""

        def expanded(subset: Subset) -> Subset:
            if len(subset) == 1:
                return members[subset[0]]
            return tuple(sorted(chain.from_iterable(map(members.__getitem__, subset))))

        return Batch(list(map(expanded, self.flips)), tuple(sorted(always + expanded(self.base))))


class Additions(Batch):
    """``base`` with each of the rising ``added`` in turn, at no cost in Python for each of them."""

    only_adds = True

    def __init__(self, added: Ints, base: Subset) -> None:
        self.added, self.base, self.largest = added, base, len(base) + 1

    def __len__(self) -> int:
        return len(self.added)

    def _at(self, index: int) -> Subset:
        return (int(self.added[index]),)

    def _part(self, part: slice) -> Batch:
        return Additions(self.added[part], self.base) if part.step is None else super()._part(part)

    @cached_property
    def flips(self) -> Sequence[Subset]:  # type: ignore[override]
        return list(zip(self.added.tolist()))

    @cached_property
    def sizes(self) -> list[int]:
        return [self.largest] * len(self)

    @cached_property
    def size_array(self) -> Ints:
        return np.full(len(self), self.largest, np.intp)

    @cached_property
    def packed(self) -> tuple[Ints, Ints, Ints]:
        return np.array(self.base, np.intp), self.added, np.arange(len(self) + 1)
