import numpy as np
import pytest
from datasets import load
from oracles import assert_engine_agrees
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs


@pytest.mark.parametrize("decimals", [0, 1, 9])
@pytest.mark.parametrize("width", [5, 22])
@pytest.mark.parametrize("scoring", ["accuracy", "neg_brier_score", "r2"])
def test_agrees(decimals, width, scoring):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, width)).round(decimals)
    y = X[:, 0] + rng.normal(size=200)
    model = KNeighborsRegressor() if scoring == "r2" else KNeighborsClassifier()
    assert_engine_agrees(
        make_pipeline(StandardScaler(), model), X, y if scoring == "r2" else y > 0, "knn", scoring
    )


def test_forward_selection_on_sonar_chooses_what_scikit_learn_does():
    X, y = load("sonar")
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    result = searchfs.search(model, X, y, "sfs", scoring="accuracy", cv=5, n_features=10)
    assert result.engine == "knn"
    assert np.flatnonzero(result.support).tolist() == [9, 10, 22, 26, 29, 32, 47, 51, 53, 57]
