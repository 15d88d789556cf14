"""Properties of every registered strategy, and the known answers."""

import inspect
import itertools
import re

import numpy as np
import pytest
from datasets import california, iris, load
from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
from oracles import assert_true_losses, plain_loss
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes, make_regression
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.feature_selection import RFE, SequentialFeatureSelector
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs
from searchfs import strategies

NAMES = searchfs.list_strategies()
MSE = "neg_mean_squared_error"
WALKS = {"sfs", "sbs", "sffs", "floating", "sbfs", "rfe"}


def correlated(seed, n_columns=12):
    return make_regression(120, n_columns, n_informative=6, effective_rank=4, noise=1.5, random_state=seed)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(2))
def test_budget_is_exact_and_the_seed_decides(name, seed):
    X, y = correlated(seed, 45)
    first, second = (searchfs.search(Ridge(), X, y, name, max_evals=37, random_state=seed) for _ in range(2))
    assert first.n_evals == len(first.history) == len(set(map(tuple, first.history["features"]))) == 37
    assert first.history.equals(second.history)
    assert first.stop_reason == "max_evals"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(3))
def test_answers_keep_the_bounds_and_the_front_is_one(name, seed):
    X, y = correlated(seed)
    low, high = sorted(np.random.default_rng(seed).integers(2, 8, 2).tolist())
    result = searchfs.search(
        Ridge(0.01), X, y, name, min_features=low, max_features=high, fixed=["x3"], random_state=seed,
        feature_groups={"pair": ["x0", "x7"]}, max_evals=None if name in WALKS else 60,
    )  # fmt: skip
    sized = result.by_size if name in WALKS else result.history
    assert sized["n_features"].between(low, high).all()
    for size, features in zip(result.history["n_features"], result.history["features"], strict=True):
        assert "x3" in features
        assert ("x0" in features) == ("x7" in features)
        assert size == len(features) - ("x0" in features)
    assert (np.diff(result.front["n_features"]) > 0).all()
    assert (np.diff(result.front["loss"]) < 0).all()
    allowed = result.history[result.history["n_features"].between(low, high)]
    np.testing.assert_allclose(result.by_size["loss"], allowed.groupby("n_features")["loss"].min())
    assert_true_losses(result, X, y, MSE)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("options", [{}, {"fixed": ["x0"]}])
def test_one_column(name, options):
    X, y = correlated(0)
    result = searchfs.search(Ridge(), X[:, :1], y, name, **options)
    assert (result.features, result.n_evals) == (["x0"], 1)


def test_names_ignore_case_and_dashes_and_unknown_ones_list_the_known():
    assert isinstance(strategies.resolve("NSGA-2")[0], strategies.NSGA2)
    with pytest.raises(ValueError, match=r"Unknown strategy 'best'.*annealing.*sfs"):
        searchfs.minimize(len, 3, "best")


@pytest.mark.parametrize(("name", "direction"), [("sfs", "forward"), ("sbs", "backward")])
@pytest.mark.parametrize("model", [Ridge(0.01), KNeighborsRegressor()])
def test_sequential_matches_scikit_learn(name, direction, model):
    X, y = correlated(3, 9)
    peer = SequentialFeatureSelector(model, n_features_to_select=4, direction=direction, scoring="r2", cv=3)
    result = searchfs.search(model, X, y, name, n_features=4, scoring="r2", cv=3)
    assert result.support.tolist() == peer.fit(X, y).support_.tolist()


@pytest.mark.parametrize(("name", "size"), [("sffs", 8), ("sbfs", 2)])
def test_floating_matches_mlxtend(name, size):
    n_improved = 0
    for seed in range(5):
        X, y = correlated(seed, 10)
        X = X + np.roll(X, 1, axis=1) + np.roll(X, 2, axis=1)
        peer = Mlxtend(Ridge(1e-4), size, forward=name == "sffs", floating=True, scoring=MSE, cv=0).fit(X, y)
        options = {
            "evaluator": searchfs.InSample(),
            "max_features" if name == "sffs" else "min_features": size,
        }
        result = searchfs.search(
            Ridge(1e-4), X, y, getattr(strategies, name.upper())(must_improve=True), **options
        )
        assert result.select(size).columns == peer.k_feature_idx_
        plain = searchfs.search(Ridge(1e-4), X, y, name.replace("f", "", 1), **options)
        n_improved += result.by_size["loss"].sum() < plain.by_size["loss"].sum() - 1e-9
    assert n_improved


def test_tol_ends_the_walk():
    losses = [None, 10, 5, 4.9, 1, 0]
    assert (
        searchfs.minimize(lambda s: losses[len(s)], 5, strategies.SFS(tol=0.5)).by_size["n_features"].max()
        == 3
    )
    assert (
        searchfs.minimize(lambda s: losses[len(s)], 5, strategies.SBS(tol=2)).by_size["n_features"].min() == 3
    )


def test_exhaustive_matches_brute_force():
    X, y = correlated(1, 6)
    result = searchfs.search(Ridge(0.01), X, y, "exhaustive", cv=3)
    for size in range(1, 7):
        subsets = itertools.combinations(range(6), size)
        best = min(subsets, key=lambda one: plain_loss(Ridge(0.01), X, y, one, result.folds, MSE))
        assert result.select(size).columns == best


def test_exhaustive_refuses_what_would_not_end():
    with pytest.raises(ValueError, match=r"1,099,511,627,775 subsets.*max_features"):
        searchfs.search(Ridge(), *correlated(0, 40), "exhaustive")


def test_rfe_matches_scikit_learn_and_shuffles_without_importances():
    X, y = correlated(2)
    result = searchfs.search(Ridge(0.01), X, y, "rfe", n_features=4, evaluator=searchfs.InSample())
    assert result.support.tolist() == RFE(Ridge(0.01), n_features_to_select=4).fit(X, y).support_.tolist()
    stepped = searchfs.search(
        KNeighborsRegressor(), X, 9 * X[:, 2] - 9 * X[:, 5], strategies.RFE(step=3), cv=2
    )
    assert stepped.by_size["n_features"].tolist() == list(range(1, 13))
    assert stepped.select(2).columns == (2, 5)


def test_diabetes_known_answers():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    best, forward, backward = (
        searchfs.search(LinearRegression(), X, y, name, evaluator=searchfs.InSample()).by_size
        for name in ("exhaustive", "sfs", "sbs")
    )
    rss = [1719581.81, 1416694.01, 1362708.69, 1331431.40, 1287881.16, 1271494.00, 1267807.81, 1264714.58,
           1264068.10, 1263985.79]  # fmt: skip
    np.testing.assert_allclose(best["loss"] * len(y), rss, atol=0.01)
    assert best["features"][4] == ["sex", "bmi", "bp", "s3", "s5"]
    order = dict.fromkeys(name for features in forward["features"] for name in features)
    assert list(order) == ["bmi", "s5", "bp", "s1", "sex", "s2", "s4", "s6", "s3", "age"]
    np.testing.assert_allclose(
        [forward["loss"][4] * len(y), backward["loss"][4] * len(y)], 1310870.85, atol=0.01
    )


@pytest.mark.parametrize(
    ("data", "model", "scoring", "columns"),
    [
        ("communities_crime", Ridge(), MSE, "3 10 11 37 43 47 49 67 70 89"),
        (
            "sonar",
            make_pipeline(StandardScaler(), KNeighborsClassifier()),
            "accuracy",
            "9 10 22 26 29 32 47 51 53 57",
        ),
        (
            "spambase",
            make_pipeline(StandardScaler(), LogisticRegression()),
            "roc_auc",
            "6 15 24 26 41 44 45 51 52 55",
        ),
        ("spambase", GaussianNB(), "accuracy", "6 9 11 13 15 20 32 38 51 52"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*tie on")
def test_sfs_known_answers(data, model, scoring, columns):
    X, y = load(data)
    result = searchfs.search(model, X.dropna(axis=1), y, "sfs", n_features=10, cv=5, scoring=scoring)
    assert result.columns == tuple(map(int, columns.split()))


def test_rfe_known_answer():
    result = searchfs.search(
        ExtraTreesRegressor(25), *california(), "rfe", n_features=4, evaluator=searchfs.Holdout()
    )
    assert result.columns == (0, 5, 6, 7)


@pytest.mark.parametrize("name", ["annealing", "onemax", "nsga2"])
def test_handbook_examples_are_one_call(name):
    X, y = iris()
    holdout = searchfs.Holdout(X=X[70:], y=y[70:])
    result = searchfs.search(ExtraTreesClassifier(10), X[:70], y[:70], name, loss=log_loss, evaluator=holdout)
    assert_true_losses(result, X, y, "neg_log_loss")
    assert {"x2", "x3"} & set(result.features)
    X, y = (part[::15] for part in california())
    result = searchfs.search(ExtraTreesRegressor(5), X, y, name, loss=mean_squared_error, cv=5, max_evals=40)
    assert_true_losses(result, X, y, MSE)


@pytest.mark.filterwarnings("ignore:.*failed")
@pytest.mark.parametrize("name", ["sfs", "sffs"])
@pytest.mark.parametrize(("needed", "fixed"), [(2, []), (3, []), (3, [1])])
def test_forward_selection_with_a_model_that_needs_several_columns(name, needed, fixed):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 8))
    y = X[:, 1] + X[:, 6] - X[:, 4] + 0.1 * rng.normal(size=100)
    result = searchfs.search(PLSRegression(needed), X, y, name, n_features=3, fixed=fixed, cv=2)
    assert result.columns == (1, 4, 6)


class Documented:
    """Gives only the members that the class's docstrings describe."""

    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        kind = type(self.inner)
        listed = re.findall(r"^(\w[\w, ]*) : ", inspect.getdoc(kind), re.MULTILINE)
        is_listed = name in ", ".join(listed).split(", ")
        assert is_listed or (not name.startswith("_") and getattr(kind, name).__doc__), name
        value = getattr(self.inner, name)
        return Documented(value) if name in ("archive", "space") else value

    def __contains__(self, subset):
        return subset in self.inner


@pytest.mark.parametrize(("engine", "max_evals"), [("auto", 900), ("refit", 40)])
def test_auto_uses_only_what_is_documented(engine, max_evals):
    X, y = correlated(0, 160)
    result = searchfs.search(
        Ridge(), X, y, lambda run: strategies.Auto()(Documented(run)), cv=2, engine=engine,
        max_evals=max_evals, race=engine == "refit",
    )  # fmt: skip
    assert result.n_evals == max_evals
