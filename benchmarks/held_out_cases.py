"""The pairs of model and data on which answers are tested on new rows, and the usual ways to select."""

from functools import lru_cache

import numpy as np
import pandas as pd
from common import load
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFECV, SelectKBest, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import l1_min_c

FOREST = {"n_estimators": 25, "min_samples_leaf": 3, "random_state": 0}
BOOSTER = {"n_estimators": 30, "learning_rate": 0.15, "num_leaves": 6, "n_jobs": 1, "verbose": -1}
CLASSIFIERS = {
    "logistic": LogisticRegression(),
    "kNN": KNeighborsClassifier(),
    "forest": RandomForestClassifier(**FOREST),
    "booster": LGBMClassifier(**BOOSTER),
}
REGRESSORS = {
    "linear": LinearRegression(),
    "ridge": Ridge(),
    "kNN": KNeighborsRegressor(),
    "forest": RandomForestRegressor(**FOREST),
    "booster": LGBMRegressor(**BOOSTER),
}
REGRESSIONS = {"communities_crime", "diabetes", "permeability", "ames", "chicago", "california_housing"}
SHIPPED = {
    "diabetes": datasets.load_diabetes,
    "breast_cancer": datasets.load_breast_cancer,
    "digits": datasets.load_digits,
}

# Data set, model and training rows. The rule was settled on the first half; no data set is in both.
TUNING = [
    ("colon", "logistic", 43),
    ("colon", "kNN", 43),
    ("sonar", "logistic", 145),
    ("sonar", "kNN", 145),
    ("sonar", "forest", 145),
    ("diabetes", "linear", 150),
    ("communities_crime", "ridge", 200),
    ("communities_crime", "linear", 1400),
    ("attrition", "logistic", 400),
    ("titanic", "booster", 400),
    ("spambase", "forest", 300),
    ("spambase", "logistic", 3200),
    ("madelon", "kNN", 1500),
]
CONFIRMING = [
    ("prostate_ge", "logistic", 71),
    ("prostate_ge", "kNN", 71),
    ("permeability", "ridge", 115),
    ("permeability", "forest", 115),
    ("ionosphere", "kNN", 245),
    ("ionosphere", "forest", 245),
    ("breast_cancer", "logistic", 200),
    ("breast_cancer", "kNN", 200),
    ("ames", "ridge", 300),
    ("california_housing", "booster", 500),
    ("churn", "forest", 2000),
    ("chicago", "linear", 5000),
]


@lru_cache
def table(name):
    """Numbers, with a column for each level of a category. Names, dates and the like are left out."""
    X, y = SHIPPED[name](return_X_y=True, as_frame=True) if name in SHIPPED else load(name)
    strings = X.select_dtypes(exclude="number")
    X = X.drop(columns=strings.columns[strings.nunique() > 30])
    y = np.log(y) if name == "ames" else y
    y = y.to_numpy(float) if name in REGRESSIONS else np.unique(y, return_inverse=True)[1]
    return pd.get_dummies(X, drop_first=True).to_numpy(float), y


def split(pair, seed):
    """The model, the training rows and all others, standardised by the training rows."""
    name, model, n_rows = pair
    (X, y), regresses = table(name), name in REGRESSIONS
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=n_rows, stratify=None if regresses else y, random_state=seed
    )
    scaler = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler()).fit(X)
    model = (REGRESSORS if regresses else CLASSIFIERS)[model]
    return model, scaler.transform(X), y, scaler.transform(X_test), y_test


def held_out_loss(columns, model, X, y, X_test, y_test):
    """Squared error or the Brier score, as a share of a constant's."""
    fitted = clone(model).fit(X[:, columns], y)
    X_test = X_test[:, columns]
    predictions = fitted.predict_proba(X_test)[:, 1] if is_classifier(model) else fitted.predict(X_test)
    return np.mean((predictions - y_test) ** 2) / np.mean((y.mean() - y_test) ** 2)


def _validation(model, seed):
    if is_classifier(model):
        return {"cv": StratifiedKFold(shuffle=True, random_state=seed), "scoring": "neg_brier_score"}
    return {"cv": KFold(shuffle=True, random_state=seed), "scoring": "neg_mean_squared_error"}


def all_columns(model, X, y, seed):
    return np.arange(X.shape[1])


def f_test(model, X, y, seed):
    """The top k, with k by cross-validation of the whole pipeline."""
    pipeline = make_pipeline(SelectKBest(f_classif if is_classifier(model) else f_regression), model)
    grid = {"selectkbest__k": np.unique(np.geomspace(1, X.shape[1], 12).round().astype(int))}
    search = GridSearchCV(pipeline, grid, **_validation(model, seed)).fit(X, y)
    return search.best_estimator_[0].get_support(indices=True)


def l1(model, X, y, seed):
    """The non-zero weights of a lasso or an L1 logistic regression, with the penalty by cross-validation."""
    validation = _validation(model, seed)
    if is_classifier(model):
        sparse = LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3, random_state=0)
        grid = {"C": l1_min_c(X, y, loss="log") * np.geomspace(1.5, 300, 8)}
        weights = GridSearchCV(sparse, grid, **validation).fit(X, y).best_estimator_.coef_[0]
    else:
        weights = LassoCV(alphas=30, eps=3e-3, cv=validation["cv"]).fit(X, y).coef_
    return np.flatnonzero(weights) if weights.any() else np.arange(X.shape[1])


def rfecv(model, X, y, seed):
    """In about 20 steps. Neighbours have no importances, so a linear model selects for them."""
    if isinstance(model, KNeighborsClassifier | KNeighborsRegressor):
        model = LogisticRegression() if is_classifier(model) else Ridge()
    selector = RFECV(model, step=max(X.shape[1] // 20, 1), **_validation(model, seed))
    return selector.fit(X, y).get_support(indices=True)
