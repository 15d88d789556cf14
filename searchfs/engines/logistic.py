"""Logistic regression by the real solver's own steps, with the loss and its gradient in one vector pass.

A fit starts from zero, as the real one does. It so ends short of the optimum just where that one ends,
also on separable rows, and its result depends on no other subset.
"""

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from searchfs.arrays import Floats
from searchfs.core.batch import Batch, Subset
from searchfs.engines.base import Fold
from searchfs.engines.logistic_solver import fit_each
from searchfs.engines.scores import SCORING_SECONDS, ScoringEngine, aligned_zeros, by_column
from searchfs.evaluation.prepared import Unsuitable

# A block's rows are a whole number of vector loops. The loss multiplies a factor of up to 2 for each.
LANES, LONGEST_BLOCK = 32, 512
TYPICAL_PASSES = 20


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool)


class Logistic(ScoringEngine):
    name = "logistic"
    exact = False
    doubt = 0.0
    options: ClassVar = {
        "C": lambda value: isinstance(value, Real) and float(value) > 0,
        "l1_ratio": lambda ratio: isinstance(ratio, Real) and ratio == 0,
        "penalty": lambda penalty: penalty in ("l2", None),
        "tol": lambda tol: isinstance(tol, Real) and 0 <= float(tol) < math.inf,
        "max_iter": lambda count: isinstance(count, Integral) and 0 < int(count) < 2**63,
        "class_weight": lambda weights: isinstance(weights, dict) or weights == "balanced",
        "fit_intercept": _is_bool,
        "warm_start": _is_bool,
        "intercept_scaling": lambda value: isinstance(value, Real) and 0 < float(value) < math.inf,
        "n_jobs": lambda count: isinstance(count, Integral),
        "random_state": lambda seed: (
            isinstance(seed, np.random.RandomState) or (isinstance(seed, Integral) and 0 <= int(seed) < 2**32)
        ),
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        if model.warm_start and hasattr(model, "coef_"):
            raise Unsuitable("the model starts from an earlier fit")
        self._stopping = float(model.tol), int(model.max_iter)
        self._n_scores = 1 if fold.n_classes == 2 else fold.n_classes
        n_blocks = math.ceil(fold.n_train / LONGEST_BLOCK)
        self._block = LANES * math.ceil(fold.n_train / n_blocks / LANES)
        n_rows, padded = fold.n_train, n_blocks * self._block
        fold.reserve(8 * (fold.n_columns + self._n_scores + 2) * (padded + fold.n_test))
        table = by_column(fold, scored=False, length=padded)
        table[-1] *= model.fit_intercept
        targets, weights = aligned_zeros(self._n_scores, padded), aligned_zeros(padded)
        targets[:, :n_rows] = fold.y_train == np.arange(fold.n_classes)[-self._n_scores :, np.newaxis]
        weights[:n_rows] = _row_weights(model, fold)
        penalty = 0.0 if getattr(model, "penalty", "l2") is None else 1 / float(model.C)
        self._training = (
            *(rows.reshape(*rows.shape[:-1], n_blocks, self._block) for rows in (table, targets, weights)),
            np.append(np.full(fold.n_columns, penalty), 0.0),
            float(1 / weights.sum()),
            bool((weights[:n_rows] == 1).all()),
        )
        self._scored = by_column(fold, scored=True)[:, np.newaxis]

    def seconds(self, batch: Batch, size: int) -> float:
        one_pass = 4e-7 + self._n_scores * (self.fold.n_train * (6e-10 + 1e-10 * size) + 1e-8 * size)
        return TYPICAL_PASSES * one_pass + SCORING_SECONDS * self._n_scores * self.fold.n_test

    def scores(self, batch: Batch) -> Floats:
        return self._fit(batch)[0]

    def importances(self, columns: Subset) -> Floats | None:
        scores, coef = self._fit(Batch([columns]))
        return None if np.isnan(scores[0, 0, 0]) else np.linalg.norm(coef[:, :-1], axis=0)

    def _fit(self, batch: Batch) -> tuple[Floats, Floats]:
        scores = np.zeros((len(batch), self._n_scores, self.fold.n_test))
        work = aligned_zeros(self._n_scores + 2, self._block)
        room = work[2:], work[:2], np.empty(self.fold.n_columns + 1, np.intp)
        return scores, fit_each(self._training, self._scored, *self._stopping, *room, *batch.packed, scores)


def _row_weights(model: Any, fold: Fold) -> Floats:
    weights = np.ones(fold.n_train) if fold.weights is None else fold.weights
    if model.class_weight is None:
        return weights
    classes, y = fold.problem.classes, fold.problem.y_at(fold.prepared.train)
    try:
        of_class = compute_class_weight(model.class_weight, classes=classes, y=y, sample_weight=weights)
    except (TypeError, ValueError) as error:
        raise Unsuitable("class_weight does not fit the classes") from error
    if not (np.isfinite(of_class) & (of_class > 0)).all():
        raise Unsuitable("class_weight leaves a class without weight")
    weighted: Floats = weights * of_class[fold.y_train]
    return weighted
