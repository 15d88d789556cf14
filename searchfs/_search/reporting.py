"""Further metrics for a few subsets, all from the same fits."""

import inspect
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from searchfs._core.batch import Subset
from searchfs._core.objective import Failures
from searchfs._evaluation import fold_checks
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter, fit_model
from searchfs._evaluation.settings import Setting, with_setting
from searchfs._execution.backends import is_parallel
from searchfs._execution.workers import Workers
from searchfs._metrics.fold_scorer import FoldScorer
from searchfs._metrics.losses import Loss, check_takes_weights, choose_metric
from searchfs._results.record import SearchRecord
from searchfs._utils.arrays import Floats

# The other columns of a front, and of an assessment's by_fold.
TAKEN = (
    "n_features", "price", "loss", "se", "features", "params", "test_loss", "search_loss",
    "all_features_loss", "f_test_loss", "constant_loss",
)  # fmt: skip


def measures_of(report: Any) -> list[tuple[Hashable | None, dict[str, Any]]]:
    """Each metric's given name, and the ``scoring`` and ``loss`` that it stands for."""
    if isinstance(report, Mapping):
        if taken := [name for name in report if name in TAKEN]:
            raise ValueError(f"report takes names that are not columns already; got {taken[0]!r}.")
        return [(name, _measure(one)) for name, one in report.items()]
    listed = report if isinstance(report, list | tuple) else [report] * (report is not None)
    return [(None, _measure(one)) for one in listed]


def _measure(report: Any) -> dict[str, Any]:
    if not (isinstance(report, str) or callable(report)):
        raise TypeError(
            f"report takes a scorer, its name or a loss function, or a list or dict of them; got {report!r}."
        )
    is_loss = isinstance(report, Loss)
    if callable(report) and not is_loss:
        parameters = inspect.signature(report).parameters.values()
        is_loss = sum(one.default is one.empty and one.kind < one.VAR_POSITIONAL for one in parameters) == 2
    return {"scoring": None, "loss": report} if is_loss else {"scoring": report, "loss": None}


class Reporter:
    """Refuses at once a metric that the folds or the model cannot carry."""

    def __init__(self, problem: Problem, report: Any) -> None:
        self.problems: dict[Hashable, Problem] = {}
        for name, measure in measures_of(report):
            metric = choose_metric(problem.estimator, problem.y, weights=problem.weights, **measure)
            if name is None:
                names = (
                    metric.name,
                    *(f"{metric.name}_{count + 1}" for count in range(len(self.problems) + 1)),
                )
                name = next(one for one in names if one not in TAKEN and one not in self.problems)
            if problem.weights is not None:
                check_takes_weights(metric)
            self.problems[name] = measured = replace(problem, metric=metric, criterion=None)
            fold_checks.check_classes(measured, fold_checks.constant_losses(measured))
            # Some models gain a method by being fitted.
            if metric.responses and not any(hasattr(problem.estimator, one) for one in metric.responses):
                measured.fold_scorer(0).response(fit_model(problem, tuple(range(problem.table.n_columns))))
        if not all(measured.metric.responses for measured in self.problems.values()):
            # A scorer that takes the model itself must get the user's own table.
            problem = replace(problem, metric=replace(problem.metric, responses=()))
        self._problem = problem

    def losses(
        self, subsets: list[Subset], setting: Setting, n_jobs: int | None, fold: int | None = None
    ) -> Floats:
        """Subsets x metrics: means over all folds, or the losses on one."""
        problem = with_setting(self._problem, setting)
        folds = range(len(problem.folds)) if fold is None else [fold]
        scorers = [[measured.fold_scorer(one) for measured in self.problems.values()] for one in folds]
        problem = replace(problem, folds=[problem.folds[one] for one in folds])
        fitter = Fitter(problem.single_threaded() if is_parallel(n_jobs) else problem)
        with Workers(fitter, len(folds), n_jobs, Failures()) as workers:
            action = partial(_losses, scorers)
            by_fold = [workers.on_each_fold(action, columns, lambda: None) for columns in subsets]
        return np.asarray(np.mean(by_fold, axis=1))

    @property
    def signs(self) -> Floats:
        """A loss times its sign is the metric as people know it."""
        return np.array([measured.metric.sign for measured in self.problems.values()], np.float64)

    def add_to(self, record: SearchRecord, rows: list[int], n_jobs: int | None) -> None:
        by_setting: dict[int | None, list[int]] = {}
        for row in rows:
            if row not in record.reported:
                by_setting.setdefault(record.setup.settings.get(record.columns(row)), []).append(row)
        for alike in by_setting.values():
            values = self.signs * self.losses(
                list(map(record.columns, alike)), record.setting(alike[0]), n_jobs
            )
            for row, of_row in zip(alike, values.tolist(), strict=True):
                record.reported[row] = dict(zip(self.problems, of_row, strict=True))


def _losses(scorers: list[list[FoldScorer]], fitter: Fitter, columns: Subset, fold: int) -> list[float]:
    return fitter.losses(columns, fold, scorers[fold])
