"""The objectives of one search, as stacks: shortlists, penalty, journal, engines, refitting."""

from contextlib import ExitStack, closing
from functools import cached_property

from joblib import cpu_count, effective_n_jobs

from searchfs._core.objective import Failures, Objective
from searchfs._engines import build_engines, engine_for, leave_one_out_engine
from searchfs._engines.accelerated import Accelerated, EngineLayer
from searchfs._engines.base import Engine
from searchfs._engines.cluster import on_cluster
from searchfs._engines.leave_one_out import LeaveOneOut
from searchfs._engines.shortlists.layer import Shortlisted
from searchfs._evaluation.information import Penalised
from searchfs._evaluation.per_fold import PerFold, Unsupported
from searchfs._evaluation.prepared import PreparedFold, prepare
from searchfs._evaluation.prepared_fitter import PreparedFitter
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter
from searchfs._evaluation.settings import Setting, with_setting
from searchfs._execution.backends import is_parallel
from searchfs._execution.importances import WithImportances
from searchfs._execution.journal.fingerprint import fingerprint
from searchfs._execution.journal.journaled import Journaled, JournalSection
from searchfs._execution.workers import Workers
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._pipelines.references import names_columns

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
        self._engine, self._built = engine, list[Engine]()
        # What tells these losses from those of other settings, in a shared journal.
        self._setting = ""
        self.fitter = Fitter(problem.single_threaded() if is_parallel(n_jobs) else problem)
        self.failures = Failures()
        self.why_refitted = "engine='refit' was asked for"

    def with_setting(self, setting: Setting) -> "Objectives":
        """Those of the estimator with other parameters. The journal is shared, and the folds may be."""
        if not setting:
            return self
        problem = with_setting(self._problem, setting)
        other = Objectives(problem, self._engine, self._n_jobs, None, self._stack)
        if self._section is not None:
            other._section, other._setting = self._section, fingerprint(setting)
        parts, model = problem.estimator.get_params(deep=True), split_pipeline(problem.estimator)[1]
        owners = (parts.get(key.rpartition("__")[0], problem.estimator) for key in setting)
        if self._engine == "auto" and all(owner is model for owner in owners) and not names_columns(model):
            other._prepared = self._prepared
        return other

    @cached_property
    def real(self) -> Objective:
        return self._completed(self._whole_fits)

    @cached_property
    def fastest(self) -> Objective:
        if self._engine == "refit":
            return self.real
        try:
            engines = self._engines()
        except Unsupported as reason:
            self.why_refitted = str(reason)
            return self.real if self._quick_fits is self._whole_fits else self._completed(self._quick_fits)
        self.why_refitted = ""
        if self._section is None:
            return self._completed(engines, engines)
        seed = self._problem.seed
        journaled = Journaled(
            engines, self._section, (engines.engine, seed, self._setting), seed,
            lambda batch: engines.seconds(batch) > JOURNAL_SECONDS,
        )  # fmt: skip
        return self._completed(journaled, engines)

    def _engines(self) -> EngineLayer:
        problem, model = self._problem, split_pipeline(self._problem.estimator)[1]
        if problem.make is not None:
            raise Unsupported("the estimator is a function of the columns")
        if problem.table.n_columns <= FEW_COLUMNS and problem.table.n_rows <= FEW_ROWS:
            raise Unsupported("the table is too small to need an engine")
        kind = engine_for(model)
        if isinstance(self._prepared, Unsupported):
            raise self._prepared
        for_all_folds = leave_one_out_engine(kind, model, problem)
        try:
            engines = build_engines(kind, model, self.fitter.problem, self._prepared)
        except Unsupported:
            if for_all_folds is None:
                raise
            return LeaveOneOut(self._whole_fits, for_all_folds)
        # What an exact engine leaves is often a tie, which only an exact fit may break.
        refitting = self._quick_fits if self._quick_fits.exact else self._whole_fits
        accelerated, self._built = Accelerated(refitting, engines, self._n_threads), engines.first
        if for_all_folds is not None:
            return LeaveOneOut(accelerated, for_all_folds)
        return on_cluster(accelerated, engines, self._n_jobs, self._stack)

    @cached_property
    def _whole_fits(self) -> Objective:
        return self._refitting(self._whole_workers, "refit")

    @cached_property
    def _quick_fits(self) -> Objective:
        """Of the model alone, if the pipeline's steps can be done beforehand."""
        if not split_pipeline(self._problem.estimator)[0] or isinstance(self._prepared, Unsupported):
            return self._whole_fits
        if not all(fold.kept and not fold.mixes_precisions for fold in self._prepared.first):
            return self._whole_fits
        fitter = PreparedFitter(self.fitter, self._prepared)
        refitting = self._refitting(self._workers(fitter), "prepared")
        refitting.exact, refitting.nearly_exact = not fitter.may_break_ties, fitter.may_break_ties
        return refitting

    @cached_property
    def _prepared(self) -> PerFold[PreparedFold] | Unsupported:
        """The folds, or why there are none: finding that out can take a fit of the pipeline too."""
        try:
            return prepare(self._problem)
        except Unsupported as reason:
            return reason

    @cached_property
    def _whole_workers(self) -> Workers:
        return self._workers(self.fitter)

    def _workers(self, fitter: Fitter) -> Workers:
        workers = Workers(fitter, len(self._problem.folds), self._n_jobs, self.failures)
        return self._stack.enter_context(workers)

    def _refitting(self, workers: Workers, way: str) -> Objective:
        refitting = WithImportances(workers, self._whole_workers)
        if self._section is None:
            return refitting
        return Journaled(refitting, self._section, (way, self._setting), self._problem.seed)

    @cached_property
    def _n_threads(self) -> int:
        n_jobs: int = effective_n_jobs(self._n_jobs)
        return n_jobs if n_jobs == 1 else min(n_jobs, int(cpu_count()))

    def _completed(self, objective: Objective, engines: EngineLayer | None = None) -> Objective:
        return Shortlisted(self._penalised(objective), self._problem, self._n_threads, engines, self._built)

    def _penalised(self, objective: Objective) -> Objective:
        if not self._problem.criterion:
            return objective
        prepared = None if isinstance(self._prepared, Unsupported) else self._prepared[0]
        return Penalised(objective, self.fitter, prepared)
