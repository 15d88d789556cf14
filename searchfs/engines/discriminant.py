"""Linear discriminant analysis."""

from typing import Any, ClassVar

from searchfs.engines.base import Engine, Fold
from searchfs.evaluation.prepared import Unsuitable


class Discriminant(Engine):
    name = "lda"
    options: ClassVar = {}

    def __init__(self, model: Any, fold: Fold) -> None:
        raise Unsuitable(f"there is no engine for {type(model).__name__}")
