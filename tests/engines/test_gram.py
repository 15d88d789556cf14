"""The engines that share a fold's Gram matrices: several outputs, RidgeClassifier, PLS and the lasso."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from classifier_cases import AWKWARD, Trial, awkward, batches, weights_for
from classifier_cases import table as classes
from oracles import assert_engine_agrees, assert_true_losses
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import LeaveOneOut

import searchfs
from searchfs._core import run as run_module
from searchfs._core.batch import Batch
from searchfs._engines import build_engines, engine_for
from searchfs._evaluation.evaluators import choose_evaluator
from searchfs._evaluation.prepared import prepare
from searchfs._evaluation.problem import make_problem

MSE, MAE = "neg_mean_squared_error", "neg_mean_absolute_error"
# A model with its engine, and how near its losses are to the real ones.
MODELS = [
    (Ridge(3.0), "linear", 1e-9),
    (PLSRegression(2), "pls", 1e-9),
    (ElasticNet(0.1, tol=1e-10, max_iter=9_999), "lasso", 1e-7),
]
pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning"),
    pytest.mark.filterwarnings("ignore:.*weights apply to the score only"),
]


def table(n_outputs=None, n_rows=90, n_columns=12):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) + 2
    y = X[:, :4] @ rng.normal(size=(4, n_outputs or 1)) + rng.normal(size=(n_rows, n_outputs or 1))
    return X, y * np.arange(1, n_outputs + 1) if n_outputs else y[:, 0]


def engines(models, X, y):
    """Of the first fold, which is prepared once."""
    problem = make_problem(
        models[0], X, y, scoring=MSE, loss=None, groups=None, params=None,
        evaluator=choose_evaluator(3, None), sample_weight=None, seed=0,
    )  # fmt: skip
    prepared = prepare(problem)
    return [build_engines(engine_for(model), model, problem, prepared)[0] for model in models]


@pytest.mark.parametrize(("model", "engine", "rtol"), MODELS)
@pytest.mark.parametrize(
    "scoring", [MSE, "r2", "neg_root_mean_squared_error", MAE, "neg_median_absolute_error"]
)
@pytest.mark.parametrize("n_outputs", [None, 3])
def test_scorers_with_weights(model, engine, rtol, scoring, n_outputs):
    X, y = table(n_outputs)
    assert_engine_agrees(model, X, y, engine, scoring, weights_for(y), rtol, min_features=3, cv=2)


@pytest.mark.parametrize(("model", "engine", "rtol"), MODELS)
def test_more_columns_than_rows(model, engine, rtol):
    X, y = table(2, 24, 320)
    result = searchfs.search(model, X, y, "random", min_features=2, max_features=30, max_evals=8, cv=3)
    assert result.engine == engine
    assert_true_losses(result, X, y, MSE, rows=result.history, rtol=rtol)


@pytest.mark.parametrize(("model", "engine", "rtol"), MODELS)
@pytest.mark.parametrize("n_outputs", [None, 3])
def test_importances(model, engine, rtol, n_outputs):
    X, y = table(n_outputs)
    (built,), columns = engines([model], X, y), (0, 2, 3, 9)
    train = built.fold.prepared.train
    coef = np.atleast_2d(clone(model).fit(X[np.ix_(train, columns)], y[train]).coef_)
    np.testing.assert_allclose(built.importances(columns), np.linalg.norm(coef, axis=0), rtol=10 * rtol)


@pytest.mark.parametrize("model", [Ridge(), PLSRegression(1), Lasso(0.05)], ids=repr)
def test_a_loss_does_not_depend_on_its_batch(model):
    (engine,) = engines([model], *table(2))
    for batch in batches(12):
        alone = [engine.losses(Batch([columns]))[0] for columns in batch]
        np.testing.assert_allclose(engine.losses(batch), alone, rtol=1e-11)


def test_engines_of_one_fold_share_their_matrices_while_they_live():
    X, y = table()
    models = [Ridge(0.1), Ridge(300), Lasso(), PLSRegression(), Ridge(fit_intercept=False)]
    together, batch = engines(models, X, y), Batch([(0, 1, 5)])
    assert [one.gram is together[0].gram for one in together] == [True] * 4 + [False]
    assert [one.losses(batch) for one in together] == [
        engines([one], X, y)[0].losses(batch) for one in models
    ]
    prepared = weakref.ref(together[0].fold.prepared)
    del together
    gc.collect()
    gc.collect()
    assert prepared() is None


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(fit_intercept=False)], ids=repr)
@pytest.mark.parametrize("scoring", [MSE, "r2", MAE])
def test_several_outputs_with_collinear_columns_and_an_empty_target(model, scoring):
    X, y = table(3)
    X[:, 5], y[:, 1] = X[:, 0] + X[:, 1], 0
    assert_engine_agrees(model, X, pd.DataFrame(y), "linear", scoring)


def test_several_outputs_are_swept(monkeypatch):
    X, y = table(3, n_columns=7)
    listed = searchfs.search(Ridge(), X, y, "exhaustive", scoring="r2")
    monkeypatch.setattr(run_module, "LONGEST_LISTING", 5)
    swept = searchfs.search(Ridge(), X, y, "exhaustive", scoring="r2")
    assert len(swept.history) < len(listed.history)
    assert swept.by_size["features"].tolist() == listed.by_size["features"].tolist()
    assert_true_losses(swept, X, y, "r2")


@pytest.mark.parametrize("response", ["predict", "decision_function"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.2, 1: 3}])
def test_ridge_classifier(response, n_classes, class_weight):
    X, y = classes(n_classes)
    trial = Trial(RidgeClassifier(2.0, class_weight=class_weight), X, y, response, weights_for(y))
    removals = Batch([(column,) for column in range(5)], tuple(range(9)))
    assert trial.share_answered([*batches(9), removals]) == 1


@pytest.mark.parametrize("kind", AWKWARD)
def test_ridge_classifier_on_awkward_tables(kind):
    assert_engine_agrees(RidgeClassifier(), *awkward(kind, 3), "ridge_classifier", "accuracy", cv=2)


def test_ridge_classifier_leaves_ties_to_the_model():
    X, y = classes()
    X[:, 0] = 1
    model = RidgeClassifier(class_weight="balanced")
    assert Trial(model, X, y, "predict").share_answered([Batch([(0,)])]) == 0
    result = searchfs.search(model, X.round(), y, "sfs", max_features=2, scoring="roc_auc", cv=3)
    assert "estimated" in set(result.history["status"])
    assert_true_losses(result, X.round(), y, "roc_auc")


def test_ridge_classifier_leaving_one_out():
    X, y = classes(n_rows=21)
    result = searchfs.search(
        RidgeClassifier(), X, y, "sfs", n_features=1, scoring="accuracy", cv=LeaveOneOut()
    )
    assert_true_losses(result, X, y, "accuracy")


@pytest.mark.parametrize(
    "options", [{"scale": False}, {"n_components": 7}, {"tol": 0.1}, {"tol": 0, "max_iter": 3}], ids=str
)
@pytest.mark.parametrize("n_outputs", [None, 3])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_pls_options(options, n_outputs):
    X, y = table(n_outputs)
    X[:, 4], X[:, 5], X[:, 6] = 3, X[:, 0], 1e3 * X[:, 6]
    assert_engine_agrees(PLSRegression(**options), X, y, "pls", MSE, rtol=1e-8, min_features=9)


def test_pls_leaves_a_component_of_nothing_but_rounding_to_the_model():
    X, y = table()
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 1, 0.1
    losses = engines([PLSRegression(2)], X, y)[0].losses(Batch([(0, 1), (0, 2), (0, 3, 4), (0, 1, 2, 4)]))
    assert np.isnan(losses).tolist() == [True, True, True, False]


def test_pls_fails_on_fewer_columns_than_components():
    X, y = table()
    with pytest.warns(FitFailedWarning, match="n_components"):
        result = searchfs.search(PLSRegression(3), X, y, "sfs", max_features=5, cv=3)
    assert result.engine == "pls"
    assert set(map(len, result.failures["features"])) == {1, 2}
    assert_true_losses(result, X, y, MSE)


@pytest.mark.parametrize(
    "model",
    [
        Lasso(0.05),
        Lasso(0.05, positive=True),
        Lasso(0.05, fit_intercept=False, precompute=True),
        Lasso(0.05, selection="random", random_state=0),
        Lasso(50),
        ElasticNet(0.3, l1_ratio=0.1),
    ],
    ids=repr,
)
def test_lasso_options(model):
    X, y = table()
    X[:, 4], X[:, 5] = 3, X[:, 0]
    assert_engine_agrees(model, X, y, "lasso", MSE, weights_for(y), rtol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("options", [{"max_iter": 2}, {"tol": 0.05}], ids=str)
def test_the_lasso_stops_where_the_real_fit_stops(options):
    assert_engine_agrees(ElasticNet(1e-6, **options), *table(), "lasso", MSE, rtol=1e-8)


def test_a_lasso_that_does_not_converge_still_warns():
    with pytest.warns(ConvergenceWarning):
        searchfs.search(Lasso(1e-3, max_iter=2), *table(), "sfs", n_features=4)


def test_a_column_without_weight_leaves_the_loss_as_it_was():
    (engine,), base = engines([Lasso(0.3)], *table()), (0, 1, 2, 3)
    additions = Batch([(column,) for column in range(4, 12)], base)
    is_idle = np.array([engine.importances(columns)[-1] == 0 for columns in additions])
    assert is_idle.sum() > 2
    np.testing.assert_allclose(engine.losses(additions)[is_idle], engine.losses(Batch([base]))[0], rtol=1e-13)
