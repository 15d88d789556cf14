"""Evaluations in the order proposed, stored compactly enough for millions."""

import math
from array import array
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate, chain, islice

import numpy as np

from searchfs._core.batch import Batch, Subset, flip
from searchfs._utils.arrays import Array, Floats, Ints


class Status(IntEnum):
    EXACT = 0
    ESTIMATED = 1
    RACED = 2
    FAILED = 3


class History:
    """A row for each subset. The arrays have spare rows beyond ``len(history)``."""

    def __init__(self, n_features: int, n_folds: int) -> None:
        self._bases: list[Subset] = []
        self._flips = array(np.min_scalar_type(n_features).char)
        self._offsets = array("Q", [0])
        self.sizes = np.zeros(0, np.int32)
        self.status = np.zeros(0, np.int8)
        self.losses: Floats = np.zeros(0)
        self.fold_losses: Floats = np.zeros((0, n_folds))

    def __len__(self) -> int:
        return len(self._bases)

    def subset(self, row: int) -> Subset:
        return flip(self._bases[row], self._flips[self._offsets[row] : self._offsets[row + 1]])

    def append(self, batch: Batch) -> None:
        """Add rows that have no fold scored yet."""
        start, end = len(self), len(self) + len(batch)
        if end > len(self.losses):
            self.resize(end + end // 2 + 64)
        self._bases += [batch.base] * len(batch)
        self._flips.extend(chain.from_iterable(batch.flips))
        self._offsets.extend(islice(accumulate(map(len, batch.flips), initial=self._offsets[-1]), 1, None))
        self.sizes[start:end] = batch.sizes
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

        self.sizes, self.status = resized(self.sizes), resized(self.status)
        self.losses, self.fold_losses = resized(self.losses), resized(self.fold_losses)

    def write(self, rows: Ints, fold_losses: Floats, status: Status) -> Floats:
        """Store what is known of ``rows`` and return their losses; ``status`` goes to the complete ones."""
        self.fold_losses[rows] = fold_losses
        losses: Floats = fold_losses.sum(axis=1) / fold_losses.shape[1]
        self.status[rows] = status
        if not math.isfinite(losses.sum()):
            partial = np.isnan(losses)
            losses[partial] = np.nanmean(fold_losses[partial], axis=1)
            self.status[rows[partial]] = Status.RACED
            self.status[rows[np.isinf(losses)]] = Status.FAILED
        self.losses[rows] = losses
        return losses

    def standard_errors(self, rows: Sequence[int] | Ints) -> Floats:
        """SD over the folds / sqrt(folds); NaN with one split, or with folds missing or failed."""
        fold_losses = self.fold_losses[np.asarray(rows, dtype=np.intp)]
        n_folds = fold_losses.shape[1]
        if n_folds == 1:
            return np.full(len(rows), np.nan)
        with np.errstate(invalid="ignore"):
            errors: Floats = fold_losses.std(axis=1, ddof=1) / math.sqrt(n_folds)
        return errors
