"""The contract of a strategy, as a test for its author to run."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from numbers import Real
from typing import Any, cast

import numpy as np

from searchfs._core.batch import Subset
from searchfs._core.loop import EvaluationLoop
from searchfs._core.objective import Failures
from searchfs._core.run import Run, SearchState, StopSearch
from searchfs._core.space import Space
from searchfs._core.strategy import Strategy, StrategyFunction, run_in_turn, traits_of
from searchfs._execution.workers import Workers
from searchfs._utils.checks import check_number
from searchfs.stop import MaxEvals
from searchfs.strategies import name_of, resolve

__all__ = ["check_strategy"]

BUDGET, N_FOLDS = 40, 3
MOST_SIGNALS = 100


@dataclass(frozen=True)
class _Case:
    description: str
    n_features: int
    min_size: int
    max_size: int
    fixed: bool = False
    failing: bool = False
    guided: bool = False

    def loss(self, columns: Subset, fold: int) -> float:
        if self.failing and {1, 2} <= set(columns):
            raise ValueError("These two columns fail together.")
        # Each column has a worth, and neighbours interact.
        worth = sum(np.sin(column * 2.4 + 1) for column in columns)
        return float(10 - worth + 0.3 * np.sum(np.diff(columns) == 1) + 0.1 * np.cos(fold + sum(columns)))


PLAIN = _Case("12 features", 12, 1, 12)
CASES = (
    _Case("8 features and answers of 3 to 5", 8, 3, 5),
    _Case("4 features, whose subsets run out before the budget", 4, 1, 4),
    _Case("subsets that fail, and so have the loss inf", 8, 1, 8, failing=True),
    _Case("a fixed feature (min_size is 0), a warm start and racing", 8, 0, 8, fixed=True, guided=True),
)


def check_strategy(strategy: Any, *, timeout: float = 60.0) -> None:
    """Run a strategy on a few small problems, and raise if it breaks the contract.

    It must draw only from ``run.rng``, keep nothing between runs, let the stop signal through, propose
    something, and cope with size bounds, failed subsets, a fixed feature and a space that it exhausts.

    Parameters
    ----------
    strategy : str, strategy or list
        Whatever ``search`` takes.
    timeout : float, default=60
        Seconds after which one run of 40 evaluations counts as endless.

    Raises
    ------
    AssertionError
        With the fault and how to mend it.

    Examples
    --------
    >>> check_strategy("annealing")
    """
    check_number("timeout", timeout, Real, low=0, above=True)
    steps, name = resolve(strategy), name_of(strategy)
    first = _proposals(steps, name, PLAIN, timeout)
    if not first:
        raise AssertionError(f"{name} had no subset scored. Hand subsets to run.evaluate or run.best_of.")
    again = _proposals(steps, name, PLAIN, timeout)
    if again == first:
        for case in CASES:
            _proposals(steps, name, case, timeout)
        again = _proposals(steps, name, PLAIN, timeout)
    if again != first:
        raise AssertionError(
            f"{name} proposed other subsets when run again with the same seed. Either it keeps state between "
            "runs (keep it in local variables, not on self or in the module), or it has a source of chance "
            "other than run.rng (seed foreign generators with int(run.rng.integers(2**31)))."
        )


def _proposals(steps: list[StrategyFunction], name: str, case: _Case, timeout: float) -> list[Subset]:
    """The subsets that one run has scored, in order."""
    n = case.n_features
    relevance = np.linspace(1, 0.1, n) if case.guided else None
    space = Space([(one,) for one in range(n)], case.min_size, case.max_size, [(n,)] * case.fixed, relevance)
    with Workers(case.loss, N_FOLDS, 1, Failures()) as objective, _global_generators_watched(name):
        state, watch = SearchState(EvaluationLoop(space, objective), np.random.default_rng(0)), _Watch()
        starts = [(0,), (0, 1, 2)] * case.guided
        turns = [_WatchedTurn(step, watch) for step in steps]
        ended = watch.follow(
            lambda: run_in_turn(state, turns, MaxEvals(BUDGET), case.guided, (), starts), timeout
        )
    if watch.swallowed:
        raise AssertionError(
            f"{name} swallowed the stop signal, which run.evaluate raises when the budget is spent. Write "
            "`except Exception`, not `except BaseException` or a bare `except`, or raise it again."
        ) from watch.error
    if not ended:
        raise AssertionError(
            f"{name} did not end within {timeout:g} s on a problem with {case.description}. Every loop must "
            "call run.evaluate, or end when run.exhausted is true."
        )
    if watch.error is not None:
        raise AssertionError(
            f"{name} raised {watch.error!r} on a problem with {case.description}."
        ) from watch.error
    return list(map(state.loop.archive.subset, range(state.loop.archive.n_rows)))


@contextmanager
def _global_generators_watched(name: str) -> Iterator[None]:
    """Fail if ``random`` or ``numpy.random`` is drawn from or seeded, and leave both as they were."""
    legacy: Any = np.random
    originals = random.getstate(), legacy.get_state()
    # Another state for each run, so that seeding shows too, and so does drawing and then restoring.
    random.seed()
    legacy.seed()
    before = random.getstate(), legacy.get_state()
    try:
        yield
        is_same = all(map(np.array_equal, legacy.get_state(), before[1]))
        changed = ["random"] * (random.getstate() != before[0]) + ["numpy.random"] * (not is_same)
    finally:
        random.setstate(originals[0])
        legacy.set_state(originals[1])
    if changed:
        raise AssertionError(
            f"{name} uses the global generator of {' and '.join(changed)}, which random_state does not "
            "control. Draw from run.rng, or seed a private generator with int(run.rng.integers(2**31))."
        )


class _Watch:
    """Follows a strategy in a thread of its own, since one that catches everything cannot be ended."""

    def __init__(self) -> None:
        self.signals: set[StopSearch] = set()
        self.swallowed = self.abandoned = False
        self.error: BaseException | None = None
        self._over = threading.Event()

    def follow(self, work: Callable[[], object], timeout: float) -> bool:
        """Whether ``work`` ended in time."""

        def guarded() -> None:
            try:
                work()
            except BaseException as error:
                self.error = error
            self._over.set()

        threading.Thread(target=guarded, daemon=True).start()
        try:
            return self._over.wait(timeout)
        finally:
            self.abandoned = True

    def note(self, signal: StopSearch) -> None:
        self.signals.add(signal)
        self.swallowed |= len(self.signals) > 1
        if len(self.signals) > MOST_SIGNALS:
            self._over.set()
            _sleep_for_good()


@dataclass(frozen=True)
class _WatchedTurn(Strategy):
    strategy: StrategyFunction
    watch: _Watch

    def __call__(self, run: Run) -> None:
        self.watch.signals.clear()
        try:
            self.strategy(cast(Run, _WatchedRun(run, self.watch)))
        except Exception:
            self.watch.swallowed |= bool(self.watch.signals)
            raise
        self.watch.swallowed |= bool(self.watch.signals)

    def planned_evals(self, run: Run) -> int | None:
        return traits_of(self.strategy).planned_evals(run)


def _sleep_for_good() -> None:
    threading.Event().wait()


@dataclass
class _WatchedRun:
    """Reports each stop signal, and puts an abandoned strategy to sleep when it next touches the run."""

    _run: Run
    _watch: _Watch

    def __getattr__(self, name: str) -> Any:
        watch, member = self._watch, getattr(self._run, name)
        if watch.abandoned:
            _sleep_for_good()
        if not callable(getattr(Run, name, None)) or name.startswith("_"):
            return member

        @wraps(member)
        def noting(*arguments: Any, **options: Any) -> Any:
            try:
                return member(*arguments, **options)
            except StopSearch as signal:
                watch.note(signal)
                raise

        return noting
