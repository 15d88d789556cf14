"""Linear discriminant analysis from class means and one scatter matrix a fold."""

from functools import cache
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Fold
from searchfs._engines.classifiers import discriminant_kernels as kernels
from searchfs._engines.classifiers.moments import ClassMoments, are_priors
from searchfs._engines.classifiers.scores import SCORING_SECONDS, ScoringEngine, by_column
from searchfs._engines.options import is_flag
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats

WIDEST_SCATTER = 1_500
NOTHING: Floats = np.empty((0, 0))


class Discriminant(ScoringEngine):
    """Columns are centred, and scaled by their deviation within the classes, as the svd solver has them."""

    name = "lda"
    options: ClassVar = {
        "priors": are_priors,
        "store_covariance": is_flag,
        "tol": lambda tol: isinstance(tol, Real) and 1e-6 <= float(tol) < 1,
        # Only transform uses it, but the fit refuses more components than columns.
        "n_components": lambda count: type(count) is int and count == 1,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        if fold.n_train <= fold.n_classes:
            raise Unsupported("a fold has no more training rows than classes")
        self._cutoff = float(model.tol) ** 2
        self._highest_rank = fold.n_train - fold.n_classes
        width = fold.n_columns
        stores_scatter = width <= min(WIDEST_SCATTER, fold.n_train)
        fold.reserve(8 * width * (fold.n_test + (width if stores_scatter else fold.n_train)))
        moments = ClassMoments(fold)
        self._priors = moments.priors(model.priors)
        self._scatter = self._residuals = NOTHING
        if stores_scatter:
            self._scatter = np.zeros((width, width))
            for _, block in moments.residuals():
                self._scatter += block.T @ block
            squares = self._scatter.diagonal()
        else:
            self._residuals = np.empty((width, fold.n_train))
            for part, block in moments.residuals():
                self._residuals[:, part] = block.T
            squares = np.einsum("ij,ij->i", self._residuals, self._residuals)
        self._scales = _scales(np.sqrt(squares / fold.n_train), moments.means)
        self._degrees = fold.n_train - fold.n_classes * _is_unbiased()
        to_unit = self._scales[:, np.newaxis] / np.sqrt(self._degrees)
        if stores_scatter:
            self._scatter *= to_unit * to_unit.T
        else:
            self._residuals *= to_unit
        centre = self._priors @ moments.means
        self._gaps = (moments.means - centre) * self._scales
        magnitudes = 1 + np.abs(moments.means).max(axis=0) * self._scales
        scored = by_column(fold, scored=True)
        self.exact = fold.is_plain
        scored[:-1] -= centre[:, np.newaxis]
        scored[:-1] *= self._scales[:, np.newaxis]
        self._model = self._gaps, self._priors, magnitudes, scored[:, np.newaxis]

    def seconds(self, batch: Batch, size: int) -> float:
        fold = self.fold
        scoring = self.n_scores * fold.n_test * (SCORING_SECONDS + 1e-10 * size)
        if size > self._highest_rank:
            return 1e-4 + 1e-7 * fold.n_train**2 + 2e-10 * size * fold.n_train**2 + scoring
        per_product: int = size + fold.n_classes + self._residuals.shape[1]
        return 5e-7 + 2e-10 * (2 if batch.base else size / 2) * size * per_product + scoring

    def scores(self, batch: Batch) -> Floats:
        scores = self._solve(batch)[0]
        for subset in np.flatnonzero(np.isnan(scores[:, 0, 0])):
            columns = np.array([*batch[subset], self.fold.n_columns], np.intp)
            if (coef := self._truncated(batch[subset])) is not None:
                kernels.score(self._model, columns, len(columns) - 1, coef, scores[subset])
        return scores

    def importances(self, columns: Subset) -> Floats | None:
        scores, solved = self._solve(Batch([columns]))
        coef = self._truncated(columns) if np.isnan(scores[0, 0, 0]) else solved
        if coef is None:
            return None
        coef = coef[:, : len(columns)] * self._scales[list(columns)]
        sizes: Floats = np.abs(coef[1] - coef[0]) if len(coef) == 2 else np.linalg.norm(coef, axis=0)
        return sizes

    def _solve(self, batch: Batch) -> tuple[Floats, Floats]:
        """Scores, with NaN wherever the solver might cut a rank, and the last subset's coefficients."""
        scores = np.zeros((len(batch), self.n_scores, self.fold.n_test))
        products, limits = (self._scatter, self._residuals), (self._cutoff, self._highest_rank)
        return scores, kernels.solve(self._model, products, *limits, *batch.packed, scores)

    def _truncated(self, columns: Subset) -> Floats | None:
        """Coefficients without the directions that the solver drops; None if rounding would decide them."""
        taken = np.array(columns)
        if np.isnan(self._scales[taken].sum()):
            return None
        residuals = NOTHING if self._scatter.size else self._residuals[taken]
        by_rows = len(residuals) > self.fold.n_train
        if self._scatter.size:
            products = self._scatter[taken[:, np.newaxis], taken]
        else:
            products = residuals.T @ residuals if by_rows else residuals @ residuals.T
        variances, directions = np.linalg.eigh(products)
        kept = variances > 0.99 * self._cutoff
        variances, directions = variances[kept], directions[:, kept]
        if not len(variances) or variances[0] < max(1.01 * self._cutoff, 1e-9 * variances[-1]):
            return None
        whitening = residuals @ (directions / variances) if by_rows else directions / np.sqrt(variances)
        gaps = self._gaps[:, taken] @ whitening
        if len(gaps) > 2:
            _, spreads, axes = np.linalg.svd(np.sqrt(self._priors)[:, np.newaxis] * gaps, full_matrices=False)
            axes = axes[spreads**2 > self._cutoff * spreads[0] ** 2]
            gaps = gaps @ axes.T @ axes
        coef: Floats = gaps @ whitening.T
        return coef


@cache
def _is_unbiased() -> bool:
    """Whether the solver divides the scatter by the rows less the classes, as 1.9.0 alone does."""
    return bool(LinearDiscriminantAnalysis().fit([[-1], [1], [1], [3]], [0, 0, 1, 1]).coef_[0, 0] < 1.5)


def _scales(deviations: Floats, means: Floats) -> Floats:
    """One over each deviation; 0 for a column that the solver ignores, and NaN if it would scale up noise."""
    # A column that is constant in each class leaves no residue if its sums are exact.
    sums_exactly = ((means * 256 % 1 == 0) & (np.abs(means) < 2**20)).all(axis=0)
    scales = np.where((deviations == 0) & sums_exactly, 0.0, np.nan)
    return np.divide(1, deviations, out=scales, where=deviations > 1e-8 * np.abs(means).max(axis=0))
