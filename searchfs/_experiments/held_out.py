"""Scoring a search's subsets, and the baselines, on rows that it never saw."""

import math
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from sklearn.base import is_classifier, is_regressor

from searchfs._core.batch import Batch, Subset
from searchfs._core.pareto import agrees
from searchfs._evaluation.problem import Problem
from searchfs._objectives import Objectives
from searchfs._results.record import SearchRecord
from searchfs._search.call import Call
from searchfs._search.features import Features
from searchfs._search.options import Options
from searchfs._search.tuning import Tuner
from searchfs._search.warm_starts import gather_suggestions
from searchfs._utils.arrays import Floats

# The place in the grid of a subset's tuned parameters, and the subset.
Model = tuple[int, Subset]


def models_of(record: SearchRecord, rows: Iterable[int]) -> list[Model]:
    return [(record.setup.settings.get(columns, 0), columns) for columns in map(record.columns, rows)]


def true_losses(
    problem: Problem,
    options: Options,
    main: list[Model],
    others: list[Model],
    first_loss: float | None = None,
) -> tuple[Floats, Floats]:
    """Mean losses over the problem's folds; NaN where a fit fails, but ``main[0]`` raises its error.

    The real estimator scores ``main``, unless ``first_loss`` is given for its first. An exact engine scores
    the ``others`` if it agrees on that one.
    """
    grid, cells = options.grid or [{}], main + others
    known = {} if first_loss is None else {cells[0]: first_loss}
    with ExitStack() as stack:
        base = Objectives(problem, options.engine, options.n_jobs, options.journal, stack)
        objectives = {number: base.with_setting(grid[number]) for number in dict(cells)}

        def score(wanted: list[Model], fast: bool = False) -> None:
            for number, of_setting in objectives.items():
                if new := [cell for cell in dict.fromkeys(wanted) if cell[0] == number and cell not in known]:
                    objective = of_setting.fastest if fast and of_setting.fastest.exact else of_setting.real
                    losses = objective.losses(Batch([columns for _, columns in new]))
                    known.update(zip(new, losses.mean(axis=1).tolist(), strict=True))

        score(cells[:1])
        first = objectives[cells[0][0]]
        if first.failures.first is not None:
            raise first.failures.first
        score(cells[: len(main)])
        if len(set(cells) - set(known)) > 2 and first.fastest.exact:
            score(cells, fast=agrees(first.fastest.losses(Batch([cells[0][1]])).mean(), known[cells[0]]))
        score(cells)
    losses = np.array([known[cell] for cell in cells])
    losses[np.isinf(losses)] = np.nan
    return losses[: len(main)], losses[len(main) :]


def tuned(call: Call, subsets: list[Subset]) -> list[Model]:
    """Each with the setting that does best on the call's own folds."""
    if not (options := call.options).grid:
        return [(0, subset) for subset in subsets]
    with ExitStack() as stack:
        objectives = Objectives(
            call.problem(call.evaluator), options.engine, options.n_jobs, options.journal, stack
        )
        tuner = Tuner(objectives, options.grid)
        for _ in tuner.tune(Batch(list(dict.fromkeys(subsets)))):
            pass
    return [(tuner.best(subset), subset) for subset in subsets]


def one_fold(problem: Problem, fold: int) -> Problem:
    return replace(problem, folds=[problem.folds[fold]])


def top_by_f_test(problem: Problem, features: Features, size: int) -> Subset | None:
    """The fixed features and the F-test's best others, by the training rows; None without a target for it."""
    if not (is_classifier(problem.estimator) or is_regressor(problem.estimator)):
        return None
    suggestions = gather_suggestions("f_test", features, problem, np.random.default_rng(problem.seed))
    space = features.space(1, math.inf, suggestions.relevance)
    return space.columns(tuple(sorted(space.ranking[: size - space.n_fixed])))
