"""The filter and embedded methods against their peers, and on tall and wide tables.

    python benchmarks/warm_starts.py peers|tall|wide [METHOD ...]

Both sides run under the same thread limits, in one process. A peer too slow to wait for is timed on the
first few columns and scaled up, which is marked with ~. Peak memory is the whole process's, table included.
"""

import multiprocessing
import resource
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import header, load, row, seconds
from sklearn import ensemble, feature_selection, inspection, linear_model, svm
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import KBinsDiscretizer, scale
from sklearn.tree import DecisionTreeClassifier

from searchfs import list_warm_starts, rank

SHAPES = {"tall": (100_000, 100), "wide": (200, 20_000)}
TASKS = {
    "chi2": ["classification"],
    "fisher": ["classification"],
    "l1_logistic": ["classification"],
    "lasso": ["regression"],
}
TASKS |= {
    screen: ["regression"]
    for screen in ("constant", "quasi_constant", "variance", "duplicates", "correlated", "spec")
}
TREES = {"n_estimators": 20}


def peers(y):
    """For each method: our options, the peer's name, its call, and the share of the work that it does."""
    import fast_select
    from boruta import BorutaPy
    from feature_engine import selection

    def fit(model, prepare=lambda X: X):
        return lambda X: model.fit(prepare(X), y)

    def binned(X):
        return KBinsDiscretizer(10, encode="ordinal").fit_transform(X).astype(int)

    def distances(X):
        import dcor  # takes half a minute

        columns = X.to_numpy(float).T
        return [dcor.distance_correlation(x, y.to_numpy(float), method="mergesort") for x in columns]

    def shuffle(X):
        X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
        model = linear_model.RidgeClassifier().fit(X_train, y_train)
        return inspection.permutation_importance(model, X_test, y_test, n_repeats=1)

    forest = ensemble.RandomForestClassifier(max_depth=7)
    tree = DecisionTreeClassifier(max_depth=3)
    ridge = {"estimator": linear_model.RidgeClassifier()}
    engine, fast, learn = "feature-engine", "fast-select", "scikit-learn"
    return {
        "constant": ({}, engine, fit(selection.DropConstantFeatures()), 1),
        "quasi_constant": ({}, engine, fit(selection.DropConstantFeatures(tol=0.99)), 1),
        "variance": ({}, learn, fit(feature_selection.VarianceThreshold()), 1),
        "duplicates": ({}, engine, fit(selection.DropDuplicateFeatures()), 1),
        "correlated": ({}, engine, fit(selection.DropCorrelatedFeatures()), 1),
        "pearson": ({}, learn, lambda X: feature_selection.r_regression(X, y), 1),
        "f_test": ({}, learn, lambda X: feature_selection.f_classif(X, y), 1),
        "fisher": ({}, learn, lambda X: feature_selection.f_classif(X, y), 1),
        "chi2": ({}, fast, lambda X: fast_select.chi2(binned(X), y.to_numpy()), 1),
        "mutual_info": ({}, learn, lambda X: feature_selection.mutual_info_classif(X, y), 1),
        "distance_correlation": ({"task": "regression"}, "dcor", distances, 0.1),
        "single_feature": ({}, engine, fit(selection.SelectBySingleFeaturePerformance(tree, cv=5)), 0.05),
        "target_mean": ({}, engine, fit(selection.SelectByTargetMeanPerformance(bins=10, cv=5)), 0.02),
        "mrmr": ({"n_features": 20}, fast, fit(fast_select.mRMR(20, backend="cpu"), binned), 1),
        "cfs": ({}, fast, fit(fast_select.CFS(backend="cpu")), 1),
        "relieff": ({}, fast, fit(fast_select.ReliefF(n_neighbors=10, backend="cpu")), 1),
        "boruta": ({"max_iter": 3}, "Boruta", fit(BorutaPy(forest, 100, max_iter=4), np.asarray), 1),
        "permutation": (ridge | {"n_repeats": 1}, learn, shuffle, 1),
        "lasso": (
            {"task": "regression"},
            learn,
            lambda X: linear_model.lars_path(scale(X), scale(y), Gram="auto", method="lasso"),
            1,
        ),
        "l1_logistic": (
            {},
            learn,
            fit(linear_model.LogisticRegression(l1_ratio=1, solver="liblinear"), scale),
            1,
        ),
        "linear_svm": ({}, learn, fit(svm.LinearSVC(), scale), 1),
        "coefficients": ({}, learn, fit(linear_model.LogisticRegression(C=1e3), scale), 1),
        "forest": (TREES, learn, fit(ensemble.RandomForestClassifier(**TREES)), 1),
        "boosting": (
            TREES | {"max_features": 50},
            learn,
            fit(ensemble.GradientBoostingClassifier(**TREES, max_features=50)),
            1,
        ),
        "model": (ridge, learn, fit(linear_model.RidgeClassifier()), 1),
    }


def against_peers(methods):
    X, y = load("madelon")
    y = (y > 0).astype(int)
    header("madelon", "searchfs (s)", "peer", "peer (s)", "times faster")
    for method, (options, name, peer, share) in peers(y).items():
        if method in methods:
            rank(X.iloc[:, :20], y, method, **options)
            peer(X.iloc[:, : 20 if share == 1 else 2])
            part = X.iloc[:, : round(share * X.shape[1])]
            ours = seconds(lambda: rank(X, y, method, **options), 9, 0.5)[0]  # noqa: B023
            theirs = seconds(lambda: peer(part), 9, 0.5)[0] / share  # noqa: B023
            row(method, f"{ours:.4f}", name, f"{'~' * (share < 1)}{theirs:.4f}", f"{theirs / ours:.1f}")


def at_scale(method, task, shape):
    """Seconds, peak megabytes, and how many of three planted columns come in the first five."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, -3:].sum(axis=1) + rng.normal(0, 0.3, len(X))
    y = y > 0 if task == "classification" else y
    model = linear_model.RidgeClassifier() if task == "classification" else linear_model.Ridge()
    options = {"estimator": model} if method == "model" else {}
    rank(X[:50, :5], y[:50], method, **options)
    time, ranking = seconds(lambda: rank(X, y, method, **options), 1)
    found = len(set(ranking.index[:5]) & {f"x{shape[1] - back}" for back in (1, 2, 3)})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{time:.2f}", f"{peak:.0f}", found


def on_large_tables(methods, shape):
    header(f"{shape[0]:,} x {shape[1]:,}", "task", "seconds", "peak MB", "planted, of 3")
    for method in methods:
        for task in TASKS.get(method, ["classification", "regression"]):
            # A process each, since a peak never comes down.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
                row(method, task, *process.submit(at_scale, method, task, shape).result())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    part, *methods = sys.argv[1:] or ["peers"]
    if part == "peers":
        against_peers(methods or list_warm_starts())
    else:
        on_large_tables(methods or list_warm_starts(), SHAPES[part])
