"""The real data sets, found through SEARCHFS_DATA. Tests that need them skip without it."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris


def load(name):
    if "SEARCHFS_DATA" not in os.environ:
        pytest.skip("SEARCHFS_DATA is not set")
    table = pd.read_csv(Path(os.environ["SEARCHFS_DATA"]) / f"{name}.csv.gz")
    return table.drop(columns="target"), table["target"]


def california():
    X, y = load("california_housing")
    return X[:15_000], y[:15_000]


def iris():
    X, y = load_iris(return_X_y=True)
    rows = np.random.RandomState(1234).permutation(150)[:100]
    return X[rows], y[rows]
