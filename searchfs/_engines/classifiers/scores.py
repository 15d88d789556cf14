"""What the engines of classifiers with a score for each class have in common."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch
from searchfs._engines.base import Engine, Fold
from searchfs._engines.classifiers.scores_kernels import best_classes
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.fold_scorer import FoldScorer
from searchfs._metrics.losses import DECISION, PREDICT
from searchfs._utils.arrays import Array, Floats

# So many values at a time stay in the cache.
BLOCK_VALUES = 2**16
# Measured, for one score of one row: from the score to the metric.
SCORING_SECONDS = 5e-9
# A block's rows are a whole number of vector loops. The log loss multiplies a factor of up to 2 for each.
LANES, LONGEST_BLOCK = 32, 512


class ScoringEngine(Engine):
    """Subclasses give the scores whose softmax is the probability of each class.

    Attributes
    ----------
    doubt : float
        Rounding may decide between two classes whose scores are closer than this.
    """

    doubt: ClassVar[float] = 1e-8

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        if fold.n_classes < 2:
            raise Unsupported("y has only one class")
        # For a linear model.
        self.n_scores = 1 if fold.n_classes == 2 else fold.n_classes

    def scores(self, batch: Batch) -> Floats:
        """Subsets x classes x scored rows, or with one score for the log odds of two classes.

        A subset whose first value is NaN is refitted.
        """
        raise NotImplementedError

    def probabilities(self, scores: Floats) -> Floats:
        """Subsets x classes x rows. ``scores`` may be overwritten."""
        if scores.shape[1] > 1:
            scores -= scores.max(axis=1, keepdims=True)
            np.exp(scores, out=scores)
            scores /= scores.sum(axis=1, keepdims=True)
            return scores
        both = np.empty((len(scores), 2, scores.shape[2]))
        np.divide(1, 1 + np.exp(-scores[:, 0]), out=both[:, 1])
        np.subtract(1, both[:, 1], out=both[:, 0])
        return both

    def respond(self, batch: Batch) -> Array:
        return self._outputs(self.scores(batch))

    def losses(self, batch: Batch) -> Floats:
        return self.losses_of_scores(self.scores(batch), self.fold.scorer)

    def losses_of_scores(self, scores: Floats, scorer: FoldScorer) -> Floats:
        parts = (scores[part] for part in cuts(len(scores), scores[0].size))
        return np.concatenate([scorer.of_outputs(self._outputs(part), self.response) for part in parts])

    def _outputs(self, scores: Floats) -> Array:
        if self.response == PREDICT:
            labels = np.empty((len(scores), scores.shape[2]))
            best_classes(scores, self.doubt, labels)
            return labels
        if self.response == DECISION:
            return scores[:, 0] if scores.shape[1] == 1 else scores.transpose(0, 2, 1)
        with np.errstate(over="ignore", under="ignore"):
            return self.probabilities(scores).transpose(0, 2, 1)


def cuts(n_rows: int, width: int, least: int = 1) -> Iterator[slice]:
    """Slices of rows that are small enough for the cache, and of at least ``least`` rows."""
    length = max(BLOCK_VALUES // width, least)
    return (slice(start, min(start + length, n_rows)) for start in range(0, n_rows, length))


def row_blocks(n_rows: int) -> tuple[int, int]:
    """How many equal blocks hold so many rows, and the length of each, with padding."""
    n_blocks = math.ceil(n_rows / LONGEST_BLOCK)
    return n_blocks, LANES * math.ceil(n_rows / n_blocks / LANES)


def aligned_zeros(*shape: int, dtype: Any = np.float64) -> Array:
    """Starts on a cache line, since vector loads that straddle two take twice as long."""
    room = np.zeros(math.prod(shape) + 15, dtype)
    start = -room.ctypes.data % 64 // room.itemsize
    return room[start : start + len(room) - 15].reshape(shape)


def by_column(fold: Fold, scored: bool, length: int | None = None) -> Floats:
    """Columns x rows, with a last column for the intercept, padded with zeros to ``length`` rows."""
    read, n_rows = (fold.read_test, fold.n_test) if scored else (fold.read_train, fold.n_train)
    table = aligned_zeros(fold.n_columns + 1, length or n_rows)
    for part in cuts(n_rows, fold.n_columns, least=64):
        table[:-1, part] = read(part).T
    table[-1, :n_rows] = 1
    return table
