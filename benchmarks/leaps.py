"""Best subsets of each size for least squares, beside R's leaps (Debian: r-cran-leaps), timed inside R."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import header, load, row, seconds
from sklearn.linear_model import LinearRegression

import searchfs

SCRIPT = """
table <- as.matrix(read.csv(commandArgs(TRUE)[1]))
X <- table[, -1]; y <- table[, 1]; times <- c()
while (length(times) < 20 && sum(times) < 2) {
  start <- Sys.time()
  capture.output(found <- summary(leaps::regsubsets(X, y, nvmax = ncol(X), really.big = TRUE)))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times), "\\n")
for (size in seq_len(nrow(found$which))) cat(names(which(found$which[size, ]))[-1], "\\n")
"""


def leaps(X, y):
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "leaps.R"), Path(folder, "data.csv")
        script.write_text(SCRIPT)
        names = ",".join(["y", *(f"x{column}" for column in range(X.shape[1]))])
        np.savetxt(data, np.column_stack([y, X]), delimiter=",", header=names, comments="")
        lines = subprocess.run(["Rscript", script, data], capture_output=True, text=True, check=True).stdout
    elapsed, *subsets = lines.splitlines()
    return float(elapsed), [set(subset.split()) for subset in subsets]


def compare(name, n_columns, with_leaps=True):
    X, y = load(name)
    X, y = X.select_dtypes("number").dropna(axis=1).to_numpy(float)[:, :n_columns], y.to_numpy(float)

    def search():
        return searchfs.search(LinearRegression(), X, y, "exhaustive", evaluator=searchfs.InSample()).by_size

    def loss(subset):
        columns = X[:, [int(feature[1:]) for feature in subset]]
        return np.mean((y - LinearRegression().fit(columns, y).predict(columns)) ** 2)

    search()
    ours, by_size = seconds(search, repeats=20)
    if not with_leaps:
        row(name, n_columns, "", f"{ours:.4f} s", "", "")
        return
    (theirs, subsets), verdicts = leaps(X, y), []
    for features, lowest, subset in zip(by_size["features"], by_size["loss"], subsets, strict=False):
        other = loss(subset)
        verdict = (
            "tied"
            if np.isclose(lowest, other, rtol=1e-9, atol=0)
            else "better"
            if lowest < other
            else "worse"
        )
        verdicts.append("same" if set(features) == subset else verdict)
    counts = ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts))
    row(name, n_columns, f"{theirs:.4f} s", f"{ours:.4f} s", f"{theirs / ours:.1f}x", counts)


if __name__ == "__main__":
    header("Data", "Columns", "leaps", "searchfs", "Speed-up", "Our subsets, by size")
    compare("ames", 20)
    compare("ames", 28)
    compare("communities_crime", 28)
    compare("communities_crime", 35)
    compare("communities_crime", 40, with_leaps=False)
