"""Where rounding can change a loss, what is reported is still the real estimator's."""

import numpy as np
import pandas as pd
import pytest
from oracles import assert_true_losses, cells_refitted
from scipy.stats import rankdata
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*tie on", "ignore:invalid value", "ignore::scipy.linalg.LinAlgWarning"
)

RANK_ERROR = make_scorer(lambda y, p: np.mean((rankdata(y) - rankdata(p)) ** 2), greater_is_better=False)
SAME_SIDE = make_scorer(lambda y, p: np.mean((y > 0.5) == (p > 0.5)))


class OwnBayes(GaussianNB):
    """It has no engine."""


def flags(seed, n_rows=40):
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    return (rng.random((n_rows, 5)) < 0.35 + 0.3 * y[:, np.newaxis] * (np.arange(5) < 3)) * 1.0, y


@pytest.mark.parametrize(
    ("model", "scoring", "engine"),
    [
        (GaussianNB(), "roc_auc", "naive_bayes"),
        (GaussianNB(), "average_precision", "naive_bayes"),
        (LinearDiscriminantAnalysis(), "roc_auc", "lda"),
        (KNeighborsClassifier(9, weights="distance"), "roc_auc", "knn"),
        (KNeighborsRegressor(), RANK_ERROR, "knn"),
        (LinearRegression(), RANK_ERROR, "linear"),
        (LinearRegression(), SAME_SIDE, "linear"),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_scores_that_tie_are_confirmed_at_every_size(model, scoring, engine, seed):
    X, y = flags(seed)
    if isinstance(model, KNeighborsRegressor):
        y = y + 0.1 * (np.arange(len(y)) % 3)
    with cells_refitted() as counts:
        result = searchfs.search(model, X, y, "sfs", scoring=scoring, cv=2)
    assert (result.engine, len(result.by_size)) == (engine, 5)
    assert sum(counts) <= len(result.history) / 2
    assert_true_losses(result, X, y, scoring)


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
def test_labels_and_smooth_metrics_stay_exact(scoring):
    X, y = flags(1)
    result = searchfs.search(GaussianNB(), X, y, "exhaustive", scoring=scoring, cv=2)
    assert set(result.history["status"]) == {"exact"}
    assert_true_losses(result, X, y, scoring, rows=result.history)


@pytest.mark.parametrize("seed", range(3))
def test_a_prepared_pipeline_breaks_ties_as_the_whole_does(seed):
    X, y = flags(seed)
    result = searchfs.search(
        make_pipeline(StandardScaler(), OwnBayes()), X, y, "sfs", scoring="roc_auc", cv=2
    )
    assert_true_losses(result, X, y, "roc_auc", rows=result.history)
    X = pd.DataFrame(X).add_prefix("x")
    steps = make_column_transformer(
        (StandardScaler(), make_column_selector("x[01]")), remainder="passthrough"
    )
    result = searchfs.search(make_pipeline(steps, OwnBayes()), X, y, "sfs", scoring="roc_auc", cv=2)
    assert_true_losses(result, X, y, "roc_auc")


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(),
        Ridge(),
        Ridge(fit_intercept=False),
        make_pipeline(StandardScaler(), Ridge(fit_intercept=False)),
    ],
)
@pytest.mark.parametrize(("in_X", "in_y"), [(1e13, 0), (1e10, 0), (0, 1e13), (1e13, 1e13), (1e15, 0)])
@pytest.mark.filterwarnings("error:Searching again")
def test_least_squares_at_huge_offsets(model, in_X, in_y):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 5))
    y = X[:, :3].sum(axis=1) + 0.1 * rng.normal(size=50) + in_y
    X[:, :2] += in_X
    result = searchfs.search(model, X, y, "sfs", cv=2)
    assert_true_losses(result, X, y, "neg_mean_squared_error")
