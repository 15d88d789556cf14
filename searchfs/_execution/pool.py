"""Calling one function many times, here or through joblib. The clock decides where, and nothing else."""

import math
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from itertools import count, islice, starmap
from typing import Any, TypeVar
from uuid import uuid4

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from joblib.parallel import LokyBackend, ThreadingBackend
from sklearn import config_context, get_config

from searchfs._execution.backends import active_backend, is_dask, is_parallel, kept_processes, send
from searchfs._execution.chunks import LONGEST_CHUNK_SECONDS, outcome_of, preload, run_chunk

# All in seconds. New processes take a second or two to start, during which this one goes on alone.
SHORTEST_TRIAL, LONGEST_ALONE, WORTH_STARTING, WORTH_ALL_CORES = 0.1, 1.0, 1.5, 4.0
# Less work than this in a call, or in a batch, is done before a worker could have answered.
QUICKEST_CALL, QUICKEST_BATCH = 1e-4, 0.04
# Chunks grow with the pool, or sending them would take all of this process's time.
CHUNK_SECONDS, CHUNK_SECONDS_A_WORKER = 0.1, 0.01
MOST_DEATHS = 3

# A name for the outcome, and the function's arguments.
Job = tuple[Hashable, tuple[Any, ...]]
Arrivals = Generator[list[tuple[Any, Any]], None, None]
Value = TypeVar("Value")

# joblib has one set of processes, which stopping a batch kills. So searches in threads take turns.
_processes_in_use = threading.RLock()


class _Backlog:
    """The jobs that are not under way. ``n_left`` may be too high until they run out."""

    def __init__(self, jobs: Iterator[Job], n_left: int) -> None:
        self._jobs, self.n_left, self.returned = jobs, n_left, deque[Job]()

    def take(self, length: int) -> list[Job]:
        jobs = [self.returned.popleft() for _ in range(min(length, len(self.returned)))]
        jobs += islice(self._jobs, length - len(jobs))
        self.n_left = self.n_left - length if len(jobs) == length else 0
        return jobs

    def put_back(self, jobs: list[Job]) -> None:
        self.returned.extendleft(reversed(jobs))
        self.n_left += len(jobs)


class Pool:
    """Calls a picklable function, which each worker gets once. An outcome is its value or its exception.

    Calls stay in this process while that is quicker, unless ``always`` or the backend says otherwise.
    """

    def __init__(self, function: Callable[..., Any], n_jobs: int | None, always: bool = False) -> None:
        self._function, self._backend = function, active_backend()
        self._n_jobs, self._is_loky = effective_n_jobs(n_jobs), isinstance(self._backend, LokyBackend)
        self._lock = _processes_in_use if self._is_loky else threading.RLock()
        # An initializer, or a third party's backend, may make workers that differ from this process.
        is_cluster = is_dask(self._backend)
        is_known = is_cluster or type(self._backend) in (LokyBackend, ThreadingBackend)
        self._always = always or not is_known or "initializer" in self._backend.backend_kwargs
        self._at_once = self._always or is_cluster
        self._cleanup, self._given_up = ExitStack(), False
        self._spent = self._call_seconds = 0.0
        self._preloading: Future[None] | None = None

    def close(self) -> None:
        """Take the function back from the workers. It is sent again if it is needed."""
        self._preloading, self._spent = None, 0.0
        for name in ("_sent", "_is_warm"):
            vars(self).pop(name, None)
        self._cleanup.close()

    def call_here(self, *arguments: Any) -> Any:
        started = time.perf_counter()
        outcome = outcome_of(self._function, *arguments)
        self._note_time(time.perf_counter() - started, 1)
        return outcome

    def is_worth_using(self, n_calls: int) -> bool:
        """Whether the workers would be quicker. Once they might be, they start in the background."""
        if self._always or (self._at_once and not self._spent):
            return True
        ahead = n_calls * self._call_seconds
        if self._given_up or n_calls < 2 or self._call_seconds < QUICKEST_CALL or ahead < QUICKEST_BATCH:
            return False
        if self._at_once or self._preloading:
            return not self._preloading or self._preloading.done()
        is_long = self._spent > LONGEST_ALONE or ahead > WORTH_STARTING
        if self._spent > SHORTEST_TRIAL and (self._is_warm or is_long):
            try:
                may_end_soon = not self._is_warm and ahead < WORTH_ALL_CORES
                self._preloading = self._preload(leaves_a_core=may_end_soon and self._n_jobs >= cpu_count())
                return not wait([self._preloading], min(self._call_seconds / 2, 0.1)).not_done
            except Exception as error:
                self._give_up(error)
        return False

    def run(self, jobs: Iterator[Job], n_calls: int) -> Arrivals:
        """The names and outcomes of at most ``n_calls`` jobs, as they come."""
        backlog, deaths = _Backlog(jobs, n_calls), Counter[Hashable]()
        while backlog.n_left:
            # After a death only workers try again, in case it is the call that kills.
            must_send = self._always or (bool(deaths) and not self._given_up)
            if not ((must_send or self.is_worth_using(backlog.n_left)) and self._lock.acquire(must_send)):
                yield [(name, self.call_here(*arguments)) for name, arguments in backlog.take(1)]
                continue
            try:
                if self._preloading and (error := self._preloading.exception()):
                    self._give_up(error)
                else:
                    yield from self._run_on_workers(backlog)
            except BrokenExecutor as death:
                deaths[oldest := backlog.returned[0][0] if backlog.returned else None] += 1
                if deaths[oldest] == MOST_DEATHS:
                    death.add_note(f"{MOST_DEATHS} workers in a row died while the same fits were under way.")
                    raise
            except Exception as error:
                self._give_up(error)
            finally:
                self._lock.release()

    def map(self, calls: Iterable[tuple[Any, ...]], n_calls: int) -> Generator[Any, None, None]:
        """The values in the order of the calls. The first to fail raises its error."""
        arrived: dict[int, Any] = {}
        with closing(self.run(enumerate(calls), n_calls)) as arrivals:
            for place in range(n_calls):
                while place not in arrived:
                    arrived.update(next(arrivals))
                if isinstance(outcome := arrived.pop(place), Exception):
                    raise outcome
                yield outcome

    def _run_on_workers(self, backlog: _Backlog) -> Arrivals:
        """One ``Parallel`` call, which lasts as long as chunks keep coming."""
        key, backend, payload = self._sent
        size, numbers = backend.effective_n_jobs(self._n_jobs), count()
        queue, under_way = deque[Any](), dict[int, list[Job]]()
        streams = backend.supports_return_generator

        def top_up() -> None:
            # Parallel draws three chunks a worker ahead, and ends when it finds no more.
            while len(under_way) < size * (5 if streams else 1) and backlog.n_left:
                if jobs := backlog.take(self._chunk_length(size, backlog.n_left)):
                    under_way[number := next(numbers)] = jobs
                    # In a partial, or Dask would search the arguments for task keys.
                    chunk = partial(run_chunk, key, number, [arguments for _, arguments in jobs])
                    queue.append(delayed(chunk)(payload))

        reports: Any = None
        is_whole = True
        try:
            top_up()
            parallel = self._parallel(return_as="generator_unordered" if streams else "list")
            reports = parallel(iter(lambda: queue.popleft() if queue else None, None))
            for number, outcomes, seconds, warned in reports:
                jobs = under_way.pop(number)
                backlog.put_back(jobs[len(outcomes) :])
                self._note_time(seconds, len(outcomes))
                top_up()
                for warning in warned:
                    warnings.showwarning(*warning)
                yield [(name, outcome) for (name, _), outcome in zip(jobs, outcomes, strict=False)]
        except BaseException:
            queue.clear()
            is_whole = not under_way
            if under_way:
                self.close()
            if isinstance(reports, Generator):
                with suppress(Exception):
                    if under_way and not callable(payload):
                        # This ends the fits under way, as closing would, but with no warning.
                        reports.throw(InterruptedError())
                    deque(reports, maxlen=0)
            raise
        finally:
            backlog.put_back([job for jobs in under_way.values() for job in jobs])
            if self._is_loky:
                kept_processes.last_used = time.monotonic() if is_whole else -math.inf

    @cached_property
    def _is_warm(self) -> bool:
        return self._is_loky and kept_processes.are_ready()

    @cached_property
    def _sent(self) -> tuple[str, Any, Any]:
        # Asking whether the workers are warm also has stale ones replaced.
        key, _ = uuid4().hex, self._is_warm
        return key, *send(self._function, key, self._backend, self._cleanup)

    def _parallel(self, **options: Any) -> Any:
        backend = self._sent[1]
        options |= kept_processes.options(backend) if self._is_loky else {}
        return Parallel(self._n_jobs, backend, batch_size=1, **options)

    def _preload(self, leaves_a_core: bool) -> Future[None]:
        """With ``leaves_a_core`` the last worker starts after the others, so a short search is no slower."""
        (key, _, payload), parallel = self._sent, self._parallel(pre_dispatch="all")

        def start() -> None:
            with self._lock:
                for n_workers in (self._n_jobs - 1, 1) if leaves_a_core else (self._n_jobs,):
                    if vars(self).get("_sent", [None])[0] == key:
                        for error in filter(None, parallel([delayed(preload)(key, payload)] * n_workers)):
                            raise error
                        if self._is_loky:
                            kept_processes.last_used = time.monotonic()

        thread = ThreadPoolExecutor(1)
        self._cleanup.callback(thread.shutdown, wait=False)
        return thread.submit(start)

    def _give_up(self, error: BaseException) -> None:
        if self._at_once:
            raise error
        # Raising would let the clock decide whether the search has a result.
        self._given_up = True
        self.close()
        message = f"The search goes on in one process, since its workers could not run it: {error!r}"
        warnings.warn(message, stacklevel=2)

    def _chunk_length(self, size: int, n_left: int) -> int:
        """Shorter toward the end of a batch, so that the workers finish together."""
        if not self._call_seconds:
            return 1
        seconds = min(max(CHUNK_SECONDS, CHUNK_SECONDS_A_WORKER * size), LONGEST_CHUNK_SECONDS)
        longest = int(seconds / self._call_seconds)
        return max(min(longest, n_left // (2 * size)), longest // 16, 1)

    def _note_time(self, seconds: float, n_calls: int) -> None:
        weight = min(0.2 * n_calls, 1.0) if self._call_seconds else 1.0
        self._call_seconds += weight * (seconds / n_calls - self._call_seconds)
        self._spent += seconds


def map_in_order(
    function: Callable[..., Value], cases: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> Generator[Value, None, None]:
    """``function(*case)`` for each case, under the caller's warning filters and scikit-learn settings."""
    if not is_parallel(n_jobs):
        yield from starmap(function, cases)
        return
    config = get_config()

    def call(place: int) -> Value:
        with config_context(**config):
            return function(*cases[place])

    with closing(Pool(call, n_jobs, always=True)) as pool:
        yield from pool.map(zip(range(len(cases))), len(cases))
