import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import (
    RFE,
    SelectFromModel,
    SelectKBest,
    VarianceThreshold,
    f_classif,
    mutual_info_classif,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from searchfs import RankSelector, WarmStart, list_warm_starts, rank, register_warm_start
from searchfs._evaluation.column_scores import infer_task, score_columns
from searchfs._tables.table import Table
from searchfs._utils.registry import WARM_STARTS

X, y = load_iris(return_X_y=True, as_frame=True)
X.columns = list("abcd")


def returning(answer):
    return lambda X, y, *, task, rng: answer


@pytest.mark.parametrize(
    ("target", "task"),
    [
        (None, "unsupervised"),
        (["a", "b"], "classification"),
        ([True, False], "classification"),
        (np.arange(20.0), "classification"),
        (np.arange(21), "regression"),
        ([0.5, 1.0], "regression"),
        (np.arange(30).astype(object), "regression"),
        (pd.Series(range(30), dtype="Int64"), "regression"),
        (pd.Series(range(30), dtype="category"), "classification"),
        (np.eye(3), "classification"),
    ],
)
def test_the_task_follows_the_target(target, task):
    assert infer_task(target) == task


def test_the_estimator_comes_before_the_task_and_the_task_before_the_target():
    assert infer_task([0, 1], task="regression") == "regression"
    assert infer_task([0, 1], Ridge(), task="classification") == "regression"
    assert infer_task(np.arange(99), LogisticRegression()) == "classification"
    with pytest.raises(ValueError, match="task takes"):
        infer_task([0, 1], task="ranking")


def test_a_warm_start_is_a_plain_value():
    start = WarmStart("correlated", threshold=0.9)
    assert repr(start) == "WarmStart('correlated', threshold=0.9)"
    assert pickle.loads(pickle.dumps(start)) == clone(RankSelector(start)).method == start
    assert len({start, WarmStart("correlated", threshold=0.9), WarmStart("correlated", threshold=0.5)}) == 2
    with pytest.raises(AttributeError):
        start.name = "other"
    with pytest.raises(TypeError):
        start.options["threshold"] = 0


def test_rank_puts_the_best_first_and_keeps_those_above_the_mean():
    ranking = rank(X, y, returning([1, np.nan, 5, np.inf]))
    assert ranking.index.tolist() == list("dcab")
    assert ranking["keep"].tolist() == [True, True, False, False]
    assert ranking["score"].notna().all()
    assert rank(X, y, returning([2, 2, 2, 2]))["keep"].all()


def test_a_plugin_may_answer_by_name_with_its_own_verdict():
    answer = pd.DataFrame(
        {"score": [4, 3, 2, 1], "keep": [0, 1, 0, 0], "why": list("wxyz")}, index=list("dbca")
    )
    scores = score_columns(returning(answer), Table(X), y, task="regression", rng=np.random.default_rng(0))
    assert scores.to_dict("list") == {"score": [1, 3, 2, 4], "keep": [0, 1, 0, 0], "why": list("zxyw")}


def test_a_registered_function_gets_the_users_table_options_and_a_seeded_estimator(monkeypatch):
    monkeypatch.setattr(WARM_STARTS, "_registered", {})
    seen = {}

    @register_warm_start("my_method")
    def my_method(X, y, *, task, rng, estimator, power=1):
        seen.update(X=X, task=task, estimator=estimator)
        return np.arange(4) ** power

    assert "my_method" in list_warm_starts()
    ranking = rank(X, y, WarmStart("My-Method", power=2), estimator=ExtraTreesClassifier())
    assert ranking["score"].tolist() == [9, 4, 1, 0]
    assert seen["X"] is X
    assert seen["task"] == "classification"
    assert seen["estimator"].random_state is not None


def test_scikit_learns_score_functions_and_selectors():
    assert_allclose(rank(X, y, f_classif).sort_index()[["score", "p_value"]].T, f_classif(X, y))
    assert rank(X, y, SelectKBest(k=3))["keep"].to_dict() == {"c": True, "d": True, "a": True, "b": False}
    assert_allclose(rank(X, None, VarianceThreshold()).sort_index()["score"], X.var(ddof=0))
    assert_allclose(rank(X, y, SelectFromModel(Ridge())).sort_index()["score"], abs(Ridge().fit(X, y).coef_))
    expected = X.columns[np.argsort(RFE(Ridge(), n_features_to_select=1).fit(X, y).ranking_)]
    assert rank(X, y, RFE(Ridge(), n_features_to_select=1)).index.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "method",
    [
        partial(mutual_info_classif, n_neighbors=2),
        SelectKBest(mutual_info_classif, k=2),
        SelectFromModel(ExtraTreesClassifier(3)),
    ],
)
def test_unseeded_methods_are_seeded_and_left_unfitted(method):
    assert_frame_equal(rank(X, y, method), rank(X, y, method))
    assert not rank(X, y, method).equals(rank(X, y, method, random_state=1))
    assert not hasattr(method, "n_features_in_")


@pytest.mark.parametrize(
    ("method", "target", "error", "message"),
    [
        ("nothing", y, ValueError, "Known: boosting"),
        (Ridge(), y, TypeError, "method takes"),
        (SelectKBest, y, TypeError, "method takes"),
        (WarmStart("relieff", k=3), y, TypeError, "no option 'k'. It takes: n_neighbors, max_rows"),
        (returning([1, 2]), y, ValueError, "each of the 4 columns"),
        ("f_test", y[:9], ValueError, "each of the 150 rows"),
    ],
)
def test_bad_input_is_named(method, target, error, message):
    with pytest.raises(error, match=message):
        rank(X, target, method)


@pytest.mark.parametrize(
    ("rule", "columns"),
    [
        ({}, "cd"),
        ({"k": 1}, "c"),
        ({"k": 9}, "abcd"),
        ({"percentile": 60}, "acd"),
        ({"threshold": 100}, "acd"),
    ],
)
def test_the_selectors_rules(rule, columns):
    selector = RankSelector("f_test", **rule).fit(X, y)
    assert_frame_equal(selector.transform(X[list("dcba")]), X[list(columns)])
    assert_frame_equal(selector.ranking_, rank(X, y, "f_test"))


@pytest.mark.parametrize(
    "rule", [{"k": 0}, {"percentile": 101}, {"threshold": "mean"}, {"k": 1, "threshold": 1}]
)
def test_the_selector_refuses_a_bad_rule(rule):
    with pytest.raises(ValueError, match=next(iter(rule))):
        RankSelector(**rule).fit(X, y)


@parametrize_with_checks([RankSelector(), RankSelector("variance", k=1)])
def test_the_selector_passes_scikit_learns_checks(estimator, check):
    check(estimator)
