"""The hypervolume counts from a metric's best value, which it never guesses."""

import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_squared_error

from searchfs import hypervolume, search

X, y = load_diabetes(return_X_y=True)


def front(scoring):
    return search(Ridge(0.01), X, y, "sfs", scoring=scoring, max_features=2, cv=2).front


def test_scorers_of_ones_own():
    expected = hypervolume(front("neg_mean_squared_error"), 10, 6000)
    negated = make_scorer(lambda y, predicted: -mean_squared_error(y, predicted))
    assert hypervolume(front(negated), 10, 6000) == pytest.approx(expected)
    unknown = front(lambda model, X, y: -mean_squared_error(y, model.predict(X)))
    for reference in (None, 6000, (1, 6000)):
        with pytest.raises(ValueError, match=r"perfect_loss=.*reference="):
            hypervolume(unknown, 10, reference)
    assert hypervolume(unknown, 10, 6000, perfect_loss=0) == pytest.approx(expected)


def test_test_losses_are_measured_against_the_test_rows_constant():
    tested = pd.DataFrame({"n_features": [1, 2], "loss": [1.0, 0.5], "test_loss": [3.0, 2.0]})
    tested.attrs = {"constant_loss": 2.0, "test_constant_loss": 4.0, "perfect_loss": 0.0}
    assert hypervolume(tested, 2) == 1 - (3 / 4 + 2 / 4) / 2
