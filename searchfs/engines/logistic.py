"""Logistic regression."""

from typing import Any, ClassVar

from searchfs.engines.base import Engine, Fold
from searchfs.evaluation.prepared import Unsuitable


class Logistic(Engine):
    name = "logistic"
    options: ClassVar = {}

    def __init__(self, model: Any, fold: Fold) -> None:
        raise Unsuitable(f"there is no engine for {type(model).__name__}")
