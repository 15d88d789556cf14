"""A model's importances are found through its wrappers."""

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, LogisticRegression, RANSACRegressor, Ridge
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import searchfs

X, y = load_diabetes(return_X_y=True)


def on_logs(model):
    return TransformedTargetRegressor(model, func=np.log, inverse_func=np.exp)


@pytest.mark.parametrize("size", [2, 4, 7])
def test_rfe_through_a_transformed_target(size):
    model = on_logs(LinearRegression())
    expected = RFE(model, n_features_to_select=size, importance_getter="regressor_.coef_").fit(X, y).support_
    result = searchfs.search(model, X, y, "rfe", n_features=size, evaluator=searchfs.InSample())
    assert result.support.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("model", "target", "inner"),
    [
        (make_pipeline(StandardScaler(), on_logs(Ridge())), y, lambda m: m[-1].regressor_),
        (on_logs(make_pipeline(StandardScaler(), Ridge())), y, lambda m: m.regressor_[-1]),
        (GridSearchCV(on_logs(Ridge()), {}, cv=2), y, lambda m: m.best_estimator_.regressor_),
        (RANSACRegressor(random_state=0), y, lambda m: m.estimator_),
        (FixedThresholdClassifier(LogisticRegression()), y > 140, lambda m: m.estimator_),
        (CalibratedClassifierCV(ensemble=False), y > 140, lambda m: m.calibrated_classifiers_[0].estimator),
    ],
)
def test_wrappers_of_one_model(model, target, inner):
    importances = searchfs.model_importances(model.fit(X, target), range(10))
    np.testing.assert_allclose(importances, np.abs(inner(model).coef_).ravel())


def test_a_model_for_each_class():
    X, y = load_wine(return_X_y=True)
    model = OneVsRestClassifier(LogisticRegression()).fit(scale(X), y)
    expected = np.sqrt(sum(one.coef_[0] ** 2 for one in model.estimators_))
    np.testing.assert_allclose(searchfs.model_importances(model, range(13)), expected)


def test_mixed_columns_inside_a_wrapper_have_no_importances():
    assert searchfs.model_importances(on_logs(make_pipeline(PCA(), Ridge())).fit(X, y), range(10)) is None
