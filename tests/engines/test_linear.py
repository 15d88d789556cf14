import time
import warnings

import numpy as np
import pytest
from datasets import california, load
from oracles import assert_engine_agrees, assert_true_losses
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import searchfs
from searchfs._core import enumeration
from searchfs._core import run as run_module
from searchfs._engines.linear import border, gram
from searchfs._engines.linear import engine as linear
from searchfs._evaluation.refit import Fitter

MSE = "neg_mean_squared_error"
MODELS = [LinearRegression(), Ridge(3.0), LinearRegression(fit_intercept=False), Ridge(fit_intercept=False)]


def table(seed=0, n_rows=90, n_columns=12):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) + 2
    return X, X[:, :4] @ [3, -2, 1, 0.5] + rng.normal(size=n_rows)


def spoiled(kind, seed):
    X, y = table(seed)
    noise = np.random.default_rng(seed).normal(size=len(y))
    changes = {
        "constant": {1: 0.1, 5: 0},
        "duplicate": {5: X[:, 0], 6: X[:, 0]},
        "sum": {5: X[:, 0] + X[:, 1]},
        "nearly duplicate": {5: X[:, 0] + 1e-5 * noise},
        "offset": {0: X[:, 0] + 1e7},
        "scales": {0: X[:, 0] * 1e5, 1: X[:, 1] * 1e-3},
        "rare": {5: np.arange(len(y)) == 3},
    }
    for column, values in changes[kind].items():
        X[:, column] = values
    return X, y


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize(
    "scoring", [MSE, "r2", "neg_root_mean_squared_error", "neg_mean_absolute_error", "neg_max_error"]
)
def test_losses_are_the_estimators_with_no_fit_but_the_check(model, scoring, monkeypatch):
    X, y = table()
    weights = (
        None if scoring in ("r2", "neg_max_error") else np.random.default_rng(0).integers(0, 4, len(y)) * 1.0
    )
    fits, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    assert_engine_agrees(model, X, y, "linear", scoring, weights, rtol=1e-10)
    assert len(fits) == 3


@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
@pytest.mark.parametrize(
    "kind", ["constant", "duplicate", "sum", "nearly duplicate", "offset", "scales", "rare"]
)
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_awkward_columns(model, kind, seed):
    assert_engine_agrees(model, *spoiled(kind, seed), "linear", MSE, random_state=seed)


@pytest.mark.parametrize("model", MODELS[:2], ids=repr)
@pytest.mark.parametrize("shape", [(15, 25), (24, 320)])
def test_more_columns_than_rows(model, shape):
    X, y = table(0, *shape)
    result = searchfs.search(model, X, y, ["nsga2", "sfs"], max_evals=40, cv=3)
    assert result.engine == "linear"
    assert_true_losses(result, X, y, MSE, rows=result.history)


@pytest.mark.parametrize("scoring", [MSE, "neg_mean_absolute_error"])
def test_a_backward_walk_stays_precise(scoring):
    X, y = table(1, 200, 40)
    X[:, 20:30] = X[:, :10] + 1e-3 * X[:, 20:30]
    result = searchfs.search(LinearRegression(), X, y, "sbs", cv=3, scoring=scoring)
    assert_true_losses(result, X, y, scoring, rows=result.history[::15], rtol=1e-8)


def test_a_perfect_fit_is_left_to_the_estimator():
    X, _ = table()
    with warnings.catch_warnings(action="error"):
        result = searchfs.search(LinearRegression(), X, X[:, 2] - X[:, 7], "sfs", max_features=3)
    assert result.select(2).columns == (2, 7)
    assert 0 <= result.loss < 1e-25


def test_behind_imputers_and_scalers_and_in_blocks(monkeypatch):
    monkeypatch.setattr(gram, "BLOCK_VALUES", 100)
    X, y = spoiled("sum", 0)
    X[::7, 3] = np.nan
    for steps in ([SimpleImputer(add_indicator=True), StandardScaler()], [MinMaxScaler(), SimpleImputer()]):
        assert_engine_agrees(make_pipeline(*steps, LinearRegression()), X, y, "linear", MSE, np.arange(90.0))


def test_float32_is_estimated_and_then_confirmed():
    X, y = table()
    X = X.astype(np.float32)
    result = searchfs.search(Ridge(), X, y, "sfs", max_features=4)
    assert result.history["status"].value_counts().to_dict() == {"estimated": 42}
    assert len(result.by_size) == 4
    assert_true_losses(result, X, y, MSE)


@pytest.mark.parametrize(
    ("low", "high", "fixed"), [(1, 12, []), (1, 2, []), (5, 7, [4]), (1, 12, [0, 9]), (11, 12, [])]
)
def test_the_sweep_finds_what_listing_finds(monkeypatch, low, high, fixed):
    X, y = table(3)
    options = {"min_features": low, "max_features": high, "fixed": fixed, "scoring": "r2"}
    listed = searchfs.search(Ridge(), X, y, "exhaustive", **options)
    monkeypatch.setattr(run_module, "LONGEST_LISTING", 5)
    monkeypatch.setattr(enumeration, "BLOCK", 50)
    monkeypatch.delattr(enumeration, "batches_by_size")
    swept = searchfs.search(Ridge(), X, y, "exhaustive", **options)
    assert swept.by_size.equals(listed.by_size)
    assert swept.n_evals == listed.n_evals


class OwnRidge(Ridge):
    pass


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (OwnRidge(), "no engine for OwnRidge"),
        (Ridge(positive=True), "positive=True"),
        (Ridge(solver="lsqr"), "solver='lsqr'"),
        (make_pipeline(PCA(1), Ridge()), "PCA"),
    ],
)
def test_anything_else_is_refitted_and_says_why(model, reason):
    result = searchfs.search(model, *table(), "sfs", n_features=1, cv=2)
    assert result.engine == "refit"
    assert reason in repr(result)


def test_an_engine_that_is_wrong_is_caught(monkeypatch):
    monkeypatch.setattr(linear.LeastSquares, "losses", lambda self, batch: np.ones(len(batch)))
    X, y = table()
    with pytest.warns(UserWarning, match="Searching again"):
        result = searchfs.search(Ridge(), X, y, "sfs", n_features=2)
    assert result.engine == "refit"
    assert_true_losses(result, X, y, MSE)


def test_an_engine_that_answers_nothing_does_not_agree(monkeypatch):
    monkeypatch.setattr(linear.LeastSquares, "losses", lambda self, batch: np.full(len(batch), np.nan))
    with pytest.raises(AssertionError, match="answered 0%"):
        assert_engine_agrees(Ridge(), *table(), "linear", MSE)


def test_ames_with_its_exact_sums():
    X, y = load("ames")
    X = X.select_dtypes("number").dropna(axis=1)
    result = searchfs.search(LinearRegression(), X, y, "random", max_evals=60, cv=3)
    assert_true_losses(result, X, y, MSE, rows=result.history)


def test_california_runs_on_the_engine():
    X, y = california()
    result = searchfs.search(LinearRegression(), X, y, "nsga2")
    assert result.engine == "linear"
    assert_true_losses(result, X, y, MSE)


def test_an_offset_that_leaves_few_digits_is_left_to_the_estimator():
    X, y = table()
    X[:, 1] += 1e12
    assert_engine_agrees(Ridge(100.0), X, y, "linear", MSE, share=0.1)


def test_a_screened_column_does_not_prevent_the_sweep():
    X, y = table()
    X[:, 5], seen = 1, []
    searchfs.search(
        LinearRegression(),
        X,
        y,
        ["sfs", lambda run: seen.append(run.can_sweep)],
        screen="constant",
        max_evals=9_999,
    )
    assert seen == [True]


def test_the_runner_up_is_confirmed_if_the_best_estimate_fails(monkeypatch):
    X, y = table()
    call = Fitter.__call__
    monkeypatch.setattr(
        Fitter, "__call__", lambda self, columns, fold: call(self, columns, fold) / (columns != (0,))
    )
    with pytest.warns(Warning, match="1 of 12 subsets failed"):
        result = searchfs.search(Ridge(), X.astype(np.float32), y, "sfs", n_features=1)
    assert result.loss == pytest.approx(result.history["loss"][1:].min(), rel=1e-5)


def test_a_time_limit_leaves_the_select_rule_its_choice_among_estimates():
    X, y = table()

    def walk_then_wait(run):
        searchfs.strategies.SFS()(run)
        while True:
            time.sleep(0.05)
            run.evaluate([(0,)])

    whole = searchfs.search(Ridge(), X.astype(np.float32), y, "sfs", select="knee")
    cut = searchfs.search(Ridge(), X.astype(np.float32), y, walk_then_wait, select="knee", max_time=0.5)
    assert cut.stop_reason == "max_time"
    assert cut.features == whole.features != whole.select("best").features


def test_an_encoder_that_gives_float32_has_its_losses_confirmed():
    rng = np.random.default_rng(0)
    levels = rng.integers(6, size=(200, 5))
    target = 100 + levels[:, 0] + 1e-3 * rng.normal(size=200)
    model = make_pipeline(OneHotEncoder(dtype=np.float32, sparse_output=False), Ridge(1e-2))
    result = searchfs.search(model, levels, target, "sfs", max_features=3, cv=2)
    assert result.engine == "linear"
    assert_true_losses(result, levels, target, "neg_mean_squared_error")


@pytest.mark.parametrize("scoring", ["neg_mean_squared_error", "neg_mean_absolute_error"])
def test_backward_steps_that_drop_a_group_among_single_columns(scoring):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(60, 14))
    target = table[:, :5].sum(axis=1) + rng.normal(size=60)
    options = {"feature_groups": {"pair": [2, 9]}, "min_features": 11, "cv": 2, "scoring": scoring}
    result = searchfs.search(Ridge(), table, target, "sbs", **options)
    assert_true_losses(result, table, target, scoring, rows=result.history)


def forward_steps(run):
    for base in (), (0,), (0, 1), (0, 5), (0, 1, 2):
        run.additions(base)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]], ids=repr)
@pytest.mark.parametrize("kind", ["constant", "sum", "nearly duplicate", "scales"])
@pytest.mark.parametrize(
    "evaluator", [searchfs.InSample(), searchfs.Holdout()], ids=["in sample", "held out"]
)
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_forward_steps_on_a_wide_table_go_by_matrix_products(model, kind, evaluator, monkeypatch):
    monkeypatch.setattr(gram, "WIDEST_GRAM", 0)
    monkeypatch.setattr(linear, "LEAST_BORDERED", 0)
    monkeypatch.setattr(border, "N_PROMISING", 3)
    (X, y), weights, answered = spoiled(kind, 0), np.linspace(0.1, 2, 90), []
    monkeypatch.setattr(
        linear, "Border", lambda *given: answered.append(border.Border(*given)) or answered[-1]
    )
    options = {"evaluator": evaluator, "sample_weight": weights, "scoring": "r2"}
    result = searchfs.search(model, X[:, :8], y, forward_steps, **options)
    assert sum(step.is_precise.sum() for step in answered) >= 10
    assert_true_losses(result, X[:, :8], y, "r2", weights, result.history)
