"""Finding what in an estimator refers to particular columns."""

from collections.abc import Mapping
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from searchfs._pipelines.column_map import is_collection, positions_of
from searchfs._pipelines.libraries import LIBRARIES, library_of
from searchfs._pipelines.libraries.library import Rule
from searchfs._pipelines.parts import is_estimator, parts_of
from searchfs._tables.table import Table

GRIDS = ("param_grid", "param_distributions")
_OPTION_NAMES = {key.rpartition(".")[2] for library in LIBRARIES for key in library.options}


def column_options(estimator: Any) -> dict[str, Rule]:
    """The rules for those of the estimator's own options that refer to columns."""
    library, options = library_of(estimator), estimator.get_params(deep=False)
    return {
        name: rule
        for name, rule in library.options.items()
        if name in options
        and (rule.applies(options[name]) or (name in library.detected and options[name] is None))
    }


def names_columns(value: Any) -> bool:
    """Whether anything in an estimator, or in a list of them, refers to particular columns."""
    if isinstance(value, list | tuple):
        return any(map(names_columns, value))
    return is_estimator(value) and any(map(_names_columns_itself, parts_of(value)))


def only_detects_columns(estimator: Any) -> bool:
    """Whether all that refers to columns are steps that find their own, so that it may serve any subset."""
    return all(
        library_of(part).detected and all(getattr(part, name) is None for name in column_options(part))
        for part in filter(_names_columns_itself, parts_of(estimator))
    )


def _names_columns_itself(part: Any) -> bool:
    if isinstance(part, ColumnTransformer):
        return True
    grids = [
        grid for name in GRIDS if hasattr(part, "estimator") for grid in grids_in(getattr(part, name, ()))
    ]
    if any(may_name_columns(*entry) for grid in grids for entry in grid.items()):
        return True
    return bool(library_of(part).options and column_options(part))


def grids_in(value: Any) -> list[Mapping[str, Any]]:
    return [value] if isinstance(value, Mapping) else list(value or ())


def may_name_columns(key: str, candidates: Any) -> bool:
    """Whether some of a grid's candidates for one parameter may do so."""
    if not is_collection(candidates):
        return False
    is_option = key.rpartition("__")[2] in _OPTION_NAMES
    return any(names_columns(one) or (is_option and hasattr(one, "__len__")) for one in candidates)


def unread_columns(estimator: Any, table: Table) -> set[int]:
    """The columns that a leading ColumnTransformer drops."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[0][1]
    if not isinstance(estimator, ColumnTransformer):
        return set()
    branches = [(part, set(positions_of(spec, table))) for _, part, spec in estimator.transformers]
    listed = set().union(*(columns for _, columns in branches))
    read = set().union(*(columns for part, columns in branches if part != "drop"))
    return (set(range(table.n_columns)) if estimator.remainder == "drop" else listed) - read
