"""What the driver needs of the two kinds of problem: an estimator on a table, and a bare function."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from searchfs._core.batch import Subset
from searchfs._core.objective import Failures, Objective
from searchfs._evaluation import fit_checks, fold_checks, width_checks
from searchfs._evaluation.information import criterion_values
from searchfs._evaluation.problem import Problem
from searchfs._execution.journal.journaled import Journaled, JournalSection
from searchfs._execution.workers import Workers
from searchfs._objectives import Objectives
from searchfs._results.record import Setup
from searchfs._results.select import check_rule, is_size
from searchfs._search.features import Features
from searchfs._search.options import Options
from searchfs._search.tuning import PartlyTuned, Tuned, Tuner
from searchfs._utils.checks import check_number


@dataclass(frozen=True)
class FunctionProblem:
    func: Callable[[Subset], float]
    labels: list[Hashable]
    named: bool

    @classmethod
    def of(cls, func: Callable[[Subset], float], features: int | Iterable[Hashable]) -> "FunctionProblem":
        if not callable(func):
            raise TypeError(f"func takes a function of a subset; got {func!r}.")
        if isinstance(features, str) or not isinstance(features, Iterable):
            check_number("features", features, Integral, low=1)
            return cls(func, [f"x{position}" for position in range(int(features))], named=False)
        labels = list(features)
        if not labels or len(set(labels)) < len(labels):
            raise ValueError(f"features takes a count or distinct names; got {features!r}.")
        return cls(func, labels, named=True)

    def __call__(self, columns: Subset, fold: int) -> float:
        return self.func(columns)


def checked_setup(problem: Problem | FunctionProblem, options: Options) -> tuple[Setup, Features]:
    """What is searched and how it is measured, once the options are known to suit the problem."""
    setup = _setup(problem, options) if isinstance(problem, Problem) else Setup(problem.labels, problem.named)
    features = Features(setup.labels, options.fixed, options.feature_groups)
    space, setup.groups = options.space(features), features.groups
    check_rule(options.select, len(setup.folds))
    if is_size(options.select):
        low, high = space.min_size + space.n_fixed, space.max_size + space.n_fixed
        check_number("select", options.select, Integral, low, high)
    if space.is_priced:
        setup.full_price = float(space.price([range(space.n_features)])[0])
    return setup, features


def _setup(problem: Problem, options: Options) -> Setup:
    constant = fold_checks.constant_losses(problem)
    fold_checks.check_classes(problem, constant)
    fit_checks.warn_if_fit_ignores_weights(problem)
    metric, table, criterion = problem.metric, problem.table, problem.criterion
    if criterion:
        constant = criterion_values(problem, constant, np.zeros(1))
    return Setup(
        table.labels, table.is_frame, problem.make or problem.estimator, (options.scoring, options.loss),
        criterion.upper() if criterion else metric.name, metric.sign, problem.folds, problem.folds_name,
        float(constant.mean()), np.nan if criterion else metric.perfect_loss, problem.seed,
        criterion=criterion, n_rows=table.n_rows, grid=options.grid,
    )  # fmt: skip


def open_objectives(
    problem: Problem | FunctionProblem, options: Options, setup: Setup, features: Features, stack: ExitStack
) -> tuple[Objective, Objective, str]:
    """The fastest objective, the real one, and why the first has no engine."""
    if isinstance(problem, FunctionProblem):
        objective: Objective = stack.enter_context(Workers(problem, 1, options.n_jobs, Failures()))
        if options.journal is not None:
            section = JournalSection(options.journal, problem.labels, problem.func)
            objective = Journaled(objective, stack.enter_context(closing(section)), "function")
        return objective, objective, ""
    objectives = Objectives(problem, options.engine, options.n_jobs, options.journal, stack)
    if options.grid:
        tuner = Tuner(objectives, options.grid)
        fastest: Objective = PartlyTuned(tuner)
        real: Objective = Tuned(tuner, setup.settings)
        objectives = min(tuner.of_setting, key=lambda one: bool(one.why_refitted))
    else:
        fastest, real = objectives.fastest, objectives.real
    if objectives.why_refitted:
        columns, space = sorted(features.in_play), features.space(*options.bounds)
        if space.min_size < space.n_features or len(columns) < problem.table.n_columns:
            width_checks.check_subsets_fit(objectives.fitter, columns)
        fit_checks.check_columns(objectives.fitter, columns)
    return fastest, real, objectives.why_refitted
