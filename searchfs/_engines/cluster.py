"""Slow engines on the workers of a Dask cluster."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Any

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.objective import Filling
from searchfs._engines import build_engines
from searchfs._engines.accelerated import PIECE_SECONDS, EngineLayer, engine_at, engine_losses
from searchfs._engines.base import Engine
from searchfs._evaluation.per_fold import PerFold
from searchfs._evaluation.prepared import prepared_folds
from searchfs._execution.backends import active_backend, is_dask, is_parallel
from searchfs._execution.pool import Pool
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Floats

# The others score a batch in about the time that it takes to send it.
SLOW_ENGINES = ("boosting", "trees", "svm", "linear_svm", "calibrated_svm")

_building = threading.Lock()


def on_cluster(
    local: EngineLayer, engines: PerFold[Engine], n_jobs: int | None, stack: ExitStack
) -> EngineLayer:
    """``local`` itself, unless it is slow and ``n_jobs`` means a cluster."""
    if local.engine not in SLOW_ENGINES or not (is_dask(active_backend()) and is_parallel(n_jobs)):
        return local
    pool = stack.enter_context(closing(Pool(_EngineTask(engines, local.exact), n_jobs)))
    return OnCluster(local, engines.first, pool)


class OnCluster(EngineLayer):
    """Leaves to the same engines in this process what the workers' give no loss for."""

    def __init__(self, local: EngineLayer, engines: list[Engine], pool: Pool) -> None:
        super().__init__(local, engines)
        self._pool, self.cost = pool, local.cost

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        length = max(int(PIECE_SECONDS * self._first.piece_scale / self.seconds(batch)), 1)
        starts, missing = range(0, len(batch), length), np.isnan(losses)
        places = [np.flatnonzero(missing[start : start + length].any(axis=0)).tolist() for start in starts]
        cells = (
            (batch[start : start + length], folds[place])
            for start, wanted in zip(starts, places, strict=True)
            for place in wanted
        )
        with closing(self._pool.map(cells, sum(map(len, places)))) as scores:
            for start, wanted in zip(starts, places, strict=True):
                rows = slice(start, start + length)
                for place in wanted:
                    np.copyto(losses[rows, place], next(scores), where=missing[rows, place])
                    yield start
                yield from self._fill_rest(batch[rows], folds, losses[rows], start)


class _EngineTask:
    """It travels without the engines, which each worker builds once from the problem."""

    def __init__(self, engines: PerFold[Engine], is_exact: bool) -> None:
        self._engines: PerFold[Engine] | None = engines
        self._kind, self._problem = type(engines.first[0]), engines.first[0].fold.problem
        self._is_exact = is_exact

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": None}

    def __call__(self, batch: Batch, fold: int) -> Floats:
        with _building:
            if self._engines is None:
                model = split_pipeline(self._problem.estimator)[1]
                self._engines = build_engines(self._kind, model, self._problem, prepared_folds(self._problem))
            engine = engine_at(self._engines, fold, self._is_exact)
        return np.full(len(batch), np.nan) if engine is None else engine_losses(engine, batch)
