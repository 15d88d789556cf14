"""Feature-subset search with true losses and a loss-against-size Pareto front."""

from searchfs import constraints, plotting, stop, strategies, testing, toolkit
from searchfs._core.run import Run
from searchfs._evaluation.column_scores import WarmStart
from searchfs._evaluation.evaluators import CrossValidation, Holdout, InSample
from searchfs._evaluation.importances import model_importances
from searchfs._experiments.assess import assess
from searchfs._experiments.assessment import Assessment
from searchfs._experiments.benchmark import Benchmark, benchmark
from searchfs._experiments.compare import compare
from searchfs._experiments.comparison import Comparison
from searchfs._experiments.hypervolume import hypervolume
from searchfs._metrics.losses import Loss
from searchfs._pipelines.columnwise import columnwise
from searchfs._tables.selector import KeepColumns
from searchfs._utils.migration import register_old_modules
from searchfs._utils.registry import list_strategies, list_warm_starts, register_strategy, register_warm_start
from searchfs._utils.storage import publish
from searchfs.api import minimize, search
from searchfs.ranking import RankSelector, rank
from searchfs.result import Result
from searchfs.selector import SubsetSearch

__version__ = "0.2.0"

__all__ = [
    "Assessment",
    "Benchmark",
    "Comparison",
    "CrossValidation",
    "Holdout",
    "InSample",
    "KeepColumns",
    "Loss",
    "RankSelector",
    "Result",
    "Run",
    "SubsetSearch",
    "WarmStart",
    "assess",
    "benchmark",
    "columnwise",
    "compare",
    "constraints",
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
    "toolkit",
]

publish(__name__, map(globals().get, __all__))
register_old_modules()
