"""A fitted model's own or permutation importances, for the columns that went in."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator

from searchfs._metrics.fold_scorer import FoldScorer
from searchfs._pipelines.columnwise import column_mixer, origins, split_pipeline
from searchfs._tables.table import Table
from searchfs._utils.arrays import Floats, Ints
from searchfs._utils.classes import is_sklearn

_OF_ONE = (
    "RANSACRegressor",
    "SelfTrainingClassifier",
    "FixedThresholdClassifier",
    "TunedThresholdClassifierCV",
)
_OF_SEVERAL = ("MultiOutputClassifier", "MultiOutputRegressor", "OneVsOneClassifier", "OneVsRestClassifier")


def model_importances(fitted: Any, labels: Sequence[Hashable]) -> Floats | None:
    """``feature_importances_`` or the size of ``coef_``, with one value for each input column.

    Parameters
    ----------
    fitted : estimator
        A fitted model, also at the end of a pipeline or inside a wrapper that hands it every column, such as
        ``TransformedTargetRegressor``, ``GridSearchCV`` or ``OneVsRestClassifier``.
    labels : sequence
        The columns that it was fitted on.

    Returns
    -------
    ndarray or None
        Over a column's one-hot outputs, importances add up and weights are averaged. Over classes and
        outputs it is their Euclidean norm. None if the model has neither, or a step before it mixes columns.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [1, 0], [0, 1]], [0, 2, -3])
    >>> model_importances(model, ["a", "b"]).round()
    array([2., 3.])
    """
    return _importances(fitted, np.arange(len(labels)), len(labels))


def _wrapped_models(model: Any) -> list[Any]:
    """The fitted models to which a wrapper hands all its columns."""
    if isinstance(model, TransformedTargetRegressor):
        return [model.regressor_]
    if is_sklearn(model, "CalibratedClassifierCV"):
        return [pair.estimator for pair in model.calibrated_classifiers_]
    if isinstance(model, FrozenEstimator):
        return [model.estimator]
    if is_sklearn(model, *_OF_ONE):
        return [getattr(model, "estimator_", model.estimator)]
    if is_sklearn(model, *_OF_SEVERAL):
        return list(model.estimators_)
    return [model.best_estimator_] if hasattr(model, "best_estimator_") else []


def _importances(fitted: Any, sources: Ints, n_columns: int) -> Floats | None:
    """``sources`` has the column behind each input of ``fitted``."""
    steps, model = split_pipeline(fitted)
    if any(column_mixer(step) is not None for step in steps):
        return None
    for step in steps:
        sources = origins(step, sources)
    if inner := _wrapped_models(model):
        parts = [part for one in inner if (part := _importances(one, sources, n_columns)) is not None]
        return np.linalg.norm(parts, axis=0) if len(parts) == len(inner) else None
    if (values := getattr(model, "feature_importances_", None)) is None:
        if (weights := getattr(model, "coef_", None)) is None:
            return None
        weights = np.atleast_2d(weights.toarray() if sparse.issparse(weights) else weights)
        values = np.linalg.norm(weights, axis=0) / np.bincount(sources)[sources]
    return np.bincount(sources, values, n_columns).astype(np.float64)


def permutation_importances(
    loss: Callable[[Any], float], X: Any, order: Ints, groups: Iterable[Ints] | None = None
) -> Floats:
    """How much a loss rises as each column in turn is shuffled.

    Parameters
    ----------
    loss : callable
        Takes a table like ``X``.
    X : DataFrame, array or sparse matrix
        An array is shuffled in place and put back, so it must be the caller's own.
    order : ndarray
        The row that each row takes its shuffled value from.
    groups : iterable of ndarray, optional
        The positions of columns to shuffle together; by default each column alone.
    """
    table, intact = Table(X), loss(X)
    groups = np.arange(table.n_columns)[:, np.newaxis] if groups is None else groups
    return np.array([loss(shuffled) - intact for shuffled in table.shuffled(groups, order)])


def shuffle_order(n_rows: int, seed: int) -> Ints:
    return np.random.default_rng(seed).permutation(n_rows)


def shuffled_importances(fitted: Any, X: Any, scorer: FoldScorer, seed: int) -> Floats:
    def loss(table: Any) -> float:
        # A copy, since a step with copy=False writes into what it is given.
        return scorer.of_model(fitted, table.copy("K") if isinstance(table, np.ndarray) else table)

    return permutation_importances(loss, X, shuffle_order(X.shape[0], seed))
