import numpy as np
import pytest
from classifier_cases import (
    AWKWARD,
    SCORING,
    Trial,
    assert_agrees_in_a_pipeline,
    assert_float32_is_confirmed,
    awkward,
    batches,
    table,
)
from datasets import load
from oracles import assert_engine_agrees
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as LDA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from searchfs._core.batch import Batch
from searchfs._engines import engine_for
from searchfs._evaluation.per_fold import Unsupported


@pytest.mark.parametrize("response", SCORING)
@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_every_response(response, n_classes):
    assert Trial(LDA(), *table(n_classes), response).share_answered() == 1


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_awkward_tables(kind, n_classes):
    assert Trial(LDA(), *awkward(kind, n_classes)).share_answered() > 0.9


@pytest.mark.parametrize(
    "options",
    [{"priors": [0.2, 0.1, 0.7]}, {"tol": 0.8}, {"tol": 1e-6}, {"store_covariance": True, "n_components": 1}],
)
def test_options(options):
    assert Trial(LDA(**options), *table(3), "decision_function").share_answered() > 0.8


@pytest.mark.parametrize(
    "options", [{"solver": "lsqr"}, {"shrinkage": 0.1}, {"n_components": 2}, {"tol": -1}, {"priors": [1, 3]}]
)
def test_other_options_are_left_to_the_model(options):
    with pytest.raises(Unsupported, match=next(iter(options))):
        engine_for(LDA(**options))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("size", [5, 27, 45])
def test_more_columns_than_rows(n_classes, size):
    trial = Trial(LDA(), *table(n_classes, n_rows=45, n_columns=60), "decision_function")
    assert trial.share_answered(batches(60, size)) == 1


@pytest.mark.parametrize("gap", np.logspace(-7, -2, 11))
def test_nearly_equal_columns_are_cut_where_the_solver_cuts(gap):
    X, y = table()
    X[:, 3] = X[:, 1] + gap * X[:, 3]
    assert Trial(LDA(), X, y, "decision_function").share_answered(tolerance=1e-6) > 0.9


def test_class_means_nearly_on_a_line_lose_an_axis():
    X, y = table(3)
    trial = Trial(LDA(), X, y, "decision_function")
    train = trial.engine().fold.prepared.train
    means = np.array([X[train][y[train] == label].mean(axis=0) for label in range(3)])
    X += y[:, np.newaxis] - (1 - 3e-5) * means[y]
    assert trial.share_answered(tolerance=1e-9) == 1


def test_declines_what_rounding_decides():
    X, y = table()
    X[:, 0], X[:, 1], X[:, 2] = 0.1 * y + 0.1, X[:, 1] + 1e12, 0
    assert Trial(LDA(), X, y).share_answered([Batch([(0, 3), (1, 3), (2,)])]) == 0
    assert Trial(LDA(), X, y).share_answered([Batch([(1,)], (1, 2, 3, 4))]) == 1


@pytest.mark.parametrize("kind", ["units", "duplicated", "constant"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_importances(kind, n_classes):
    Trial(LDA(), *awkward(kind, n_classes)).assert_importances((0, 1, 2, 3, 7))


@pytest.mark.parametrize("kind", ["strings", "duplicated"])
def test_pieces_do_not_matter(kind):
    Trial(LDA(), *awkward(kind, 3)).assert_pieces_do_not_matter()


@pytest.mark.filterwarnings("ignore:.*weight")
def test_behind_an_imputer_and_a_scaler():
    assert_agrees_in_a_pipeline(LDA(), "lda")


def test_behind_one_hot_columns_that_add_up_to_one():
    X, y = table(n_columns=5)
    model = make_pipeline(OneHotEncoder(sparse_output=False), LDA())
    assert_engine_agrees(model, np.digitize(X, [-0.5, 0.5]), y, "lda", "neg_log_loss")


def test_float32_is_estimated_and_confirmed():
    assert_float32_is_confirmed(LDA(), "lda")


def test_a_ranking_is_exact_unless_rows_can_tie():
    assert set(assert_engine_agrees(LDA(), *table(), "lda", "roc_auc").history["status"]) == {"exact"}
    X, y = (part[::5] for part in load("spambase"))
    model = make_pipeline(StandardScaler(), LDA())
    result = assert_engine_agrees(model, X.iloc[:, :12], y, "lda", "roc_auc", rtol=2e-3)
    assert "estimated" in set(result.history["status"])
