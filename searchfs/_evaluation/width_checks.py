"""Estimators that fit only the full table, which would then win for want of a rival."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from searchfs._evaluation.attempt import attempt
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter
from searchfs._pipelines.column_map import CannotNarrow
from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.parts import parts_of
from searchfs._pipelines.references import GRIDS, grids_in, names_columns
from searchfs._pipelines.restriction import COLUMN_PARAMS, Restriction
from searchfs._tables.table import Table, take_columns


def check_subsets_fit(fitter: Fitter, columns: list[int]) -> None:
    """Before a search among ``columns``. It fits only if some option is as long as the table is wide."""
    problem = fitter.problem
    if problem.table.n_columns < 2 or not columns:
        return
    _check_narrowing(problem, columns[:1])
    widths = {problem.table.n_columns, len(columns)} - {1}
    suspects = [name for name, shape in _array_options(problem) if widths & set(shape)]
    # One column would be broadcast against the option.
    if suspects and (len(columns) < 3 or _error(fitter, columns[:2])):
        _check_smaller_sets(fitter, columns, suspects)


def check_not_only_all_columns(fitter: Fitter, columns: list[int]) -> None:
    """After a search among ``columns`` in which every smaller subset failed."""
    if fitter.problem.table.n_columns > 1:
        _check_smaller_sets(fitter, columns, [name for name, _ in _array_options(fitter.problem)])


def _check_narrowing(problem: Problem, columns: list[int]) -> None:
    """Raise what would fail every subset, and leave other errors to the subsets that have them."""
    restriction = Restriction(problem.table, problem.y, columns)
    try:
        if problem.make is None:
            restriction.estimator(problem.estimator)
        if isinstance(problem.params, Mapping):
            restriction.params(problem.params, problem.estimator)
    except CannotNarrow:
        raise
    except Exception:
        return


def _check_smaller_sets(fitter: Fitter, columns: list[int], suspects: list[str]) -> None:
    problem, everything = fitter.problem, list(range(fitter.problem.table.n_columns))
    # A model may need some column in particular, so several are left out in turn.
    left_out = sorted({columns[0], columns[len(columns) // 2], columns[-1]})
    errors = []
    for column in left_out:
        errors.append(_error(fitter, [one for one in everything if one != column]))
        if errors[-1] is None:
            return
    if _error(fitter, everything):
        return
    # A model that needs so many columns, as PCA(10) does, takes one more. But that one may not reach it.
    if problem.make is not None or names_columns(problem.estimator):
        is_tied_to_width = bool(suspects)
    else:
        is_tied_to_width = _error(Fitter(_widened(problem)), [*everything, len(everything)]) is not None
    if is_tied_to_width:
        option = f"{' or '.join(dict.fromkeys(suspects))} seems" if suspects else "an option seems"
        raise CannotNarrow(
            f"The estimator fits all {len(everything):,} columns of X but no fewer ({errors[0]}): "
            f"{option} to hold a value for each column, and cannot be narrowed to a subset."
        ) from errors[0]


def _error(fitter: Fitter, columns: list[int]) -> Exception | None:
    outcome = attempt(fitter, tuple(columns), 0)
    return outcome if isinstance(outcome, Exception) else None


def _widened(problem: Problem) -> Problem:
    """With the first column once more, at the end."""
    table, label = problem.table, f"{problem.table.labels[0]}_again"
    if isinstance(table.data, pd.DataFrame):
        wider = table.data.copy(deep=False)
        wider[label if isinstance(table.labels[0], str) else -1] = table.data.iloc[:, 0].array
    elif table.is_frame:
        frame = nw.from_native(table.data, eager_only=True)
        wider = frame.with_columns(frame[:, 0].alias(label)).to_native()
    else:
        wider = take_columns(table.data, [*range(table.n_columns), 0])
    return replace(problem, table=Table(wider), folds=problem.folds[:1])


def _array_options(problem: Problem) -> Iterator[tuple[str, tuple[int, ...]]]:
    """The name and shape of each array of numbers that the user has set, and that is not narrowed."""
    for part in parts_of(problem.estimator):
        narrowed, defaults = library_of(part).options, inspect.signature(type(part).__init__).parameters
        for name, value in part.get_params(deep=False).items():
            is_default = name in defaults and value is defaults[name].default
            if name in GRIDS:
                value = [
                    one for grid in grids_in(value) for many in grid.values() for one in _candidates(many)
                ]
                yield from ((name, shape) for one in value for shape in _shapes(one))
            elif name not in narrowed and name != "cv" and not is_default:
                yield from ((f"{type(part).__name__}'s {name}", shape) for shape in _shapes(value))
    if isinstance(problem.params, Mapping):
        for key, value in problem.params.items():
            if key.rpartition("__")[2] not in COLUMN_PARAMS:
                yield from ((f"params' {key}", shape) for shape in _shapes(value))


def _candidates(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple | np.ndarray) else []


def _shapes(value: Any) -> Iterator[tuple[int, ...]]:
    if isinstance(value, partial):
        value = value.keywords
    if isinstance(value, Mapping):
        for item in value.values():
            yield from _shapes(item)
    elif isinstance(value, np.ndarray | pd.Series | pd.DataFrame):
        if value.size > 1:
            yield value.shape
    elif isinstance(value, list | tuple) and value:
        if not isinstance(value[0], Number):
            yield from ((len(value), *shape) for shape in _shapes(value[0]))
        elif len(value) > 1:
            yield (len(value),)
