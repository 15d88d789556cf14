"""Lasso and ElasticNet by coordinate descent on the Gram matrix.

A fit starts from zero and stops by the real solver's rule, so it ends about as far from the optimum as that.
"""

import math
from typing import Any, ClassVar

from searchfs._core.batch import Batch
from searchfs._engines.base import Fold, Limits
from searchfs._engines.linear.base import GramEngine
from searchfs._engines.linear.lasso_kernels import fit_each
from searchfs._engines.linear.products import Scored
from searchfs._engines.options import is_amount, is_count, is_flag, is_seed
from searchfs._utils.arrays import Floats

TYPICAL_PASSES = 50


class ElasticNet(GramEngine):
    name = "lasso"
    exact = False
    options: ClassVar = {
        "alpha": lambda alpha: is_amount(alpha) and alpha > 0,
        "l1_ratio": lambda ratio: is_amount(ratio) and 0 < ratio <= 1,
        "fit_intercept": is_flag,
        "positive": is_flag,
        "tol": is_amount,
        "max_iter": lambda count: is_count(count) and count < 2**50,
        "selection": lambda order: order == "random",
        "random_state": is_seed,
        "precompute": is_flag,
        "copy_X": is_flag,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        gram = self.gram
        penalty, ratio = float(model.alpha) * gram.total_weight, float(model.l1_ratio)
        # An elastic net is a lasso on the Gram matrix of a ridge.
        diagonal = gram.diagonal.copy()
        diagonal[: fold.n_columns] += penalty * (1 - ratio)
        self._products = gram.matrix, gram.train, diagonal
        # With more columns, the real solver's passes over the rows are the shorter.
        widest = max(fold.n_train // 3, 100)
        if gram.train.size:
            # So is its whole fit, beside multiplying the columns with each other.
            widest = min(widest, int(48 + math.sqrt(5e6 / fold.n_train)))
        self._settings = penalty * ratio, bool(model.positive), float(model.tol), int(model.max_iter), widest

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # The real solver passes over a sparse matrix's few values.
        widest = 100 + 3 * math.sqrt(n_train)
        return Limits(widest, widest) if may_be_sparse else Limits()

    def seconds(self, batch: Batch, size: int) -> float:
        reading = (1 if batch.base else size / 2) * size * (2e-9 + 2e-10 * self.gram.train.shape[1])
        one_pass = self.n_targets * size * (8e-9 + 2e-10 * size)
        return (
            5e-7 + reading + min(TYPICAL_PASSES, self._settings[3]) * one_pass + self._scoring_seconds(size)
        )

    def _fit_each(self, batch: Batch, scored: Scored, outputs: Floats) -> Floats:
        return fit_each(self._products, scored, *self._settings, *batch.packed, outputs)
