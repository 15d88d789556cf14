"""Running one filter or embedded method, whatever form it is given in."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from searchfs._evaluation.importances import model_importances
from searchfs._pipelines.inner_splits import without_group_splitters
from searchfs._pipelines.seeding import draw_seed, lacks_seed, seeded
from searchfs._tables.table import Table
from searchfs._utils.arrays import Array
from searchfs._utils.checks import check_choice
from searchfs._utils.registry import WARM_STARTS

TASKS = ("classification", "regression", "unsupervised")
MOST_CLASSES = 20


@dataclass(frozen=True, init=False, repr=False)
class WarmStart:
    """A screen or warm start with its options.

    Parameters
    ----------
    name : str or callable
        One of ``list_warm_starts()``, or a function that scores columns.
    **options
        Passed to the method.

    Examples
    --------
    >>> WarmStart("correlated", threshold=0.9)
    WarmStart('correlated', threshold=0.9)
    """

    name: str | Callable[..., Any]
    _options: dict[str, Any]

    def __init__(self, name: str | Callable[..., Any], **options: Any) -> None:
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "_options", options)

    @property
    def options(self) -> Mapping[str, Any]:
        return MappingProxyType(self._options)

    def __hash__(self) -> int:
        return hash((self.name, frozenset(self._options)))

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self._options.items())
        return f"WarmStart({self.name!r}{options})"


def _outputs(y: Any) -> Array:
    return np.asarray(y.toarray() if sparse.issparse(y) else y)


def _is_structured(y: Any) -> bool:
    return isinstance(y, np.ndarray) and y.dtype.names is not None


def _fields_as_outputs(y: Array) -> Array:
    """A structured target, such as an event and its time, for a filter that reads only numbers."""
    fields = [y[name] for name in y.dtype.names or ()]
    numbers = [field if field.dtype.kind in "biuf" else pd.factorize(field, sort=True)[0] for field in fields]
    return np.column_stack(numbers).astype(np.float64)


def infer_task(y: Any, estimator: Any = None, task: str = "auto") -> str:
    """The estimator's task; without one, ``task``; or else what ``y`` looks like."""
    check_choice("task", task, ("auto", *TASKS))
    if y is None:
        if task not in ("auto", "unsupervised"):
            raise ValueError(f"task={task!r} requires y to be passed, but the target y is None.")
        return "unsupervised"
    if hasattr(estimator, "__sklearn_tags__") and (is_classifier(estimator) or is_regressor(estimator)):
        return "classification" if is_classifier(estimator) else "regression"
    if task != "auto":
        return task
    if _is_structured(y):
        return "regression"
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return "classification"
    distinct = pd.Series(pd.unique(_outputs(y).ravel())).dropna().infer_objects()
    if distinct.dtype.kind in "iuf":
        few_and_whole = len(distinct) <= MOST_CLASSES and (distinct == distinct.round()).all()
        return "classification" if few_and_whole else "regression"
    return "regression" if distinct.dtype.kind in "mM" else "classification"


def _fit_selector(selector: Any, table: Table, y: Any) -> pd.DataFrame:
    keep = selector.fit(table.copy(), y).get_support()
    frame = pd.DataFrame({"score": keep, "keep": keep})
    if hasattr(selector, "ranking_"):
        frame["score"] = 1 / selector.ranking_
    elif hasattr(selector, "scores_"):
        frame["score"] = selector.scores_
    elif hasattr(selector, "variances_"):
        frame["score"] = selector.variances_
    elif hasattr(selector, "estimator_"):
        importances = model_importances(selector.estimator_, table.labels)
        frame["score"] = keep if importances is None else importances
    if getattr(selector, "pvalues_", None) is not None:
        frame["p_value"] = selector.pvalues_
    return frame


def _suits(function: Any, task: str) -> bool:
    return task in getattr(function, "tasks", TASKS)


def _arguments(
    function: Any, name: str, options: dict[str, Any], task: str, rng: np.random.Generator, estimator: Any
) -> dict[str, Any]:
    """The user's options, and whatever else the function asks for by name."""
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    given = {"task": task, "rng": rng}
    known = [key for key in list(parameters)[2:] if key not in given]
    if not takes_any and (unknown := [key for key in options if key not in known]):
        raise TypeError(f"{name!r} has no option {unknown[0]!r}. It takes: {', '.join(known) or 'none'}.")
    arguments = {key: value for key, value in given.items() if takes_any or key in parameters} | options
    if "estimator" in parameters:
        estimator = options.get("estimator", estimator)
        arguments["estimator"] = None if estimator is None else seeded(estimator, rng)
        if estimator is not None and "estimator" not in options:
            # A method takes no groups, and its scores are never reported as losses.
            without_group_splitters(arguments["estimator"])
    if lacks_seed(function) and "random_state" not in options:
        arguments["random_state"] = draw_seed(rng)
    return arguments


def _as_scores(answer: Any, name: str, table: Table) -> pd.DataFrame:
    """Whatever a method returned, as one row a column with ``score`` and ``keep``."""
    if isinstance(answer, tuple) and len(answer) == 2 and np.ndim(answer[0]) == 1:
        answer = pd.DataFrame({"score": answer[0], "p_value": answer[1]})
    elif not isinstance(answer, pd.DataFrame) and np.ndim(answer) == 1:
        answer = pd.DataFrame({"score": answer})
    if not isinstance(answer, pd.DataFrame) or "score" not in answer or len(answer) != table.n_columns:
        raise ValueError(
            f"{name!r} must return a score for each of the {table.n_columns} columns, or a frame with a "
            f"'score' column; got {type(answer).__name__} of shape {np.shape(answer)}."
        )
    if not isinstance(answer.index, pd.RangeIndex) and set(answer.index) == set(table.labels):
        answer = answer.loc[table.labels]
    score = answer["score"].to_numpy(dtype=float, na_value=np.nan)
    finite = score[np.isfinite(score)]
    if "keep" in answer:
        keep = answer["keep"].to_numpy(dtype=bool)
    else:
        # Where all scores tie none is above the mean, and none is worse than another.
        keep = (score > finite.mean()) | (score == finite.max()) if len(finite) else score > 0
    score = np.where(np.isnan(score), finite.min(initial=1.0) - 1, score)
    extras = {key: answer[key].array for key in answer if key not in ("score", "keep")}
    return pd.DataFrame({"score": score, "keep": keep} | extras)


def score_columns(
    method: Any, table: Table, y: Any, *, task: str, rng: np.random.Generator, estimator: Any = None
) -> pd.DataFrame:
    """One row a column, in column order: ``score`` (never NaN, higher is better), ``keep`` and any extras."""
    options: dict[str, Any] = {}
    while isinstance(method, WarmStart):
        method, options = method.name, {**method.options, **options}
    if task == "unsupervised":
        y = None
    elif (shape := _outputs(y).shape)[:1] != (table.n_rows,):
        raise ValueError(f"y takes one value for each of the {table.n_rows} rows of X; got shape {shape}.")
    if hasattr(method, "get_support") and not isinstance(method, type):
        selector = seeded(method, rng).set_params(**options)
        return _as_scores(_fit_selector(selector, table, y), type(method).__name__, table)
    function = WARM_STARTS.get(method) if isinstance(method, str) else method
    if not callable(function) or isinstance(function, type):
        raise TypeError(
            "method takes a name from list_warm_starts(), a WarmStart, a function that scores columns or a "
            f"scikit-learn selector; got {method!r}."
        )
    name = method if isinstance(method, str) else getattr(method, "__name__", repr(method))
    if not _suits(function, task):
        others = ", ".join(other for other in WARM_STARTS.names() if _suits(WARM_STARTS.get(other), task))
        raise ValueError(f"{name!r} suits {' or '.join(function.tasks)}; the task is {task}. Use: {others}.")
    arguments = _arguments(function, name, options, task, rng, estimator)
    if _is_structured(y) and hasattr(function, "tasks") and arguments.get("estimator") is None:
        y = _fields_as_outputs(y)
    answer = function(table.data, y, **arguments)
    return _as_scores(answer, name, table)
