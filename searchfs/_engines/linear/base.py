"""What the engines on a fold's Gram matrices have in common: from a linear model's weights to its loss."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold, Takes
from searchfs._engines.linear.gram import NOTHING, Gram, count_targets
from searchfs._engines.linear.products import Scored
from searchfs._metrics import batched as metrics
from searchfs._utils.arrays import Floats


class GramEngine(Engine):
    """Subclasses find each subset's weights in ``_fit_each``, and have ``kernels.score`` apply them."""

    takes = Takes(several_outputs=True)

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self.n_targets, self._has_intercept = count_targets(fold), getattr(model, "fit_intercept", True)
        width, is_stored = fold.n_columns + self.n_targets, Gram.is_stored_for(fold)
        # From subsets x targets of mean squared errors to losses. Without it, rows are predicted.
        self._from_errors = self._squared_error_metric() if is_stored and not fold.leaves_one_out else None
        n_scored = 0 if self._from_errors else fold.n_test
        fold.reserve(8 * width * ((4 * width if is_stored else fold.n_train) + n_scored))
        self.gram = Gram.shared(fold, self._weights(model), self._has_intercept)
        if not fold.is_in_sample:
            # Scored rows that the engine does not take must show now.
            _ = self._scored

    @cached_property
    def _scored(self) -> Scored:
        gram = self.gram
        return (gram.scored_matrix, NOTHING) if self._from_errors else (NOTHING, gram.scored_columns)

    @cached_property
    def rounding_may_show(self) -> bool:
        is_shifted = not self._has_intercept and self.fold.steps_may_shift()
        return self.gram.has_large_offset or is_shifted or super().rounding_may_show

    def losses(self, batch: Batch) -> Floats:
        if self._from_errors is None:
            return super().losses(batch)
        errors = self._solve(batch)[:, :, 0]
        if math.isnan(errors.sum()):
            truth = self.fold.scorer.truth
            for row in np.flatnonzero(np.isnan(errors[:, 0])):
                predictions = self._by_other_means(batch[row])
                errors[row] = np.nan if predictions is None else truth.mean((predictions - truth.y.T) ** 2)
        return self._from_errors(errors)

    def respond(self, batch: Batch) -> Floats:
        predictions = self._predictions(batch)
        return predictions[:, 0] if self.fold.y_test.ndim == 1 else predictions.transpose(0, 2, 1)

    def importances(self, columns: Subset) -> Floats | None:
        outputs = np.zeros((1, self.n_targets, 1))
        # No row is worth predicting, so one made-up row stands for them.
        scored = self._scored if self._from_errors else (NOTHING, np.zeros((self.fold.n_columns, 1)))
        weights = self._fit_each(Batch([columns]), scored, outputs)
        sizes: Floats | None = None if np.isnan(outputs[0, 0, 0]) else np.linalg.norm(weights, axis=0)
        return sizes

    def _weights(self, model: Any) -> Floats | None:
        """Of the training rows."""
        return self.fold.weights

    def _fit_each(self, batch: Batch, scored: Scored, outputs: Floats) -> Floats:
        """Fill ``outputs``, with NaN first for a subset in doubt. Gives the last one's targets x columns."""
        raise NotImplementedError

    def _by_other_means(self, columns: Subset) -> Floats | None:
        """Targets x scored rows for a subset that was in doubt; None to have it refitted."""
        return None

    def _solve(self, batch: Batch) -> Floats:
        """For each subset and target: its mean squared error, or its centred predictions."""
        outputs = self._room_for(len(batch))
        self._fit_each(batch, self._scored, outputs)
        return outputs

    def _predictions(self, batch: Batch) -> Floats:
        """Subsets x targets x scored rows."""
        predictions = self._solve(batch)
        doubted = np.flatnonzero(np.isnan(predictions[:, 0, 0]))
        predictions[doubted] = np.nan
        predictions += self.gram.means[self.fold.n_columns :, np.newaxis]
        for row in doubted:
            if (found := self._by_other_means(batch[row])) is not None:
                predictions[row] = found
        return predictions

    def _room_for(self, n_subsets: int) -> Floats:
        return np.empty((n_subsets, self.n_targets, self._scored[1].shape[1] or 1))

    def _scoring_seconds(self, size: int) -> float:
        if self._from_errors:
            return 2e-10 * (self.n_targets - 1) * size * size
        return 2e-10 * self.n_targets * (size + 20) * self.fold.n_test

    def _squared_error_metric(self) -> Callable[[Floats], Floats] | None:
        form, is_single = self.fold.scorer.metric.form, self.n_targets == 1
        of_each: Callable[[Floats], Floats]
        if form is metrics.mean_squared_error:
            of_each = np.asarray
        elif form is metrics.root_mean_squared_error:
            of_each = np.sqrt
        elif form is metrics.r2 and (variance := self.fold.scorer.truth.variance).all():
            of_each = partial(_minus_r2, variance)
        else:
            return None
        return lambda errors: of_each(errors[:, 0]) if is_single else of_each(errors).mean(axis=1)


def _minus_r2(variance: Floats, errors: Floats) -> Floats:
    return errors / variance - 1
