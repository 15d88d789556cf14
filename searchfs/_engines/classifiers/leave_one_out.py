"""Leave-one-out for naive Bayes and LDA: each row is taken out of its class's moments in closed form.

A row that leaves too little behind for that to be precise gets NaN, and so its own fold.
"""

from typing import Any

import numpy as np

from searchfs._core.batch import Batch
from searchfs._engines.base import Fold
from searchfs._engines.classifiers.bayes import NaiveBayes
from searchfs._engines.classifiers.bayes_kernels import LEAST_SPREAD
from searchfs._engines.classifiers.discriminant import Discriminant
from searchfs._engines.classifiers.discriminant_kernels import LARGEST_TERMS
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Bools, Floats, Ints

# Of a variance without a row, as a share of that with it.
LEAST_LEFT = 1e-6
# A direction of less variance than this comes from exactly collinear columns.
NO_VARIANCE = 1e-13


class _Classes:
    """Arrays are classes x rows.

    Attributes
    ----------
    stretches : array
        How many times further a row is from each class's mean once it is left out.
    """

    def __init__(self, model: Any, fold: Fold) -> None:
        self.counts = np.bincount(fold.y_train)[:, np.newaxis]
        if fold.weights is not None or self.counts.min() < 3:
            raise Unsupported("the rows have weights, or a class has next to none")
        self.is_own = fold.y_train == np.arange(fold.n_classes)[:, np.newaxis]
        self.left = self.counts - self.is_own
        self.stretches = self.counts / self.left
        priors = self.left / (fold.n_train - 1) if model.priors is None else np.c_[model.priors]
        self.log_priors = np.log(np.broadcast_to(priors, self.left.shape))


class NaiveBayesLeaveOneOut(NaiveBayes):
    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self._classes, n_rows = _Classes(model, fold), fold.n_train
        squares = (self._tables[0][:-1] - self._tables[0][:-1].mean(axis=1, keepdims=True)) ** 2
        whole = squares.sum(axis=1, keepdims=True)
        left = whole - squares * n_rows / (n_rows - 1)
        # To stretch a column is to lessen its smoothing.
        self._scales = np.ones((fold.n_columns, 1)) if fold.rescaling is None else fold.rescaling.T**2
        variances = np.where(left >= LEAST_LEFT * whole, left, np.nan) * self._scales / (n_rows - 1)
        self._smoothing = float(model.var_smoothing) * variances

    def seconds(self, batch: Batch, size: int) -> float:
        return self.fold.n_classes * (2e-5 + 5e-9 * (size + 2) * self.fold.n_test)

    def scores(self, batch: Batch) -> Floats:
        return np.array([self._log_likelihoods(np.array(columns)) for columns in batch])

    def _log_likelihoods(self, columns: Ints) -> Floats:
        (scored, means, variances), classes = self._tables, self._classes
        epsilons = self._smoothing[columns].max(axis=0) / self._scales[columns]
        scores: Floats = classes.log_priors.copy()
        for label, stretch in enumerate(classes.stretches):
            mean, variance = means[label, columns, np.newaxis], variances[label, columns, np.newaxis]
            squares = (scored[columns] - mean) ** 2
            spreads = (
                stretch * (variance - squares * (classes.is_own[label] / classes.left[label])) + epsilons
            )
            spreads[spreads <= LEAST_LEFT * variance + (LEAST_SPREAD * mean) ** 2] = np.nan
            scores[label] -= (stretch**2 * (squares / spreads).sum(axis=0) + np.log(spreads).sum(axis=0)) / 2
        scores[:, np.isnan(scores).any(axis=0)] = np.nan
        return scores


class DiscriminantLeaveOneOut(Discriminant):
    """A scaler in front changes none of its scores."""

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self._classes = _Classes(model, fold)
        self._stretches = self._classes.stretches.max(axis=0)
        self._own_residuals = self._model[3][:-1, 0] - self._gaps[fold.y_train].T

    def seconds(self, batch: Batch, size: int) -> float:
        return 6e-5 + 3e-8 * size**2 + self.fold.n_test * (1e-8 * self.fold.n_classes + 1e-10 * size**2)

    def scores(self, batch: Batch) -> Floats:
        scores = np.array([self._log_likelihoods(np.array(columns)) for columns in batch])
        return np.diff(scores, axis=1) if self.n_scores == 1 else scores

    def _log_likelihoods(self, columns: Ints) -> Floats:
        """By the Sherman-Morrison formula, on rows that are whitened by the scatter of them all."""
        classes, y, residuals = self._classes, self.fold.y_train, self._own_residuals[columns]
        declined = np.full(classes.left.shape, np.nan)
        if len(columns) > self._highest_rank or np.isnan(residuals[:, 0]).any():
            return declined
        variances, directions = np.linalg.eigh(residuals @ residuals.T / self._degrees)
        kept, gaps = variances > NO_VARIANCE, self._gaps[:, columns] @ directions
        if not kept.any() or (np.abs(gaps[:, ~kept]) > 1e-9).any():
            return declined
        units = np.sqrt(variances[kept] * self._degrees)
        gaps, rows = gaps[:, kept] / units, (directions[:, kept] / units).T @ residuals
        lengths, along = np.einsum("ij,ij->j", rows, rows), gaps @ rows
        least = max(2 * self._cutoff, LEAST_LEFT, self._model[2][columns].max() / LARGEST_TERMS)
        room = 1 - self._stretches * lengths
        room[room * variances[kept][0] < least] = np.nan
        if len(gaps) > 2:
            room[~self._keeps_every_axis(gaps, lengths, room)] = np.nan
        # From each class's mean to the row: its product with the row's residual, and its squared length.
        beyond = along[y, np.arange(len(y))] - along
        between = ((gaps[:, np.newaxis] - gaps) ** 2).sum(axis=2)[:, y]
        products = classes.stretches * (lengths + beyond)
        squares = classes.stretches**2 * lengths + 2 * beyond + between
        distances = (self._degrees - 1) * (squares + self._stretches * products**2 / room)
        scores: Floats = classes.log_priors - distances / 2
        return scores

    def _keeps_every_axis(self, gaps: Floats, lengths: Floats, room: Floats) -> Bools:
        """For each row, whether without it the means still spread by far more than the solver drops."""
        spreads = np.linalg.svd(np.sqrt(self._priors)[:, np.newaxis] * gaps, compute_uv=False)[
            : len(gaps) - 1
        ]
        shifts = np.sqrt(lengths * self._priors[self.fold.y_train]) * (self._stretches - 1)
        keeps: Bools = (spreads[-1] - shifts) * np.sqrt(room / self._cutoff) > 2 * (spreads[0] + shifts)
        return keeps
