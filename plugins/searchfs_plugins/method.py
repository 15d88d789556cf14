"""What the built-in methods share: reading ``X`` and ``y``, checking options, sampling and ordering."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from searchfs.toolkit import Array, Floats, Ints, check_number
from searchfs_plugins.columns import Columns, as_floats
from searchfs_plugins.encoding import quantile_bins, standardise

Method = Callable[..., Any]
SUPERVISED = ("classification", "regression")
SAMPLE_CELLS = 50_000_000
FEWEST_SAMPLED = 200
# What check_number is to require of each option.
_LIMITS: dict[str, tuple[Any, ...]] = {
    "bins": (Integral, 2, 250),
    "max_rows": (Integral, 10),
    "n_clusters": (Integral, 2),
    "n_pairs": (Integral, 1),
    "threshold": (Real, 0),
    **dict.fromkeys(["alpha", "C", "gamma"], (Real, 0, np.inf, True)),
    **dict.fromkeys(["share", "significance", "test_size"], (Real, 0, 1, True)),
    **dict.fromkeys(
        ["max_columns", "max_depth", "max_iter", "n_estimators", "n_features", "n_neighbors", "n_repeats"],
        (Integral, 1),
    ),
}


def check_options(**options: Any) -> None:
    for name, value in options.items():
        if name in _LIMITS:
            check_number(name, value, *_LIMITS[name])


@dataclass(frozen=True)
class Target:
    """One output: classes numbered from 0, or numbers, in which case ``n_classes`` is 0."""

    values: Array
    n_classes: int

    @classmethod
    def of(cls, values: Array, classes: bool) -> "Target":
        if not classes:
            return cls(values, 0)
        codes, distinct = pd.factorize(values)
        return cls(codes, len(distinct))

    def take(self, rows: Ints) -> "Target":
        return Target.of(self.values[rows], self.n_classes > 0)

    def standardised(self) -> Floats:
        values: Floats = standardise(self.values[None].astype(float))[0]
        return values

    def for_model(self) -> Array:
        return self.values if self.n_classes else self.standardised()

    def binned(self, bins: int | None) -> Ints:
        return (
            self.values
            if self.n_classes
            else quantile_bins(self.values[None].copy(), bins)[0].astype(np.intp)
        )

    def tallies(self) -> tuple[Ints, Floats]:
        """Where each row adds to a histogram, and how much: 1 under its class, or its value under 0."""
        if self.n_classes:
            return self.values, np.ones(len(self.values))
        return np.zeros(len(self.values), dtype=np.intp), self.standardised()


def read_targets(y: Any, task: str) -> list[Target]:
    """The outputs that vary: nothing can be relevant to one that does not."""
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = np.asarray(y.toarray() if sparse.issparse(y) else y)
    targets = []
    for _, output in pd.DataFrame(y).items():
        values = as_floats(output if task == "classification" else _as_numbers(output))
        if unusable := np.count_nonzero(~np.isfinite(values)):
            raise ValueError(f"y takes a value in every row; got NaN or infinity in {unusable} of them.")
        if np.ptp(values) > 0:
            targets.append(Target.of(values, task == "classification"))
    return targets


def _as_numbers(output: pd.Series) -> pd.Series:
    try:
        return output if output.dtype.kind in "biufmM" else output.astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"For regression y takes numbers; got {output.dtype} values: {error}") from error


def _combine(answers: list[Any]) -> Any:
    """Over several outputs: the mean score, whatever any keeps, and Bonferroni's p-value."""
    if len(answers) == 1:
        return answers[0]
    if not isinstance(answers[0], pd.DataFrame):
        return np.mean(answers, axis=0)
    rules = {key: {"keep": "any", "p_value": "min"}.get(key, "mean") for key in answers[0]}
    combined = pd.concat(answers).groupby(level=0).agg(rules)
    if "p_value" in combined:
        combined["p_value"] = np.minimum(combined["p_value"] * len(answers), 1)
    return combined


def _as_plugin(score: Method, run: Method) -> Method:
    """``run`` under the name of ``score``, with a plugin's arguments and the checked options of ``score``."""
    options = [p for p in inspect.signature(score).parameters.values() if p.kind >= p.KEYWORD_ONLY]
    optional = {p.name for p in options if p.default is None} | {"max_rows"}
    named = {p.name for p in options}

    def plugin(X: Any, y: Any, *, task: str, rng: Generator, **given: Any) -> Any:
        check_options(
            **{key: v for key, v in given.items() if key in named and not (v is None and key in optional)}
        )
        return run(Columns(X), y, task, rng, given)

    fixed = list(inspect.signature(plugin).parameters.values())[:-1]
    vars(plugin)["__signature__"] = inspect.Signature(fixed + options)
    return wraps(score)(plugin)


def unsupervised(score: Method) -> Method:
    """Make a plugin of ``score(columns, rng, **options)``."""
    return _as_plugin(score, lambda columns, y, task, rng, options: score(columns, rng, **options))


def suits(*tasks: str) -> Callable[[Method], Method]:
    """Say which tasks a plugin is for."""

    def decorate(plugin: Method) -> Method:
        vars(plugin)["tasks"] = tasks
        return plugin

    return decorate


def supervised(*tasks: str) -> Callable[[Method], Method]:
    """Make a plugin of ``score(columns, target, rng, **options)``, which sees one output at a time."""

    def decorate(score: Method) -> Method:
        def run(columns: Columns, y: Any, task: str, rng: Generator, options: dict[str, Any]) -> Any:
            answers = [score(columns, target, rng, **options) for target in read_targets(y, task)]
            return _combine(answers) if answers else np.zeros(columns.n_columns)

        return suits(*(tasks or SUPERVISED))(_as_plugin(score, run))

    return decorate


def seed(rng: Generator) -> int:
    return int(rng.integers(2**31 - 1))


def dense_limit(columns: Columns, max_rows: int | None) -> int | None:
    """``max_rows``, or fewer if that many would not fit in memory as a dense matrix."""
    return max_rows and min(max_rows, max(FEWEST_SAMPLED, SAMPLE_CELLS // columns.n_columns))


def sample_rows(n_rows: int, max_rows: int | None, rng: Generator, classes: Ints | None = None) -> Ints:
    """At most ``max_rows`` rows, in order. Rare classes are served first, so that none is lost."""
    if max_rows is None or n_rows <= max_rows:
        return np.arange(n_rows)
    draws = rng.random(n_rows)
    if classes is not None:
        counts = np.bincount(classes)
        places = np.argsort(np.lexsort((draws, classes))) - (np.cumsum(counts) - counts)[classes]
        draws[places < max_rows // (20 * len(counts))] = -1
    return np.sort(np.argpartition(draws, max_rows)[:max_rows])


def sample(columns: Columns, target: Target, max_rows: int | None, rng: Generator) -> tuple[Columns, Target]:
    rows = sample_rows(columns.n_rows, max_rows, rng, target.values if target.n_classes else None)
    return columns.take(rows), target.take(rows)


def scores_in_order(picked: list[int], others: Floats) -> Floats:
    """1, 1/2, 1/3, ... for the ``picked`` columns in turn, and then for the rest by falling ``others``."""
    rest = np.argsort(-others, kind="stable")
    order = np.concatenate([np.array(picked, dtype=np.intp), rest[~np.isin(rest, picked)]])
    return 1 / (1 + np.argsort(order))
