"""``assess``: the whole search, repeated inside outer folds."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from searchfs._evaluation import fold_checks
from searchfs._evaluation.evaluators import CrossValidation, Evaluator, Holdout, InSample, WithNSplits
from searchfs._evaluation.problem import Problem
from searchfs._experiments.assessment import Assessment, OuterFold
from searchfs._experiments.calls import on_rows, refuse_leaks, rerun, splitter_of
from searchfs._experiments.held_out import models_of, one_fold, top_by_f_test, true_losses, tuned
from searchfs._results.record import Setup
from searchfs._search.call import Call
from searchfs._search.features import Features
from searchfs._search.reporting import Reporter, measures_of
from searchfs._search.warm_starts import remove_unread
from searchfs._utils.checks import check_number
from searchfs._utils.warning_state import each_warning_once
from searchfs.result import Result

# Held-out losses are taken at every size up to this one, and then in steps of this ratio.
EVERY_SIZE, SIZE_STEP = 60, 1.15
# Searches that take less in all are over before worker processes have started.
WORTH_PROCESSES = 5.0


def assess(
    estimator: Any,
    X: Any,
    y: Any = None,
    strategy: Any = "auto",
    outer_cv: Any = None,
    report: Any = None,
    **options: Any,
) -> Assessment:
    """Estimate how well the features that a search chooses do on new rows.

    Screens, warm starts, the search, tuning and the ``select`` rule are repeated on the training rows of each
    outer fold, and the choice is scored on the rest.

    Parameters
    ----------
    estimator, X, y, strategy
        As for ``search``.
    outer_cv : int, splitter or index pairs, optional
        By default the search's own kind of folds, so that groups and time order hold; a number says how
        many. For ``Holdout`` and ``InSample`` that kind is ``CrossValidation()``.
    report : scorer, loss, or a list or dict of them, optional
        The first is the metric of every loss in the assessment, if not the one searched on.
        ``Assessment.metrics`` has them all.
    **options
        Those of ``search``. Budgets apply to each search. Index pairs as ``cv``, ``Holdout(X=, y=)`` and a
        ``Result`` as ``warm_start`` would leak, and are refused.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> assessment = assess(LinearRegression(), X, y, "sfs", n_features=3)
    >>> assessment.search_loss < assessment.loss < assessment.constant_loss
    True
    """
    call = Call.of("assess", estimator, X, y, strategy=strategy, **options)
    refuse_leaks(call, "assess")
    measures = measures_of(report)
    reported = call.with_options(**measures[0][1]) if measures else call
    outer = reported.problem(_outer_evaluator(call, outer_cv))
    if any(np.isin(test, train).any() for train, test in outer.folds):
        raise ValueError(f"outer_cv takes splits with no row on both sides; got {outer.folds_name}.")
    constant = fold_checks.constant_losses(outer)
    fold_checks.check_classes(outer, constant)
    reporter = Reporter(outer, report)
    with each_warning_once():
        result = call.search()
        n_jobs = call.options.n_jobs
        spread = _is_best_spread(result, len(outer.folds), effective_n_jobs(n_jobs))
        inner = call.with_options(n_jobs=1 if spread else n_jobs, progress=False)
        rescore = bool(measures) or bool(getattr(call.evaluator, "criterion", None))
        cases = [(inner, (outer, fold, rescore, reporter)) for fold in range(len(outer.folds))]
        try:
            folds = rerun(_assess_fold, cases, n_jobs if spread else 1, call.options.progress)
        except (KeyboardInterrupt, Exception) as error:
            # The search on all rows is done, and is of more use than one fold's.
            error.result = result  # type: ignore[union-attr]
            raise
    setup = Setup(
        outer.table.labels, metric_name=outer.metric.name, sign=outer.metric.sign, folds=outer.folds,
        folds_name=outer.folds_name, constant_loss=float(constant.mean()),
        perfect_loss=outer.metric.perfect_loss,
    )  # fmt: skip
    return Assessment(result, setup, _features(call, outer), folds, constant, list(reporter.problems))


def _is_best_spread(result: Result, n_folds: int, n_workers: int) -> bool:
    """Whether to give each outer fold a process, or else each search in turn all the workers."""
    keeps_workers_busy = result.engine != "refit" or n_folds % n_workers == 0
    return n_workers > 1 and keeps_workers_busy and result.record.seconds * n_folds > WORTH_PROCESSES


def _outer_evaluator(call: Call, outer_cv: Any) -> Any:
    kind = CrossValidation(None if isinstance(call.evaluator, Holdout | InSample) else splitter_of(call))
    if outer_cv is None:
        return kind
    if isinstance(outer_cv, Integral | float | str):
        check_number("outer_cv", outer_cv, Integral, low=2)
        return WithNSplits(kind, int(outer_cv))
    if isinstance(outer_cv, Holdout) and outer_cv.X is not None:
        raise ValueError("outer_cv takes splits of X; got Holdout(X=, y=). For a test set, use Result.test.")
    return outer_cv if isinstance(outer_cv, Evaluator) else CrossValidation(outer_cv)


def _features(call: Call, outer: Problem) -> Features:
    features = Features(outer.table.labels, call.options.fixed, call.options.feature_groups)
    remove_unread(features, outer)
    return features


def _assess_fold(call: Call, detail: tuple[Problem, int, bool, Reporter]) -> OuterFold:
    outer, fold = detail[:2]
    try:
        return _search_and_score(call, *detail)
    except Exception as error:
        error.add_note(f"This was in outer fold {fold}, which trains on {len(outer.folds[fold][0]):,} rows.")
        raise


def _search_and_score(call: Call, outer: Problem, fold: int, rescore: bool, reporter: Reporter) -> OuterFold:
    problem, train = one_fold(outer, fold), outer.folds[fold][0]
    result = (inner_call := on_rows(call, problem, train)).search()
    record, n_columns = result.record, problem.table.n_columns
    limits = _size_limits(n_columns)
    places = np.searchsorted(record.points(record.front.by_size())[0], limits, side="right") - 1
    rows = record.front.by_size()[places[places >= 0]]
    models, (sizes, search_losses, _) = models_of(record, rows.tolist()), record.points(rows)

    top = top_by_f_test(problem, _features(call, problem), result.n_features)
    everything = tuple(column for column in range(n_columns) if column not in problem.set_aside)
    main = models_of(record, [result.row]) + tuned(inner_call, [everything, *([top] if top else [])])
    reported, first_loss = None, None
    if len(reporter.problems) > 1:
        reported = reporter.losses([result.columns], record.setting(result.row), 1, fold)[0]
        first_loss = float(reported[0])
    (loss, all_features_loss, *top_loss), losses = true_losses(
        problem, call.options, main, models, first_loss
    )
    values = (reporter.signs * (loss if reported is None else reported)).tolist()
    metrics = dict(zip(reporter.problems, values, strict=True))
    search_loss = result.loss
    if rescore:
        inner = replace(problem, folds=[(train[fitted], train[scored]) for fitted, scored in result.folds])
        (search_loss,), search_losses = true_losses(inner, call.options, main[:1], models)
    by_size = pd.DataFrame(
        {"n_features": sizes, "loss": losses, "search_loss": search_losses}, index=limits[places >= 0]
    )
    f_test_loss = top_loss[0] if top_loss else math.nan
    extras = metrics | ({"price": result.price} if record.space.is_priced else {})
    extras |= {"params": result.best_params} if record.setup.grid else {}
    return OuterFold(
        result.columns, result.n_features, loss, search_loss, all_features_loss, f_test_loss, by_size, extras
    )


def _size_limits(n_columns: int) -> Any:
    limits = [1]
    while limits[-1] < n_columns:
        limits.append(limits[-1] + 1 if limits[-1] < EVERY_SIZE else math.ceil(limits[-1] * SIZE_STEP))
    return np.array(limits)
