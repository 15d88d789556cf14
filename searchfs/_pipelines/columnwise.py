"""Steps that treat each column on its own, and which input each of their outputs comes from."""

import inspect
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from searchfs._pipelines.column_map import positions_of
from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.libraries.library import ColumnWise
from searchfs._pipelines.parts import is_estimator
from searchfs._tables.table import Table
from searchfs._utils.arrays import Ints

Declared = TypeVar("Declared")
_MARK = "_searchfs_columnwise"


def columnwise(transformer: Declared) -> Declared:
    """Declare that a transformer treats each column on its own, so that a pipeline with it keeps its engine.

    What it makes of one column must be the same whatever other columns it gets, and dense. The search tries
    that on some of the columns, and refits the pipeline if it does not hold there.

    Parameters
    ----------
    transformer : class or function
        A transformer's class, or the function of a ``FunctionTransformer``. Subclasses are not declared with
        it. It returns one output for each input, in their order, unless ``get_feature_names_out`` names each
        output after its input: ``age``, or ``age_`` and any ending.

    Returns
    -------
    class or function
        The same one, so that this serves as a decorator.

    Examples
    --------
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> @columnwise
    ... def clipped(X):
    ...     return X.clip(-3, 3)
    >>> step = FunctionTransformer(clipped)
    """
    if not (
        inspect.isfunction(transformer)
        or (inspect.isclass(transformer) and hasattr(transformer, "transform"))
    ):
        raise TypeError(f"transformer takes a transformer's class or a Python function; got {transformer!r}.")
    setattr(transformer, _MARK, True)
    return transformer


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers in front of the model, and the model."""
    if type(estimator) is not Pipeline:
        return [], estimator
    steps, model = split_pipeline(estimator.steps[-1][1])
    return [step for _, step in estimator.steps[:-1] if is_estimator(step)] + steps, model


def transformers_in(step: Any) -> Iterator[Any]:
    """The step, or if it only hands columns on to others, those."""
    if type(step) is Pipeline:
        parts = [part for _, part in step.steps]
    elif type(step) is ColumnTransformer:
        parts = [part for _, part, _ in step.transformers] + [step.remainder]
    else:
        parts = []
        if is_estimator(step) or hasattr(step, "transform"):
            yield step
    for part in parts:
        yield from transformers_in(part)


def is_declared(step: Any) -> bool:
    owner = step.func if type(step) is FunctionTransformer else type(step)
    return _MARK in getattr(owner, "__dict__", ())


def entry_of(step: Any) -> ColumnWise:
    """What is known of a column-wise transformer."""
    known = None if is_declared(step) else library_of(step).columnwise_entry(step)
    return known or ColumnWise(_origins_by_name, is_row_wise=False)


def column_mixer(step: Any) -> Any:
    """The first part of ``step`` that is not known to treat each column on its own, if any."""
    for part in transformers_in(step):
        entry = library_of(part).columnwise_entry(part)
        if not (is_declared(part) or (entry and entry.applies(part))):
            return part
    return None


def origins(step: Any, inputs: Ints) -> Ints:
    """For a fitted ``step`` without a mixer, the entry of ``inputs`` behind each output column."""
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            inputs = origins(part, inputs)
        return inputs
    if isinstance(step, ColumnTransformer):
        branches = [
            (part, _branch_positions(step, spec)) for _, part, spec in step.transformers_ if part != "drop"
        ]
        return np.concatenate(
            [inputs[:0], *(origins(part, inputs[taken]) for part, taken in branches if taken)]
        )
    own = entry_of(step).origins(step)
    return inputs if own is None else inputs[own]


def _branch_positions(step: Any, spec: Any) -> list[int]:
    names = getattr(step, "feature_names_in_", None)
    return positions_of(spec, Table(pd.DataFrame(np.empty((1, step.n_features_in_)), columns=names)))


def _origins_by_name(step: Any) -> Ints | None:
    """The input with the longest name that begins an output's. None unless every output has one."""
    try:
        names = getattr(step, "feature_names_in_", None)
        names = [f"x{place}" for place in range(step.n_features_in_)] if names is None else list(names)
        outputs = list(map(str, step.get_feature_names_out(names)))
    except AttributeError:
        return None
    positions, found = {str(name): place for place, name in enumerate(names)}, []
    for name in outputs:
        while name not in positions:
            name, separator, _ = name.rpartition("_")
            if not separator:
                return None
        found.append(positions[name])
    return np.array(found, np.intp)
