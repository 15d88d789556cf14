"""Data and clocks for the benchmarks. SEARCHFS_DATA names the folder of data sets."""

import os
import time
from pathlib import Path

import pandas as pd


def load(name):
    table = pd.read_csv(Path(os.environ["SEARCHFS_DATA"]) / f"{name}.csv.gz")
    return table.drop(columns="target"), table["target"]


def seconds(call, repeats=5, patience=2.0):
    """The fastest of a few calls, and the last one's value. Repeating ends after `patience` seconds."""
    times = []
    while len(times) < repeats and sum(times) < patience:
        start = time.perf_counter()
        value = call()
        times.append(time.perf_counter() - start)
    return min(times), value


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))
