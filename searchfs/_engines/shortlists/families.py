"""What a model can make of a column, which decides the screen that it gets."""

from enum import Enum
from typing import Any

from searchfs._pipelines.columnwise import column_mixer, split_pipeline
from searchfs._pipelines.parts import parts_of


class Family(Enum):
    LINEAR = "linear"
    TREES = "trees"
    OTHER = "other"


# By the start of the module's name, for a model's class or any of its bases.
_MODULES = {
    Family.LINEAR: ("sklearn.linear_model", "sklearn.cross_decomposition", "skglm", "glum", "celer"),
    Family.TREES: ("sklearn.tree", "sklearn.ensemble", "lightgbm", "xgboost", "catboost"),
}


def family_of(estimator: Any) -> Family:
    """That of the innermost models, if they agree and every step in front treats each column on its own."""
    steps, model = split_pipeline(estimator)
    if any(column_mixer(step) is not None for step in steps):
        return Family.OTHER
    inner = [part for part in parts_of(model) if len(list(parts_of(part))) == 1]
    families = {_own_family(part) for part in inner if column_mixer(part) is not None}
    return families.pop() if len(families) == 1 else Family.OTHER


def _own_family(model: Any) -> Family:
    options = model.get_params(deep=False)
    if options.get("kernel") == "linear" or options.get("booster") == "gblinear":
        return Family.LINEAR
    modules = [kind.__module__ for kind in type(model).__mro__]
    for family, starts in _MODULES.items():
        if any(module.startswith(starts) for module in modules):
            return family
    return Family.OTHER
