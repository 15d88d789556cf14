"""The default strategy against the literature's, under its protocol: 5-NN, 70/30, 10,000 proposals.

python benchmarks/rivals.py [plain | warm] [SEEDS]

With "warm", every strategy gets the F-test's ranking, which the default takes anyway.
"""

import sys
import warnings

from common import load
from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import minmax_scale

import searchfs
from searchfs.stop import MaxEvals

MOST_ROWS = 300
STRATEGIES = ["auto", "daea", "sparse_ea", "pso"]


def tables():
    for name in ("sonar", "ionosphere", "madelon", "prostate_ge"):
        yield name, *load(name)
    yield "breast_cancer", *load_breast_cancer(return_X_y=True, as_frame=True)
    for name in ("communities_crime", "chicago", "ames"):
        X, y = load(name)
        yield name, X, y > y.median()


def problems():
    for name, X, y in tables():
        X = X.select_dtypes("number").dropna(axis=1).sample(min(len(X), MOST_ROWS), random_state=0)
        yield name, (KNeighborsClassifier(), minmax_scale(X), y[X.index].to_numpy())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table, seeds = [*sys.argv[1:], *["plain", "7"][len(sys.argv) - 1 :]]
    bench = searchfs.benchmark(
        dict(problems()), STRATEGIES, MaxEvals(10_000, repeats=True), int(seeds), 0.3, reference=(1, 1),
        scoring="accuracy", warm_start="f_test" if table == "warm" else None, select="best",
    )  # fmt: skip
    for measure in ("hypervolume", "test_hypervolume", "seconds"):
        print(
            bench.summary(measure).to_string(), bench.tests_by(measure)[:5].to_string(), sep="\n", end="\n\n"
        )
