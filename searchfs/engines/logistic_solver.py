"""L-BFGS that takes the steps of SciPy's, and so stops where scikit-learn's fit stops."""

import numpy as np

from searchfs.arrays import Floats, Ints
from searchfs.engines.kernels import members
from searchfs.engines.logistic_loss import Training, loss_and_gradient
from searchfs.engines.logistic_steps import LONGEST, is_acceptable, next_step
from searchfs.engines.scores_kernels import combine
from searchfs.jit import vector_kernel

MEMORY, MOST_TRIALS = 10, 50
# The fit also ends when a step gains less than this; with a gradient above the second, that is a stall.
LEAST_GAIN, FLAT = 64 * 2.0**-52, 1e-6


@vector_kernel
def fit_each(
    training: Training, scored: Floats, tol: float, max_iter: int, block_scores: Floats, work: Floats,
    columns: Ints, base: Ints, flips: Ints, offsets: Ints, scores: Floats,
) -> Floats:  # fmt: skip
    """Score each subset whose fit converges, and return the last one's coefficients, intercept last."""
    n_scores = scores.shape[1]
    for subset in range(len(scores)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns) + 1
        columns[size - 1] = len(scored) - 1
        coef, gradient = np.zeros((n_scores, size)), np.zeros((n_scores, size))
        n_values = n_scores * size
        position, slopes = coef.reshape(n_values), gradient.reshape(n_values)
        # The latest moves and the changes of the gradient over them, in a ring with a place for the next.
        moves, changes = np.zeros((MEMORY + 1, n_values)), np.zeros((MEMORY + 1, n_values))
        curvatures, shares, direction = np.zeros(MEMORY + 1), np.zeros(MEMORY + 1), np.zeros(n_values)
        loss = loss_and_gradient(training, columns, coef, gradient, block_scores, work)
        scores[subset, 0, 0], gain = np.nan, np.inf
        for n_steps in range(max_iter):
            steepest = 0.0
            for i in range(n_values):
                steepest = max(steepest, abs(slopes[i]))
            if steepest <= tol or gain <= LEAST_GAIN:
                if steepest <= max(tol, FLAT):
                    combine(scored, np.intp(0), columns, size, coef, scores[subset])
                break
            slope = _descend(moves, changes, curvatures, n_steps, slopes, shares, direction)
            step, taken = 1.0 if n_steps else 1 / np.sqrt(-slope), 0.0
            place, start = n_steps % (MEMORY + 1), (0.0, loss, slope)
            search = start, start, False, True, LONGEST, 2 * LONGEST
            for i in range(n_values):
                changes[place, i] = slopes[i]
            for _ in range(MOST_TRIALS):
                for i in range(n_values):
                    position[i] += (step - taken) * direction[i]
                taken, slope = step, 0.0
                loss = loss_and_gradient(training, columns, coef, gradient, block_scores, work)
                for i in range(n_values):
                    slope += slopes[i] * direction[i]
                if is_acceptable(start, (step, loss, slope)):
                    break
                step, search = next_step(start, (step, loss, slope), search)
                if np.isnan(step):
                    break
            if not (step == taken and start[2] < 0):
                break
            for i in range(n_values):
                moves[place, i], changes[place, i] = step * direction[i], slopes[i] - changes[place, i]
            curvatures[place], gain = step * (slope - start[2]), (start[1] - loss) / max(start[1], 1.0)
    return coef


@vector_kernel
def _descend(
    moves: Floats, changes: Floats, curvatures: Floats, n_steps: int,
    slopes: Floats, shares: Floats, direction: Floats,
) -> float:  # fmt: skip
    """Write the next direction, by the two-loop recursion, and return the loss's slope along it."""
    n_values, oldest = len(slopes), max(n_steps - MEMORY, 0)
    for i in range(n_values):
        direction[i] = -slopes[i]
    for past in range(n_steps - 1, oldest - 1, -1):
        place = past % (MEMORY + 1)
        share = shares[place] = _along(moves, place, direction) / curvatures[place]
        for i in range(n_values):
            direction[i] -= share * changes[place, i]
    if n_steps:
        place = (n_steps - 1) % (MEMORY + 1)
        scale = curvatures[place] / _along(changes, place, changes[place])
        for i in range(n_values):
            direction[i] *= scale
    for past in range(oldest, n_steps):
        place = past % (MEMORY + 1)
        share = shares[place] - _along(changes, place, direction) / curvatures[place]
        for i in range(n_values):
            direction[i] += share * moves[place, i]
    slope = 0.0
    for i in range(n_values):
        slope += slopes[i] * direction[i]
    return slope


@vector_kernel
def _along(rows: Floats, place: int, vector: Floats) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += rows[place, i] * vector[i]
    return total
