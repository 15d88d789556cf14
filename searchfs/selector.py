"""``SubsetSearch``: the parts wired together, as a scikit-learn selector."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import get_tags

from searchfs._core.batch import Batch
from searchfs._core.objective import Objective
from searchfs._core.pareto import agrees
from searchfs._evaluation import fit_checks, fold_checks
from searchfs._evaluation.evaluators import choose_evaluator
from searchfs._evaluation.information import criterion_values
from searchfs._evaluation.problem import Params, Problem, make_problem
from searchfs._results.record import Setup
from searchfs._results.select import Rule
from searchfs._search.driver import Conductor
from searchfs._search.objectives import Objectives
from searchfs._search.options import Options
from searchfs._search.warnings import warn_of_failures, warn_of_ties
from searchfs._tables.selector import TableSelector
from searchfs._utils.checks import check_choice
from searchfs._utils.warning_state import each_warning_once
from searchfs.result import Result


class SubsetSearch(MetaEstimatorMixin, TableSelector):  # type: ignore[misc]
    """A feature-subset search as a selector, for use in a ``Pipeline``. ``search`` documents the options.

    Attributes
    ----------
    result_ : Result
    support_ : array of bool

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> SubsetSearch(Ridge(), "sfs", n_features=3).fit_transform(X, y).shape
    (442, 3)
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        strategy: Any = "auto",
        *,
        scoring: Any = None,
        loss: Any = None,
        cv: Any = None,
        evaluator: Any = None,
        params: Params = None,
        n_features: int | None = None,
        min_features: int = 1,
        max_features: int | None = None,
        fixed: Any = (),
        feature_groups: Any = None,
        screen: Any = None,
        warm_start: Any = None,
        stop: Any = None,
        max_evals: int | None = None,
        max_time: float | None = None,
        select: Rule = "best",
        engine: str = "auto",
        race: bool | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
        journal: Any = None,
        callbacks: Any = (),
        progress: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.strategy = strategy
        self.scoring = scoring
        self.loss = loss
        self.cv = cv
        self.evaluator = evaluator
        self.params = params
        self.n_features = n_features
        self.min_features = min_features
        self.max_features = max_features
        self.fixed = fixed
        self.feature_groups = feature_groups
        self.screen = screen
        self.warm_start = warm_start
        self.stop = stop
        self.max_evals = max_evals
        self.max_time = max_time
        self.select = select
        self.engine = engine
        self.race = race
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.journal = journal
        self.callbacks = callbacks
        self.progress = progress

    def fit(
        self, X: Any, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Self:
        """Search. ``params`` go to the estimator's ``fit``, with those given to the constructor."""
        started = time.perf_counter()
        for name in ("result_", "support_", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        check_choice("engine", self.engine, ("auto", "refit"))
        plan = Options(
            **{option.name: getattr(self, option.name) for option in fields(Options) if option.init}
        )
        if params and callable(self.params):
            raise ValueError(f"With params as a function, fit takes no other; got {', '.join(params)}.")
        problem = make_problem(
            self.estimator, X, y, scoring=self.scoring, loss=self.loss,
            evaluator=choose_evaluator(self.cv, self.evaluator), groups=groups, sample_weight=sample_weight,
            params={**(self.params or {}), **params} if params else self.params, seed=plan.seed,  # type: ignore[dict-item]
        )  # fmt: skip
        with each_warning_once():
            self.result_ = self._search(plan, problem, started)
        warn_of_failures(self.result_)
        if problem.classes is not None and _is_coarse(problem) and (self.scoring or self.loss):
            warn_of_ties(self.result_)
        self._keep(problem.table.labels, problem.table.is_frame, self.result_.support)
        return self

    def _search(self, plan: Options, problem: Problem, started: float) -> Result:
        features = plan.features(problem.table.labels, len(problem.folds))
        constant = fold_checks.constant_losses(problem)
        fold_checks.check_classes(problem, constant)
        fit_checks.warn_if_fit_ignores_weights(problem)
        setup = self._setup(problem, constant)
        conductor = Conductor(plan, features, problem, started)
        with ExitStack() as stack:
            objectives = Objectives(problem, self.engine, plan.n_jobs, plan.journal, stack)
            fastest, real = objectives.fastest, objectives.real
            if objectives.why_refitted:
                fit_checks.check_columns(objectives.fitter, sorted(features.in_play))
            result = conductor.search(setup, fastest, real, objectives.why_refitted)
            if fastest is real or not fastest.exact or _is_confirmed(result, real):
                return result
            reason = "a faster way of scoring disagreed with the estimator on the chosen subset"
            warnings.warn(f"Searching again by plain refitting, because {reason}.", stacklevel=2)
            return conductor.search(setup, real, real, reason)

    def _setup(self, problem: Problem, constant: Any) -> Setup:
        metric, table = problem.metric, problem.table
        if problem.criterion:
            constant = criterion_values(problem, constant, np.zeros(1))
        return Setup(
            table.labels, table.is_frame, problem.estimator, (self.scoring, self.loss),
            problem.criterion.upper() if problem.criterion else metric.name, metric.sign,
            problem.folds, problem.folds_name, float(constant.mean()), problem.seed,
        )  # fmt: skip

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.target_tags.required = inner.target_tags.required
        tags.input_tags.sparse, tags.input_tags.allow_nan = (
            inner.input_tags.sparse,
            inner.input_tags.allow_nan,
        )
        # The estimator decides what it takes, and transform does not look into columns that it drops.
        tags.no_validation = True
        return tags


def _is_coarse(problem: Problem) -> bool:
    return not any(name in problem.metric.name for name in ("brier", "log_loss"))


def _is_confirmed(result: Result, real: Objective) -> bool:
    return agrees(result.loss, real.losses(Batch([result.columns])).mean())
