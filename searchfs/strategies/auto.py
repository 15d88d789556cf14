"""The default strategy."""

from dataclasses import dataclass

from searchfs.core.run import Run
from searchfs.core.turns import Strategy
from searchfs.registry import STRATEGIES, register_strategy


@register_strategy("auto")
@dataclass(frozen=True)
class Auto(Strategy):
    """NSGA-II."""

    races = True

    def __call__(self, run: Run) -> None:
        STRATEGIES.get("nsga2")()(run)
