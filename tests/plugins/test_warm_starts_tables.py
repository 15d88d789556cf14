"""Every built-in method on tables as they come."""

import datetime
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import load
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge

from searchfs import WarmStart, list_warm_starts, rank

pytestmark = pytest.mark.filterwarnings("error")

UNSUPERVISED = ["constant", "quasi_constant", "variance", "duplicates", "correlated", "spec"]
ONE_TASK = {
    "chi2": "classification",
    "fisher": "classification",
    "l1_logistic": "classification",
    "lasso": "regression",
}
SUPERVISED = [
    *ONE_TASK,
    *[
        "pearson",
        "distance_correlation",
        "f_test",
        "mutual_info",
        "single_feature",
        "target_mean",
        "mrmr",
        "cfs",
        "fcbf",
    ],
    *["relieff", "linear_svm", "coefficients", "forest", "boosting", "permutation", "boruta"],
]
CASES = [
    (m, task)
    for m in SUPERVISED
    for task in ("classification", "regression")
    if ONE_TASK.get(m, task) == task
]
ALL_CASES = CASES + [(method, "classification") for method in UNSUPERVISED]
QUICK = {"forest": {"n_estimators": 10}, "boosting": {"n_estimators": 10}, "boruta": {"max_iter": 3}}


def quickly(X, y, method, **options):
    return rank(X, y, method, **QUICK.get(method, {}) | options)


def as_target(signal, task):
    return np.where(signal > np.median(signal), "yes", "no") if task == "classification" else signal


def messy(n=240):
    """Only ``town`` and ``size`` bear on the signal."""
    rng = np.random.default_rng(0)
    town, size = rng.choice(["north", "east", "south"], n), rng.normal(size=n)
    gaps = rng.random((4, n)) < 0.1
    X = pd.DataFrame(
        {
            "name": [f"person {row}" for row in range(n)],
            "town": pd.Series(town).mask(gaps[0]),
            "size": np.where(gaps[1], np.nan, size),
            "infinite": np.where(gaps[2], np.inf, rng.normal(size=n)),
            "nullable": pd.Series(rng.integers(50, size=n), dtype="Int64").mask(gaps[3]),
            "flag": pd.Series(rng.random(n) < 0.5, dtype="boolean").mask(gaps[0]),
            "when": pd.Series(pd.to_datetime(rng.integers(9000, size=n), unit="D", utc=True)).mask(gaps[2]),
            "wait": pd.to_timedelta(rng.integers(99, size=n), unit="h"),
            "day": [datetime.date(2020, 1, day) for day in rng.integers(1, 29, n)],
            "price": [Decimal(int(cents)) / 100 for cents in rng.integers(999, size=n)],
            "grade": pd.Categorical(rng.integers(3, size=n), categories=range(5)),
            "mixed": pd.Series([1, "a", None, 2.5] * (n // 4)),
            "lists": [[row % 2] for row in range(n)],
            "same": 0.1,
            "empty": np.nan,
            "never": pd.NaT,
        }
    )
    return X.set_axis(rng.integers(9, size=n)), 2.0 * (town == "east") + size


def test_every_method_is_installed():
    assert set(list_warm_starts()) >= {*UNSUPERVISED, *SUPERVISED, "model"}


@pytest.mark.parametrize(("method", "task"), CASES)
def test_a_planted_signal_is_found_in_a_messy_table(method, task):
    X, signal = messy()
    ranking = quickly(X, pd.Series(as_target(signal, task)), method)
    assert set(ranking.index[:2]) == {"town", "size"}
    assert np.isfinite(ranking["score"]).all()
    assert not ranking.loc[["same", "empty", "never"], "keep"].any()
    assert_frame_equal(X, messy()[0])


@pytest.mark.parametrize("method", UNSUPERVISED)
def test_screens_take_a_messy_table(method):
    ranking = rank(messy()[0], None, method)
    assert np.isfinite(ranking["score"]).all()
    assert method == "spec" or ranking.loc[["town", "size", "when"], "keep"].all()


@pytest.mark.parametrize(("method", "task"), [case for case in ALL_CASES if case[0] != "permutation"])
def test_scores_depend_on_neither_container_nor_unit_nor_call(method, task):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(120, 4)) * (rng.random((120, 4)) < 0.6)
    X.flags.writeable = False
    y = as_target(X @ [1, 0, 3, 0.5] + rng.normal(0, 0.3, 120), task)
    expected = quickly(X, y, method)
    units = 1 if method == "variance" else [2.0**-30, 1, 2.0**20, 4]
    for same in (X * units, X.astype(object), pl.DataFrame(X, schema=["x0", "x1", "x2", "x3"])):
        assert_frame_equal(quickly(same, y, method), expected, rtol=1e-6)
    # Sparse columns are not centred, which moves the solvers a little.
    assert quickly(sparse.csr_array(X), y, method).index[0] == expected.index[0]


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("method", ["permutation", "model"])
def test_the_estimator_gets_any_container(method, container):
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = X @ [1, 3, 2]
    expected = rank(X, y, method, estimator=Ridge())["score"]
    assert_allclose(rank(container(X), y, method, estimator=Ridge())["score"], expected, rtol=1e-3)


@pytest.mark.parametrize(("method", "task"), ALL_CASES)
def test_tiny_tables(method, task):
    y = as_target(np.arange(8) / 3, task)
    options = (
        {"estimator": Ridge() if task == "regression" else LogisticRegression()}
        if method == "permutation"
        else {}
    )
    for X in (np.ones((8, 1)), np.random.default_rng(0).normal(size=(8, 20))):
        assert np.isfinite(quickly(X, y, method, **options)["score"]).all()


@pytest.mark.parametrize("method", [m for m in SUPERVISED if m != "permutation"])
def test_titanic_and_ames_as_they_are(method):
    if ONE_TASK.get(method) != "regression":
        assert "Sex" in quickly(*load("titanic"), method).index[:3]
    if ONE_TASK.get(method) != "classification":
        assert {"OverallQual", "GrLivArea"} & set(quickly(*load("ames"), method).index[:5])


@pytest.mark.parametrize(
    "method", ["f_test", "chi2", WarmStart("chi2", counts=True), "mutual_info", "mrmr", "l1_logistic"]
)
def test_word_counts(method):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)
    counts = rng.poisson(0.02, (300, 500))
    counts[:, 77] = rng.poisson(y)
    assert rank(sparse.csr_matrix(counts), y, method).index[0] == "x77"


def test_polars_strings_dates_and_nulls_score_as_in_pandas():
    X, y = messy()
    X = X.drop(columns=["mixed", "grade"])
    assert_frame_equal(rank(pl.from_pandas(X), pl.Series(y), "f_test"), rank(X, y, "f_test"))


@pytest.mark.parametrize("method", ["f_test", "mrmr", "relieff", "permutation"])
@pytest.mark.parametrize("classes", [False, True])
def test_several_outputs(method, classes):
    X = np.random.default_rng(0).normal(size=(100, 4))
    y = np.column_stack([X[:, 1], X[:, 3], np.zeros(100)])
    assert set(rank(X, y > 0 if classes else y, method).index[:2]) == {"x1", "x3"}


@pytest.mark.parametrize("method", ["relieff", "mutual_info", "boosting", "boruta"])
def test_sampling_is_seeded_and_keeps_a_rare_class(method):
    X = np.random.default_rng(0).normal(size=(5000, 3))
    y = X[:, 1] > np.sort(X[:, 1])[-6]
    ranking = quickly(X, y, method, max_rows=200)
    assert ranking.index[0] == "x1"
    assert_frame_equal(quickly(X, y, method, max_rows=200), ranking)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("chi2", {"bins": 1}, "bins takes a whole number from 2 to 250; got 1"),
        ("chi2", {"counts": True}, "frequencies, 0 or more"),
        ("quasi_constant", {"share": 99}, "share takes"),
        ("correlated", {"threshold": 80}, "threshold takes"),
        ("relieff", {"n_neighbors": None}, "n_neighbors takes"),
        ("target_mean", {"cv": 1}, "cv takes"),
        ("permutation", {"test_size": 1}, "test_size takes"),
        (
            "lasso",
            {},
            "'lasso' suits regression; the task is classification. Use: boosting, boruta, cfs, chi2",
        ),
    ],
)
def test_bad_options_are_named(method, options, message):
    with pytest.raises(ValueError, match=message):
        rank(np.random.default_rng(0).normal(size=(20, 2)), [0, 1] * 10, method, **options)


def test_bad_targets_are_named():
    with pytest.raises(ValueError, match="NaN or infinity in 1"):
        rank(np.eye(3), [0.5, np.nan, 1], "f_test")
    with pytest.raises(ValueError, match="y takes numbers"):
        rank(np.eye(3), list("abc"), "f_test", task="regression")
    with pytest.raises(ValueError, match=r"the task is unsupervised\. Use: constant, correlated, duplicates"):
        rank(np.eye(3), None, "f_test")


def test_f_test_does_not_copy_the_table():
    X = np.random.default_rng(0).random((40_000, 100))
    rank(X[:9], X[:9, 0], "f_test")
    tracemalloc.start()
    rank(X, X[:, 0], "f_test")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_f_test_does_not_load_numba():
    code = "import sys, searchfs as s; s.rank([[1], [2]], [0, 1], 'f_test'); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
