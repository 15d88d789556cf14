"""Least squares and ridge from Gram matrices, at a cost that does not grow with the rows."""

import math
import threading
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Pruning, Sweep
from searchfs._core.space import Space, count_subsets
from searchfs._engines.base import Fold, Limits
from searchfs._engines.branch_and_bound.inputs import best_subsets
from searchfs._engines.linear import kernels
from searchfs._engines.linear.base import GramEngine
from searchfs._engines.linear.border import Border, GramRows
from searchfs._engines.linear.inverse import Inverse
from searchfs._engines.linear.products import Scored
from searchfs._engines.options import anything, is_flag
from searchfs._utils.arrays import Floats

WIDEST_SWEEP = 200
# A forward step goes by matrix products if it has more subsets times rows than this.
LEAST_BORDERED = 30_000


class LeastSquares(GramEngine):
    name = "linear"
    options: ClassVar = {
        "alpha": lambda alpha: isinstance(alpha, Real) and 0 < float(alpha) < math.inf,
        "tol": lambda tol: isinstance(tol, Real) and 1e-9 <= float(tol) < 1,
        "fit_intercept": is_flag,
        "solver": lambda solver: solver in ("cholesky", "svd"),
        "copy_X": anything,
        "max_iter": anything,
        "n_jobs": anything,
        "random_state": anything,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self.exact = fold.is_plain
        self._alpha = float(getattr(model, "alpha", 0))
        # LinearRegression ignores directions whose singular value is below this share of the largest.
        self._cutoff = 0.0 if self._alpha else float(model.tol)
        gram, columns = self.gram, slice(fold.n_columns)
        # With far more columns than rows, scikit-learn's dual solver is the faster.
        self._widest = fold.n_columns if gram.matrix.size else max(fold.n_train, 100)
        # A column that is neither clearly constant nor clearly more keeps its zero, and is refitted.
        is_clear = (gram.squares > gram.noise) | (gram.squares <= 1e-7 * gram.noise)
        self._diagonal = gram.diagonal.copy()
        self._diagonal[columns] += self._alpha * is_clear[columns]
        self._products = gram.matrix, gram.train, self._diagonal
        # On its own training rows, a model without a penalty has its squared error before it has predicted.
        is_plain_fit = fold.is_in_sample and not self._alpha and gram.train.size
        self._from_residuals = self._squared_error_metric() if is_plain_fit else None
        self._gram_rows = GramRows(gram)
        self._inverse: Inverse | None = None
        self._lock = threading.Lock()

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # The real solver iterates over a sparse matrix. One-hot columns are collinear, so ours takes an SVD.
        per_cubed_column = 5e-11 if hasattr(model, "alpha") else 1e-9
        widest = ((5e-3 + 1e-6 * n_train) / per_cubed_column) ** (1 / 3)
        return Limits(widest, widest) if may_be_sparse else Limits()

    def seconds(self, batch: Batch, size: int) -> float:
        if self._uses_border(batch):
            n_scored = 0 if self._from_residuals else self.fold.n_test
            return (
                1e-7 + 1e-10 * size**2 + 5e-10 * self.gram.train.shape[1] + 2e-9 * self.n_targets * n_scored
            )
        n_new_rows = 1 if batch.base else size
        solving = n_new_rows * (size + self.n_targets - 1) * (size + self.gram.train.shape[1])
        return 3e-7 + 2e-10 * solving + self._scoring_seconds(size)

    def losses(self, batch: Batch) -> Floats:
        if self._from_residuals is None or (border := self._border(batch)) is None:
            return super().losses(batch)
        errors = np.where(border.is_precise[:, np.newaxis], border.residuals / self.gram.total_weight, 0)
        losses = self._from_residuals(errors)
        if doubted := np.flatnonzero(~border.is_precise).tolist():
            losses[doubted] = super().losses(batch.take(doubted))
        return losses

    def sweeper(self, columns: Subset) -> Sweep | None:
        to_loss, gram = self._from_errors, self.gram
        if to_loss is None or len(columns) * self.n_targets > WIDEST_SWEEP:
            return None

        def sweep(base: Subset, candidates: Subset, low: int, high: int) -> Floats:
            errors = np.empty((self.n_targets, count_subsets(len(candidates), low, high)))
            for target, of_target in enumerate(errors, gram.n_columns):
                order = (*base, *candidates, target)
                blocks = gram.block(order, self._diagonal), gram.scored_matrix[np.ix_(order, order)]
                kernels.sweep(*blocks, len(base), low, high, of_target)
            return to_loss(errors.T)

        # No subset is worse conditioned than the whole.
        return sweep if self._is_well_conditioned(columns) else None

    def pruner(self, space: Space) -> Pruning | None:
        # Under a ridge penalty, one more column can raise the training error.
        if self._alpha or self._squared_error_metric() is None:
            return None
        return best_subsets(self.fold, space, self.gram, self._cutoff)

    def _solve(self, batch: Batch) -> Floats:
        if (border := self._border(batch)) is not None:
            outputs = border.predictions()
            if doubted := np.flatnonzero(~border.is_precise).tolist():
                outputs[doubted] = super()._solve(batch.take(doubted))
            return outputs
        if self._uses_inverse(batch):
            with self._lock:
                if (inverse := self._inverse_of(batch.base)) is not None:
                    return inverse.without_each(batch.packed[1], self._scored[1])
        elif len(batch.base) > 8 and len(batch.packed[1]) > len(batch) > 3:
            # Steps that drop several columns, as groups and rules make, leave the others their quick way.
            is_single = np.diff(batch.packed[2]) == 1
            if self._uses_inverse(singles := batch.take(np.flatnonzero(is_single).tolist())):
                outputs = self._room_for(len(batch))
                outputs[is_single] = self._solve(singles)
                outputs[~is_single] = super()._solve(batch.take(np.flatnonzero(~is_single).tolist()))
                return outputs
        return super()._solve(batch)

    def _fit_each(self, batch: Batch, scored: Scored, outputs: Floats) -> Floats:
        return kernels.solve(self._products, scored, self._cutoff, self._widest, *batch.packed, outputs)

    def _uses_border(self, batch: Batch) -> bool:
        """Whether it adds one column at a time to a base, and reads rows enough to repay matrix products."""
        n_rows = self.fold.n_test + self.gram.train.shape[1]
        if self._from_errors or len(batch) * n_rows < LEAST_BORDERED or len(batch) < 4:
            return False
        is_step = batch.largest == len(batch.base) + 1 and len(batch.packed[1]) == len(batch)
        return is_step and batch.largest <= self._widest and batch.only_adds

    def _border(self, batch: Batch) -> Border | None:
        if not self._uses_border(batch) or (batch.base and not self._is_well_conditioned(batch.base)):
            return None
        return Border(self._gram_rows, self._diagonal, self._cutoff, *batch.packed[:2])

    def _uses_inverse(self, batch: Batch) -> bool:
        """Whether it drops one column at a time from a base, often enough to repay inverting that."""
        base, flips, _ = batch.packed
        is_large = self.gram.matrix.size > 0 and len(flips) == len(batch) > 3 and len(base) > 8
        return is_large and batch.sizes.count(len(base) - 1) == len(batch)

    def _is_well_conditioned(self, columns: Subset) -> bool:
        return self.importances(columns) is not None

    def _inverse_of(self, base: Subset) -> Inverse | None:
        if self._inverse is None or not self._inverse.shrink_to(base):
            usable = self._is_well_conditioned(base)
            self._inverse = Inverse(base, self.gram, self._diagonal, self._scored[0]) if usable else None
        return self._inverse

    def _by_other_means(self, columns: Subset) -> Floats | None:
        """By an SVD, for a collinear or badly scaled subset; None if rounding would decide."""
        gram, taken, n_taken = self.gram, list(columns), len(columns)
        X, y = gram.triangle[:, taken], gram.triangle[:, gram.n_columns :]
        if self._alpha:
            if n_taken > len(X) or self._diagonal[taken].max() > 1e12 * self._alpha:
                return None
            X = np.vstack([X, math.sqrt(self._alpha) * np.eye(n_taken)])
            y = np.vstack([y, np.zeros((n_taken, self.n_targets))])
        weights, _, rank, singular = linalg.lstsq(X, y, cond=self._cutoff or None, check_finite=False)
        if not rank or singular[rank - 1] ** 2 < 1e4 * gram.noise[taken].sum():
            return None
        predictions: Floats = (
            weights.T @ gram.scored_columns[taken] + gram.means[gram.n_columns :, np.newaxis]
        )
        truth = self.fold.y_test.T
        magnitudes = np.abs(gram.means[taken]) @ np.abs(weights) + np.abs(truth).mean(axis=-1)
        return predictions if (np.abs(predictions - truth).mean(axis=1) > 1e-8 * magnitudes).any() else None
