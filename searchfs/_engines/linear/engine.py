"""Least squares and ridge from Gram matrices, at a cost that does not grow with the rows."""

import math
import threading
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Sweep
from searchfs._core.space import count_subsets
from searchfs._engines.base import Engine, Fold, Limits
from searchfs._engines.linear import kernels
from searchfs._engines.linear.inverse import NOTHING, Inverse
from searchfs._engines.options import anything, is_flag
from searchfs._metrics import batched as metrics
from searchfs._utils.arrays import Floats

WIDEST_GRAM = 1_200
WIDEST_SWEEP = 200
BLOCK_VALUES = 2**19
# A mean of more deviations than this costs the real model digits of its loss, with and without an intercept.
LARGEST_OFFSET, LARGEST_UNCENTRED = 1e5, 1e3


class LeastSquares(Engine):
    """Columns are centred on the training mean, and the target is one more, after the last."""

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
        self._has_intercept = model.fit_intercept
        width = fold.n_columns + 1
        self._stores_gram = width <= min(WIDEST_GRAM, max(fold.n_train, 300))
        # With far more columns than rows, scikit-learn's dual solver is the faster.
        self._widest = fold.n_columns if self._stores_gram else max(fold.n_train, 100)
        needs_rows = fold.leaves_one_out or not self._stores_gram
        self._from_squared_error = None if needs_rows else self._squared_error_metric()
        total_weight = fold.n_train if fold.weights is None else fold.weights.sum()
        if self._stores_gram:
            fold.reserve(8 * width * (4 * width + fold.n_test * (self._from_squared_error is None)))
            (means, self._gram), self._train = self._moments(), NOTHING
            spreads = self._gram.diagonal().copy()
        else:
            fold.reserve(8 * width * (fold.n_train + fold.n_test))
            (means, self._train), self._gram = self._centred_columns(), NOTHING
            spreads = np.einsum("ij,ij->i", self._train, self._train)
        levels = total_weight * means**2
        largest = LARGEST_OFFSET if self._has_intercept else LARGEST_UNCENTRED
        # A constant column does no harm, but a constant target leaves a loss of nothing but rounding.
        varies = np.append(spreads[:-1] > 1e-36 * levels[:-1], True)
        self._has_large_offset = bool((varies & (levels > largest**2 * spreads)).any())
        self._means, squares = (means, spreads) if self._has_intercept else (0 * means, spreads + levels)
        if not self._has_intercept and self._stores_gram:
            self._gram += total_weight * np.outer(means, means)
        elif not self._has_intercept:
            self._train += np.outer(means, 1 if fold.weights is None else np.sqrt(fold.weights))
        # What centring leaves of a constant column is rounding noise.
        self._noise = 1e-22 * total_weight * self._means**2
        self._diagonal = np.where(squares > self._noise, squares, 0.0)
        # A column that is neither clearly that nor clearly more keeps its zero, and its subsets are refitted.
        self._diagonal[:-1] += self._alpha * ((squares > self._noise) | (squares <= 1e-7 * self._noise))[:-1]
        if self._stores_gram:
            np.fill_diagonal(self._gram, self._diagonal)
        self._scored_gram = self._validation_gram() if self._from_squared_error else NOTHING
        self._scored = NOTHING if self._from_squared_error else self._scored_columns
        self._inverse: Inverse | None = None
        self._lock = threading.Lock()

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # The real solver iterates over a sparse matrix. One-hot columns are collinear, so ours takes an SVD.
        per_cubed_column = 5e-11 if hasattr(model, "alpha") else 1e-9
        widest = ((5e-3 + 1e-6 * n_train) / per_cubed_column) ** (1 / 3)
        return Limits(widest, widest) if may_be_sparse else Limits()

    @cached_property
    def rounding_may_show(self) -> bool:
        is_shifted = not self._has_intercept and self.fold.steps_may_shift()
        return self._has_large_offset or is_shifted or super().rounding_may_show

    def seconds(self, batch: Batch, size: int) -> float:
        n_new_rows = 1 if batch.base else size
        solving = n_new_rows * size * (size if self._stores_gram else size + self.fold.n_train)
        scoring = 0 if self._from_squared_error else (size + 20) * self.fold.n_test
        return 3e-7 + 2e-10 * (solving + scoring)

    def losses(self, batch: Batch) -> Floats:
        if self._from_squared_error is None:
            return super().losses(batch)
        errors = self._solve(batch)[:, 0]
        if math.isnan(errors.sum()):
            for row in np.flatnonzero(np.isnan(errors)):
                errors[row] = metrics.mean_squared_error(self.fold.scorer.truth, self._by_svd(batch[row]))
        return self._from_squared_error(errors)

    def respond(self, batch: Batch) -> Floats:
        predictions = self._solve(batch)
        predictions += self._means[-1]
        for row in np.flatnonzero(np.isnan(predictions[:, 0])):
            predictions[row] = self._by_svd(batch[row])
        return predictions

    def importances(self, columns: Subset) -> Floats | None:
        if not (self._stores_gram and self._is_well_conditioned(columns)):
            return None
        return np.asarray(abs(np.linalg.solve(self._gram[np.ix_(columns, columns)], self._gram[columns, -1])))

    def sweeper(self, columns: Subset) -> Sweep | None:
        to_loss, n_columns = self._from_squared_error, self.fold.n_columns
        # No subset is worse conditioned than the whole.
        if to_loss is None or len(columns) > WIDEST_SWEEP or not self._is_well_conditioned(columns):
            return None

        def sweep(base: Subset, candidates: Subset, low: int, high: int) -> Floats:
            order = np.ix_(*[(*base, *candidates, n_columns)] * 2)
            errors = np.empty(count_subsets(len(candidates), low, high))
            kernels.sweep(self._gram[order], self._scored_gram[order], len(base), low, high, errors)
            return to_loss(errors)

        return sweep

    def _squared_error_metric(self) -> Callable[[Floats], Floats] | None:
        """The loss as a function of the mean squared error, if it is one."""
        scorer = self.fold.scorer
        if scorer.metric.form is metrics.r2 and scorer.truth.variance > 0:
            return lambda errors: errors / scorer.truth.variance - 1
        forms: dict[Any, Callable[[Floats], Floats]] = {
            metrics.mean_squared_error: np.asarray,
            metrics.root_mean_squared_error: np.sqrt,
        }
        return forms.get(scorer.metric.form)

    def _blocks(self, scored: bool) -> Iterator[tuple[Floats, Floats | None]]:
        """A few rows at a time with their target, and the square roots of their weights."""
        fold = self.fold
        read, y = (fold.read_test, fold.y_test) if scored else (fold.read_train, fold.y_train)
        weights = fold.problem.weights_at(fold.prepared.test) if scored else fold.weights
        length = max(BLOCK_VALUES // fold.n_columns, fold.n_columns)
        for start in range(0, len(y), length):
            part = slice(start, start + length)
            yield np.column_stack([read(part), y[part]]), None if weights is None else np.sqrt(weights[part])

    def _moments(self) -> tuple[Floats, Floats]:
        """Means and the centred Gram matrix in one pass, about the first block's mean to keep precision."""
        width = self.fold.n_columns + 1
        shift, sums, gram, total = None, np.zeros(width), np.zeros((width, width)), 0.0
        for block, roots in self._blocks(scored=False):
            roots = np.ones(len(block)) if roots is None else roots
            if not roots.any():
                continue
            if shift is None:
                shift = roots**2 @ block / (roots @ roots)
            block -= shift
            if self.fold.weights is not None:
                block *= roots[:, np.newaxis]
            gram += block.T @ block
            sums += roots @ block
            total += float(roots @ roots)
        offset = sums / total
        assert shift is not None
        return shift + offset, gram - total * np.outer(offset, offset)

    def _centred_blocks(self, scored: bool) -> Iterator[Floats]:
        for block, roots in self._blocks(scored):
            block -= self._means
            yield block if roots is None else block * roots[:, np.newaxis]

    def _validation_gram(self) -> Floats:
        gram: Floats = reduce(np.add, (block.T @ block for block in self._centred_blocks(scored=True)))
        return gram / float(self.fold.scorer.truth.weights.sum())

    def _centred_columns(self) -> tuple[Floats, Floats]:
        fold = self.fold
        columns = np.vstack([fold.read_train().T, fold.y_train]).copy(order="C")
        means = np.average(columns, axis=1, weights=fold.weights)
        columns -= means[:, np.newaxis]
        # The second pass takes out the rounding of the first.
        columns -= np.average(columns, axis=1, weights=fold.weights)[:, np.newaxis]
        if fold.weights is not None:
            columns *= np.sqrt(fold.weights)
        return means, columns

    @cached_property
    def _scored_columns(self) -> Floats:
        return np.ascontiguousarray((self.fold.read_test() - self._means[:-1]).T)

    @cached_property
    def _triangle(self) -> Floats:
        """Rows with the same singular values and solutions as the training rows, without squaring them."""
        if not self._stores_gram:
            return self._train.T
        triangle = np.empty((0, self.fold.n_columns + 1))
        for block in self._centred_blocks(scored=False):
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
        return triangle

    def _solve(self, batch: Batch) -> Floats:
        """A row for each subset: its mean squared error, or its centred predictions. NaN if in doubt."""
        if self._uses_inverse(batch):
            with self._lock:
                if (inverse := self._inverse_of(batch.base)) is not None:
                    return inverse.without_each(batch.packed[1], self._scored)
        return self._solve_each(batch)

    def _uses_inverse(self, batch: Batch) -> bool:
        """Whether it drops one column at a time from a base, often enough to repay inverting that."""
        base, flips, _ = batch.packed
        is_large = self._stores_gram and len(flips) == len(batch) > 3 and len(base) > 8
        return is_large and batch.sizes.count(len(base) - 1) == len(batch)

    def _solve_each(self, batch: Batch) -> Floats:
        outputs = np.empty((len(batch), self._scored.shape[1] or 1))
        tables = self._gram, self._train, self._diagonal, self._scored_gram, self._scored
        kernels.solve(*tables, self._cutoff, self._widest, *batch.packed, outputs)
        return outputs

    def _is_well_conditioned(self, columns: Subset) -> bool:
        return not math.isnan(self._solve_each(Batch([columns]))[0, 0])

    def _inverse_of(self, base: Subset) -> Inverse | None:
        if self._inverse is None or not self._inverse.shrink_to(base):
            usable = self._is_well_conditioned(base)
            self._inverse = Inverse(base, self._gram, self._scored_gram) if usable else None
        return self._inverse

    def _by_svd(self, columns: Subset) -> Floats:
        """Predictions for a collinear or badly scaled subset; NaN if rounding would decide them."""
        undecided = np.full(self.fold.n_test, np.nan)
        taken, n_taken = list(columns), len(columns)
        X, y = self._triangle[:, taken], self._triangle[:, -1]
        if self._alpha:
            if n_taken > len(X) or self._diagonal[taken].max() > 1e12 * self._alpha:
                return undecided
            X, y = np.vstack([X, math.sqrt(self._alpha) * np.eye(n_taken)]), np.append(y, np.zeros(n_taken))
        weights, _, rank, singular = linalg.lstsq(X, y, cond=self._cutoff or None, check_finite=False)
        if not rank or singular[rank - 1] ** 2 < 1e4 * self._noise[taken].sum():
            return undecided
        predictions: Floats = weights @ self._scored_columns[taken] + self._means[-1]
        magnitude = np.abs(weights) @ np.abs(self._means[taken]) + np.abs(self.fold.y_test).mean()
        return predictions if np.abs(predictions - self.fold.y_test).mean() > 1e-8 * magnitude else undecided
