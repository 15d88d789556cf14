"""Screens and warm starts: what is taken out of a search, and where it begins."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.stats import rankdata

from searchfs._core.batch import Batch, Subset
from searchfs._core.constrained import ConstrainedSpace
from searchfs._core.space import WIDEST_START, Space
from searchfs._core.strategy import traits_of
from searchfs._evaluation.column_scores import WarmStart, infer_task, score_columns
from searchfs._evaluation.problem import Problem
from searchfs._pipelines.references import unread_columns
from searchfs._results.record import SET_ASIDE
from searchfs._search.features import Features
from searchfs._search.options import Options
from searchfs._search.rules import without_needed
from searchfs._tables.table import Table, take_columns, take_rows
from searchfs._utils.arrays import Floats
from searchfs._utils.registry import WARM_STARTS
from searchfs.result import Result

N_PREFIXES = 8


class Start(NamedTuple):
    space: Space
    given: list[Subset]
    suggested: list[Subset]
    # A record for each column that a screen removed.
    screened: list[dict[str, Any]]


def prepare_start(options: Options, features: Features, problem: Problem | None) -> Start:
    """Apply the screens to ``features``, and ask the warm starts."""
    rng = np.random.default_rng([options.random_state, 1])
    screened = remove_unread(features, problem) + apply_screens(options, features, problem, rng)
    warm_start = options.warm_start
    if warm_start is None and problem is not None and problem.y is not None:
        warm_start = next(filter(None, (traits_of(step).default_warm_start for step in options.steps)), None)
    suggestions = gather_suggestions(warm_start, features, problem, rng)
    space = options.space(features, suggestions.relevance)
    if isinstance(space, ConstrainedSpace) and space.repairer.answer is None:
        space.repairer.answer = next(compress(suggestions.given, space.feasible(suggestions.given)), None)
    return Start(space, suggestions.given, suggestions.starts(space), screened)


def _scores(method: Any, problem: Problem | None, columns: list[int], rng: Generator) -> pd.DataFrame:
    """A method's verdict on these columns, from rows that some fold trains on."""
    if problem is None:
        raise ValueError(f"minimize has no data for {method!r}: its warm_start takes subsets or a Result.")
    table, y, estimator, rows = problem.table, problem.y, problem.estimator, problem.training_rows
    if columns != list(range(table.n_columns)):
        estimator = problem.estimator_for(columns)
        table = Table(take_columns(table.data, columns))
    if len(rows) < table.n_rows:
        table, y = Table(take_rows(table.data, rows)), problem.y_at(rows)
    task = infer_task(y, estimator)
    return score_columns(method, table, y, task=task, rng=rng, estimator=estimator).set_axis(columns)


def remove_unread(features: Features, problem: Problem | None) -> list[dict[str, Any]]:
    """Remove dates that are set aside, and what the pipeline itself drops, which could only pad a subset."""
    if problem is None:
        return []
    dropped = () if problem.make else unread_columns(problem.estimator, problem.table)
    return [
        {"feature": features.labels[column], "screen": reason}
        for reason, columns in ((SET_ASIDE, problem.set_aside), ("dropped by the pipeline", dropped))
        for column in features.remove(columns)
    ]


def apply_screens(
    options: Options, features: Features, problem: Problem | None, rng: Generator
) -> list[dict[str, Any]]:
    """Remove what each screen rejects in turn, and return a record for each column that went."""
    records = []
    for method in _as_list(options.screen):
        if not features.free:
            break
        # With the fixed columns first, a screen that keeps the first of a group drops their duplicates.
        columns = features.in_play
        scores = _scores(method, problem, columns, rng)
        name = method if isinstance(method, str) else getattr(method, "__name__", repr(method))
        kept = scores[scores["keep"]]
        kept_of_group = dict(zip(kept["group"], kept.index, strict=True)) if "group" in scores else {}
        rejected = without_needed(set(scores.index[~scores["keep"]]), features, options.constraints)
        for column in features.remove(rejected):
            twin = kept_of_group.get(scores.at[column, "group"]) if kept_of_group else None
            record = {"feature": features.labels[column], "screen": name, "score": scores.at[column, "score"]}
            records.append(record | {"kept_instead": None if twin is None else features.labels[twin]})
    return records


def _as_list(value: Any) -> list[Any]:
    # scikit-learn's tools take any warm_start for their own switch, and set it to False.
    if value is None or value is False:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


@dataclass
class Suggestions:
    """What the warm starts say about the free features."""

    given: list[Subset] = field(default_factory=list)
    verdicts: list[Subset] = field(default_factory=list)
    rankings: list[Floats] = field(default_factory=list)

    @property
    def relevance(self) -> Floats | None:
        """The mean of each feature's ranks, from 0 to 1."""
        if not (self.rankings and len(self.rankings[0])):
            return None
        mean: Floats = np.mean([rankdata(scores) / len(scores) for scores in self.rankings], axis=0)
        return mean

    def starts(self, space: Space) -> list[Subset]:
        """The methods' own verdicts, and the top of the ranking at sizes that grow geometrically."""
        if space.relevance is None:
            return []
        low = max(space.min_size, 1)
        high = max(min(space.max_size, low + WIDEST_START), low)
        sizes = np.unique(np.geomspace(low, high, N_PREFIXES).round().astype(int)).tolist()
        prefixes = [tuple(sorted(space.ranking[:size])) for size in sizes]
        subsets = [subset for subset in (*prefixes, *self.verdicts) if len(subset) <= high]
        return list(compress(subsets, space.feasible(Batch(subsets))))


def gather_suggestions(
    warm_start: Any, features: Features, problem: Problem | None, rng: Generator
) -> Suggestions:
    suggestions = Suggestions()
    for item in [warm_start] if _is_subset(warm_start, features) else _as_list(warm_start):
        if isinstance(item, Result) or _is_subset(item, features):
            listed = [item.features, *item.front["features"][::-1]] if isinstance(item, Result) else [item]
            subsets = [features.subset(features.columns("warm_start", names)) for names in listed]
            suggestions.given += subsets
            counts = np.bincount(
                [feature for subset in subsets for feature in subset], minlength=len(features.free)
            )
            suggestions.rankings.append(counts.astype(np.float64))
        elif features.free:
            scores = _scores(item, problem, sorted(features.in_play), rng)
            of_column = dict(zip(scores.index, scores["score"].tolist(), strict=True))
            suggestions.rankings.append(
                np.array([max(map(of_column.__getitem__, unit)) for unit in features.free])
            )
            suggestions.verdicts.append(features.subset(scores.index[scores["keep"]]))
    return suggestions


def _is_subset(value: Any, features: Features) -> bool:
    """Whether this lists columns and not methods. A list with a misspelt column still does."""
    if not isinstance(value, list | tuple | set | range | np.ndarray | pd.Index | pd.Series) or not len(
        value
    ):
        return False
    if all(map(features.knows, value)):
        return True
    return not any(map(_is_method, value)) and any(
        features.knows(one) or not isinstance(one, str) for one in value
    )


def _is_method(item: Any) -> bool:
    if isinstance(item, str):
        return item in WARM_STARTS
    is_collection = isinstance(item, tuple | range) or not isinstance(item, Hashable)
    return is_collection or callable(item) or hasattr(item, "fit") or isinstance(item, WarmStart | Result)
