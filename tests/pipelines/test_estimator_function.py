"""Options that cannot be narrowed are refused, and a function of the columns serves instead."""

import warnings

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import ExtraTreeRegressor
from subset_cases import MSE, numbers, search

import searchfs

X, y = numbers(60)
SCALES = np.arange(1.0, 5.0)


def process(columns):
    return GaussianProcessRegressor(RBF([1.5] * len(columns)) + WhiteKernel(), optimizer=None)


def test_a_function_makes_each_subsets_model():
    result = searchfs.search(process, X, y, "sfs", cv=2)
    for columns, loss in zip(result.by_size["features"], result.by_size["loss"], strict=True):
        assert loss == pytest.approx(
            -cross_val_score(process(columns), X[columns], y, cv=result.folds, scoring=MSE).mean()
        )


def test_what_it_makes_is_seeded_and_weighted():
    options = {"sample_weight": 1 + X["b"], "random_state": 3}
    made = search(lambda columns: make_pipeline(ExtraTreeRegressor(max_depth=3)), X, y, **options)
    given = search(ExtraTreeRegressor(max_depth=3), X, y, engine="refit", **options)
    assert made.history["loss"].tolist() == given.history["loss"].tolist()


def test_it_must_return_an_estimator():
    with pytest.raises(TypeError, match="function from the list of column labels to one; got None"):
        searchfs.search(lambda columns: None, X, y)


@pytest.mark.parametrize("strategy", ["auto", "sfs", "sbs"])
@pytest.mark.parametrize(
    "model",
    [
        process(X.columns),
        KNeighborsRegressor(metric="seuclidean", metric_params={"V": SCALES}),
        make_pipeline(FunctionTransformer(lambda X, w: np.asarray(X) * w, kw_args={"w": SCALES}), Ridge()),
        make_pipeline(FunctionTransformer(lambda X: np.asarray(X) @ np.diag(SCALES)), Ridge()),
        make_pipeline(
            make_column_transformer((OneHotEncoder(sparse_output=False), ["b"]), remainder="passthrough"),
            process(range(9)),
        ),
    ],
)
def test_a_model_for_the_full_table_only_is_refused(model, strategy):
    with pytest.raises(ValueError, match=r"but no fewer.*function from the list of column labels"):
        searchfs.search(model, X, y, strategy, cv=2)


def test_it_is_refused_also_where_the_full_table_is_no_answer():
    with pytest.raises(ValueError, match="RBF's length_scale"):
        searchfs.search(process(X.columns), X, y, "exhaustive", max_features=2)


def test_the_full_table_may_be_asked_for():
    assert searchfs.search(process(X.columns), X, y, "exhaustive", n_features=4).n_features == 4


@pytest.mark.parametrize("model", [PLSRegression(2), make_pipeline(PCA(4), RidgeCV(SCALES))])
def test_a_model_may_need_several_columns(model):
    with warnings.catch_warnings(action="ignore"):
        assert np.isfinite(searchfs.search(model, X, y, "exhaustive", cv=2).loss)
