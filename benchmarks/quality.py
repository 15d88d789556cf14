"""How good a front each strategy finds for its evaluations. Nothing here depends on the clock.

python benchmarks/quality.py [fronts] [losses] [racing] [relieff] [--seeds 5] [--cache FOLDER]
"""

import argparse
import warnings
from functools import lru_cache

import numpy as np
from common import header, row
from joblib import Memory
from quality_cases import CASES, forward_selection, pymoo_nsga2, split
from sklearn.base import is_classifier

import searchfs
from searchfs.strategies import Auto

BUDGET, STEP = 2_000, 10
WITH_ENGINES = [case for case in CASES if case != "sonar NuSVC"]
FIRST_FIVE = WITH_ENGINES[:5]


def auto_as_if_refitted(run):
    """The proposals that `auto` makes for a model with no engine, with the losses still from the engine."""
    run.cost, run._loop.objective.has_stand_ins = None, True
    Auto()(run)


OPTIONS = {
    "pymoo NSGA-II": {"strategy": pymoo_nsga2},
    "forward selection": {"strategy": forward_selection},
    "no racing": {"strategy": auto_as_if_refitted, "warm_start": "f_test", "race": False},
    "racing": {"strategy": auto_as_if_refitted, "warm_start": "f_test", "race": True},
    "nsga2, relieff": {"strategy": "nsga2", "warm_start": "relieff"},
    "annealing, relieff": {"strategy": "annealing", "warm_start": "relieff"},
}
cached_split = lru_cache(maxsize=5)(split)


def measure(method, case, seed, budget):
    """One search: its hypervolume and fits after every STEP evaluations, and its best subset's two losses."""
    model, (X, y, X_test, y_test) = CASES[case], cached_split(case, seed)
    scoring = "accuracy" if is_classifier(model) else "neg_mean_squared_error"
    options = OPTIONS.get(method, {"strategy": method}) | {"select": "best"}
    result = searchfs.search(model, X, y, scoring=scoring, max_evals=budget, random_state=seed, **options)
    history = result.history
    complete = history[["n_features", "loss"]][history["status"].isin(["exact", "estimated"])]
    counts = np.arange(STEP, budget + 1, STEP).clip(max=len(history))
    fits = np.isfinite(result.record.history.fold_losses).sum(axis=1).cumsum()
    predictions = result.refit(X, y).predict(X_test)
    if is_classifier(model):
        loss, test_loss = 1 + result.loss, np.mean(predictions != y_test)
        constant = 1 - y.value_counts(normalize=True).max()
    else:
        loss, test_loss, constant = result.loss, np.mean((predictions - y_test) ** 2), y.var(ddof=0)
    return {
        "curve": [searchfs.hypervolume(complete.loc[: count - 1], X.shape[1]) for count in counts],
        "fits": fits[counts - 1],
        "loss": loss / constant,
        "test_loss": test_loss / constant,
    }


def runs(method, case, field, budget=BUDGET):
    return np.array([measure(method, case, seed, budget)[field] for seed in range(arguments.seeds)])


def spread(values):
    return f"{values.mean():.3f} ± {values.std(ddof=1) / np.sqrt(len(values)):.3f}"


def reached(curve, target):
    """The first place at which the curve has the target's height, or None."""
    return next(iter(np.flatnonzero(curve >= target)), None)


def geometric_mean(values):
    return np.exp(np.mean(np.log(values)))


def fronts():
    methods = ["pymoo NSGA-II", "forward selection", "nsga2", "auto"]
    header("Hypervolume", *methods, "auto at 500", "auto reaches pymoo at")
    needed = []
    for case in WITH_ENGINES:
        curves = [runs(method, case, "curve") for method in methods]
        place = reached(curves[-1].mean(axis=0), curves[0][:, -1].mean())
        needed.append(BUDGET if place is None else STEP * (place + 1))
        ends = [spread(curve[:, -1]) for curve in curves]
        row(
            case,
            *ends,
            f"{curves[-1][:, 500 // STEP - 1].mean():.3f}",
            "never" if place is None else needed[-1],
        )
    print(f"\nGeometric mean: {geometric_mean(needed):.0f}; first five: {geometric_mean(needed[:5]):.0f}\n")
    header("Held-out loss", *methods)
    losses = np.array([[runs(method, case, "test_loss") for method in methods] for case in WITH_ENGINES])
    for case, of_case in zip(WITH_ENGINES, losses, strict=True):
        row(case, *map(spread, of_case))
    row("mean", *map(spread, losses.mean(axis=0)))


def losses():
    methods = ["random", "onemax", "annealing", "optuna"]
    header("Best loss at 300", *methods)
    for case in FIRST_FIVE:
        row(case, *(spread(runs(method, case, "loss", 300)) for method in methods))


def racing():
    header("At 500", "Hypervolume", "with racing", "Fits saved", "Fits saved for an equal front")
    savings = []
    for case in [*FIRST_FIVE, "ames", "sonar NuSVC"]:
        plain, fits = (runs("no racing", case, field, 500).mean(axis=0) for field in ("curve", "fits"))
        raced, raced_fits = (runs("racing", case, field, 1_100).mean(axis=0) for field in ("curve", "fits"))
        # Both are timed to the highest level that both reach.
        level, place = min(plain[-1], raced[-1]), len(plain) - 1
        savings.append(fits[reached(plain, level)] / raced_fits[reached(raced, level)])
        row(
            case,
            f"{plain[-1]:.3f}",
            f"{raced[place]:.3f}",
            f"{fits[-1] / raced_fits[place]:.1f}x",
            f"{savings[-1]:.1f}x",
        )
    print(f"\nGeometric mean for an equal front: {geometric_mean(savings):.1f}x")


def relieff():
    header("madelon, best loss at 300", "no warm start", "relieff")
    for name in ("nsga2", "annealing"):
        row(name, *(spread(runs(method, "madelon", "loss", 300)) for method in (name, f"{name}, relieff")))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (fronts, losses, racing, relieff)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--cache", help="a folder that keeps finished searches; empty it when a strategy changes"
    )
    arguments = parser.parse_args()
    measure = lru_cache(None)(Memory(arguments.cache, verbose=0).cache(measure))
    # Error rates tie often, and LDA fails on constant pixels; the searches say so.
    warnings.simplefilter("ignore")
    for name in arguments.tables or tables:
        tables[name]()
        print()
