"""Simulated annealing."""

import math
from dataclasses import dataclass
from functools import partial
from itertools import count
from numbers import Integral, Real

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.run import Run
from searchfs._core.strategy import Strategy
from searchfs._utils.checks import check_number
from searchfs._utils.registry import register_strategy
from searchfs.strategies._proposals import first_subsets, several_unseen, try_any, unseen
from searchfs.strategies._wide import Widening

N_PROBES = 10
# The first temperature as a share of a typical move's effect, and the last as a share of the first.
FIRST_HEAT, LAST_HEAT = 0.3, 0.05


@register_strategy("annealing")
@dataclass(frozen=True, kw_only=True)
class Annealing(Strategy):
    """Add, drop or swap a feature, and accept a worse subset with probability exp(-increase / temperature).

    Parameters
    ----------
    init_temp, min_temp : float, optional
        The first and last temperature, in the loss's unit. By default they follow observed differences.
    alpha : float, optional
        Multiply the temperature by this after every ``steps_per_temp`` moves, and end at ``min_temp``.
        By default it falls geometrically over the budget.
    steps_per_temp : int, default=1
    """

    init_temp: float | None = None
    min_temp: float | None = None
    alpha: float | None = None
    steps_per_temp: int = 1

    def __post_init__(self) -> None:
        check_number("steps_per_temp", self.steps_per_temp, Integral, low=1)
        for name, high in (
            ("init_temp", math.inf),
            ("min_temp", self.init_temp or math.inf),
            ("alpha", 0.999999),
        ):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), Real, low=0, high=high, above=True)

    def planned_evals(self, run: Run) -> int | None:
        if self.alpha is None:
            return None
        fall = self.min_temp / self.init_temp if self.min_temp and self.init_temp else LAST_HEAT
        return 2 * N_PROBES + self.steps_per_temp * math.ceil(math.log(fall, self.alpha))

    def __call__(self, run: Run) -> None:
        current = run.best_of(Batch(first_subsets(run, N_PROBES)))
        while run.archive.best is None and not run.exhausted:
            try_any(run)
        if math.isinf(run.archive.loss(current)) and run.archive.best:
            current = run.archive.best.subset
        loss = run.archive.loss(current)
        first = self.init_temp or FIRST_HEAT * _typical_change(run, current)
        last = min(self.min_temp or LAST_HEAT * first, first)
        temperature, widening = first, Widening(run)
        for step in count():
            for current in widening():
                loss = run.archive.loss(current)
            if step % self.steps_per_temp == 0:
                if self.alpha is None:
                    temperature = first * (last / first) ** run.progress
                else:
                    temperature = first * self.alpha ** (step // self.steps_per_temp)
            if run.exhausted or (self.alpha is not None and temperature < last):
                return
            candidate = unseen(run, partial(run.space.neighbour, current, run.rng))
            candidate_loss = float(run.evaluate(Batch([candidate]))[0])
            if candidate_loss <= loss or run.rng.random() < math.exp((loss - candidate_loss) / temperature):
                current, loss = candidate, candidate_loss


def _typical_change(run: Run, subset: Subset) -> float:
    losses = run.evaluate(Batch(several_unseen(run, partial(run.space.neighbour, subset, run.rng), N_PROBES)))
    changes = np.abs(losses[np.isfinite(losses)] - run.archive.loss(subset))
    changes = changes[np.isfinite(changes) & (changes > 0)]
    return float(np.median(changes)) if len(changes) else 1e-300
