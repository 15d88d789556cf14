"""What scikit-learn itself says, to hold our results against."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

import searchfs
from searchfs._engines.accelerated import EngineLayer


def plain_loss(estimator, X, y, columns, folds, scoring, weights=None):
    """Minus the mean score of a plain clone, fit and score."""
    X = X.iloc[:, list(columns)] if isinstance(X, pd.DataFrame) else np.asarray(X)[:, list(columns)]
    rows, y = getattr(X, "iloc", X), np.asarray(y)
    name, model = estimator.steps[-1] if isinstance(estimator, Pipeline) else (None, estimator)
    key = f"{name}__sample_weight" if name else "sample_weight"
    scores = []
    for train, test in folds:
        weighs = weights is not None and has_fit_parameter(model, "sample_weight")
        fitted = clone(estimator).fit(rows[train], y[train], **({key: weights[train]} if weighs else {}))
        extra = {} if weights is None else {"sample_weight": weights[test]}
        scores.append(check_scoring(fitted, scoring)(fitted, rows[test], y[test], **extra))
    return -np.mean(scores)


def assert_true_losses(result, X, y, scoring, weights=None, rows=None, rtol=1e-6):
    """Every loss in `rows` (by default `by_size`) is the real estimator's. X holds plain numbers."""
    rows = result.by_size if rows is None else rows
    labels = list(getattr(X, "columns", [f"x{column}" for column in range(X.shape[1])]))
    subsets = [[labels.index(name) for name in features] for features in rows["features"]]
    expected = [plain_loss(result.estimator, X, y, one, result.folds, scoring, weights) for one in subsets]
    np.testing.assert_allclose(rows["loss"], expected, rtol=rtol, atol=1e-12)


def probe(run):
    """A strategy with each kind of batch: unrelated subsets, additions and removals."""
    subsets = [run.space.sample(run.rng) for _ in range(8)]
    run.evaluate(subsets)
    run.additions(subsets[0])
    run.removals(range(run.space.n_features))


@contextmanager
def cells_refitted():
    """A list that gets the number of subsets x folds that an engine leaves to refitting, for each piece."""
    counts, fill_rest = [], EngineLayer._fill_rest

    def spy(layer, piece, folds, block, start):
        if not isinstance(layer.inner, EngineLayer):
            counts.append(int(np.isnan(block).sum()))
        return fill_rest(layer, piece, folds, block, start)

    with mock.patch.object(EngineLayer, "_fill_rest", spy):
        yield counts


def assert_engine_agrees(estimator, X, y, engine, scoring, weights=None, rtol=1e-6, share=0.9, **options):
    """The engine itself answers at least this `share` of a probe, and every loss is the real estimator's."""
    with cells_refitted() as counts:
        result = searchfs.search(
            estimator, X, y, probe, scoring=scoring, sample_weight=weights, **{"cv": 3} | options
        )
    assert result.engine == engine, result
    answered = 1 - sum(counts) / (len(result.history) * len(result.folds))
    assert answered >= share, f"The engine answered {answered:.0%} of the probe, and refitting the rest."
    assert_true_losses(result, X, y, scoring, weights, result.history, rtol)
    return result
