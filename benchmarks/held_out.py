"""How the chosen features do on new rows, beside other ways to select. Nothing here depends on the clock.

python benchmarks/held_out.py [--half tuning|confirming] [--pairs] [--cache FOLDER]

Each figure is a geometric mean over the pairs of model and data, with five splits each. The cache has a
JSON file for each method. Any other file there is shown too, so a renamed one compares versions.
"""

import argparse
import json
import warnings
from itertools import combinations
from pathlib import Path

import held_out_cases as cases
import numpy as np
from common import header, row

import searchfs

N_SPLITS = 5
# A pair whose splits share nothing would make the geometric mean 0.
LEAST_OVERLAP = 0.01


def default_search(model, X, y, seed):
    return searchfs.search(model, X, y, random_state=seed).columns


METHODS = {
    "All columns": cases.all_columns,
    "F-test": cases.f_test,
    "L1": cases.l1,
    "RFECV": cases.rfecv,
    "searchfs": default_search,
}


def label(pair):
    return "{}, {}, {} rows".format(*pair)


def run(method, pair, seed):
    model, X, y, X_test, y_test = cases.split(pair, seed)
    columns = list(map(int, method(model, X, y, seed)))
    return {"columns": columns, "loss": cases.held_out_loss(columns, model, X, y, X_test, y_test)}


def summary(runs):
    """The mean held-out loss, number of features, and Jaccard overlap between two splits."""
    subsets = [set(one["columns"]) for one in runs]
    overlap = np.mean([len(a & b) / len(a | b) for a, b in combinations(subsets, 2)])
    return (
        np.mean([one["loss"] for one in runs]),
        np.mean(list(map(len, subsets))),
        max(overlap, LEAST_OVERLAP),
    )


def measure(pairs, cache):
    saved = (
        {path.stem: json.loads(path.read_text()) for path in sorted(cache.glob("*.json"))} if cache else {}
    )
    for name, method in METHODS.items():
        runs = saved.setdefault(name, {})
        for pair in pairs:
            if label(pair) not in runs:
                runs[label(pair)] = [run(method, pair, seed) for seed in range(N_SPLITS)]
                if cache:
                    (cache / f"{name}.json").write_text(json.dumps(runs))
    return {name: [summary(runs[label(pair)]) for pair in pairs] for name, runs in saved.items()}


if __name__ == "__main__":
    halves = {"tuning": cases.TUNING, "confirming": cases.CONFIRMING}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=halves, help="by default both")
    parser.add_argument("--pairs", action="store_true", help="also print each pair")
    parser.add_argument("--cache", type=Path, help="a folder that keeps finished runs")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    # The F-test warns of constant columns, and the lasso of slow convergence.
    warnings.simplefilter("ignore")
    pairs = halves.get(arguments.half, cases.TUNING + cases.CONFIRMING)
    results = measure(pairs, arguments.cache)

    header(f"{len(pairs)} pairs", "Held-out loss, as a share of a constant's", "Features", "Overlap")
    for name, figures in results.items():
        loss, size, overlap = np.exp(np.log(figures).mean(axis=0))
        row(name, f"{loss:.3f}", f"{size:.1f}", f"{overlap:.2f}")
    if arguments.pairs:
        print()
        header("Loss (features)", *results)
        for pair, *figures in zip(pairs, *results.values(), strict=True):
            row(label(pair), *(f"{loss:.3f} ({size:.0f})" for loss, size, _ in figures))
