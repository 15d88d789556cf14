"""What a worker does: it keeps a search's task, and runs it on a few cells at a time."""

import os
import time
import traceback
import warnings
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cloudpickle

from searchfs._evaluation.attempt import Cell, Outcome, Task, attempt
from searchfs._utils.thread_limits import one_thread

# After this long a worker reports what it has, so that a crash loses little even if fits turn slow.
LONGEST_CHUNK_SECONDS = 0.5


class Report(NamedTuple):
    """The outcomes of a chunk's first cells, and arguments for ``warnings.showwarning``."""

    outcomes: list[Outcome]
    seconds: float
    warned: list[tuple[Any, ...]]


@dataclass
class Post:
    """A task that this process can run. It is ``at_home`` in the process that conducts the search."""

    task: Task
    at_home: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)


# By process too, since a forked worker inherits the table.
_posts: dict[tuple[int, str], Post] = {}
_warned: deque[tuple[Any, ...]] = deque(maxlen=100)


def pack(task: Task, **pickling: Any) -> bytes:
    """The task with the caller's warning filters, which may turn a warning into a failure."""
    return bytes(cloudpickle.dumps((task, warnings.filters), protocol=5, **pickling))


def post_at_home(key: str, task: Task) -> None:
    _posts[os.getpid(), key] = Post(task, at_home=True)


def post(key: str, packed: bytes, buffers: Sequence[Any] = ()) -> None:
    """Unpack a task, unless this process has it."""
    if (os.getpid(), key) in _posts:
        return
    task, filters = cloudpickle.loads(packed, buffers=buffers)
    posted = _posts[os.getpid(), key] = Post(task)
    # Once, not around each chunk: a worker's threads share the state of the warnings module.
    posted.cleanup.enter_context(warnings.catch_warnings())
    warnings.filters = filters
    warnings.showwarning = _keep_warning


def withdraw(key: str) -> None:
    if posted := _posts.pop((os.getpid(), key), None):
        posted.cleanup.close()


def run_chunk(key: str, cells: list[Cell]) -> Report:
    posted, started = _posts[os.getpid(), key], time.perf_counter()
    outcomes: list[Outcome] = []
    with one_thread():
        for cell in cells:
            outcome = attempt(posted.task, *cell)
            travels = isinstance(outcome, Exception) and not posted.at_home
            outcomes.append(_portable(outcome) if travels else outcome)
            if time.perf_counter() - started > LONGEST_CHUNK_SECONDS:
                break
    warned = []
    with suppress(IndexError):
        while True:
            warned.append(_warned.popleft())
    return Report(outcomes, time.perf_counter() - started, warned)


def _keep_warning(message: Any, category: Any, filename: str, lineno: int, *_: Any, **__: Any) -> None:
    if not any(kept[1:] == (category, filename, lineno) for kept in list(_warned)):
        _warned.append((_portable(message), category, filename, lineno))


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
