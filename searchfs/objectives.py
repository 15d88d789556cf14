"""Stacking refitting, engines and the journal into the objectives of one search."""

from contextlib import ExitStack, suppress
from functools import cached_property

from joblib import effective_n_jobs

from searchfs.core.objective import Failures, Objective
from searchfs.engines import build_engines, engine_for
from searchfs.engines.accelerated import Accelerated
from searchfs.evaluation.information import Penalised
from searchfs.evaluation.origins import split_pipeline
from searchfs.evaluation.prepared import PreparedFitter, PreparedFold, Unsuitable, prepare
from searchfs.evaluation.problem import Problem
from searchfs.evaluation.refit import Fitter, WithImportances
from searchfs.evaluation.workers import Workers

# So few subsets of so few rows are refitted before a kernel has been compiled.
FEW_COLUMNS, FEW_ROWS = 4, 1_000


class Objectives:
    """``real`` fits the user's estimator whole; ``fastest`` takes every short cut that applies.

    Attributes
    ----------
    why_refitted : str
        Why ``fastest`` has no engine, once it has been asked for.
    """

    def __init__(
        self, problem: Problem, engine: str, n_jobs: int | None, journal: object, stack: ExitStack
    ) -> None:
        self._problem, self._n_jobs, self._journal, self._stack = problem, n_jobs, journal, stack
        self._wants_engine = engine == "auto"
        self.fitter = Fitter(problem)
        self.failures = Failures()
        self.why_refitted = "engine='refit' was asked for"

    @cached_property
    def real(self) -> Objective:
        return self._finished(self._refitting(self.fitter))

    @cached_property
    def fastest(self) -> Objective:
        if not self._wants_engine:
            return self.real
        problem = self._problem
        steps, model = split_pipeline(problem.estimator)
        try:
            if problem.table.n_columns <= FEW_COLUMNS and problem.table.n_rows <= FEW_ROWS:
                raise Unsuitable("the table is too small for an engine to pay")
            engines = build_engines(engine_for(model), model, problem, self._prepared)
        except Unsuitable as reason:
            self.why_refitted = str(reason)
            fitter = self._prepared_fitter() if steps else self.fitter
            return self.real if fitter is self.fitter else self._finished(self._refitting(fitter))
        self.why_refitted = ""
        refitting = self._refitting(self._prepared_fitter() if steps else self.fitter)
        return self._finished(Accelerated(refitting, engines, effective_n_jobs(self._n_jobs)))

    @cached_property
    def _prepared(self) -> list[PreparedFold]:
        return prepare(self._problem)

    def _prepared_fitter(self) -> Fitter:
        with suppress(Unsuitable):
            # Alone, a float32 column would stay float32; beside others it does not.
            mixed_precision = self._problem.table.has_single_precision and len(self._problem.table.dtypes) > 1
            if all(fold.kept for fold in self._prepared) and not mixed_precision:
                return PreparedFitter(self._problem, self._prepared)
        return self.fitter

    def _refitting(self, fitter: Fitter) -> Objective:
        workers = Workers(fitter, len(self._problem.folds), self._n_jobs, self.failures)
        return WithImportances(self._stack.enter_context(workers), self.fitter)

    def _finished(self, objective: Objective) -> Objective:
        if self._problem.criterion:
            prepared = None
            with suppress(Unsuitable):
                prepared = self._prepared[0]
            objective = Penalised(objective, self._problem, prepared)
        return objective
