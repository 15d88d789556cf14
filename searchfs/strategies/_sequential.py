"""Forward, backward and floating selection."""

import math
from dataclasses import dataclass
from itertools import compress
from numbers import Real
from typing import ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset, flip
from searchfs._core.pareto import beats
from searchfs._core.run import Run
from searchfs._core.strategy import Strategy
from searchfs._utils.checks import check_number
from searchfs._utils.registry import register_strategy

# A free feature is weighed as if it had this share of the mean price, so that noise does not come first.
FREE_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class _Sequential(Strategy):
    tol: float | None = None

    forward: ClassVar[bool]

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol, Real)

    def planned_evals(self, run: Run) -> int:
        space, start = run.space, len(self._start(run))
        if self.forward:
            steps = sum(space.n_features - size for size in range(start, space.max_size))
        else:
            steps = sum(range(space.min_size + 1, start + 1))
        return 1 + steps * (2 if isinstance(self, _Floating) else 1)

    def __call__(self, run: Run) -> None:
        space, subset = run.space, self._start(run)
        run.evaluate([subset, *compress(run.given, space.feasible(run.given))])
        loss, records = run.archive.loss(subset), {len(subset): run.archive.loss(subset)}
        while True:
            if self.tol is not None and math.isfinite(loss):
                run.recommend(subset)
            previous, previous_loss = subset, loss
            if len(subset) == self._last_size(run) or (stepped := self._step(run, subset)) is None:
                return
            subset = stepped
            if self.forward and math.isinf(min(run.archive.loss(subset), previous_loss)):
                subset = _smallest_that_fits(run, previous) or subset
            loss = run.archive.loss(subset)
            if math.isinf(loss) or (
                self._is_too_little(previous_loss - loss) and space.feasible([previous])[0]
            ):
                return
            records[len(subset)] = min(loss, records.get(len(subset), math.inf))
            if isinstance(self, _Floating):
                subset = self._float(run, subset, set(subset).symmetric_difference(previous), records)
                loss = run.archive.loss(subset)

    def _step(self, run: Run, subset: Subset) -> Subset | None:
        """The best step from which the rules can still be met."""
        steps = run.space.steps(subset, self.forward)
        while len(steps):
            best = self._best_for_its_price(run, steps) if run.space.is_priced else run.best_of(steps)
            if run.space.leads_to_answer(best, self.forward):
                return best
            refused = flip(best, subset)
            steps = Batch([flips for flips in steps.flips if flips != refused], subset)
        return None

    def _best_for_its_price(self, run: Run, steps: Batch) -> Subset:
        """The most gain for what is paid, or the least harm for what is saved."""
        subsets, losses = run.race(run.space.preferred(steps))
        if not np.isfinite(losses).any():
            return subsets[0]
        before = run.archive.loss(steps.base)
        # With no loss to start from, the worst step stands for a model that knows nothing.
        changes = losses - (before if math.isfinite(before) else losses[np.isfinite(losses)].max())
        paid = run.space.price([steps.base])[0] if steps.base or run.space.n_fixed else 0.0
        amounts = np.abs(run.space.price(Batch(subsets)) - paid)
        amounts += FREE_SHARE * (amounts.mean() or 1)
        merits = np.where((changes < 0) == self.forward, changes / amounts, changes * amounts)
        # A cheap step that misses ``tol`` must not end a walk that a dearer one would continue.
        misses = [math.isfinite(before) and self._is_too_little(-change) for change in changes.tolist()]
        return subsets[int(np.lexsort((amounts if self.forward else -amounts, merits, np.array(misses)))[0])]

    def _start(self, run: Run) -> Subset:
        last = self._last_size(run)
        usable = (given for given in run.given if (len(given) < last if self.forward else len(given) > last))
        return next(usable, () if self.forward else tuple(range(run.space.n_features)))

    def _last_size(self, run: Run) -> int:
        return run.space.max_size if self.forward else run.space.min_size

    def _is_too_little(self, gain: float) -> bool:
        return self.tol is not None and gain < (self.tol if self.forward else -self.tol)


@dataclass(frozen=True, kw_only=True)
class _Floating(_Sequential):
    must_improve: bool = False

    def _float(self, run: Run, subset: Subset, moved: set[int], records: dict[int, float]) -> Subset:
        """Step back while that beats the record at that size."""
        space = run.space
        while (len(subset) if self.forward else space.n_features - len(subset)) > 2:
            steps = space.removals(subset) if self.forward else space.additions(subset)
            steps = Batch([flips for flips in steps.flips if moved.isdisjoint(flips)], subset)
            if space.is_constrained:
                steps = steps.take(np.flatnonzero(space.keep_rules(steps)).tolist())
            if not len(steps):
                break
            loss = run.archive.loss(back := run.best_of(steps))
            to_beat = records.get(len(back), math.inf)
            if not beats(loss, min(to_beat, run.archive.loss(subset)) if self.must_improve else to_beat):
                break
            subset, records[len(back)] = back, loss
        return subset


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
class SFFS(_Floating, SFS):
    """Forward selection that drops features again while that sets a record (Pudil et al., 1994).

    Parameters
    ----------
    tol : float, optional
        As for ``SFS``.
    must_improve : bool, default=False
        A step back must beat the current subset too, as in mlxtend.
    """


@register_strategy("sbfs")
class SBFS(_Floating, SBS):
    """Backward selection that adds features again while that sets a record (Pudil et al., 1994).

    Parameters
    ----------
    tol : float, optional
        As for ``SBS``.
    must_improve : bool, default=False
        A step back must beat the current subset too, as in mlxtend.
    """
