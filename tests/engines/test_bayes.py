import numpy as np
import pytest
from classifier_cases import (
    AWKWARD,
    Trial,
    assert_agrees_in_a_pipeline,
    assert_float32_is_confirmed,
    awkward,
    table,
    weights_for,
)
from datasets import load
from oracles import assert_engine_agrees
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines import engine_for
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics import batched as metrics


@pytest.mark.parametrize("response", ["predict", "predict_proba"])
@pytest.mark.parametrize("n_classes", [2, 3, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_response(response, n_classes, weighted):
    X, y = table(n_classes, n_rows=300)
    assert Trial(GaussianNB(), X, y, response, weights_for(y) if weighted else None).share_answered() == 1


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_awkward_tables(kind, n_classes):
    assert Trial(GaussianNB(), *awkward(kind, n_classes)).share_answered() > 0.9


@pytest.mark.parametrize(
    "options", [{"priors": [0.2, 0.1, 0.7]}, {"var_smoothing": 0}, {"var_smoothing": 0.3}]
)
def test_options(options):
    X, y = table(3)
    assert Trial(GaussianNB(**options), X * np.arange(1, 10), y, weights=weights_for(y)).share_answered() == 1


@pytest.mark.parametrize(
    "options",
    [{"priors": [0.5, 0.6]}, {"priors": [-1.0, 2.0]}, {"priors": "even"}, {"var_smoothing": -1}],
)
def test_invalid_options_are_left_to_the_model(options):
    with pytest.raises(Unsupported, match=next(iter(options))):
        engine_for(GaussianNB(**options))


def test_declines_what_rounding_decides():
    X, y = table()
    X[:, 0], X[:, 1] = 0.1, X[:, 1] + 1e12
    assert Trial(GaussianNB(), X, y).share_answered([Batch([(0,), (1, 2)])]) == 0
    assert Trial(GaussianNB(), X, y).share_answered([Batch([(1,)], (0, 1, 2))]) == 1


def test_declines_a_tie_between_classes():
    X, y = np.tile([[-2.0], [0], [0], [2]], (30, 5)), np.tile([0, 0, 1, 1], 30)
    assert Trial(GaussianNB(), X, y, "predict").share_answered([Batch([(0,), (0, 1)])]) == 0


def test_a_huge_term_is_removed_without_a_trace():
    X, y = table()
    X[:, 3] = 0
    X[:5, 3] = 1e-2
    trial = Trial(GaussianNB(var_smoothing=1e-20), X, y)
    assert trial.share_answered([Batch([(3,)], tuple(range(9)))], tolerance=1e-12) == 1


def test_pieces_do_not_matter():
    Trial(GaussianNB(), *table(3)).assert_pieces_do_not_matter()


def test_behind_an_imputer_and_a_scaler():
    assert_agrees_in_a_pipeline(GaussianNB(), "naive_bayes")


def test_float32_is_estimated_and_confirmed():
    assert_float32_is_confirmed(GaussianNB(), "naive_bayes")


def test_saturated_probabilities_tie_as_the_real_ones_do():
    assert_engine_agrees(GaussianNB(), *(part[::5] for part in load("spambase")), "naive_bayes", "roc_auc")


def test_spambase():
    X, y = load("spambase")
    result = searchfs.search(GaussianNB(), X, y, "sfs", scoring="accuracy", cv=5, n_features=10)
    assert result.engine == "naive_bayes"
    assert np.flatnonzero(result.support).tolist() == [6, 9, 11, 13, 15, 20, 32, 38, 51, 52]


@pytest.mark.parametrize(
    "values",
    [
        [-0.0, 0.0, 5e-324, 1e-320, 1, np.nextafter(1, 0)],
        [-7, np.nextafter(-7, 0), -0.0, 0.0, 3, np.nextafter(3, 4)],
        [-1e300, -5e-324, 0, 5e-324, 2, 1e308],
        np.linspace(-2, 2, 1001, dtype=np.float32),
        [0, 1, 2],
    ],
)
def test_batched_auc_tells_the_closest_scores_apart(values):
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 2, 40), rng.choice(values, (4, 40))
    areas = metrics.roc_auc(metrics.Truth(y, np.ones(40), 2), scores)
    np.testing.assert_allclose(areas, [roc_auc_score(y, row) for row in scores], rtol=1e-14)
