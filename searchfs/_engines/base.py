"""What an engine is: one kind of model on one fold, for many subsets at once."""

from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any, ClassVar

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Pruning, Sweep
from searchfs._core.space import Space
from searchfs._engines.fold import Fold, Limits, Takes
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import PREDICT
from searchfs._utils.arrays import Array, Floats

__all__ = ["Engine", "Fold", "Limits", "Takes"]


class Engine:
    """Subclasses build their tables in ``__init__``, or raise ``Unsupported`` to have the search refit.

    Batches hold the fold's own columns. Several threads may call one engine at once.

    Attributes
    ----------
    options : mapping
        The allow-list: a test for each entry of ``get_params()`` that may differ from its default.
    takes : Takes
        What it takes beyond finite numbers, one target and weights.
    exact : bool
        False if it has another solver, precision or random draws than the real model.
    """

    name: ClassVar[str]
    options: ClassVar[Mapping[str, Callable[[Any], bool]]]
    takes: ClassVar[Takes] = Takes()
    exact = True
    # Shares of impurity add up over a column's one-hot outputs; weights are averaged.
    importances_add_up = False
    # How many times longer than usual its pieces of work are.
    piece_scale = 1

    def __init__(self, model: Any, fold: Fold) -> None:
        self.fold = fold
        self.response = fold.scorer.response(model)

    @classmethod
    def check_options(cls, model: Any) -> None:
        kind: Any = type(model)
        defaults = _default_options(kind)
        for name, value in model.get_params(deep=False).items():
            is_default = name in defaults and _is_same(value, defaults[name])
            if not (is_default or (name in cls.options and cls.options[name](value))):
                raise Unsupported(f"the {cls.name} engine does not take {name}={value!r}")

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        return Limits()

    @cached_property
    def rounding_may_show(self) -> bool:
        """Whether the last digits of its outputs can change the loss, so that even an exact one estimates.

        Columns with repeated values give scores that are equal in theory, to each other or to a threshold.
        Labels need no such care, since an exact engine gives none that is a close call.
        """
        fold = self.fold
        gives_labels = fold.n_classes and self.response == PREDICT
        return fold.problem.metric.is_stepwise and not gives_labels and self._may_tie()

    def _may_tie(self) -> bool:
        return self.fold.has_repeats()

    def respond(self, batch: Batch) -> Array:
        """For each subset, what the model's ``response`` method gives for the scored rows.

        Labels are class numbers. A NaN anywhere in a subset's output has that subset refitted on this fold.
        """
        raise NotImplementedError

    def seconds(self, batch: Batch, size: int) -> float:
        """A rough cost for one of the batch's subsets, of at most ``size`` columns, from counts alone."""
        raise NotImplementedError

    def losses(self, batch: Batch) -> Floats:
        return self.fold.scorer.of_outputs(self.respond(batch), self.response)

    def importances(self, columns: Subset) -> Floats | None:
        """The model's own, as ``model_importances`` gives them; None if it has none, or is to be fitted."""
        return None

    def respond_shuffled(self, columns: Subset, groups: Batch) -> Array | None:
        """Like ``respond``, for the rows of ``fold.shuffle`` with each group of ``columns`` in turn shuffled.

        The first group is empty. Only for a model without importances; None to have the real one fitted.
        """
        return None

    def sweeper(self, columns: Subset) -> Sweep | None:
        return None

    def pruner(self, space: Space) -> Pruning | None:
        return None


@cache
def _default_options(kind: type) -> dict[str, Any]:
    """From an instance, since a signature does not show what a class takes through ``**kwargs``."""
    return dict(kind().get_params(deep=False))


def _is_same(value: Any, default: Any) -> bool:
    # NaN is a default too, and differs from itself.
    return type(value) is type(default) and (value == default or (value != value and default != default))
