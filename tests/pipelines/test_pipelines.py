"""Estimators that name columns follow the subset, on tables as people hold them."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from datasets import load
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor as Boosting
from sklearn.ensemble import VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import NuSVR

import searchfs

pytestmark = pytest.mark.filterwarnings("error:Searching again")
NUMBERS, TEXT = ["a", "b", "c"], ["colour", "town"]


def mixed(n_rows=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "a": rng.normal(size=n_rows),
            "colour": rng.choice(["red", "green", "blue"], n_rows),
            "b": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(size=n_rows)),
            "town": rng.choice(list("abcdefghijklmno"), n_rows),
            "c": rng.integers(0, 9, n_rows),
        }
    )
    return X, 3 * (X["colour"] == "green") + X["c"] + rng.normal(size=n_rows)


def pipeline(numbers, text, model, **encoding):
    branches = [
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        ("text", OneHotEncoder(handle_unknown="ignore", **encoding), text),
    ]
    return make_pipeline(ColumnTransformer(branches), model)


def assert_equal_to_hand_built(result, X, y, build, rows=None, scoring="neg_mean_squared_error"):
    """`build(features)` is the estimator that a person would write for just these columns."""
    rows = result.history[result.history["status"] == "exact"] if rows is None else rows
    assert len(rows)
    for features, loss in zip(rows["features"], rows["loss"], strict=True):
        scores = cross_val_score(
            build(features), X[features], y, cv=result.folds, scoring=scoring, error_score="raise"
        )
        assert loss == pytest.approx(-scores.mean(), rel=1e-6)


def among(names, features):
    return [name for name in names if name in features]


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        (NUMBERS, pd.Index(TEXT)),
        ([0, 2, -1], np.array([1, 3])),
        ([True, False, True, False, True], slice(1, 4, 2)),
        (make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")),
    ],
)
def test_every_way_to_list_columns(numbers, text):
    X, y = mixed()
    result = searchfs.search(
        pipeline(numbers, text, Ridge()), X, y, "sfs", max_features=2, cv=2, engine="refit"
    )
    assert result.features == ["colour", "c"]
    assert_equal_to_hand_built(
        result, X, y, lambda kept: pipeline(among(NUMBERS, kept), among(TEXT, kept), Ridge())
    )
    assert result.refit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize(
    ("model", "engine"), [(Ridge(), "linear"), (NuSVR(), "refit"), (Lasso(0.01, warm_start=True), "refit")]
)
@pytest.mark.parametrize("encoding", [{}, {"sparse_output": False, "drop": "first"}, {"max_categories": 6}])
def test_transforming_once_a_fold_changes_no_loss(model, engine, encoding, monkeypatch):
    X, y = mixed()
    fits, fit = [], OneHotEncoder.fit
    monkeypatch.setattr(OneHotEncoder, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    result = searchfs.search(pipeline(NUMBERS, TEXT, model, **encoding), X, y, "exhaustive", cv=2)
    assert result.engine == engine
    assert len(fits) <= 2 + 2 * 5

    def build(kept):
        return pipeline(among(NUMBERS, kept), among(TEXT, kept), model, **encoding)

    assert_equal_to_hand_built(result, X, y, build, result.by_size)


def test_columns_that_the_pipeline_drops_are_not_searched():
    X, y = mixed()
    result = searchfs.search(pipeline(["a", "c"], ["colour"], Ridge()), X, y, "exhaustive", cv=2)
    assert result.screened["feature"].tolist() == ["b", "town"]
    assert result.n_evals == 7
    assert result.failures.empty


def test_polars_through_a_column_transformer():
    X, y = mixed()
    model = pipeline(NUMBERS, TEXT, Ridge(), sparse_output=False)
    on_pandas = searchfs.search(model, X, y, "sfs", cv=2)
    on_polars = searchfs.search(model, pl.from_pandas(X), pl.Series(y), "sfs", cv=2)
    pd.testing.assert_frame_equal(on_polars.history, on_pandas.history)
    assert on_polars.transform(pl.from_pandas(X)).columns == on_pandas.features


def test_nested_estimators_text_columns_and_listed_categories():
    X, y = mixed()
    X["town"] = "near " + X["town"] * 2

    def build(kept):
        branches = [("words", CountVectorizer(), "town")] * ("town" in kept)
        branches += [("colour", OrdinalEncoder(categories=[["red", "blue", "green"]]), ["colour"])] * (
            "colour" in kept
        )
        columns = ColumnTransformer(branches, remainder=SimpleImputer(), sparse_threshold=0)
        return TransformedTargetRegressor(make_pipeline(columns, Ridge()), transformer=StandardScaler())

    assert_equal_to_hand_built(searchfs.search(build(X), X, y, "sfs", max_features=2, cv=2), X, y, build)


def test_options_after_a_step_that_moves_columns():
    X, y = mixed()

    def build(kept):
        columns = ColumnTransformer([("text", OrdinalEncoder(), among(TEXT, kept))], remainder="passthrough")
        categorical = list(range(len(among(TEXT, kept)))) or None
        return make_pipeline(columns, Boosting(max_iter=3, categorical_features=categorical))

    assert_equal_to_hand_built(searchfs.search(build(X), X, y, "sfs", max_features=2, cv=2), X, y, build)


SIGNS = {"a": 0, "b": 1, "c": -1}


@pytest.mark.parametrize(
    "build",
    [
        lambda kept: Boosting(max_iter=3, monotonic_cst=[SIGNS[name] for name in kept]),
        lambda kept: Boosting(max_iter=3, monotonic_cst={name: SIGNS[name] for name in kept}),
        lambda kept: Boosting(max_iter=3, categorical_features=[name == "c" for name in kept]),
        lambda kept: Boosting(max_iter=3, interaction_cst=[[place] for place in range(len(kept))]),
        lambda kept: lightgbm.LGBMRegressor(
            n_estimators=3, verbose=-1, monotone_constraints=[SIGNS[name] for name in kept]
        ),
        lambda kept: xgboost.XGBRegressor(
            n_estimators=3, monotone_constraints=str(tuple(SIGNS[name] for name in kept))
        ),
    ],
)
def test_options_that_name_columns(build):
    X, y = mixed()
    result = searchfs.search(build(NUMBERS), X[NUMBERS], y, "exhaustive", cv=2, engine="refit")
    assert result.failures.empty
    assert_equal_to_hand_built(result, X, y, build)


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(n_estimators=5, verbose=-1),
        xgboost.XGBRegressor(n_estimators=5, enable_categorical=True),
    ],
)
def test_categories_reach_a_booster_intact(model):
    X, y = mixed()
    X = X.astype(dict.fromkeys(TEXT, "category"))
    assert_equal_to_hand_built(
        searchfs.search(model, X, y, "sfs", max_features=2, cv=2, engine="refit"), X, y, lambda kept: model
    )


def test_names_that_a_booster_refuses_are_an_error():
    X, y = mixed()
    with pytest.raises(ValueError, match=r"punctuation in the names 'c\[': rename"):
        searchfs.search(xgboost.XGBRegressor(n_estimators=2), X[NUMBERS].rename(columns={"c": "c["}), y)


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_many_levels_do_not_make_a_column_important(engine):
    X, y = mixed()
    X["town"] = (np.arange(len(X)) // 2).astype(str)
    result = searchfs.search(pipeline(NUMBERS, TEXT, Ridge()), X, y, "rfe", n_features=2, cv=2, engine=engine)
    assert result.features == ["colour", "c"]


def test_early_stopping_on_rows_carved_from_each_fold():
    X, y = mixed()
    X, model = X[NUMBERS], xgboost.XGBRegressor(n_estimators=20, early_stopping_rounds=2)

    def params(X_train, y_train):
        held = np.arange(len(X_train)) % 4 == 0
        return {"eval_set": [(X_train[held], y_train[held])], "sample_weight": ~held, "verbose": False}

    result = searchfs.search(model, X, y, "sfs", n_features=2, cv=2, params=params)
    X, losses = X[result.features], []
    for train, test in result.folds:
        fitted = clone(model).fit(X.iloc[train], y[train], **params(X.iloc[train], y[train]))
        losses.append(np.mean((fitted.predict(X.iloc[test]) - y[test]) ** 2))
    assert result.loss == pytest.approx(np.mean(losses))


def test_fixed_params_follow_rows_and_columns():
    X, y = mixed()
    X, model = X[NUMBERS], lightgbm.LGBMRegressor(n_estimators=3, verbose=-1)
    params = {"eval_X": X[:20], "eval_y": y[:20], "init_score": y.to_numpy(), "categorical_feature": ["c"]}
    result = searchfs.search(model, X, y, "exhaustive", cv=2, params=params)
    assert result.failures.empty
    # Given the truth as its start, the booster has nothing left to predict.
    assert result.loss == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("routing", "scaler_is_weighted"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("model", [Ridge(), Lasso(0.1, warm_start=True)])
def test_weights_reach_fit_and_score(routing, scaler_is_weighted, engine, model):
    def request(estimator):
        if get_config()["enable_metadata_routing"]:
            estimator[0].transformers[0][1][-1].set_fit_request(sample_weight=scaler_is_weighted)
            if scaler_is_weighted:
                estimator[-1].set_fit_request(sample_weight=True)
        return estimator

    X, y = mixed()
    weights = np.random.default_rng(0).exponential(size=len(y))
    with config_context(enable_metadata_routing=routing):
        estimator = request(pipeline(NUMBERS, TEXT, clone(model), sparse_output=False))
        result = searchfs.search(
            estimator, X, y, "sfs", n_features=2, cv=2, sample_weight=weights, engine=engine
        )
    losses = []
    for train, test in result.folds:
        fitted = pipeline(["c"], ["colour"], clone(model), sparse_output=False)
        key = "sample_weight" if scaler_is_weighted else f"{fitted.steps[-1][0]}__sample_weight"
        with config_context(enable_metadata_routing=scaler_is_weighted):
            request(fitted).fit(X.iloc[train], y[train], **{key: weights[train]})
        losses.append(np.average((fitted.predict(X.iloc[test]) - y[test]) ** 2, weights=weights[test]))
    assert result.loss == pytest.approx(np.mean(losses))


def test_options_too_large_fail_only_that_subset():
    X = np.random.default_rng(0).normal(size=(60, 12))
    with pytest.warns(Warning, match="subsets failed.*n_components"):
        result = searchfs.search(make_pipeline(PCA(6), Ridge()), X, X[:, 0], "nsga2", max_evals=80, cv=2)
    assert ((result.history["status"] == "failed") == (result.history["n_features"] < 6)).all()


@pytest.mark.parametrize(
    ("data", "model", "scoring"),
    [("ames", Ridge(), "neg_mean_squared_error"), ("titanic", LogisticRegression(), "neg_brier_score")],
)
def test_real_tables_as_read(data, model, scoring):
    X, y = load(data)

    def build(kept):
        numbers = list(X[kept].select_dtypes("number"))
        return pipeline(numbers, [name for name in kept if name not in numbers], model)

    result = searchfs.search(build(list(X)), X, y, "sfs", max_features=4)
    assert result.engine != "refit"
    assert {"ames": "Neighborhood", "titanic": "Sex"}[data] in result.features
    assert_equal_to_hand_built(result, X, y, build, result.by_size, scoring)


def test_a_selector_after_another_step_sees_that_steps_dtypes():
    X, y = mixed()
    floats = ColumnTransformer([("floats", "passthrough", make_column_selector(dtype_include=float))])
    model = make_pipeline(StandardScaler().set_output(transform="pandas"), floats, Ridge())
    result = searchfs.search(model, X[["a", "c"]], y, "exhaustive", cv=2, engine="refit")
    assert_equal_to_hand_built(result, X, y, lambda kept: model)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: TransformedTargetRegressor(model),
        lambda model: GridSearchCV(model, {"ridge__alpha": [1.0]}, cv=2),
        lambda model: VotingRegressor([("only", model)]),
    ],
)
def test_weights_pass_through_meta_estimators(wrap):
    X, y = mixed()
    model, weights = make_pipeline(SimpleImputer(), Ridge()), np.arange(len(y)) ** 3 / 1e6
    inside, alone = (
        searchfs.search(one, X[NUMBERS], y, "sfs", cv=2, sample_weight=weights)
        for one in (wrap(model), model)
    )
    pd.testing.assert_frame_equal(inside.by_size, alone.by_size)
    fits = [
        result.refit(X[NUMBERS], y, sample_weight=weights).predict(X[NUMBERS]) for result in (inside, alone)
    ]
    np.testing.assert_allclose(*fits)


def test_a_test_set_that_lacks_a_level_keeps_the_categories_order():
    X, y = mixed()
    X = X[["colour", "c"]].astype({"colour": pd.CategoricalDtype(["red", "blue", "green"], ordered=True)})
    held = X[X["colour"] != "blue"][:30].astype({"colour": str})
    seen = []
    spy = FunctionTransformer(lambda X: seen.append(X["colour"].dtype) or X[["c"]])
    options = {"evaluator": searchfs.Holdout(X=held, y=y[:30]), "n_features": 2}
    searchfs.search(make_pipeline(spy, Ridge()), X, y, "exhaustive", **options)
    assert set(seen) == {X["colour"].dtype}


@pytest.mark.parametrize(
    "convert", [lambda X: pl.from_pandas(X.astype({"c": float})), lambda X: X, np.asarray]
)
def test_a_polars_search_takes_any_test_table(convert):
    X, y = mixed()
    X, model = X.drop(columns="b"), pipeline(["a", "c"], TEXT, Ridge(), sparse_output=False)
    result = searchfs.search(model, pl.from_pandas(X), y, "sfs", max_features=2, cv=2)
    tested = result.test(pl.from_pandas(X[:100]), y[:100], convert(X[100:]), y[100:])
    pd.testing.assert_frame_equal(tested, result.test(X[:100], y[:100], X[100:], y[100:]))


def test_a_lone_boolean_that_the_imputer_refuses_is_not_reported():
    X, y = mixed()
    X = X[NUMBERS].assign(d=X["a"] ** 2, flag=y > y.median())
    with pytest.warns(Warning, match="1 of 5 subsets failed"):
        result = searchfs.search(
            make_pipeline(SimpleImputer(strategy="most_frequent"), Ridge()), X, y, "sfs", n_features=1
        )
    assert result.features == ["c"]
