"""SciPy's differential evolution as a strategy: SciPy runs its own loop, and run.evaluate scores for it."""

import numpy as np
from scipy.optimize import differential_evolution
from sklearn.datasets import load_breast_cancer
from sklearn.naive_bayes import GaussianNB

import searchfs


def evolve(run: searchfs.Run) -> None:
    def losses(population):
        # A column is a point of the unit cube, whose coordinates above a half are the features.
        subsets = [tuple(np.flatnonzero(point > 0.5).tolist()) for point in population.T]
        return run.evaluate([run.space.repair(subset, run.rng) for subset in subsets])

    # When the budget is spent, run.evaluate raises a signal that passes through SciPy and ends the search.
    differential_evolution(
        losses,
        bounds=[(0, 1)] * run.space.n_features,
        popsize=1,
        tol=0,
        seed=run.rng,
        vectorized=True,
        updating="deferred",
        polish=False,
    )


if __name__ == "__main__":
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    print(searchfs.search(GaussianNB(), X, y, evolve, max_evals=500))
