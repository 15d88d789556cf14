"""Rewriting an estimator so that it does to a subset what it does to those columns of the full table."""

import copy
from collections.abc import Callable, Mapping
from functools import cache, partial
from numbers import Integral
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from searchfs._pipelines.cloning import clone, with_options
from searchfs._pipelines.column_map import CannotNarrow, items_of, positions_of
from searchfs._pipelines.flow import Flow
from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.libraries.library import SKIP, Rule
from searchfs._pipelines.parts import is_estimator
from searchfs._pipelines.references import GRIDS, column_options, grids_in, may_name_columns, names_columns


def narrow(estimator: Any, flow: Flow) -> Any:
    """An unfitted estimator, which may share parts with this one; "passthrough" if it has nothing to do."""
    if not names_columns(estimator):
        return estimator
    if isinstance(estimator, list | tuple):
        return type(estimator)(narrow(item, flow) for item in estimator)
    if isinstance(estimator, Pipeline):
        return _pipeline(estimator, flow)
    if isinstance(estimator, ColumnTransformer):
        return _column_transformer(estimator, flow)
    narrowed = _by_library(estimator, flow)
    return "passthrough" if narrowed is SKIP else narrowed


def apply_rule(rule: Rule, owner: Any, name: str, value: Any, flow: Flow) -> Any:
    """An error says which option it is about."""
    try:
        return rule.narrow(value, flow.columns)
    except ValueError as error:
        kind = CannotNarrow if isinstance(error, CannotNarrow) else ValueError
        raise kind(f"{type(owner).__name__}'s {name}: {error.args[0]}") from None


def _pipeline(pipeline: Pipeline, flow: Flow) -> Pipeline:
    narrowed, steps = copy.copy(pipeline), list(pipeline.steps)
    last = max(place for place, (_, step) in enumerate(steps) if names_columns(step))
    for place, (name, step) in enumerate(steps[: last + 1]):
        for_subset = cache(partial(narrow, step, flow))
        steps[place] = name, for_subset()
        if place < last:
            flow = flow.after(step, for_subset)
    narrowed.steps = steps
    return narrowed


def _column_transformer(transformer: ColumnTransformer, flow: Flow) -> ColumnTransformer:
    narrowed, table = copy.copy(transformer), flow.columns.table
    narrowed.transformers = [
        (name, *_branch(part, spec, flow)) for name, part, spec in transformer.transformers
    ]
    if names_columns(transformer.remainder):
        taken = {one for *_, spec in transformer.transformers for one in positions_of(spec, table)}
        rest = [column for column in range(table.n_columns) if column not in taken]
        narrowed.remainder = _branch(transformer.remainder, rest, flow)[0]
    return narrowed


def _branch(part: Any, spec: Any, flow: Flow) -> tuple[Any, Any]:
    table = flow.columns.table
    spec = spec(table.data) if callable(spec) else spec
    references = flow.columns.references(spec)
    if not references:
        return part, []
    if isinstance(spec, str | Integral):
        # A lone name hands the transformer a vector, as text vectorisers need.
        return part, references[0]
    return narrow(part, flow.within(positions_of(spec, table))) if names_columns(part) else part, references


def _by_library(estimator: Any, flow: Flow) -> Any:
    library, options = library_of(estimator), estimator.get_params(deep=False)
    rules, changes = column_options(estimator), {}

    def listed(name: str) -> Any:
        return getattr(flow.fitted(estimator), f"{name}_", None) if options[name] is None else options[name]

    for name in rules.keys() - library.inputs.keys():
        if (value := listed(name)) is not None:
            new = apply_rule(rules[name], estimator, name, value, flow)
            if new is SKIP:
                return SKIP
            if options[name] is not None:
                changes[name] = new
    for name, value in options.items():
        if name in changes or not ((name in rules and name in library.inputs) or names_columns(value)):
            continue
        inner = _flow_to(estimator, name, listed, flow)
        if inner is not None and name in rules:
            changes[name] = apply_rule(rules[name], estimator, name, value, inner)
        elif inner is not None:
            changes[name] = narrow(value, inner)
            if isinstance(changes[name], str):
                return SKIP
    if is_estimator(options.get("estimator")):
        base = changes.get("estimator", estimator.estimator)
        for name in options.keys() & set(GRIDS):
            changes[name] = [_grid(estimator, base, grid, flow) for grid in grids_in(options[name])] or None
    revised = library.revise(estimator, changes, flow.columns)
    return with_options(estimator, revised) if isinstance(revised, dict) else revised


def _flow_to(estimator: Any, name: str, listed: Callable[[str], Any], flow: Flow) -> Flow | None:
    """What one of the estimator's options is about; None if that is no column of the subset."""
    inputs, table = library_of(estimator).inputs, flow.columns.table
    if name not in inputs:
        return flow
    if (source := inputs[name]) is None:
        if getattr(estimator, "passthrough", False):
            raise CannotNarrow(
                f"{type(estimator).__name__}'s {name} numbers predictions and columns together."
            )
        return None
    spec = listed(source)
    if isinstance(spec, str) and spec not in table.positions:
        spec = getattr(flow.fitted(estimator), f"{source}_")
    is_labels = library_of(estimator).detected and table.is_frame
    positions = [table.positions[one] for one in items_of(spec)] if is_labels else positions_of(spec, table)
    return flow.within(positions) if flow.columns.places.keys() & positions else None


def _grid(search: Any, narrowed: Any, grid: Mapping[str, Any], flow: Flow) -> dict[str, Any]:
    """A search's candidates for the subset, less those for steps that are skipped."""
    parts, kept = narrowed.get_params(deep=True), {}
    skipped = tuple(
        f"{key}__"
        for key, part in parts.items()
        if isinstance(part, str) and part == "passthrough" and key not in grid
    )
    for key, candidates in grid.items():
        if key.startswith(skipped):
            continue
        if may_name_columns(key, candidates):
            trials = flow.once(grid, key, partial(_trials, search.estimator, grid, key))
            candidates = [narrow(trial, flow).get_params(deep=True).get(key) for trial in trials]
        kept[key] = candidates
    return kept


def _trials(estimator: Any, grid: Mapping[str, Any], key: str) -> list[Any]:
    """The estimator with each candidate. The step that a key addresses may itself come from the grid."""
    owners = {other: grid[other][0] for other in grid if key.startswith(f"{other}__")}
    return [with_options(estimator, clone(owners | {key: candidate})) for candidate in grid[key]]
