"""What a metric can measure, and its best value, follow from what it does and not from its name."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier

import searchfs
from searchfs import CrossValidation, Loss
from searchfs._evaluation.fold_checks import check_classes, constant_losses
from searchfs._evaluation.problem import make_problem
from searchfs._metrics.losses import choose_metric

ROWS = np.arange(36)
X = np.random.default_rng(0).normal(size=(36, 3))
VALUES = np.exp(X[:, 0])
FOR_VALUES = [
    name
    for name in get_scorer_names()
    if name.endswith(("_error", "_deviance", "r2", "variance", "d2_absolute_error_score"))
]
FOR_CLASSES = [
    name for name in get_scorer_names() if name not in FOR_VALUES and not name.endswith("_samples")
]
BINARY_ONLY = ["f1", "precision", "recall", "jaccard", "roc_auc"] + [
    n for n in FOR_CLASSES if "likelihood" in n
]


def model_and_target(name):
    if name in FOR_VALUES:
        return Ridge(), VALUES
    return LogisticRegression(), ROWS % (2 if name in BINARY_ONLY else 3)


def is_refused(model, y, cv, **options):
    problem = make_problem(model, X, y, evaluator=CrossValidation(cv), seed=0, **options)
    try:
        check_classes(problem, constant_losses(problem))
    except ValueError as error:
        return problem.metric.name in str(error) and "cv=" in str(error)
    return False


@pytest.mark.parametrize("name", FOR_VALUES + FOR_CLASSES)
def test_traits_of_every_scorer(name):
    perfect = 0 if name.startswith("neg_") else -1
    perfect = math.nan if name in ("mutual_info_score", "positive_likelihood_ratio") else perfect
    is_continuous = name in FOR_VALUES or "brier" in name or "log_loss" in name
    for scoring in (name, get_scorer(name)):
        metric = choose_metric(*model_and_target(name), scoring, None)
        assert metric.perfect_loss == pytest.approx(perfect, nan_ok=True, abs=0)
        assert metric.is_stepwise != is_continuous


@pytest.mark.parametrize(
    ("loss", "perfect", "is_stepwise"),
    [
        (Loss(lambda y, p: -metrics.roc_auc_score(y, p), "predict_proba"), -1, True),
        (Loss(lambda y, p: -np.log(np.where(y, p, 1 - p)).mean(), "predict_proba"), 0, False),
        (Loss(lambda y, p: ((p - y) ** 2 + ((p > 0.3) != y)).mean(), "predict_proba"), 0, True),
        (lambda y, p: 100 - 100 * np.mean(y.values == p), 0, True),
        (lambda y, p: -np.sum(y * p), math.nan, True),
    ],
)
def test_traits_of_a_users_loss(loss, perfect, is_stepwise):
    metric = choose_metric(LogisticRegression(), pd.Series(ROWS % 2), None, loss)
    assert (metric.perfect_loss, metric.is_stepwise) == (pytest.approx(perfect, nan_ok=True), is_stepwise)


def test_a_scorers_methods_do_not_come_from_its_repr():
    scorer = make_scorer(
        lambda y, p, note: 0, response_method=["predict_proba", "predict"], note="'decision_function'"
    )
    assert choose_metric(LogisticRegression(), ROWS % 2, scorer, None).responses == (
        "predict_proba",
        "predict",
    )


@pytest.mark.parametrize("name", FOR_VALUES + FOR_CLASSES)
def test_which_scorers_one_row_can_carry(name):
    carried = name.startswith("neg_") and "likelihood" not in name
    carried |= name.endswith("_micro") or name in ("accuracy", "recall_weighted")
    folds = list(LeaveOneOut().split(X))[:3]
    assert is_refused(*model_and_target(name), folds, scoring=name) != carried


@pytest.mark.parametrize("name", [name for name in FOR_CLASSES if name not in BINARY_ONLY])
def test_which_scorers_need_every_class(name):
    needs = name.startswith(("balanced", "roc_auc", "average_", "top_k", "d2_")) or name.endswith("_macro")
    folds = [(ROWS[6:], np.array([0, 1, 3, 4]))]
    assert is_refused(LogisticRegression(), ROWS % 3, folds, scoring=name) == needs


@pytest.mark.parametrize(
    ("model", "options", "refused"),
    [
        (RidgeClassifier(), {}, True),
        (LogisticRegression(), {}, False),
        (LogisticRegression(class_weight={0: 3}), {}, False),
        (RidgeClassifier(), {"scoring": make_scorer(metrics.cohen_kappa_score)}, True),
        (RidgeClassifier(), {"scoring": make_scorer(metrics.recall_score, pos_label=0)}, True),
        (
            RidgeClassifier(),
            {"scoring": lambda m, X, y: metrics.balanced_accuracy_score(y, m.predict(X))},
            True,
        ),
        (RidgeClassifier(), {"scoring": lambda m, X, y: m.score(X, y)}, False),
        (RidgeClassifier(), {"loss": lambda y, p: np.sum(5 * (y > p) + (y < p))}, False),
        (Ridge(), {"loss": lambda y, p: -np.corrcoef(y, p)[0, 1]}, True),
        (Ridge(), {"loss": lambda y, p: np.mean(abs(y - p) > 1e-3)}, False),
        (Ridge(), {"scoring": make_scorer(metrics.explained_variance_score)}, True),
    ],
)
def test_defaults_and_users_metrics_on_one_row(model, options, refused):
    assert is_refused(model, ROWS % 2, list(LeaveOneOut().split(X))[:4], **options) == refused


def test_a_target_that_is_constant_in_a_fold():
    y = np.where(ROWS < 12, 0, VALUES)
    for target in (y, np.c_[VALUES, y]):
        assert is_refused(Ridge(), target, 3, scoring="r2")
        assert not is_refused(Ridge(), target, 3, scoring="neg_root_mean_squared_error")
    labels = np.c_[ROWS % 2, y > 1]
    assert is_refused(KNeighborsClassifier(), labels, 3, scoring="f1_macro")
    assert not is_refused(KNeighborsClassifier(), labels, 3, scoring="f1_micro")


def test_rows_without_weight_do_not_count_as_a_class():
    weights = 1.0 * ((ROWS >= 12) | (ROWS % 2 == 0))
    assert is_refused(RidgeClassifier(), ROWS % 2, 3, sample_weight=weights)


def test_the_search_refuses_before_it_fits():
    with pytest.raises(ValueError, match=r"one scored row, where r2 is undefined.*neg_mean_squared_error"):
        searchfs.search(Ridge(alpha=-1), X, VALUES, cv=LeaveOneOut(), scoring="r2")
