"""The methods whose output a metric takes, and a model whose outputs are given."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sklearn.base import BaseEstimator

from searchfs._utils.arrays import Array

PREDICT, PROBABILITY, DECISION = "predict", "predict_proba", "decision_function"
RESPONSES = (PREDICT, PROBABILITY, DECISION)


class FixedModel(BaseEstimator):  # type: ignore[misc]
    """Answers a scorer with ``outputs``, by method name, and notes the methods that it was ``asked`` for."""

    def __init__(self, outputs: dict[str, Array], classes: Array | None = None) -> None:
        self.outputs, self.classes_ = outputs, classes
        self.asked: list[str] = []

    def __getattr__(self, name: str) -> Callable[..., Array]:
        if name.startswith((PREDICT, DECISION)):
            self.asked.append(name)
        if name not in RESPONSES or name not in self.outputs:
            raise AttributeError(name)

        def respond(X: Any, **params: Any) -> Array:
            return self.outputs[name]

        # A scorer goes by the name to pick the positive class's column.
        respond.__name__ = name
        return respond

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes_ is None else "classifier"
        return tags


def responses_asked_by(scorer: Callable[..., float]) -> tuple[str, ...]:
    """The methods that a ``make_scorer`` object looks for, in order; none if one is not in ``RESPONSES``."""
    model = FixedModel({})
    with suppress(AttributeError):
        scorer(model, None, None)
    return tuple(dict.fromkeys(model.asked)) if set(model.asked) <= set(RESPONSES) else ()
