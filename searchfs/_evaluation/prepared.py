"""Pipelines whose steps treat each column on its own: transformed once a fold, not once a subset."""

import copy
import math
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from searchfs._core.batch import Batch, Subset
from searchfs._evaluation.fit_params import weights_requested
from searchfs._evaluation.per_fold import PerFold, Unsupported
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import quickest_input
from searchfs._evaluation.weights import gets_routed_weights
from searchfs._metrics.losses import takes_weights
from searchfs._pipelines.cloning import clone
from searchfs._pipelines.columnwise import (
    column_mixer,
    entry_of,
    is_declared,
    origins,
    split_pipeline,
    transformers_in,
)
from searchfs._pipelines.inner_splits import has_group_splitter
from searchfs._pipelines.parts import parts_of
from searchfs._pipelines.references import names_columns
from searchfs._tables.table import Table, take_columns
from searchfs._utils.arrays import Bools, Floats, Ints

# In bytes over all folds, for an engine's tables, and for transformed folds, which else are made on demand.
MEMORY_CAP = 2**30
CHECKED_ROWS = 500


class PreparedFold:
    """The table as the model sees it in one fold.

    Attributes
    ----------
    outputs : list of tuples, or None
        The model's columns that come from each of the table's; None if they are the same.
    categories : dict
        The dtype of each of the model's columns that is a pandas category.
    is_numeric : bool
        Whether all the others are numbers.
    mixes_precisions : bool
        Whether the model gets some subsets as float32 and others not, by the table or by an encoder's dtype.
    may_be_sparse : bool
        Whether the pipeline hands some subsets to the model as sparse matrices.
    """

    def __init__(self, problem: Problem, steps: list[Any], split: tuple[Ints, Ints]) -> None:
        self._table = problem.table
        self.train, self.test = split
        self.n_columns = problem.table.n_columns
        self.outputs: list[Subset] | None = None
        self.kept: tuple[Table, Table] | None = None
        self.may_be_sparse = False
        self.mixes_precisions = problem.table.mixes_precisions or any(map(_gives_single_precision, steps))
        self._left_out: set[int] = set()
        self._shown: slice | Ints = slice(None)
        self._input = quickest_input(problem)
        self._steps = make_pipeline(*map(clone, steps)) if steps else None
        if self._steps is None:
            self.categories, self.is_numeric = _column_kinds(self._table)
            return
        X_train = Table(self._steps.fit_transform(self._untransformed(self.train), problem.y_at(self.train)))
        sources = origins(self._steps, np.arange(self.n_columns))
        self.categories, self.is_numeric = _column_kinds(X_train)
        if len(sources) != X_train.n_columns or not self.is_numeric:
            raise Unsupported("the pipeline does not give the model plain numbers")
        if not np.array_equal(sources, np.arange(self.n_columns)):
            pieces = np.split(
                np.argsort(sources, kind="stable"), np.bincount(sources, minlength=self.n_columns).cumsum()
            )
            self.outputs = [tuple(piece.tolist()) for piece in pieces[:-1]]
        self.n_columns = len(sources)
        self._sparse, self._sparse_below = _sparse_outputs(
            [step for _, step in self._steps.steps], len(sources)
        )
        self.may_be_sparse = bool(self._sparse.any())
        if X_train.is_sparse and not self.may_be_sparse:
            raise Unsupported("a step's output is sparse")
        X_test = Table(self._steps.transform(self._untransformed(self.test)))
        n_values = X_train.data.nnz * 1.5 if X_train.is_sparse else X_train.n_rows * self.n_columns
        if n_values * (1 + len(self.test) / len(self.train)) * 8 * len(problem.folds) <= MEMORY_CAP:
            self.kept = X_train, X_test
        elif not all(entry_of(part).is_row_wise for part in transformers_in(self._steps)):
            raise Unsupported(f"the transformed folds would take more than {MEMORY_CAP / 2**30:g} GiB")

    def to_outputs(self, batch: Batch) -> Batch:
        return batch if self.outputs is None else batch.expand(self.outputs)

    def narrowed(self, most_outputs: float) -> "PreparedFold":
        """For reading ``dense`` rows without the columns that have more outputs each than this."""
        left_out = {column for column, own in enumerate(self.outputs or ()) if len(own) > most_outputs}
        if not left_out or self.categories:
            return self
        outputs = [() if column in left_out else own for column, own in enumerate(self.outputs or ())]
        shown = sorted(output for own in outputs for output in own)
        if not shown:
            raise Unsupported("every column has too many levels for the engine")
        view = copy.copy(self)
        view._left_out, view._shown, view.n_columns = left_out, np.array(shown), len(shown)
        view.outputs = [tuple(np.searchsorted(shown, own).tolist()) for own in outputs]
        view.may_be_sparse = bool(self._sparse[shown].any())
        return view

    def covers(self, batch: Batch) -> Bools:
        """Which subsets have no column that was left out."""
        in_base = self._left_out.intersection(batch.base)
        return np.array([self._left_out.intersection(flips) == in_base for flips in batch.flips])

    def dense(self, scored: bool, part: slice | Ints = slice(None)) -> Floats:
        """A new float64 array of the training or the scored rows, or of a ``part`` of them."""
        if self.kept is not None:
            return _as_floats(self.kept[scored], part, self._shown)
        rows = (self.test if scored else self.train)[part]
        if self._steps is None and self._table.is_light and not self.categories:
            return np.asarray(self._table.numbers[rows], np.float64)
        X = self._untransformed(rows)
        return _as_floats(
            Table(X if self._steps is None else self._steps.transform(X)), slice(None), self._shown
        )

    def model_inputs(self, columns: Subset) -> list[Any]:
        """The training and the scored rows that the restricted pipeline would hand to the model."""
        assert self.kept is not None
        outputs = list(self.to_outputs(Batch([columns]))[0])
        sides = [_in_same_layout(side, outputs) for side in self._sliceable]
        if not self.may_be_sparse:
            return sides
        if self._sparse[outputs].any() and self._densities[outputs].mean() < self._sparse_below:
            return [sparse.csr_matrix(side) for side in sides]
        return [side.toarray(order="C") if sparse.issparse(side) else side for side in sides]

    def _untransformed(self, rows: Ints) -> Any:
        return self._table.rows_of(self._input, rows)

    @cached_property
    def _sliceable(self) -> list[Any]:
        return [side.data.tocsc() if side.is_sparse else side.data for side in self.kept or ()]

    @cached_property
    def _densities(self) -> Floats:
        X_train = self._sliceable[0]
        return np.where(self._sparse, np.asarray((X_train != 0).sum(axis=0)).ravel() / X_train.shape[0], 1.0)


def _as_floats(table: Table, part: slice | Ints, shown: slice | Ints = slice(None)) -> Floats:
    if any(isinstance(dtype, pd.CategoricalDtype) for dtype in table.dtypes):
        frame = table.data.iloc[part].copy()
        for column in _column_kinds(table)[0]:
            codes = frame.iloc[:, column].cat.codes
            frame.isetitem(column, codes.where(codes >= 0))
        table, part = Table(frame), slice(None)
    values: Any = (table.data if table.is_sparse else table.numbers)[part][:, shown]
    return np.array(values.toarray() if table.is_sparse else values, np.float64)


def _gives_single_precision(step: Any) -> bool:
    dtypes = (getattr(part, "dtype", None) for part in parts_of(step))
    return any(dtype in (np.float32, np.float16, "float32", "float16") for dtype in dtypes)


def _in_same_layout(X: Any, columns: list[int]) -> Any:
    """These columns, in the memory order that the steps gave: it sets the order of the model's sums."""
    is_by_row = isinstance(X, np.ndarray) and X.flags.c_contiguous
    return X.take(columns, axis=1) if is_by_row else take_columns(X, columns)


def _column_kinds(table: Table) -> tuple[dict[int, pd.CategoricalDtype], bool]:
    """The dtypes of the category columns, and whether all other columns are numbers."""
    if table.is_numeric or not isinstance(table.data, pd.DataFrame):
        return {}, table.is_numeric
    dtypes = enumerate(table.data.dtypes)
    categories = {column: dtype for column, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}
    others = table.data.select_dtypes(exclude="category")
    return categories, others.empty or Table(others).is_numeric


def _sparse_outputs(steps: list[Any], n_outputs: int) -> tuple[Bools, float]:
    """Which outputs start out sparse, and the density below which the model gets them so."""
    place = next((place for place, step in enumerate(steps) if _makes_sparse(step)), None)
    if place is None:
        return np.zeros(n_outputs, bool), 0.0
    step = steps[place]
    for later in steps[place + 1 :]:
        if not (type(later) is MaxAbsScaler or (type(later) is StandardScaler and not later.with_mean)):
            raise Unsupported(f"{type(later).__name__} follows a step whose output may be sparse")
    if not isinstance(step, ColumnTransformer):
        if any(isinstance(part, ColumnTransformer) for part in parts_of(step)):
            raise Unsupported("a nested ColumnTransformer's output may be sparse")
        return np.ones(n_outputs, bool), math.inf
    is_sparse = np.zeros(n_outputs, bool)
    for name, part, _ in step.transformers_:
        is_sparse[step.output_indices_[name]] = not isinstance(part, str) and _makes_sparse(part)
    return is_sparse, step.sparse_threshold


def _makes_sparse(step: Any) -> bool:
    if isinstance(step, ColumnTransformer) and not step.sparse_threshold:
        return False
    return any(entry_of(part).is_sparse(part) for part in transformers_in(step))


def prepare(problem: Problem) -> PerFold[PreparedFold]:
    if problem.make is not None:
        raise Unsupported("the estimator is a function of the columns")
    steps, model = split_pipeline(problem.estimator)
    for step in steps:
        if (mixer := column_mixer(step)) is not None:
            raise Unsupported(f"{type(mixer).__name__} is not known to treat each column on its own")
    if problem.groups is not None and any(map(has_group_splitter, steps)):
        raise Unsupported("a step splits the rows by group")
    if steps and problem.params:
        raise Unsupported("the fit takes params")
    if problem.table.is_sparse:
        raise Unsupported("X is sparse")
    if not problem.metric.responses:
        raise Unsupported("the scorer takes the fitted model itself")
    if steps and names_columns(model):
        raise Unsupported("the model's options name columns")
    if problem.weights is not None and problem.sklearn_config["enable_metadata_routing"]:
        steps, model = split_pipeline(weights_requested(problem))
        if any(map(gets_routed_weights, steps)) or gets_routed_weights(model) != takes_weights(model.fit):
            raise Unsupported("the weights are routed elsewhere than to the model")
    folds = prepared_folds(problem)
    for columns in _doubtful_subsets(problem.table, steps):
        _check_subset(problem, folds.first[0], columns)
    return folds


def prepared_folds(problem: Problem) -> PerFold[PreparedFold]:
    """For a problem that ``prepare`` takes."""
    return PerFold(partial(_prepare_fold, problem, split_pipeline(problem.estimator)[0]), len(problem.folds))


def _prepare_fold(problem: Problem, steps: list[Any], fold: int) -> PreparedFold:
    try:
        with config_context(**problem.sklearn_config):
            return PreparedFold(problem, steps, problem.folds[fold])
    except Unsupported:
        raise
    except Exception as error:
        raise Unsupported(f"the pipeline fails on all columns together ({type(error).__name__})") from error


def _doubtful_subsets(table: Table, steps: list[Any]) -> list[Subset]:
    """Those on which column-wise steps may yet act otherwise than on the whole table.

    A column's dtype can depend on its neighbours, as in an array. Some of scikit-learn's steps then refuse
    booleans, and other libraries' steps choose their columns by dtype. A declaration may be mistaken.
    """
    parts = [part for step in steps for part in transformers_in(step)]
    kinds: dict[str, list[int]] = {}
    if parts and table.is_frame and len(table.dtypes) > 1:
        for column, dtype in enumerate(table.as_pandas.dtypes):
            kinds.setdefault("f" if dtype.kind in "iu" else dtype.kind, []).append(column)
    if all(type(part).__module__.startswith("sklearn.") and not is_declared(part) for part in parts):
        return [tuple(kinds["b"])] if "b" in kinds else []
    subsets = [tuple(columns) for columns in kinds.values() if len(columns) < table.n_columns]
    if any(map(is_declared, parts)) and table.n_columns > 1:
        subsets.append(tuple(range(1, table.n_columns, 2)))
    return subsets


def _check_subset(problem: Problem, fold: PreparedFold, columns: Subset) -> None:
    if not (outputs := list(fold.to_outputs(Batch([columns]))[0])):
        return
    X = problem.table.rows_of(take_columns(problem.table.data, columns), fold.train)
    try:
        with config_context(**problem.sklearn_config):
            for step in split_pipeline(problem.estimator_for(columns))[0]:
                X = make_pipeline(clone(step)).fit_transform(X, problem.y_at(fold.train))
        own, expected = (
            _as_floats(Table(X), slice(CHECKED_ROWS)),
            fold.dense(False, slice(CHECKED_ROWS))[:, outputs],
        )
    except Exception as error:
        raise Unsupported(f"the pipeline fails on some columns alone ({type(error).__name__})") from error
    if own.shape != expected.shape or not np.allclose(own, expected, 1e-7, 1e-9, equal_nan=True):
        raise Unsupported("what the pipeline makes of a column depends on the other columns")
