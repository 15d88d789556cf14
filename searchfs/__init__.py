"""Feature-subset search with true losses and a loss-against-size Pareto front."""

from searchfs import stop, strategies
from searchfs.api import minimize, search
from searchfs.comparison.area import hypervolume
from searchfs.core.run import Run
from searchfs.evaluation.evaluators import CrossValidation, Holdout, InSample
from searchfs.evaluation.importances import model_importances
from searchfs.evaluation.losses import Loss
from searchfs.ranking import RankSelector, WarmStart, rank
from searchfs.registry import list_strategies, list_warm_starts, register_strategy, register_warm_start
from searchfs.result import Result
from searchfs.selector import SubsetSearch

__all__ = [
    "CrossValidation",
    "Holdout",
    "InSample",
    "Loss",
    "RankSelector",
    "Result",
    "Run",
    "SubsetSearch",
    "WarmStart",
    "hypervolume",
    "list_strategies",
    "list_warm_starts",
    "minimize",
    "model_importances",
    "rank",
    "register_strategy",
    "register_warm_start",
    "search",
    "stop",
    "strategies",
]
