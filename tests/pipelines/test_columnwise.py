"""Steps that are fitted once a fold give the losses of refitting the whole pipeline."""

import category_encoders as ce
import numpy as np
import pandas as pd
import pytest
from feature_engine import discretisation, encoding, imputation, outliers, scaling, transformation, wrappers
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from subset_cases import MSE, search

import searchfs
from searchfs._evaluation import prepared
from searchfs._pipelines.libraries import LIBRARIES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NUMBERS, TEXT = ["a", "a_b", "c"], ["t", "u", "v"]
SUBSETS = [(2, 3), (1, 4, 5), (0, 4)]


def mixed(n_rows=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.05, 0.95, (n_rows, 3)), columns=NUMBERS)
    for name, levels in zip(TEXT, ("pq", "pqrs", "pqr"), strict=True):
        X[name] = rng.choice(list(levels), n_rows)
    signal = X["a"] + X["c"] + (X["u"] == "p") + (X["t"] == "q") + rng.normal(size=n_rows)
    X = X[["a", "t", "a_b", "u", "c", "v"]].astype({"v": "category"})
    X.loc[::7, ["a_b", "u"]] = X.loc[::11, ["c", "v"]] = np.nan
    return X, (signal > signal.median()).astype(int)


X, y = mixed()


def on_numbers(step, fill=True):
    numbers = make_pipeline(SimpleImputer(), step) if fill else step
    return [make_column_transformer((numbers, NUMBERS), (pre.OneHotEncoder(sparse_output=False), TEXT))]


def on_text(step):
    return [make_column_transformer((step, TEXT), remainder=SimpleImputer())]


def filled(*steps):
    return [imputation.MeanMedianImputer(), imputation.CategoricalImputer(), *steps]


def coded(*steps):
    return filled(*steps, encoding.CountFrequencyEncoder())


CODINGS = "BackwardDifference BaseN Binary Count Gray Helmert MultiHot OneHot Ordinal Polynomial RankHot Sum"
SUPERVISED = "CatBoost CountTarget JamesStein LeaveOneOut MEstimate Quantile Summary Target WOE"
SCALERS = "Binarizer MaxAbsScaler MinMaxScaler PowerTransformer RobustScaler StandardScaler"
FUNCTIONS = "ArcSinh Arcsin BoxCox Log LogCp Power Reciprocal YeoJohnson"
TREE = {"regression": False, "cv": 2, "param_grid": {"max_depth": [2]}}
PIPELINES = [
    *(on_numbers(getattr(pre, name)()) for name in SCALERS.split()),
    on_numbers(pre.FunctionTransformer(np.log)),
    on_numbers(SimpleImputer(add_indicator=True), fill=False),
    on_numbers(pre.QuantileTransformer(n_quantiles=9, subsample=30)),
    on_numbers(pre.KBinsDiscretizer([2, 4, 3], subsample=30, encode="onehot-dense")),
    on_numbers(pre.KBinsDiscretizer(3, strategy="kmeans", encode="ordinal")),
    on_numbers(pre.SplineTransformer(handle_missing="zeros", include_bias=False), fill=False),
    on_text(pre.OrdinalEncoder(encoded_missing_value=-1)),
    on_text(pre.TargetEncoder()),
    *([getattr(ce, f"{name}Encoder")(), SimpleImputer()] for name in f"{CODINGS} {SUPERVISED}".split()),
    [ce.WOEEncoder(cols=TEXT[::-1], randomized=True), SimpleImputer()],
    [ce.OneHotEncoder(use_cat_names=True, handle_unknown="indicator", drop_invariant=True), SimpleImputer()],
    *(coded(getattr(transformation, f"{name}Transformer")()) for name in FUNCTIONS.split()),
    [imputation.AddMissingIndicator(), *coded()],
    [imputation.ArbitraryNumberImputer(), *coded()],
    [imputation.EndTailImputer(), *coded()],
    [imputation.RandomSampleImputer(), encoding.OrdinalEncoder()],
    filled(encoding.RareLabelEncoder(0.2, 2), encoding.MeanEncoder(unseen="encode")),
    filled(encoding.OneHotEncoder(variables=TEXT[::-1], drop_last=True)),
    filled(encoding.StringSimilarityEncoder()),
    filled(encoding.DecisionTreeEncoder(**TREE)),
    filled(
        discretisation.EqualFrequencyDiscretiser(q=3, return_object=True),
        encoding.WoEEncoder(fill_value=0.01),
    ),
    coded(discretisation.ArbitraryDiscretiser({"c": [0, 0.4, 1]})),
    coded(discretisation.DecisionTreeDiscretiser(**TREE)),
    coded(discretisation.EqualWidthDiscretiser()),
    coded(discretisation.GeometricWidthDiscretiser()),
    coded(outliers.ArbitraryOutlierCapper({"c": 0.5})),
    coded(outliers.Winsorizer(tail="both", fold=1, add_indicators=True)),
    coded(scaling.MeanNormalizationScaler()),
    coded(wrappers.SklearnTransformerWrapper(pre.StandardScaler())),
]


def classes_in(steps):
    parts = make_pipeline(*steps).get_params().values()
    return [
        f"{type(part).__module__.split('.')[0]}.{type(part).__name__}"
        for part in parts
        if hasattr(part, "fit")
    ]


def assert_as_refitted(steps, engine="linear", model=None, X=X, y=y, **options):
    pipeline = make_pipeline(*steps, model or Ridge())
    quick, plain = (search(pipeline, X, y, SUBSETS, engine=way, **options) for way in ("auto", "refit"))
    assert quick.engine == engine
    assert plain.failures.empty
    np.testing.assert_allclose(quick.history["loss"], plain.history["loss"], rtol=1e-8)


@pytest.mark.parametrize("steps", PIPELINES, ids=lambda steps: "+".join(classes_in(steps)))
def test_a_columnwise_step_keeps_the_engine(steps):
    assert_as_refitted(steps)


def test_every_listed_class_is_tested():
    listed = {f"{library.package}.{name}" for library in LIBRARIES for name in library.columnwise}
    assert listed <= {name for steps in PIPELINES for name in classes_in(steps)}


@pytest.mark.parametrize("steps", [on_text(pre.TargetEncoder()), [ce.CountTargetEncoder(), SimpleImputer()]])
def test_an_output_for_each_class(steps):
    model = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1)
    assert_as_refitted(steps, "refit", model, y=y + (X["a"] > 0.5))


def test_sparse_bins_reach_the_model_as_they_would():
    steps = [SimpleImputer(), pre.KBinsDiscretizer(4)]
    numbers = pd.concat([X[NUMBERS], X[NUMBERS][::-1].reset_index(drop=True).add_suffix("2")], axis=1)
    assert_as_refitted(steps, "refit", Ridge(solver="lsqr"), numbers)


@pytest.mark.parametrize(
    "steps",
    [
        [ce.CatBoostEncoder(sigma=0.5), SimpleImputer()],
        [ce.WOEEncoder(randomized=True, random_state=np.random.RandomState(0)), SimpleImputer()],
        [ce.HashingEncoder(max_process=1), SimpleImputer()],
        [ce.TargetEncoder(composite_cols=[("t", "u")], keep_components=True), SimpleImputer()],
        on_numbers(pre.SplineTransformer(degree=1, extrapolation="linear")),
        coded(wrappers.SklearnTransformerWrapper(pre.PolynomialFeatures(include_bias=False))),
        # Beside text the numbers become objects, which the encoder takes for categories.
        [SimpleImputer(strategy="most_frequent"), ce.TargetEncoder()],
    ],
)
def test_a_step_that_depends_on_other_columns_is_refitted(steps):
    assert_as_refitted(steps, "refit")


def test_cross_fitted_folds_are_never_transformed_again(monkeypatch):
    monkeypatch.setattr(prepared, "MEMORY_CAP", 0)
    assert_as_refitted(on_text(pre.TargetEncoder()), "refit")


def test_an_encoder_gets_its_groups():
    steps = on_text(pre.TargetEncoder(cv=GroupKFold(2)))
    assert_as_refitted(steps, "refit", groups=np.arange(len(y)) % 8)


def test_cross_fitting_is_seeded():
    result = search(make_pipeline(pre.TargetEncoder(), Ridge()), X, y, [(1, 3)])
    scores = cross_val_score(clone(result.estimator), X[result.features], y, cv=result.folds, scoring=MSE)
    assert result.loss == pytest.approx(-scores.mean())


@searchfs.columnwise
class WithSquares(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.feature_names_in_ = X.columns
        return self

    def transform(self, X):
        return np.hstack([X, X**2])

    def get_feature_names_out(self, names):
        return [*names, *(f"{name}_squared" for name in names)]


class Inherited(WithSquares):
    pass


@pytest.mark.parametrize(
    ("step", "engine"),
    [
        (WithSquares(), "linear"),
        (pre.FunctionTransformer(searchfs.columnwise(lambda X: X.clip(0.3, 20))), "linear"),
        (Inherited(), "refit"),
        (pre.FunctionTransformer(searchfs.columnwise(lambda X: X.cumsum(axis=1))), "refit"),
    ],
)
def test_a_declared_step_keeps_the_engine_if_it_is_columnwise(step, engine):
    assert_as_refitted([*coded(), step], engine)


def test_an_instance_cannot_be_declared():
    with pytest.raises(TypeError, match="transformer takes a transformer's class or a Python function; got"):
        searchfs.columnwise(WithSquares())
