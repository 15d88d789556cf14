"""What differs between joblib's backends: how a function reaches the workers, and how they fail."""

import copy
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack
from pathlib import Path
from pickle import PickleBuffer
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import joblib
import numpy as np
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

from searchfs._execution.chunks import pack

SHARED_BYTES = 2**18
RESTART_SECONDS = 60


def is_parallel(n_jobs: int | None) -> bool:
    """Whether ``n_jobs`` means workers under joblib's active backend."""
    if n_jobs == 1 or not is_dask(get_active_backend()[0]):
        return n_jobs != 1 and joblib.effective_n_jobs(n_jobs) > 1
    try:
        sys.modules["distributed"].get_worker()
    except ValueError:
        return True
    # A search that is itself one of the cluster's tasks stays within it.
    return False


def is_dask(backend: Any) -> bool:
    """By name, so as not to load Dask."""
    return any(kind.__name__ == "DaskDistributedBackend" for kind in type(backend).__mro__)


def active_backend() -> Any:
    backend = get_active_backend()[0]
    if type(backend) is MultiprocessingBackend:
        # Its pool waits for ever for the task of a worker that died.
        return LokyBackend(nesting_level=backend.nesting_level, **backend.backend_kwargs)
    return backend


def send(function: Callable[..., Any], key: str, backend: Any, cleanup: ExitStack) -> tuple[Any, Any]:
    """A backend of our own like this one, and the payload from which its workers ``unpack`` the function."""
    if is_dask(backend):
        payload = np.frombuffer(pack(function, key), np.uint8)
        client, kind = backend.client, type("Cluster", (_ReportsLostTasks, type(backend)), {})
        # If every worker was lost, their replacements may take longer than joblib waits.
        client.wait_for_workers(1, timeout=max(backend.wait_for_workers_timeout or 0, RESTART_SECONDS))
        try:
            backend = kind(
                client=client, scatter=[payload], wait_for_workers_timeout=0, **backend.submit_kwargs
            )
        except OSError as error:
            raise BrokenExecutor("A worker was lost while it got the data.") from error
        # This also cancels the chunks that wait for a thread.
        cleanup.callback(client.cancel, list(backend.data_futures.values()))
        return backend, payload
    backend = copy.copy(backend)
    if getattr(backend, "supports_sharedmem", False):
        # Threads cannot be killed, so their remaining calls are skipped.
        wanted = [True]
        cleanup.callback(wanted.clear)
        return backend, lambda *arguments: function(*arguments) if wanted else None
    if not isinstance(backend, LokyBackend):
        return backend, np.frombuffer(pack(function, key), np.uint8)
    backend.inner_max_num_threads, large = 1, []

    def stays_inside(buffer: PickleBuffer) -> bool:
        if buffer.raw().nbytes >= SHARED_BYTES:
            large.append(np.frombuffer(buffer.raw(), np.uint8))
        return buffer.raw().nbytes < SHARED_BYTES

    root = os.environ.get("JOBLIB_TEMP_FOLDER")
    folder = TemporaryDirectory(prefix="searchfs-", dir=root, ignore_cleanup_errors=True)
    path = Path(cleanup.enter_context(folder), "function")
    joblib.dump((pack(function, key, buffer_callback=stays_inside), large), path)
    return backend, path


class _ReportsLostTasks:
    """joblib's Dask backend never calls back for a task that Dask gave up, so ``Parallel`` would hang."""

    def submit(self, func: Any, callback: Any) -> Any:
        future = super().submit(func, callback)  # type: ignore[misc]
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, CancelledError):
            raise BrokenExecutor("The cluster lost every copy of the data.") from out
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)  # type: ignore[misc]

    def effective_n_jobs(self, n_jobs: int) -> int:
        # With one job, Parallel would leave the cluster out.
        return max(int(super().effective_n_jobs(n_jobs)), 2)  # type: ignore[misc]


class _KeptProcesses:
    """joblib keeps its processes for the next call, with the code and environment that they started with."""

    def __init__(self) -> None:
        self.generation, self.last_used = 0, -np.inf
        self._state: dict[Any, Any] = {}

    def are_ready(self) -> bool:
        """Also begins a new generation if a module was reloaded, or the environment has changed."""
        modules = sys.modules.copy().items()
        state: dict[Any, Any] = {
            name: vars(one).get("__spec__") for name, one in modules if type(one) is ModuleType
        }
        earlier, self._state = self._state, state
        has_reloaded = any(earlier.get(name, spec) is not spec for name, spec in state.items())
        state[None] = os.path.realpath("."), list(sys.path), dict(os.environ)
        if has_reloaded or earlier.get(None, state[None]) != state[None]:
            self.generation, self.last_used = self.generation + 1, -np.inf
        return time.monotonic() - self.last_used < 240

    def options(self, backend: Any) -> dict[str, Any]:
        """joblib replaces its processes when an option differs from the last call's."""
        return {
            "idle_worker_timeout": backend.backend_kwargs.get("idle_worker_timeout", 300) + self.generation
        }


kept_processes = _KeptProcesses()
