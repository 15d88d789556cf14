"""Whole calls beside the faster of scikit-learn's and mlxtend's selectors, one thread each.

python benchmarks/speed.py [--patience SECONDS] [JOB ...]

A peer that would outlast the patience is scaled up from `cross_val_score` on a sample of the subsets.
"""

import argparse
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
from common import header, load, row, seconds
from lightgbm import LGBMClassifier, LGBMRegressor
from mlxtend.feature_selection import ExhaustiveFeatureSelector
from mlxtend.feature_selection import SequentialFeatureSelector as Mlxtend
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, LabelEncoder, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR, LinearSVC
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier, XGBRegressor

import searchfs

MSE = "neg_mean_squared_error"
SAMPLING_SECONDS = 4


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def table(name):
    if name == "5,000 x 20":
        X, y = make_classification(5_000, 20, n_informative=8, random_state=0)
        return pd.DataFrame(X).add_prefix("x"), y
    if name == "communities_crime, 3 outputs":
        X, y = table("communities_crime")
        return X.iloc[:, :-2], np.column_stack([y, X.iloc[:, -2:]])
    X, y = load(name)
    # LightGBM refuses a bracket in a name.
    X = X.rename(columns={"char_freq_[": "char_freq_bracket"})
    rows = slice(15_000 if name == "california_housing" else None)
    return X.dropna(axis=1)[rows], (y if y.dtype.kind in "if" else LabelEncoder().fit_transform(y))[rows]


def ours(model, X, y, strategy, **options):
    def call():
        return searchfs.search(model, X, y, strategy, cv=5, **options)

    # Kernels are compiled or loaded here, and not on the clock.
    searchfs.search(model, X, y, "sfs", n_features=1, max_evals=2, cv=2, scoring=options["scoring"])
    return seconds(call, patience=3)


def faster_peer(model, X, y, scoring, size, forward):
    """Both peers take one step, and the faster of them then does the whole job."""
    options, direction = {"scoring": scoring, "cv": 5}, "forward" if forward else "backward"

    def scikit_learn(size):
        SequentialFeatureSelector(model, n_features_to_select=size, direction=direction, **options).fit(X, y)

    def mlxtend(size):
        Mlxtend(model, size, forward=forward, **options).fit(X, y)

    first = 1 if forward else X.shape[1] - 1
    peer = min(scikit_learn, mlxtend, key=lambda peer: seconds(lambda: peer(first), repeats=1)[0])
    return seconds(lambda: peer(size), repeats=1)[0]


def sampled_loop(model, X, y, scoring, subsets):
    """The peers' own work without their overhead, scaled up from an even sample."""

    def loop(count):
        sample = [subsets[place] for place in ((np.arange(count) + 0.5) * len(subsets) / count).astype(int)]
        taken, _ = seconds(
            lambda: [cross_val_score(model, X[:, one], y, scoring=scoring) for one in sample], 1
        )
        return taken / count

    return loop(int(np.clip(SAMPLING_SECONDS / loop(1), 10, 100))) * len(subsets)


def report(job, peer_seconds, our_seconds, note):
    ratio = peer_seconds / our_seconds
    row(job, f"{peer_seconds:,.1f} s", f"{our_seconds:.3g} s", f"{ratio:,.{0 if ratio > 20 else 1}f}x", note)


def sequential(name, model, data, scoring, size, variants=({},), strategy="sfs"):
    X, y = table(data)
    arrays, peer_seconds = (np.asarray(X), np.asarray(y)), None
    for variant in variants:
        bound = {} if "max_features" in variant else {"n_features": size}
        our_seconds, result = ours(model, X, y, strategy, scoring=scoring, **bound, **variant)
        if peer_seconds is None:
            subsets = [X.columns.get_indexer(kept) for kept in result.history["features"]]
            peer_seconds, note = sampled_loop(model, *arrays, scoring, subsets), "scaled from a sample"
            if peer_seconds < ARGUMENTS.patience:
                note = f"a sample predicted {peer_seconds:.1f} s"
                peer_seconds = faster_peer(model, *arrays, scoring, size, strategy == "sfs")
        options = "".join(f", `{key}={value!r}`" for key, value in variant.items())
        report(
            f"`{strategy}` to {size} of {X.shape[1]}, {name}, {data}{options}",
            peer_seconds,
            our_seconds,
            note,
        )


def exhaustive():
    X, y = table("communities_crime")
    X = X.iloc[:, :25]
    peer = ExhaustiveFeatureSelector(Ridge(), 1, 9, scoring=MSE, cv=5, print_progress=False)
    each = seconds(lambda: peer.fit(X.to_numpy()[:, :9], y.to_numpy()), repeats=1)[0] / 511
    our_seconds, result = ours(Ridge(), X, y, "exhaustive", scoring=MSE)
    tracemalloc.start()
    searchfs.search(Ridge(), X, y, "exhaustive", cv=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    note = f"peer scaled from 511 subsets; we allocate {peak / 1e6:.0f} MB at most"
    report("`exhaustive`, 2^25 subsets, Ridge, communities_crime", each * result.n_evals, our_seconds, note)


def beside_a_loop(job, build, X, y, strategy, **options):
    """Against `cross_val_score` on an even sample of the subsets that the search scored."""
    our_seconds, result = ours(build(list(X)), X, y, strategy, scoring=MSE, **options)
    sample = result.history[:: result.n_evals // 100]

    def loss(kept):
        # Without text the loop gets arrays, on which scikit-learn is faster.
        data = (X[kept].to_numpy(), y.to_numpy()) if set(X.dtypes) == {np.dtype(float)} else (X[kept], y)
        return -cross_val_score(build(kept), *data, cv=5, scoring=MSE).mean()

    def loop():
        return [loss(kept) for kept in sample["features"]]

    loop_seconds, losses = seconds(loop, repeats=1)
    gap = np.abs(sample["loss"] / losses - 1).max()
    note = f"loop scaled from {len(sample)} subsets; losses within {gap:.0e}"
    report(job, loop_seconds * result.n_evals / len(sample), our_seconds, note)


def ames(**encoding):
    X, y = load("ames")

    def build(kept):
        numbers = [name for name in kept if X[name].dtype.kind in "if"]
        columns = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
            (
                OneHotEncoder(handle_unknown="ignore", **encoding),
                [name for name in kept if name not in numbers],
            ),
        )
        return make_pipeline(columns, Ridge())

    job = f"`sfs` to 10 of 79, {'dense' if encoding else 'sparse'} one-hot + Ridge, raw ames"
    beside_a_loop(job, build, X, y, "sfs", n_features=10)


def scorecard(name, step, X, y, size=8, n_sampled=16):
    """Against `cross_val_score` on a sample of subsets, since the peers cannot follow mixed columns."""
    model = make_pipeline(step, LogisticRegression())
    our_seconds, result = ours(model, X, y, "sfs", scoring="roc_auc", n_features=size)
    sample = result.history.iloc[((np.arange(n_sampled) + 0.5) * result.n_evals / n_sampled).astype(int)]
    tables = [
        X[kept].to_numpy() if X.select_dtypes(exclude="number").empty else X[kept]
        for kept in sample["features"]
    ]

    def loop():
        return [-cross_val_score(model, one, y, cv=result.folds, scoring="roc_auc").mean() for one in tables]

    loop_seconds, losses = seconds(loop, repeats=1)
    note = f"loop scaled from {n_sampled} subsets; losses within {np.abs(sample['loss'] - losses).max():.0e}"
    job = f"`sfs` to {size} of {X.shape[1]}, {name}"
    report(job, loop_seconds * result.n_evals / n_sampled, our_seconds, note)


def scorecards():
    scorecard("bins + logistic, spambase", KBinsDiscretizer(), *table("spambase"))
    X, y = load("ames")
    encoded = make_column_transformer(
        (
            TargetEncoder(cv=StratifiedKFold(shuffle=True, random_state=0)),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder=SimpleImputer(),
    )
    scorecard(
        "target encoding + logistic, ames above its median",
        make_pipeline(encoded, StandardScaler()),
        X,
        y > y.median(),
    )


def nsga2():
    job = "`nsga2`, 10,000 evaluations, Ridge, communities_crime"
    beside_a_loop(job, lambda kept: Ridge(), *table("communities_crime"), "nsga2", max_evals=10_000)


def and_front(size):
    return ({}, {"max_features": size})


LOGISTIC, KNN = scaled(LogisticRegression()), scaled(KNeighborsClassifier())
CALIBRATED = scaled(CalibratedClassifierCV(SVC(), ensemble=False))
L1_LOGISTIC = scaled(LogisticRegression(l1_ratio=1, solver="liblinear"))
MIXED_LOGISTIC = scaled(LogisticRegression(l1_ratio=0.5, solver="saga"))
FOREST = RandomForestClassifier(50, max_depth=4, random_state=0)
EXTRA_TREES = ExtraTreesRegressor(25, random_state=0)
QUIET = {"n_jobs": 1, "verbose": -1}
# name, model, data, scoring, size, and the variants of our call
FORWARD = {
    "sfs": ("Ridge", Ridge(), "communities_crime", MSE, 10, ({}, {"engine": "refit"})),
    "logistic": ("scaler + logistic", LOGISTIC, "spambase", "roc_auc", 10, and_front(10)),
    "unscaled": ("logistic, unscaled", LogisticRegression(), "spambase", "roc_auc", 6),
    "outputs": ("Ridge", Ridge(), "communities_crime, 3 outputs", MSE, 10),
    "ridge-classifier": ("RidgeClassifier", RidgeClassifier(), "spambase", "accuracy", 10),
    # The peers cannot take a first step with more components.
    "pls": ("PLS with one component", PLSRegression(1), "communities_crime", MSE, 10),
    "lasso": ("Lasso", Lasso(1e-4), "communities_crime", MSE, 10),
    "elastic-net": ("scaler + ElasticNet", scaled(ElasticNet(0.01)), "communities_crime", MSE, 10),
    "liblinear": ("scaler + L1 logistic", L1_LOGISTIC, "spambase", "roc_auc", 8),
    "saga": ("scaler + elastic-net logistic", MIXED_LOGISTIC, "spambase", "roc_auc", 3),
    "knn": ("scaler + kNN", KNN, "sonar", "accuracy", 10),
    "knn-large": ("scaler + kNN", KNN, "5,000 x 20", "accuracy", 8),
    "knn-ties": ("scaler + kNN", KNN, "spambase", "accuracy", 3),
    "bayes": ("GaussianNB", GaussianNB(), "spambase", "accuracy", 10),
    "lda": ("LDA", LinearDiscriminantAnalysis(), "spambase", "accuracy", 10),
    "forest": ("random forest", FOREST, "ionosphere", "neg_brier_score", 5, and_front(5)),
    "extra-trees": ("extra trees", EXTRA_TREES, "california_housing", MSE, 4, and_front(4)),
    "svc": ("scaler + SVC", scaled(SVC()), "sonar", "roc_auc", 5),
    "svc-large": ("scaler + SVC", scaled(SVC()), "spambase", "roc_auc", 5),
    "svr": ("scaler + SVR", scaled(SVR()), "sonar", MSE, 5),
    "svr-large": ("scaler + SVR", scaled(SVR()), "communities_crime", MSE, 5),
    "linear-svc": ("scaler + LinearSVC", scaled(LinearSVC()), "sonar", "roc_auc", 5),
    "linear-svc-large": ("scaler + LinearSVC", scaled(LinearSVC()), "spambase", "roc_auc", 10),
    "calibrated": ("scaler + calibrated SVC", CALIBRATED, "sonar", "neg_brier_score", 5),
    "lightgbm": ("LightGBM", LGBMClassifier(**QUIET), "spambase", "roc_auc", 5),
    "lightgbm-numbers": ("LightGBM", LGBMRegressor(**QUIET), "communities_crime", MSE, 5),
    "xgboost": ("XGBoost", XGBClassifier(n_jobs=1), "spambase", "roc_auc", 5),
    "xgboost-numbers": ("XGBoost", XGBRegressor(n_jobs=1), "communities_crime", MSE, 5),
    "hist": ("HistGradientBoosting", HistGradientBoostingClassifier(), "spambase", "roc_auc", 5),
    "gradient": ("GradientBoosting", GradientBoostingClassifier(), "spambase", "roc_auc", 5),
}
JOBS = {
    "sbs": partial(sequential, "Ridge", Ridge(), "communities_crime", MSE, 10, strategy="sbs"),
    "exhaustive": exhaustive,
    "nsga2": nsga2,
    "ames": ames,
    "scorecards": scorecards,
    "ames-dense": partial(ames, sparse_output=False),
} | {job: partial(sequential, *arguments) for job, arguments in FORWARD.items()}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser()
    parser.add_argument("--patience", type=float, default=20)
    parser.add_argument("jobs", nargs="*", default=JOBS)
    ARGUMENTS = parser.parse_args()
    header("Job", "Peer", "searchfs", "Ratio", "Note")
    with threadpool_limits(1):
        for name in ARGUMENTS.jobs:
            JOBS[name]()
