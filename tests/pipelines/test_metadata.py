"""Groups, weights and a scorer's metadata get to where they are asked for."""

import numpy as np
import pytest
from catboost import CatBoostRegressor
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from subset_cases import BRIER, MSE, numbers, search

import searchfs

X, y = numbers(90)
KEPT, GROUPS = X[["a", "c"]], np.arange(90) * 7 % 15
WEIGHTS, OTHER = np.random.default_rng(0).exponential(size=(2, 90))
ALPHAS = np.logspace(-2, 2, 9)


def tuned(model, cv, **options):
    return GridSearchCV(model, {"alpha": ALPHAS[::4]}, cv=cv, **options)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda cv: make_pipeline(StandardScaler(), tuned(Ridge(), cv)),
        lambda cv: make_pipeline(RFECV(Ridge(), cv=cv), Ridge()),
        lambda cv: LassoCV(alphas=ALPHAS / 50, cv=cv),
        lambda cv: CalibratedClassifierCV(LogisticRegression(), cv=cv),
        lambda cv: StackingRegressor([("only", Ridge())], Ridge(), cv=cv),
        lambda cv: VotingRegressor([("only", tuned(Ridge(), cv))]),
    ],
)
def test_groups_reach_an_inner_splitter(make, routing):
    model = make(GroupKFold(2))
    target, scoring = (y > 0, BRIER) if hasattr(model, "predict_proba") else (y, MSE)
    with config_context(enable_metadata_routing=routing):
        result = search(model, X, target, [(0, 2)], groups=GROUPS, scoring=scoring)
    scores = [
        cross_val_score(
            make(list(GroupKFold(2).split(train, groups=GROUPS[train]))),
            KEPT,
            target,
            cv=[(train, test)],
            scoring=scoring,
        )
        for train, test in result.folds
    ]
    assert result.loss == pytest.approx(-np.mean(scores))


def test_groups_reach_a_splitter_within_a_splitter():
    model = GridSearchCV(RidgeCV(ALPHAS, cv=GroupKFold(2)), {"fit_intercept": [True]}, cv=GroupKFold(2))
    result = search(model, X, y, [(0, 2)], groups=GROUPS)
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(model, KEPT, y, cv=result.folds, scoring=MSE, params={"groups": GROUPS})
    assert result.loss == pytest.approx(-scores.mean())


@pytest.mark.parametrize("method", ["model", "permutation"])
def test_a_warm_start_can_fit_a_model_that_splits_by_group(method):
    options = {"n_features": 1, "cv": 2, "groups": GROUPS, "warm_start": method}
    assert searchfs.search(RidgeCV([1], cv=GroupKFold(2)), X, X["c"], "sfs", **options).features == ["c"]


def by_hand(folds, fit_weights, score_weights, model=None):
    losses = []
    for train, test in folds:
        fitted = clone(model or Ridge()).fit(KEPT.iloc[train], y[train], sample_weight=fit_weights[train])
        losses.append(
            np.average((fitted.predict(KEPT.iloc[test]) - y[test]) ** 2, weights=score_weights[test])
        )
    return pytest.approx(np.mean(losses))


def cost(y_true, y_pred, amount):
    return mean_squared_error(y_true, y_pred, sample_weight=amount)


ONES = np.ones(90)


@pytest.mark.parametrize(
    ("metric", "asks", "options", "fit_weights", "score_weights"),
    [
        (cost, {"amount": True}, {"params": {"amount": OTHER}}, ONES, OTHER),
        (cost, {"amount": "price"}, {"params": lambda rows: {"price": OTHER[rows]}}, ONES, OTHER),
        (cost, {"amount": "groups"}, {"groups": GROUPS + 1}, ONES, GROUPS + 1),
        (mean_squared_error, {"sample_weight": False}, {"sample_weight": WEIGHTS}, WEIGHTS, ONES),
        (
            mean_squared_error,
            {"sample_weight": True},
            {"params": {"sample_weight": WEIGHTS}},
            WEIGHTS,
            WEIGHTS,
        ),
        (
            mean_squared_error,
            {"sample_weight": "w"},
            {"sample_weight": WEIGHTS, "params": {"w": OTHER}},
            WEIGHTS,
            OTHER,
        ),
    ],
)
def test_a_scorer_gets_what_it_asks_for(metric, asks, options, fit_weights, score_weights):
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(metric, greater_is_better=False).set_score_request(**asks)
        result = search(Ridge(), X, y, [(0, 2)], scoring=scorer, **options)
    assert result.loss == by_hand(result.folds, fit_weights, score_weights)


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline("passthrough", model)])
@pytest.mark.parametrize(("asks", "fit_weights"), [(False, ONES), ("w", OTHER)])
def test_a_model_that_declines_the_weights(wrap, asks, fit_weights):
    wide = X.assign(e=0.0, f=1.0)
    with config_context(enable_metadata_routing=True):
        model = wrap(Ridge().set_fit_request(sample_weight=asks))
        result = search(
            model, wide, y, [(0, 2)], sample_weight=WEIGHTS, params={"w": OTHER} if asks else None
        )
    assert result.loss == by_hand(result.folds, fit_weights, WEIGHTS)


@pytest.mark.parametrize(
    "model",
    [
        tuned(Ridge(), 2),
        tuned(Ridge(), 2, scoring=MSE),
        tuned(Ridge(), 2, scoring=make_scorer(mean_squared_error, greater_is_better=False)),
        RidgeCV(ALPHAS),
        CatBoostRegressor(iterations=2, verbose=0, allow_writing_files=False, random_seed=0, thread_count=1),
    ],
)
def test_weights_mean_the_same_with_routing(model):
    with config_context(enable_metadata_routing=True):
        result = search(make_pipeline("passthrough", model), X, y, [(0, 2)], sample_weight=WEIGHTS)
    assert result.loss == by_hand(result.folds, WEIGHTS, WEIGHTS, model)


class Risk(BaseEstimator):
    def fit(self, X, y):
        self.model_ = Ridge().fit(X, np.log(y["days"]))
        self.coef_ = self.model_.coef_
        return self

    def score(self, X, y):
        return self.model_.score(X, np.log(y["days"]))


SURVIVAL = np.rec.fromarrays([WEIGHTS < 1, np.exp(X["a"] - X["c"])], names="event,days").view(np.ndarray)


@pytest.mark.parametrize(
    "options",
    [
        {"screen": ["constant", "duplicates", "correlated"]},
        {"warm_start": ["f_test", "mutual_info", "model"]},
        {"warm_start": "permutation"},
        {"strategy": "rfe"},
        {"cv": searchfs.Holdout(X=X, y=SURVIVAL)},
    ],
)
def test_a_structured_target(options):
    assert searchfs.search(Risk(), X, SURVIVAL, n_features=2, **options).features == ["a", "c"]


def test_assess_with_a_structured_target():
    assert searchfs.assess(Risk(), X, SURVIVAL, n_features=2, cv=2, outer_cv=2).loss < -0.99
