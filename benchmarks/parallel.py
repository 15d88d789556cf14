"""What n_jobs, a Dask cluster and the journal gain and cost. Name parts to run only those."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import joblib
from common import header, load, row, seconds
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import searchfs


def search(data, model, strategy="sfs", **options):
    return partial(searchfs.search, model, *load(data), strategy, progress=False, **options)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def one_against_two(cases, **timing):
    header("Search", "Engine", "n_jobs=1, s", "n_jobs=2, new workers, s", "n_jobs=2, kept workers, s")
    for name, call in cases.items():
        call(max_evals=2)
        one, expected = seconds(partial(call, n_jobs=1), **timing)
        # A change of environment gets new workers.
        os.environ["SEARCHFS_BENCHMARK"] = name
        new, _ = seconds(partial(call, n_jobs=2), repeats=1)
        kept, result = seconds(partial(call, n_jobs=2), **timing)
        assert result.history.equals(expected.history)
        row(name, result.engine, f"{one:.3g}", *(f"{two:.3g} ({one / two:.2f}x)" for two in (new, kept)))


def slow():
    call = search("spambase", scaled(SVC()), scoring="accuracy", max_evals=48, engine="refit")
    one_against_two({"SVC, spambase": call}, repeats=1)


def booster():
    """With n_jobs=1 LightGBM has both cores to itself."""
    call = search("madelon", LGBMClassifier(verbose=-1), max_evals=40, engine="refit")
    one_against_two({"LightGBM, madelon": call}, repeats=1)


def fast():
    cases = {
        f"BernoulliNB, sonar, {strategy}, {n_evals} evaluations": search(
            "sonar", BernoulliNB(binarize=0.2), strategy, max_evals=n_evals
        )
        for strategy, n_evals in [("sfs", 20), ("sfs", 200), ("sfs", 600), ("annealing", 300)]
    }
    one_against_two(cases, patience=1.5)


def engines():
    cases = {
        "Ridge, madelon": search("madelon", Ridge(), max_features=20),
        "Logistic, spambase": search("spambase", scaled(LogisticRegression()), max_features=20),
        "kNN, madelon": search("madelon", scaled(KNeighborsClassifier()), max_evals=300),
        "kNN, sonar": search("sonar", scaled(KNeighborsClassifier()), max_features=10),
        "kNN, sonar, annealing": search("sonar", scaled(KNeighborsClassifier()), "annealing", max_evals=300),
        "Forest, sonar": search("sonar", RandomForestClassifier(), max_features=2),
    }
    one_against_two(cases, patience=0.5)


def journal():
    cases = {
        "BayesianRidge, refitted": search("spambase", BayesianRidge(), max_evals=200),
        "Logistic engine": search("spambase", scaled(LogisticRegression()), max_features=5),
        "Linear engine": search("madelon", Ridge(), max_features=20),
        "minimize(sum)": partial(searchfs.minimize, sum, 15, "exhaustive", progress=False),
    }
    header("Search", "Evaluations", "No journal, s", "Writing, s", "Replaying, s", "File, kB")
    for name, call in cases.items():
        plain, result = seconds(call, repeats=2)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.db")
            times = [seconds(partial(call, journal=path), repeats=1)[0] for _ in range(2)]
            row(name, result.n_evals, *(f"{one:.3g}" for one in (plain, *times)), path.stat().st_size // 1000)


def cluster():
    """The CPU time of the process that holds the search, Dask's client and its scheduler."""
    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=8, dashboard_address=None, **options) as workers,
        Client(workers),
        joblib.parallel_config(backend="dask"),
    ):
        header("Fit, ms", "Fits", "Workers busy, of 16", "Coordinator, ms a fit", "Workers it can feed")
        searchfs.minimize(sum, 6, "exhaustive", progress=False)
        for pause, n_fits in [(0.2, 240), (0.02, 2_000), (0.002, 10_000)]:

            def sleep(subset, pause=pause):
                time.sleep(pause)
                return len(subset)

            call = partial(searchfs.minimize, sleep, 20, "exhaustive", max_evals=n_fits, progress=False)
            before = time.process_time()
            elapsed, _ = seconds(call, repeats=1)
            cost = (time.process_time() - before) / n_fits
            row(
                pause * 1000,
                n_fits,
                f"{pause * n_fits / elapsed:.1f}",
                f"{cost * 1000:.2f}",
                int(pause / cost),
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (slow, booster, fast, engines, journal, cluster)}
    for name in sys.argv[1:] or parts:
        parts[name]()
        print()
