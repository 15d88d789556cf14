"""A search in one call."""

import time
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from searchfs._core.batch import Subset
from searchfs._evaluation.problem import Params
from searchfs._results.select import Rule
from searchfs._search.call import Call
from searchfs._search.driver import run_search
from searchfs._search.options import MODEL_OPTIONS, Options, with_option_docs
from searchfs._search.problems import FunctionProblem
from searchfs.result import Result


@with_option_docs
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
    prices: Any = None,
    max_price: float | None = None,
    constraints: Any = None,
    tune: Any = None,
    report: Any = None,
    screen: Any = None,
    warm_start: Any = None,
    stop: Any = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    select: Rule = "auto",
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
    {estimator}
    X : DataFrame (pandas, polars or pyarrow), array or sparse matrix
    y : array-like, optional
        Rows match those of ``X`` by position.
    {strategy}
    {rows}
    {options}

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
    return Call.of("search", **locals()).search()


@with_option_docs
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
    {strategy}
    **options
        Those of ``search`` that need no estimator or data, from ``n_features`` on.

    Returns
    -------
    Result

    Examples
    --------
    >>> minimize(lambda subset: abs(sum(subset) - 9) + len(subset), 6, "exhaustive").features
    ['x4', 'x5']
    """
    started = time.perf_counter()
    checked = Options.of("minimize", {"strategy": strategy, **options}, without=MODEL_OPTIONS)
    return run_search(FunctionProblem.of(func, features), checked, started)
