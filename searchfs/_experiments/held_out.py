"""Scoring a search's subsets, and the baselines, on rows that it never saw."""

import math
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier, is_regressor

from searchfs._core.batch import Batch, Subset
from searchfs._core.pareto import agrees
from searchfs._evaluation.problem import Problem
from searchfs._objectives import Objectives
from searchfs._search.features import Features
from searchfs._search.options import Options
from searchfs._search.warm_starts import gather_suggestions
from searchfs._utils.arrays import Floats


def true_losses(
    problem: Problem, options: Options, main: list[Subset], others: list[Subset]
) -> tuple[Floats, Floats]:
    """Mean losses over the problem's folds; NaN where a fit fails, but ``main[0]`` raises its error.

    The real estimator scores ``main``. An exact engine scores the ``others`` if it agrees on ``main[0]``.
    """
    with ExitStack() as stack:
        objectives = Objectives(problem, options.engine, options.n_jobs, options.journal, stack)
        known: dict[Subset, float] = {}

        def score(subsets: list[Subset], fast: bool = False) -> None:
            if new := [subset for subset in dict.fromkeys(subsets) if subset not in known]:
                objective = objectives.fastest if fast else objectives.real
                known.update(zip(new, objective.losses(Batch(new)).mean(axis=1).tolist(), strict=True))

        score(main[:1])
        if objectives.failures.first is not None:
            raise objectives.failures.first
        score(main)
        if len(set(others) - set(main)) > 2 and objectives.fastest.exact:
            check = objectives.fastest.losses(Batch(main[:1])).mean()
            score(others, fast=agrees(check, known[main[0]]))
        score(others)
    losses = np.array([known[subset] for subset in main + others])
    losses[np.isinf(losses)] = np.nan
    return losses[: len(main)], losses[len(main) :]


def one_fold(problem: Problem, fold: int) -> Problem:
    return replace(problem, folds=[problem.folds[fold]])


def top_by_f_test(problem: Problem, features: Features, size: int) -> Subset | None:
    """The fixed features and the F-test's best others, by the training rows; None without a target for it."""
    if not (is_classifier(problem.estimator) or is_regressor(problem.estimator)):
        return None
    suggestions = gather_suggestions("f_test", features, problem, np.random.default_rng(problem.seed))
    space = features.space(1, math.inf, suggestions.relevance)
    return space.columns(tuple(sorted(space.ranking[: size - space.n_fixed])))
