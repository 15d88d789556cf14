"""Strategies and warm starts by name, registered in code or by entry points."""

from collections.abc import Callable
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any, TypeVar

Plugin = TypeVar("Plugin", bound=Callable[..., Any])


def _key(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


class Registry:
    """Names that ignore case, ``-`` and ``_``. What code registers wins over what is installed."""

    def __init__(self, kind: str, group: str) -> None:
        self._kind = kind
        self._group = group
        self._registered: dict[str, tuple[str, Any]] = {}

    @cached_property
    def _installed(self) -> dict[str, tuple[str, Any]]:
        return {_key(point.name): (point.name, point) for point in entry_points(group=self._group)}

    def register(self, name: str) -> Callable[[Plugin], Plugin]:
        if not isinstance(name, str):
            raise TypeError(f"A {self._kind} is registered under a name, as a string; got {name!r}.")

        def decorate(plugin: Plugin) -> Plugin:
            self._registered[_key(name)] = (name, plugin)
            return plugin

        return decorate

    def __contains__(self, name: str) -> bool:
        return _key(name) in self._registered or _key(name) in self._installed

    def names(self) -> list[str]:
        return sorted(name for name, _ in (self._installed | self._registered).values())

    def get(self, name: str) -> Any:
        entry = self._registered.get(_key(name)) or self._installed.get(_key(name))
        if entry is None:
            raise ValueError(f"Unknown {self._kind} {name!r}. Known: {', '.join(self.names())}.")
        return entry[1] if _key(name) in self._registered else entry[1].load()


STRATEGIES = Registry("strategy", "searchfs.strategies")
WARM_STARTS = Registry("warm start", "searchfs.warm_starts")


def register_strategy(name: str) -> Callable[[Plugin], Plugin]:
    """Register ``f(run)``, or a class whose instances are such callables, as a strategy.

    Registering a name again replaces it.

    Parameters
    ----------
    name : str
        Case, ``-`` and ``_`` do not count.
    """
    return STRATEGIES.register(name)


def register_warm_start(name: str) -> Callable[[Plugin], Plugin]:
    """Register ``f(X, y, *, task, rng, **options)`` as a warm start.

    It returns a score for each column, or a frame with the columns ``score`` and ``keep``.
    It also gets ``estimator`` if it names that parameter.

    Parameters
    ----------
    name : str
        Case, ``-`` and ``_`` do not count.
    """
    return WARM_STARTS.register(name)


def list_strategies() -> list[str]:
    """The names that ``strategy=`` takes."""
    return STRATEGIES.names()


def list_warm_starts() -> list[str]:
    """The names that ``warm_start=``, ``screen=`` and ``rank`` take."""
    return WARM_STARTS.names()
