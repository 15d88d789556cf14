"""A fitted model's own importances, for the columns that went in."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from searchfs._metrics.fold_scorer import FoldScorer
from searchfs._pipelines.columnwise import column_mixer, origins, split_pipeline
from searchfs._tables.table import Table
from searchfs._utils.arrays import Floats


def model_importances(fitted: Any, labels: Sequence[Hashable]) -> Floats | None:
    """``feature_importances_`` or the size of ``coef_``, with one value for each input column.

    Over a column's one-hot outputs, importances add up and weights are averaged. Returns None if the
    model has neither, or a step before it mixes columns.
    """
    steps, model = split_pipeline(fitted)
    values = getattr(model, "feature_importances_", None)
    if values is None and (weights := getattr(model, "coef_", None)) is not None:
        values = np.linalg.norm(
            np.atleast_2d(weights.toarray() if sparse.issparse(weights) else weights), axis=0
        )
    if values is None or any(column_mixer(step) is not None for step in steps):
        return None
    sources = np.arange(len(labels))
    for step in steps:
        sources = origins(step, sources)
    if not hasattr(model, "feature_importances_"):
        values = values / np.bincount(sources)[sources]
    return np.bincount(sources, values, len(labels)).astype(np.float64)


def shuffled_importances(fitted: Any, X: Any, scorer: FoldScorer, seed: int) -> Floats:
    """The loss with each column shuffled in turn, less the loss with none."""
    table, intact = Table(X), scorer.of_model(fitted, X)
    order = np.random.default_rng(seed).permutation(table.n_rows)
    losses = [
        scorer.of_model(fitted, table.with_column_at_rows(column, order)) for column in range(table.n_columns)
    ]
    return np.array([loss - intact for loss in losses])
