"""The objective that offers screens as the first rungs of a race. They load Numba, so only once asked for."""

import math
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective, Rung
from searchfs._engines.accelerated import EngineLayer
from searchfs._engines.base import Engine
from searchfs._engines.leave_one_out import LeaveOneOut
from searchfs._engines.shortlists.families import Family, family_of
from searchfs._engines.shortlists.sample import MOST_FOLDS, MOST_TRAINING_ROWS, can_screen
from searchfs._evaluation.problem import Problem
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Floats

if TYPE_CHECKING:
    from searchfs._engines.shortlists.screens import Screens

# A screen must be this many times cheaper than an engine. Its seconds for a fold and for a row, at least:
LEAST_SAVING, FOLD_SECONDS, ROW_SECONDS = 3, 1e-4, 1e-7
# A model of unknown kind has four screens, which take this many times as long as one.
MIXED_SCREENS = 3.5
N_FINALISTS = 4
# By an engine's name: how many times longer the real model takes, and its further seconds for each tree.
REAL_ENSEMBLES = {"boosting": (4, 1e-4), "trees": (4, 1e-3)}
LONGEST_ITEMISED = 64


class Shortlisted(Layer):
    """Unless ``inner`` refits, ``engines`` is the layer that does its work, by those that are ``built``."""

    def __init__(
        self, inner: Objective, problem: Problem, n_threads: int, engines: EngineLayer | None = None,
        built: Sequence[Engine] = (),
    ) -> None:  # fmt: skip
        super().__init__(inner)
        self._problem, self._n_threads, self._engines, self._built = problem, n_threads, engines, built
        self._family = Family.OTHER if problem.make else family_of(problem.estimator)
        n_train, is_boosting = len(problem.folds[0][0]), self.engine == "boosting"
        # On a tall table, a copy of the engine has all the rows, and so takes longer than the screens.
        self._is_own_kind = is_boosting and n_train <= 2 * MOST_TRAINING_ROWS
        least = min(self.n_folds, MOST_FOLDS) * (
            FOLD_SECONDS + ROW_SECONDS * min(n_train, MOST_TRAINING_ROWS)
        )
        least *= MIXED_SCREENS if self._family is Family.OTHER else 1
        is_slow = self.cost is None or (
            self._family is not Family.LINEAR and self.cost > LEAST_SAVING * least
        )
        self.has_stand_ins = is_slow and not problem.criterion and (is_boosting or can_screen(problem))

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        return self.inner.fill(batch, folds, losses)

    def total_cost(self, batch: Batch) -> float:
        if self._engines is None:
            return 0.0
        n_engines = 1 if isinstance(self._engines, LeaveOneOut) else self.n_folds
        if len(batch) > LONGEST_ITEMISED or np.ptp(batch.size_array) <= 1:
            return self._engines.seconds(batch) * len(batch) * n_engines
        return sum(self._engines.seconds(batch[at : at + 1]) for at in range(len(batch))) * n_engines

    def stand_ins(self, batch: Batch) -> Sequence[Rung]:
        if (
            not self.has_stand_ins
            or len(batch) <= N_FINALISTS
            or not import_module("searchfs.jit").is_enabled()
        ):
            return ()
        if not batch.base and max(batch.sizes) > 1:
            return self._for_offspring(len(batch))
        if batch.only_adds:
            return self._for_additions(len(batch))
        if set(batch.base).issuperset(chain.from_iterable(batch.flips)):
            return self._for_removals(len(batch))
        return self._for_offspring(len(batch))

    def _for_additions(self, count: int) -> list[Rung]:
        screens, n_finalists = self._screens, _n_finalists(count)
        if self._family is Family.LINEAR:
            return _rung(screens.linear, n_finalists, is_last=True)
        if screens.residual is None:
            return _rung(screens.coarse_copy, n_finalists, is_last=True)
        if self._family is Family.OTHER:
            # Such a model may see only part of what trees see, or more.
            first = _rung(screens.residual_and_linear, 4 * n_finalists)
            return first + _rung(screens.coarse_and_smooth, n_finalists, is_last=True)
        if self._is_own_kind:
            first = _rung(screens.residual, 2 * n_finalists)
            return first + _rung(screens.coarse_copy, n_finalists - 1, is_last=True)
        return _rung(screens.residual, 3 * n_finalists) + _rung(screens.coarse, n_finalists, is_last=True)

    def _for_removals(self, count: int) -> list[Rung]:
        screens = self._screens
        if self._family is Family.OTHER:
            # A feature may harm such a model, where these screens only ignore it.
            return _rung(screens.shuffled_and_linear, max(count // 2, 2 * N_FINALISTS))
        screen = screens.linear if self._family is Family.LINEAR else screens.shuffled or screens.coarse_copy
        return _rung(screen, _n_finalists(count) - self._is_own_kind, is_last=True)

    def _for_offspring(self, count: int) -> list[Rung]:
        """Whole subsets differ in ways that depend on the model, so only its own kind can rank them."""
        if self._family is Family.OTHER or count <= 2 * N_FINALISTS:
            return []
        screens = self._screens
        screen = screens.linear if self._family is Family.LINEAR else screens.coarse or screens.coarse_copy
        return _rung(screen, max(count // 2, 2 * N_FINALISTS))

    @cached_property
    def _screens(self) -> "Screens":
        from searchfs._engines.shortlists.screens import Screens

        return Screens(self._problem, self._built, self._n_threads)

    def refit_cost(self, columns: Subset) -> float | None:
        if self.engine not in REAL_ENSEMBLES:
            return None
        options = split_pipeline(self._problem.estimator)[1].get_params(deep=False)
        if not options.keys() & {"n_estimators", "max_iter"}:
            return None
        factor, a_tree = REAL_ENSEMBLES[self.engine]
        n_trees = options.get("n_estimators") or options.get("max_iter") or 100
        return float(factor * self.total_cost(Batch([columns])) + a_tree * n_trees * self.n_folds)


def _n_finalists(count: int) -> int:
    return max(round(math.sqrt(count) / 2), N_FINALISTS)


def _rung(screen: Objective | None, n_kept: int, is_last: bool = False) -> list[Rung]:
    return [] if screen is None else [Rung(screen, range(screen.n_folds), n_kept, is_last)]
