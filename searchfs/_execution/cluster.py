"""The workers of a Dask cluster. Importing this loads Dask."""

import time
from concurrent.futures import Future
from typing import Any

import distributed

from searchfs._evaluation.attempt import Cell, Task
from searchfs._execution import chunks
from searchfs._execution.chunks import Report
from searchfs._execution.pools import Pool

RECOUNT_SECONDS = 1.0


class _Delivery(distributed.WorkerPlugin):  # type: ignore[misc]
    """The scheduler hands a plugin to each worker once, also to one that joins or restarts later."""

    def __init__(self, key: str, packed: bytes) -> None:
        self._key, self._packed = key, packed

    def setup(self, worker: Any) -> None:
        chunks.post(self._key, self._packed)
        self._packed = b""

    def teardown(self, worker: Any) -> None:
        chunks.withdraw(self._key)


class Cluster(Pool):
    def start(self, task: Task) -> None:
        super().start(task)
        client, self._counted = self._backend.client, time.perf_counter()
        delivery = _Delivery(self._key, chunks.pack(task))
        self._cleanup.callback(client.unregister_worker_plugin, self._key)
        client.register_plugin(delivery, name=self._key)
        self._executor = client.get_executor(pure=False)
        self._cleanup.callback(self._executor.shutdown, wait=False)

    def submit(self, cells: list[Cell]) -> Future[Report]:
        if time.perf_counter() - self._counted > RECOUNT_SECONDS:
            self.size = max(sum(self._backend.client.nthreads().values()), 1)
            self._counted = time.perf_counter()
        # In a closure, or Dask would search the cells for task keys.
        key = self._key
        future: Future[Report] = self._executor.submit(lambda: chunks.run_chunk(key, cells))
        return future


def is_on_a_worker() -> bool:
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True
