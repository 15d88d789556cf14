"""Metrics, losses and evaluators mean what they mean in scikit-learn."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from oracles import assert_true_losses, plain_loss
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer, load_diabetes, make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import searchfs
from searchfs import CrossValidation, Holdout, InSample, Loss

pytestmark = pytest.mark.filterwarnings("ignore:.*tie on")
first_step = partial(searchfs.search, strategy="sfs", n_features=1)


def classes(n_classes=2):
    shares = [0.25] * (n_classes - 1)
    return make_classification(90, 6, n_informative=4, n_classes=n_classes, weights=shares, random_state=0)


CLASS_SCORERS = [
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "f1_weighted",
    "neg_log_loss",
    "matthews_corrcoef",
]


@pytest.mark.parametrize(
    ("scoring", "n_classes"),
    [(name, count) for name in CLASS_SCORERS for count in (2, 3)]
    + [(name, 2) for name in ("f1", "roc_auc", "average_precision", "neg_brier_score", "recall")]
    + [("roc_auc_ovr", 3), (metrics.make_scorer(metrics.fbeta_score, beta=2), 2)],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_scorers_on_tied_predictions_and_on_an_engine(scoring, n_classes, weighted):
    X, y = classes(n_classes)
    weights = np.random.default_rng(0).integers(0, 5, len(y)) * 1.0 if weighted else None
    for model, engine in ((DecisionTreeClassifier(max_depth=2), "refit"), (GaussianNB(), "auto")):
        result = first_step(model, X, y, scoring=scoring, cv=2, sample_weight=weights, engine=engine)
        assert (result.engine == "refit") == (engine == "refit")
        assert_true_losses(result, X, y, scoring, weights, result.history, rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "loss", "scoring"),
    [
        (LogisticRegression(), None, "neg_brier_score"),
        (LogisticRegression(), metrics.log_loss, "neg_log_loss"),
        (LogisticRegression(), metrics.brier_score_loss, "neg_brier_score"),
        (GaussianNB(), Loss(lambda y, p: -metrics.roc_auc_score(y, p), "predict_proba"), "roc_auc"),
        (RidgeClassifier(), Loss(lambda y, p: -metrics.roc_auc_score(y, p), "decision_function"), "roc_auc"),
        (Ridge(), lambda y, p: np.abs(y - p).mean(), "neg_mean_absolute_error"),
        (Ridge(), None, "neg_mean_squared_error"),
    ],
)
def test_losses_get_the_response_they_need(model, loss, scoring):
    X, y = classes()
    assert_true_losses(first_step(model, X, y, loss=loss), X, y, scoring)


def test_default_loss_without_probabilities_or_target():
    X, y = classes()
    result = first_step(RidgeClassifier(), X, y)
    assert result.loss == pytest.approx(
        1 + plain_loss(RidgeClassifier(), X, y, result.columns, result.folds, "balanced_accuracy")
    )

    def silhouette(model, X, y=None):
        return metrics.silhouette_score(X, model.predict(X))

    result = first_step(KMeans(2, n_init=1), X, None, cv=2, scoring=silhouette)
    assert_true_losses(result, X, y, silhouette)


def test_a_scorer_may_read_the_model():
    X, y = classes()
    result = first_step(Ridge(), X, y, scoring=lambda model, X, y: abs(model.coef_[0]))
    assert result.engine == "refit"
    assert_true_losses(result, X, y, lambda model, X, y: abs(model.coef_[0]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": metrics.accuracy_score}, "scoring="),
        ({"loss": partial(metrics.f1_score, average="macro")}, "scoring="),
        ({"loss": "accuracy"}, "scoring="),
        ({"loss": metrics.log_loss}, "needs predict_proba"),
        ({"loss": metrics.zero_one_loss, "scoring": "accuracy"}, "not both"),
        ({"loss": lambda y, p: 0, "sample_weight": np.ones(90)}, "must take a sample_weight"),
        ({"scoring": metrics.accuracy_score}, "make_scorer"),
        ({"cv": 3, "evaluator": Holdout()}, "not both"),
        ({"evaluator": Holdout(), "select": "one_se"}, "standard error"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        first_step(RidgeClassifier(), *classes(), **options)


def same_folds(folds, expected):
    return all(
        np.array_equal(a, b) for pair in zip(folds, expected, strict=True) for a, b in zip(*pair, strict=True)
    )


def test_default_folds():
    X, y = classes()
    groups = np.arange(90) // 6
    shuffled = {"shuffle": True, "random_state": 4}
    for model, options, splitter in [
        (Ridge(), {}, ms.KFold(**shuffled)),
        (RidgeClassifier(), {}, ms.StratifiedKFold(**shuffled)),
        (RidgeClassifier(), {"cv": 3}, ms.StratifiedKFold(3)),
        (Ridge(), {"groups": groups % 3}, ms.GroupKFold(3, **shuffled)),
        (Ridge(), {"cv": 3, "groups": groups}, ms.GroupKFold(3)),
        (RidgeClassifier(), {"groups": groups}, ms.StratifiedGroupKFold(**shuffled)),
        (Ridge(), {"evaluator": CrossValidation(ms.KFold(shuffle=True))}, ms.KFold(**shuffled)),
        (
            Ridge(),
            {"evaluator": Holdout(), "groups": groups},
            ms.GroupShuffleSplit(1, test_size=0.25, random_state=4),
        ),
    ]:
        folds = first_step(model, X, y, random_state=4, **options).folds
        assert same_folds(folds, splitter.split(X, y, options.get("groups")))


@pytest.mark.parametrize("evaluator", [None, Holdout()])
@pytest.mark.parametrize("step", [1, -1])
def test_dated_rows_are_never_scored_by_later_ones(evaluator, step):
    X, y = classes()
    X = pd.DataFrame(X, index=pd.date_range("2020", periods=90)[::step])
    for train, test in first_step(Ridge(), X, y, evaluator=evaluator).folds:
        assert X.index[train].max() < X.index[test].min()


def test_a_given_validation_set_is_matched_by_name():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    result = first_step(Ridge(), X[:300], y[:300], evaluator=Holdout(X=X[300:].iloc[:, ::-1], y=y[300:]))
    assert same_folds(result.folds, [(np.arange(300), np.arange(300, 442))])
    assert_true_losses(result, X, y, "neg_mean_squared_error")
    assert np.isnan(result.se)


def test_one_se():
    result = searchfs.search(LinearRegression(), *load_diabetes(return_X_y=True), "sfs")
    X, y = load_diabetes(return_X_y=True)
    scores = ms.cross_val_score(
        LinearRegression(), X[:, result.support], y, cv=result.folds, scoring="neg_mean_squared_error"
    )
    assert result.se == pytest.approx(scores.std(ddof=1) / 5**0.5)
    within = result.front[result.front["loss"] <= result.loss + result.se]
    assert result.select("one_se").n_features == within["n_features"].min() < result.n_features


@pytest.mark.parametrize(("criterion", "size", "price"), [("aic", 6, 2), ("bic", 5, np.log(442))])
def test_information_criteria(criterion, size, price):
    X, y = load_diabetes(return_X_y=True)
    result = searchfs.search(LinearRegression(), X, y, "exhaustive", evaluator=InSample(criterion))
    rss = {5: 1287881.16, 6: 1271494.00}[size]
    assert result.n_features == size
    assert result.loss == pytest.approx(442 * (np.log(2 * np.pi * rss / 442) + 1) + price * (size + 1))


@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_log_loss_of_saturated_probabilities(engine):
    X, y = load_breast_cancer(return_X_y=True)
    result = searchfs.search(
        GaussianNB(), X, 1 - y, "ranked", n_features=25, scoring="neg_log_loss", engine=engine
    )
    assert_true_losses(result, X, 1 - y, "neg_log_loss")


def test_a_criterion_counts_one_hot_columns_through_any_pipeline():
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    X = X[["bmi", "s5"]].assign(noise=np.arange(len(X)) % 20)

    def losses(numbers):
        columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["noise"]), remainder=numbers)
        return searchfs.search(
            make_pipeline(columns, Ridge()), X, y, "exhaustive", evaluator=InSample("bic")
        ).history

    pd.testing.assert_frame_equal(losses("passthrough"), losses(FunctionTransformer(lambda X: X)))


@pytest.mark.parametrize("spoil", [lambda days: days.date, lambda days: days.where(days != days[7])])
def test_plain_dates_and_a_missing_one_still_mean_time_order(spoil):
    X, y = classes()
    X = pd.DataFrame(X).add_prefix("c").assign(day=spoil(pd.date_range("2020", periods=90)))
    model = make_pipeline(make_column_transformer(("drop", ["day"]), remainder="passthrough"), Ridge())
    assert same_folds(first_step(model, X, y).folds, ms.TimeSeriesSplit().split(X))
