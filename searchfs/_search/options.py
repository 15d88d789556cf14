"""The options of a search, described and checked once."""

import copy
import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import reduce
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from searchfs import strategies
from searchfs._core.run import Callback
from searchfs._core.space import Space
from searchfs._core.strategy import StrategyFunction
from searchfs._evaluation.problem import Params
from searchfs._evaluation.settings import Setting, grid_of
from searchfs._results.select import Rule, is_size
from searchfs._search.features import Features, size_bounds
from searchfs._search.rules import constrained
from searchfs._utils.arrays import Floats
from searchfs._utils.checks import check_choice, check_number
from searchfs.stop import Criterion, MaxEvals, MaxTime, as_criterion

Documented = TypeVar("Documented", bound=Callable[..., Any])

_DESCRIPTIONS = {
    "estimator": """
estimator : estimator, pipeline or function
    It is cloned, and whatever in it names columns follows each subset. A function takes the list of a
    subset's column labels and returns the estimator for them.""",
    "strategy": """
strategy : str, strategy or list, default="auto"
    One of ``list_strategies()``, an object from ``searchfs.strategies``, or a function of a ``Run``.
    Those of a list run in turn, each from the front so far, with an equal share of the budget left.""",
    "rows": """
groups : array-like, optional
    Rows of one group stay on one side of each split.
sample_weight : array-like, optional
    Weights both the fit and the score.""",
    "options": """
scoring : str or scorer, optional
    As in scikit-learn; the loss is minus the score.
loss : function or Loss, optional
    ``loss(y_true, y_pred)``, lower being better. With neither ``scoring`` nor ``loss``: squared error
    for regressors, the Brier score for classifiers with probabilities, else the balanced error rate.
cv : int, splitter or index pairs, optional
    Short for ``evaluator=CrossValidation(cv)``.
evaluator : CrossValidation, Holdout, InSample, or an object with ``split``, optional
params : dict or function, optional
    For the estimator's ``fit``. A function returns them for one fold, from its training rows:
    ``params(X_train, y_train)``, or ``params(positions)``.
engine : {"auto", "refit"}, default="auto"
    ``"refit"`` fits the whole real estimator for every subset and fold.
tune : dict or list of dicts, optional
    A grid, as for ``GridSearchCV``. Each point of the front gets its own best parameters.
report : scorer, loss, or a list or dict of them, optional
    Further metrics, as columns of ``front``. They take no part in the search.
n_features, min_features, max_features : int, optional
    Bounds on the answers' size; ``n_features=k`` sets both. Fixed features count, and a group as one.
fixed : labels, positions or group names
    Always kept.
feature_groups : dict, optional
    ``{name: columns}`` that move as one feature.
prices : dict or function, optional
    ``{feature: price}``, where one that is not named is free; or a function from the list of chosen
    column labels to a price. The front is then loss against price.
max_price : float, optional
    A bound on the answers' price.
constraints : list, optional
    Rules from ``searchfs.constraints``, or functions from the list of chosen column labels to a bool.
screen : method or list, optional
    Methods from ``list_warm_starts()`` that remove features, in order, before the search.
warm_start : method, subset, Result or list, optional
    Suggests where to start and which features to favour, and removes none.
stop : criterion, optional
    From ``searchfs.stop``, or a function of the ``Run``.
max_evals, max_time : number, optional
    Short for ``MaxEvals`` and ``MaxTime``; the first criterion to fire ends the search.
select : str, int or function, default="auto"
    Which subset becomes ``result.features``; see ``Result.select``.
race : bool or "auto", default="auto"
    Drop poor candidates on a cheap model or a few folds; by default, for ``"auto"`` with a slow model.
n_jobs : int, optional
    As in joblib. The result does not depend on it.
random_state : int, generator or None, default=0
    Seeds the folds, the strategy, and whatever is unseeded in the estimator.
journal : path, optional
    A file in which losses are kept, so that the same call resumes after a crash.
callbacks : functions
    Each is called with the ``Run`` after every batch.
progress : bool or "auto", default="auto"
    Show a bar; by default in a terminal or a notebook.""",
}


def with_option_docs(documented: Documented) -> Documented:
    """Fill ``{estimator}``, ``{strategy}``, ``{rows}`` and ``{options}`` into a docstring."""
    text = inspect.cleandoc(documented.__doc__ or "")
    documented.__doc__ = text.format_map({name: part.strip() for name, part in _DESCRIPTIONS.items()})
    return documented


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
    """Once made, ``random_state`` is the seed itself, so that every copy gives the same answer."""

    strategy: Any = "auto"
    scoring: Any = None
    loss: Any = None
    cv: Any = None
    evaluator: Any = None
    params: Params = None
    engine: str = "auto"
    tune: Any = None
    report: Any = None
    n_features: int | None = None
    min_features: int = 1
    max_features: int | None = None
    fixed: Any = ()
    feature_groups: Any = None
    prices: Any = None
    max_price: float | None = None
    constraints: Any = None
    screen: Any = None
    warm_start: Any = None
    stop: Any = None
    max_evals: int | None = None
    max_time: float | None = None
    select: Rule = "auto"
    race: bool | str = "auto"
    n_jobs: int | None = None
    random_state: Any = 0
    journal: Any = None
    callbacks: Any = ()
    progress: bool | str = "auto"

    steps: list[StrategyFunction] = field(init=False)
    bounds: tuple[int, float] = field(init=False)
    criterion: Criterion | None = field(init=False)
    grid: list[Setting] = field(init=False)

    def __post_init__(self) -> None:
        check_choice("engine", self.engine, ("auto", "refit"))
        check_choice("race", self.race, ("auto", True, False))
        check_choice("progress", self.progress, ("auto", True, False))
        if self.n_jobs is not None and not (is_size(self.n_jobs) and self.n_jobs):
            raise ValueError(f"n_jobs takes None or a whole number other than 0; got {self.n_jobs!r}.")
        self.random_state = seed_from(self.random_state)
        self.steps = strategies.resolve(self.strategy)
        self.grid = grid_of(self.tune)
        self.bounds = size_bounds(self.n_features, self.min_features, self.max_features)
        stops = self.stop if isinstance(self.stop, list | tuple) else [self.stop]
        self.stop = [as_criterion(stop) for stop in stops if stop is not None]
        criteria = self.stop + ([] if self.max_evals is None else [MaxEvals(self.max_evals)])
        criteria += [] if self.max_time is None else [MaxTime(self.max_time)]
        self.criterion = reduce(operator.or_, criteria) if criteria else None
        callbacks: list[Callback] = (
            [self.callbacks] if callable(self.callbacks) else list(self.callbacks or ())
        )
        if not all(map(callable, callbacks)):
            raise TypeError(f"callbacks takes functions of the run; got {self.callbacks!r}.")
        self.callbacks = callbacks

    @classmethod
    def of(cls, caller: str, given: dict[str, Any], without: Sequence[str] = ()) -> "Options":
        known = [one.name for one in fields(cls) if one.init and one.name not in without]
        if unknown := [name for name in given if name not in known]:
            raise TypeError(f"{caller} takes the options {', '.join(known)}; got {', '.join(unknown)}.")
        return cls(**given)

    def space(self, features: Features, relevance: Floats | None = None) -> Space:
        plain = features.space(*self.bounds, relevance)
        return constrained(plain, features, self.prices, self.max_price, self.constraints)


MODEL_OPTIONS = ("scoring", "loss", "cv", "evaluator", "params", "engine", "tune", "report")
