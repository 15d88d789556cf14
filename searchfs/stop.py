"""Stop criteria. They combine with ``|`` and ``&``, also with any function ``f(run) -> bool``."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

from searchfs._utils.checks import check_number

__all__ = ["Criterion", "MaxEvals", "MaxTime", "Patience", "TargetLoss"]

# searchfs.Run, which lives in a layer above this one.
Run = Any


class Turn(NamedTuple):
    """What had been spent when a strategy began, and how many strategies share the rest."""

    n_evals: int
    n_proposals: int
    elapsed: float
    turns_left: int


class Budget(NamedTuple):
    """The most that a criterion still allows, and the evaluations that it is sure to allow."""

    evals: float = math.inf
    proposals: float = math.inf
    seconds: float = math.inf
    granted: float = 0


class Criterion:
    """The base of all criteria, which never fires. They hold no state, so one can serve many searches.

    A subclass defines ``__call__(run)``, and its ``name`` becomes ``Result.stop_reason``.
    """

    name = "stop"

    def __call__(self, run: Run) -> bool:
        return False

    def reason(self, run: Run) -> str | None:
        """Its name, if it fires.

        Parameters
        ----------
        run : Run
        """
        return self.name if self(run) else None

    def progress(self, run: Run) -> float | None:
        """From 0 to 1, if the end can be foreseen.

        Parameters
        ----------
        run : Run
        """
        return None

    def budget(self, run: Run) -> Budget:
        return Budget()

    def out_of_time(self, run: Run) -> bool:
        """Whether to stop in the middle of a batch.

        Parameters
        ----------
        run : Run
        """
        return False

    def __or__(self, other: Callable[[Run], bool]) -> "Criterion":
        return _Either(self, as_criterion(other))

    def __and__(self, other: Callable[[Run], bool]) -> "Criterion":
        return _Both(self, as_criterion(other))

    def __bool__(self) -> bool:
        raise TypeError("Stop criteria combine with | and &. The words 'or' and 'and' would keep only one.")

    __ror__ = __or__
    __rand__ = __and__


@dataclass(frozen=True)
class MaxEvals(Criterion):
    """Stop after exactly ``n`` distinct subsets; with ``repeats=True``, after ``n`` proposals.

    Parameters
    ----------
    n : int
    repeats : bool, default=False
        Count a subset each time that it is proposed, as most papers do.
    """

    n: int
    repeats: bool = False
    name = "max_evals"

    def __post_init__(self) -> None:
        check_number("max_evals", self.n, Integral, low=1)

    def _spent_and_share(self, run: Run) -> tuple[int, int]:
        now, before = (
            (run.n_proposals, run.turn.n_proposals) if self.repeats else (run.n_evals, run.turn.n_evals)
        )
        return now - before, -((before - self.n) // run.turn.turns_left)

    def __call__(self, run: Run) -> bool:
        spent, share = self._spent_and_share(run)
        return spent >= share

    def progress(self, run: Run) -> float:
        spent, share = self._spent_and_share(run)
        return spent / share if share > 0 else 1.0

    def budget(self, run: Run) -> Budget:
        spent, share = self._spent_and_share(run)
        left = max(share - spent, 0)
        return Budget(proposals=left, granted=left) if self.repeats else Budget(evals=left, granted=left)


@dataclass(frozen=True)
class MaxTime(Criterion):
    """Stop within about one fit of ``seconds``, once a subset has been scored.

    Parameters
    ----------
    seconds : float
        For the whole call. Where an engine only estimates, up to half goes to confirming the front.
    """

    seconds: float
    name = "max_time"

    def __post_init__(self) -> None:
        check_number("max_time", self.seconds, Real, low=0, above=True)

    def __call__(self, run: Run) -> bool:
        return bool(run.archive.has_success) and self.progress(run) >= 1

    def progress(self, run: Run) -> float:
        share = (self.seconds - run.reserved_seconds - run.turn.elapsed) / run.turn.turns_left
        return float((run.elapsed - run.turn.elapsed) / share) if share > 0 else 1.0

    def budget(self, run: Run) -> Budget:
        return Budget(seconds=self.seconds)

    def out_of_time(self, run: Run) -> bool:
        return self(run)


@dataclass(frozen=True)
class Patience(Criterion):
    """Stop after the batch in which ``n`` evaluations have passed without a new best loss.

    Parameters
    ----------
    n : int
    """

    n: int
    name = "patience"

    def __post_init__(self) -> None:
        check_number("Patience", self.n, Integral, low=1)

    def __call__(self, run: Run) -> bool:
        waited = run.n_evals - max(run.archive.improved_at, run.turn.n_evals)
        return math.isfinite(run.archive.best_loss) and waited >= self.n


@dataclass(frozen=True)
class TargetLoss(Criterion):
    """Stop after the batch in which a feasible subset reaches ``loss``.

    Parameters
    ----------
    loss : float
        Minus the score, with a scorer.
    """

    loss: float
    name = "target_loss"

    def __post_init__(self) -> None:
        check_number("TargetLoss", self.loss, Real)

    def __call__(self, run: Run) -> bool:
        return bool(run.archive.best_loss <= self.loss)


@dataclass(frozen=True)
class _Function(Criterion):
    function: Callable[[Run], bool]

    def __call__(self, run: Run) -> bool:
        return bool(self.function(run))


@dataclass(frozen=True)
class _Pair(Criterion):
    first: Criterion
    second: Criterion

    def __call__(self, run: Run) -> bool:
        return self.reason(run) is not None

    def out_of_time(self, run: Run) -> bool:
        return (self.first.out_of_time(run) or self.second.out_of_time(run)) and self(run)

    def _known_progress(self, run: Run) -> list[float]:
        return [share for share in (self.first.progress(run), self.second.progress(run)) if share is not None]


class _Either(_Pair):
    def reason(self, run: Run) -> str | None:
        return self.first.reason(run) or self.second.reason(run)

    def progress(self, run: Run) -> float | None:
        return max(self._known_progress(run), default=None)

    def budget(self, run: Run) -> Budget:
        return Budget(*map(min, self.first.budget(run), self.second.budget(run)))


class _Both(_Pair):
    def reason(self, run: Run) -> str | None:
        first, second = self.first.reason(run), self.second.reason(run)
        return f"{first} and {second}" if first and second else None

    def progress(self, run: Run) -> float | None:
        return min(self._known_progress(run), default=None)

    def budget(self, run: Run) -> Budget:
        first, second = (
            Budget(0, 0, part.budget(run).seconds) if run.n_evals and part(run) else part.budget(run)
            for part in (self.first, self.second)
        )
        return Budget(*map(max, first, second))


def as_criterion(stop: Callable[[Run], bool]) -> Criterion:
    if isinstance(stop, type) or not callable(stop):
        raise TypeError(
            f"stop takes a criterion such as MaxEvals(500), or a function of the run; got {stop!r}."
        )
    return stop if isinstance(stop, Criterion) else _Function(stop)
