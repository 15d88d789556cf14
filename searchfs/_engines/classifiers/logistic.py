"""Logistic regression, with the loss and its gradient in one vector pass.

A fit takes the real solver's own steps from zero. It so ends short of the optimum just where that one ends,
also on separable rows. On a large table it takes them in float32, or, if the real solver reaches the optimum
with all columns, goes there from a quadratic model. A result never depends on the other subsets tried.
"""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Fold, Limits
from searchfs._engines.classifiers.class_weights import is_class_weight, row_weights
from searchfs._engines.classifiers.logistic_loss import Training
from searchfs._engines.classifiers.logistic_solver import fit_each
from searchfs._engines.classifiers.logistic_start import NO_QUADRATIC, Quadratic, around, hessians_near
from searchfs._engines.classifiers.scores import (
    SCORING_SECONDS,
    ScoringEngine,
    aligned_zeros,
    by_column,
    row_blocks,
)
from searchfs._engines.options import is_amount, is_flag, is_seed
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Array, Floats

# These reach the optimum on unscaled columns too; so does L-BFGS, on standardised columns.
NEWTON_SOLVERS, TO_THE_OPTIMUM = ("newton-cg", "newton-cholesky"), (1e-5, 300)
# From so many values in a pass over the rows, the real fit's fixed costs no longer dwarf an exact pass.
MANY_VALUES = 50_000
# Beyond this root mean square of a column, float32 blurs the gradient at which the real solver stops, and
# rounding decides where an unconverged fit ends.
HUGE = 1e4
# A quadratic model takes so many coefficients at most, and so many rows for each column at least.
MOST_MODELLED, ROWS_A_COLUMN = 1_000, 4
# The real solver counts as reaching the optimum if its penalised loss is higher by less than this share.
NEAR = 2e-3
# From a quadratic model: no test of the gradient, and so many steps at most.
WARM_STOPPING = 0.0, 200, True


class LogisticRows(ScoringEngine):
    """The training rows in blocks, as the log loss reads them. Subclasses bring a solver."""

    exact = False
    doubt = 0.0

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        n_blocks, self._block = row_blocks(fold.n_train)
        n_rows, padded = fold.n_train, n_blocks * self._block
        fold.reserve(8 * (fold.n_columns + self.n_scores + 2) * (padded + fold.n_test))
        self._table, self._scored = by_column(fold, scored=False, length=padded), by_column(fold, scored=True)
        self._table[-1] *= model.fit_intercept
        self._units = np.ones(fold.n_columns)
        self._targets, self._weights = aligned_zeros(self.n_scores, padded), aligned_zeros(padded)
        self._targets[:, :n_rows] = fold.y_train == np.arange(fold.n_classes)[-self.n_scores :, np.newaxis]
        self._weights[:n_rows] = row_weights(model.class_weight, fold)

    def scores(self, batch: Batch) -> Floats:
        return self._fit(batch)[0]

    def importances(self, columns: Subset) -> Floats | None:
        scores, coef = self._fit(Batch([columns]))
        if np.isnan(scores[0, 0, 0]):
            return None
        sizes: Floats = np.linalg.norm(coef[:, :-1], axis=0) / self._units[list(columns)]
        return sizes

    def _fit(self, batch: Batch) -> tuple[Floats, Floats]:
        """The scores, and the last subset's coefficients with the intercept last."""
        raise NotImplementedError

    def _with_penalties(self, l2: Floats) -> Training:
        blocks = len(self._weights) // self._block, self._block
        return (
            self._table.reshape(-1, *blocks),
            self._targets.reshape(-1, *blocks),
            self._weights.reshape(blocks),
            l2,
            float(1 / self._weights.sum(dtype=np.float64)),
            bool((self._weights[: self.fold.n_train] == 1).all()),
        )


class Logistic(LogisticRows):
    name = "logistic"
    options: ClassVar = {
        "C": lambda value: isinstance(value, Real) and float(value) > 0,
        "alpha": is_amount,
        "l1_ratio": lambda ratio: isinstance(ratio, Real) and ratio == 0,
        "penalty": lambda penalty: penalty in ("l2", None),
        "solver": lambda solver: solver in ("lbfgs", *NEWTON_SOLVERS),
        "tol": is_amount,
        "max_iter": lambda count: isinstance(count, Integral) and 0 < int(count) < 2**50,
        "class_weight": is_class_weight,
        "fit_intercept": is_flag,
        "n_jobs": lambda count: isinstance(count, Integral),
        "random_state": is_seed,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        penalty, by_newton = total_penalty(model), model.solver in NEWTON_SOLVERS
        if by_newton and not (penalty and model.tol <= 1e-4 and model.max_iter >= 100):
            raise Unsupported(f"{model.solver} may stop far from the optimum with these options")
        tol, max_iter = TO_THE_OPTIMUM if by_newton else (float(model.tol), int(model.max_iter))
        table, n_rows = self._table, fold.n_train
        if by_newton:
            floor = penalty * n_rows / self._weights.sum()
            self._units = _standardise(table[:-1, :n_rows], self._scored[:-1], model.fit_intercept, floor)
        largest = np.sqrt(np.einsum("ij,ij->i", table, table).max() / n_rows)
        self._is_unscaled, self._stopping = largest > 10, (tol, max_iter, bool(largest > HUGE))
        is_large = n_rows * self.n_scores * (min(fold.n_columns, 100) + 10) >= MANY_VALUES
        may_round = is_large and tol >= 1e-5 and 1e-9 < self._weights.max() < 1e9
        if may_round and largest <= HUGE:
            arrays = table, self._scored, self._targets, self._weights
            self._table, self._scored, self._targets, self._weights = map(_single, arrays)
        self._training = self._with_penalties(np.append(penalty / self._units**2, 0.0))
        is_narrow = fold.n_columns <= min(MOST_MODELLED / self.n_scores, n_rows / ROWS_A_COLUMN)
        self._quadratic = self._quadratic_model() if may_round and is_narrow else NO_QUADRATIC

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # The real solver passes over a sparse matrix's few values, after a fixed cost for each step.
        widest = 150 + 1e6 / n_train
        return Limits(widest, widest) if may_be_sparse else Limits()

    def seconds(self, batch: Batch, size: int) -> float:
        a_row = (6e-10 + 1e-10 * size) * self._table.itemsize / 8
        one_pass = 4e-7 + self.n_scores * (self.fold.n_train * a_row + 1e-8 * size)
        n_passes = min(20 * size if self._is_unscaled else min(12 + size, 40), self._stopping[1])
        if self._quadratic is not NO_QUADRATIC:
            n_passes = 7 + self.n_scores + size**2 // self.fold.n_train
        return n_passes * one_pass + SCORING_SECONDS * self.n_scores * self.fold.n_test

    def _fit(self, batch: Batch) -> tuple[Floats, Floats]:
        scores, coef, _ = self._solve(batch, self._quadratic)
        return scores.astype(np.float64, copy=False), coef.astype(np.float64, copy=False)

    def _solve(self, batch: Batch, quadratic: Quadratic) -> tuple[Array, Array, float]:
        dtype, stopping = self._table.dtype, self._stopping if quadratic is NO_QUADRATIC else WARM_STOPPING
        scores = np.empty((len(batch), self.n_scores, self.fold.n_test), dtype)
        room = aligned_zeros(self.n_scores, self._block, dtype=dtype), np.empty(len(self._table), np.intp)
        scored = self._scored[:, np.newaxis]
        return scores, *fit_each(self._training, quadratic, scored, stopping, *room, *batch.packed, scores)

    def _quadratic_model(self) -> Quadratic:
        """Around the optimum of all columns, if the real solver comes near that."""
        everything = Batch([tuple(range(self.fold.n_columns))])
        _, coef, reached = self._solve(everything, NO_QUADRATIC)
        hessians = hessians_near(self._training, coef)
        scores, coef, lowest = self._solve(everything, around(coef, hessians))
        is_near = not np.isnan(scores[0, 0, 0]) and reached < (1 + NEAR) * lowest
        return around(coef, hessians) if is_near else NO_QUADRATIC


def _single(values: Floats) -> Array:
    copy = aligned_zeros(*values.shape, dtype=np.float32)
    copy[:] = values
    return copy


def total_penalty(model: Any) -> float:
    """scikit-learn 1.10 calls it ``alpha``, and leaves a placeholder in ``C``."""
    if isinstance(model.C, str):
        return float(model.alpha)
    if getattr(model, "alpha", 1) != 1:
        raise Unsupported("both C and alpha are set")
    return 0.0 if getattr(model, "penalty", "l2") is None else 1 / float(model.C)


def _standardise(train: Floats, scored: Floats, centre: bool, penalty: float) -> Floats:
    """Change both in place, so that the penalised loss bends alike along each column; return the units."""
    means = train.mean(axis=1, keepdims=True) * centre
    train -= means
    units: Floats = np.sqrt((np.einsum("ij,ij->i", train, train) + 4 * penalty) / train.shape[1])
    if units.max() > 1e4 or (np.abs(means[:, 0]) > 100 * units).any():
        raise Unsupported("on columns this large, a Newton solver may stop far from the optimum")
    train /= units[:, np.newaxis]
    scored[:] = (scored - means) / units[:, np.newaxis]
    return units
