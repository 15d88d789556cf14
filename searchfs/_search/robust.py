"""The robust rule during a search: scoring the subsets that it needs, and its choice."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from searchfs._core.archive import Archive
from searchfs._core.batch import Batch, Subset
from searchfs._core.run import Run
from searchfs._core.space import WIDEST_START, Space
from searchfs._evaluation.left_out import scored_rows
from searchfs._evaluation.problem import Problem
from searchfs._results.record import Setup
from searchfs._results.robust import NEGLIGIBLE, RobustRule
from searchfs._search.robust_prior import rankings_for, redundant_features, sample_rows

# The top of the ranking is scored at sizes in this ratio, and then at these around the size that is chosen.
SIZE_RATIO, NEARBY = 1.25, (0.9, 0.96, 1.04, 1.1)
USUAL_WIDEST = 40
# Five standard errors. A pipeline may treat two copies of a column differently, and so need both.
BEYOND_CHANCE = 25


def count_held_out(problem: Problem) -> float:
    """The distinct rows that are scored, as Kish's effective number; 0 if they are also fitted on."""
    is_scored = np.zeros(problem.table.n_rows, bool)
    train, test = problem.folds[0]
    is_scored[test] = True
    if is_scored[train].any():
        return 0.0
    is_scored[scored_rows(problem.folds)] = True
    if problem.weights is None:
        return float(is_scored.sum())
    weights = problem.weights[is_scored] / problem.weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


class RobustChoice:
    def __init__(self, problem: Problem, setup: Setup, space: Space, archive: Archive) -> None:
        self._problem, self._space, self._archive = problem, space, archive
        self._sample = sample_rows(problem)
        rankings = rankings_for(problem, self._sample, space)
        self._rule = RobustRule(setup, space, archive.history, rankings)
        self._ranking = rankings[0] if rankings else None
        self._examined: set[int] = set()
        # For a row, that of the same subset without constants, copies and features of no weight.
        self._as_used: dict[int, int] = {}

    def row(self) -> int | None:
        """The choice among all that has been scored, estimates included."""
        history, rows = self._archive.history, np.arange(self._archive.n_rows)
        rows = rows[np.isfinite(self._archive.losses(rows)) & history.feasible[rows]]
        if not len(rows):
            return None
        losses = history.losses[rows]
        misfits = self._rule.misfits_of_means(losses, history.fold_losses[rows[losses.argmin()]])
        row = self._rule.choose(rows, misfits)
        while row in self._as_used:
            row = self._as_used[row]
        return row

    def score_finalists(self, run: Run) -> None:
        """The top of the ranking at many sizes; then what is near the choice, until that stays the same."""
        if self._ranking and not self._examined:
            low, significant = max(self._space.min_size, 1), self._ranking.n_significant
            high = min(max(SIZE_RATIO * significant, low + USUAL_WIDEST), self._space.max_size)
            count = min(np.log(max(high / low, 1)) / np.log(SIZE_RATIO) + 1, run.evals_left / 3)
            self._score_tops(run, [significant, *np.geomspace(low, max(high, low), int(count))])
        while (row := self.row()) is not None and row not in self._examined:
            size = len(self._archive.subset(row))
            self._score_tops(run, [size - 1, size, size + 1, *np.multiply(size, NEARBY)])
            if self.row() == row:
                self._examined.add(row)
                self._score_parts(run, row)

    def _score_tops(self, run: Run, sizes: Iterable[float]) -> None:
        if self._ranking:
            order, space = self._ranking.order, self._space
            allowed = [size for size in map(round, sizes) if max(space.min_size, 1) <= size <= space.max_size]
            merits = 1 - np.argsort(order) / len(order)
            tops = [tuple(sorted(order[:size].tolist())) for size in dict.fromkeys(allowed)]
            self._score(run, [space.repair(top, run.rng, merits) for top in tops])

    def _score_parts(self, run: Run, row: int) -> None:
        """Score a subset without the features that seem to change nothing."""
        archive, subset = self._archive, self._archive.subset(row)
        may_be_sparse = True
        if len(subset) <= min(WIDEST_START, run.evals_left):
            parts = self._score(run, self._space.removals(subset))
            losses = np.array([archive.fold_losses(one) for one in (subset, *parts)])
            misfits = self._rule.misfits(losses)
            same = compress(parts, np.abs(misfits[1:] - misfits[0]) < NEGLIGIBLE)
            idle = [feature for part in same for feature in set(subset).difference(part)]
            # Twins are each idle, but not together.
            self._score(run, [_without(subset, idle[:count]) for count in range(len(idle), 1, -1)])
            may_be_sparse = bool(np.isclose(losses[1:], losses[0], rtol=1e-6, atol=0).any())
        unused = redundant_features(self._problem, self._sample, self._space, subset)
        if may_be_sparse and subset and not (unused or run.stop_reason):
            weights = run.model_importances(subset)
            unused = [] if weights is None else list(compress(subset, weights == 0))
        if unused and self._score(run, [used := _without(subset, unused)]):
            before, after = self._rule.misfits(np.array(list(map(archive.fold_losses, (subset, used)))))
            if after - before < BEYOND_CHANCE:
                self._as_used[row] = archive.row(used)

    def _score(self, run: Run, subsets: Sequence[Subset]) -> list[Subset]:
        """Score the feasible ones, and return those that did not fail."""
        feasible = list(compress(subsets, self._space.feasible(Batch(list(subsets)))))
        archive = self._archive
        if new := [one for one in feasible if one not in archive or np.isnan(archive.fold_losses(one)).any()]:
            run.evaluate(new)
        return [one for one in feasible if np.isfinite(archive.loss(one))]


def _without(subset: Subset, features: Iterable[int]) -> Subset:
    return tuple(sorted(set(subset).difference(features)))
