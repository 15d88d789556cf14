"""What prices, rules and tuning cost beside the plain search, and how close tuning comes to brute force.

python benchmarks/options.py [rules | tuning | optimum]
"""

import sys
import warnings
from functools import partial

import numpy as np
from common import header, load, row, seconds
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ParameterGrid
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import searchfs
from searchfs.constraints import AtLeast, AtMost, Requires

# The model, its grid of ten and its data.
JOBS = {
    "ridge": (Ridge(), {"alpha": np.logspace(-2, 2.5, 10)}, "communities_crime"),
    "logistic": (
        make_pipeline(StandardScaler(), LogisticRegression()),
        {"logisticregression__C": np.logspace(-2.5, 2, 10)},
        "ionosphere",
    ),
    "kNN": (
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        {"kneighborsclassifier__n_neighbors": range(1, 20, 2)},
        "sonar",
    ),
}
SEARCHES = {
    "sfs": {"max_features": 10},
    "sbs": {},
    "nsga2": {},
    "annealing": {},
    "auto": {"max_evals": 1_000},
    "exhaustive": {"max_features": 2},
}


def table(name):
    X, y = load(name)
    return X.dropna(axis=1), y


def some_rules(X):
    names, prices = list(X), np.random.default_rng(0).integers(1, 100, X.shape[1]) / 10
    rules = [Requires(names[3], names[4]), AtMost(2, names[5:12]), AtLeast(1, names[10:20])]
    return {
        "prices": dict(zip(names, prices, strict=True)),
        "max_price": prices.sum() / 3,
        "constraints": rules,
    }


def slowdowns(more):
    header("Model", *SEARCHES)
    for name, (model, grid, data) in JOBS.items():
        X, y = table(data)
        ratios = []
        for strategy, options in SEARCHES.items():
            search = partial(searchfs.search, model, X, y, strategy, **options)
            calls = [partial(search, **extra) for extra in ({}, more(X, grid))]
            # The first call of each loads its kernels.
            plain, other = (call() and seconds(call, 3, 0.4)[0] for call in calls)
            ratios.append(f"{other / plain:.1f}")
        row(name, *ratios)


def optimum():
    """On 12 random columns at a time, where every subset can be scored under every setting."""
    header("Model", "Strategy", "Mean excess of the best loss", "Largest", "Mean over all sizes")
    for name, (model, grid, data) in JOBS.items():
        whole, y = table(data)
        excess = {"exhaustive": [], "auto": []}
        for seed in range(3):
            X = whole.sample(12, axis=1, random_state=seed)
            search = partial(searchfs.search, X=X, y=y, select="best")
            every = [
                search(clone(model).set_params(**one), strategy="exhaustive") for one in ParameterGrid(grid)
            ]
            lowest = every[0].history.assign(loss=np.min([one.history["loss"] for one in every], axis=0))
            lowest = lowest.groupby("n_features")["loss"].min()
            for strategy, found in excess.items():
                result = search(model, strategy=strategy, tune=grid)
                by_size = result.by_size.set_index("n_features")["loss"]
                found.append((result.loss / lowest.min() - 1, (by_size / lowest).mean() - 1))
        for strategy, found in excess.items():
            best, sizes = np.transpose(found)
            row(name, strategy, *(f"{value:.2%}" for value in (best.mean(), best.max(), sizes.mean())))


TABLES = {
    "rules": partial(slowdowns, lambda X, grid: some_rules(X)),
    "tuning": partial(slowdowns, lambda X, grid: {"tune": grid}),
    "optimum": optimum,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in sys.argv[1:] or TABLES:
            TABLES[name]()
