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
ALWAYS_AFFORDED, EXACT_SECONDS, ESTIMATING_SECONDS = 1_000, 10.0, 3.0
# Each chosen feature's substitutes cost a fit of the whole subset, so in a wider one only some get any.
ALL_REPLACED, FEWEST_REPLACED = 100, 20
# An engine's cost is that of a subset of this size.
TYPICAL_SIZE = 10
# How many of an estimating engine's best the real estimator scores.
N_TRUE_SUBSTITUTES, N_TRUE_ADDITIONS = 4, 100
# Those two counts, and the subsets afforded at any cost, where an estimating engine is slow.
SLOW_SECONDS, IF_SLOW = 0.01, (1, 20, 300)
# A group is compared with the other features through its first few columns.
MOST_COMPARED = 3


class Candidates:
    """Places in ``others``, the unchosen features. The counts never depend on the clock."""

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
        self.n_replaced = n_chosen
        if exhaustive:
            return
        self.n_replaced = max(ALL_REPLACED**2 // n_chosen, FEWEST_REPLACED)
        estimates = not (fastest.exact or fastest.nearly_exact)
        usual = N_TRUE_SUBSTITUTES, N_TRUE_ADDITIONS, ALWAYS_AFFORDED
        is_slow = estimates and (cost or 0) > SLOW_SECONDS
        self.n_true_substitutes, self.n_true_additions, always = IF_SLOW if is_slow else usual
        seconds = ESTIMATING_SECONDS if estimates else EXACT_SECONDS
        in_time = int(seconds / cost / max(n_chosen / TYPICAL_SIZE, 1)) if cost else 0
        afforded = max(always, in_time)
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
        """Mostly the features most like this one, and then those that did best as additions.

        The most alike come first, and so win the ties of a coarse metric.
        """
        tries_all = self._n_substitutes >= len(self._others)
        if len(self._others) < 2 or (tries_all and not self._problem.metric.is_stepwise):
            return np.arange(len(self._others))
        likeness = np.max(
            [self._f_test(*self._as_target(column)) for column in feature[:MOST_COMPARED]], axis=0
        )
        n_best = 0 if tries_all else self._n_substitutes // 4
        alike = np.argsort(-likeness, kind="stable")[: self._n_substitutes - n_best]
        return np.asarray(pd.unique(np.append(alike, np.argsort(added_losses, kind="stable")[:n_best])))

    def _as_target(self, column: int) -> tuple[Any, str]:
        table = self._problem.table
        alone = take_columns(table.data, [column])
        values = Table(alone.toarray() if table.is_sparse else alone).as_pandas.iloc[:, 0]
        if values.dtype.kind in "biuf":
            numbers = values.astype(np.float64).replace([np.inf, -np.inf], np.nan)
            return numbers.fillna(numbers.mean()).fillna(0).to_numpy(), "regression"
        text = values.astype(str)
        common = text.where(text.isin(text.value_counts().index[:MOST_CLASSES]))
        return pd.factorize(common)[0], "classification"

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
