"""A Gaussian process that tells which untried subsets are worth an evaluation."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from searchfs._core.batch import Batch, Subset
from searchfs._core.similarity import Landmarks
from searchfs._core.space import WIDEST_START, Space
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs._utils.thread_limits import one_blas_thread
from searchfs.strategies._population import Population

# Variances, beside the 1 that comes from which features a subset has.
BY_SIZE, CONSTANT, NOISE, NOISE_OF_ONE_FOLD = 0.6, 0.5, 0.03, 0.5
OPTIMISM = 1.4
# A gain at size k counts as k to this power, since the small end of the front is looked at most.
SIZE_WEIGHT = -0.3
SHORTLIST = 4


def most_promising(
    population: Population, candidates: Sequence[Subset], count: int, space: Space
) -> list[Subset]:
    """The ``count`` candidates that are expected to gain most on the front, and in different ways."""
    # Prices count in mean prices of a feature, which makes them sizes where there are no others.
    unit = space.price([range(space.n_features)])[0] / space.n_features or 1 if space.is_priced else 1
    prices, highest = space.price(Batch(candidates)) / unit, min(space.max_price / unit, space.max_size)
    # With one thread, sums are rounded alike whatever the caller's setting.
    with one_blas_thread():
        model = Surrogate(population)
        front_prices, front_losses = model.front()
        gains = _expected_gains(
            *model.predict(candidates), prices, front_prices / unit, front_losses, highest
        )
    places = np.argsort(-gains, kind="stable")[: SHORTLIST * count]
    return _varied([candidates[place] for place in places], gains[places], population.parents, count)


class Surrogate:
    """Predicts the loss on a standardised log scale, which spreads out the good subsets."""

    def __init__(self, population: Population) -> None:
        self._population = population
        self._targets = _log_scale(population.losses)
        kernel = self._kernel(population.similarity, population.sizes).astype(np.float64)
        kernel[np.diag_indices(len(kernel))] += NOISE + NOISE_OF_ONE_FOLD * population.variances
        factor = linalg.cholesky(kernel, lower=True, overwrite_a=True, check_finite=False)
        self._weights = linalg.cho_solve((factor, True), self._targets, check_finite=False)
        self._factor = factor.astype(np.float32)
        self._scale = max(self._targets @ self._weights / len(kernel), 1e-6)

    def predict(self, subsets: Sequence[Subset]) -> tuple[Floats, Floats]:
        """Each subset's mean and standard deviation."""
        kernel = self._kernel(
            self._population.landmarks.similarity(subsets), np.array(list(map(len, subsets)))
        )
        known = linalg.solve_triangular(self._factor, kernel.T, lower=True, check_finite=False)
        variances = np.maximum(1 + BY_SIZE + CONSTANT - np.einsum("ij,ij->j", known, known), 1e-4)
        return kernel @ self._weights, OPTIMISM * np.sqrt(self._scale * variances)

    def front(self) -> tuple[Floats, Floats]:
        """The front's prices and scaled losses. Below its lowest price stands the worst loss."""
        places = self._population.front
        return np.r_[0, self._population.prices[places]], np.r_[self._targets.max(), self._targets[places]]

    def _kernel(self, similarity: Array, sizes: Ints) -> Array:
        distinct, places = np.unique(sizes, return_inverse=True)
        apart = np.subtract.outer(np.log(distinct + 0.1), np.log(self._population.sizes + 0.1))
        kernel: Array = similarity + (CONSTANT + BY_SIZE * np.exp(-0.5 * apart**2)).astype(np.float32)[places]
        return kernel


def _log_scale(losses: Floats) -> Floats:
    """Free of the loss's unit and offset."""
    excess = losses - losses.min()
    logs = np.log1p(excess / (np.median(excess) or excess.max() or 1))
    scaled: Floats = (logs - logs.mean()) / (logs.std() or 1)
    return scaled


def _expected_gains(
    means: Floats,
    deviations: Floats,
    prices: Floats,
    front_prices: Floats,
    front_losses: Floats,
    highest: float,
) -> Floats:
    """The expected growth of the area that the front dominates, summed over its steps."""
    seen = max(prices.max(), front_prices[-1])
    horizon = max(min(seen + WIDEST_START, highest), seen) + 1
    power = 1 + SIZE_WEIGHT
    edges = np.r_[front_prices, horizon] ** power
    widths = np.clip(edges[1:] - prices[:, None] ** power, 0, np.diff(edges))
    margins = (front_losses - means[:, None]) / deviations[:, None]
    below = margins * special.ndtr(margins) + np.exp(-0.5 * margins**2) / np.sqrt(2 * np.pi)
    gains: Floats = deviations * (below * widths).sum(axis=1)
    return gains


def _varied(subsets: list[Subset], gains: Floats, parents: list[Subset], count: int) -> list[Subset]:
    """Greedy picks, each of which discounts those that depart from the mean parent in the same way."""
    n = len(subsets)
    shared = Landmarks(subsets + parents).shared(subsets + parents).astype(np.float64)
    with_mean = shared[:n, n:].mean(axis=1)
    products = shared[:n, :n] - np.add.outer(with_mean, with_mean) + shared[n:, n:].mean()
    squares = products.diagonal() + 1e-9
    discounts = 1 - 0.9 * np.maximum(products, 0) ** 2 / np.outer(squares, squares)
    picks = []
    for _ in range(min(count, n)):
        place = int(gains.argmax())
        picks.append(subsets[place])
        gains = gains * discounts[place]
        gains[place] = -np.inf
    return picks
