"""What an engine is: one kind of model on one fold, for many subsets at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.objective import Sweep
from searchfs._evaluation.prepared import MEMORY_CAP, PreparedFold, Unsupported
from searchfs._evaluation.problem import Problem
from searchfs._metrics.fold_scorer import FoldScorer, encode
from searchfs._utils.arrays import Array, Floats, Ints


@dataclass
class Fold:
    """One split, as finite float64 columns that have been through the pipeline's steps."""

    problem: Problem
    index: int
    prepared: PreparedFold

    @property
    def n_train(self) -> int:
        return len(self.prepared.train)

    @property
    def n_test(self) -> int:
        return len(self.prepared.test)

    @property
    def n_columns(self) -> int:
        return self.prepared.n_columns

    @property
    def n_classes(self) -> int:
        """0 for regression. Every class is in the training rows."""
        return 0 if self.problem.classes is None else len(self.problem.classes)

    @property
    def scorer(self) -> FoldScorer:
        return self.problem.fold_scorers[self.index]

    @property
    def is_plain(self) -> bool:
        """False if the real model may compute in float32, or be handed a sparse matrix."""
        return not (self.problem.table.has_single_precision or self.prepared.may_be_sparse)

    @cached_property
    def y_train(self) -> Array:
        """Class numbers, or floats."""
        return encode(self.problem.y_at(self.prepared.train), self.problem.classes)

    @cached_property
    def y_test(self) -> Array:
        return encode(self.problem.y_at(self.prepared.test), self.problem.classes)

    @cached_property
    def weights(self) -> Floats | None:
        """Of the training rows."""
        return self.problem.weights_at(self.prepared.train)

    def read_train(self, part: slice | Ints = slice(None)) -> Floats:
        """A new rows x columns array, the engine's to change."""
        return _finite(self.prepared.dense(False, part))

    def read_test(self, part: slice = slice(None)) -> Floats:
        return _finite(self.prepared.dense(True, part))

    def reserve(self, n_bytes: float) -> None:
        """Call before building tables, with their size for this fold."""
        if n_bytes * len(self.problem.folds) > MEMORY_CAP:
            raise Unsupported(f"the engine's tables would take more than {MEMORY_CAP / 2**30:g} GiB")


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values.sum()):
        raise Unsupported("the model is given missing or infinite values")
    return values


class Engine:
    """Subclasses build their tables in ``__init__``, or raise ``Unsupported`` to have the search refit.

    Batches hold the fold's own columns. Several threads may call one engine at once.

    Attributes
    ----------
    options : mapping
        The allow-list: a test for each of the model's options that may differ from its default.
    exact : bool
        False if it has another solver, precision or random draws than the real model.
    """

    name: ClassVar[str]
    options: ClassVar[Mapping[str, Callable[[Any], bool]]]
    exact = True
    # Shares of impurity add up over a column's one-hot outputs; weights are averaged.
    importances_add_up = False
    # How many times longer than usual its pieces of work are.
    piece_scale = 1

    def __init__(self, model: Any, fold: Fold) -> None:
        self.fold = fold
        self.response = fold.scorer.response(model)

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
        """The model's own, as ``model_importances`` gives them; None to have the real model fitted."""
        return None

    def sweeper(self, columns: Subset) -> Sweep | None:
        return None
