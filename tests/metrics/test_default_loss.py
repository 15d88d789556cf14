"""The default loss suits the model."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from imblearn.ensemble import BalancedBaggingClassifier, BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_sampler
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.metaestimators import available_if
from xgboost import XGBClassifier

import searchfs
from searchfs._metrics.losses import choose_metric

rng = np.random.default_rng(0)
X = np.c_[rng.normal(size=(600, 2)), rng.integers(2, size=600)]
y = (rng.random(600) < 1 / (1 + np.exp(3 - 1.5 * X[:, 0] - X[:, 1]))).astype(int)
BALANCED = LogisticRegression(class_weight="balanced")
STACK = StackingClassifier([("nb", GaussianNB()), ("lr", BALANCED)])


class LateProbabilities(ClassifierMixin, BaseEstimator):
    def __init__(self, priors="its own meaning"):
        self.priors = priors

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        return self

    @available_if(lambda self: hasattr(self, "model_"))
    def predict_proba(self, X):
        return self.model_.predict_proba(X)


DEFAULTS = {
    "brier_score": [
        LogisticRegression(class_weight={0: 1, 1: 1}),
        BernoulliNB(),
        XGBClassifier(scale_pos_weight=1),
        LGBMClassifier(is_unbalance=False),
        CatBoostClassifier(auto_class_weights="None"),
        CalibratedClassifierCV(with_sampler(SMOTE(), BALANCED)),
        make_pipeline(SelectFromModel(BALANCED), GaussianNB()),
        GridSearchCV(LogisticRegression(), {"C": [1, 2], "class_weight": [None]}),
        STACK,
        GridSearchCV(make_pipeline(StandardScaler(), STACK), {}),
        make_pipeline(StandardScaler(), LateProbabilities()),
    ],
    "weighted_brier_score": [
        make_pipeline(StandardScaler(), BALANCED),
        LinearDiscriminantAnalysis(priors=np.array([0.5, 0.5])),
        BernoulliNB(fit_prior=False),
        with_sampler(SMOTE(), StandardScaler(), LogisticRegression()),
        with_sampler(RandomUnderSampler(), GaussianNB()),
    ],
    "1 - roc_auc": [
        RandomForestClassifier(class_weight="balanced_subsample"),
        XGBClassifier(scale_pos_weight=9),
        LGBMClassifier(unbalanced_sets=True),
        LGBMClassifier(neg_bagging_fraction=0.1),
        CatBoostClassifier(class_weights=[1, 9]),
        CatBoostClassifier(auto_class_weights="Balanced"),
        BalancedRandomForestClassifier(),
        BalancedBaggingClassifier(),
        with_sampler(TomekLinks(), LogisticRegression()),
        with_sampler(SMOTE(), CalibratedClassifierCV(SVC())),
        BaggingClassifier(BALANCED),
        VotingClassifier([("nb", GaussianNB()), ("lr", BALANCED)], voting="soft"),
        clone(STACK).set_params(final_estimator=BALANCED),
        GridSearchCV(
            make_pipeline(LogisticRegression()), [{"logisticregression__class_weight": ["balanced"]}]
        ),
    ],
    "balanced_error_rate": [
        RidgeClassifier(class_weight="balanced"),
        SVC(),
        clone(STACK).set_params(final_estimator=SVC()),
    ],
}


@pytest.mark.parametrize(("name", "model"), [(name, one) for name in DEFAULTS for one in DEFAULTS[name]])
def test_which_default(name, model):
    assert choose_metric(model, y, None, None).name == name


@pytest.mark.parametrize("engine", ["auto", "refit"])
@pytest.mark.parametrize(
    ("model", "share"),
    [
        (BALANCED, 0.5),
        (LogisticRegression(class_weight={1: 4}), 4 * y.mean() / (1 + 3 * y.mean())),
        (GaussianNB(priors=[0.3, 0.7]), 0.7),
    ],
)
def test_the_weighted_brier_score_and_its_constant(model, share, engine):
    weights = np.array([1 - share, share]) / [1 - y.mean(), y.mean()]

    def brier(model, X, y):
        return np.mean(weights[y] * (model.predict_proba(X)[:, 1] - y) ** 2)

    wide = np.c_[X, np.random.default_rng(1).normal(size=(600, 9))]
    result = searchfs.search(model, wide, y, "sfs", n_features=2, engine=engine)
    assert (result.engine == "refit") == (engine == "refit")
    assert result.loss == pytest.approx(
        cross_val_score(model, wide[:, result.support], y, cv=result.folds, scoring=brier).mean()
    )
    assert result.loss < result.front.attrs["constant_loss"] == pytest.approx(share * (1 - share), rel=1e-3)


def test_a_weighted_forest_is_not_beaten_by_a_coin():
    """Under a Brier score with balanced weights, the column that is a coin wins here."""
    forest = RandomForestClassifier(10, class_weight="balanced")
    result = searchfs.search(forest, X, y, "exhaustive", cv=3)
    assert {0, 1} <= set(result.columns)
    areas = cross_val_score(result.estimator, X[:, result.support], y, cv=result.folds, scoring="roc_auc")
    assert result.loss == pytest.approx(1 - areas.mean())
    assert result.front.attrs["constant_loss"] == 0.5


def test_the_area_of_several_classes_is_over_those_in_the_fold():
    labels = np.where(np.arange(600) < 2, 3, y + (X[:, 1] > 1))

    def area(model, X, y):
        return np.mean([roc_auc_score(y == label, model.predict_proba(X)[:, label]) for label in set(y)])

    tree = DecisionTreeClassifier(max_depth=3, class_weight="balanced")
    with pytest.warns(UserWarning, match="least populated"):
        result = searchfs.search(tree, X, labels, "exhaustive", cv=3)
    areas = cross_val_score(result.estimator, X[:, result.support], labels, cv=result.folds, scoring=area)
    assert result.loss == pytest.approx(1 - areas.mean())


@pytest.mark.parametrize("target", [None, y])
@pytest.mark.parametrize("model", [KMeans(2), make_pipeline(StandardScaler(), GaussianMixture()), PCA(1)])
def test_a_model_without_a_target_needs_a_scorer(model, target):
    with pytest.raises(ValueError, match=r"scoring takes a scorer.*silhouette"):
        searchfs.search(model, X, target)
