"""Comparing a search with the models that their owner would write for each subset."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer

import searchfs

MSE, BRIER = "neg_mean_squared_error", "neg_brier_score"
SUBSETS = [(0, 2), (1, 3), (1, 2, 3), (3,)]


def numbers(n_rows=160):
    """Four columns that all matter, of which ``b`` is a category's code."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=list("abcd")).assign(
        b=rng.integers(6, size=n_rows)
    )
    return X, 2 * np.sin(2.3 * X["b"]) + X["a"] + X["c"] + X["d"] * (1 + X["c"] + X["b"] % 2)


def search(estimator, X, y, subsets=SUBSETS, **options):
    return searchfs.search(estimator, X, y, lambda run: run.evaluate(subsets), **{"cv": 2} | options)


def assert_as_written(make, X, y, subsets=SUBSETS, scoring=MSE, params=lambda columns: {}, array=False):
    """``make(columns)`` and ``params(columns)`` are for just those columns. The search gets those for all."""
    table = X.to_numpy() if array else X
    result = search(make(list(X)), table, y, subsets, scoring=scoring, params=params(list(X)) or None)
    assert result.failures.empty, result.failures["error"].iloc[0]
    assert len(result.history) == len(subsets)
    for subset, loss in zip(subsets, result.history["loss"], strict=True):
        columns, scores = list(X.columns[list(subset)]), []
        for rows in result.folds:
            fitted_on, scored = (X[columns].iloc[side] for side in rows)
            if array:
                fitted_on, scored = fitted_on.to_numpy(), scored.to_numpy()
            model = make(columns)
            model.fit(fitted_on, y.to_numpy()[rows[0]], **params(columns))
            scores.append(get_scorer(scoring)(model, scored, y.iloc[rows[1]]))
        assert loss == pytest.approx(-np.mean(scores), rel=1e-6), columns
    return result


def places(names, columns):
    return [columns.index(name) for name in names if name in columns]


def among(names, columns):
    return [name for name in names if name in columns]


def each(columns, default=0, **values):
    return [values.get(name, default) for name in columns]


def joined(items):
    return ",".join(map(str, items))
