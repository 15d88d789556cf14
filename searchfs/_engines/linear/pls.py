"""PLSRegression by the kernel algorithm (Dayal and MacGregor 1997), which deflates X'Y and not the rows."""

from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch
from searchfs._engines.base import Fold
from searchfs._engines.linear.base import GramEngine
from searchfs._engines.linear.pls_kernels import fit_each
from searchfs._engines.linear.products import Scored
from searchfs._engines.options import is_amount, is_count, is_flag
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats


class PartialLeastSquares(GramEngine):
    name = "pls"
    options: ClassVar = {
        "n_components": lambda count: is_count(count) and count < 2**31,
        "scale": is_flag,
        "max_iter": lambda count: is_count(count) and count < 2**50,
        "tol": lambda tol: is_amount(tol, below=1),
        "copy": is_flag,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self.exact = fold.is_plain
        self._settings = int(model.n_components), float(model.tol), int(model.max_iter)
        gram, targets = self.gram, slice(fold.n_columns, None)
        varies = gram.diagonal > 0
        self._scales = varies / np.sqrt(np.where(varies & model.scale, gram.diagonal, 1))
        # The real model takes a residual below 2e-15 for none, in any unit.
        if (gram.diagonal[targets] <= (0 if model.scale else 1e-14 * fold.n_train)).any():
            raise Unsupported("a target is constant, or nearly")
        # Unless a constant column's sum is exact, the real model may scale up what centring leaves of it.
        sums_exactly = (gram.means * 256 % 1 == 0) & (np.abs(gram.means) < 2**20) & (gram.squares == 0)
        is_harmless = sums_exactly if model.scale else gram.squares <= 1e-7 * gram.noise
        self._scales[~(varies | is_harmless)] = np.nan

    def seconds(self, batch: Batch, size: int) -> float:
        per_product = 2 * self.fold.n_train if self.gram.train.size else 4 * size
        n_components = min(self._settings[0], size)
        per_column = per_product + 5 * n_components + 100 * (self.n_targets - 1)
        reading = 2e-10 * size * self.n_targets * self.gram.train.shape[1]
        return (
            5e-7 + reading + n_components * (1e-7 + 2e-10 * size * per_column) + self._scoring_seconds(size)
        )

    def _weights(self, model: Any) -> None:
        """Its fit takes none."""

    def _fit_each(self, batch: Batch, scored: Scored, outputs: Floats) -> Floats:
        products = self.gram.matrix, self.gram.train, self.gram.diagonal
        return fit_each(products, scored, self._scales, *self._settings, *batch.packed, outputs)
