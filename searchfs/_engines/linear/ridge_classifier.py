"""RidgeClassifier: ridge with a target of 1 or -1 for each class."""

from typing import Any, ClassVar

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Takes
from searchfs._engines.classifiers.class_weights import is_class_weight, row_weights
from searchfs._engines.classifiers.scores import ScoringEngine
from searchfs._engines.linear.engine import LeastSquares
from searchfs._utils.arrays import Floats


class RidgeClassifier(ScoringEngine, LeastSquares):
    name = "ridge_classifier"
    options: ClassVar = LeastSquares.options | {"class_weight": is_class_weight}
    takes = Takes()
    doubt = 1e-7

    def scores(self, batch: Batch) -> Floats:
        return self._predictions(batch)

    def _weights(self, model: Any) -> Floats | None:
        if not model.class_weight:
            return self.fold.weights
        return row_weights(model.class_weight, self.fold, balances_weights=False)

    def _by_other_means(self, columns: Subset) -> None:
        """The real solver's own rounding may decide the labels of such a subset."""
