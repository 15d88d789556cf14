"""What shortlists save and what they miss, and how long a default search takes with a booster or forest.

python benchmarks/racing.py [speed] [choices] [default] [JOB ...]

Times are CPU seconds on one thread. A peer's time is `cross_val_score` on an even sample of the subsets that
the search proposed, scaled to all of them.
"""

import sys
import time
import warnings

import numpy as np
from common import header, load, row
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.svm import SVC, SVR
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import searchfs

# For classes, and for numbers.
MODELS = {
    "lightgbm": (LGBMClassifier(n_jobs=1, verbose=-1), LGBMRegressor(n_jobs=1, verbose=-1)),
    "xgboost": (XGBClassifier(n_jobs=1), None),
    "hist": (HistGradientBoostingClassifier(), None),
    "gradient": (GradientBoostingClassifier(), None),
    "forest": (RandomForestClassifier(random_state=0), RandomForestRegressor(random_state=0)),
    "three-trees": (RandomForestClassifier(3, random_state=0), None),
    "small-forest": (RandomForestClassifier(20), RandomForestRegressor(20)),
    "svm": (make_pipeline(StandardScaler(), SVC()), make_pipeline(StandardScaler(), SVR())),
    "knn": (make_pipeline(StandardScaler(), KNeighborsClassifier()), None),
    "bayesian-ridge": (None, BayesianRidge()),
}
REFIT = {"engine": "refit"}
# The model, the data, the rows, the strategy and its options.
SPEED = {
    "lightgbm": ("lightgbm", "spambase", 3_000, "sfs", {"n_features": 10}),
    "lightgbm-numbers": ("lightgbm", "communities_crime", 1_400, "sfs", {"n_features": 10}),
    "lightgbm-front": ("lightgbm", "spambase", 3_000, "sfs", {"max_features": 10}),
    "lightgbm-sbs": ("lightgbm", "spambase", 1_500, "sbs", {"n_features": 10}),
    "xgboost": ("xgboost", "spambase", 3_000, "sfs", {"n_features": 10}),
    "hist": ("hist", "spambase", 3_000, "sfs", {"n_features": 10}),
    "gradient": ("gradient", "spambase", 3_000, "sfs", {"n_features": 10}),
    "svm": ("svm", "spambase", 1_500, "sfs", {"n_features": 5} | REFIT),
    "small-forest": ("small-forest", "spambase", 1_500, "sfs", {"n_features": 5} | REFIT),
    "bayesian-ridge": ("bayesian-ridge", "communities_crime", 1_400, "sfs", {"n_features": 10}),
}
DEFAULT = {
    "lightgbm": ("lightgbm", "spambase", 3_000),
    "lightgbm-numbers": ("lightgbm", "communities_crime", 1_400),
    "lightgbm-small": ("lightgbm", "sonar", 150),
    "xgboost": ("xgboost", "spambase", 3_000),
    "hist": ("hist", "spambase", 3_000),
    "gradient": ("gradient", "spambase", 3_000),
    "forest": ("forest", "spambase", 3_000),
    "lightgbm-tall": ("lightgbm", "generated", 100_000),
    "three-trees-tall": ("three-trees", "generated", 100_000),
}
# Only by name: one plain cross-validation takes minutes.
LONG = {"forest-tall": ("forest", "generated", 100_000)}
CHOICES = ("lightgbm", "svm", "bayesian-ridge")
CHOICE_DATA, CHOICE_SEEDS = ("spambase", "ionosphere", "ames", "chicago"), (1, 2)


def task(name, data, n_rows, seed=0):
    """The model, its scoring, and the training and held-out rows of the numeric columns without gaps."""
    if data == "generated":
        X, y = make_classification(n_rows + 20_000, 30, n_informative=8, n_redundant=4, random_state=0)
    else:
        X, y = load(data)
        X = X.select_dtypes("number").dropna(axis=1).to_numpy(float)
    classifies = len(np.unique(y)) == 2
    y = LabelEncoder().fit_transform(y) if classifies else np.asarray((y - y.mean()) / y.std())
    model = MODELS[name][not classifies]
    scoring = "neg_brier_score" if hasattr(model, "predict_proba") else "roc_auc"
    n_rows = min(n_rows, int(0.85 * len(y)))
    parts = train_test_split(X, y, train_size=n_rows, stratify=y if classifies else None, random_state=seed)
    return model, scoring if classifies else "neg_mean_squared_error", parts


def cpu_seconds(call, *arguments, **options):
    start = time.process_time()
    value = call(*arguments, **options)
    return time.process_time() - start, value


def timed_search(model, X, y, *strategy, **options):
    # Kernels are compiled or loaded here, and not on the clock.
    searchfs.search(
        model,
        X[:2_000, :24],
        y[:2_000],
        "sfs",
        cv=2,
        **options | {"max_features": None, "n_features": 1, "race": True},
    )
    return cpu_seconds(searchfs.search, model, X, y, *strategy, cv=5, **options)


def held_out_loss(result, scoring, X, X_new, y, y_new):
    return -get_scorer(scoring)(result.refit(X, y), X_new, y_new)


def speed(jobs, n_sampled=6):
    header("Job", "Data", "Peer", "`race=True`", "Ratio")
    for job in jobs or SPEED:
        name, data, n_rows, strategy, options = SPEED[job]
        model, scoring, (X, _, y, _) = task(name, data, n_rows)
        ours, result = timed_search(model, X, y, strategy, scoring=scoring, race=True, **options)
        places = ((np.arange(n_sampled) + 0.5) * result.n_evals / n_sampled).astype(int)
        sample = [[int(label[1:]) for label in kept] for kept in result.history["features"].iloc[places]]
        each = [cpu_seconds(cross_val_score, model, X[:, kept], y, scoring=scoring)[0] for kept in sample]
        peer = np.mean(each) * result.n_evals
        row(
            f"{name}, `{strategy}`, {options}",
            f"{data} {X.shape}",
            f"{peer:.0f} s",
            f"{ours:.2f} s",
            f"{peer / ours:.0f}x",
        )


def choices(jobs):
    header("Model", "Searches", "CV loss, raced / not", "Held-out loss, raced / not")
    for name in jobs or CHOICES:
        ratios = []
        for data, seed in ((data, seed) for data in CHOICE_DATA for seed in CHOICE_SEEDS):
            model, scoring, parts = task(name, data, 600 if data != "ionosphere" else 245, seed)
            if model is not None:
                ratios.append(
                    np.divide(*(_losses(model, scoring, parts, seed, race) for race in (True, False)))
                )
        errors = np.std(ratios, axis=0, ddof=1) / np.sqrt(len(ratios))
        row(name, len(ratios), *map("{:.3f} ± {:.3f}".format, np.mean(ratios, axis=0), errors))


def _losses(model, scoring, parts, seed, race):
    """Counted from a perfect score."""
    X, _, y, _ = parts
    # The SVM engine stands in for refitting in the search that is not raced, which would else take too long.
    options = REFIT if race and isinstance(model, Pipeline) else {}
    result = searchfs.search(
        model, X, y, "sfs", n_features=5, scoring=scoring, race=race, random_state=seed, **options
    )
    return (scoring == "roc_auc") + np.array([result.loss, held_out_loss(result, scoring, *parts)])


def default(jobs):
    header(
        "Model",
        "Data",
        "Search",
        "In plain CVs",
        "Evaluations",
        "Front",
        "Chosen",
        "Held-out loss",
        "All columns",
    )
    for job in jobs or DEFAULT:
        name, data, n_rows = (DEFAULT | LONG)[job]
        model, scoring, parts = task(name, data, n_rows)
        X, X_new, y, y_new = parts
        ours, result = timed_search(model, X, y)
        # One of five folds, scaled.
        cut = int(0.8 * len(y))
        plain = (
            5 * cpu_seconds(cross_val_score, model, X, y, cv=[(np.arange(cut), np.arange(cut, len(y)))])[0]
        )
        losses = (
            held_out_loss(result, scoring, *parts),
            -get_scorer(scoring)(clone(model).fit(X, y), X_new, y_new),
        )
        row(
            job,
            f"{data} {X.shape}",
            f"{ours:.1f} s",
            f"{ours / plain:.1f}",
            result.n_evals,
            len(result.front),
            len(result.columns),
            *map("{:.4f}".format, losses),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {table.__name__: table for table in (speed, choices, default)}
    with threadpool_limits(1):
        for table in [name for name in sys.argv[1:] if name in tables] or tables:
            tables[table]([name for name in sys.argv[1:] if name not in tables])
            print()
