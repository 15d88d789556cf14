"""Sharing cells between this process and a pool. The clock decides where a fit runs, and nothing else."""

import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from joblib import effective_n_jobs
from joblib.parallel import LokyBackend, get_active_backend

from searchfs._evaluation.attempt import Cell, Outcome, Task, attempt
from searchfs._execution.chunks import LONGEST_CHUNK_SECONDS, Report
from searchfs._execution.pools import Borrowed, Pool, Processes

# All in seconds. Workers take a second or two to start, during which this process goes on fitting.
WORTH_STARTING, LONGEST_ALONE, SHORTEST_TRIAL = 1.5, 1.0, 0.2
# Less work than this in a cell, or in a batch, is done before a worker could have answered.
QUICKEST_CELL, QUICKEST_BATCH = 1e-4, 0.02
# Chunks grow with the pool, or sending them would take all of this process's time.
CHUNK_SECONDS, CHUNK_SECONDS_A_WORKER = 0.1, 0.01
# While this process fits it collects nothing, and a crash would lose what the workers have finished.
LONGEST_OWN_FIT = 1.0
MOST_DEATHS = 3

Place = tuple[int, int]
Job = tuple[Place, Cell]


@dataclass
class _Chunk:
    jobs: list[Job]
    deaths: int = 0


class Crew:
    """Starts its pool once that pays, keeps it until ``close``, and replaces it if a worker dies."""

    def __init__(self, task: Task, kind: type[Pool], backend: Any, n_jobs: int, at_once: bool) -> None:
        self._task, self._kind, self._backend, self._n_jobs = task, kind, backend, n_jobs
        self._at_once = at_once
        self._pool: Pool | None = None
        self._given_up = False
        self._spent = self._cell_seconds = 0.0

    def close(self) -> None:
        if self._pool:
            pool, self._pool = self._pool, None
            pool.close()

    def attempt_here(self, *cell: Any) -> Outcome:
        started = time.perf_counter()
        outcome = attempt(self._task, *cell)
        self._learn(time.perf_counter() - started, 1)
        return outcome

    def pays(self, n_cells: int) -> bool:
        """Whether so many cells are worth sharing."""
        if self._at_once and not self._spent:
            return True
        ahead = n_cells * self._cell_seconds
        if self._given_up or n_cells < 2 or self._cell_seconds < QUICKEST_CELL or ahead < QUICKEST_BATCH:
            return False
        is_long = self._spent > LONGEST_ALONE or (self._spent > SHORTEST_TRIAL and ahead > WORTH_STARTING)
        return is_long or self._at_once or self._pool is not None

    def share(self, jobs: Iterator[Job], n_left: int) -> Generator[list[tuple[Place, Outcome]], None, None]:
        """Outcomes as they come, and an empty list now and then while none does."""
        flying: dict[Future[Report], tuple[Pool, _Chunk]] = {}
        landed: SimpleQueue[Future[Report]] = SimpleQueue()
        returned: deque[_Chunk] = deque()
        while n_left or flying or returned:
            pool = self._ready_pool(is_idle=not flying)
            while pool and (returned or n_left) and len(flying) < self._room(pool, n_left):
                if not returned:
                    length = self._chunk_length(pool, n_left)
                    returned.append(_Chunk(list(islice(jobs, length))))
                    n_left = n_left - length if returned[0].jobs else 0
                if (chunk := returned.popleft()).jobs:
                    future = _submitted(pool, chunk)
                    flying[future] = pool, chunk
                    future.add_done_callback(landed.put)
            outcomes = []
            if returned and self._given_up:
                outcomes = [(place, self.attempt_here(*cell)) for place, cell in returned.popleft().jobs]
            elif n_left and (self._given_up or (self._fits_are_short and (not pool or pool.leaves_a_core))):
                outcomes = [(place, self.attempt_here(*cell)) for place, cell in islice(jobs, 1)]
                n_left = n_left - 1 if outcomes else 0
            elif n_left or flying or returned:
                with suppress(Empty):
                    landed.put(landed.get(timeout=CHUNK_SECONDS))
            while not landed.empty():
                future = landed.get()
                outcomes += self._received(future, *flying.pop(future), returned)
            yield outcomes

    @property
    def _fits_are_short(self) -> bool:
        return self._cell_seconds < LONGEST_OWN_FIT

    def _ready_pool(self, is_idle: bool) -> Pool | None:
        if self._given_up:
            return None
        if self._pool and self._pool.leaves_a_core and not self._fits_are_short:
            # Fits have turned long: this pool runs dry, and a full one takes its place.
            if not is_idle:
                return None
            self.close()
        try:
            if self._pool is None:
                self._pool = self._kind(self._backend, self._n_jobs, self._fits_are_short)
                self._pool.start(self._task)
            return self._pool if self._pool.is_ready() else None
        except Exception as error:
            if self._at_once:
                raise
            # Raising would let the clock decide whether the search has a result.
            self._given_up = True
            self.close()
            message = f"The search goes on in one process, since its workers could not start: {error!r}"
            warnings.warn(message, stacklevel=2)
            return None

    def _room(self, pool: Pool, n_left: int) -> int:
        """A second chunk waits for each worker, except at the end, where it might wait beside an idle one."""
        return pool.size * (2 if n_left > pool.size + pool.leaves_a_core else 1)

    def _chunk_length(self, pool: Pool, n_left: int) -> int:
        seconds = min(max(CHUNK_SECONDS, CHUNK_SECONDS_A_WORKER * pool.size), LONGEST_CHUNK_SECONDS)
        timely = int(seconds / self._cell_seconds) if self._cell_seconds else 1
        return max(min(timely, n_left // (2 * (pool.size + pool.leaves_a_core))), 1)

    def _received(
        self, future: Future[Report], pool: Pool, chunk: _Chunk, returned: deque[_Chunk]
    ) -> list[tuple[Place, Outcome]]:
        try:
            outcomes, seconds, warned = future.result()
        except BrokenExecutor as death:
            # Only workers try these cells again, in case it is they that kill.
            if chunk.deaths + 1 == MOST_DEATHS:
                death.add_note(f"{MOST_DEATHS} workers in a row died while the same fits were under way.")
                raise
            returned.append(_Chunk(chunk.jobs, chunk.deaths + 1))
            if pool is self._pool:
                self.close()
            return []
        self._learn(seconds, len(outcomes))
        for warning in warned:
            warnings.showwarning(*warning)
        if len(outcomes) < len(chunk.jobs):
            returned.append(_Chunk(chunk.jobs[len(outcomes) :]))
        return [(place, outcome) for (place, _), outcome in zip(chunk.jobs, outcomes, strict=False)]

    def _learn(self, seconds: float, n_cells: int) -> None:
        weight = min(0.2 * n_cells, 1.0) if self._spent else 1.0
        self._cell_seconds += weight * (seconds / n_cells - self._cell_seconds)
        self._spent += seconds


def _submitted(pool: Pool, chunk: _Chunk) -> Future[Report]:
    try:
        return pool.submit([cell for _, cell in chunk.jobs])
    except BrokenExecutor as death:
        future: Future[Report] = Future()
        future.set_exception(death)
        return future


def hire(task: Task, n_jobs: int | None) -> Crew | None:
    """The crew that ``n_jobs`` means under joblib's active backend; None for this process alone."""
    backend, _ = get_active_backend()
    if not is_parallel(n_jobs):
        return None
    if _is_dask(backend):
        from searchfs._execution.cluster import Cluster, is_on_a_worker

        # A search that is itself one of the cluster's tasks would wait for the thread that it holds.
        return (
            None if is_on_a_worker() else Crew(task, Cluster, backend, effective_n_jobs(n_jobs), at_once=True)
        )
    kind = Processes if type(backend) is LokyBackend else Borrowed
    return Crew(task, kind, backend, effective_n_jobs(n_jobs), at_once=False)


def is_parallel(n_jobs: int | None) -> bool:
    return n_jobs != 1 and (_is_dask(get_active_backend()[0]) or effective_n_jobs(n_jobs) > 1)


def _is_dask(backend: Any) -> bool:
    """By name, so as not to load Dask."""
    return type(backend).__name__ == "DaskDistributedBackend"
