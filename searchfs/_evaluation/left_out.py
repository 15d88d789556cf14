"""The folds of leave-one-out, which as a list would take memory and time in the square of the rows."""

from collections.abc import Sequence
from typing import overload

import numpy as np

from searchfs._metrics import batched as metrics
from searchfs._metrics.losses import Metric
from searchfs._utils.arrays import Array, Floats, Ints

Split = tuple[Ints, Ints]
# On a fold of one row, these give a function of what they would average.
ROW_WISE_FORMS = (
    metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.mean_absolute_error,
    metrics.accuracy, metrics.error_rate, metrics.log_loss, metrics.brier_score,
)  # fmt: skip


class LeftOut(Sequence[Split]):
    """Fold ``i`` scores ``rows[i]`` and trains on all the others, in order. Every row has one fold."""

    def __init__(self, rows: Ints) -> None:
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, index: int) -> Split: ...
    @overload
    def __getitem__(self, index: slice) -> list[Split]: ...
    def __getitem__(self, index: int | slice) -> Split | list[Split]:
        if isinstance(index, slice):
            return [self[fold] for fold in range(len(self))[index]]
        row, train = self.rows[index], np.arange(len(self) - 1)
        train[row:] += 1
        return train, np.array([row])

    def __repr__(self) -> str:
        return f"<{len(self):,} folds that each leave one row out>"


def compacted(folds: list[Split], n_rows: int) -> Sequence[Split]:
    """The same folds, as ``LeftOut`` if that is what they are."""
    if len(folds) != n_rows or any(len(test) != 1 for _, test in folds):
        return folds
    left_out = LeftOut(scored_rows(folds))
    is_same = all(np.array_equal(own[0], other[0]) for own, other in zip(folds, left_out, strict=True))
    return left_out if is_same and len(np.unique(left_out.rows)) == n_rows else folds


def scored_rows(folds: Sequence[Split]) -> Ints:
    """Those of each fold in turn."""
    return folds.rows if isinstance(folds, LeftOut) else np.concatenate([test for _, test in folds])


class _EachRow(metrics.Truth):
    def mean(self, values: Array) -> Floats:
        return np.asarray(values, np.float64)


def row_losses(metric: Metric, truth: metrics.Truth, outputs: Array) -> Floats:
    """Models x rows, by one of ``ROW_WISE_FORMS``. NaN where the output is."""
    assert metric.form is not None
    losses = metric.form(_EachRow(truth.y, truth.weights, truth.n_classes), outputs)
    if metric.form in (metrics.accuracy, metrics.error_rate):
        losses[np.isnan(outputs)] = np.nan
    return losses if metric.sign == 1 else -losses
