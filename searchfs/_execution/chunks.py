"""What a worker does: it unpacks a function once, and calls it on a chunk of arguments at a time."""

import os
import shutil
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing import parent_process
from pathlib import Path
from typing import Any
from uuid import uuid4

import cloudpickle
import joblib

from searchfs._utils.thread_limits import one_thread
from searchfs._utils.warning_state import each_warning_once, portable_filters

# After this long a worker reports what it has, so that a crash loses little even if fits turn slow.
LONGEST_CHUNK_SECONDS = 0.5
# Workers outlive a search, and should not keep its data.
IDLE_SECONDS = 20

_TOKEN, _lock = uuid4(), threading.Lock()
_unpacked: dict[str, Any] = {}
_last_used: dict[str, float] = {}
_folders: set[Path] = set()


def outcome_of(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        return error


def pack(function: Callable[..., Any], key: str, **options: Any) -> bytes:
    """With the caller's filters, which may turn a warning into a failure, and a key that makes it unique."""
    contents = function, portable_filters(), (_TOKEN, os.getpid()), key
    return bytes(cloudpickle.dumps(contents, protocol=5, **options))


def unpack(key: str, payload: Any) -> tuple[Callable[..., Any], list[Any] | None]:
    """The function and its filters. ``payload`` is the function, its pickle, or a file with the pickle."""
    if callable(payload):
        return payload, None
    with _lock:
        if not _last_used:
            threading.Thread(target=_clean_up, daemon=True).start()
        _last_used[key] = time.monotonic()
        if key not in _unpacked:
            packed, buffers = payload, []
            if isinstance(payload, Path):
                _folders.add(payload.parent)
                # Mapped, so that all workers share one copy of the large arrays.
                packed, buffers = joblib.load(payload, mmap_mode="c")
            function, filters, sender, _ = cloudpickle.loads(packed, buffers=buffers)
            _unpacked[key] = function, None if sender == (_TOKEN, os.getpid()) else filters
        return _unpacked[key]  # type: ignore[no-any-return]


def preload(key: str, payload: Any) -> Exception | None:
    """An error is returned, since joblib answers a raised one by killing every worker."""
    outcome = outcome_of(unpack, key, payload)
    return _portable(outcome) if isinstance(outcome, Exception) else None


def run_chunk(key: str, number: int, calls: list[Any], payload: Any) -> tuple[int, list[Any], float, Any]:
    """The chunk's number, its first calls' outcomes, their seconds, and arguments for ``showwarning``."""
    (function, filters), outcomes, warned = unpack(key, payload), [], []

    def sendable(value: Any) -> Any:
        return _portable(value) if isinstance(value, Exception) and function is not payload else value

    with (
        each_warning_once(lambda text, *where: warned.append((sendable(text), *where[:3])), filters),
        one_thread(),
    ):
        started = time.perf_counter()
        for arguments in calls:
            outcomes.append(sendable(outcome_of(function, *arguments)))
            if (seconds := time.perf_counter() - started) > LONGEST_CHUNK_SECONDS:
                break
    return number, outcomes, seconds, warned


def _clean_up() -> None:
    """Forget idle functions, and do what a search cannot if it is killed: remove its file and its workers."""
    # The parent on record, since it may have died while this worker was starting.
    parent = parent_process() if os.name == "posix" else None
    while not (_folders and parent and os.getppid() != parent.pid):
        time.sleep(0.2)
        with _lock:
            for key in [key for key in _unpacked if time.monotonic() - _last_used[key] > IDLE_SECONDS]:
                del _unpacked[key]
    for folder in _folders:
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def _portable(error: Exception) -> Exception:
    """The error, or if pickling would break it, one of the same kind and text."""
    kind, text, where = type(error), str(error), "".join(traceback.format_tb(error.__traceback__))
    try:
        copy: Exception = cloudpickle.loads(cloudpickle.dumps(error))
        if type(copy) is not kind or str(copy) != text:
            raise ValueError
    except Exception:
        plain = {"__init__": lambda _: None, "__str__": lambda _: text}
        copy = type(
            kind.__name__, (kind,), plain | {"__reduce__": lambda self: (type(self), (), vars(self))}
        )()
    if where:
        copy.add_note(f"Raised in a worker:\n{where}")
    return copy
