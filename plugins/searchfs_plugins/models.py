"""Importances that come from the user's own estimator."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring

import searchfs
from searchfs.toolkit import Array, Floats, Ints, Table, permutation_importances, take_rows
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import design
from searchfs_plugins.ensembles import random_forest
from searchfs_plugins.method import SUPERVISED, check_options, read_targets, sample_rows, suits

MOST_REPEATS = 5
ENOUGH_SCORED_ROWS = 3_000


def model(X: Any, y: Any, *, task: str, rng: Generator, estimator: Any = None) -> Floats:
    """The ``coef_`` or ``feature_importances_`` of an estimator, by default the one being searched."""
    if estimator is None:
        raise ValueError("'model' takes an estimator, as in WarmStart('model', estimator=Ridge()); got None.")
    # A copy, since an estimator with copy_X=False writes into what it is given.
    importances = searchfs.model_importances(estimator.fit(copy.deepcopy(X), y), Table(X).labels)
    if importances is None:
        raise ValueError(
            "'model' takes an estimator with coef_ or feature_importances_ for its input columns; "
            f"got {type(estimator).__name__}. Use 'permutation', which takes any."
        )
    return importances


def _default_scorer(fitted: Any, X: Any, y: Array) -> float:
    """Minus the squared error, of probabilities for a classifier; or else the model's own score."""
    if is_regressor(fitted) and y.dtype.names is None:
        return -float(np.mean(np.square(np.reshape(fitted.predict(X), y.shape) - y)))
    if is_classifier(fitted) and hasattr(fitted, "predict_proba") and y.ndim == 1:
        return -float(np.mean(np.square(fitted.predict_proba(X) - (y[:, None] == fitted.classes_))))
    return float(fitted.score(X, y))


def _split(y: Array, task: str, test_size: float, max_rows: int | None, rng: Generator) -> tuple[Ints, Ints]:
    """Training and held-out rows, stratified for one output of classes."""
    classes = pd.factorize(y)[0] if task == "classification" and y.ndim == 1 else None
    rows = rng.permutation(sample_rows(len(y), max_rows, rng, classes))
    if classes is not None:
        rows = rows[np.argsort(classes[rows], kind="stable")]
    held = np.diff(np.floor(np.arange(len(rows) + 1) * test_size)) > 0
    if held.all() or held.sum() < 2:
        raise ValueError(
            f"test_size takes a share that leaves rows to train on and 2 to shuffle; got {test_size} "
            f"of {len(rows)} samples."
        )
    return np.sort(rows[~held]), np.sort(rows[held])


@suits(*SUPERVISED)
def permutation(
    X: Any,
    y: Any,
    *,
    task: str,
    rng: Generator,
    estimator: Any = None,
    scoring: str | Callable[..., float] | None = None,
    test_size: float = 0.25,
    n_repeats: int | None = None,
    max_rows: int | None = 15_000,
    max_columns: int | None = 1_000,
) -> Floats:
    """How much the loss on held-out rows rises when a column is shuffled (Breiman 2001).

    The estimator is the one being searched, or else a random forest.
    """
    limits = {"n_repeats": n_repeats, "max_rows": max_rows, "max_columns": max_columns}
    check_options(test_size=test_size, **{name: value for name, value in limits.items() if value is not None})
    n_columns = X.shape[1]
    # Records, such as survival times, mean something only to the estimator.
    is_records = estimator is not None and isinstance(y, np.ndarray) and y.dtype.names is not None
    targets = [] if is_records else read_targets(y, task)
    if not (targets or is_records):
        return np.zeros(n_columns)
    y, owner = np.asarray(y.toarray() if sparse.issparse(y) else y), np.arange(n_columns)
    if estimator is None:
        numbers = design(Columns(X))
        X, owner = numbers.matrix.astype(np.float32), numbers.owner
        y = np.column_stack([target.for_model() for target in targets])
    y = y[:, 0] if y.shape[1:] == (1,) else y
    train, test = _split(y, task, test_size, max_rows, rng)
    if estimator is None:
        estimator = random_forest(numbers, targets[0].take(train), rng, None)
    X_train = take_rows(X, train)
    fitted = estimator.fit(X_train, y[train])

    tried = np.arange(n_columns)
    if max_columns is not None and n_columns > max_columns:
        relevance = searchfs.model_importances(fitted, Table(X).labels)
        if relevance is None:
            relevance = (
                searchfs.rank(X_train, y[train], "f_test", task)["score"].loc[Table(X).labels].to_numpy()
            )
        tried = np.argsort(-np.bincount(owner, relevance), kind="stable")[:max_columns]

    # The repeats are stacked, since one large prediction costs less than several small ones.
    repeats = n_repeats or int(np.clip(ENOUGH_SCORED_ROWS // len(test), 1, MOST_REPEATS))
    order = np.concatenate([rng.permutation(len(test)) for _ in range(repeats)])
    X_test, y_test = take_rows(X, np.tile(test, repeats)), y[np.tile(test, repeats)]
    scorer = _default_scorer if scoring is None else check_scoring(fitted, scoring)
    groups = (np.flatnonzero(owner == column) for column in tried)
    rises = np.zeros(n_columns)
    rises[tried] = permutation_importances(
        lambda table: -scorer(fitted, table, y_test), X_test, order, groups
    )
    return rises
