"""A search in one call."""

import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from searchfs._core.batch import Subset
from searchfs._core.objective import Failures, Objective
from searchfs._evaluation.problem import Params
from searchfs._execution.journal.journaled import Journaled, JournalSection
from searchfs._execution.workers import Workers
from searchfs._results.record import Setup
from searchfs._results.select import Rule
from searchfs._search.driver import Conductor
from searchfs._search.options import Options
from searchfs._search.warnings import warn_of_failures
from searchfs._utils.checks import check_number
from searchfs._utils.warning_state import each_warning_once
from searchfs.result import Result
from searchfs.selector import SubsetSearch


def search(
    estimator: Any,
    X: Any,
    y: Any = None,
    strategy: Any = "auto",
    *,
    scoring: Any = None,
    loss: Any = None,
    cv: Any = None,
    evaluator: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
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
) -> Result:
    """Search for the subsets of ``X``'s columns with which ``estimator`` does best at each size.

    Parameters
    ----------
    estimator : scikit-learn estimator or pipeline
        It is cloned. Whatever in it names columns follows each subset.
    X : DataFrame (pandas or polars), array or sparse matrix
    y : array-like, optional
        Rows match those of ``X`` by position.
    strategy : str, strategy or list, default="auto"
        One of ``list_strategies()``, an object from ``searchfs.strategies``, or a function of a ``Run``.
        Those of a list run in turn, each from the front so far, with an equal share of the budget left.
    scoring : str or scorer, optional
        As in scikit-learn; the loss is minus the score.
    loss : function or Loss, optional
        ``loss(y_true, y_pred)``, lower being better. With neither ``scoring`` nor ``loss``: squared error
        for regressors, the Brier score for classifiers with probabilities, else the balanced error rate.
    cv : int, splitter or index pairs, optional
        Short for ``evaluator=CrossValidation(cv)``.
    evaluator : CrossValidation, Holdout, InSample, or an object with ``split``, optional
    groups : array-like, optional
        Rows of one group stay on one side of each split.
    sample_weight : array-like, optional
        Weights both the fit and the score.
    params : dict or function, optional
        For the estimator's ``fit``. A function returns them for one fold, from its training rows:
        ``params(X_train, y_train)``, or ``params(positions)``.
    n_features, min_features, max_features : int, optional
        Bounds on the answers' size; ``n_features=k`` sets both. Fixed features count, and a group as one.
    fixed : labels, positions or group names
        Always kept.
    feature_groups : dict, optional
        ``{name: columns}`` that move as one feature.
    screen : method or list, optional
        Methods from ``list_warm_starts()`` that remove features, in order, before the search.
    warm_start : method, subset, Result or list, optional
        Suggests where to start and which features to favour, and removes none.
    stop : criterion, optional
        From ``searchfs.stop``, or a function of the ``Run``.
    max_evals, max_time : number, optional
        Short for ``MaxEvals`` and ``MaxTime``; the first criterion to fire ends the search.
    select : "best", "one_se", "knee", int or function, default="best"
        Which point becomes ``result.features``; see ``Result.select``.
    engine : {"auto", "refit"}, default="auto"
        ``"refit"`` fits the whole real estimator for every subset and fold.
    race : bool or "auto", default="auto"
        Drop poor candidates after a few folds; by default, when ``strategy="auto"`` has no engine.
    n_jobs : int, optional
        As in joblib. The result does not depend on it.
    random_state : int, generator or None, default=0
        Seeds the folds, the strategy, and whatever is unseeded in the estimator.
    journal : path, optional
        A file in which losses are kept, so that the same call resumes after a crash.
    callbacks : functions
        Each is called with the ``Run`` after every batch.
    progress : bool or "auto", default="auto"
        Show a bar; by default in a terminal or a notebook.

    Returns
    -------
    Result

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C. Its ``result`` is the best so far, or None if there is none yet. An error from a strategy,
        a callback or the ``select`` rule has that attribute too.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> search(LinearRegression(), X, y, "exhaustive", n_features=3).features
    ['bmi', 'bp', 's5']
    """
    options = dict(locals())
    for name in ("X", "y", "groups", "sample_weight"):
        del options[name]
    return SubsetSearch(**options).fit(X, y, groups=groups, sample_weight=sample_weight).result_


@dataclass(frozen=True)
class _OneFold:
    func: Callable[[Subset], float]

    def __call__(self, columns: Subset, fold: int) -> float:
        return self.func(columns)


def minimize(
    func: Callable[[Subset], float],
    features: int | Iterable[Hashable],
    strategy: Any = "auto",
    **options: Any,
) -> Result:
    """Search for the subsets that minimise any function.

    Parameters
    ----------
    func : function
        Takes a sorted tuple of positions and returns a loss. An exception, NaN or inf fails that subset.
    features : int or names
    strategy : str, strategy or list, default="auto"
    **options
        Those of ``search`` that need no estimator or data, from ``n_features`` on.

    Examples
    --------
    >>> minimize(lambda subset: abs(sum(subset) - 9) + len(subset), 6, "exhaustive").features
    ['x4', 'x5']
    """
    started = time.perf_counter()
    if not callable(func):
        raise TypeError(f"func takes a function of a subset; got {func!r}.")
    if isinstance(features, Iterable) and not isinstance(features, str):
        labels = list(features)
        if not labels or len(set(labels)) < len(labels):
            raise ValueError(f"features takes a count or distinct names; got {features!r}.")
    else:
        check_number("features", features, Integral, low=1)
        labels = [f"x{position}" for position in range(int(features))]
    known = [option.name for option in fields(Options) if option.init]
    if unknown := [name for name in options if name not in known]:
        raise TypeError(f"minimize takes the options {', '.join(known)}; got {', '.join(unknown)}.")
    plan = Options(strategy, **options)
    conductor = Conductor(plan, plan.features(labels, n_folds=1), None, started)
    with each_warning_once(), ExitStack() as stack:
        objective: Objective = stack.enter_context(Workers(_OneFold(func), 1, plan.n_jobs, Failures()))
        if plan.journal is not None:
            section = stack.enter_context(closing(JournalSection(plan.journal, labels, func)))
            objective = Journaled(objective, section, "function")
        result = conductor.search(
            Setup(labels, named=not isinstance(features, Integral)), objective, objective
        )
    warn_of_failures(result)
    return result
