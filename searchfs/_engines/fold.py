"""One split, as an engine reads it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from searchfs._evaluation.fit_params import given_params
from searchfs._evaluation.importances import shuffle_order
from searchfs._evaluation.per_fold import Unsupported
from searchfs._evaluation.prepared import MEMORY_CAP, PreparedFold
from searchfs._evaluation.problem import Problem
from searchfs._metrics.fold_scorer import FoldScorer, encode
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Array, Floats, Ints

# Training rows that are looked at for repeated values, and columns at a time.
SAMPLED_ROWS, SAMPLED_COLUMNS = 1_000, 16


class Takes(NamedTuple):
    """What an engine takes beyond finite numbers, one target and weights."""

    gaps: bool = False  # It reads them as NaN.
    categories: bool = False  # It reads pandas' codes, with NaN for a gap.
    several_outputs: bool = False
    fit_params: tuple[str, ...] = ()


class Limits(NamedTuple):
    """Behind a one-hot encoder, the widths beyond which refitting is quicker than the engine."""

    levels: float = math.inf  # Of one of the table's columns. A wider one is never read.
    outputs: float = math.inf  # Of a subset.


class Shuffle(NamedTuple):
    """The training rows on which permutation importances are measured."""

    places: Ints  # Among the fold's training rows.
    order: Ints  # The one of these that each takes its shuffled value from.
    scorer: FoldScorer


@dataclass
class Fold:
    """Training and scored rows, as float64 columns that have been through the pipeline's steps."""

    problem: Problem
    index: int | None
    prepared: PreparedFold
    takes: Takes
    limits: Limits
    # For all of leave-one-out behind a scaler: see ``scales_without_each_row``.
    rescaling: Floats | None = None

    @property
    def leaves_one_out(self) -> bool:
        """Whether it stands for all folds: every row is scored, each by a model of the others."""
        return self.index is None

    @cached_property
    def is_in_sample(self) -> bool:
        return not self.leaves_one_out and np.array_equal(self.prepared.train, self.prepared.test)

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

    @cached_property
    def scorer(self) -> FoldScorer:
        problem = self.problem
        return problem.scorer(self.prepared.test) if self.index is None else problem.fold_scorer(self.index)

    @cached_property
    def shuffle(self) -> Shuffle:
        problem, train = self.problem, self.prepared.train
        places = problem.places_to_shuffle(train)
        return Shuffle(places, shuffle_order(len(places), problem.seed), problem.scorer(train[places]))

    @property
    def is_plain(self) -> bool:
        """False if the real model may compute in float32, or be handed a sparse matrix."""
        prepared = self.prepared
        return not (
            self.problem.table.has_single_precision or prepared.mixes_precisions or prepared.may_be_sparse
        )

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

    @property
    def categories(self) -> dict[int, pd.CategoricalDtype]:
        """By column, for those that are read as codes."""
        return self.prepared.categories

    @cached_property
    def fit_params(self) -> dict[str, Any]:
        """The user's ``params`` for the training rows and all columns."""
        return given_params(self.problem, self.prepared.train)

    def read_train(self, part: slice | Ints = slice(None)) -> Floats:
        """A new rows x columns array, the engine's to change."""
        return self._checked(self.prepared.dense(False, part))

    def read_test(self, part: slice = slice(None)) -> Floats:
        return self._checked(self.prepared.dense(True, part))

    def has_repeats(self) -> bool:
        """Whether a column has a value twice, or nearly, among the scored and some of the training rows."""
        parts = self.read_test(), self.read_train(slice(SAMPLED_ROWS))
        for start in range(0, self.n_columns, SAMPLED_COLUMNS):
            for part in parts:
                values = np.sort(part[:, start : start + SAMPLED_COLUMNS], axis=0)
                if (np.diff(values, axis=0) <= 1e-13 * np.maximum(-values[0], values[-1])).any():
                    return True
        return False

    def steps_may_shift(self) -> bool:
        """Whether a step gets a column so far from zero that its centre depends on the order of a sum."""
        if not split_pipeline(self.problem.estimator)[0]:
            return False
        sample = self.problem.table.as_pandas.head(SAMPLED_ROWS).select_dtypes("number").astype(float)
        spans = sample.max() - sample.min()
        return bool((sample.abs().max() > 1e7 * spans.where(spans > 0, 1)).any())

    def reserve(self, n_bytes: float) -> None:
        """Call before building tables, with their size for this fold."""
        if n_bytes * (1 if self.leaves_one_out else len(self.problem.folds)) > MEMORY_CAP:
            raise Unsupported(f"the engine's tables would take more than {MEMORY_CAP / 2**30:g} GiB")

    def check(self, model: Any) -> None:
        """Raise ``Unsupported`` for what the engine does not take. Gaps are found as they are read."""
        y, takes = self.problem.y, self.takes
        if np.ndim(y) != 1 and not takes.several_outputs:
            raise Unsupported("y has several outputs")
        if not self.n_classes and np.asarray(y).dtype.kind not in "biuf":
            raise Unsupported("y is not numeric")
        if not self.prepared.is_numeric or (self.categories and not takes.categories):
            raise Unsupported("X is not all numbers")
        if others := sorted(set(self.fit_params).difference(takes.fit_params)):
            raise Unsupported(f"the fit takes params ({', '.join(others)})")
        if self.prepared.may_be_sparse and not get_tags(model).input_tags.sparse:
            raise Unsupported("the pipeline may give a sparse matrix to a model that takes none")
        if self.n_classes and not np.bincount(self.y_train, self.weights, self.n_classes).all():
            raise Unsupported("a fold's training rows lack a class")

    def _checked(self, values: Floats) -> Floats:
        if not np.isfinite(values.sum()) and (not self.takes.gaps or np.isinf(values).any()):
            raise Unsupported("the model is given missing or infinite values")
        return values
