"""Evaluations in the order proposed, stored compactly enough for millions."""

import math
from array import array
from enum import IntEnum
from itertools import accumulate, chain, islice
from typing import Any

import numpy as np

from searchfs._core.batch import Additions, Batch, Subset, flip
from searchfs._utils.arrays import Array, Bools, Floats, Ints

# Up to this many fold losses, the arrays grow in leaps, since to copy them costs more than to reserve them.
RESERVED_CELLS = 2**25


class Status(IntEnum):
    EXACT = 0
    ESTIMATED = 1
    RACED = 2
    FAILED = 3


class History:
    """A row for each subset. The arrays have spare rows beyond ``len(history)``."""

    ARRAYS = ("sizes", "prices", "feasible", "status", "losses", "fold_losses")

    def __init__(self, n_features: int, n_folds: int) -> None:
        self._bases: list[Subset] = []
        self._flips = array(np.min_scalar_type(n_features).char)
        self._offsets = array("Q", [0])
        self.sizes = np.zeros(0, np.int32)
        self.prices: Floats = np.zeros(0)
        self.feasible: Bools = np.zeros(0, bool)
        self.status = np.zeros(0, np.int8)
        self.losses: Floats = np.zeros(0)
        self.fold_losses: Floats = np.zeros((0, n_folds))

    def __len__(self) -> int:
        return len(self._bases)

    def subset(self, row: int) -> Subset:
        return flip(self._bases[row], self._flips[self._offsets[row] : self._offsets[row + 1]])

    def append(self, batch: Batch, prices: Floats, feasible: Bools) -> None:
        """Add rows that have no fold scored yet."""
        start, end = len(self), len(self) + len(batch)
        if end > len(self.losses):
            self.resize(max(end + end // 2, min(16 * end, RESERVED_CELLS // self.fold_losses.shape[1])) + 64)
        self._bases += [batch.base] * len(batch)
        if isinstance(batch, Additions):
            self._flips.frombytes(batch.added.astype(self._flips.typecode).tobytes())
            self._offsets.frombytes((batch.packed[2][1:] + self._offsets[-1]).astype(np.uint64).tobytes())
        else:
            self._flips.extend(chain.from_iterable(batch.flips))
            self._offsets.extend(
                islice(accumulate(map(len, batch.flips), initial=self._offsets[-1]), 1, None)
            )
        self.sizes[start:end], self.prices[start:end] = batch.size_array, prices
        self.feasible[start:end] = feasible
        self.status[start:end] = Status.RACED
        self.losses[start:end] = self.fold_losses[start:end] = np.nan

    def truncate(self, n_rows: int) -> None:
        del self._bases[n_rows:], self._flips[self._offsets[n_rows] :], self._offsets[n_rows + 1 :]

    def resize(self, capacity: int) -> None:
        def resized(values: Array) -> Array:
            if capacity <= len(values):
                return values[:capacity]
            # Spare rows take no memory until they are written.
            larger = np.zeros((capacity, *values.shape[1:]), values.dtype)
            larger[: len(self)] = values[: len(self)]
            return larger

        for name in self.ARRAYS:
            setattr(self, name, resized(getattr(self, name)))

    def write(self, rows: Ints | slice, fold_losses: Floats, status: Status) -> Floats:
        """Store what is known of ``rows`` and return their losses; ``status`` goes to the complete ones."""
        self.fold_losses[rows] = fold_losses
        losses: Floats = fold_losses.sum(axis=1) / fold_losses.shape[1]
        self.status[rows] = status
        if not math.isfinite(losses.sum()):
            partial = np.isnan(losses)
            losses[partial] = np.nanmean(fold_losses[partial], axis=1)
            self.status[rows] = np.where(
                np.isinf(losses), Status.FAILED, np.where(partial, Status.RACED, status)
            )
        self.losses[rows] = losses
        return losses

    def to_dict(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name)[: len(self)] for name in self.ARRAYS}
        return {"bases": self._bases, "flips": self._flips, "offsets": self._offsets, **arrays}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "History":
        history = cls(0, 0)
        history._bases, history._flips, history._offsets = stored["bases"], stored["flips"], stored["offsets"]
        vars(history).update({name: stored[name] for name in cls.ARRAYS})
        return history
