"""Workers of the kind that joblib's active backend names. Each gets the task, with its data, once."""

import copy
import os
import shutil
import signal
import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack
from pathlib import Path
from pickle import PickleBuffer
from typing import Any
from uuid import uuid4

import joblib
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor
from joblib.parallel import BatchedCalls, SequentialBackend

from searchfs._evaluation.attempt import Cell, Task
from searchfs._execution import chunks
from searchfs._execution.chunks import Report

SHARED_BYTES = 2**18


class Pool:
    """Subclasses start their workers in ``start``, and leave on ``_cleanup`` what ends them.

    Attributes
    ----------
    size : int
        How many chunks run at once.
    leaves_a_core : bool
        Whether the calling process is one of the ``n_jobs``, and fits too.
    """

    can_leave_a_core = False

    def __init__(self, backend: Any, n_jobs: int, fits_are_short: bool) -> None:
        self.leaves_a_core = self.can_leave_a_core and fits_are_short
        self._backend, self.size = backend, n_jobs - self.leaves_a_core
        self._key = f"searchfs-{uuid4().hex}"
        self._cleanup = ExitStack()

    def start(self, task: Task) -> None:
        chunks.post_at_home(self._key, task)
        self._cleanup.callback(chunks.withdraw, self._key)

    def is_ready(self) -> bool:
        return True

    def submit(self, cells: list[Cell]) -> Future[Report]:
        raise NotImplementedError

    def close(self) -> None:
        self._cleanup.close()


class Processes(Pool):
    """joblib's default. They are the search's own, so that ending them ends nobody else's work."""

    can_leave_a_core = True

    def start(self, task: Task) -> None:
        large: list[Any] = []

        def stays_inside(buffer: PickleBuffer) -> bool:
            if buffer.raw().nbytes >= SHARED_BYTES:
                large.append(np.frombuffer(buffer.raw(), np.uint8))
            return buffer.raw().nbytes < SHARED_BYTES

        packed = chunks.pack(task, buffer_callback=stays_inside)
        folder = tempfile.TemporaryDirectory(prefix="searchfs-", dir=os.environ.get("JOBLIB_TEMP_FOLDER"))
        path = Path(self._cleanup.enter_context(folder), "task")
        joblib.dump((packed, large), path)
        self._executor = ProcessPoolExecutor(
            self.size,
            initializer=_settle_in,
            initargs=(self._key, path, os.getpid()),
            env=dict.fromkeys(self._backend.MAX_NUM_THREADS_VARS, "1"),
        )
        self._cleanup.callback(self._executor.shutdown, kill_workers=True)
        self._greeting = self.submit([])

    def is_ready(self) -> bool:
        return self._greeting.done() and self._greeting.result() is not None

    def submit(self, cells: list[Cell]) -> Future[Report]:
        future: Future[Report] = self._executor.submit(chunks.run_chunk, self._key, cells)
        return future


def _settle_in(key: str, path: Path, parent: int) -> None:
    # A terminal sends Ctrl-C to every process, and it is the search's to act on.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent, path.parent), daemon=True).start()
    # Mapped, so that all workers share one copy of the large arrays.
    chunks.post(key, *joblib.load(path, mmap_mode="c"))


def _leave_with(parent: int, folder: Path) -> None:
    """A search that is killed cannot end its workers."""
    while os.getppid() == parent:
        time.sleep(0.2)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


class Borrowed(Pool):
    """Threads, or any other backend. One that shares no memory gets the task with every chunk."""

    def start(self, task: Task) -> None:
        backend = self._backend = copy.copy(self._backend)
        self._unfinished: set[Future[Report]] = set()
        self._packed = b"" if getattr(backend, "supports_sharedmem", False) else chunks.pack(task)
        self._cleanup.enter_context(joblib.Parallel(self.size, backend=backend))
        backend.start_call()
        self._cleanup.callback(backend.stop_call)
        if not self._packed:
            # A thread cannot be killed.
            self._cleanup.callback(lambda: wait(self._unfinished.copy()))
        super().start(task)

    def submit(self, cells: list[Cell]) -> Future[Report]:
        future: Future[Report] = Future()
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)

        def finish(answer: Any) -> None:
            try:
                future.set_result(self._backend.retrieve_result_callback(answer)[0])
            except BaseException as error:
                future.set_exception(error)

        call = _post_and_run, (self._key, self._packed, cells), dict[str, Any]()
        self._backend.submit(BatchedCalls([call], SequentialBackend()), finish)
        return future


def _post_and_run(key: str, packed: bytes, cells: list[Cell]) -> Report:
    chunks.post(key, packed)
    return chunks.run_chunk(key, cells)
