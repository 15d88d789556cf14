"""All that the package uses of Numba's private names. tests/engines/test_jit.py fails if one moves."""

import hashlib
import pickle
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps

# Options of njit: count no references to arrays, and leave out the wrappers for calls from Python and C.
NO_REFERENCE_COUNTS = {"_nrt": False}
NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def enable_cache(dispatcher: Any, stamp: str) -> None:
    """As ``cache=True``, but code is loaded only if it is whole and was compiled under this ``stamp``."""
    cache = FunctionCache(dispatcher.py_func)
    stamp = f"{stamp} {cache._impl.locator.get_source_stamp()}"
    cache._cache_file = _CheckedFiles(cache.cache_path, cache._impl.filename_base, stamp)
    dispatcher._cache = cache


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Whatever goes wrong with the files only has the kernel compiled again."""

    def save(self, key: Any, data: Any) -> None:
        payload = dumps(data)
        with suppress(OSError):
            super().save(key, (self._checksum(key, payload), payload))

    def load(self, key: Any) -> Any:
        # Unpickling damaged bytes can raise anything, and running damaged machine code crashes the process.
        with suppress(Exception):
            checksum, payload = super().load(key)
            if checksum == self._checksum(key, payload):
                return pickle.loads(payload)
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            names = super()._load_index()
            return {
                key: name for key, name in names.items() if name == self._data_name(int(name.split(".")[-2]))
            }
        return {}

    def _checksum(self, key: Any, payload: bytes) -> bytes:
        # With the key, since processes that compile at the same time can give two entries one file.
        return hashlib.sha256(f"{self._source_stamp} {key}".encode() + payload).digest()
