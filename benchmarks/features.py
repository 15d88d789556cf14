"""What each further option and method costs through search, SubsetSearch and assess, and as the table grows.

python benchmarks/features.py [small | large | growth] [feature ...]

Times are CPU seconds. Each table of `growth` has a process of its own, whose peak includes the libraries.
"""

import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from common import header, load, row
from growth import table
from options import some_rules
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

import searchfs

SEARCH = {"strategy": "sfs", "max_features": 8, "progress": False}
USUAL = (5_000, 100)


def options_for(X):
    """What each feature adds to the plain search."""
    rules, first = some_rules(X), X.columns[0]
    return {
        "plain": {},
        "robust": {"select": "robust"},
        "prices": {"prices": rules["prices"]},
        "max_price": {"prices": rules["prices"], "max_price": 30},
        "constraints": {"constraints": rules["constraints"]},
        "rule as a function": {"constraints": [lambda chosen: first not in chosen]},
        "tune": {"tune": {"alpha": np.logspace(-2, 2.5, 10)}},
        "report": {"report": ["r2", "neg_mean_absolute_error"]},
        "stability": {"warm_start": "stability"},
        # It has no engine, so a budget stands in for the whole walk.
        "estimator as a function": {"estimator": lambda labels: Ridge(), "max_evals": 20},
        "engine='refit'": {"engine": "refit", "max_evals": 20},
    }


def calls(X, y):
    """By feature, a call for each door that it has."""

    def doors(options):
        options = {"estimator": Ridge()} | SEARCH | options
        return [
            lambda: searchfs.search(X=X, y=y, **options),
            lambda: searchfs.SubsetSearch(**options).fit(X, y),
            lambda: searchfs.assess(X=X, y=y, **options),
        ]

    result = searchfs.search(Ridge(), X, y, **SEARCH)
    problems = {"table": (Ridge(), X, y)}
    return {name: doors(options) for name, options in options_for(X).items()} | {
        "explain": [lambda: result.explain(X, y)],
        "benchmark": [
            lambda: searchfs.benchmark(
                problems, ["sfs", "random"], max_evals=200, max_features=8, progress=False
            )
        ],
    }


def cpu_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def real(X, y, wanted):
    header(f"{len(X):,} x {X.shape[1]:,}", "search", "SubsetSearch", "assess")
    for name, doors in calls(X, y).items():
        if not wanted or name in wanted:
            # The first call loads what the feature needs.
            doors[0]()
            row(name, *(f"{cpu_seconds(door):.2f}" for door in doors), *[""] * (3 - len(doors)))


def small():
    X = load("attrition")[0]
    X = X.select_dtypes("number").join(pd.get_dummies(X["JobRole"], dtype=float))[:300]
    return X.drop(columns="MonthlyIncome"), X["MonthlyIncome"]


def large():
    X, y = load("chicago")
    lags = [X.drop(columns="date").shift(lag).add_suffix(f" -{lag}") for lag in range(6)]
    return pd.concat([X[["date"]], *lags], axis=1)[6:], y[6:]


def measure(shape, wanted):
    """The peak can only rise, so a feature's own shows where it does."""
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    X, y = table(*shape)
    header("{:,} x {:,}".format(*shape), "search", "Peak so far, MB")
    for name, (call, *_) in calls(pd.DataFrame(X, copy=False).add_prefix("x"), y).items():
        if not wanted or name in wanted:
            seconds, peak = cpu_seconds(call), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            row(name, f"{seconds:.2f}", f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f}")


def growth(wanted):
    n_rows, n_columns = USUAL
    for shape in (USUAL, (10 * n_rows, n_columns), (n_rows, 10 * n_columns)):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(measure, shape, wanted).result()


PARTS = {
    "small": lambda wanted: real(*small(), wanted),
    "large": lambda wanted: real(*large(), wanted),
    "growth": growth,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for part in sys.argv[1:2] or PARTS:
            PARTS[part](sys.argv[2:])
