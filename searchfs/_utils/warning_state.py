"""Handling warnings thread by thread, although Python keeps their state for the whole process."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import Context
from typing import Any

# Takes the arguments of warnings.showwarning.
Show = Callable[..., None]


class _ThreadState(threading.local):
    show: Show | None = None
    ignored: tuple[type[Warning], ...] = ()


_thread, _lock = _ThreadState(), threading.RLock()


class _Override:
    """Our hook and a copy of the filters: in place from the first of overlapping blocks to the last."""

    current: "_Override | None" = None

    def __init__(self) -> None:
        self.n_blocks = 0
        self.replacement: list[Any] | None = None
        self.callers_filters: Any = warnings.filters
        self.callers_show: Show = _without_hook(warnings.showwarning)
        self._earlier_threads = set(threading.enumerate())
        # In a context of its own, since another thread may leave it.
        self._saved, self._context = warnings.catch_warnings(), Context()
        self._context.run(self._saved.__enter__)
        self._filters = warnings.filters = _Filters(self.callers_filters, self)
        warnings.showwarning = self

    def __call__(self, *warning: Any, **options: Any) -> None:
        (_thread.show or self.callers_show)(*warning, **options)

    def is_callers_thread(self) -> bool:
        """Threads that started later may be an estimator's own."""
        return _thread.show is None and threading.current_thread() in self._earlier_threads

    def end(self) -> None:
        filters, show = warnings.filters, _without_hook(warnings.showwarning)
        # Other filters mean that a thread of the caller's has entered or left catch_warnings, which stands.
        if getattr(filters, "override", None) is self:
            self._context.run(self._saved.__exit__, None, None, None)
            warnings.filters = self.callers_filters
            if filters is not self._filters:
                show = self.callers_show
        warnings.showwarning = show


def _without_hook(show: Show) -> Show:
    return show.callers_show if isinstance(show, _Override) else show


def _mirrored(name: str) -> Any:
    def change(self: "_Filters", *arguments: Any) -> None:
        if self.override.is_callers_thread():
            with suppress(ValueError):
                getattr(self.override.callers_filters, name)(*arguments)
        getattr(list, name)(self, *arguments)

    return change


class _Filters(list[Any]):
    """Filters that are dropped in the end, but for the changes that the caller's other threads make."""

    def __init__(self, filters: Any, override: _Override) -> None:
        super().__init__(filters)
        self.override = override

    append, insert, remove, __setitem__ = map(_mirrored, ("append", "insert", "remove", "__setitem__"))

    def __getitem__(self, index: Any) -> Any:
        # catch_warnings takes a slice, and leaves it in place when two fits overlap.
        items = super().__getitem__(index)
        is_ours = isinstance(index, slice) and not self.override.is_callers_thread()
        return _Filters(items, self.override) if is_ours else items

    def __reduce__(self) -> Any:
        return list, (list(self),)


@contextmanager
def each_warning_once(show: Show | None = None, filters: list[Any] | None = None) -> Iterator[None]:
    """Show each of this thread's warnings once, and leave the caller's filters and hook as they were.

    Else every fit would repeat its warning, since scikit-learn resets Python's own record. A worker
    collects its warnings with ``show``, under the ``portable_filters`` of the process that it works for.
    """
    outer, seen = _thread.show, set[Any]()

    def show_if_new(message: Any, category: type[Warning], *where: Any, **options: Any) -> None:
        if (key := (category, *where[:2])) not in seen and not issubclass(category, _thread.ignored):
            seen.add(key)
            (show or outer or override.callers_show)(message, category, *where, **options)

    with _lock:
        override = _Override.current = _Override.current or _Override()
        override.n_blocks += 1
    try:
        _thread.show = show_if_new
        with _lock:
            if filters is not None and filters != override.replacement:
                override.replacement = filters
                warnings.filters[:] = [(*one[:2], _named(one[2]), *one[3:]) for one in filters]  # type: ignore[index]
        yield
    finally:
        _thread.show = outer
        with _lock:
            override.n_blocks -= 1
            if not override.n_blocks:
                _Override.current = None
                override.end()


@contextmanager
def ignore_warnings(category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore warnings in this thread alone, where ``catch_warnings`` would ignore every thread's.

    Parameters
    ----------
    category : type, default=Warning
    """
    outer = _thread.ignored
    with each_warning_once():
        try:
            _thread.ignored = (*outer, category)
            warnings.simplefilter("ignore", _IgnoredInThisThread)
            yield
        finally:
            _thread.ignored = outer


def portable_filters() -> list[Any]:
    """The filters with their categories by name, so that a worker need not import any."""
    return [
        (action, message, (kind.__module__, kind.__name__), module, line)
        for action, message, kinds, module, line in warnings.filters
        for kind in (kinds if isinstance(kinds, tuple) else [kinds])
    ]


class _Category(type):
    """The type of a filter's category that decides by a test of its own which warnings it covers."""

    covers: Callable[[type], bool]

    def __subclasscheck__(cls, category: type) -> bool:
        return cls.covers(category)


class _IgnoredInThisThread(Warning, metaclass=_Category):
    @staticmethod
    def covers(category: type) -> bool:
        return issubclass(category, _thread.ignored)


def _named(name: tuple[str, str]) -> type:
    def covers(category: type) -> bool:
        return any((base.__module__, base.__name__) == name for base in category.__mro__)

    return _Category(name[1], (Warning,), {"covers": covers, "__module__": name[0]})
