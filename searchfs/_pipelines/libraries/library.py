"""What is known about a library's options, and the rules that several libraries share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from searchfs._pipelines.column_map import CannotNarrow, ColumnMap, is_collection, items_of
from searchfs._utils.arrays import Floats, Ints

# In place of an option's value, or of a step: nothing is left for the step to do.
SKIP: Any = object()


def is_given(value: Any) -> bool:
    return value is not None and not (isinstance(value, str) and value in ("", "auto"))


@dataclass(frozen=True)
class Rule:
    """``narrow(value, columns)`` rewrites an option for a subset, if it ``applies`` to that value."""

    narrow: Callable[[Any, ColumnMap], Any]
    applies: Callable[[Any], bool] = is_collection


@dataclass(frozen=True)
class Offset:
    """A fit parameter with each row's starting prediction.

    ``respond(model, method, X, offset, **options)`` is what that method would give if it knew the offset.
    ``inverse_link(model)`` turns raw scores into predictions, and raises if there is no way to tell.
    """

    name: str
    respond: Callable[..., Any]
    inverse_link: Callable[[Any], Callable[[Floats], Floats]]


def logistic(raw: Floats) -> Floats:
    """The second of two classes' probability, or with a column for each class, all of them."""
    return np.asarray(softmax(raw, axis=1) if raw.ndim > 1 else expit(raw))


@dataclass(frozen=True)
class ColumnWise:
    """A transformer whose outputs for one column are the same whatever other columns it gets.

    Attributes
    ----------
    origins : function
        For the fitted step, the position of the input behind each output. None if they are the same.
    applies, is_sparse : function
        Whether it is column-wise with the step's options, and whether its output then is sparse.
    is_row_wise : bool
        Whether ``transform`` gives any of the training rows just what ``fit_transform`` gave them.
    """

    origins: Callable[[Any], Ints | None] = lambda step: None
    applies: Callable[[Any], bool] = lambda step: True
    is_sparse: Callable[[Any], bool] = lambda step: False
    is_row_wise: bool = True


@dataclass(frozen=True)
class Library:
    """The options of one package's estimators, and of their subclasses.

    A key is an option's name, or ``Class.name`` if it means this only in that class.

    Attributes
    ----------
    options, fit_options : dict
        The rules for those that refer to columns, in the constructor and in ``fit``.
    inputs : dict
        For an option that is about only some of the columns, the option that lists them; None for no columns.
    columnwise : dict
        Its column-wise transformers, by class name. This alone does not hold for subclasses.
    detected : tuple of str
        Options that ``fit`` works out if they are None, and keeps under that name with an underscore.
    revise : function
        ``revise(estimator, changes, columns)`` settles options that depend on each other. It returns the
        changes, another estimator, or ``SKIP``.
    seeds, threads : tuple of str
        Every name of the option. The first is the one to set.
    lists_given_options_only : bool
        Whether ``get_params`` leaves out what was not given, and copies the rest.
    """

    package: str
    options: Mapping[str, Rule] = field(default_factory=dict)
    fit_options: Mapping[str, Rule] = field(default_factory=dict)
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    columnwise: Mapping[str, ColumnWise] = field(default_factory=dict)
    detected: tuple[str, ...] = ()
    revise: Callable[[Any, dict[str, Any], ColumnMap], Any] = lambda estimator, changes, columns: changes
    offset: Offset | None = None
    seeds: tuple[str, ...] = ("random_state",)
    threads: tuple[str, ...] = ("n_jobs",)
    lists_given_options_only: bool = False

    def columnwise_entry(self, step: Any) -> ColumnWise | None:
        kind = type(step)
        return self.columnwise.get(kind.__name__) if kind.__module__.split(".")[0] == self.package else None


def repeated(widths: Any) -> Ints:
    """The origins of outputs that stand in their input's place, so many for each."""
    return np.repeat(np.arange(len(widths)), widths)


def restarts_its_draws(step: Any) -> bool:
    """For a step that makes a generator from its seed for each column. A generator would run on."""
    return isinstance(step.random_state, Integral)


def like(value: Any, items: list[Any]) -> Any:
    """A tuple for a tuple, and else a list: libraries tell them apart."""
    return tuple(items) if isinstance(value, tuple) else items


def per_column(value: Any, columns: ColumnMap) -> Any:
    return like(value, columns.values(value))


def by_key(value: Mapping[Any, Any], columns: ColumnMap) -> Any:
    return {new: item for key, item in value.items() for new in columns.references([key])} or None


def column_sets(value: Any, columns: ColumnMap) -> list[list[Any]]:
    return [kept for group in value if (kept := columns.references(group))]


def by_label(value: Mapping[Any, Any], columns: ColumnMap) -> Any:
    return {new: item for key, item in value.items() for new in columns.by_label(key)} or None


def labels_or_skip(value: Any, columns: ColumnMap) -> Any:
    kept = [new for label in items_of(value) for new in columns.by_label(label)]
    if not kept:
        return SKIP
    return kept if is_collection(value) else kept[0]


def _refuse(value: Any, columns: ColumnMap) -> Any:
    raise CannotNarrow("It numbers the columns of the full table, and cannot be rewritten for a subset.")


def is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping)


ONE_TO_ONE = ColumnWise()
PER_COLUMN = Rule(per_column)
BY_LABEL = Rule(by_label, is_mapping)
REFUSED = Rule(_refuse, lambda value: is_given(value) and bool(items_of(value)))
