"""One search from start to result. Every public way of searching comes here."""

import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import numpy as np

from searchfs import strategies
from searchfs._core.batch import Batch, Subset
from searchfs._core.constrained import ConstrainedSpace
from searchfs._core.loop import EvaluationLoop
from searchfs._core.objective import Objective
from searchfs._core.pareto import agrees
from searchfs._core.run import SearchState
from searchfs._core.strategy import run_in_turn, traits_of
from searchfs._evaluation.importances import model_importances
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.refit import Fitter, fit_model
from searchfs._evaluation.settings import with_setting
from searchfs._evaluation.width_checks import check_not_only_all_columns
from searchfs._results.record import SearchRecord, Setup
from searchfs._results.robust import check_robust
from searchfs._results.select import is_size
from searchfs._search.confirming import Confirmer
from searchfs._search.options import Options
from searchfs._search.problems import FunctionProblem, checked_setup, open_objectives
from searchfs._search.progress import progress_bar, shows_bar
from searchfs._search.robust import RobustChoice, count_held_out
from searchfs._search.warm_starts import Start, prepare_start
from searchfs._search.warnings import warn_of_failures, warn_of_ties
from searchfs._utils.arrays import Floats
from searchfs._utils.warning_state import each_warning_once
from searchfs.result import Result

# The real estimator checks an exact engine on every fold, or on a few if there are more than this.
MOST_CHECKED_FOLDS, FEW_CHECKED_FOLDS = 10, 4


def run_search(problem: Problem | FunctionProblem, options: Options, started: float) -> Result:
    """``started`` is the ``time.perf_counter()`` from which a time limit counts."""
    model, result = problem if isinstance(problem, Problem) else None, None
    try:
        with each_warning_once(), ExitStack() as stack:
            setup, features = checked_setup(problem, options)
            if model:
                setup.n_held_out, setup.classifies = count_held_out(model), model.classes is not None
            if options.select == "robust":
                check_robust(setup)
            start = prepare_start(options, features, model)
            search = _Search(model, setup, options, start, started)
            fastest, real, why_refitted = open_objectives(problem, options, setup, features, stack)
            found = search.run(fastest, real, why_refitted)
            if fastest is not real and fastest.exact and not _is_confirmed(found, real):
                reason = "a faster way of scoring disagreed with the estimator on the chosen subset"
                warnings.warn(f"Searching again by plain refitting, because {reason}.", stacklevel=2)
                found = search.run(real, real, reason)
            result = found
    except (KeyboardInterrupt, Exception) as error:
        # The search is done, and closing its workers or its journal went wrong.
        if result is not None or isinstance(error, KeyboardInterrupt):
            error.result = getattr(error, "result", result)  # type: ignore[union-attr]
        raise
    warn_of_failures(result)
    if model and model.classes is not None and model.metric.is_stepwise and (options.scoring or options.loss):
        warn_of_ties(result)
    return result


def _is_confirmed(result: Result, real: Objective) -> bool:
    claimed, folds = result.record.fold_losses(np.array([result.row]))[0], np.arange(real.n_folds)
    if real.n_folds > MOST_CHECKED_FOLDS:
        # From the lowest loss to the highest: folds of one row picked blindly might all be easy ones.
        places = np.linspace(0, real.n_folds - 1, FEW_CHECKED_FOLDS).astype(int)
        folds = np.sort(claimed.argsort(kind="stable")[places])
    return agrees(claimed[folds].mean(), real.losses(Batch([result.columns]), folds.tolist()).mean())


@dataclass
class _Search:
    problem: Problem | None
    setup: Setup
    options: Options
    start: Start
    started: float

    def run(self, objective: Objective, real: Objective, why_refitted: str) -> Result:
        """Search on ``objective``. If that only estimates, ``real`` confirms what is reported."""
        options, start = self.options, self.start
        loop = EvaluationLoop(start.space, objective)
        state = SearchState(
            loop, np.random.default_rng(options.random_state), self.started, options.callbacks
        )
        confirmer, record, robust = Confirmer(state, real), None, None
        if problem := self.problem:
            state.model_importances = partial(_model_importances, problem, self.setup, real)
            state.n_rows, state.training_data = problem.table.n_rows, problem.training_data
            if self._default_rule == "robust":
                robust = RobustChoice(problem, self.setup, start.space, loop.archive)
                state.score_finalists = robust.score_finalists
        if not objective.exact:
            state.after_batch = [*options.callbacks, confirmer.reserve_time]
        try:
            with ExitStack() as stack:
                if shows_bar(options.progress):
                    state.after_fit = [stack.enter_context(progress_bar(self.setup))]
                reason = run_in_turn(
                    state, options.steps, options.criterion, options.race, start.given, start.suggested
                )
            robust_row = robust.row() if robust else None
            if not objective.exact:
                confirmer.confirm_answers(self._wanted_rows(state, robust_row))
            record = self._record(state, confirmer, reason, why_refitted)
            record.robust = robust_row
            if problem and _every_smaller_subset_failed(loop):
                check_not_only_all_columns(Fitter(problem), _columns_in_play(loop))
            if not len(record.true_rows):
                raise _no_answer(loop, reason)
            return Result(record, options.select)
        except (KeyboardInterrupt, Exception) as error:
            # Neither Ctrl-C nor a fault in a callback or a select rule costs the user the search so far.
            if record is None:
                confirmer.confirm_answers((), only_wanted=True)
                record = self._record(state, confirmer, "interrupted", why_refitted)
            error.result = Result(record, "best") if len(record.true_rows) else None  # type: ignore[union-attr]
            raise

    @property
    def _default_rule(self) -> str:
        rule = traits_of(self.options.steps[-1]).default_select
        return "best" if rule == "robust" and not self.setup.n_held_out else rule

    def _wanted_rows(self, state: SearchState, robust_row: int | None) -> list[int]:
        """What the select rule may ask for, beside the front."""
        archive, rule = state.loop.archive, self.options.select
        rows = [] if state.recommended is None else [archive.row(state.recommended)]
        rows += [] if robust_row is None else [robust_row]
        if is_size(rule):
            records = archive.size_rows()
            rows += records[archive.read(records).sizes + self.start.space.n_fixed == rule].tolist()
        return rows

    def _record(
        self, state: SearchState, confirmer: Confirmer, reason: str, why_refitted: str
    ) -> SearchRecord:
        archive, objective = state.loop.archive, state.loop.objective
        archive.history.resize(len(archive.history))
        return SearchRecord(
            self.setup, self.start.space, archive.history, confirmer.losses, len(archive), state.n_proposals,
            reason, time.perf_counter() - self.started, strategies.name_of(self.options.strategy),
            objective.engine, why_refitted, self.start.screened, objective.failures.causes,
            None if state.recommended is None else archive.row(state.recommended),
            self._default_rule, n_ruled_out=state.n_ruled_out,
        )  # fmt: skip


def _model_importances(problem: Problem, setup: Setup, real: Objective, columns: Subset) -> Floats | None:
    if setup.grid:
        # This notes the subset's best setting. The estimator's own may be in no point of the grid.
        if np.isinf(real.losses(Batch([columns]))).any():
            return None
        problem = with_setting(problem, setup.grid[setup.settings[columns]])
    return model_importances(fit_model(problem, columns), columns)


def _columns_in_play(loop: EvaluationLoop) -> list[int]:
    return list(loop.space.columns(tuple(range(loop.space.n_features))))


def _every_smaller_subset_failed(loop: EvaluationLoop) -> bool:
    archive, n_features = loop.archive, loop.space.n_features
    if loop.objective.failures.first is None or loop.space.min_size == n_features:
        return False
    return bool((archive.read(archive.size_rows()).sizes == n_features).all())


def _no_answer(loop: EvaluationLoop, reason: str) -> Exception:
    archive, space, error = loop.archive, loop.space, loop.objective.failures.first
    if error is not None and (not archive.has_success or len(archive.size_rows())):
        error.add_note(f"Every subset that the search tried failed.{_size_advice(loop)}")
        return error
    if isinstance(space, ConstrainedSpace) and space.repairer.answer is None:
        return ValueError(
            f"The search ended ({reason}) after {len(archive):,} evaluations without a subset that the "
            "constraint functions accept. Give it one as warm_start, or loosen them."
        )
    low, high = (size + space.n_fixed for size in (space.min_size, space.max_size))
    failed = f" Some failed, the first with {error!r}." if error else ""
    return ValueError(
        f"The search ended ({reason}) after {len(archive):,} evaluations without a subset of {low} to {high} "
        "features. Raise max_evals or max_time, widen the size bounds, or use a strategy that starts within "
        f"them, such as 'auto'.{failed}"
    )


def _size_advice(loop: EvaluationLoop) -> str:
    """The bound to change, if a larger subset than any that was tried does fit."""
    space = loop.space
    for size, remedy in ((space.max_size, "set min_features"), (space.n_features, "raise max_features")):
        subset = Batch([space.columns(tuple(range(size)))])
        if size > loop.archive.history.sizes.max() and np.isfinite(loop.objective.losses(subset)).all():
            return f" One of {size + space.n_fixed:,} features fits: {remedy}."
    return ""
