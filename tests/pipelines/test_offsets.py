"""An offset is in the scored predictions as it is in the fit."""

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn import config_context, metrics
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subset_cases import numbers, search
from xgboost import XGBClassifier, XGBRegressor

import searchfs

X, y = numbers()
OFFSET, KEPT = 0.5 * X["a"].to_numpy(), ["c", "d"]
COUNTS = np.round(np.exp(OFFSET + 0.5 * X["c"]))
LIGHTGBM = {"n_estimators": 3, "verbose": -1, "n_jobs": 1}
CATBOOST = {
    "iterations": 3,
    "depth": 2,
    "verbose": 0,
    "allow_writing_files": False,
    "random_seed": 0,
    "thread_count": 1,
}
XGBOOST = {"n_estimators": 3, "n_jobs": 1}


def raw_scores(model, name, X, offset):
    if name == "init_score":
        return model.predict(X, raw_score=True) + offset
    if name == "baseline":
        return model.predict(Pool(X), prediction_type="RawFormulaVal") + offset
    return model.predict(X, output_margin=True, base_margin=offset)


def by_hand(model, name, target, offset, folds, loss):
    losses = []
    for train, test in folds:
        fitted = clone(model).fit(X[KEPT].iloc[train], target[train], **{name: offset[train]})
        losses.append(loss(target[test], raw_scores(fitted, name, X[KEPT].iloc[test], offset[test])))
    return pytest.approx(np.mean(losses), rel=1e-5)


def squared_error(y, raw):
    return np.mean((y - raw) ** 2)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (XGBRegressor(objective="count:poisson", **XGBOOST), "base_margin"),
        (LGBMRegressor(objective="poisson", **LIGHTGBM), "init_score"),
        (LGBMRegressor(application="tweedie", **LIGHTGBM), "init_score"),
        (CatBoostRegressor(loss_function="Poisson", **CATBOOST), "baseline"),
    ],
)
def test_counts_with_an_exposure(model, name):
    result = search(model, X, COUNTS, [(2, 3)], params={name: OFFSET})
    assert result.loss == by_hand(
        model, name, COUNTS, OFFSET, result.folds, lambda y, raw: squared_error(y, np.exp(raw))
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (XGBClassifier(**XGBOOST), "base_margin"),
        (LGBMClassifier(**LIGHTGBM), "init_score"),
        (CatBoostClassifier(**CATBOOST), "baseline"),
    ],
)
def test_classifiers(model, name, n_classes):
    target = np.digitize(y, [0, 2][: n_classes - 1])
    offset = OFFSET if n_classes == 2 else np.outer(OFFSET, [-1, 0, 1])

    def probabilities(raw):
        return softmax(raw, axis=1) if n_classes > 2 else np.column_stack([expit(-raw), expit(raw)])

    for scoring, loss in {
        "neg_log_loss": lambda y, raw: metrics.log_loss(y, probabilities(raw)),
        "roc_auc_ovr": lambda y, raw: (
            -metrics.roc_auc_score(y, raw if n_classes == 2 else probabilities(raw), multi_class="ovr")
        ),
        lambda model, X, y: model.score(X, y): lambda y, raw: (
            -np.mean(probabilities(raw).argmax(axis=1) == y)
        ),
    }.items():
        result = search(model, X, target, [(2, 3)], params={name: offset}, scoring=scoring)
        assert result.loss == by_hand(model, name, target, offset, result.folds, loss)


BOOSTER = XGBRegressor(**XGBOOST)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (make_pipeline("passthrough", BOOSTER), {"xgbregressor__base_margin": OFFSET}),
        (GridSearchCV(BOOSTER, {"max_depth": [6]}, cv=2), {"base_margin": list(OFFSET)}),
        (TransformedTargetRegressor(BOOSTER), {"base_margin": X["a"] / 2}),
        (BOOSTER, lambda rows: {"base_margin": OFFSET[rows]}),
        (BOOSTER, lambda X, y: {"base_margin": X["a"] / 2}),
        (lambda columns: BOOSTER, {"base_margin": OFFSET}),
    ],
)
def test_every_way_to_hand_it_over(model, params):
    result = search(model, X, y, [(2, 3)], params=params)
    assert result.loss == by_hand(BOOSTER, "base_margin", y, OFFSET, result.folds, squared_error)


def test_routed_under_another_name():
    with config_context(enable_metadata_routing=True):
        model = make_pipeline("passthrough", clone(BOOSTER).set_fit_request(base_margin="exposure"))
        result = search(model, X, y, [(2, 3)], params={"exposure": OFFSET})
    assert result.loss == by_hand(BOOSTER, "base_margin", y, OFFSET, result.folds, squared_error)


def test_an_offset_is_not_worked_out_from_the_scored_targets():
    result = search(BOOSTER, X, y, [(2, 3)], params=lambda X, y: {"base_margin": np.full(len(y), y.mean())})
    assert result.loss == pytest.approx(search(BOOSTER, X, y, [(2, 3)]).loss, rel=1e-5)
    with pytest.raises(ValueError, match="another base_margin"):
        search(BOOSTER, X, y, params=lambda X, y: {"base_margin": X["a"] * y.mean()})


def test_rows_that_are_given_apart_need_theirs():
    result = search(BOOSTER, X, y, [(2, 3)], params={"base_margin": OFFSET})
    sides, folds = (X[:100], y[:100], X[100:], y[100:]), [(np.arange(100), np.arange(100, 160))]
    for params in ({"base_margin": OFFSET[:100]}, lambda rows: {"base_margin": OFFSET[:100][rows]}):
        with pytest.raises(ValueError, match="base_margin for the 60 validation or test rows"):
            result.test(*sides, params=params)
    for params in ({"base_margin": OFFSET}, lambda X, y: {"base_margin": X["a"] / 2}):
        loss = result.test(*sides, params=params)["test_loss"].item()
        assert loss == by_hand(BOOSTER, "base_margin", y, OFFSET, folds, squared_error)


def test_assess_scores_with_it():
    model, target = make_pipeline(StandardScaler(), BOOSTER), X["c"] + 100 * OFFSET
    params = {"xgbregressor__base_margin": 100 * OFFSET}
    assert searchfs.assess(model, X, target, "sfs", n_features=1, cv=2, outer_cv=2, params=params).loss < 1


def test_where_there_is_no_way_it_is_refused():
    with pytest.raises(ValueError, match="init_score"):
        search(LGBMRegressor(reg_sqrt=True, **LIGHTGBM), X, y, params={"init_score": OFFSET})
    with pytest.raises(ValueError, match=r"base_margin.*VotingRegressor"):
        search(VotingRegressor([("only", BOOSTER)]), X, y, params={"base_margin": OFFSET})


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (XGBRegressor(objective="count:poisson", **XGBOOST), "base_margin"),
        (LGBMRegressor(objective="poisson", **LIGHTGBM), "init_score"),
        (CatBoostRegressor(loss_function="Poisson", **CATBOOST), "baseline"),
    ],
)
def test_the_constant_predictor_is_one_rate_for_all_exposures(model, name):
    result, exposure = search(model, X, COUNTS, [(2, 3)], params={name: OFFSET}), np.exp(OFFSET)
    losses = [
        squared_error(COUNTS[test], exposure[test] * COUNTS[train].sum() / exposure[train].sum())
        for train, test in result.folds
    ]
    assert result.front.attrs["constant_loss"] == pytest.approx(np.mean(losses))


def test_the_constant_predictor_adds_the_mean_residual():
    result = search(BOOSTER, X, y + 1e6, [(2, 3)], params={"base_margin": OFFSET})
    rest = np.asarray(y - OFFSET)
    losses = [squared_error(rest[test], rest[train].mean()) for train, test in result.folds]
    assert result.front.attrs["constant_loss"] == pytest.approx(np.mean(losses))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_constant_predictor_of_classes_has_the_best_intercepts(n_classes):
    target = np.digitize(y, [0, 2][: n_classes - 1])
    raw = np.outer(OFFSET, np.arange(n_classes))
    options = {"scoring": "neg_log_loss", "evaluator": searchfs.InSample(), "cv": None}
    params = {"init_score": OFFSET if n_classes == 2 else raw}
    result = search(LGBMClassifier(**LIGHTGBM), X, target, [(2, 3)], params=params, **options)
    lowest = minimize(lambda b: metrics.log_loss(target, softmax(raw + b, axis=1)), np.zeros(n_classes))
    assert result.front.attrs["constant_loss"] == pytest.approx(lowest.fun)
