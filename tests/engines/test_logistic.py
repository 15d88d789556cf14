import numpy as np
import pytest
from classifier_cases import (
    SCORING,
    Trial,
    assert_agrees_in_a_pipeline,
    assert_float32_is_confirmed,
    awkward,
    batches,
    table,
    weights_for,
)
from datasets import load
from oracles import assert_engine_agrees, assert_true_losses
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines.classifiers.logistic_start import NO_QUADRATIC
from searchfs._evaluation.per_fold import Unsupported

# scikit-learn 1.10 deprecates C for alpha.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
STRONG_PENALTY = {"alpha": 30} if hasattr(LogisticRegression(), "alpha") else {"C": 1 / 30}


@pytest.mark.parametrize("response", SCORING)
@pytest.mark.parametrize("n_classes", [2, 3, 12])
def test_every_response(response, n_classes):
    assert Trial(LogisticRegression(), *table(n_classes), response).share_answered() == 1


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 0.2, 1: 3}])
def test_weights_over_several_blocks_of_rows(n_classes, class_weight):
    X, y = table(n_classes, n_rows=1200)
    trial = Trial(LogisticRegression(class_weight=class_weight), X, y, weights=weights_for(y))
    assert trial.share_answered() == 1


@pytest.mark.parametrize("kind", ["constant", "duplicated", "discrete", "tiny class", "strings"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_awkward_tables(kind, n_classes):
    assert Trial(LogisticRegression(), *awkward(kind, n_classes)).share_answered(tolerance=1e-6) == 1


@pytest.mark.parametrize(
    "options",
    [
        STRONG_PENALTY,
        {"C": np.inf},
        {"fit_intercept": False},
        {"tol": 0.05},
        {"tol": 0, "max_iter": 500},
        {"solver": "lbfgs", "l1_ratio": 0, "random_state": 3},
    ],
)
def test_options(options):
    assert Trial(LogisticRegression(**options), *table(3)).share_answered(tolerance=1e-6) == 1


@pytest.mark.parametrize("solver", ["newton-cg", "newton-cholesky"])
@pytest.mark.parametrize(("n_classes", "fit_intercept"), [(2, True), (2, False), (3, True)])
def test_newton_solvers_on_unscaled_columns(solver, n_classes, fit_intercept):
    X, y = table(n_classes)
    model = LogisticRegression(solver=solver, fit_intercept=fit_intercept)
    trial = Trial(model, (X + 2) * np.logspace(-1, 2, 9), y, weights=weights_for(y))
    assert trial.share_answered(tolerance=3e-3) == 1
    trial.assert_importances((1, 4, 8), tolerance=0.02)
    with pytest.raises(Unsupported, match="far from the optimum"):
        Trial(model, X + 1e5, y).engine()


@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 1, "solver": "lbfgs"},
        {"solver": "sgd"},
        {"C": -1},
        {"tol": -1},
        {"max_iter": 0.5},
        {"random_state": "x"},
        {"class_weight": "even"},
        {"class_weight": {"absent": 2}},
        {"class_weight": {0: 0}},
    ],
)
def test_other_options_are_left_to_the_model(options):
    with pytest.raises(Unsupported, match=next(iter(options))):
        Trial(LogisticRegression(**options), *table()).engine()


@pytest.mark.parametrize("scale", [1e-3, 0.03, 30, 1e4])
def test_line_searches_that_overshoot_or_fall_short(scale):
    X, y = table()
    trial = Trial(LogisticRegression(C=np.inf, fit_intercept=False), X * scale, y)
    assert trial.share_answered() == 1


@pytest.mark.parametrize("C", [1, np.inf])
def test_separable_rows_stop_where_the_real_fit_stops(C):
    trial = Trial(LogisticRegression(C=C), *table(n_rows=60, n_columns=200), "decision_function")
    assert trial.share_answered(batches(200, 150), tolerance=1e-6) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["offset", "units"])
def test_a_fit_that_stalls_far_from_the_optimum_is_followed_or_declined(kind):
    assert Trial(LogisticRegression(), *awkward(kind)).share_answered(tolerance=2e-3) > 0.3


@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_an_unconverged_fit_stops_where_the_real_one_does(max_iter):
    with pytest.warns(ConvergenceWarning):
        assert_engine_agrees(
            LogisticRegression(max_iter=max_iter), *table(), "logistic", "neg_log_loss", share=1
        )


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"class_weight": "balanced"}, {"fit_intercept": False}, {"solver": "newton-cholesky"}]
)
def test_a_large_table_is_fitted_to_the_optimum(n_classes, options):
    X, y = table(n_classes, n_rows=4200)
    X[:, 2], X[:, 3] = 0, X[:, 1]
    trial = Trial(
        LogisticRegression(**options), X, y, "decision_function", weights_for(y) if options else None
    )
    assert trial.engine()._quadratic is not NO_QUADRATIC
    # The real solver stops about so far short of it.
    assert trial.share_answered(batches(9)[::3], tolerance=0.01) == 1
    trial.assert_importances((1, 4, 8), tolerance=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("options", [{"tol": 0.05}, {"max_iter": 2}])
def test_a_large_table_is_followed_where_the_real_fit_stops_early(n_classes, options):
    trial = Trial(LogisticRegression(**options), *table(n_classes, n_rows=4200))
    assert trial.share_answered(batches(9)[::3], tolerance=1e-5) == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_large_tables_losses_do_not_depend_on_the_base(n_classes):
    engine = Trial(LogisticRegression(), *table(n_classes, n_rows=4200)).engine()
    for batch in batches(9):
        assert engine.losses(batch).tolist() == [engine.losses(Batch([subset]))[0] for subset in batch]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_importances(n_classes):
    Trial(LogisticRegression(), *table(n_classes)).assert_importances((0, 2, 3, 7))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_pieces_do_not_matter(n_classes):
    Trial(LogisticRegression(), *table(n_classes)).assert_pieces_do_not_matter()


def test_behind_an_imputer_and_a_scaler():
    assert_agrees_in_a_pipeline(LogisticRegression(), "logistic")


def test_float32_is_confirmed():
    assert_float32_is_confirmed(LogisticRegression(), "logistic")


def test_prostate_with_more_columns_than_rows():
    X, y = (part.to_numpy() for part in load("prostate_ge"))
    subsets = Batch([tuple(range(0, 5966, step)) for step in (1000, 40, 5)])
    assert Trial(LogisticRegression(), StandardScaler().fit_transform(X), y).share_answered([subsets]) == 1


def test_spambase():
    X, y = load("spambase")
    model = make_pipeline(StandardScaler(), LogisticRegression())
    result = searchfs.search(model, X, y, "sfs", scoring="roc_auc", cv=5, n_features=10)
    assert result.engine == "logistic"
    assert np.flatnonzero(result.support).tolist() == [6, 15, 24, 26, 41, 44, 45, 51, 52, 55]
    assert_true_losses(result, X, y, "roc_auc")
