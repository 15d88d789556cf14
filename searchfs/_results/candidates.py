"""Which unchosen features ``explain`` tries, where it cannot afford every one beside every chosen one."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor

from searchfs._core.batch import Subset
from searchfs._core.objective import Objective
from searchfs._core.space import Space
from searchfs._evaluation.column_scores import MOST_CLASSES, infer_task, score_columns
from searchfs._evaluation.problem import Problem
from searchfs._tables.table import Table, take_columns
from searchfs._utils.arrays import Floats, Ints

# So many subsets are scored at any cost, and more if an engine's rough count says it takes these seconds.
ALWAYS_AFFORDED, ENGINE_SECONDS = 1_000, 10.0
# An engine's cost is that of a subset of this size.
TYPICAL_SIZE = 10
# How many of an estimating engine's best the real estimator scores.
N_TRUE_SUBSTITUTES, N_TRUE_ADDITIONS, N_TRUE_ADDITIONS_IF_SLOW, SLOW_SECONDS = 4, 100, 50, 0.01
# A group is compared with the other features through its first few columns.
MOST_COMPARED = 3


class Candidates:
    """Sorted places in ``others``, the unchosen features. The counts never depend on the clock."""

    def __init__(
        self,
        problem: Problem,
        space: Space,
        others: list[Subset],
        n_chosen: int,
        fastest: Objective,
        exhaustive: bool,
    ) -> None:
        self._problem, self._space, self._others = problem, space, others
        n_others, cost = len(others), fastest.cost
        self._n_additions = self._n_substitutes = self.n_true_additions = self.n_true_substitutes = n_others
        if exhaustive:
            return
        self.n_true_substitutes = N_TRUE_SUBSTITUTES
        self.n_true_additions = N_TRUE_ADDITIONS_IF_SLOW if (cost or 0) > SLOW_SECONDS else N_TRUE_ADDITIONS
        in_time = int(ENGINE_SECONDS / cost / max(n_chosen / TYPICAL_SIZE, 1)) if cost else 0
        afforded = max(ALWAYS_AFFORDED, in_time)
        self._n_additions = min(n_others, afforded // 2)
        self._n_substitutes = max((afforded - self._n_additions) // n_chosen, N_TRUE_SUBSTITUTES)

    def additions(self) -> Ints:
        """The features most related to the target; without one, the first of the search's own ranking."""
        problem, space = self._problem, self._space
        if self._n_additions >= len(self._others):
            return np.arange(len(self._others))
        is_supervised = is_classifier(problem.estimator) or is_regressor(problem.estimator)
        if is_supervised and np.asarray(problem.y).dtype.names is None:
            order = np.argsort(
                -self._f_test(problem.y, infer_task(problem.y, problem.estimator)), kind="stable"
            )
        else:
            rank_of = {space.members[feature]: rank for rank, feature in enumerate(space.ranking)}
            order = np.argsort([rank_of[feature] for feature in self._others])
        return np.sort(order[: self._n_additions])

    def substitutes(self, feature: Subset, added_losses: Floats) -> Ints:
        """Mostly the features most like this one, and then those that did best as additions."""
        if self._n_substitutes >= len(self._others):
            return np.arange(len(self._others))
        likeness = np.max(
            [self._f_test(*self._as_target(column)) for column in feature[:MOST_COMPARED]], axis=0
        )
        n_best = self._n_substitutes // 4
        alike = np.argsort(-likeness, kind="stable")[: self._n_substitutes - n_best]
        return np.union1d(alike, np.argsort(added_losses, kind="stable")[:n_best])

    def _as_target(self, column: int) -> tuple[Any, str]:
        table = self._problem.table
        alone = take_columns(table.data, [column])
        values = Table(alone.toarray() if table.is_sparse else alone).as_pandas.iloc[:, 0]
        if values.dtype.kind in "biuf":
            numbers = values.astype(np.float64).replace([np.inf, -np.inf], np.nan)
            return numbers.fillna(numbers.mean()).fillna(0).to_numpy(), "regression"
        text = values.astype(str)
        return pd.factorize(text.where(text.isin(text.value_counts().index[:MOST_CLASSES])))[
            0
        ], "classification"

    def _f_test(self, target: Any, task: str) -> Floats:
        """Each unchosen feature's highest score among its columns."""
        rng = np.random.default_rng(self._problem.seed)
        scores = score_columns("f_test", self._problem.table, target, task=task, rng=rng)["score"].to_numpy()
        columns, starts = self._layout
        highest: Floats = np.maximum.reduceat(scores[columns], starts)
        return highest

    @cached_property
    def _layout(self) -> tuple[Ints, Ints]:
        return np.concatenate(self._others), np.cumsum([0, *map(len, self._others[:-1])])
