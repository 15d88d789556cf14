"""Each recipe in docs/migrating.md chooses what the other library chooses."""

import numpy as np
import pytest
import sklearn
from mlxtend import feature_selection as mlxtend
from sklearn import feature_selection as peer
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_wine, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import scale

from searchfs import InSample, RankSelector, SubsetSearch, WarmStart, assess
from searchfs.strategies import RFE, SBFS, SBS, SFFS, SFS

DIABETES = X, y = load_diabetes(return_X_y=True)
WINE = scale(load_wine().data), load_wine().target
CLASSES = make_classification(150, 20, n_informative=8, n_classes=4, random_state=0)
LINEAR, P = LinearRegression(), X.shape[1]
R2 = {"cv": 5, "scoring": "r2"}

needs_mlxtend = pytest.mark.skipif(
    not sklearn.__version__.startswith("1.9."),
    reason="mlxtend 0.25 cannot cross-validate on scikit-learn 1.10",
)


def assert_same(theirs, ours, data=DIABETES):
    assert ours.fit(*data).get_support().tolist() == theirs.fit(*data).get_support().tolist()


@pytest.mark.parametrize(("direction", "strategy", "k"), [("forward", "sfs", 3), ("backward", "sbs", 10)])
def test_sequential_to_a_size(direction, strategy, k):
    theirs = peer.SequentialFeatureSelector(GaussianNB(), n_features_to_select=k, direction=direction)
    assert_same(theirs, SubsetSearch(GaussianNB(), strategy, n_features=k, cv=5, scoring="accuracy"), WINE)


def test_sequential_with_a_forest():
    forest = RandomForestClassifier(2, random_state=0)
    options = {"cv": 2, "scoring": "neg_brier_score"}
    theirs = peer.SequentialFeatureSelector(forest, n_features_to_select=2, **options)
    ours = SubsetSearch(forest, "sfs", n_features=2, engine="refit", **options)
    assert_same(theirs, ours, (X, y > 140))


@pytest.mark.parametrize(
    ("direction", "tol"),
    [("forward", 0.01), ("forward", 0.9), *(("backward", tol) for tol in (-0.03, 1e-4, 0.03, -9))],
)
def test_sequential_with_a_tolerance(direction, tol):
    strategy = SFS(tol=tol) if direction == "forward" else SBS(tol=-tol)
    theirs = peer.SequentialFeatureSelector(LINEAR, tol=tol, direction=direction)
    assert_same(theirs, SubsetSearch(LINEAR, strategy, max_features=P - 1, **R2))


@pytest.mark.parametrize(
    ("direction", "strategy"), [("forward", SFS(tol=1e-4)), ("backward", SBS(tol=-1e-4))]
)
def test_a_tolerance_never_keeps_every_column(direction, strategy):
    theirs = peer.SequentialFeatureSelector(LINEAR, tol=1e-4, direction=direction)
    assert_same(theirs, SubsetSearch(LINEAR, strategy, max_features=2, **R2), (X[:, [2, 3, 8]], y))


@pytest.mark.parametrize("step", [1, 3, 0.01, 0.3])
@pytest.mark.parametrize(
    "model", [RidgeClassifier(), LogisticRegression(), RandomForestClassifier(3, random_state=0)], ids=repr
)
def test_rfe(model, step):
    count = step if step >= 1 else max(1, int(step * 20))
    engine = "auto" if isinstance(model, RidgeClassifier) else "refit"
    ours = SubsetSearch(model, RFE(step=count), n_features=5, evaluator=InSample(), engine=engine)
    assert_same(peer.RFE(model, n_features_to_select=5, step=step), ours, CLASSES)


def test_rfe_through_a_transformed_target():
    model = TransformedTargetRegressor(LINEAR, func=np.log, inverse_func=np.exp)
    for k in (2, 5):
        theirs = peer.RFE(model, n_features_to_select=k, importance_getter="regressor_.coef_")
        assert_same(theirs, SubsetSearch(model, RFE(step=1), n_features=k, evaluator=InSample()))


@pytest.mark.parametrize(
    ("model", "data", "splitter", "scoring"),
    [(Ridge(0.01), DIABETES, KFold(5), "r2"), (RidgeClassifier(), CLASSES, StratifiedKFold(3), "accuracy")],
)
def test_rfecv(model, data, splitter, scoring):
    theirs = peer.RFECV(model, cv=splitter).fit(*data)
    a = assess(model, *data, "rfe", splitter, evaluator=InSample(), scoring=scoring)
    assert -a.by_size.loss.to_numpy() == pytest.approx(theirs.cv_results_["mean_test_score"])
    ours = a.result.select(a.by_size.n_features[a.by_size.loss.idxmin()])
    assert ours.support.tolist() == theirs.support_.tolist()


@pytest.mark.parametrize("k", [1, 4, 9])
@pytest.mark.parametrize("data", [DIABETES, WINE])
@pytest.mark.parametrize(
    ("test", "task"), [(peer.f_classif, "classification"), (peer.f_regression, "regression")]
)
def test_k_best(test, task, data, k):
    assert_same(peer.SelectKBest(test, k=k), RankSelector("f_test", k=k, task=task), data)


@pytest.mark.parametrize(
    ("model", "data", "threshold"),
    [
        (Ridge(), DIABETES, None),
        (RandomForestClassifier(5, random_state=0), CLASSES, None),
        (Lasso(0.1), DIABETES, 1e-5),
        (LogisticRegression(l1_ratio=1, solver="liblinear", random_state=0), (WINE[0], WINE[1] == 1), 1e-5),
    ],
)
def test_from_a_model(model, data, threshold):
    ours = RankSelector(WarmStart("model", estimator=model), threshold=threshold)
    assert_same(peer.SelectFromModel(model), ours, data)


def test_from_a_model_of_several_classes():
    model = LogisticRegression()
    assert_same(peer.SelectFromModel(model), RankSelector(peer.SelectFromModel(model)), CLASSES)
    ours = RankSelector(WarmStart("model", estimator=model))
    assert_same(peer.SelectFromModel(model, norm_order=2), ours, CLASSES)


GROUPS = {"lipids": [4, 5, 6, 7], "body": [2, 3]}


@needs_mlxtend
@pytest.mark.parametrize(
    ("options", "strategy", "ours"),
    [
        ({"k_features": 3}, "sfs", {"n_features": 3}),
        ({"k_features": 7, "forward": False}, "sbs", {"n_features": 7}),
        ({"k_features": 7, "floating": True}, SFFS, {"n_features": 7}),
        ({"k_features": 3, "floating": True, "forward": False}, SBFS, {"n_features": 3}),
        ({"k_features": (2, 4)}, "sfs", {"min_features": 2, "max_features": 4}),
        ({"k_features": "best"}, "sfs", {}),
        ({"k_features": 4, "fixed_features": (0, 9)}, "sfs", {"n_features": 4, "fixed": [0, 9]}),
        (
            {
                "k_features": 3,
                "feature_groups": [[0], [1], [8], [9], *GROUPS.values()],
                "fixed_features": (2, 3),
            },
            "sfs",
            {"n_features": 3, "feature_groups": GROUPS, "fixed": [2, 3]},
        ),
        ({"k_features": 4, "cv": 0}, "sfs", {"n_features": 4, "cv": None, "evaluator": InSample()}),
    ],
)
def test_mlxtend_sequential(options, strategy, ours):
    theirs = mlxtend.SequentialFeatureSelector(LINEAR, **options).fit(X, y)
    strategy = strategy if isinstance(strategy, str) else strategy(must_improve=True)
    result = SubsetSearch(LINEAR, strategy, **R2 | ours).fit(X, y).result_
    assert np.flatnonzero(result.support).tolist() == list(theirs.k_feature_idx_)
    scores = [theirs.subsets_[size]["avg_score"] for size in result.by_size["n_features"]]
    assert [-result.loss, *-result.by_size["loss"]] == pytest.approx([theirs.k_score_, *scores])


@needs_mlxtend
@pytest.mark.parametrize("rows", [slice(None), slice(120), slice(200, 400)])
def test_mlxtend_parsimonious(rows):
    theirs = mlxtend.SequentialFeatureSelector(LINEAR, k_features="parsimonious").fit(X[rows], y[rows])
    result = SubsetSearch(LINEAR, "sfs", **R2).fit(X[rows], y[rows]).result_
    result = result.select(result.by_size.query("loss-0.4*se <= loss.min()").n_features.min())
    assert np.flatnonzero(result.support).tolist() == list(theirs.k_feature_idx_)


@needs_mlxtend
def test_mlxtend_exhaustive():
    theirs = mlxtend.ExhaustiveFeatureSelector(LINEAR, 2, 3, scoring="r2", print_progress=False).fit(
        X[:, :6], y
    )
    ours = SubsetSearch(LINEAR, "exhaustive", min_features=2, max_features=3, **R2).fit(X[:, :6], y)
    assert ours.get_support(indices=True).tolist() == list(theirs.best_idx_)
