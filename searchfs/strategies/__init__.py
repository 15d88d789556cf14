"""Strategies as immutable configuration. Any function of a ``Run`` is a strategy too."""

from typing import Any

from searchfs._core.strategy import Strategy, StrategyFunction
from searchfs._utils.registry import STRATEGIES
from searchfs._utils.storage import publish
from searchfs.strategies._annealing import Annealing
from searchfs.strategies._auto import Auto
from searchfs.strategies._enumerating import Exhaustive, Random
from searchfs.strategies._genetic import NSGA2, OneMax
from searchfs.strategies._optuna import Optuna
from searchfs.strategies._ordered import RFE, Ranked
from searchfs.strategies._sequential import SBFS, SBS, SFFS, SFS

__all__ = [
    "NSGA2", "RFE", "SBFS", "SBS", "SFFS", "SFS", "Annealing", "Auto", "Exhaustive", "OneMax", "Optuna",
    "Random", "Ranked", "Strategy",
]  # fmt: skip
publish(__name__, map(globals().get, __all__))


def resolve(strategy: Any) -> list[StrategyFunction]:
    """The callables that a name, a class, a strategy or a list of them stands for."""
    if isinstance(strategy, list | tuple) and strategy:
        return [one for item in strategy for one in resolve(item)]
    found = STRATEGIES.get(strategy) if isinstance(strategy, str) else strategy
    found = found() if isinstance(found, type) else found
    if not callable(found):
        raise TypeError(f"strategy takes a name, a function of the run, or a list of them; got {strategy!r}.")
    return [found]


def name_of(strategy: Any) -> str:
    if isinstance(strategy, list | tuple):
        return " + ".join(map(name_of, strategy))
    return strategy if isinstance(strategy, str) else getattr(strategy, "__name__", repr(strategy))
