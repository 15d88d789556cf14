"""Samplers, and steps that are left without their columns."""

import numpy as np
import pandas as pd
import pytest
from feature_engine import creation, datetime, discretisation, encoding, imputation, outliers, selection
from feature_engine.wrappers import SklearnTransformerWrapper
from imblearn.over_sampling import SMOTE, SMOTEN, SMOTENC
from imblearn.pipeline import make_pipeline as with_sampler
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
from subset_cases import BRIER, among, assert_as_written, each, numbers, places, search

X, y = numbers(100)
TEXT = X.assign(b=X["b"].map("level {}".format).astype(object))


def pipeline(*steps, model=None):
    return make_pipeline(*(step for step in steps if step), model or Ridge())


@pytest.mark.parametrize("listing", [places, among, lambda names, columns: "auto"])
def test_smotenc_with_some_all_or_none_of_its_columns(listing):
    def make(columns):
        sampler = SMOTE if "b" not in columns else SMOTEN if columns == ["b"] else None
        sampler = sampler(random_state=0) if sampler else SMOTENC(listing("b", columns), random_state=0)
        encoder = make_column_transformer((OneHotEncoder(), among("b", columns)), remainder="passthrough")
        return with_sampler(sampler, encoder, LogisticRegression())

    assert_as_written(make, X.astype({"b": "category"}), y > 1.5, [(0, 2), (1,), (1, 3)], BRIER)


def test_weights_cannot_pass_a_sampler():
    model = with_sampler(SMOTE(), LogisticRegression())
    with pytest.warns(UserWarning, match="SMOTE changes the rows.*score only"):
        assert search(model, X, y > 1.5, sample_weight=1 + X["b"]).failures.empty


@pytest.mark.parametrize(
    "step",
    [
        lambda c: "a" in c and discretisation.EqualWidthDiscretiser(variables="a", bins=2),
        lambda c: among("ac", c) and outliers.Winsorizer(variables=among("ac", c), fold=1),
        lambda c: "c" in c and discretisation.ArbitraryDiscretiser({"c": [-np.inf, 0, np.inf]}),
        lambda c: "c" in c and imputation.ArbitraryNumberImputer(imputer_dict={"c": 1}),
        lambda c: among("ac", c) and outliers.ArbitraryOutlierCapper(
            dict.fromkeys(among("a", c), 0) or None, dict.fromkeys(among("c", c), 0) or None
        ),
        lambda c: "c" in c and selection.DropFeatures(["c"]),
        lambda c: len(c) > 1 and selection.DropCorrelatedFeatures(),
        lambda c: len(among("bcd", c)) > 1 and creation.MathFeatures(among("bcd", c), "prod"),
        lambda c: {"c", "d"} <= set(c) and creation.RelativeFeatures(["c"], ["d"], ["mul"]),
        lambda c: among("ac", c) and SklearnTransformerWrapper(
            KBinsDiscretizer(each(among("ac", c), a=2, c=4), encode="ordinal"), among("ac", c)
        ),
    ],
)  # fmt: skip
def test_feature_engine(step):
    assert_as_written(lambda columns: pipeline(step(columns)), X, y)


def test_steps_that_find_their_own_variables():
    def make(columns):
        return pipeline(
            columns != ["b"] and imputation.MeanMedianImputer(),
            "b" in columns and encoding.RareLabelEncoder(n_categories=2),
            "b" in columns and encoding.OneHotEncoder(),
        )

    assert_as_written(make, TEXT, y, [(0, 2), (1,), (1, 3)])


def test_a_column_that_such_a_step_refuses_is_named():
    gappy = X.assign(c=X["c"].where(X["c"] > -1))
    with pytest.raises(ValueError, match="NaN or infinity in 'c':"):
        search(pipeline(outliers.Winsorizer(), imputation.MeanMedianImputer()), gappy, y)


def test_a_step_names_what_an_earlier_one_made():
    def make(columns):
        made = len(among("bcd", columns)) > 1 and creation.MathFeatures(among("bcd", columns), "prod")
        return pipeline(
            made,
            "d" in columns and outliers.Winsorizer(variables=["d"], fold=1),
            among("cd", columns) and discretisation.EqualWidthDiscretiser(among("cd", columns), bins=4),
        )

    assert_as_written(make, X, y)


@pytest.mark.parametrize("array", [False, True])
def test_an_arrays_columns_are_named_anew(array):
    def make(columns):
        named = [f"x{place}" for place in places("c", columns)]
        return pipeline(
            not array and SimpleImputer(),
            named and outliers.Winsorizer(variables=named, fold=1, add_indicators=True),
            "d" in columns and discretisation.EqualWidthDiscretiser(f"x{columns.index('d')}", bins=2),
            model=DecisionTreeRegressor(
                max_depth=3, random_state=0, monotonic_cst=each(columns, b=1) + [-1] * len(named)
            ),
        )

    assert_as_written(make, X, y, array=array)


def test_differences_of_dates_keep_their_names():
    dates = X.assign(**{name: pd.Timestamp("2020") + pd.to_timedelta(X[name], "D") for name in "abc"})

    def make(columns):
        ends = among("ab", columns)
        return pipeline(
            ends
            and "c" in columns
            and datetime.DatetimeSubtraction(ends, "c", [f"to {end}" for end in ends]),
            among("abc", columns) and selection.DropFeatures(among("abc", columns)),
        )

    assert_as_written(make, dates, y)


def test_a_grid_forgets_a_skipped_step():
    def make(columns):
        model = pipeline("c" in columns and outliers.Winsorizer(variables=["c"]))
        return GridSearchCV(
            model, {"ridge__alpha": [1]} | ({"winsorizer__fold": [1]} if "c" in columns else {}), cv=2
        )

    assert_as_written(make, X, y)


@pytest.mark.parametrize("array", [False, True])
def test_category_encoders(array):
    encoders = pytest.importorskip("category_encoders")

    def make(columns):
        b, c = (places(name, columns) if array else among(name, columns) for name in "bc")
        mapping = [{"col": label, "mapping": {code: code * 5 % 6 for code in range(6)}} for label in b]
        return pipeline(
            b and encoders.OrdinalEncoder(mapping=mapping),
            b + c and encoders.TargetEncoder(cols=b + c),
            b and encoders.CountEncoder(cols=b[0], normalize={b[0]: True}),
        )

    assert_as_written(make, X.round(), y, array=array)
