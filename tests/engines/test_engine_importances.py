"""Engines give the importances that the real model has, or that shuffling its columns gives."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, SVR, LinearSVC

import searchfs
from searchfs._evaluation.refit import Fitter

pytestmark = pytest.mark.filterwarnings("ignore:.*(tie on|takes no sample_weight)")

rng = np.random.default_rng(0)
X = rng.normal(size=(240, 7))
NUMBERS = X @ [1, 2, 0, -1.5, 0.5, 0, 3] + rng.normal(size=len(X))
CLASSES = np.digitize(NUMBERS, [-2, 2])


def importances(model, X, y, **options):
    found = []

    def strategy(run):
        found.append(run.importances(range(1, X.shape[1])))
        run.evaluate([(1,)])

    searchfs.search(model, X, y, strategy, cv=2, **options)
    return found[0]


def assert_same_without_a_fit(model, X, y, tolerance, **options):
    expected = importances(model, X, y, engine="refit", **options)
    with mock.patch.object(Fitter, "importances") as fits:
        found = importances(model, X, y, **options)
    assert not fits.called
    np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("model", "y", "scoring", "tolerance"),
    [
        (GaussianNB(), CLASSES, None, 1e-9),
        (GaussianNB(), CLASSES, "accuracy", 1e-9),
        (KNeighborsClassifier(), CLASSES, None, 1e-9),
        (KNeighborsClassifier(50, p=1), CLASSES, "accuracy", 1e-9),
        (KNeighborsRegressor(weights="distance"), NUMBERS, None, 1e-9),
        (SVC(), CLASSES > 0, "roc_auc", 0.01),
        (SVC(kernel="poly"), CLASSES, "accuracy", 0.05),
        (SVC(kernel="linear"), CLASSES, "accuracy", 0.01),
        (SVR(), NUMBERS, None, 0.01),
        (CalibratedClassifierCV(SVC(), cv=2), CLASSES, None, 0.01),
        (CalibratedClassifierCV(SVC(), cv=2, ensemble=False), CLASSES > 0, None, 0.01),
        (CalibratedClassifierCV(LinearSVC(), cv=2), CLASSES, None, 0.01),
        (HistGradientBoostingRegressor(max_iter=10), NUMBERS, None, 0.05),
        (HistGradientBoostingRegressor(max_iter=10, early_stopping=True), NUMBERS, None, 0.05),
    ],
    ids=lambda value: type(value).__name__,
)
def test_with_weights(model, y, scoring, tolerance):
    assert_same_without_a_fit(
        model, X, y, tolerance, scoring=scoring, sample_weight=np.linspace(1, 2, len(y))
    )


@pytest.mark.parametrize("model", [GaussianNB(), KNeighborsClassifier(), CalibratedClassifierCV(SVC(), cv=2)])
def test_one_hot_outputs_are_shuffled_together(model):
    frame = pd.DataFrame(X).add_prefix("x").assign(x3=np.digitize(X[:, 3], [-0.5, 0.5]).astype(str))
    text = make_column_selector(dtype_exclude="number")
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), text), remainder="passthrough")
    assert_same_without_a_fit(make_pipeline(columns, model), frame, CLASSES, 0.01)


def test_neighbours_in_columns_of_any_scale_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr("searchfs._engines.accelerated.SHUFFLED_AT_ONCE", 4)
    awkward = np.c_[X[:, :-2], np.maximum(X[:, -2], 0), 1e6 * (X[:, -1] > 0)]
    assert_same_without_a_fit(KNeighborsRegressor(algorithm="kd_tree"), awkward, NUMBERS, 1e-9)


def test_without_an_engine_one_fit_gives_a_loss_and_importances():
    with mock.patch.object(Fitter, "fit", autospec=True, side_effect=Fitter.fit) as fits:
        result = searchfs.search(BayesianRidge(), X, NUMBERS, "rfe", cv=2)
    assert fits.call_count == 2 * (result.n_evals + 1)
    scored = [[int(name[1:]) for name in names] for names in result.history["features"]]
    plain = searchfs.search(BayesianRidge(), X, NUMBERS, lambda run: run.evaluate(scored), cv=2)
    assert result.history["loss"].tolist() == plain.history["loss"].tolist()
