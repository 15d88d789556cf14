"""Ordinary input works; bad input gets an error that names the cause; nothing is silently wrong."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import load
from lightgbm import LGBMRegressor
from oracles import assert_true_losses
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import searchfs

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 6))
y = 3 * X[:, 1] - 2 * X[:, 4] + rng.normal(size=80) / 3
frame = pd.DataFrame(X, columns=list("abcdef"))


def two_best(estimator, X, y, strategy="sfs", **options):
    return searchfs.search(estimator, X, y, strategy, **{"n_features": 2} | options)


def read_only(path):
    np.save(path / "X.npy", X)
    return np.load(path / "X.npy", mmap_mode="r")


@pytest.mark.parametrize("model", [Ridge(), Lasso(0.01, warm_start=True)])
@pytest.mark.parametrize("strategy", ["sfs", "auto", "rfe"])
@pytest.mark.parametrize(
    "make",
    [
        lambda path: pl.DataFrame(X),
        lambda path: sparse.csr_matrix(X),
        lambda path: sparse.csc_array(X),
        lambda path: X.astype(np.float32),
        lambda path: np.asfortranarray(X),
        lambda path: X.astype(object),
        lambda path: pd.DataFrame(X, columns=[5, 4, 3, 2, 1, 0], index=np.arange(80)[::-1]),
        lambda path: frame.assign(a=X[:, 0] > 0, c=pd.array(np.arange(80), "Int64")).astype({"b": "Float64"}),
        lambda path: frame.astype(pd.SparseDtype(float, 0)),
        read_only,
    ],
)
def test_containers(make, model, strategy, tmp_path):
    table = make(tmp_path)
    result = two_best(model, table, pd.Series(y), strategy)
    assert result.columns == (1, 4)
    assert isinstance(result.transform(table), np.ndarray if isinstance(table, np.ndarray) else type(table))
    assert result.refit(table, y).score(table, y) > 0.95


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize("as_frame", [True, False])
def test_ties_between_neighbours_break_as_they_do_for_the_users_container(engine, as_frame):
    table, labels = load("madelon")
    table = table.iloc[:, 3:9].astype(float) if as_frame else table.to_numpy(float)[:, 3:9]
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    result = two_best(model, table, labels, engine=engine, cv=2)
    assert_true_losses(result, table, labels, "neg_brier_score", rows=result.history)


def test_lists_and_integer_labels():
    assert two_best(Ridge(), X.tolist(), y.tolist()).features == ["x1", "x4"]
    labelled = pd.DataFrame(X, columns=[5, 4, 3, 2, 1, 0])
    assert two_best(Ridge(), labelled, y, n_features=3, fixed=[5]).features == [5, 4, 1]


def test_transform_finds_columns_by_name():
    result = two_best(Ridge(), frame, y)
    assert result.transform(frame.iloc[:, ::-1].assign(a="text", c=np.nan)).equals(frame[["b", "e"]])
    with pytest.raises(ValueError, match="lacks the chosen columns 'e'"):
        result.transform(frame.drop(columns="e"))
    with pytest.raises(ValueError, match="expecting 6 features"):
        result.transform(X[:, :5])


@pytest.mark.parametrize(
    "make",
    [
        lambda: ms.KFold(3).split(X),
        lambda: [(list(range(50)), np.arange(80) >= 50)],
        ms.TimeSeriesSplit,
        lambda: ms.RepeatedKFold(n_splits=2, n_repeats=2),
        ms.LeaveOneOut,
    ],
)
def test_kinds_of_cv(make):
    assert_true_losses(two_best(Ridge(), X, y, cv=make()), X, y, "neg_mean_squared_error")


@pytest.mark.parametrize("strategy", ["sfs", "auto"])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LogisticRegression(), np.where(y > 0, "high", "low")),
        (LogisticRegression(), pd.Series(pd.qcut(y, 4, labels=list("zyxw")))),
        (LogisticRegression(), pd.Series(y > 0, dtype="boolean")),
        (KNeighborsClassifier(), X[:, [1, 4]] > 0),
        (Ridge(), pd.DataFrame({"one": y, "other": X[:, 4]})),
        (Ridge(), y[:, np.newaxis]),
    ],
)
def test_kinds_of_target(model, target, strategy):
    assert two_best(model, X, target, strategy).columns == (1, 4)


def test_constant_and_identical_columns():
    table = np.column_stack([np.ones(80), X[:, 1], X[:, 1], X[:, 4], X[:, 4]])
    assert two_best(Ridge(), table, y, "exhaustive").columns == (1, 3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": frame.set_axis(list("abcdea"), axis=1)}, "distinct column names; got duplicates of 'a'"),
        ({"fixed": ["z"]}, "fixed takes columns among 'a'.*got 'z'"),
        ({"feature_groups": {"g": ["a", "b"], "h": ["b"]}}, "share none; got 'h'"),
        ({"n_features": 7}, "at most the 6 feature.*got 7"),
        ({"n_features": 0.5}, "n_features takes a whole number.*got 0.5"),
        ({"min_features": 4, "max_features": 2}, "max_features takes a whole number, at least 4; got 2"),
        ({"max_features": 1, "fixed": ["a", "b"]}, "at least the 2 fixed features; got 1"),
        ({"y": y[:-1]}, r"y takes a value for each of the 80 rows of X; got shape \(79,\)"),
        ({"y": np.where(np.arange(80) == 7, np.nan, y)}, "NaN or infinity in rows 7"),
        ({"sample_weight": np.arange(80) > 50, "cv": 2}, "zero on one whole side of fold 0"),
        ({"groups": [1, 2]}, "groups takes a value for each"),
        ({"select": "elbow"}, "select takes .*'best'.*got 'elbow'"),
        ({"select": 9}, "select takes a whole number.*got 9"),
        ({"engine": "fast"}, "engine takes one of"),
        ({"max_evals": 0}, "max_evals takes a whole number, at least 1; got 0"),
        (
            {"X": frame.assign(c="text", d=np.where(y > 3, np.nan, 0))},
            r"non-numbers in 'c'.*NaN.* in 'd'.*SimpleImputer",
        ),
        ({"X": np.where(X > 2.3, np.inf, X)}, "infinity in 'x"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        searchfs.search(Ridge(), **{"X": frame, "y": y} | changes)


def test_the_estimator_decides_about_gaps():
    gappy = frame.mask(X > 1.5)
    assert two_best(
        HistGradientBoostingRegressor(max_iter=20, min_samples_leaf=5), gappy, y, cv=2
    ).columns == (1, 4)


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_a_fold_without_the_rare_class_is_an_error(scoring):
    rare = np.isin(np.arange(80), [0, 20, 40]).astype(int)
    with pytest.raises(ValueError, match=r"In fold 3, class 1 is absent from the scored rows"):
        two_best(LogisticRegression(), X, rare, cv=ms.KFold(4), scoring=scoring)


def test_one_failed_fold_fails_the_subset():
    table = pd.DataFrame({"best": np.where(y > 0, "p", "q"), "weak": np.where(X[:, 4] > 0, "p", "q")})
    table.loc[79, "best"] = "unseen"
    with pytest.warns(FitFailedWarning, match="2 of 3 subsets failed") as caught:
        result = searchfs.search(make_pipeline(OneHotEncoder(), Ridge()), table, y, "exhaustive", cv=4)
    assert len(caught) == 1
    assert result.features == ["weak"]
    assert result.history["status"].tolist() == ["failed", "exact", "failed"]
    assert "unknown categories" in result.failures["error"][0]


@pytest.mark.parametrize("strategy", ["sfs", "nsga2", "annealing", "sbs"])
def test_if_all_fail_the_estimators_own_error_is_raised(strategy):
    with pytest.raises(ValueError, match="'alpha' parameter of Ridge"):
        searchfs.search(Ridge(alpha=-1), X, y, strategy)


def test_ties_of_a_coarse_metric_are_pointed_out():
    labels = np.arange(80) % 2
    separable = X + 9 * labels[:, np.newaxis]
    with pytest.warns(UserWarning, match="tie on accuracy.*Brier"):
        two_best(LogisticRegression(), separable, labels, scoring="accuracy")
    with warnings.catch_warnings(action="error"):
        two_best(LogisticRegression(), separable, labels)


def test_a_warning_of_every_fit_is_shown_once():
    with warnings.catch_warnings(record=True, action="always") as caught:
        two_best(Lasso(1e-9, max_iter=1, tol=0), X, y)
    assert len(caught) == 1


def test_masks_name_the_right_columns():
    keep = searchfs.rank(frame, y, "f_test")["keep"]
    assert two_best(Ridge(), frame, X[:, 0], fixed=keep).features == ["b", "e"]
    assert two_best(Ridge(), frame, y, "annealing", warm_start=keep, max_evals=1).features == ["b", "e"]
    with pytest.raises(ValueError, match="mask of booleans"):
        two_best(Ridge(), frame, y, warm_start=np.array([0, 1, 0, 0, 1, 0]))


@pytest.mark.parametrize("warm_start", ["model", SelectFromModel(Ridge(copy_X=False))])
def test_an_estimator_that_writes_into_x_gets_a_copy(warm_start):
    table = X + 1
    two_best(Ridge(copy_X=False), table, y, warm_start=warm_start)
    np.testing.assert_array_equal(table, X + 1)


def test_gaps_are_not_blamed_for_another_fault():
    with pytest.raises(ValueError, match=r"^The 'alpha' parameter"):
        two_best(make_pipeline(SimpleImputer(), Ridge(alpha=-1)), frame.assign(c=frame["c"].mask(y > 3)), y)


@pytest.mark.parametrize("new_dtype", [object, "category"])
def test_a_refitted_model_takes_categories_as_text(new_dtype):
    raw = frame.assign(b=np.where(X[:, 1] > 0, "up", "down"))
    typed = raw.astype({"b": "category"})
    model = LGBMRegressor(n_estimators=3, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1)
    result = searchfs.search(model, typed, y, "sfs", fixed=["b"], n_features=2, cv=2, engine="refit")
    fitted = pickle.loads(pickle.dumps(result.refit(typed, y)))
    rows = raw[raw["b"] == "up"].astype({"b": new_dtype})
    assert np.array_equal(fitted.predict(rows), fitted[-1].predict(typed.loc[rows.index, result.features]))
    assert fitted[0].transform(raw[:2].assign(b=["new", "up"]))["b"].cat.codes.tolist() == [2, 1]


@pytest.mark.filterwarnings("ignore:.*weights apply to the score only")
def test_rows_of_weight_zero_reach_no_screen_and_no_fit():
    weights = np.arange(80) % 4 > 0
    spoilt, target = frame.assign(c=~weights * 1.0), np.where(weights, y, 1e3)
    options = {"screen": "constant", "n_features": 2, "sample_weight": weights, "engine": "refit"}
    result = searchfs.search(KNeighborsRegressor(), spoilt, target, "sfs", **options)
    assert result.screened["feature"].tolist() == ["c"]
    assert result.loss < y.var()
    assert result.refit(spoilt, target, sample_weight=weights)[-1].n_samples_fit_ == 60


def test_a_score_of_the_positive_class_asks_which_that_is():
    with pytest.raises(ValueError, match=r"make_scorer\(f1_score, pos_label='yes'\)"):
        searchfs.search(LogisticRegression(), X, np.where(y > 0, "yes", "no"), report="f1")
