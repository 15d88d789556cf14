import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from datasets import load
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_wine, make_regression
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import mean_absolute_error, mean_squared_error
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import searchfs
from searchfs import Holdout, InSample, SubsetSearch, assess
from searchfs._experiments import assess as nested
from searchfs._experiments.assessment import nogueira

X, y = load_diabetes(return_X_y=True, as_frame=True)
MSE = "neg_mean_squared_error"


def cv_losses(model, folds, data=X, scoring=MSE):
    return -cross_val_score(model, data, y, cv=folds, scoring=scoring)


@pytest.fixture(scope="module")
def assessment():
    return assess(Ridge(0.1), X, y, "sfs", select=3)


def test_the_loss_is_scikit_learns_nested_cross_validation(assessment):
    model = make_pipeline(SubsetSearch(Ridge(0.1), "sfs", select=3), Ridge(0.1))
    losses = cv_losses(model, assessment.folds)
    assert assessment.by_fold["loss"].tolist() == pytest.approx(losses)
    assert assessment.loss == pytest.approx(losses.mean())
    assert assessment.se == pytest.approx(losses.std(ddof=1) / 5**0.5)


def test_baselines_are_on_the_same_folds(assessment):
    baselines = {
        "all_features_loss": Ridge(0.1),
        "constant_loss": DummyRegressor(),
        "f_test_loss": make_pipeline(SelectKBest(f_regression, k=3), Ridge(0.1)),
    }
    for name, model in baselines.items():
        assert getattr(assessment, name) == pytest.approx(cv_losses(model, assessment.folds).mean())


def test_the_searches_are_summed_up(assessment):
    results = [
        searchfs.search(Ridge(0.1), X.iloc[rows], y[rows], "sfs", select=3) for rows, _ in assessment.folds
    ]
    assert assessment.search_loss == pytest.approx(np.mean([result.loss for result in results]))
    assert assessment.by_fold["features"].tolist() == [result.features for result in results]
    shares = np.mean([result.support for result in results], axis=0)
    assert assessment.frequency[X.columns].tolist() == shares.tolist()
    assert assessment.frequency.is_monotonic_decreasing
    assert assessment.result.features == searchfs.search(Ridge(0.1), X, y, "sfs", select=3).features
    assert repr(pickle.loads(pickle.dumps(assessment))) == repr(assessment)


@pytest.mark.parametrize("model", [Ridge(0.1), DecisionTreeRegressor(max_depth=2, random_state=0)])
def test_losses_by_size_are_the_real_estimators(model):
    assessment = assess(model, X, y, "sfs", outer_cv=2, max_features=4)
    expected = []
    for train, test in assessment.folds:
        subsets = searchfs.search(model, X.iloc[train], y[train], "sfs", max_features=4).by_size["features"]
        expected.append([cv_losses(model, [(train, test)], X[names])[0] for names in subsets])
    assert assessment.by_size["n_features"].tolist() == [1, 2, 3, 4]
    assert assessment.by_size["loss"].tolist() == pytest.approx(np.mean(expected, axis=0))


def test_many_sizes_are_thinned_out():
    wide, target = make_regression(60, 150, random_state=0)
    assessment = assess(Ridge(), wide, target, "ranked", outer_cv=2)
    sizes = assessment.by_size["n_features"].tolist()
    assert sizes[:60] == list(range(1, 61))
    assert sizes[-1] == 150
    assert len(sizes) < 70
    assert assessment.by_size["loss"].iloc[-1] == pytest.approx(assessment.all_features_loss)


@pytest.mark.parametrize("options", [{}, {"warm_start": "f_test"}, {"screen": "f_test"}])
def test_noise_is_reported_as_chance(options):
    tables, coin = np.random.default_rng(0).normal(size=(4, 120, 200)), np.arange(120) % 2
    runs = [
        assess(GaussianNB(), one, coin, "sfs", report="accuracy", n_features=6, **options) for one in tables
    ]
    assert np.mean([-run.loss for run in runs]) == pytest.approx(0.5, abs=0.06)
    assert all(-run.search_loss > 0.7 and run.stability < 0.5 for run in runs)
    assert not any(run.verdict.startswith("Selecting helped") for run in runs)


def test_the_verdict_follows_the_held_out_rows():
    few, target = make_regression(100, 60, n_informative=3, noise=20, random_state=0)
    assert assess(Ridge(), few, target, "sfs", n_features=3).verdict.startswith("Selecting helped")
    assert assess(Ridge(0.1), X, y, "sfs", n_features=1).verdict.startswith("Selecting hurt")
    assert "no clear difference" in assess(Ridge(0.1), X, y, "sbs", n_features=10).verdict
    shuffled = np.random.default_rng(0).permutation(target)
    assert assess(Ridge(), few, shuffled, "sfs", n_features=3).verdict.startswith("Selecting did not help")
    single = assess(Ridge(0.1), X, y, "sfs", outer_cv=Holdout(), n_features=2)
    assert "cannot tell" in repr(single)
    assert np.isnan([single.se, single.stability]).all()


def test_nogueira():
    assert nogueira(np.array([[1, 1, 0, 0]] * 3, bool)) == 1
    assert nogueira(np.array([[1, 0], [0, 1]], bool)) == -1
    # Two of the variances are 1/3, and half of all features are chosen.
    assert nogueira(np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0]], bool)) == pytest.approx(1 / 3)
    assert np.isnan(nogueira(np.ones((3, 2), bool)))


@pytest.mark.parametrize("report", ["neg_mean_absolute_error", mean_absolute_error])
def test_report_changes_the_metric_and_not_the_search(assessment, report):
    reported = assess(Ridge(0.1), X, y, "sfs", report=report, select=3)
    assert reported.by_fold["features"].tolist() == assessment.by_fold["features"].tolist()
    assert reported.result.loss == assessment.result.loss
    (train, test), names = reported.folds[0], reported.by_fold["features"][0]
    inner = [(train[a], train[b]) for a, b in KFold(5, shuffle=True, random_state=0).split(train)]
    for column, folds in (("loss", [(train, test)]), ("search_loss", inner)):
        expected = cv_losses(Ridge(0.1), folds, X[names], "neg_mean_absolute_error").mean()
        assert reported.by_fold[column][0] == pytest.approx(expected)
    assert reported.by_size["search_loss"][2] == pytest.approx(reported.search_loss)


def test_an_information_criterion_is_reported_as_a_loss():
    assessment = assess(LinearRegression(), X, y, "sfs", evaluator=InSample("bic"))
    assert 2500 < assessment.search_loss < assessment.loss < 3500


@pytest.mark.parametrize(("cv", "outer_cv", "n"), [(None, None, 5), (3, 4, 4), (LeaveOneGroupOut(), 3, 3)])
def test_groups_hold_in_the_outer_folds(cv, outer_cv, n):
    groups = pd.Categorical(np.arange(len(X)) % 9)
    assessment = assess(Ridge(), X, y, "sfs", outer_cv, cv=cv, groups=groups, n_features=1)
    assert len(assessment.folds) == n
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in assessment.folds)


@pytest.mark.parametrize("outer_cv", [None, 3])
def test_time_order_holds_in_the_outer_folds(outer_cv):
    dated = X.set_axis(pd.date_range("2020", periods=len(X)))
    splitter = TimeSeriesSplit(4)
    for data, options in ((dated, {}), (dated, {"evaluator": Holdout()}), (X, {"cv": splitter})):
        folds = assess(Ridge(), data, y, "sfs", outer_cv, n_features=1, **options).folds
        assert all(train.max() < test.min() for train, test in folds)
    assert splitter.n_splits == 4
    folds = assess(Ridge(), dated[::-1], y, "sfs", outer_cv, n_features=1).folds
    assert all(train.min() > test.max() for train, test in folds)


def test_weights_reach_the_outer_fit_and_score():
    weights = np.random.default_rng(0).random(len(X))
    assessment = assess(Ridge(0.1), X, y, "sfs", outer_cv=2, n_features=2, sample_weight=weights)
    (train, test), chosen = assessment.folds[0], X[assessment.by_fold["features"][0]]
    model = Ridge(0.1).fit(chosen.iloc[train], y[train], weights[train])
    expected = mean_squared_error(y[test], model.predict(chosen.iloc[test]), sample_weight=weights[test])
    assert assessment.by_fold["loss"][0] == pytest.approx(expected)
    inner = searchfs.search(
        Ridge(0.1), X.iloc[train], y[train], "sfs", n_features=2, sample_weight=weights[train]
    )
    assert assessment.by_fold["search_loss"][0] == pytest.approx(inner.loss)


class NeedsItsRows(RegressorMixin, BaseEstimator):
    def fit(self, X, y, echo):
        assert np.array_equal(echo, y)
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.parametrize(
    "params", [{"echo": y.to_numpy()}, lambda rows: {"echo": y[rows]}, lambda X, y: {"echo": y}]
)
def test_params_follow_the_rows(params):
    assessment = assess(NeedsItsRows(), X.iloc[:, :2], y, "sfs", outer_cv=2, params=params)
    assert assessment.loss == pytest.approx(assessment.constant_loss)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": list(KFold().split(X))}, "outer_cv"),
        ({"cv": KFold().split(X)}, "outer_cv"),
        ({"evaluator": PredefinedSplit(np.arange(len(X)) % 3)}, "outer_cv"),
        ({"evaluator": Holdout(X=X, y=y)}, r"Holdout\(test_size"),
        ({"warm_start": ["f_test", searchfs.minimize(len, list(X), "sfs")]}, "first in a list"),
        ({"outer_cv": InSample()}, "no row on both sides"),
        ({"outer_cv": Holdout(X=X, y=y)}, "Result.test"),
        ({"outer_cv": 1}, "outer_cv takes a whole number, at least 2; got 1"),
        ({"report": 3}, "report takes"),
        ({"max_eval": 3}, "max_eval"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        assess(Ridge(), X, y, "sfs", **options)


def test_a_fault_names_its_outer_fold():
    with pytest.raises(ValueError, match="outer fold 0") as caught:
        assess(Ridge(), X, y, "sfs", groups=np.arange(len(X)) % 5, cv=5, n_features=1)
    assert caught.value.result.n_features == 1


def test_fixed_features_and_groups_count_as_in_the_search():
    groups = {"serum": ["s1", "s2", "s3", "s4", "s6"]}
    assessment = assess(Ridge(0.1), X, y, "sfs", n_features=2, fixed=["age"], feature_groups=groups)
    assert assessment.frequency["age"] == 1
    assert "2 of 6 features" in assessment.verdict
    tops = [
        "bmi" if f_regression(X.iloc[rows][["bmi", "s5"]], y[rows])[0].argmax() == 0 else "s5"
        for rows, _ in assessment.folds
    ]
    expected = [
        cv_losses(Ridge(0.1), [fold], X[["age", top]])[0]
        for fold, top in zip(assessment.folds, tops, strict=True)
    ]
    assert assessment.f_test_loss == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("convert", [np.asarray, pl.from_pandas, sparse.csr_array])
def test_other_containers(convert):
    expected = assess(Ridge(0.1), X.iloc[:, :3], y, "sfs", outer_cv=2, cv=2, n_features=1)
    assessment = assess(Ridge(0.1), convert(X.iloc[:, :3]), list(y), "sfs", outer_cv=2, cv=2, n_features=1)
    assert assessment.loss == pytest.approx(expected.loss, rel=1e-3)


def test_a_raw_table_through_a_pipeline():
    table, survived = load("titanic")
    encode = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["Sex", "Embarked"]), (SimpleImputer(), ["Age", "Pclass"])
    )
    model = make_pipeline(encode, LogisticRegression(max_iter=500))
    assessment = assess(model, table, survived, "sfs", outer_cv=3, n_features=2)
    assert assessment.frequency["Sex"] == 1
    assert assessment.f_test_loss == pytest.approx(assessment.loss)


def test_baselines_that_do_not_apply_are_nan():
    wine, kind = load_wine(return_X_y=True, as_frame=True)
    clusters = assess(
        KMeans(2, n_init=1),
        wine.iloc[:, :2],
        None,
        "sfs",
        outer_cv=2,
        cv=2,
        scoring=lambda model, X, y=None: model.score(X) / X.var().sum(),
    )
    assert np.isnan([clusters.f_test_loss, clusters.constant_loss]).all()
    assert "F-test" not in repr(clusters)
    gappy = wine.iloc[:, :2].assign(empty=np.nan)
    screened = assess(RidgeClassifier(), gappy, kind, "sfs", cv=2, screen="constant")
    assert np.isnan(screened.all_features_loss)
    assert screened.verdict.startswith("Selecting was needed")


def test_processes_share_a_journal_and_change_nothing(monkeypatch, tmp_path):
    monkeypatch.setattr(nested, "WORTH_PROCESSES", 0)
    options = {"outer_cv": 2, "cv": 2, "n_features": 1, "engine": "refit"}
    expected = assess(Ridge(), X, y, "sfs", **options)
    options["journal"] = tmp_path / "run.db"
    pd.testing.assert_frame_equal(assess(Ridge(), X, y, "sfs", n_jobs=2, **options).by_fold, expected.by_fold)
    fits = []
    monkeypatch.setattr("searchfs._evaluation.refit.Fitter.fit", lambda *arguments: fits.append(arguments))
    pd.testing.assert_frame_equal(assess(Ridge(), X, y, "sfs", **options).by_fold, expected.by_fold)
    assert not fits
