"""Stacking refitting, engines and the journal into the objectives of one search."""

from contextlib import ExitStack, closing, suppress
from functools import cached_property

from joblib import cpu_count, effective_n_jobs

from searchfs._core.objective import Failures, Objective
from searchfs._engines import build_engines, engine_for
from searchfs._engines.accelerated import Accelerated
from searchfs._evaluation.information import Penalised
from searchfs._evaluation.prepared import PreparedFitter, PreparedFold, Unsupported, prepare
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter
from searchfs._execution.crew import is_parallel
from searchfs._execution.importances import WithImportances
from searchfs._execution.journal.journaled import Journaled, JournalSection
from searchfs._execution.workers import Workers
from searchfs._pipelines.columnwise import split_pipeline

# So few subsets of so few rows are refitted before a kernel has been compiled.
FEW_COLUMNS, FEW_ROWS = 4, 1_000
# What an engine computes in less, for one subset and fold, is not worth a place in the journal.
JOURNAL_SECONDS = 1e-5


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
        self._section = None
        if journal is not None:
            self._section = stack.enter_context(closing(JournalSection.of_problem(journal, problem)))
        self._problem, self._n_jobs, self._stack = problem, n_jobs, stack
        self._wants_engine = engine == "auto"
        self.fitter = Fitter(self._refitted)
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
        model = split_pipeline(problem.estimator)[1]
        try:
            if problem.table.n_columns <= FEW_COLUMNS and problem.table.n_rows <= FEW_ROWS:
                raise Unsupported("the table is too small for an engine to pay")
            engines = build_engines(engine_for(model), model, problem, self._prepared)
        except Unsupported as reason:
            self.why_refitted = str(reason)
            fitter = self._quickest_fitter()
            return self.real if fitter is self.fitter else self._finished(self._refitting(fitter))
        self.why_refitted = ""
        refitting = self._refitting(self._quickest_fitter())
        accelerated = Accelerated(refitting, engines, min(effective_n_jobs(self._n_jobs), cpu_count()))
        if self._section is None:
            return self._finished(accelerated)
        way, is_slow = (
            (accelerated.engine, problem.seed),
            lambda batch: accelerated.seconds(batch) > JOURNAL_SECONDS,
        )
        return self._finished(Journaled(accelerated, self._section, way, problem.seed, is_slow))

    @cached_property
    def _refitted(self) -> Problem:
        """The problem as it is refitted: with one thread a fit, if several may run at once."""
        if not is_parallel(self._n_jobs):
            return self._problem
        return self._problem.single_threaded()

    @cached_property
    def _real_workers(self) -> Workers:
        return self._workers(self.fitter)

    @cached_property
    def _preparation(self) -> list[PreparedFold] | str:
        """The folds, or why there are none: finding that out can take a fit of the pipeline too."""
        try:
            return prepare(self._problem)
        except Unsupported as reason:
            return str(reason)

    @property
    def _prepared(self) -> list[PreparedFold]:
        if isinstance(self._preparation, str):
            raise Unsupported(self._preparation)
        return self._preparation

    def _quickest_fitter(self) -> Fitter:
        if not split_pipeline(self._problem.estimator)[0] or self._problem.table.mixes_precisions:
            return self.fitter
        with suppress(Unsupported):
            if all(fold.kept for fold in self._prepared):
                return PreparedFitter(self.fitter, self._prepared)
        return self.fitter

    def _workers(self, fitter: Fitter) -> Workers:
        return self._stack.enter_context(
            Workers(fitter, len(self._problem.folds), self._n_jobs, self.failures)
        )

    def _refitting(self, fitter: Fitter) -> Objective:
        is_whole = fitter is self.fitter
        refitting = WithImportances(
            self._real_workers if is_whole else self._workers(fitter), self._real_workers
        )
        if self._section is None:
            return refitting
        return Journaled(refitting, self._section, "refit" if is_whole else "prepared", self._problem.seed)

    def _finished(self, objective: Objective) -> Objective:
        if self._problem.criterion:
            prepared = None
            with suppress(Unsupported):
                prepared = self._prepared[0]
            objective = Penalised(objective, self.fitter, prepared)
        return objective
