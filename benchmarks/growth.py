"""Time and peak memory as rows, columns and evaluations grow. Name parts to run only those.

Each case has a process of its own. Its peak is the whole process's, with the table and the libraries.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from common import header, row
from sklearn.linear_model import Ridge

import searchfs

PARTS = {
    "rows": [(n_rows, 100, "sfs", {"n_features": 10}) for n_rows in (100_000, 1_000_000)],
    "frame": [(1_000_000, 100, "sfs", {"n_features": 10, "as_frame": True})],
    "columns": [
        (200, n_columns, strategy, options)
        for strategy, options in [("sfs", {"n_features": 10}), ("nsga2", {})]
        for n_columns in (2_000, 20_000)
    ],
    "evaluations": [(500, 100, "random", {"max_evals": n_evals}) for n_evals in (100_000, 1_000_000)],
    "generations": [(500, 100, "nsga2", {"max_evals": n_evals}) for n_evals in (100_000, 1_000_000)],
}


def table(n_rows, n_columns):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns))
    return X, X[:, :10].sum(axis=1) + rng.standard_normal(n_rows)


def measure(n_rows, n_columns, strategy, options):
    searchfs.search(Ridge(), *table(50, 20), strategy, max_evals=200, progress=False)
    X, y = table(n_rows, n_columns)
    megabytes, as_frame = X.nbytes / 1e6, options.pop("as_frame", False)
    marks = [(0, time.perf_counter())]

    def mark(run):
        if run.n_evals >= marks[-1][0] + 1_000:
            marks.append((run.n_evals, time.perf_counter()))

    X = pd.DataFrame(X, copy=False) if as_frame else X
    result = searchfs.search(Ridge(), X, y, strategy, callbacks=mark, progress=False, **options)
    elapsed = time.perf_counter() - marks[0][1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    counts, clock = np.transpose(marks)
    tenth = counts[-1] / 10
    costs = np.diff(np.interp(np.arange(11) * tenth, counts, clock)) / max(tenth, 1) * 1e6
    return (
        f"{n_rows:,} x {n_columns:,}{', pandas' * as_frame}", strategy, f"{result.n_evals:,}",
        f"{elapsed:.3g}", f"{megabytes:.0f}", f"{peak / 1e6:.0f}",
        f"{costs[0]:.0f}, {costs[-1]:.0f}" if len(marks) > 10 else "",
    )  # fmt: skip


if __name__ == "__main__":
    header(
        "Table", "Strategy", "Evaluations", "Seconds", "Table, MB", "Peak, MB", "First, last tenth, µs each"
    )
    for part in sys.argv[1:] or PARTS:
        for case in PARTS[part]:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                row(*process.submit(measure, *case).result())
