"""Leave-one-out, other protocols with many folds, and columns with many levels: right, and in proportion."""

import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from oracles import assert_engine_agrees, assert_true_losses, cells_refitted
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import searchfs
from searchfs._core.batch import Batch
from searchfs._core.run import Run
from searchfs._engines.base import Engine
from searchfs._engines.linear import engine as linear
from searchfs._engines.neighbours import engine as neighbours
from searchfs._engines.neighbours.real_tree import tree_agrees
from searchfs._evaluation.fold_checks import constant_losses
from searchfs._evaluation.prepared import PreparedFold
from searchfs._evaluation.problem import make_problem

MSE = "neg_mean_squared_error"


def table(n_rows=27, n_columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)) + 1
    return X, X[:, 0] - X[:, 1] + rng.normal(size=n_rows)


def record(monkeypatch, kind):
    built, build = [], kind.__init__

    def spy(self, *arguments):
        built.append(self)
        build(self, *arguments)

    monkeypatch.setattr(kind, "__init__", spy)
    return built


def some_subsets(run):
    run.evaluate([(0,), (1, 3), (0, 2, 4)])
    run.removals(range(run.space.n_features))


@pytest.mark.parametrize(
    ("model", "scoring", "n_columns", "weighted"),
    [
        (LinearRegression(), MSE, 10, False),
        (Ridge(3.0), "neg_root_mean_squared_error", 5, True),
        (Ridge(fit_intercept=False), "neg_mean_absolute_error", 5, True),
        (KNeighborsRegressor(3, weights="distance", p=1), MSE, 5, False),
        (KNeighborsClassifier(), "accuracy", 5, False),
        (make_pipeline(StandardScaler(), Ridge(5.0)), MSE, 5, True),
        (make_pipeline(MinMaxScaler(), Ridge(0.1)), MSE, 5, False),
        (make_pipeline(MinMaxScaler(), KNeighborsRegressor(weights="distance")), MSE, 5, False),
        (make_pipeline(StandardScaler(), KNeighborsRegressor()), MSE, 5, False),
    ],
)
def test_one_engine_serves_all_of_leave_one_out(model, scoring, n_columns, weighted, monkeypatch):
    X, y = table(n_columns=n_columns)
    y, weights = y > 0 if scoring == "accuracy" else y, np.linspace(0.2, 3, len(y)) if weighted else None
    engines, folds = record(monkeypatch, Engine), KFold(len(y), shuffle=True, random_state=0)
    with cells_refitted() as counts:
        result = searchfs.search(model, X, y, some_subsets, scoring=scoring, sample_weight=weights, cv=folds)
    assert sum(counts) == 0
    assert len(engines) <= 4
    assert_true_losses(result, X, y, scoring, weights, result.history[:6], rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "scoring", "n_classes"),
    [
        (GaussianNB(), "accuracy", 3),
        (GaussianNB(priors=[0.3, 0.7], var_smoothing=0.1), "neg_brier_score", 2),
        (make_pipeline(StandardScaler(), GaussianNB(var_smoothing=0.1)), "neg_log_loss", 3),
        (make_pipeline(MinMaxScaler(), GaussianNB(var_smoothing=0.1)), "neg_log_loss", 2),
        (LinearDiscriminantAnalysis(), "accuracy", 2),
        (LinearDiscriminantAnalysis(priors=[0.3, 0.7]), "neg_brier_score", 2),
        (make_pipeline(StandardScaler(), LinearDiscriminantAnalysis()), "neg_log_loss", 3),
    ],
)
@pytest.mark.parametrize("is_awkward", [False, True])
def test_a_row_is_taken_out_of_its_class(model, scoring, n_classes, is_awkward, monkeypatch):
    X, y = table(20)
    y = y.argsort().argsort() * n_classes // len(y)
    X[:, 2] += 2 * (y == 1)
    if is_awkward:
        X[:, 2], X[:, 3], X[:, 4] = X[:, 0], np.arange(len(y)) == 2, 7
    engines, subsets = record(monkeypatch, Engine), [(0,), (1, 3), (0, 2, 4)]
    options = {"scoring": scoring, "cv": LeaveOneOut()}
    with cells_refitted() as counts:
        result = searchfs.search(model, X, y, lambda run: run.evaluate(subsets), **options)
    assert np.isnan(engines[0].respond(Batch(subsets))).mean() < 0.05
    assert sum(counts) <= 1
    real = searchfs.search(model, X, y, lambda run: run.evaluate(subsets), engine="refit", **options)
    np.testing.assert_allclose(result.history["loss"], real.history["loss"], rtol=1e-9)


@pytest.mark.parametrize("model", [LinearRegression(), KNeighborsRegressor(3)], ids=repr)
@pytest.mark.parametrize("steps", [(), (StandardScaler(),)])
def test_rows_that_tie_or_stand_alone_get_their_own_fold(model, steps):
    model = make_pipeline(*steps, model)
    X, y = table()
    X = X.round()
    X[:, 3], X[:, 4] = np.arange(len(y)) == 2, X[:, 2]
    result = searchfs.search(model, X, y, some_subsets, cv=LeaveOneOut())
    assert_true_losses(result, X, y, MSE, rows=result.history[:6])


@pytest.mark.parametrize("model", [Ridge(), GaussianNB()], ids=repr)
def test_many_folds_are_built_on_use_and_the_clock_is_read_between_them(model, monkeypatch):
    X, y = table(100)
    prepared, readings = record(monkeypatch, PreparedFold), []
    monkeypatch.setattr(Run, "elapsed", property(lambda run: readings.append(1) or 0))

    def strategy(run):
        assert len(prepared) == 2
        run.evaluate([(0,)])
        readings.clear()
        run.additions((0,))
        assert len(readings) >= 40

    pipeline, folds = make_pipeline(StandardScaler(), model), ShuffleSplit(40, random_state=0)
    assert searchfs.search(pipeline, X, y > 0, strategy, cv=folds, max_time=1).engine != "refit"


def test_a_late_fold_that_the_engine_cannot_take_is_refitted():
    X, y = table(40)
    X[-1, 4] = np.inf
    folds = [(np.arange(20), np.arange(20, 30))] * 29 + [(np.arange(20), np.arange(30, 40))]
    with pytest.warns(Warning, match="failed"):
        result = searchfs.search(Ridge(), X, y, "sfs", n_features=1, cv=folds)
    assert (result.engine, result.failures["features"].tolist()) == ("linear", [["x4"]])
    assert_true_losses(result, X, y, MSE)


def test_folds_that_are_built_late_agree():
    X, y = table(60)
    folds = ShuffleSplit(26, random_state=0)
    assert_engine_agrees(make_pipeline(StandardScaler(), Ridge()), X, y, "linear", MSE, cv=folds, max_evals=3)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), LogisticRegression(), KNeighborsRegressor(), DecisionTreeRegressor(max_depth=2)],
)
def test_a_column_of_very_many_levels_is_left_to_refitting(model, monkeypatch):
    X, y = table(3000)
    X, y = pd.DataFrame(X).add_prefix("x").assign(id=np.arange(3000).astype(str)), (y > 0).astype(int)
    encoder = OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((encoder, make_column_selector("id")), remainder="passthrough")
    engines = record(monkeypatch, Engine)

    def strategy(run):
        run.evaluate([(0,), (0, 1, 5)])
        run.removals((1, 2, 5))

    with cells_refitted() as counts:
        result = searchfs.search(make_pipeline(steps, model), X, y, strategy, cv=2, scoring=MSE)
    assert [engine.fold.n_columns for engine in engines] == [5, 5]
    assert sum(counts) == 3 * 2
    assert_true_losses(result, X, y, MSE)


@pytest.mark.parametrize(
    "model",
    [LinearRegression(), Ridge(2.0, fit_intercept=False), make_pipeline(StandardScaler(), Ridge(4.0))],
)
def test_a_forward_step_leaves_each_row_out_by_matrix_products(model, monkeypatch):
    monkeypatch.setattr(linear, "LEAST_BORDERED", 0)
    (X, y), weights, steps = table(14, 6), np.linspace(0.2, 3, 14), record(monkeypatch, linear.Border)
    X[:, 3], X[:, 4] = np.arange(len(y)) == 2, X[:, 0] + X[:, 1]
    options = {"cv": LeaveOneOut(), "sample_weight": weights}
    result = searchfs.search(model, X, y, lambda run: run.additions((0, 1)), **options)
    assert steps[0].is_precise[0]
    assert_true_losses(result, X, y, MSE, weights, result.history)


@pytest.mark.parametrize("scoring", [MSE, "accuracy", "neg_log_loss", "neg_brier_score"])
@pytest.mark.parametrize("weights", [None, np.geomspace(1e-9, 1e9, 27)], ids=["plain", "weighted"])
def test_the_constant_of_all_other_rows_is_that_of_each_fold(scoring, weights):
    X, y = table()
    model, y = (Ridge(), y) if scoring == MSE else (GaussianNB(), np.argsort(y) % 3)
    evaluator = KFold(len(y), shuffle=True, random_state=0)
    problem = make_problem(model, X, y, scoring=scoring, evaluator=evaluator, sample_weight=weights, seed=0)
    assert problem.leaves_one_out
    expected = constant_losses(replace(problem, folds=list(evaluator.split(X))))
    np.testing.assert_allclose(constant_losses(problem), expected, rtol=1e-6, atol=1e-12)


def test_leave_one_out_is_stored_in_proportion_to_the_rows():
    X, y = table(2000)
    stored = pickle.dumps(searchfs.search(Ridge(), X, y, "sfs", n_features=1, cv=LeaveOneOut()))
    assert len(stored) < 100 * len(y)
    assert b"left_out" not in stored
    folds = pickle.loads(stored).folds
    np.testing.assert_equal(folds[:3], list(islice(LeaveOneOut().split(X), 3)))
    np.testing.assert_equal(folds[-1], (np.arange(1999), [1999]))
    assert sum(1 for _ in folds) == len(y)


@pytest.mark.parametrize("by_tree", [False, True])
def test_tied_neighbours_of_left_out_rows_need_no_fold_of_their_own(by_tree, monkeypatch):
    if by_tree:
        monkeypatch.setattr(neighbours, "SOME_ROWS", 0)
        monkeypatch.setattr(neighbours, "MANY_ROWS", 0)
        monkeypatch.setattr(neighbours.Neighbours, "_row_seconds", lambda *_: 1e-5)
    (X, y), engines = table(60), record(monkeypatch, Engine)
    X[:, 0], X[:, 1] = X[:, 0] > 1, X[:, 1].round(1)
    model, subsets = KNeighborsRegressor(3, leaf_size=5), [(0,), (0, 1), (2, 3)]
    result = searchfs.search(model, X, y, lambda run: run.evaluate(subsets), cv=LeaveOneOut())
    assert len(engines) == 3 or not tree_agrees()
    assert_true_losses(result, X, y, MSE, rows=result.history, rtol=1e-9)


@pytest.mark.parametrize("scaler", [StandardScaler(), StandardScaler(with_mean=False), MinMaxScaler((-1, 2))])
def test_a_scalers_last_digits_break_the_ties_of_a_left_out_row(scaler, monkeypatch):
    (X, y), engines = table(40), record(monkeypatch, Engine)
    X, model = X.round(1), make_pipeline(scaler, KNeighborsRegressor(3))
    result = searchfs.search(model, X, y, lambda run: run.evaluate([(0,), (1,)]), cv=LeaveOneOut())
    assert len(engines) == 3 or not tree_agrees()
    assert_true_losses(result, X, y, MSE, rows=result.history, rtol=1e-9)
