"""Binary particle swarm optimisation (Kennedy and Eberhart 1997)."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import expit

from searchfs import Run
from searchfs.toolkit import Bools, Floats, check_number
from searchfs_plugins.strategies.population import PopulationStrategy, Subset, scored, with_starts


@dataclass(frozen=True, kw_only=True)
class PSO(PopulationStrategy):
    """A swarm on the loss, in which a velocity is the log-odds of having a feature. Ties go to the cheaper.

    Parameters
    ----------
    population : int, default=30
    inertia : float, default=1
    cognitive, social : float, default=2
        The pull of a particle's own best subset, and of the swarm's.
    max_velocity : float, default=4
    """

    population: int = 30
    inertia: float = 1.0
    cognitive: float = 2.0
    social: float = 2.0
    max_velocity: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("inertia", "cognitive", "social", "max_velocity"):
            check_number(name, getattr(self, name), Real, low=0)

    def __call__(self, run: Run) -> None:
        rng, n = run.rng, run.space.n_features
        positions, points = _moved(run, with_starts(run, _subsets(rng.random((self.size(run), n)) < 0.5)))
        bests, best_points, velocities = positions.copy(), points, np.zeros(positions.shape)
        while not run.exhausted:
            leader = bests[np.lexsort(best_points.T[::-1])[0]]
            velocities *= self.inertia
            for pull, target in ((self.cognitive, bests), (self.social, leader)):
                velocities += (
                    pull * rng.random(positions.shape) * np.subtract(target, positions, dtype=np.int8)
                )
            velocities.clip(-self.max_velocity, self.max_velocity, out=velocities)
            positions, points = _moved(run, _subsets(rng.random(positions.shape) < expit(velocities)))
            (losses, prices), (best_losses, best_prices) = points.T, best_points.T
            better = (losses < best_losses) | ((losses == best_losses) & (prices < best_prices))
            bests[better], best_points[better] = positions[better], points[better]


def _subsets(masks: Bools) -> list[Subset]:
    return [tuple(np.flatnonzero(mask).tolist()) for mask in masks]


def _moved(run: Run, proposals: list[Subset]) -> tuple[Bools, Floats]:
    """Where the particles are after repair, and their losses and prices."""
    subsets, points = scored(run, proposals)
    positions = np.zeros((len(subsets), run.space.n_features), bool)
    for mask, subset in zip(positions, subsets, strict=True):
        mask[list(subset)] = True
    return positions, points
