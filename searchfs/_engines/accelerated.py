"""The objective that has an engine score what it can, and leaves the rest to refitting."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, islice, product

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective, Pruning, Sweep
from searchfs._core.space import Space
from searchfs._engines.base import Engine
from searchfs._evaluation.per_fold import MANY_FOLDS, PerFold
from searchfs._utils.arrays import Floats

# A piece of work is short enough to be interrupted, and its predictions stay in the cache.
PIECE_SECONDS = 0.02
# Shorter pieces are mostly Python, in which threads only wait for each other.
WORTH_THREADS = 0.002
MOST_QUEUED = 1_000
# A sweep needs every fold's engine at once, and is not interrupted between folds.
MOST_SWEPT_FOLDS = 250
TYPICAL_SIZE = 10
SHUFFLED_AT_ONCE = 128


class EngineLayer(Layer):
    """An objective that is as exact and as quick as these engines."""

    def __init__(self, inner: Objective, engines: list[Engine]) -> None:
        super().__init__(inner)
        self._first, self.engine = engines[0], engines[0].name
        are_exact = all(engine.exact for engine in engines)
        self.exact = are_exact and not any(engine.rounding_may_show for engine in engines)
        self.nearly_exact = are_exact and not self.exact
        size = min(TYPICAL_SIZE, self._first.fold.n_columns)
        self.cost = sum(engine.seconds(Batch([tuple(range(size))]), size) for engine in engines)

    def seconds(self, batch: Batch) -> float:
        """A rough cost for one of the batch's subsets in one engine."""
        outputs = self._first.fold.prepared.to_outputs(batch)
        return self._first.seconds(outputs, outputs.largest)

    def _fill_rest(self, piece: Batch, folds: Sequence[int], block: Floats, start: int) -> Filling:
        if np.isnan(block).any():
            with closing(self.inner.fill(piece, folds, block)) as filling:
                yield from (start + done for done in filling)
        yield start + len(piece)


class Accelerated(EngineLayer):
    """An engine for each fold."""

    def __init__(self, inner: Objective, engines: PerFold[Engine], n_threads: int) -> None:
        super().__init__(inner, engines.first)
        self._engines, self._n_threads = engines, n_threads
        self.cost = (self.cost or 0) * (self.n_folds / len(engines.first))

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        seconds = self.seconds(batch)
        # Pieces depend on counts alone, so that rounding is the same with any threads or journal.
        # Among many folds they are shorter, since a subset counts only when all its folds are done.
        share = max(min(MANY_FOLDS / self.n_folds, 1), 0.01)
        length = max(int(PIECE_SECONDS * self._first.piece_scale * share / seconds), 1)
        starts = range(0, len(batch), length)
        pieces = [batch[start : start + length] for start in starts]
        missing = np.isnan(losses)
        all_missing = missing.all()

        def score(cell: tuple[int, int]) -> Floats | None:
            piece, place = cell
            if not (all_missing or missing[starts[piece] : starts[piece] + length, place].any()):
                return None
            engine = self._engine(folds[place])
            return None if engine is None else engine_losses(engine, pieces[piece])

        with ExitStack() as stack:
            cells = product(range(len(pieces)), range(len(folds)))
            if self._n_threads > 1 and seconds * min(length, len(batch)) > WORTH_THREADS:
                pool = ThreadPoolExecutor(self._n_threads)
                stack.callback(pool.shutdown, cancel_futures=True)
                queues = iter(lambda: list(islice(cells, MOST_QUEUED)), [])
                scores = chain.from_iterable(pool.map(score, queue) for queue in queues)
            else:
                scores = chain(map(score, cells))
            for start, piece in zip(starts, pieces, strict=True):
                block = losses[start : start + length]
                for place in range(len(folds)):
                    if (scored := next(scores)) is not None:
                        np.copyto(block[:, place], scored, where=missing[start : start + length, place])
                        if length == 1 or share < 1:
                            yield start
                yield from self._fill_rest(piece, folds, block, start)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        total = np.zeros(len(columns))
        for engine in map(self._engine, range(self.n_folds)):
            if engine is None or (values := _importances(engine, columns)) is None:
                return self.inner.importances(columns, between_fits)
            total += values
            between_fits()
        return total / self.n_folds

    def sweeper(self, columns: Subset) -> Sweep | None:
        if self.n_folds > MOST_SWEPT_FOLDS:
            return None
        sweeps = []
        for engine in map(self._engine, range(self.n_folds)):
            if engine is None or engine.fold.prepared.outputs or (sweep := engine.sweeper(columns)) is None:
                return None
            sweeps.append(sweep)
        return lambda *block: np.divide(sum(sweep(*block) for sweep in sweeps), self.n_folds)

    def pruner(self, space: Space) -> Pruning | None:
        return self._first.pruner(space) if self.n_folds == 1 else None

    def _engine(self, fold: int) -> Engine | None:
        return engine_at(self._engines, fold, self.exact)


def engine_at(engines: PerFold[Engine], fold: int, is_exact: bool) -> Engine | None:
    """None also for one that was built late, and only estimates where the first were exact."""
    engine = engines[fold]
    if engine is None or (is_exact and (not engine.exact or engine.rounding_may_show)):
        return None
    return engine


def engine_losses(engine: Engine, batch: Batch) -> Floats:
    """Of subsets of the table's columns. NaN for those that the engine leaves to refitting."""
    prepared = engine.fold.prepared
    outputs = prepared.to_outputs(batch)
    if outputs is batch:
        return engine.losses(batch)
    # Where the pipeline drops all of a subset's columns, refitting has the error to give.
    sizes = np.array(outputs.sizes)
    rows = np.flatnonzero((sizes > 0) & (sizes <= engine.fold.limits.outputs) & prepared.covers(batch))
    losses = np.full(len(batch), np.nan)
    if len(rows):
        losses[rows] = engine.losses(outputs if len(rows) == len(batch) else outputs.take(rows.tolist()))
    return losses


def _importances(engine: Engine, columns: Subset) -> Floats | None:
    prepared, batch = engine.fold.prepared, Batch([columns])
    outputs = prepared.to_outputs(batch)[0]
    if not (outputs and prepared.covers(batch)[0]):
        return None
    if (values := engine.importances(outputs)) is None:
        groups = prepared.to_outputs(Batch([(column,) for column in columns]))
        return _permutation_importances(engine, outputs, groups)
    if prepared.outputs is None:
        return values
    of_output = dict(zip(outputs, values, strict=True))
    shares = [[of_output[one] for one in prepared.outputs[column]] or [0] for column in columns]
    return np.array(list(map(np.sum if engine.importances_add_up else np.mean, shares)))


def _permutation_importances(engine: Engine, columns: Subset, groups: Batch) -> Floats | None:
    rises = []
    for start in range(0, len(groups), SHUFFLED_AT_ONCE):
        outputs = engine.respond_shuffled(columns, Batch([(), *groups[start : start + SHUFFLED_AT_ONCE]]))
        if outputs is None:
            return None
        losses = engine.fold.shuffle.scorer.of_outputs(outputs, engine.response)
        if not np.isfinite(losses).all():
            return None
        rises.append(losses[1:] - losses[0])
    return np.concatenate(rises)
