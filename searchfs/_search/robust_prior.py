"""What the robust rule takes from the table itself: rankings as its prior, and redundant features."""

from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from searchfs._core.batch import Subset
from searchfs._core.space import Space
from searchfs._evaluation.column_scores import infer_task, score_columns
from searchfs._evaluation.problem import Problem
from searchfs._results.robust import Ranking
from searchfs._tables.table import Table, take_columns, take_rows
from searchfs._utils.arrays import Ints

# How much of the table is read, so that this stays quick beside any search.
MOST_ROWS, MOST_COLUMNS, MOST_OUTPUTS = 5_000, 600, 8
# Generous: the search's own loss has the last word on each significant feature.
FALSE_DISCOVERY_RATE = 0.5


def sample_rows(problem: Problem) -> Ints:
    """Rows that some fold trains on, with a weight above 0."""
    rows = problem.training_rows
    rows = rows if problem.weights is None else rows[problem.weights[rows] > 0]
    return np.sort(np.random.default_rng([problem.seed, 2]).permutation(rows)[:MOST_ROWS])


def rankings_for(problem: Problem, rows: Ints, space: Space) -> list[Ranking]:
    """The order of entry into the lasso, and the warm starts' ranking. Without warm starts there is none."""
    if space.relevance is None:
        return []
    suggested = Ranking(np.array(space.ranking))
    if problem.y is None or (targets := _as_numbers(problem, rows)) is None:
        return [suggested]
    leading = [column for feature in space.ranking[:MOST_COLUMNS] for column in space.members[feature]]
    columns = sorted([*space.fixed_columns, *leading])
    found = _scores("lasso", problem, rows, columns, targets)
    entries, p_values = np.zeros(problem.table.n_columns), np.ones(problem.table.n_columns)
    entries[columns], p_values[columns] = found["score"], found.get("p_value", 1)

    starts = np.cumsum([0, *map(len, space.members)])[:-1]
    members = [column for feature in space.members for column in feature]
    entries = np.maximum.reduceat(entries[members], starts)
    order = suggested.order[np.argsort(-entries[suggested.order], kind="stable")]
    # Benjamini and Hochberg's thresholds, up to the first that is missed.
    thresholds = FALSE_DISCOVERY_RATE * np.arange(1, len(order) + 1) / len(members)
    passes = np.minimum.reduceat(p_values[members], starts)[order] < thresholds
    return [Ranking(order, int(np.append(passes, False).argmin())), suggested]


def redundant_features(problem: Problem, rows: Ints, space: Space, subset: Subset) -> list[int]:
    """Those whose columns are all constant, or copies of an earlier or a fixed one."""
    columns = [*space.fixed_columns, *(column for feature in subset for column in space.members[feature])]
    varies, is_first = (_scores(name, problem, rows, columns)["keep"] for name in ("constant", "duplicates"))
    needed = set(compress(columns, varies & is_first))
    return [feature for feature in subset if needed.isdisjoint(space.members[feature])]


def _scores(method: str, problem: Problem, rows: Ints, columns: list[int], y: Any = None) -> pd.DataFrame:
    table = Table(take_columns(take_rows(problem.table.data, rows), columns))
    task = "unsupervised" if y is None else "regression"
    return score_columns(method, table, y, task=task, rng=np.random.default_rng(0))


def _as_numbers(problem: Problem, rows: Ints) -> Any:
    """The target as outputs for least squares, the commonest classes as indicators; None if it has none."""
    y = problem.y_at(rows)
    y = y[:, :MOST_OUTPUTS].toarray() if sparse.issparse(y) else np.asarray(y)
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.ndim == 1 and y.dtype.names is None and infer_task(y, problem.estimator) == "classification":
        codes = pd.factorize(y)[0]
        commonest = np.argsort(-np.bincount(codes), kind="stable")
        return codes[:, None] == commonest[: 1 if len(commonest) == 2 else MOST_OUTPUTS]
    if y.dtype.kind in "biuf" and np.isfinite(y).all():
        return y.reshape(len(y), -1)[:, :MOST_OUTPUTS]
    return None
