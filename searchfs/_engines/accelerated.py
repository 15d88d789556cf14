"""The objective that has an engine score what it can, and leaves the rest to refitting."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import product

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Filling, Layer, Objective, Sweep
from searchfs._engines.base import Engine
from searchfs._utils.arrays import Floats

# A piece of work is short enough to be interrupted, and its predictions stay in the cache.
PIECE_SECONDS = 0.02
# Shorter pieces are mostly Python, in which threads only wait for each other.
WORTH_THREADS = 0.002
TYPICAL_SIZE = 10


class Accelerated(Layer):
    def __init__(self, inner: Objective, engines: list[Engine], n_threads: int) -> None:
        super().__init__(inner)
        self._engines, self._n_threads = engines, n_threads
        self.engine = engines[0].name
        self.exact = all(engine.exact for engine in engines)
        size = min(TYPICAL_SIZE, engines[0].fold.n_columns)
        self.cost = sum(engine.seconds(Batch([tuple(range(size))]), size) for engine in engines)

    def seconds(self, batch: Batch) -> float:
        """A rough cost for one of the batch's subsets on one fold."""
        engine = self._engines[0]
        outputs = engine.fold.prepared.to_outputs(batch)
        return engine.seconds(outputs, max(outputs.sizes, default=0))

    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        seconds = self.seconds(batch)
        # Pieces depend on counts alone, so that rounding is the same with any threads or journal.
        length = max(int(PIECE_SECONDS * self._engines[0].piece_scale / seconds), 1)
        starts = range(0, len(batch), length)
        pieces = [batch[start : start + length] for start in starts]
        missing = np.isnan(losses)
        all_missing = missing.all()

        def score(cell: tuple[int, int]) -> Floats | None:
            piece, place = cell
            if not (all_missing or missing[starts[piece] : starts[piece] + length, place].any()):
                return None
            return _losses(self._engines[folds[place]], pieces[piece])

        with ExitStack() as stack:
            cells = product(range(len(pieces)), range(len(folds)))
            if self._n_threads > 1 and seconds * min(length, len(batch)) > WORTH_THREADS:
                pool = ThreadPoolExecutor(self._n_threads)
                stack.callback(pool.shutdown, cancel_futures=True)
                scores = pool.map(score, cells)
            else:
                scores = map(score, cells)
            for start, piece in zip(starts, pieces, strict=True):
                block = losses[start : start + length]
                for place in range(len(folds)):
                    if (scored := next(scores)) is not None:
                        np.copyto(block[:, place], scored, where=missing[start : start + length, place])
                    if length == 1:
                        yield start
                if np.isnan(block).any():
                    with closing(self.inner.fill(piece, folds, block)) as refitting:
                        yield from (start + done for done in refitting)
                yield start + len(piece)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        total = np.zeros(len(columns))
        for engine in self._engines:
            prepared = engine.fold.prepared
            outputs = prepared.to_outputs(Batch([columns]))[0]
            values = engine.importances(outputs) if outputs else None
            if values is None:
                return self.inner.importances(columns, between_fits)
            if prepared.outputs is not None:
                of_output = dict(zip(outputs, values, strict=True))
                shares = [[of_output[one] for one in prepared.outputs[column]] or [0] for column in columns]
                values = np.array(list(map(np.sum if engine.importances_add_up else np.mean, shares)))
            total += values
            between_fits()
        return total / len(self._engines)

    def sweeper(self, columns: Subset) -> Sweep | None:
        sweeps = [engine.sweeper(columns) for engine in self._engines if engine.fold.prepared.outputs is None]
        usable = [sweep for sweep in sweeps if sweep is not None]
        if len(usable) < len(self._engines):
            return None
        return lambda *block: np.mean([sweep(*block) for sweep in usable], axis=0)


def _losses(engine: Engine, batch: Batch) -> Floats:
    if engine.fold.prepared.outputs is None:
        return engine.losses(batch)
    # Where the pipeline drops all of a subset's columns, refitting has the error to give.
    outputs = engine.fold.prepared.to_outputs(batch)
    rows = np.flatnonzero(outputs.sizes)
    losses = np.full(len(batch), np.nan)
    if len(rows):
        losses[rows] = engine.losses(outputs if len(rows) == len(batch) else outputs.take(rows.tolist()))
    return losses
