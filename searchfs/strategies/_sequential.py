"""Forward, backward and floating selection."""

import math
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import ClassVar

from searchfs._core.batch import Batch, Subset
from searchfs._core.pareto import beats
from searchfs._core.run import Run
from searchfs._core.strategy import Strategy
from searchfs._utils.checks import check_number
from searchfs._utils.registry import register_strategy


@dataclass(frozen=True, kw_only=True)
class _Sequential(Strategy):
    tol: float | None = None

    forward: ClassVar[bool]
    floats: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol, Real)

    def planned_evals(self, run: Run) -> int:
        space, start = run.space, len(self._start(run))
        if self.forward:
            steps = sum(space.n_features - size for size in range(start, space.max_size))
        else:
            steps = sum(range(space.min_size + 1, start + 1))
        return 1 + steps * (2 if self.floats else 1)

    def __call__(self, run: Run) -> None:
        space, subset = run.space, self._start(run)
        run.evaluate([subset, *compress(run.given, space.feasible(run.given))])
        loss, records = run.archive.loss(subset), {len(subset): run.archive.loss(subset)}
        while len(subset) != self._last_size(run):
            if self.tol is not None and math.isfinite(loss):
                run.recommend(subset)
            previous, previous_loss = subset, loss
            subset = run.best_of(self._steps(run, subset, self.forward))
            if self.forward and math.isinf(min(run.archive.loss(subset), previous_loss)):
                subset = _smallest_that_fits(run, previous) or subset
            loss = run.archive.loss(subset)
            if math.isinf(loss) or (
                self._is_too_little(previous_loss - loss) and space.feasible([previous])[0]
            ):
                return
            records[len(subset)] = min(loss, records.get(len(subset), math.inf))
            if self.floats:
                subset = self._float(run, subset, min(set(subset).symmetric_difference(previous)), records)
                loss = run.archive.loss(subset)
        if self.tol is not None:
            run.recommend(subset)

    def _float(self, run: Run, subset: Subset, moved: int, records: dict[int, float]) -> Subset:
        """Step back while that beats both the current subset and the record at that size."""
        while (len(subset) if self.forward else run.space.n_features - len(subset)) > 2:
            steps = self._steps(run, subset, not self.forward)
            back = run.best_of(Batch([step for step in steps.flips if step != (moved,)], subset))
            loss = run.archive.loss(back)
            if not beats(loss, min(run.archive.loss(subset), records.get(len(back), math.inf))):
                break
            subset, records[len(back)] = back, loss
        return subset

    def _start(self, run: Run) -> Subset:
        last = self._last_size(run)
        usable = (given for given in run.given if (len(given) < last if self.forward else len(given) > last))
        return next(usable, () if self.forward else tuple(range(run.space.n_features)))

    def _last_size(self, run: Run) -> int:
        return run.space.max_size if self.forward else run.space.min_size

    def _is_too_little(self, gain: float) -> bool:
        return self.tol is not None and gain < (self.tol if self.forward else -self.tol)

    @staticmethod
    def _steps(run: Run, subset: Subset, forward: bool) -> Batch:
        return run.space.additions(subset) if forward else run.space.removals(subset)


def _smallest_that_fits(run: Run, base: Subset) -> Subset | None:
    """A way on for a model that fails on ``base`` with any one more feature, as it needs several.

    The top of the ranking fills the subset up until it fits. Each filler then gives way to the best feature.
    """
    others = [feature for feature in run.space.ranking if feature not in base]
    for count in range(2, run.space.max_size - len(base) + 1):
        subset = tuple(sorted([*base, *others[:count]]))
        if math.isfinite(run.evaluate([subset])[0]):
            for filler in reversed(others[:count]):
                subset = run.best_of(run.space.additions(set(subset) - {filler}))
            return subset
    return None


@register_strategy("sfs")
class SFS(_Sequential):
    """Forward selection: add the best feature, step by step.

    Parameters
    ----------
    tol : float, optional
        End when a step gains less. ``select="auto"`` then takes the subset before that step.
    """

    forward = True


@register_strategy("sbs")
class SBS(_Sequential):
    """Backward selection: drop the worst feature, step by step.

    Parameters
    ----------
    tol : float, optional
        End when a step loses more. ``select="auto"`` then takes the subset before that step.
    """

    forward = False


@register_strategy("floating")
@register_strategy("sffs")
class SFFS(SFS):
    """Forward selection that drops features again while that sets a record (Pudil et al., 1994).

    Parameters
    ----------
    tol : float, optional
        As for ``SFS``.
    """

    floats = True


@register_strategy("sbfs")
class SBFS(SBS):
    """Backward selection that adds features again while that sets a record (Pudil et al., 1994).

    Parameters
    ----------
    tol : float, optional
        As for ``SBS``.
    """

    floats = True
