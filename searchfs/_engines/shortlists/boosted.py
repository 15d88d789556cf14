"""Screens that see what trees see: a few rounds of least-squares boosting, on the target or its classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold
from searchfs._engines.boosting.binning import Binned
from searchfs._engines.boosting.booster import Booster, bin_for_screening, few_rounds
from searchfs._engines.shortlists.least_squares import LeastSquaresScreen
from searchfs._utils.arrays import Array, Floats

WHOLE_ROUNDS, RESIDUAL_ROUNDS = 12, 3
ROWS_FOR_A_LEAF_ROW, SMALLEST_LEAF, LARGEST_LEAF = 12, 3, 20
# The most bin numbers in the shuffled copies of the scored rows that go through one fit.
MOST_SHUFFLED_CODES = 2**23


class CoarseBooster(LeastSquaresScreen):
    """Boosts each subset from the start."""

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self.binned = bin_for_screening(fold)
        self._whole = self.booster(self.binned, self.targets, WHOLE_ROUNDS)

    def booster(self, binned: Binned, targets: Floats, n_rounds: int) -> Booster:
        min_leaf = min(max(binned.n_train // ROWS_FOR_A_LEAF_ROW, SMALLEST_LEAF), LARGEST_LEAF)
        return few_rounds(binned, targets, self.weights, n_rounds=n_rounds, min_leaf=min_leaf)

    def scores_at(self, columns: Subset, codes: Array) -> Floats:
        """Of the booster on ``columns``, for the rows of ``codes``, which is those columns x rows."""
        if not columns:
            return np.zeros((codes.shape[1], self.targets.shape[1]))
        binned, places = self.binned, list(columns)
        own = replace(
            binned,
            codes=np.hstack([binned.codes[places, : binned.n_train], codes]),
            columns=binned.columns[places],
            n_scored=codes.shape[1],
        )
        scores: Floats = replace(self._whole, binned=own).scores(Batch([tuple(range(len(columns)))]))[0]
        return scores

    def seconds(self, batch: Batch, size: int) -> float:
        return self._whole.seconds(size)

    def respond(self, batch: Batch) -> Array:
        return self.outputs(self._whole.scores(batch))


class _OfSteps(Engine):
    """For batches whose subsets are each a step from their base, which is fitted once."""

    name = "shortlist"
    exact = False

    def __init__(self, coarse: CoarseBooster) -> None:
        self._coarse, self.fold, self.response = coarse, coarse.fold, coarse.response


class ResidualBooster(_OfSteps):
    """Boosts what the base leaves unexplained. It keeps the base's columns, or it would miss interactions."""

    def __init__(self, coarse: CoarseBooster) -> None:
        super().__init__(coarse)
        self._latest = self._fit(())

    def seconds(self, batch: Batch, size: int) -> float:
        return self._latest[1].seconds(size)

    def respond(self, batch: Batch) -> Array:
        if (latest := self._latest)[0] != batch.base:
            latest = self._latest = self._fit(batch.base)
        return self._coarse.outputs(latest[1].scores(batch) + latest[2])

    def _fit(self, base: Subset) -> tuple[Subset, Booster, Floats]:
        coarse, binned = self._coarse, self._coarse.binned
        fitted, scored = np.split(coarse.scores_at(base, binned.codes[list(base)]), [binned.n_train])
        return base, coarse.booster(binned, coarse.targets - fitted, RESIDUAL_ROUNDS), scored


class ShuffledBooster(_OfSteps):
    """Permutation importance: the base's booster, on scored rows with the dropped columns shuffled."""

    # Each piece fits the base again.
    piece_scale = 10

    def seconds(self, batch: Batch, size: int) -> float:
        share = 1 / max(len(batch), 1) + 0.2 * self.fold.n_test / self.fold.n_train
        return share * self._coarse.seconds(batch, size)

    def respond(self, batch: Batch) -> Array:
        binned, base = self._coarse.binned, batch.base
        intact = binned.codes[list(base), binned.n_train :]
        shuffled = intact[:, np.random.default_rng(0).permutation(binned.n_scored)]
        length, scores = max(MOST_SHUFFLED_CODES // max(intact.size, 1), 1), []
        for start in range(0, len(batch), length):
            masks = [np.isin(base, flips)[:, np.newaxis] for flips in batch.flips[start : start + length]]
            codes = np.hstack([np.where(mask, shuffled, intact) for mask in masks])
            scores.append(self._coarse.scores_at(base, codes))
        return self._coarse.outputs(np.concatenate(scores).reshape(len(batch), binned.n_scored, -1))
