"""Every way in, on synthetic tables that nothing was tuned to, one thread.

python benchmarks/doors.py interfaces small|large [MODEL]
python benchmarks/doors.py cold
"""

import io
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
import polars as pl
from common import header, row, seconds
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import searchfs

SHAPES = {"small": (300, 25), "large": (12_000, 40)}
MODELS = {
    "linear": Ridge(),
    "logistic": LogisticRegression(),
    "knn": KNeighborsClassifier(),
    "naive_bayes": GaussianNB(),
    "lda": LinearDiscriminantAnalysis(),
    "trees": RandomForestClassifier(10, max_depth=6),
    "refit": Lasso(0.01, warm_start=True),
}
BUDGET = 300


def table(size):
    return make_classification(*SHAPES[size], n_informative=9, n_redundant=3, random_state=11)


def drawn(plot):
    figure = Figure()
    plot(ax=figure.subplots())
    figure.savefig(io.BytesIO())


def interfaces(size, name="linear"):
    array, y = table(size)
    model, options = MODELS[name], {"max_evals": BUDGET}

    def search(X, **changes):
        return searchfs.search(model, X, y, "sfs", **options | changes)

    def journaled(X, n_runs):
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(n_runs):
                search(X, journal=Path(folder) / "run.db")

    doors = {
        "`search`": lambda X, result: search(X),
        "`SubsetSearch.fit`": lambda X, result: searchfs.SubsetSearch(model, "sfs", **options).fit(X, y),
        "`Holdout`": lambda X, result: search(X, evaluator=searchfs.Holdout()),
        "`InSample`": lambda X, result: search(X, evaluator=searchfs.InSample("bic")),
        "`screen`, `warm_start`": lambda X, result: search(X, screen="correlated", warm_start="f_test"),
        "`journal`": lambda X, result: journaled(X, 1),
        "`journal`, then resumed": lambda X, result: journaled(X, 2),
        "`assess`": lambda X, result: searchfs.assess(model, X, y, "sfs", **options),
        "`compare`, 10 runs": lambda X, result: searchfs.compare(model, X, y, ["sfs", "nsga2"], BUDGET),
        "`transform`": lambda X, result: result.transform(X),
        "`refit`": lambda X, result: result.refit(X, y),
        "`history`": lambda X, result: result.select("best").history,
        "`repr`": lambda X, result: repr(result),
        "`plot`, drawn": lambda X, result: drawn(result.plot),
        "`plot_features`, drawn": lambda X, result: drawn(result.plot_features),
    }
    containers = {"array": array, "pandas": pd.DataFrame(array), "polars": pl.DataFrame(array)}
    header("Milliseconds", *containers)
    results = [(X, search(X)) for X in containers.values()]
    for label, door in doors.items():
        row(label, *(f"{1e3 * seconds(lambda: door(*given), patience=1)[0]:,.1f}" for given in results))  # noqa: B023


def cold():
    """A first search in a new process, with an empty compile cache and then with a full one."""
    header("Engine", "First ever", "In each later process")
    for name in MODELS:
        with tempfile.TemporaryDirectory() as cache:
            command, environment = (
                [sys.executable, __file__, "first", name],
                os.environ | {"NUMBA_CACHE_DIR": cache},
            )
            row(
                name,
                *(subprocess.check_output(command, env=environment, text=True).strip() for _ in range(2)),
            )


def first(name):
    X, y = table("small")
    print(f"{seconds(lambda: searchfs.search(MODELS[name], X, y, 'sfs', n_features=2), repeats=1)[0]:.1f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        {job.__name__: job for job in (interfaces, cold, first)}[sys.argv[1]](*sys.argv[2:])
