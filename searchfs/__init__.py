"""Feature-subset search with true losses and a loss-against-size Pareto front."""

from searchfs import plotting, stop, strategies, testing
from searchfs.api import minimize, search
from searchfs.assessment.nested import assess
from searchfs.assessment.summary import Assessment
from searchfs.column_scores import WarmStart
from searchfs.comparison.area import hypervolume
from searchfs.comparison.contest import compare
from searchfs.comparison.summary import Comparison
from searchfs.core.run import Run
from searchfs.evaluation.evaluators import CrossValidation, Holdout, InSample
from searchfs.evaluation.importances import model_importances
from searchfs.evaluation.losses import Loss
from searchfs.ranking import RankSelector, rank
from searchfs.registry import list_strategies, list_warm_starts, register_strategy, register_warm_start
from searchfs.result import Result
from searchfs.selector import SubsetSearch

__version__ = "0.1.0"

__all__ = [
    "Assessment",
    "Comparison",
    "CrossValidation",
    "Holdout",
    "InSample",
    "Loss",
    "RankSelector",
    "Result",
    "Run",
    "SubsetSearch",
    "WarmStart",
    "assess",
    "compare",
    "hypervolume",
    "list_strategies",
    "list_warm_starts",
    "minimize",
    "model_importances",
    "plotting",
    "rank",
    "register_strategy",
    "register_warm_start",
    "search",
    "stop",
    "strategies",
    "testing",
]
