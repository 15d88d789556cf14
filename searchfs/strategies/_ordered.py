"""Strategies that follow an order of the features."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from numbers import Integral, Real

import numpy as np

from searchfs._core.batch import Batch, Subset, flip
from searchfs._core.run import Run
from searchfs._core.strategy import Strategy
from searchfs._utils.checks import check_number
from searchfs._utils.registry import register_strategy

SIZES_AT_ONCE = 64


@register_strategy("rfe")
@dataclass(frozen=True, kw_only=True)
class RFE(Strategy):
    """Recursive elimination: drop what the model relies on least, and score every size on the way.

    Parameters
    ----------
    step : int or float, default=1
        How many features go between two looks at the importances: a count, or a share of those left.
    """

    step: float = 1

    def __post_init__(self) -> None:
        if isinstance(self.step, Integral):
            check_number("step", self.step, Integral, low=1)
        else:
            check_number("step", self.step, Real, low=0, high=1, above=True)

    def planned_evals(self, run: Run) -> int:
        return run.space.n_features - run.space.min_size + 1

    def __call__(self, run: Run) -> None:
        smallest = run.space.min_size
        subset = next(
            (given for given in run.given if len(given) > smallest), tuple(range(run.space.n_features))
        )
        space, importances = run.space, np.zeros(run.space.n_features)
        if not space.is_constrained or space.feasible([subset])[0]:
            run.evaluate([subset])
        values = None
        while len(subset) > smallest:
            step = int(self.step) if isinstance(self.step, Integral) else max(int(self.step * len(subset)), 1)
            order = np.argsort(run.importances(subset) if values is None else values, kind="stable")
            going = [subset[place] for place in order[: min(step, len(subset) - smallest)]]
            batch = Batch([tuple(sorted(going[: count + 1])) for count in range(len(going))], subset)
            if space.is_constrained:
                # What went earlier keeps its lower rank.
                importances[np.take(subset, order)] = np.arange(
                    space.n_features - len(subset), space.n_features
                )
                batch = Batch([space.repair(one, run.rng, importances) for one in (subset, *batch)])
            subset = flip(subset, going)
            # A model's fits for the next importances then serve for the loss too.
            looks_ahead = run.n_rows and len(subset) > smallest and run.evals_left > len(batch)
            values = run.importances(subset) if looks_ahead else None
            run.evaluate(batch)


@register_strategy("ranked")
@dataclass(frozen=True)
class Ranked(Strategy):
    """The top 1, 2, 3, ... features of the warm start's ranking; without one, of the F-test's."""

    default_warm_start = "f_test"

    def planned_evals(self, run: Run) -> int:
        return run.space.max_size - run.space.min_size + 1

    def __call__(self, run: Run) -> None:
        space = run.space
        if space.is_constrained:
            remaining = _tops_within_rules(run)
            while tops := list(islice(remaining, SIZES_AT_ONCE)):
                run.evaluate(Batch([flip(top, tops[0]) for top in tops], tops[0]))
            return
        for first in range(space.min_size, space.max_size + 1, SIZES_AT_ONCE):
            sizes = range(first, min(first + SIZES_AT_ONCE, space.max_size + 1))
            additions = [tuple(sorted(space.ranking[first:size])) for size in sizes]
            run.evaluate(Batch(additions, tuple(sorted(space.ranking[:first]))))


def _tops_within_rules(run: Run) -> Iterator[Subset]:
    """Go down the ranking. Each feature brings what it requires, or is passed over if that does not fit."""
    space = run.space
    # Above 0, so that a repair adds what is required sooner than it drops what requires it.
    importances = space.n_features - np.argsort(space.ranking).astype(np.float64)
    yield (top := space.repair(tuple(sorted(space.ranking[: space.min_size])), run.rng, importances))
    for feature in space.ranking:
        if feature not in top and feature in (
            wider := space.repair(flip(top, [feature]), run.rng, importances)
        ):
            yield (top := wider)
