"""Leave-one-out with one engine for all folds, which gives each row's output from the other rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from searchfs._core.batch import Batch
from searchfs._core.objective import Filling, Objective
from searchfs._engines import accelerated
from searchfs._engines.base import Engine
from searchfs._evaluation.left_out import row_losses, scored_rows
from searchfs._evaluation.per_fold import Unsupported
from searchfs._tables.table import Table
from searchfs._utils.arrays import Floats

# A row that stretches a column's scale by more than this is left to its own fold.
MOST_RESCALING = 2.0
CACHED_VALUES = 2**15


def scales_without_each_row(steps: list[Any], table: Table) -> Floats:
    """Rows x columns: how many times larger a scaler's outputs are if it is fitted without that row.

    NaN where that is more than ``MOST_RESCALING``.
    """
    scaler = steps[0]
    is_standard = type(scaler) is StandardScaler and scaler.with_std
    is_min_max = type(scaler) is MinMaxScaler and not scaler.clip
    if (
        len(steps) > 1
        or not (is_standard or is_min_max)
        or not table.is_numeric
        or table.has_single_precision
    ):
        raise Unsupported("the steps are fitted on each fold")
    X, n_rows = np.asarray(table.numbers, np.float64), table.n_rows
    lows, highs = X.min(axis=0), X.max(axis=0)
    varies = lows < highs
    if not (highs - lows > 1e-3 * np.abs(highs) + 1e-12)[varies].all():
        raise Unsupported("a scaler's rounding may show")
    with np.errstate(all="ignore"):
        if is_standard:
            squares = (X - X.mean(axis=0)) ** 2
            factors = (n_rows / (n_rows - 1) * (1 - squares / squares.mean(axis=0) / (n_rows - 1))) ** -0.5
        else:
            second_low, second_high = np.partition(X, [1, -2], axis=0)[[1, -2]]
            spans = np.where(highs == X, second_high, highs) - np.where(lows == X, second_low, lows)
            factors = (highs - lows) / spans
    return np.where(varies, np.where(factors <= MOST_RESCALING, factors, np.nan), 1.0)


class LeaveOneOut(accelerated.EngineLayer):
    """A row whose output is NaN is left to ``inner``, on its own fold."""

    def __init__(self, inner: Objective, engine: Engine) -> None:
        super().__init__(inner, [engine])
        if self.exact and not inner.exact:
            self.exact, self.nearly_exact = False, True
        self._rows = scored_rows(engine.fold.problem.folds)
        self._is_in_order = bool((np.diff(self._rows) > 0).all())
        self._latest: tuple[tuple[object, ...], Floats] = (), np.empty(0)

    def seconds(self, batch: Batch) -> float:
        """A rough cost for one of the batch's subsets on one fold."""
        return super().seconds(batch) / self.n_folds

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        length = max(int(accelerated.PIECE_SECONDS / super().seconds(batch)), 1)
        is_whole = self._is_in_order and folds == range(self.n_folds)
        for start in range(0, len(batch), length):
            piece, block = batch[start : start + length], losses[start : start + length]
            if is_whole and np.isnan(block).all():
                self._score(piece, block)
            elif (missing := np.isnan(block)).any():
                np.copyto(block, self._row_losses(piece).take(self._rows[list(folds)], axis=1), where=missing)
            yield from self._fill_rest(piece, folds, block, start)

    def _row_losses(self, batch: Batch) -> Floats:
        # A race asks for the same finalists on one fold after another.
        if self._latest[0] != (key := (batch.base, *batch.flips)):
            self._latest = key, self._score(batch, np.empty((len(batch), self.n_folds)))
        return self._latest[1]

    def _score(self, batch: Batch, losses: Floats) -> Floats:
        """Fill subsets x rows."""
        scorer, outputs = self._first.fold.scorer, self._first.respond(batch)
        length = max(CACHED_VALUES // self.n_folds, 1)
        for start in range(0, len(batch), length):
            part = slice(start, start + length)
            losses[part] = row_losses(scorer.metric, scorer.truth, outputs[part])
        return losses
