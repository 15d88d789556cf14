"""The problem that a screen solves: the search's own folds, with fewer rows and a smooth loss."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline

from searchfs._evaluation.per_fold import Unsupported
from searchfs._evaluation.problem import Problem
from searchfs._metrics import batched
from searchfs._metrics.losses import PROBABILITY, Metric
from searchfs._pipelines.offsets import offset_key
from searchfs._utils.arrays import Ints

MOST_FOLDS, MOST_CLASSES = 5, 20
# In each fold, and in all of them together.
MOST_TRAINING_ROWS, MOST_SCORED_ROWS, FEWEST_SCORED_ROWS = 8_000, 20_000, 40
BRIER_SCORE = Metric("brier_score", 1, None, responses=(PROBABILITY,), form=batched.brier_score)


def linear_model(problem: Problem) -> Any:
    """Penalised only so that copies and separable classes have a solution. This solver needs no scaling."""
    return Ridge(1e-3) if problem.classes is None else LogisticRegression(C=10, solver="newton-cg")


def can_screen(problem: Problem) -> bool:
    """Not with an unusual metric or an offset, for which least squares may favour the wrong columns."""
    classes, folds = problem.classes, problem.folds[:MOST_FOLDS]
    has_target = is_regressor(problem.estimator) if classes is None else len(classes) <= MOST_CLASSES
    if not has_target or np.ndim(problem.y) != 1 or problem.metric.form is None or problem.table.is_sparse:
        return False
    if problem.params and offset_key(problem.estimator, problem.given_params.at(folds[0][0])):
        return False
    return sum(len(test) for _, test in folds) >= FEWEST_SCORED_ROWS


def screening_problem(problem: Problem, steps: list[Any]) -> Problem:
    """Of a linear model behind ``steps``. A row is trained on or scored only where the search's folds say."""
    folds, rng = problem.folds[:MOST_FOLDS], np.random.default_rng(problem.seed)
    sampled = [
        (
            _sample(problem, train, MOST_TRAINING_ROWS, rng),
            _sample(problem, test, MOST_SCORED_ROWS // len(folds), rng),
        )
        for train, test in folds
    ]
    if problem.weights is not None and not all(
        problem.weights[rows].any() for fold in sampled for rows in fold
    ):
        raise Unsupported("a sample of the rows has no weight")
    model = linear_model(problem)
    return replace(
        problem,
        estimator=make_pipeline(*steps, model) if steps else model,
        metric=problem.metric if problem.classes is None else BRIER_SCORE,
        folds=sampled,
        params=None,
        make=None,
        sklearn_config=problem.sklearn_config | {"enable_metadata_routing": False},
    )


def _sample(problem: Problem, rows: Ints, count: int, rng: np.random.Generator) -> Ints:
    """With classes, the commonest give way first, since a rare one has no rows to spare."""
    if len(rows) <= count:
        return rows
    rows = rng.permutation(rows)
    if problem.classes is not None:
        labels = np.searchsorted(problem.classes, np.asarray(problem.y_at(rows)))
        order = np.argsort(labels, kind="stable")
        ranks = np.arange(len(rows)) - np.searchsorted(labels[order], labels[order])
        rows = rows[order[np.argsort(ranks, kind="stable")]]
    return np.sort(rows[:count])
