"""Each library's column options, in each spelling, mean for a subset what they mean for the full table."""

import json
import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, mutual_info_regression
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from subset_cases import among, assert_as_written, each, joined, numbers, places, search
from xgboost import XGBRegressor

X, y = numbers()
lightgbm = partial(
    LGBMRegressor, n_estimators=4, learning_rate=0.5, min_child_samples=4, min_data_per_group=3, cat_smooth=1,
    verbose=-1, n_jobs=1,
)  # fmt: skip
xgboost = partial(XGBRegressor, n_estimators=3, max_depth=3, n_jobs=1, random_state=0)
catboost = partial(
    CatBoostRegressor, iterations=4, depth=2, learning_rate=0.5, verbose=0, allow_writing_files=False,
    thread_count=1, random_seed=0,
)  # fmt: skip


@pytest.mark.parametrize(
    "options",
    [
        lambda c: {"cat_column": joined(places("b", c))},
        lambda c: {"categorical_features": places("b", c)[0] if "b" in c else None},
        lambda c: {"mc": joined(each(c, c=-1, d=-1))},
        lambda c: {"monotonic_cst": np.array(each(c, c=-1))},
        lambda c: {"fp": each(c, 1.0, c=0.01)},
        lambda c: {"cegb_penalty_feature_lazy": each(c, c=5.0)},
        lambda c: {"cegb_penalty_feature_coupled": joined(each(c, d=500))},
        lambda c: {"max_bin_by_feature": tuple(each(c, 50, c=2))},
        lambda c: {"interaction_constraints": joined(f"[{joined(places(g, c))}]" for g in ("ab", "cd"))},
    ],
)
def test_lightgbm(options):
    assert_as_written(lambda columns: lightgbm(**options(columns)), X, y)


def test_lightgbm_never_uses_a_column_in_no_interaction_set():
    result = search(lightgbm(interaction_constraints=[[0, 1]]), X, y, [(2, 3)])
    constant = np.mean([np.mean((y[test] - y[train].mean()) ** 2) for train, test in result.folds])
    assert result.loss == pytest.approx(constant)


@pytest.mark.parametrize("constraint", ["[[0]]", [["a"]]])
def test_xgboost_keeps_columns_in_no_interaction_set_apart(constraint):
    apart = search(xgboost(interaction_constraints="[[0], [1]]"), X[["c", "d"]], y, [(0, 1)])
    assert search(xgboost(interaction_constraints=constraint), X, y, [(2, 3)]).loss == apart.loss
    assert search(xgboost(), X, y, [(2, 3)]).loss != apart.loss


@pytest.mark.parametrize(
    "options",
    [
        lambda c: {"monotone_constraints": tuple(each(among("abc", c), c=-1))},
        lambda c: {"monotone_constraints": f"({joined(each(among('ab', c), a=-1, b=1))})"},
        lambda c: {"monotone_constraints": dict.fromkeys(among("c", c), -1) or None},
        lambda c: {"interaction_constraints": json.dumps([s for g in ("ac", "bd") if (s := places(g, c))])},
        lambda c: {"feature_types": each(c, "q", b="c"), "enable_categorical": True},
        lambda c: {"feature_weights": each(c, 1.0, c=30.0), "colsample_bynode": 0.5},
    ],
)
def test_xgboost(options):
    assert_as_written(lambda columns: xgboost(**options(columns)), X, y)


@pytest.mark.parametrize(
    "options",
    [
        lambda c: {"cat_features": places("b", c) or None},
        lambda c: {"cat_features": np.array(["b"]) if "b" in c else None},
        lambda c: {"ignored_features": places("c", c) or None},
        lambda c: {"ignored_features": ["1-2"] if len(c) == 4 else among("bc", c) or None},
        lambda c: {"monotone_constraints": joined(f"{p}:-1" for p in places("cd", c))},
        lambda c: {"monotone_constraints": joined(f"{name}:-1" for name in among("cd", c))},
        lambda c: {"monotone_constraints": f"({joined(each(c, c=-1))})"},
        lambda c: {"monotone_constraints": each(among("abc", c), c=-1) or None},
        lambda c: {"feature_weights": dict.fromkeys(places("c", c), 0.1) or None},
        lambda c: {"feature_weights": each(among("ab", c), a=0.1, b=3) or None},
        lambda c: {"first_feature_use_penalties": dict.fromkeys(among("c", c), 50) or None},
        lambda c: {"per_object_feature_penalties": each(c, d=3)},
        lambda c: {"per_float_feature_quantization": [f"{p}:border_count=1" for p in places("cd", c)]},
        lambda c: {
            "cat_features": places("b", c) or None,
            "per_feature_ctr": [f"{p}:Counter:Prior=0/1" for p in places("b", c)] or None,
        },
    ],
)
def test_catboost(options):
    assert_as_written(lambda columns: catboost(**options(columns)), X, y)


@pytest.mark.parametrize(
    ("wrap", "kind"),
    [
        (lambda model: make_pipeline("passthrough", model), list),
        # These clone the model themselves, which works only with a tuple.
        (TransformedTargetRegressor, tuple),
        (lambda model: VotingRegressor([("only", model)]), tuple),
    ],
)
def test_catboost_inside_another_estimator(wrap, kind):
    result = assert_as_written(lambda c: wrap(catboost(cat_features=kind(places("b", c)) or None)), X, y)
    assert pickle.loads(pickle.dumps(result.refit(X, y))).predict(X).shape == y.shape


def behind_a_reordering(columns, model):
    return make_pipeline(
        make_column_transformer((StandardScaler(), among("dc", columns)), remainder="passthrough"), model
    )


@pytest.mark.parametrize(
    ("make", "params"),
    [
        (lambda c: lightgbm(), lambda c: {"categorical_feature": places("b", c)}),
        (
            lambda c: lightgbm(),
            lambda c: {"feature_name": list(map(str.upper, c)), "categorical_feature": ["B"] * ("b" in c)},
        ),
        (lambda c: catboost(), lambda c: {"cat_features": among("b", c)}),
        (
            lambda c: behind_a_reordering(c, lightgbm()),
            lambda c: {"lgbmregressor__categorical_feature": places("b", among("dcab", c))},
        ),
        (
            lambda c: make_pipeline(StandardScaler(), xgboost(early_stopping_rounds=1)),
            lambda c: {"xgbregressor__eval_set": [(X[c].to_numpy(), y)], "xgbregressor__verbose": False},
        ),
        (lambda c: catboost(), lambda c: {"eval_set": (X[c][:40], y[:40])}),
    ],
)
def test_fit_parameters(make, params):
    assert_as_written(make, X, y, params=params)


@pytest.mark.parametrize(
    "make",
    [
        lambda c: make_pipeline(SplineTransformer(knots=np.quantile(X[c], [0, 0.5, 1], axis=0)), Ridge()),
        lambda c: make_pipeline(
            SelectKBest(
                partial(mutual_info_regression, discrete_features=places("b", c) or False, random_state=0),
                k=1,
            ),
            Ridge(),
        ),
        lambda c: GridSearchCV(
            DecisionTreeRegressor(max_depth=3, random_state=0),
            {"monotonic_cst": [each(c, c=-1), each(c, d=1)]},
            cv=2,
        ),
        lambda c: GridSearchCV(
            make_pipeline(Ridge()),
            {
                "ridge": [
                    HistGradientBoostingRegressor(max_iter=3, categorical_features=places("b", c) or None)
                ]
            },
            cv=2,
        ),
    ],
)
def test_scikit_learn(make):
    assert_as_written(make, X, y)


class Booster(LGBMRegressor):
    pass


def test_a_subclass_has_its_librarys_options():
    assert_as_written(lambda c: Booster(n_estimators=3, verbose=-1, mc=each(c, c=-1)), X, y)


class Network(RegressorMixin, BaseEstimator):
    def __init__(self, drop=(0.1, 0.2, 0.3, 0.4), cols=(64, 32)):
        self.drop, self.cols = drop, cols

    def fit(self, X, y):
        self.model_ = Ridge(100 * sum(self.drop) + sum(self.cols)).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_options_of_ones_own_are_left_alone():
    assert_as_written(lambda columns: Network(drop=[0.4, 0.3, 0.2, 0.1]), X, y)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (lightgbm(forced_splits="splits.json"), "forced_splits"),
        (lightgbm(forcedbins_filename="bins.json"), "forcedbins_filename"),
        (catboost(input_borders="borders.tsv"), "input_borders"),
        (StackingRegressor([("a", Ridge())], lightgbm(mc=[1] * 5), passthrough=True), "final_estimator"),
    ],
)
def test_what_numbers_the_full_table_is_refused(model, name):
    with pytest.raises(ValueError, match=f"{name}.*function"):
        search(model, X, y)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (catboost(random_seed=None), {"random_seed": 7}),
        (catboost(random_seed=None, random_state=3), {"random_state": 3, "random_seed": None}),
        (lightgbm(), {"random_state": 7}),
        (lightgbm(random_seed=3), {"random_state": None}),
        (xgboost(random_state=None, seed=3), {"random_state": None}),
    ],
)
def test_a_seed_under_any_name_is_kept(model, expected):
    options = search(model, X, y, [(0,)], random_state=7).estimator.get_params()
    assert {name: options.get(name) for name in expected} == expected


def test_whole_numbers_as_labels_are_positions_to_a_booster():
    relabelled = pd.DataFrame(X).set_axis([3, 2, 1, 0], axis=1)
    model = catboost(cat_features=[1])
    assert (
        search(model, relabelled, y).history["loss"].tolist() == search(model, X, y).history["loss"].tolist()
    )
