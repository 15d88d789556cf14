"""Searches follow the loss to subsets of any size."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score

import searchfs

MSE = "neg_mean_squared_error"


def table(n_useful, n_columns, n_rows=1_500):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :n_useful].sum(axis=1) + rng.normal(size=n_rows)


def loss_of(X, y, result):
    return -cross_val_score(Ridge(), X, y, cv=result.folds, scoring=MSE).mean()


@pytest.mark.parametrize("strategy", ["auto", "annealing", "onemax", "nsga2", "optuna"])
def test_all_columns_are_reached_when_all_are_useful(strategy):
    X, y = table(300, 300)
    result = searchfs.search(Ridge(), X, y, strategy, max_evals=80, cv=3)
    assert result.n_features == 300
    assert result.loss == pytest.approx(loss_of(X, y, result))


def test_auto_cuts_the_noise_from_a_wide_subset():
    X, y = table(220, 500)
    result = searchfs.search(Ridge(), X, y, max_evals=80, cv=3)
    assert set(range(220)) <= set(result.columns)
    assert result.loss < 1.1 * loss_of(X[:, :220], y, result) < loss_of(X, y, result)


def test_auto_goes_as_wide_as_the_bounds_allow():
    assert searchfs.search(Ridge(), *table(300, 300), max_features=260, max_evals=80, cv=3).n_features > 250


def test_sparse_words():
    X = sparse.random(1_200, 260, density=0.05, format="csr", rng=0)
    y = X @ np.ones(260)
    result = searchfs.search(Ridge(), X, y, max_evals=25, cv=2)
    assert result.loss <= loss_of(X, y, result) * (1 + 1e-6)


@pytest.mark.parametrize("options", [{"max_evals": 1}, {"max_evals": 30, "warm_start": [[3]]}])
def test_auto_always_scores_all_columns(options):
    assert searchfs.minimize(len, 1_000, **options).history["n_features"].max() == 1_000


def test_a_function_is_followed_to_a_wide_optimum():
    def loss(subset):
        return sum(-10 if feature < 250 else 1 for feature in subset)

    assert searchfs.minimize(loss, 320, max_evals=1_000).loss < -2_480
