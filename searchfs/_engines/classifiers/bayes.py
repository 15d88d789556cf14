"""Gaussian naive Bayes from one table of class means and variances a fold."""

from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Fold
from searchfs._engines.classifiers.bayes_kernels import log_likelihoods
from searchfs._engines.classifiers.moments import ClassMoments, are_priors
from searchfs._engines.classifiers.scores import (
    SCORING_SECONDS,
    ScoringEngine,
    by_column,
    cuts,
)
from searchfs._engines.options import is_amount
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Array, Floats


class NaiveBayes(ScoringEngine):
    name = "naive_bayes"
    options: ClassVar = {
        "priors": are_priors,
        "var_smoothing": is_amount,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self.exact = fold.is_plain
        fold.reserve(8 * fold.n_columns * (fold.n_test + 2 * fold.n_classes))
        moments = ClassMoments(fold)
        variances, shares = moments.variances(), moments.priors(None)
        # GaussianNB smooths by the subset's largest variance, which it takes without weights.
        overall = shares @ (variances + (moments.means - shares @ moments.means) ** 2)
        if fold.weights is not None:
            moments = ClassMoments(fold, fold.weights)
            variances = moments.variances()
        if moments.totals.min() <= 1e-8:
            raise Unsupported("a class has next to no weight")
        self._smoothing = float(model.var_smoothing) * overall
        self._log_priors = np.log(moments.priors(model.priors))
        self._tables = by_column(fold, scored=True), moments.means, variances

    def seconds(self, batch: Batch, size: int) -> float:
        # An added column of larger variance has the base worked out again.
        n_terms = 2 + size / 10 if batch.base else size
        n_rows = self.fold.n_test
        return 3e-7 + self.fold.n_classes * (n_terms * (2e-8 + 2e-10 * n_rows) + SCORING_SECONDS * n_rows)

    def scores(self, batch: Batch) -> Floats:
        scores = np.empty((len(batch), self.fold.n_classes, self.fold.n_test))
        log_likelihoods(self._tables, self._smoothing, self._log_priors, *batch.packed, scores)
        return scores

    def respond_shuffled(self, columns: Subset, groups: Batch) -> Array:
        """To shuffle a column is to swap it for a shuffled copy."""
        (places, order, _), taken, size = self.fold.shuffle, list(columns), len(columns)
        rows = self.fold.read_train(places)[:, taken]
        table = np.empty((2 * size, len(rows)))
        table[:size], table[size:] = rows.T, rows[order].T
        _, means, variances = self._tables
        tables = table, means.take(taken * 2, axis=1), variances.take(taken * 2, axis=1)
        _, members, offsets = groups.packed
        members = np.searchsorted(columns, members)
        swaps = [(*group, *(group + size)) for group in np.split(members, offsets[1:-1])]
        batch, parts = Batch(swaps, tuple(range(size))), []
        for part in cuts(len(batch), self.fold.n_classes * len(rows), least=16):
            scores = np.empty((len(batch[part]), self.fold.n_classes, len(rows)))
            log_likelihoods(tables, self._smoothing[taken * 2], self._log_priors, *batch[part].packed, scores)
            parts.append(self._outputs(scores))
        return np.concatenate(parts)

    def probabilities(self, scores: Floats) -> Floats:
        """Rounded as GaussianNB rounds them: which come out as exactly 0 or 1 matters to a ranking."""
        best = scores.max(axis=1, keepdims=True)
        leads = best - scores
        is_best = leads == 0
        n_tied = is_best.sum(axis=1, keepdims=True, dtype=np.int32) - 1
        # The floor is too low to change a sum, and spares exp its slow path.
        others = np.where(is_best, 0, np.exp(-np.minimum(leads, 700))).sum(axis=1, keepdims=True) + n_tied
        scores -= best + np.log1p(others)
        # Scores this large have too few digits left for a close call.
        if np.fmin.reduce(best, axis=None) < -1e9:
            scores[((best < -1e9) & (others > 1e-9)).any(axis=(1, 2))] = np.nan
        return np.exp(scores, out=scores)
