"""tune= and report=, against plain cross-validation."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from oracles import plain_loss
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, make_regression
from sklearn.decomposition import PCA
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import mean_absolute_error, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs
from searchfs._core import run as run_module
from searchfs._evaluation.refit import Fitter
from searchfs.constraints import AtMost

MSE = "neg_mean_squared_error"
X, y = make_regression(50, 6, n_informative=4, effective_rank=3, noise=9, random_state=1)
X = pd.DataFrame(X / X.std(axis=0), columns=list("abcdef"))
ALPHAS = {"alpha": [0.01, 3, 10, 30]}
CASES = {
    "engine": (Ridge(), ALPHAS),
    "noisy": (KNeighborsRegressor(), {"n_neighbors": [1, 3, 9], "weights": ["uniform", "distance"]}),
    "steps": (
        make_pipeline(StandardScaler(), Ridge()),
        {"standardscaler": ["passthrough"], "ridge__alpha": [1, 20]},
    ),
    "too large": (make_pipeline(PCA(), Ridge()), {"pca__n_components": [1, 2, 4]}),
}


def losses_by_setting(model, grid, features, folds):
    columns = [list(X).index(name) for name in features]
    fitting = [one for one in ParameterGrid(grid) if one.get("pca__n_components", 0) <= len(columns)]
    return [(plain_loss(clone(model).set_params(**one), X, y, columns, folds, MSE), one) for one in fitting]


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda self, *cell: calls.append(cell) or fit(self, *cell))
    return calls


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("strategy", ["sfs", "auto"])
def test_each_point_has_its_best_parameters_and_their_true_loss(name, strategy):
    model, grid = CASES[name]
    result = searchfs.search(model, X, y, strategy, tune=grid, cv=2, max_evals=21, select="best")
    assert result.failures.empty
    assert (result.engine == "refit") == (name == "too large")
    for point in result.by_size.itertuples():
        loss, setting = min(
            losses_by_setting(model, grid, point.features, result.folds), key=lambda pair: pair[0]
        )
        assert (point.loss, point.params) == (pytest.approx(loss), setting)
    assert pickle.loads(pickle.dumps(result)).front.equals(result.front)


@pytest.mark.parametrize("name", ["engine", "noisy"])
@pytest.mark.parametrize("listing", [1, 1_000])
def test_close_to_brute_force(name, listing, monkeypatch):
    monkeypatch.setattr(run_module, "LONGEST_LISTING", listing)
    model, grid = CASES[name]
    result = searchfs.search(model, X, y, "exhaustive", tune=grid)
    every = [
        searchfs.search(clone(model).set_params(**one), X, y, "exhaustive") for one in ParameterGrid(grid)
    ]
    assert result.loss <= 1.01 * min(one.loss for one in every)


def test_tuning_takes_at_most_three_times_the_fits(fits):
    wide = np.random.default_rng(0).normal(size=(50, 16))
    searchfs.search(Ridge(), wide, y, "sfs", max_features=4, cv=2, engine="refit")
    plain = len(fits)
    searchfs.search(
        Ridge(), wide, y, "sfs", max_features=4, cv=2, engine="refit", tune={"alpha": range(1, 100, 10)}
    )
    assert len(fits) - plain <= 3 * plain


@pytest.mark.parametrize("estimator", [Ridge(), lambda columns: Ridge()])
def test_the_result_uses_the_chosen_parameters(estimator):
    result = searchfs.search(estimator, X, y, "sfs", tune=ALPHAS, cv=3).select(4)
    peer = GridSearchCV(Ridge(), ALPHAS, cv=result.folds, scoring=MSE).fit(X[result.features], y)
    assert result.best_params == peer.best_params_ == {"alpha": result.estimator.alpha}
    np.testing.assert_allclose(result.refit(X, y).predict(X), peer.predict(X[result.features]))
    for point in result.test(X[:30], y[:30], X[30:], y[30:]).itertuples():
        predicted = Ridge(**point.params).fit(X[:30][point.features], y[:30]).predict(X[30:][point.features])
        assert point.test_loss == pytest.approx(mean_squared_error(y[30:], predicted))
    without = [name for name in result.features if name != result.features[0]]
    loss = plain_loss(result.estimator, X[without], y, range(3), result.folds, MSE)
    assert result.explain(X, y).loc[result.features[0], "loss_change"] == pytest.approx(loss - result.loss)


def test_assess_tunes_inside_its_outer_folds():
    options = {"tune": ALPHAS, "n_features": 2, "cv": 2}
    assessment = searchfs.assess(Ridge(), X, y, "sfs", outer_cv=KFold(2), **options)
    for (train, test), fold in zip(assessment.folds, assessment.by_fold.itertuples(), strict=True):
        inner = searchfs.search(Ridge(), X.iloc[train], y[train], "sfs", **options)
        whole = GridSearchCV(Ridge(), ALPHAS, cv=2, scoring=MSE).fit(X.iloc[train], y[train])
        assert fold.params == inner.best_params
        for loss, model in (
            (fold.loss, inner.refit(X.iloc[train], y[train])),
            (fold.all_features_loss, whole),
        ):
            assert loss == pytest.approx(mean_squared_error(y[test], model.predict(X.iloc[test])))


def test_a_subset_that_no_setting_fits_fails_with_the_estimators_error():
    model = make_pipeline(PCA(), Ridge())
    with pytest.warns(Warning, match="6 of .* subsets failed.*n_components"):
        result = searchfs.search(
            model, X, y, "exhaustive", max_features=2, cv=2, tune={"pca__n_components": [2, 9]}
        )
    assert result.front["params"].tolist() == [{"pca__n_components": 2}]


def test_reported_metrics_are_columns_in_their_natural_sign(fits):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    model, names = (
        make_pipeline(StandardScaler(), LogisticRegression()),
        ["roc_auc", "neg_log_loss", "recall"],
    )
    counts = []
    for report in (names[0], names):
        result = searchfs.search(model, X[:150], y[:150], "sfs", max_features=2, cv=2, report=report)
        counts.append(len(fits))
    assert counts[1] == 2 * counts[0]
    for point in result.front.itertuples():
        scores = cross_validate(model, X[:150][point.features], y[:150], cv=result.folds, scoring=names)
        expected = [
            sign * scores[f"test_{name}"].mean() for name, sign in zip(names, (1, -1, 1), strict=True)
        ]
        assert [point.roc_auc, point.log_loss, point.recall] == pytest.approx(expected)
    assert result.metrics.tolist() == pytest.approx(expected)


def test_a_dict_names_them_and_a_select_function_sees_them():
    report = {"mae": mean_absolute_error, "names": lambda model, X, y: len(X.columns)}
    result = searchfs.search(
        Ridge(), X, y, "sfs", report=report, select=lambda front: front[front["names"] == 2]
    )
    assert result.n_features == 2
    assert result.metrics["mae"] == pytest.approx(
        plain_loss(Ridge(), X, y, result.columns, result.folds, "neg_mean_absolute_error")
    )


def test_assess_reports_several_metrics_from_one_set_of_fits(fits):
    both = searchfs.assess(Ridge(), X, y, "sfs", n_features=2, outer_cv=2, report=["r2", mean_absolute_error])
    n_fits = len(fits)
    alone = searchfs.assess(Ridge(), X, y, "sfs", n_features=2, outer_cv=2, report="r2")
    assert len(fits) == 2 * n_fits
    other = searchfs.assess(Ridge(), X, y, "sfs", n_features=2, outer_cv=2, report=mean_absolute_error)
    assert both.loss == alone.loss
    assert both.metrics.to_dict() == pytest.approx({"r2": -alone.loss, "mean_absolute_error": other.loss})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": {"alpha": 3}}, "tune takes a grid"),
        ({"tune": {"alfa": [3]}}, "alfa"),
        ({"report": 3}, "report takes a scorer"),
        ({"report": {"loss": "r2"}}, "report takes names"),
        ({"report": ["r2", "neg_log_loss"]}, "predict_proba"),
    ],
)
def test_mistakes_are_refused_before_the_search(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        searchfs.search(Ridge(), X, y, pytest.fail, **options)


def test_an_invalid_value_is_not_passed_over():
    with pytest.raises(ValueError, match=r"(?s)'alpha' parameter.*setting of tune"):
        searchfs.search(Ridge(), X, y, "sfs", tune={"alpha": [-1, 1]})


def test_everything_together_resumes_from_a_journal(tmp_path, fits):
    options = {
        "tune": ALPHAS, "prices": dict(zip("abcg", itertools.count(1), strict=False)), "max_price": 7,
        "constraints": [AtMost(1, ["a", "b"])], "feature_groups": {"g": ["d", "e"]}, "fixed": ["f"], "cv": 2,
        "engine": "refit", "journal": tmp_path / "run.db",
    }  # fmt: skip
    first = searchfs.search(Ridge(), X, y, "nsga2", report="r2", **options)
    fits.clear()
    again = searchfs.search(Ridge(), X, y, "nsga2", n_jobs=2, **options)
    assert not fits
    assert again.front.equals(first.front.drop(columns="r2"))
    assessment = searchfs.assess(Ridge(), X, y, outer_cv=2, report=["r2", MSE], **options)
    assert (assessment.by_fold["price"] <= 7).all()
    comparison = searchfs.compare(
        Ridge(), X, y, ["sfs"], seeds=1, test_size=0.3, **options | {"journal": None}
    )
    assert 0 < comparison.runs["hypervolume"].item() < 1


def test_the_models_own_importances_are_those_of_the_tuned_model():
    table, seen = np.random.default_rng(0).normal(size=(40, 3)), []

    def look(run):
        run.evaluate([(0, 1)])
        seen.extend(run.model_importances((0, 1)))

    searchfs.search(Lasso(100), table, table @ [2, 1, 0], look, tune={"alpha": [0.01, 0.1]}, cv=2)
    assert seen[0] > seen[1] > 0
