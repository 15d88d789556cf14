"""The options that every search has, with or without an estimator, checked before any work."""

import copy
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from numbers import Integral
from typing import Any

import numpy as np

from searchfs import strategies
from searchfs._core.run import Run
from searchfs._core.turns import StrategyFunction
from searchfs._results.select import Rule, check_rule, is_size
from searchfs._search.features import Features, size_bounds
from searchfs._utils.checks import check_choice, check_number
from searchfs.stop import Criterion, MaxEvals, MaxTime, as_criterion


def seed_from(random_state: Any) -> int:
    """A whole number is the seed. A generator gives one, and is left as it was."""
    if isinstance(random_state, np.random.RandomState):
        return int(copy.deepcopy(random_state).randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(copy.deepcopy(random_state)).integers(2**31 - 1))
    check_number("random_state", random_state, Integral, low=0, high=2**32 - 1)
    return int(random_state)


@dataclass
class Options:
    """``search`` documents the options."""

    strategy: Any = "auto"
    n_features: int | None = None
    min_features: int = 1
    max_features: int | None = None
    fixed: Any = ()
    feature_groups: Any = None
    screen: Any = None
    warm_start: Any = None
    stop: Any = None
    max_evals: int | None = None
    max_time: float | None = None
    select: Rule = "best"
    race: bool | str = "auto"
    n_jobs: int | None = None
    random_state: Any = 0
    journal: Any = None
    callbacks: Any = ()
    progress: bool | str = "auto"

    seed: int = field(init=False)
    steps: list[StrategyFunction] = field(init=False)
    bounds: tuple[int, float] = field(init=False)
    criterion: Criterion | None = field(init=False)
    listeners: list[Callable[[Run], object]] = field(init=False)

    def __post_init__(self) -> None:
        check_choice("race", self.race, ("auto", True, False))
        check_choice("progress", self.progress, ("auto", True, False))
        if self.n_jobs is not None and not (is_size(self.n_jobs) and self.n_jobs):
            raise ValueError(f"n_jobs takes None or a whole number other than 0; got {self.n_jobs!r}.")
        self.seed = seed_from(self.random_state)
        self.steps = strategies.resolve(self.strategy)
        self.bounds = size_bounds(self.n_features, self.min_features, self.max_features)
        stops = self.stop if isinstance(self.stop, list | tuple) else [self.stop]
        criteria = [as_criterion(stop) for stop in stops if stop is not None]
        criteria += [] if self.max_evals is None else [MaxEvals(self.max_evals)]
        criteria += [] if self.max_time is None else [MaxTime(self.max_time)]
        self.criterion = reduce(operator.or_, criteria) if criteria else None
        self.listeners = [self.callbacks] if callable(self.callbacks) else list(self.callbacks or ())
        if not all(map(callable, self.listeners)):
            raise TypeError(f"callbacks takes functions of the run; got {self.callbacks!r}.")

    def features(self, labels: Sequence[Hashable], n_folds: int) -> Features:
        """The features of a table, once the options are known to suit it."""
        check_rule(self.select, n_folds)
        features = Features(labels, self.fixed, self.feature_groups)
        space = features.space(*self.bounds)
        if is_size(self.select):
            check_number(
                "select",
                self.select,
                Integral,
                space.min_size + space.n_fixed,
                space.max_size + space.n_fixed,
            )
        return features
