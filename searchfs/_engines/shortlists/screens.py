"""The screens of one problem, as objectives. Each is built when a race first asks for it."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.objective import Failures, Filling, Layer, Objective
from searchfs._engines import build_engines, engine_for
from searchfs._engines.accelerated import Accelerated
from searchfs._engines.base import Engine
from searchfs._engines.boosting.engine import Boosting
from searchfs._engines.shortlists.boosted import CoarseBooster, ResidualBooster, ShuffledBooster
from searchfs._engines.shortlists.sample import (
    FEWEST_SCORED_ROWS,
    MOST_FOLDS,
    can_screen,
    linear_model,
    screening_problem,
)
from searchfs._engines.shortlists.smooth import KernelRidge
from searchfs._evaluation.per_fold import PerFold, Unsupported
from searchfs._evaluation.prepared import PreparedFold, prepare
from searchfs._evaluation.problem import Problem
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Floats


class _Unscored(Objective):
    """Behind a screen nothing is refitted: what it cannot judge stays NaN."""

    def __init__(self, n_folds: int) -> None:
        self.n_folds, self.failures = n_folds, Failures()

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        yield len(batch)


class Screen(Accelerated):
    def __init__(self, engines: Sequence[Engine], n_threads: int) -> None:
        super().__init__(_Unscored(len(engines)), PerFold(engines.__getitem__, len(engines)), n_threads)

    def total_cost(self, batch: Batch) -> float:
        return self.seconds(batch) * len(batch) * self.n_folds


class Blend(Layer):
    """The mean loss of two screens."""

    def __init__(self, first: Objective, second: Objective) -> None:
        super().__init__(first)
        self._parts = first, second

    def total_cost(self, batch: Batch) -> float:
        return sum(part.total_cost(batch) for part in self._parts)

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        blocks = np.full((2, *losses.shape), np.nan)
        for part, block in zip(self._parts, blocks, strict=True):
            with closing(part.fill(batch, folds, block)) as filling:
                yield from (0 for _ in filling)
        losses[:] = blocks.mean(axis=0)
        yield len(batch)


def _blend(first: Objective | None, second: Objective | None) -> Objective | None:
    return Blend(first, second) if first and second else first


class Screens:
    """A screen that does not apply is None."""

    def __init__(self, problem: Problem, own_engines: Sequence[Engine], n_threads: int) -> None:
        self._problem, self._own_engines, self._n_threads = problem, own_engines, n_threads

    @cached_property
    def coarse_copy(self) -> Objective | None:
        """Of the search's own boosting engines, which know its objective and its metric."""
        copies = [one.coarse() for one in self._own_engines[:MOST_FOLDS] if isinstance(one, Boosting)]
        is_enough = sum(one.fold.n_test for one in copies) >= FEWEST_SCORED_ROWS
        return Screen(copies, self._n_threads) if is_enough else None

    @cached_property
    def linear(self) -> Objective | None:
        engines = self._engines(engine_for(linear_model(self._problem)))
        return Screen(engines, self._n_threads) if engines else None

    @cached_property
    def smooth(self) -> Objective | None:
        engines = self._engines(KernelRidge)
        return Screen(engines, self._n_threads) if engines else None

    @cached_property
    def coarse(self) -> Objective | None:
        return self._of_boosters(lambda booster: booster)

    @cached_property
    def residual(self) -> Objective | None:
        return self._of_boosters(ResidualBooster)

    @cached_property
    def shuffled(self) -> Objective | None:
        return self._of_boosters(ShuffledBooster)

    @cached_property
    def residual_and_linear(self) -> Objective | None:
        return _blend(self.residual, self.linear)

    @cached_property
    def shuffled_and_linear(self) -> Objective | None:
        return _blend(self.shuffled, self.linear)

    @cached_property
    def coarse_and_smooth(self) -> Objective | None:
        return _blend(self.coarse, self.smooth)

    def _of_boosters(self, make: Callable[[Any], Engine]) -> Objective | None:
        return Screen(list(map(make, self._boosters)), self._n_threads) if self._boosters else None

    @cached_property
    def _boosters(self) -> list[Engine]:
        return self._engines(CoarseBooster)

    def _engines(self, kind: type[Engine]) -> list[Engine]:
        if self._prepared is not None:
            with suppress(Unsupported):
                return build_engines(kind, linear_model(self._problem), *self._prepared).first
        return []

    @cached_property
    def _prepared(self) -> tuple[Problem, PerFold[PreparedFold]] | None:
        """Behind the pipeline's steps if they treat each column on its own, and else on the bare table."""
        own_steps = [] if self._problem.make else split_pipeline(self._problem.estimator)[0]
        for steps in (own_steps, []) if can_screen(self._problem) else ():
            with suppress(Unsupported):
                problem = screening_problem(self._problem, steps)
                return problem, prepare(problem)
        return None
