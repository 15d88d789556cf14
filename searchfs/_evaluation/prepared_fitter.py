"""Refitting only the model of a pipeline, on columns that were transformed beforehand."""

from dataclasses import replace
from typing import Any

from sklearn.compose import ColumnTransformer

from searchfs._core.batch import Subset
from searchfs._evaluation.per_fold import PerFold
from searchfs._evaluation.prepared import PreparedFold
from searchfs._evaluation.refit import Fitter
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._pipelines.parts import parts_of


class PreparedFitter(Fitter):
    """Leaves to ``whole`` the folds that could not be prepared.

    Attributes
    ----------
    may_break_ties : bool
        A ``ColumnTransformer`` gives some subsets row by row in memory and others column by column. That sets
        the order of the model's sums, whose last digit shows in a metric that jumps at a tie.
    """

    def __init__(self, whole: Fitter, folds: PerFold[PreparedFold]) -> None:
        self._folds, self._whole = folds, whole
        steps, model = split_pipeline(whole.problem.estimator)
        stacks = any(isinstance(part, ColumnTransformer) for step in steps for part in parts_of(step))
        self.may_break_ties = stacks and whole.problem.metric.is_stepwise
        # Alone, integer columns may pass the steps as integers, whose neighbours tie otherwise than floats'.
        self._own_integers: set[int] = set()
        if any(type(part).__module__.startswith("sklearn.neighbors") for part in parts_of(model)):
            self._own_integers = whole.problem.table.integer_columns
        super().__init__(replace(whole.problem, estimator=model))

    def __call__(self, columns: Subset, fold: int) -> float:
        prepared = self._folds[fold]
        # A scaler rounds a lone column differently, and last digits decide between tied neighbours.
        is_special = len(columns) == 1 or self._own_integers.issuperset(columns)
        if is_special or prepared is None or prepared.kept is None:
            return self._whole(columns, fold)
        return super().__call__(columns, fold)

    def _inputs_are_finite(self) -> bool:
        are_all_built = len(self._folds.first) == len(self.problem.folds)
        return are_all_built and all(
            side.is_known_finite for fold in self._folds.first for side in fold.kept or ()
        )

    def _inputs(self, columns: Subset, fold: int) -> tuple[Any, Any, Any]:
        prepared = self._folds[fold]
        assert prepared is not None
        X_train, X_test = prepared.model_inputs(columns)
        return self._estimator, X_train, X_test
