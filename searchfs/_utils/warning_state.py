"""Showing a warning once, however many fits repeat it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Else every fit would repeat its warning, since scikit-learn resets Python's own record."""
    seen: set[tuple[Any, ...]] = set()
    with warnings.catch_warnings():
        show = warnings.showwarning

        def show_if_new(message: Any, *where: Any, **rest: Any) -> None:
            if where[:3] not in seen:
                seen.add(where[:3])
                show(message, *where, **rest)

        warnings.showwarning = show_if_new
        yield
