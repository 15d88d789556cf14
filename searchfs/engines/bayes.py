"""Gaussian naive Bayes."""

from typing import Any, ClassVar

import numpy as np

from searchfs.arrays import Array
from searchfs.core.batch import Batch
from searchfs.engines.base import Engine, Fold
from searchfs.engines.scores import to_response
from searchfs.evaluation.prepared import Unsuitable


class NaiveBayes(Engine):
    name = "naive_bayes"
    options: ClassVar = {}

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        if fold.weights is not None:
            raise Unsuitable("the rows are weighted")
        self.exact = fold.is_plain
        X, self._scored = fold.read_train(), fold.read_test().T
        groups = [X[fold.y_train == label] for label in range(fold.n_classes)]
        self._means = np.array([group.mean(axis=0) for group in groups])[:, :, None]
        self._variances = np.array([group.var(axis=0) for group in groups])[:, :, None]
        self._log_priors = np.log([[len(group)] for group in groups])
        self._smoothing = model.var_smoothing * X.var(axis=0)

    def seconds(self, batch: Batch, size: int) -> float:
        return 3e-5 + 3e-9 * size * self.fold.n_test * self.fold.n_classes

    def respond(self, batch: Batch) -> Array:
        scores = []
        for columns in map(list, batch):
            variances = self._variances[:, columns] + (self._smoothing[columns].max() or np.nan)
            terms = (self._scored[columns] - self._means[:, columns]) ** 2 / variances + np.log(variances)
            scores.append(self._log_priors - terms.sum(axis=1) / 2)
        return to_response(np.array(scores), self.response)
