"""SubsetSearch and Result as parts of the scikit-learn world."""

import pickle
import random
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import searchfs
from searchfs import SubsetSearch

X, y = load_diabetes(return_X_y=True, as_frame=True)


@parametrize_with_checks([SubsetSearch(Ridge(), "sfs", cv=2, max_features=2)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_output_and_pickle():
    pipeline = make_pipeline(SubsetSearch(Ridge(0.01), "sfs"), Ridge(0.01)).set_output(transform="pandas")
    grid = GridSearchCV(pipeline, {"subsetsearch__n_features": [1, 3]}, cv=2).fit(X, y)
    restored = pickle.loads(pickle.dumps(grid.best_estimator_))
    assert list(restored[0].transform(X)) == list(restored[0].get_feature_names_out()) == ["bmi", "bp", "s5"]
    np.testing.assert_array_equal(restored.predict(X), grid.predict(X))


def test_groups_are_routed_to_it():
    groups = np.arange(len(y)) % 7
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SubsetSearch(Ridge(), "sfs", n_features=1, cv=GroupKFold(2)), Ridge())
        train, test = pipeline.fit(X, y, groups=groups)[0].result_.folds[0]
    assert not set(groups[train]) & set(groups[test])


def test_nothing_survives_a_fit():
    selector = SubsetSearch(Ridge(0.01), "sfs", n_features=1)
    assert selector.fit(X, y).result_.features == ["bmi"]
    assert selector.fit(X, X["age"]).result_.features == ["age"]
    assert selector.set_params(n_features=2).fit(X.to_numpy(), y).result_.features == ["x2", "x8"]
    assert not hasattr(selector, "feature_names_in_")


def test_result_pickles_without_the_data():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(len(y), 200)))
    result = searchfs.search(Ridge(), wide, y, "sfs", n_features=1, loss=lambda y, p: abs(y - p).mean())
    pickled = pickle.dumps(result)
    assert len(pickled) < wide.memory_usage().sum() / 10
    assert pickle.loads(pickled).history.equals(result.history)


def test_refit_and_test():
    result = searchfs.search(Ridge(0.01), X[:300], y[:300], "sfs", max_features=4)
    model = result.refit(X[:300], y[:300])
    expected = Ridge(0.01).fit(X[:300][result.features], y[:300]).predict(X[300:][result.features])
    np.testing.assert_allclose(model.predict(X[300:].iloc[:, ::-1]), expected)
    tested = result.test(X[:300], y[:300], X[300:], y[300:])
    assert tested.drop(columns="test_loss").equals(result.front)
    assert tested["test_loss"].iloc[-1] == pytest.approx(mean_squared_error(y[300:], expected))


@pytest.mark.parametrize("name", searchfs.list_strategies())
def test_nothing_of_the_callers_changes(name):
    import optuna

    model, splitter, data = ExtraTreeRegressor(), KFold(2, shuffle=True), X.to_numpy(copy=True)[:60, :5]
    generator = np.random.RandomState(0)

    def state():
        generators = random.getstate(), np.random.get_state(), generator.get_state()  # noqa: NPY002
        return pickle.dumps(
            (model, splitter, data, generators, optuna.logging.get_verbosity())
        ), warnings.filters[:]

    before = state()
    searchfs.search(model, data, y[:60], name, cv=splitter, max_evals=15, random_state=generator)
    assert state() == before


def test_heavy_libraries_load_on_first_use():
    heavy = {"numba", "deap", "optuna", "matplotlib", "searchfs_plugins"}
    code = f"import sys, searchfs; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
