"""Whether engines that estimate choose as well as refitting does.

python benchmarks/choices.py [JOB ...]

Each search runs on a random part of a table's rows and columns, with and without the engine. A ratio below 1
means that the engine's choice has the lower loss: in the real estimator's cross-validation, or on other rows.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
from common import header, load, row
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from xgboost import XGBClassifier, XGBRegressor

import searchfs

CLASSES, NUMBERS = ("sonar", "ionosphere", "spambase"), ("communities_crime", "ames", "chicago")
MSE, BRIER = "neg_mean_squared_error", "neg_brier_score"
TALL, LARGE = ("spambase", "churn", "chicago"), {"n_seeds": 3, "n_rows": 3_200, "n_columns": 15}


class Job(NamedTuple):
    model: object
    data: tuple
    scoring: str
    options: dict | None = None  # For the search with the engine alone.
    n_seeds: int = 4
    n_rows: int = 400
    n_columns: int = 20
    n_features: int = 4
    strategy: str = "sfs"


def scaled(model):
    return make_pipeline(StandardScaler(), model)


JOBS = {
    "svc": Job(scaled(SVC()), CLASSES, "roc_auc"),
    "svr": Job(scaled(SVR()), NUMBERS, MSE),
    "linear-svc": Job(scaled(LinearSVC()), CLASSES, "roc_auc"),
    "calibrated": Job(scaled(CalibratedClassifierCV(SVC(), ensemble=False)), CLASSES, BRIER, n_seeds=2),
    "lasso": Job(scaled(Lasso(0.02)), NUMBERS, MSE),
    "elastic-net": Job(ElasticNet(0.01), NUMBERS, MSE),
    "logistic": Job(scaled(LogisticRegression()), TALL, "roc_auc", n_features=6, **LARGE),
    "logistic-sbs": Job(scaled(LogisticRegression()), TALL, BRIER, n_features=11, strategy="sbs", **LARGE),
    # Most of these fits end at max_iter.
    "unscaled-sbs": Job(LogisticRegression(), TALL, BRIER, n_features=11, strategy="sbs", **LARGE),
    "liblinear": Job(LogisticRegression(l1_ratio=1, solver="liblinear"), CLASSES, "roc_auc"),
    "saga": Job(scaled(LogisticRegression(l1_ratio=0.5, solver="saga")), CLASSES, BRIER),
}
for name, classifier, regressor, n_seeds in [
    ("lightgbm", LGBMClassifier(n_jobs=1, verbose=-1), LGBMRegressor(n_jobs=1, verbose=-1), 4),
    ("xgboost", XGBClassifier(n_jobs=1), XGBRegressor(n_jobs=1), 2),
    ("hist", ensemble.HistGradientBoostingClassifier(), ensemble.HistGradientBoostingRegressor(), 1),
    ("gradient", ensemble.GradientBoostingClassifier(), ensemble.GradientBoostingRegressor(), 2),
]:
    small = {"n_seeds": n_seeds, "n_columns": 12, "n_features": 3}
    JOBS[f"{name}-classes"] = Job(classifier, CLASSES, BRIER, **small)
    JOBS[f"{name}-numbers"] = Job(regressor, NUMBERS, MSE, **small)


def split(job, name, seed):
    """Numeric columns without gaps; a numeric target is standardised, or cut at its median."""
    X, y = load(name)
    X = X.select_dtypes("number").dropna(axis=1)
    X = X.sample(min(job.n_columns, X.shape[1]), axis=1, random_state=seed).to_numpy(float)
    classifies = is_classifier(job.model)
    if classifies and name in NUMBERS:
        y = y > y.median()
    y = LabelEncoder().fit_transform(y) if classifies else ((y - y.mean()) / y.std()).to_numpy()
    n_rows = min(job.n_rows, int(0.7 * len(y)))
    return train_test_split(X, y, train_size=n_rows, stratify=y if classifies else None, random_state=seed)


def losses(job, parts, seed, **options):
    """In cross-validation and on the held-out rows, counted from a perfect score."""
    X, X_new, y, y_new = parts
    result = searchfs.search(
        job.model,
        X,
        y,
        job.strategy,
        n_features=job.n_features,
        scoring=job.scoring,
        cv=3,
        random_state=seed,
        **options,
    )
    assert (result.engine == "refit") == (options.get("engine") == "refit"), result
    perfect = 0 if job.scoring.startswith("neg_") else 1
    return perfect + np.array([result.loss, -get_scorer(job.scoring)(result.refit(X, y), X_new, y_new)])


def report(name, job):
    ratios = []
    for data in job.data:
        for seed in range(job.n_seeds):
            parts = split(job, data, seed)
            ratios.append(
                losses(job, parts, seed, **job.options or {}) / losses(job, parts, seed, engine="refit")
            )
    errors = np.std(ratios, axis=0, ddof=1) / np.sqrt(len(ratios))
    cells = (f"{mean:.3f} ± {error:.3f}" for mean, error in zip(np.mean(ratios, axis=0), errors, strict=True))
    row(name, ", ".join(job.data), len(ratios), *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Job", "Data", "Searches", "CV loss, engine / refitting", "Held-out loss, engine / refitting")
    for name in sys.argv[1:] or JOBS:
        report(name, JOBS[name])
