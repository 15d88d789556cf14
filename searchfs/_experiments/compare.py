"""``compare``: every strategy on every seed."""

import uuid
from collections.abc import Iterable, Mapping
from itertools import islice
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import TimeSeriesSplit, train_test_split

from searchfs._core.strategy import DEFAULT_BUDGET
from searchfs._evaluation.evaluators import CrossValidation, Holdout
from searchfs._experiments.calls import refuse_leaks, rerun, splitter_of
from searchfs._experiments.comparison import Comparison
from searchfs._experiments.hypervolume import Reference, check_reference
from searchfs._experiments.trial import Trial, naming, run_trial
from searchfs._search.call import Call
from searchfs._utils.checks import check_number
from searchfs._utils.warning_state import each_warning_once
from searchfs.stop import MaxEvals
from searchfs.strategies import name_of, resolve

REFUSED = {
    "journal": "one strategy would profit from another's work",
    "race": "budgets are equal only without racing",
    "random_state": "pass seeds",
    "strategy": "pass strategies",
}


def compare(
    estimator: Any,
    X: Any,
    y: Any,
    strategies: Any,
    max_evals: int | MaxEvals | None = None,
    seeds: int | Iterable[int] = range(5),
    test_size: float | None = None,
    *,
    reference: Reference = None,
    **options: Any,
) -> Comparison:
    """Run strategies side by side at equal budget, without racing and on the same folds within a seed.

    Parameters
    ----------
    estimator, X, y
        As for ``search``.
    strategies : list or dict
        Each is whatever ``search`` takes as ``strategy``. A dict gives them names.
    max_evals : int or MaxEvals, optional
        Distinct subsets for each run, or every proposal with ``MaxEvals(n, repeats=True)``. It is 2,000
        unless there is a ``stop`` or a ``max_time``.
    seeds : ints or a count, default=range(5)
        Each is the ``random_state`` of one run of each strategy.
    test_size : float or int, optional
        Hold out this share or number of the rows, anew for each seed, and score each front on them too.
    reference : float or (float, float), optional
        As for ``hypervolume``.
    **options
        Those of ``search``, but for ``journal``, ``race`` and ``random_state``. ``n_jobs`` spreads the runs.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> X, y = load_diabetes(return_X_y=True)
    >>> compare(Ridge(), X, y, ["sfs", "random"], max_evals=30, seeds=2).runs["n_evals"].tolist()
    [30, 30, 30, 30]
    """
    problems = {None: (estimator, X, y)}
    return run_comparisons("compare", problems, strategies, max_evals, seeds, test_size, reference, options)[
        None
    ]


def run_comparisons(
    caller: str, problems: Mapping[Any, Any], strategies: Any, max_evals: int | MaxEvals | None, seeds: Any,
    test_size: float | None, reference: Reference, options: dict[str, Any],
) -> dict[Any, Comparison]:  # fmt: skip
    """Every problem is checked before any run, and the runs of all share the workers."""
    check_reference(reference)
    named, seeds = _named(strategies), _seeds(seeds)
    cases, units = [], {}
    for problem, (estimator, X, y, *own) in problems.items():
        given = options | dict(*own)
        for name, reason in REFUSED.items():
            if name in given and not (name in ("race", "journal") and not given[name]):
                raise ValueError(f"{caller} takes no {name}: {reason}; got {given[name]!r}.")
        call = Call.of(caller, estimator, X, y, **given)
        stops, token = _stops(max_evals, call), uuid.uuid4()
        call = call.with_options(stop=stops, race=False, n_jobs=1, progress=False)
        if test_size is not None:
            refuse_leaks(call, f"{caller} with test_size")
        repeats = any(isinstance(stop, MaxEvals) and stop.repeats for stop in stops)
        units[problem] = "proposals" if repeats else "distinct subsets"
        with naming(problem):
            if test_size is None:
                call.problem(call.evaluator)
            for seed in seeds:
                call = call.with_options(random_state=seed)
                split = None if test_size is None else call.problem(_test_split(call, test_size))
                for name, strategy in named.items():
                    trial = Trial(problem, name, split, reference, repeats, token)
                    cases.append((call.with_options(strategy=strategy), trial))
    with each_warning_once():
        outcomes = iter(rerun(run_trial, cases, options.get("n_jobs"), options.get("progress", "auto")))
    n_runs = len(seeds) * len(named)
    return {
        problem: Comparison(list(islice(outcomes, n_runs)), reference, unit)
        for problem, unit in units.items()
    }


def _named(strategies: Any) -> dict[Any, Any]:
    if not (isinstance(strategies, list | tuple | Mapping) and strategies):
        raise TypeError(f"strategies takes a list of strategies, or a dict of them; got {strategies!r}.")
    named = dict(strategies) if isinstance(strategies, Mapping) else {name_of(one): one for one in strategies}
    if len(named) < len(strategies):
        names = [name_of(one) for one in strategies]
        raise ValueError(f"strategies takes distinct names; got {names}. Name them in a dict.")
    resolve(list(named.values()))
    return named


def _seeds(seeds: Any) -> list[int]:
    listed = list(
        range(seeds) if isinstance(seeds, Integral) else seeds if isinstance(seeds, Iterable) else ()
    )
    for seed in listed:
        check_number("seeds", seed, Integral, low=0, high=2**32 - 1)
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds takes a count, or distinct whole numbers; got {seeds!r}.")
    return listed


def _stops(max_evals: int | MaxEvals | None, call: Call) -> list[Any]:
    stops: list[Any] = call.options.stop
    if max_evals is None:
        return stops if stops or call.options.max_time is not None else [MaxEvals(DEFAULT_BUDGET)]
    return [*stops, max_evals if isinstance(max_evals, MaxEvals) else MaxEvals(max_evals)]


def _test_split(call: Call, test_size: float) -> Any:
    check_number("test_size", test_size, Real, low=0, above=True)
    if isinstance(splitter_of(call), TimeSeriesSplit):
        rows = np.arange(np.shape(call.X)[0])
        return CrossValidation([train_test_split(rows, test_size=test_size, shuffle=False)])
    return Holdout(test_size)
