"""Every strategy with every engine: how many times faster than `cross_val_score` on the same subsets.

python benchmarks/floor.py [MODEL ...] [STRATEGY ...] [MAX_EVALS]

Times are CPU seconds of the whole call, on one thread. `rfe` and `ranked` score one subset a size, so their
time ends with their last evaluation, before confirming. A cell under its goal is marked with `!`.
"""

import sys
import warnings
from time import process_time

import numpy as np
from common import header, load, row
from lightgbm import LGBMClassifier
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.linear_model import BayesianRidge, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import searchfs


def scaled(model):
    return make_pipeline(StandardScaler(), model)


# model, data, max_evals
MODELS = {
    "ridge": (Ridge(), "communities_crime", 2_000),
    "collinear": (LinearRegression(), "ames", 2_000),
    "lasso": (Lasso(1e-4), "communities_crime", 1_000),
    "logistic": (scaled(LogisticRegression()), "spambase", 300),
    "knn": (scaled(KNeighborsClassifier()), "sonar", 1_000),
    "knn-counts": (scaled(KNeighborsClassifier()), "spambase", 150),
    "bayes": (GaussianNB(), "spambase", 1_000),
    "lda": (LinearDiscriminantAnalysis(), "spambase", 1_000),
    "svm": (scaled(SVC()), "sonar", 500),
    "forest": (RandomForestClassifier(30, random_state=0), "ionosphere", 150),
    "boosting": (LGBMClassifier(n_jobs=1, verbose=-1), "sonar", 200),
    "no-engine": (BayesianRidge(), "ames", 100),
}
# These take minutes, and run only when named.
SLOW_MODELS = {
    "svm-tall": (scaled(SVC()), "spambase", 150),
    "extra-trees": (ExtraTreesRegressor(25, random_state=0), "ames", 150),
    "boosting-tall": (LGBMClassifier(n_jobs=1, verbose=-1), "spambase", 150),
}
STRATEGIES = [
    "auto", "sfs", "sbs", "sffs", "sbfs", "exhaustive", "annealing", "onemax", "nsga2", "random", "optuna",
    "rfe", "ranked",
]  # fmt: skip
ONE_A_SIZE = ("rfe", "ranked")
OPTUNA_BUDGET, N_SAMPLED = 300, 8
# A longer fit dwarfs the cost of calling `cross_val_score`, so one fold may stand for all.
LONG_FIT = 0.008


def table(name):
    X, y = load(name)
    X = X.select_dtypes("number").dropna(axis=1).to_numpy(float)
    return X, y.to_numpy() if y.dtype.kind in "if" else y.factorize()[0]


def our_seconds(model, X, y, strategy, **options):
    """The fastest of a few calls, if they are short."""
    times, marks = [], []
    while len(times) < 3 and sum(times) < 0.3:
        start = process_time()
        result = searchfs.search(
            model, X, y, strategy, callbacks=[lambda run: marks.append(process_time())], **options
        )
        times.append((marks[-1] if strategy in ONE_A_SIZE else process_time()) - start)
    return min(times), result


def peer_seconds(model, X, y, result, scoring):
    """Scaled from an even sample of the subsets that were scored, in order of size."""
    subsets = sorted(result.history["features"], key=len)
    folds, times = list(result.folds), []
    for place in range(N_SAMPLED):
        part = X[:, [int(name[1:]) for name in subsets[int((place + 0.5) * len(subsets) / N_SAMPLED)]]]
        cv = [folds[place % len(folds)]] if times and times[-1] > LONG_FIT else folds
        start = process_time()
        cross_val_score(model, part, y, cv=cv, scoring=scoring)
        times.append((process_time() - start) / len(cv))
    return np.mean(times) * len(folds) * result.n_evals


def cells(name, strategies, max_evals):
    model, data, budget = (MODELS | SLOW_MODELS)[name]
    X, y = table(data)
    scoring = "neg_mean_squared_error"
    if is_classifier(model):
        scoring = "neg_brier_score" if hasattr(model, "predict_proba") else "roc_auc"
    # Kernels are compiled or loaded here, and not on the clock.
    searchfs.search(model, X, y, strategies, scoring=scoring, max_evals=2 * len(strategies))
    for strategy in strategies:
        n_evals = max_evals or (min(budget, OPTUNA_BUDGET) if strategy == "optuna" else budget)
        ours, result = our_seconds(model, X, y, strategy, scoring=scoring, max_evals=n_evals)
        ratio = peer_seconds(model, X, y, result, scoring) / ours
        goal = 1 if result.engine == "refit" else 3 if strategy in ("rfe", "optuna") else 10
        yield f"{ratio:,.{0 if ratio > 20 else 1}f}{' !' if ratio < goal else ''}"


def main(words):
    names = [word for word in words if word in MODELS | SLOW_MODELS]
    max_evals = next((int(word) for word in words if word.isdigit()), None)
    strategies = [word for word in words if word not in names and not word.isdigit()] or STRATEGIES
    header("Model", "Data", *(f"`{strategy}`" for strategy in strategies))
    for name in names or MODELS:
        row(name, (MODELS | SLOW_MODELS)[name][1], *cells(name, strategies, max_evals))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main(sys.argv[1:])
