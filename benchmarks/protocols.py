"""Whole calls under the protocols of papers, one thread.

python benchmarks/protocols.py [leave_one_out | in_sample]
"""

import sys
from functools import partial

import numpy as np
from common import header, load, row, seconds
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneOut
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import searchfs


def complete(name):
    X, y = load(name)
    return X.select_dtypes("number").dropna(axis=1), y


def leave_one_out_cases():
    """Name, model, table and the number of features to choose."""
    crime, sonar, knn = complete("communities_crime"), complete("sonar"), KNeighborsClassifier()
    yield "Ridge, communities_crime", Ridge(), (crime[0][:200], crime[1][:200]), 10
    yield "Ridge, communities_crime", Ridge(), crime, 10
    yield "Least squares, communities_crime", LinearRegression(), crime, 10
    yield "Scaled ridge, communities_crime", make_pipeline(StandardScaler(), Ridge()), crime, 10
    yield "Ridge, california_housing", Ridge(), complete("california_housing"), 5
    yield "Ridge, synthetic", Ridge(), make_regression(20_000, 50, noise=50, random_state=0), 10
    yield "kNN, sonar", knn, sonar, 10
    yield "Scaled kNN, sonar", make_pipeline(StandardScaler(), knn), sonar, 10
    yield "kNN, synthetic", knn, make_classification(2_000, 20, n_informative=6, random_state=0), 5
    yield "kNN, synthetic", knn, make_classification(20_000, 8, n_informative=4, random_state=0), 3


def leave_one_out():
    header("`sfs`", "Table", "Features", "Five folds", "Leave-one-out", "Ratio")
    for name, model, (X, y), count in leave_one_out_cases():
        search = partial(searchfs.search, model, X, y, "sfs", n_features=count)
        search(cv=LeaveOneOut(), n_features=1)
        five, each = (seconds(partial(search, cv=cv), patience=1)[0] for cv in (None, LeaveOneOut()))
        shape = "{:,} x {:,}".format(*X.shape)
        row(name, shape, count, f"{five:.3f} s", f"{each:.3f} s", f"{each / five:.1f}")


def in_sample(count=20):
    from abess.linear import LinearRegression as Abess

    X, y = make_regression(500, 5_000, n_informative=count, noise=20, random_state=0)

    def forward():
        options = {"n_features": count, "evaluator": searchfs.InSample()}
        return list(searchfs.search(LinearRegression(), X, y, "sfs", **options).columns)

    selectors = {
        "searchfs `sfs`": forward,
        "abess, that size alone": lambda: np.flatnonzero(Abess(support_size=[count]).fit(X, y).coef_),
        "abess, every size": lambda: np.flatnonzero(Abess(support_size=range(count + 1)).fit(X, y).coef_),
    }
    header(f"{count} of 5,000 columns on 500 rows", "Time", "Training error")
    for name, select in selectors.items():
        taken, columns = seconds(select, patience=10)
        residuals = y - LinearRegression().fit(X[:, columns], y).predict(X[:, columns])
        row(name, f"{taken:.3f} s", f"{np.mean(residuals**2):.1f}")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (leave_one_out, in_sample)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or jobs:
            jobs[name]()
