"""The one shape of everything that turns subsets into losses."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.space import Space
from searchfs._utils.arrays import Floats

# Each step gives the number of leading rows that are complete. Closing it abandons the others.
Filling = Generator[int, None, None]
# sweep(base, candidates, low, high): see core.enumeration for the order of its losses.
Sweep = Callable[[Subset, Subset, int, int], Floats]


class Piece(NamedTuple):
    """A stretch of branch and bound. ``share_done`` is 1 once every size's best is proven."""

    n_scored: int
    records: Batch
    share_done: float
    # Rough, from counts.
    seconds: float


# pruning(most_scored) goes through a space by branch and bound.
Pruning = Callable[[float], Iterator[Piece]]


@dataclass
class Failures:
    """Why subsets failed: a message for each, and the first exception itself."""

    causes: dict[Subset, str] = field(default_factory=dict)
    first: Exception | None = None

    def add(self, columns: Subset, error: Exception) -> None:
        self.causes.setdefault(columns, f"{type(error).__name__}: {error}")
        self.first = self.first or error


class Rung(NamedTuple):
    """One stage of a race: an objective on some of its folds.

    The search's own objective adds to a subset's fold losses. Any other is a cheaper stand-in, whose losses
    only pick the ``n_kept`` that go on. Those that it leaves NaN go on too.
    """

    objective: "Objective"
    folds: Sequence[int]
    n_kept: int = 0
    # Whether those go straight to all folds: they are too close for one fold to tell apart.
    is_last: bool = False


class Objective(ABC):
    """Losses of subsets of the table's columns, fold by fold.

    Attributes
    ----------
    engine : str
        ``"refit"``, or the name of the engine that does the work.
    exact : bool
        False if its losses only estimate the real estimator's.
    nearly_exact : bool
        True if they differ only where rounding breaks a tie, so that the best of every size is confirmed.
    cost : float or None
        An engine's rough seconds for one subset on all folds, from counts and never from the clock.
    has_stand_ins : bool
        False if ``stand_ins`` is sure to give none.
    """

    n_folds: int
    failures: Failures
    engine = "refit"
    exact, nearly_exact = True, False
    cost: float | None = None
    has_stand_ins = False

    def total_cost(self, batch: Batch) -> float:
        """Like ``cost``, for all of these subsets together; 0 if that is not known."""
        return (self.cost or 0.0) * len(batch)

    def refit_cost(self, columns: Subset) -> float | None:
        """Like ``cost``, for the real estimator behind an engine. It is known for boosters and forests."""
        return None

    def sweeper(self, columns: Subset) -> Sweep | None:
        """A far faster way to go through every subset of ``columns``, if there is one."""
        return None

    def pruner(self, space: Space) -> Pruning | None:
        """A way to find each size's best without scoring every subset, if the loss has bounds."""
        return None

    def stand_ins(self, batch: Batch) -> Sequence[Rung]:
        """Cheaper objectives on which a race of this batch may begin, the cheapest first.

        Here the batch holds features, and not columns: only its length and its kind of moves count.
        """
        return ()

    @abstractmethod
    def fill(self, batch: Batch, folds: Sequence[int], losses: Floats) -> Filling:
        """Compute the cells of ``losses`` (subsets x folds) that are NaN, yielding after each piece of work.

        A failure is ``inf`` in every cell of its row. Objectives stack: a journal fills what it knows,
        an engine what it can, and refitting the rest.
        """

    def losses(self, batch: Batch, folds: Sequence[int] | None = None) -> Floats:
        """The whole subsets x folds array at once."""
        folds = range(self.n_folds) if folds is None else folds
        losses = np.full((len(batch), len(folds)), np.nan)
        for _ in self.fill(batch, folds, losses):
            pass
        return losses

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        """How much the model relies on each of ``columns``; None if there is no model."""
        return None


class Layer(Objective):
    """An objective in front of another, and like it wherever it does not say otherwise."""

    def __init__(self, inner: Objective) -> None:
        self.inner = inner
        self.n_folds, self.failures = inner.n_folds, inner.failures
        self.engine, self.exact, self.cost = inner.engine, inner.exact, inner.cost
        self.nearly_exact, self.has_stand_ins = inner.nearly_exact, inner.has_stand_ins

    def refit_cost(self, columns: Subset) -> float | None:
        return self.inner.refit_cost(columns)

    def sweeper(self, columns: Subset) -> Sweep | None:
        return self.inner.sweeper(columns)

    def pruner(self, space: Space) -> Pruning | None:
        return self.inner.pruner(space)

    def stand_ins(self, batch: Batch) -> Sequence[Rung]:
        return self.inner.stand_ins(batch)

    def importances(self, columns: Subset, between_fits: Callable[[], None]) -> Floats | None:
        return self.inner.importances(columns, between_fits)
