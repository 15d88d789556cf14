"""Logistic regression with an L1 or elastic-net penalty, or by a solver that shuffles, at its optimum.

The real solvers draw at random and stop a little short of it, so their steps cannot be followed.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Fold, Limits
from searchfs._engines.classifiers.logistic import Logistic, LogisticRows, total_penalty
from searchfs._engines.classifiers.logistic_newton import fit_each
from searchfs._engines.classifiers.scores import SCORING_SECONDS, aligned_zeros
from searchfs._engines.options import is_amount, is_count
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import DECISION
from searchfs._utils.arrays import Floats

# Each solver's test of the L1 share. The last three came with scikit-learn 1.10.
SOLVERS: dict[str, Callable[[float], bool]] = {
    "liblinear": lambda share: share in (0, 1),
    "sag": lambda share: share == 0,
    "saga": lambda share: True,
    "newton-cd": lambda share: True,
    "newton-cd-gram": lambda share: True,
    "auto": lambda share: share > 0,
}
SAG = "sag", "saga"
# Rows x epochs x a typical column's variance, over the largest square in the table: sag's steps in all.
LEAST_REACH = 50


class ProximalLogistic(LogisticRows):
    name = "logistic_l1"
    options: ClassVar = Logistic.options | {
        "l1_ratio": lambda ratio: is_amount(ratio) and ratio <= 1,
        "penalty": lambda penalty: penalty in ("l1", "l2", "elasticnet"),
        "solver": lambda solver: isinstance(solver, str) and solver in SOLVERS,
        "tol": lambda tol: is_amount(tol) and tol <= 1e-3,
        "max_iter": lambda count: is_count(count, 50),
        "intercept_scaling": lambda scale: is_amount(scale) and scale > 0,
        "dual": lambda dual: dual is False,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        is_liblinear, share = model.solver == "liblinear", _l1_share(model)
        if is_liblinear and self.n_scores > 1:
            raise Unsupported("liblinear takes only two classes")
        if self.n_scores > 1 and share == 1 and self.response == DECISION:
            raise Unsupported("an L1 penalty leaves the level of several classes' scores open")
        self._check_scales(model)
        penalties = np.full(fold.n_columns + 1, total_penalty(model))
        if is_liblinear:
            # Its intercept is the weight of one more column, and penalised like the others.
            level = 1 if isinstance(model.intercept_scaling, str) else model.intercept_scaling
            self._table[-1] *= level
            self._scored[-1] *= level
        else:
            penalties[-1] = 0
        self._training = self._with_penalties(penalties * (1 - share))
        self._l1 = penalties * share / self._weights.sum()
        # Beyond so many weights, the Hessian and its factors take longer than the real fit.
        self._most_weights = int(min(35 + 2 * math.sqrt(fold.n_train), 60)) * (1 + (model.solver in SAG))
        self._start: tuple[Subset | None, Floats] = None, np.empty(0)

    @classmethod
    def check_options(cls, model: Any) -> None:
        super().check_options(model)
        is_known = model.solver in SOLVERS and (hasattr(model, "alpha") or model.solver in list(SOLVERS)[:3])
        is_mixed = getattr(model, "penalty", None) == "elasticnet"
        if not (is_known and SOLVERS[model.solver](_l1_share(model))) or (
            is_mixed and model.solver != "saga"
        ):
            raise Unsupported(
                f"the {cls.name} engine does not take this penalty with solver={model.solver!r}"
            )
        if not total_penalty(model):
            raise Unsupported(f"without a penalty, solver={model.solver!r} may stop far from the optimum")

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # The real solvers pass over a sparse matrix's few values.
        return Limits(50, 50) if may_be_sparse else Limits()

    def seconds(self, batch: Batch, size: int) -> float:
        n_weights = self.n_scores * (size + 1)
        one_pass = self.fold.n_train * (1e-9 * self.n_scores + 1.5e-10 * n_weights + 3e-11 * n_weights**2)
        one_step = one_pass + 1e-6 + 5e-10 * n_weights**3
        return (7 if batch.base else 11) * one_step + SCORING_SECONDS * self.n_scores * self.fold.n_test

    def _fit(self, batch: Batch) -> tuple[Floats, Floats]:
        """From the base's optimum, which saves steps and leaves a column without weight at exactly that."""
        base, start = self._start
        if base != batch.base:
            start = np.zeros((self.n_scores, self.fold.n_columns + 1))
            scores, coef = self._fit_from(start, Batch([batch.base]))
            if not np.isnan(scores[0, 0, 0]):
                start[:, [*batch.base, -1]] = coef
            self._start = batch.base, start
        return self._fit_from(start, batch)

    def _fit_from(self, start: Floats, batch: Batch) -> tuple[Floats, Floats]:
        scores = np.zeros((len(batch), self.n_scores, self.fold.n_test))
        errors, chances, weighted = aligned_zeros(3, self.n_scores, self._block)
        room = errors, chances, weighted
        columns, scored = np.empty(self.fold.n_columns + 1, np.intp), self._scored[:, np.newaxis]
        penalty = self._l1, self._most_weights
        return scores, fit_each(self._training, scored, *penalty, start, room, columns, *batch.packed, scores)

    def _check_scales(self, model: Any) -> None:
        columns = self._table[:-1, : self.fold.n_train]
        means, squares = columns.mean(axis=1), np.einsum("ij,ij->i", columns, columns) / columns.shape[1]
        variances = squares - means**2
        varies = variances > 1e-12 * squares
        is_far = squares.max() > 1e8 or (squares > 1e4 * variances)[varies].any()
        if model.solver in SAG and varies.any():
            largest = max(columns.max(), -columns.min()) ** 2 + model.fit_intercept
            reach = self.fold.n_train * min(model.max_iter, 1 / max(model.tol, 1e-9) / 10) / largest
            is_far |= reach * np.median(variances[varies]) < LEAST_REACH
        if is_far:
            raise Unsupported(f"on unscaled columns, solver={model.solver!r} may stop far from the optimum")


def _l1_share(model: Any) -> float:
    """Until scikit-learn 1.10, a ``penalty`` overrules ``l1_ratio``."""
    return {"l1": 1.0, "l2": 0.0}.get(getattr(model, "penalty", ""), float(model.l1_ratio))
