"""One thread for native libraries, with the caller's limits restored however blocks overlap in threads."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from joblib import parallel_config
from threadpoolctl import ThreadpoolController

_lock, _blas_limits = threading.Lock(), ExitStack()
_limited: set[Any] = set()
_n_blocks = 0


@lru_cache(maxsize=1)
def _libraries(n_modules: int) -> dict[str, Any]:
    """Finding them takes milliseconds, and only an import can add one."""
    found = ThreadpoolController()
    return {api: found.select(user_api=api) for api in ("blas", "openmp")}


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so it lasts until the last of overlapping blocks ends."""
    global _n_blocks
    with _lock:
        if (blas := _libraries(len(sys.modules))["blas"]) not in _limited:
            _blas_limits.enter_context(blas.limit(limits=1))
            _limited.add(blas)
        _n_blocks += 1
    try:
        yield
    finally:
        with _lock:
            _n_blocks -= 1
            if not _n_blocks:
                _limited.clear()
                _blas_limits.close()


def most_openmp_threads() -> int:
    """The highest limit that an OpenMP library has in this thread."""
    return max((one["num_threads"] for one in _libraries(len(sys.modules))["openmp"].info()), default=1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit BLAS, and in this thread OpenMP and joblib."""
    openmp = _libraries(len(sys.modules))["openmp"]
    # OpenMP first: a BLAS that is built on it changes its limit too.
    with openmp.limit(limits=1), one_blas_thread(), parallel_config(backend="sequential"):
        yield
