"""Fitting and scoring the real estimator, with nothing prepared or validated twice."""

import copy
import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import config_context

from searchfs._core.batch import Subset
from searchfs._evaluation.fit_params import FitCall, weights_requested
from searchfs._evaluation.importances import model_importances, shuffled_importances
from searchfs._evaluation.problem import Problem
from searchfs._metrics.fold_scorer import FoldScorer
from searchfs._pipelines.offsets import offset_key, with_offset
from searchfs._pipelines.parts import parts_of
from searchfs._pipelines.references import names_columns
from searchfs._pipelines.restriction import Restriction
from searchfs._tables.table import take_columns, take_rows
from searchfs._utils.arrays import Floats


class Fitter:
    """``fitter(columns, fold)`` is the loss of a clone of the user's estimator on the user's table."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._estimator = weights_requested(problem)
        self._config = dict(problem.sklearn_config)
        self._params: list[dict[str, Any]] = [{}] * len(problem.folds)
        self._offsets: list[tuple[Any, Any] | None] = [None] * len(problem.folds)
        if problem.params:
            self._params = [problem.given_params.at(train) for train, _ in problem.folds]
            self._offsets = [self._offsets_of(fold) for fold in range(len(problem.folds))]
        self._fit = FitCall(problem, self._estimator)
        self._names_columns = problem.make is not None or names_columns(self._estimator)
        # The parts of a meta-estimator may make gaps of their own.
        is_plain = problem.make is None and not problem.params and len(list(parts_of(self._estimator))) == 1
        if is_plain and self._inputs_are_finite():
            self._config["assume_finite"] = True
        self._latest: tuple[Subset, Any, Any] | None = None
        self._restriction: tuple[Subset, Restriction] | None = None

    def __call__(self, columns: Subset, fold: int) -> float:
        return self.losses(columns, fold, [self.problem.fold_scorer(fold)])[0]

    def losses(self, columns: Subset, fold: int, scorers: list[FoldScorer]) -> list[float]:
        """From one fit."""
        with config_context(**self._config):
            model, _, X_test = self.fit(columns, fold)
            if offsets := self._offsets[fold]:
                model = with_offset(model, offsets[1])
            losses = [scorer.of_model(model, X_test) for scorer in scorers]
        self._config["skip_parameter_validation"] = self.problem.make is None
        return losses

    def fit(self, columns: Subset, fold: int) -> tuple[Any, Any, Any]:
        """The fitted model, with the training and the scored rows as it takes them."""
        estimator, X_train, X_test = self._inputs(columns, fold)
        params = self._params[fold]
        if params:
            latest = self._restriction
            if latest is None or latest[0] != columns:
                latest = self._restriction = columns, Restriction(self.problem.table, self.problem.y, columns)
            params = latest[1].params(params, self.problem.estimator)
        fit = self._fit if self.problem.make is None else FitCall(self.problem, estimator)
        return fit(copy.deepcopy(estimator), X_train, params, self.problem.folds[fold][0]), X_train, X_test

    def importances(self, columns: Subset, fold: int) -> tuple[Floats, float]:
        """With the loss of the same fit, or NaN where scoring fails."""
        with config_context(**self._config):
            model, X_train, X_test = self.fit(columns, fold)
            offsets, scorer, loss = self._offsets[fold], self.problem.fold_scorer(fold), math.nan
            with suppress(Exception):
                loss = scorer.of_model(with_offset(model, offsets[1]) if offsets else model, X_test)
            own = model_importances(model, columns)
            if own is not None:
                return own, loss
            train = self.problem.folds[fold][0]
            places = self.problem.places_to_shuffle(train)
            scorer = self.problem.scorer(train[places])
            if offsets:
                model = with_offset(model, take_rows(offsets[0], places))
            return shuffled_importances(model, take_rows(X_train, places), scorer, self.problem.seed), loss

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None, "_restriction": None}

    def _offsets_of(self, fold: int) -> tuple[Any, Any] | None:
        """Those of the training and of the scored rows."""
        params = self._params[fold]
        if not params or (key := offset_key(self._estimator, params)) is None:
            return None
        return params[key], self.problem.given_params.scored_offset(
            key, params[key], *self.problem.folds[fold]
        )

    def _inputs_are_finite(self) -> bool:
        return self.problem.table.is_known_finite

    def _inputs(self, columns: Subset, fold: int) -> tuple[Any, Any, Any]:
        latest = self._latest
        if latest is None or latest[0] != columns:
            estimator = self._estimator
            if self._names_columns:
                estimator = weights_requested(self.problem, self.problem.estimator_for(columns))
            table, data = self.problem.table, self._data
            if self.problem.make is not None and table.is_frame:
                data = quickest_input(replace(self.problem, estimator=estimator, make=None))
            X = take_columns(data, columns)
            if data is not table.data and len(table.dtypes) > 1 and table.integer_columns.issuperset(columns):
                X = X.astype(np.int64)
            latest = self._latest = (
                columns,
                estimator,
                X.asformat(table.data.format) if table.is_sparse else X,
            )
        train, test = self.problem.folds[fold]
        table = self.problem.table
        return latest[1], table.rows_of(latest[2], train), table.rows_of(latest[2], test)

    @cached_property
    def _data(self) -> Any:
        table = self.problem.table
        if table.is_sparse:
            return table.data.tocsc()
        return quickest_input(self.problem)


def fit_model(problem: Problem, columns: Subset) -> Any:
    """The user's model, fitted on these columns of their own table and the first fold's training rows."""
    train = problem.folds[0][0]
    model = weights_requested(problem, problem.estimator_for(columns))
    restriction = Restriction(problem.table, problem.y, columns)
    params = restriction.params(problem.given_params.at(train), problem.estimator)
    X = take_rows(take_columns(problem.table.data, columns), train)
    with config_context(**problem.sklearn_config):
        return FitCall(problem, model)(model, X, params, train)


def quickest_input(problem: Problem) -> Any:
    """The table's data, or the array into which scikit-learn would turn every slice of it at once.

    That spares it a millisecond for each frame, and far more for a wide one.
    """
    table = problem.table
    if table.is_frame and table.dtypes == {np.dtype(np.int64)} and _ignores_labels(problem):
        return table.integers
    return table.numbers if is_blind_to_frames(problem) else table.data


def is_blind_to_frames(problem: Problem) -> bool:
    """Whether scikit-learn would turn every slice of this frame into an array of these numbers at once."""
    table, floats = problem.table, np.dtype(np.float64)
    is_numeric = table.is_frame and floats in table.dtypes and table.dtypes <= {floats, np.dtype(np.int64)}
    return is_numeric and _ignores_labels(problem)


def _ignores_labels(problem: Problem) -> bool:
    if (
        problem.make is not None
        or not problem.table.is_light
        or problem.params
        or not problem.metric.responses
    ):
        return False
    return not names_columns(problem.estimator) and all(
        type(part).__module__.startswith("sklearn.") and not _takes_function(part)
        for part in parts_of(problem.estimator)
    )


def _takes_function(part: Any) -> bool:
    return any(
        callable(value) and not isinstance(value, type) for value in part.get_params(deep=False).values()
    )
