"""The robust select rule keeps what matters and leaves out what a search finds by chance."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import searchfs
from searchfs import Holdout, InSample
from searchfs.constraints import Requires


def table(n_rows, n_columns, weights, noise=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, : len(weights)] @ weights + noise * rng.normal(size=n_rows)


@pytest.fixture(scope="module")
def planted():
    X, y = table(2_100, 300, [2, -2, 1.5, 1])
    return X[:100], y[:100], X[100:], y[100:]


def test_the_default_is_smaller_and_better_on_new_rows_than_the_lowest_loss(planted):
    X, y, X_new, y_new = planted
    robust = searchfs.search(Ridge(), X, y)
    best = robust.select("best")
    assert {0, 1, 2, 3} <= set(robust.columns)
    assert robust.n_features <= 8 < best.n_features
    assert best.loss == robust.front["loss"].min() < robust.loss
    errors = [np.mean((one.refit(X, y).predict(X_new) - y_new) ** 2) for one in (robust, best)]
    assert errors[0] < 0.8 * errors[1]


def test_noise_yields_few_features():
    X, y = table(60, 1_000, [0])
    assert searchfs.search(LogisticRegression(), X, y > 0).n_features <= 3


def test_it_can_be_chosen_afterwards_and_its_loss_is_the_estimators(planted):
    X, y = planted[0], planted[1] > 0
    default, best = (
        searchfs.search(LogisticRegression(), X, y, max_evals=300, select=rule) for rule in ("auto", "best")
    )
    later = pickle.loads(pickle.dumps(best)).select("robust")
    assert later.features == default.features != best.features
    assert default.n_evals == 300
    columns = list(later.columns)
    scores = cross_val_score(
        LogisticRegression(), X[:, columns], y, cv=later.folds, scoring="neg_brier_score"
    )
    assert later.loss == pytest.approx(-scores.mean(), rel=1e-6)


def test_after_a_named_strategy(planted):
    result = searchfs.search(Ridge(), *planted[:2], "sfs", max_features=20)
    assert result.n_features == 20
    assert result.select("robust").columns[:4] == (0, 1, 2, 3)
    assert result.select("robust").n_features <= 8


def shifted_score(model, X, y):
    return 50 - np.mean((model.predict(X) - y) ** 2)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": "r2"},
        {"scoring": "neg_mean_absolute_error"},
        {"scoring": shifted_score},
        {"scoring": shifted_score, "evaluator": Holdout()},
        {"evaluator": Holdout()},
        {"cv": TimeSeriesSplit(3)},
        {"sample_weight": np.arange(200) % 3},
        {"warm_start": False},
    ],
)
def test_a_small_but_certain_gain_is_kept(options, noise):
    X, y = table(200, 25, [100, 1], noise)
    result = searchfs.search(LinearRegression(), X, y, max_evals=120, **options)
    assert result.columns[:2] == (0, 1)
    assert result.n_features <= (5 if noise else 2) or options.get("scoring") is shifted_score


def test_hundreds_of_useful_columns_are_all_kept():
    result = searchfs.search(Ridge(), *table(3_000, 400, np.ones(300)), max_evals=100, cv=3)
    assert result.columns[:300] == tuple(range(300))
    assert result.n_features < 330


def test_an_interaction_that_no_ranking_sees_is_kept():
    X, _ = table(300, 10, [0])
    assert searchfs.search(KNeighborsClassifier(), X, X[:, 4] * X[:, 9] > 0).columns == (4, 9)


@pytest.mark.parametrize("seed", range(3))
def test_an_l1_model_is_left_no_zero_weight(seed):
    X, y = table(150, 40, np.linspace(1.5, 0.1, 12), seed=seed)
    result = searchfs.search(Lasso(0.4), X, y, max_evals=100)
    assert result.refit(X, y)[-1].coef_.all()


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), LogisticRegression()])
@pytest.mark.parametrize(("n_columns", "fixed"), [(30, ()), (30, [5]), (7, ())])
def test_constant_and_duplicate_columns_are_left_out(model, n_columns, fixed):
    X, y = table(200, n_columns, [2, 2, 2])
    X[:, 3], X[:, 4:7] = 1, X[:, :3]
    y = y > 0 if isinstance(model, LogisticRegression) else y
    chosen = searchfs.search(model, X, y, max_evals=200, fixed=fixed).columns
    assert sorted(column % 4 for column in chosen if column < 7) == [0, 1, 2]


def test_a_sweep_of_all_subsets_has_the_same_finalists():
    X, y = table(60, 19, [2, -2, 1])
    result = searchfs.search(Ridge(), X, y)
    assert result.n_evals == 2**19 - 1
    assert result.features == searchfs.search(Ridge(), X, y, max_evals=500).features


def test_bounds_groups_and_constraints_hold(planted):
    X, y = pd.DataFrame(planted[0][:, :30]).add_prefix("x"), planted[1]
    options = {"fixed": ["x20"], "feature_groups": {"pair": ["x0", "x11"]}, "max_evals": 200}
    result = searchfs.search(Ridge(), X, y, constraints=[Requires("x1", "x25")], **options)
    assert {"x0", "x11", "x1", "x25", "x2", "x3", "x20"} <= set(result.features)
    assert searchfs.search(Ridge(), X, y, min_features=15, **options).n_features >= 15
    assert searchfs.search(Ridge(), X, y, max_features=2, **options).features == ["x1", "x20"]
    assert searchfs.search(Ridge(), X, y, max_features=1, **options).features == ["x20"]


def test_with_prices_the_cheaper_twin_is_chosen():
    X, y = table(200, 8, [2, 2])
    X[:, 7] = X[:, 0]
    prices = {f"x{column}": 1 for column in range(8)} | {"x0": 3}
    chosen = searchfs.search(Ridge(), X, y, prices=prices).features
    assert {"x0", "x1", "x7"} & set(chosen) == {"x1", "x7"}


def test_several_classes_several_outputs_and_no_target():
    X, _ = table(150, 20, [0])
    classes = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
    assert searchfs.search(LogisticRegression(), X, classes, max_evals=60).columns[:3] == (0, 1, 2)
    assert searchfs.search(Ridge(), X, X[:, [2, 8]], max_evals=60).columns == (2, 8)
    assert (
        searchfs.search(KMeans(2), X[:, :3], scoring=lambda model, X, y=None: model.score(X)).n_features == 1
    )


def test_without_held_out_rows_the_default_is_the_lowest_loss_and_robust_is_refused():
    X, y = table(50, 5, [1])
    for result in (searchfs.search(Ridge(), X, y, evaluator=InSample()), searchfs.minimize(sum, 5)):
        assert result.loss == result.front["loss"].min()
        with pytest.raises(ValueError, match="held-out rows"):
            result.select("robust")
    with pytest.raises(ValueError, match="held-out rows"):
        searchfs.minimize(pytest.fail, 5, select="robust")


def test_the_default_budget_follows_the_rows_of_a_wide_table(planted):
    assert searchfs.search(Ridge(), *planted[:2]).n_evals == 1_600
