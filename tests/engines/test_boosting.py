"""The boosting engine against the four libraries themselves."""

import subprocess
import sys
from dataclasses import replace
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from oracles import assert_engine_agrees, assert_true_losses, plain_loss
from scipy.stats import spearmanr
from sklearn import ensemble
from sklearn.base import clone, is_classifier
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines.boosting import booster
from searchfs._engines.boosting.engine import Boosting

MSE, LOG_LOSS = "neg_mean_squared_error", "neg_log_loss"
QUICK = {"n_estimators": 6, "learning_rate": 0.4, "random_state": 0}
LGBMR, LGBMC = (
    partial(kind, **QUICK, num_leaves=8, verbose=-1, n_jobs=1)
    for kind in (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier)
)
XGBR, XGBC = (
    partial(kind, **QUICK, max_depth=3, n_jobs=1) for kind in (xgboost.XGBRegressor, xgboost.XGBClassifier)
)
HistR, HistC = (
    partial(kind, max_iter=4, learning_rate=0.4, max_leaf_nodes=6, random_state=0)
    for kind in (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier)
)
GBR, GBC = (
    partial(kind, **QUICK, max_depth=2)
    for kind in (ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier)
)
SUBSETS = [(0,), (4,), (0, 2), (1, 3, 4), (0, 1, 4), (2, 3), (0, 1, 2, 3, 4)]
WEIGHTS = np.random.default_rng(1).integers(1, 4, 900) / 2


def table(kind="plain", target="number"):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(900, 5)), columns=list("abcde"))
    X["c"], X["d"], X["e"] = X["c"].clip(0).round(1), rng.integers(3, size=900), rng.integers(9, size=900)
    y = X["a"] * (1 + X["c"]) + np.sin(2 * X["b"]) + np.sin(2 * X["e"]) + (X["d"] == 1)
    y = (y + 0.5 * rng.normal(size=900)).to_numpy()
    if kind == "rounded":
        X = X.round(1)
    if kind in ("gaps", "categories"):
        X.loc[(rng.random(900) < 0.15) | (y > 3), "a"] = np.nan
        X.loc[0, "b"] = np.nan  # One fold meets this gap only when it is scored.
    if kind == "categories":
        X["d"] = X["d"].astype("category")
        X["e"] = pd.Categorical.from_codes(np.where(rng.random(900) < 0.1, -1, X["e"]), list("ihgfedcba"))
    targets = {"number": y, "positive": np.exp(y / 3), "two": (y > 1) * 1, "three": np.digitize(y, [0, 1.5])}
    return X, targets[target]


def searched(model, X, y, **options):
    options = {"cv": 2, "random_state": 0, "scoring": LOG_LOSS if is_classifier(model) else MSE} | options
    return searchfs.search(model, X, y, lambda run: run.evaluate(SUBSETS), **options)


def assert_close_to_refitting(model, X, y, usually, **options):
    """A tie between splits can send a fit another way, so the tight bound is for the median."""
    result, real = searched(model, X, y, **options), searched(model, X, y, engine="refit", **options)
    assert result.engine == "boosting", result
    ours, theirs = result.history["loss"], real.history["loss"]
    errors = np.abs(ours / theirs - 1)
    assert 0 < np.median(errors) < usually
    assert errors.max() < max(4 * usually, 0.05)
    assert spearmanr(ours, theirs).statistic > 0.85


@pytest.fixture
def engines(monkeypatch):
    built, build = [], Boosting.__init__
    monkeypatch.setattr(Boosting, "__init__", lambda self, *given: build(self, *given) or built.append(self))
    return built


@pytest.mark.parametrize(
    ("model", "target", "scoring", "rtol"),
    [
        (LGBMR(), "number", MSE, 1e-5),
        (LGBMC(), "two", "roc_auc", 0.03),
        (XGBR(), "number", "r2", 1e-4),
        (XGBC(), "three", "accuracy", 0.01),
        (HistR(), "number", MSE, 1e-5),
        (HistC(), "two", "roc_auc", 1e-4),
        (GBR(), "number", MSE, 0.04),
        (GBC(), "three", "neg_brier_score", 0.02),
    ],
)
def test_each_model_agrees(model, target, scoring, rtol):
    X, y = table(target=target)
    assert_engine_agrees(model, X, y, "boosting", scoring, rtol=rtol, cv=2, random_state=0)


SAME, NEAR, ROUGH = 1e-5, 0.015, 0.06
SIGNS = [1, -1, 0, 0, 0]
# LightGBM estimates a leaf's rows from rounded hessians, so it is only NEAR where those vary.
CASES = [
    (LGBMR(), "gaps", "number", SAME),
    (LGBMR(min_data_per_group=20), "categories", "number", SAME),
    (LGBMR(reg_alpha=3, lambda_l2=5, max_depth=3, min_split_gain=1), "plain", "number", SAME),
    (LGBMR(max_bin=15, min_data_in_leaf=40), "plain", "number", SAME),
    (LGBMR(monotone_constraints=SIGNS, max_delta_step=1), "plain", "number", NEAR),
    (LGBMR(objective="huber"), "plain", "number", SAME),
    (LGBMR(objective="l1"), "plain", "number", NEAR),
    (LGBMR(objective="quantile", alpha=0.7), "plain", "number", NEAR),
    (LGBMR(objective="poisson"), "plain", "positive", NEAR),
    (LGBMR(objective="gamma"), "plain", "positive", NEAR),
    (LGBMR(objective="tweedie", tweedie_variance_power=1.2), "plain", "positive", 2 * NEAR),
    (LGBMR(subsample=0.6, subsample_freq=2, colsample_bytree=0.8), "plain", "number", ROUGH),
    (LGBMC(is_unbalance=True), "plain", "two", NEAR),
    (LGBMC(class_weight={0: 3, 1: 1, 2: 1}), "gaps", "three", NEAR),
    (XGBR(), "gaps", "number", 1e-3),
    (XGBR(enable_categorical=True), "categories", "number", 1e-3),
    (XGBR(reg_alpha=3, reg_lambda=5, gamma=1, min_child_weight=9), "plain", "number", SAME),
    (XGBR(max_leaves=5, max_bin=20), "plain", "number", SAME),
    (XGBR(max_depth=0, max_leaves=6, grow_policy="lossguide"), "plain", "number", SAME),
    (XGBR(max_depth=0, min_child_weight=8), "plain", "number", 1e-3),
    (XGBR(monotone_constraints="(1,-1,0,0,0)"), "plain", "number", NEAR),
    (XGBR(objective="reg:pseudohubererror", huber_slope=2), "plain", "number", SAME),
    (XGBR(objective="count:poisson"), "plain", "positive", SAME),
    (XGBR(objective="reg:gamma"), "plain", "positive", SAME),
    (XGBR(objective="reg:tweedie"), "plain", "positive", SAME),
    (XGBR(subsample=0.7, colsample_bylevel=0.9, colsample_bynode=0.9), "plain", "number", 2 * ROUGH),
    (XGBC(scale_pos_weight=3), "plain", "two", SAME),
    (HistR(), "categories", "number", SAME),
    (HistR(categorical_features=["e"], l2_regularization=4, max_bins=30), "gaps", "number", SAME),
    (HistR(loss="absolute_error"), "plain", "number", SAME),
    (HistR(loss="poisson"), "plain", "positive", SAME),
    (HistR(monotonic_cst={"a": 1, "b": -1}), "plain", "number", NEAR),
    (HistR(max_features=0.6), "plain", "number", ROUGH),
    (HistC(class_weight="balanced"), "gaps", "three", SAME),
    (HistC(early_stopping=True, n_iter_no_change=2, max_iter=20, learning_rate=0.8), "plain", "two", SAME),
    (GBR(loss="huber"), "rounded", "number", 1e-3),
    (GBR(loss="quantile", alpha=0.7), "rounded", "number", NEAR),
    (GBR(n_iter_no_change=2, n_estimators=30, learning_rate=0.8), "rounded", "number", 1e-3),
    (GBR(subsample=0.7, max_features=0.9), "rounded", "number", 2 * ROUGH),
    (GBC(), "rounded", "two", SAME),
]


@pytest.mark.parametrize(("model", "kind", "target", "usually"), CASES)
def test_options(model, kind, target, usually):
    assert_close_to_refitting(model, *table(kind, target), usually)


@pytest.mark.parametrize(
    "options", [{"objective": "reg:absoluteerror"}, {"objective": "reg:quantileerror", "quantile_alpha": 0.7}]
)
def test_xgboosts_quantiles_are_mirrored_only_while_its_leaves_hold_them(options):
    X, y = np.repeat([[0], [1]], 5, axis=0), [0, 1, 2, 3, 50, 100, 101, 102, 103, 200]
    if XGBR(n_estimators=1, learning_rate=1, **options).fit(X, y).predict([[0]]) < 13:
        assert_close_to_refitting(XGBR(**options), *table(), NEAR)
    else:
        assert searched(XGBR(**options), *table()).engine == "refit"


@pytest.mark.parametrize(
    ("model", "usually"),
    [
        (LGBMR(), NEAR),
        (XGBR(), SAME),
        (HistR(loss="quantile", quantile=0.7), SAME),
        (GBR(min_samples_leaf=9, max_leaf_nodes=3, min_impurity_decrease=0.01), SAME),
    ],
)
def test_weights(model, usually):
    assert_close_to_refitting(model, *table("rounded"), usually, sample_weight=WEIGHTS)


LONG = {"n_estimators": 60, "learning_rate": 0.9}


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize(
    ("model", "extra"),
    [
        (XGBR(**LONG, early_stopping_rounds=2, enable_categorical=True), {"verbose": False}),
        (XGBR(**LONG, early_stopping_rounds=2, enable_categorical=True, eval_metric="mae"), {"verbose": 0}),
        (LGBMR(**LONG, min_child_samples=1, early_stopping_rounds=2), {}),
        (LGBMR(**LONG, min_child_samples=1), {"callbacks": [lightgbm.early_stopping(2, verbose=False)]}),
    ],
)
def test_an_eval_set_stops_it_early(model, extra):
    def params(X, y):
        held = np.arange(len(X)) % 5 == 0
        return {"eval_set": [(X[held], y[held])], "sample_weight": ~held} | extra

    assert_close_to_refitting(model, *table("categories"), NEAR, params=params)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (LGBMR(boosting_type="dart"), "plain"),
        (LGBMR(extra_trees=True), "plain"),
        (LGBMR(max_bin=500), "plain"),
        (LGBMR(objective="mape"), "plain"),
        (XGBR(tree_method="exact"), "plain"),
        (XGBR(missing=0), "plain"),
        (HistR(interaction_cst="no_interactions"), "plain"),
        (HistR(categorical_features=None), "numbered"),
        (GBR(init="zero"), "plain"),
    ],
)
def test_what_it_does_not_mirror_is_refitted(model, kind):
    X, y = table()
    assert searched(model, X.astype({"d": "category"}) if kind == "numbered" else X, y).engine == "refit"


def test_xgboost_is_refitted_where_zeros_are_gaps():
    X, y = table()
    assert (
        searched(make_pipeline(OneHotEncoder(handle_unknown="ignore"), XGBR()), X.round(), y).engine
        == "refit"
    )


def test_a_category_with_more_levels_than_bins_is_refitted():
    X, y = table()
    X["e"] = pd.Categorical(np.arange(900) % 400)
    model = XGBR(enable_categorical=True)
    result = searched(model, X, y)
    assert result.engine == "boosting"
    assert result.history["loss"][1] == pytest.approx(
        plain_loss(model, X, y, [4], result.folds, MSE), rel=1e-6
    )


def test_many_dummy_columns_are_left_to_lightgbm_which_bundles_them(engines):
    rng = np.random.default_rng(0)
    X = np.eye(80)[rng.integers(80, size=4_000)]
    searched(LGBMR(), X, X[:, :5] @ np.arange(5.0) + rng.normal(size=4_000))
    losses = engines[0].losses(Batch([tuple(range(10)), tuple(range(80))]))
    assert np.isnan(losses).tolist() == [False, True]


def test_an_overflow_is_left_to_the_library(engines):
    searched(HistR(), *table())
    diverging = engines[0].booster.rules._replace(rate=1e30)
    assert np.isnan(replace(engines[0].booster, rules=diverging).scores(Batch(SUBSETS))).all()


def test_reported_losses_are_the_real_models():
    X, y = table(target="two")
    result = searchfs.search(LGBMC(subsample=0.5, subsample_freq=1), X, y, "sfs", cv=2, scoring=LOG_LOSS)
    assert result.engine == "boosting"
    assert_true_losses(result, X, y, LOG_LOSS)


def test_a_loss_depends_on_neither_the_batch_nor_the_pauses(engines, monkeypatch):
    searched(XGBC(subsample=0.7, colsample_bynode=0.6), *table("gaps", "three"))
    together = engines[0].losses(Batch([(1,), (3,), (2, 4)], base=(0, 2)))
    monkeypatch.setattr(booster, "CALL_SECONDS", 0)
    alone = [engines[0].losses(Batch([subset]))[0] for subset in [(0, 1, 2), (0, 2, 3), (0, 4)]]
    np.testing.assert_allclose(together, alone, rtol=1e-14)


@pytest.mark.parametrize("model", [LGBMR(), LGBMR(importance_type="gain"), XGBR(), GBR()])
def test_importances_are_the_models_own(model, engines):
    X, y = table("rounded")
    searched(model, X, y, cv=KFold(2))
    expected = clone(model).fit(X[450:], y[450:]).feature_importances_
    np.testing.assert_allclose(engines[0].importances((0, 1, 2, 3, 4)), expected, rtol=1e-3)


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_the_targets_scale_does_not_matter(scale):
    X, y = table()
    ours = [searched(HistR(), X, one).history["loss"] for one in (y, (y + 1e6) * scale)]
    np.testing.assert_allclose(ours[1] / scale**2, ours[0], rtol=1e-3)


def test_a_coarse_copy_ranks_alike_for_less(engines):
    searched(LGBMR(n_estimators=60, learning_rate=0.1), *table("categories"))
    engine, batch = engines[0], Batch(SUBSETS)
    full, coarse = engine.losses(batch), engine.coarse(n_rounds=15, max_bins=16)
    assert spearmanr(coarse.losses(batch), full).statistic > 0.9
    assert coarse.seconds(batch, 3) < engine.seconds(batch, 3) / 3
    np.testing.assert_array_equal(engine.losses(batch), full)


def test_few_rounds_fit_any_targets(engines):
    X, y = table("gaps")
    searched(LGBMR(), X, y, cv=KFold(2))
    targets = np.column_stack([y, X["e"] * X["c"]])[450:]
    scores = booster.few_rounds(booster.bin_for_screening(engines[0].fold), targets).scores(
        Batch([(0, 2, 4)])
    )
    model, X = HistR(max_iter=3, max_leaf_nodes=16, max_bins=32), X.iloc[:, [0, 2, 4]]
    expected = [model.fit(X[450:], target).predict(X[:450]) for target in targets.T]
    np.testing.assert_allclose(scores[0].T, expected, atol=1e-5)


def test_no_other_library_is_imported():
    code = """
import sys, numpy, searchfs
from sklearn.ensemble import GradientBoostingRegressor
X = numpy.random.default_rng(0).random((30, 5))
model = GradientBoostingRegressor(n_estimators=2)
assert searchfs.search(model, X, X[:, 0], "sfs", cv=2).engine == "boosting"
assert not {"lightgbm", "xgboost"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
