"""Groups for the splitters inside an estimator."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.pipeline import FeatureUnion, Pipeline

from searchfs._pipelines.libraries import LIBRARIES
from searchfs._pipelines.parts import is_estimator, is_sampler, parts_of
from searchfs._pipelines.routing import consumes


def has_group_splitter(estimator: Any) -> bool:
    return any(map(_may_split_by_group, parts_of(estimator)))


def needs_routed_groups(estimator: Any) -> bool:
    """Whether a splitter is inside a meta-estimator that may hand it only some of the rows."""
    reached = {id(part) for _, part in _parts_on_all_rows(estimator)}
    return any(id(part) not in reached and _splits_by_group(part) for part in parts_of(estimator))


@contextmanager
def giving_groups(model: Any, X: Any, y: Any, groups: Any, routing: bool) -> Iterator[dict[str, Any]]:
    """For one fit of ``model``, with the parameters to add to it.

    Few estimators pass groups on without routing, and some not with it, but all take ready-made splits.
    """
    params, splitters = {}, []
    for prefix, part in _parts_on_all_rows(model):
        if not _may_split_by_group(part):
            continue
        if any(part.fit.__module__.startswith(f"{library.package}.") for library in LIBRARIES):
            splitters.append((part, part.cv))
            part.cv = list(part.cv.split(X, y, groups))
        elif (part is model or not routing) and _takes_groups(part):
            params[f"{prefix}groups"] = groups
    yield params
    for part, splitter in splitters:
        part.cv = splitter


def without_group_splitters(estimator: Any) -> Any:
    """The estimator, changed to use as many plain folds, for a caller that has no groups to give."""
    for part in filter(_splits_by_group, parts_of(estimator)):
        part.cv = max(getattr(part.cv, "n_splits", 5), 2)
    return estimator


def _takes_groups(part: Any) -> bool:
    parameters = inspect.signature(part.fit).parameters
    return "groups" in parameters or (
        _splits_by_group(part) and any(one.kind is one.VAR_KEYWORD for one in parameters.values())
    )


def _splits_by_group(part: Any) -> bool:
    cv = getattr(part, "cv", None)
    return hasattr(cv, "get_n_splits") and consumes(cv, "groups", "split")


def _may_split_by_group(part: Any) -> bool:
    """A third-party splitter need not say that it reads them."""
    split = getattr(getattr(part, "cv", None), "split", None)
    return _splits_by_group(part) or (inspect.ismethod(split) and not split.__module__.startswith("sklearn."))


def _parts_on_all_rows(estimator: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The parts that are fitted on the very rows that the estimator is, with their fit parameters' prefix."""
    if not is_estimator(estimator):
        return
    yield prefix, estimator
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            if is_sampler(step):
                return
            yield from _parts_on_all_rows(step, f"{prefix}{name}__")
    elif isinstance(estimator, TransformedTargetRegressor):
        yield from _parts_on_all_rows(estimator.regressor, prefix)
    elif isinstance(estimator, ColumnTransformer):
        for part in (*(part for _, part, _ in estimator.transformers), estimator.remainder):
            yield from _parts_on_all_rows(part, prefix)
    elif isinstance(estimator, FeatureUnion):
        for _, part in estimator.transformer_list:
            yield from _parts_on_all_rows(part, prefix)
