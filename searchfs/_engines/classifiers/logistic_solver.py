"""L-BFGS that takes the steps of SciPy's, and so stops where scikit-learn's fit stops."""

import numpy as np

from searchfs._engines.classifiers.logistic_loss import Training, loss_and_gradient
from searchfs._engines.classifiers.logistic_steps import is_acceptable, new_search, next_step
from searchfs._engines.classifiers.scores_kernels import Index, combine
from searchfs._engines.kernels import members
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

MEMORY, MOST_TRIALS = 10, 50
RING = MEMORY + 1
# The fit also ends when a step gains less than this.
LEAST_GAIN = 64 * 2.0**-52
# A fit whose gradient is still above this after a third of its steps seldom converges: refit it at once.
HOPELESS = 0.015


@vector_kernel
def fit_each(
    training: Training, scored: Floats, tol: float, max_iter: int, block_scores: Floats, work: Floats,
    columns: Ints, base: Ints, flips: Ints, offsets: Ints, scores: Floats,
) -> Floats:  # fmt: skip
    """Score each subset whose fit converges, and return the last one's coefficients, intercept last.

    Each pass over the rows either goes on with the line search, or ends one step and begins the next.
    """
    n_scores = scores.shape[1]
    for subset in range(len(scores)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns) + 1
        columns[size - 1] = len(scored) - 1
        scores[subset, 0, 0] = np.nan
        coef, gradient = np.zeros((n_scores, size)), np.zeros((n_scores, size))
        n_values = n_scores * size
        position, slopes = coef.reshape(n_values), gradient.reshape(n_values)
        # Rings of the latest steps: their directions, and the change of the gradient for each unit of them.
        moves, changes = np.zeros((RING, n_values)), np.zeros((RING, n_values))
        # Each step's curvature, and room for the recursion.
        curvatures = np.zeros((2, RING))
        start, step, slope, flattest = (0.0, np.inf, 0.0), 0.0, 0.0, np.inf
        search, n_steps, place = new_search(start), np.intp(0), np.intp(0)
        for n_passes in range(MOST_TRIALS * max_iter):
            loss = loss_and_gradient(training, columns, coef, gradient, n_passes % 2, block_scores, work)
            trial = step, loss, _along(moves, place, slopes)
            if n_steps and not is_acceptable(start, trial):
                step, search = next_step(start, trial, search)
                stride = step - trial[0]
            else:
                steepest = 0.0
                for i in range(n_values):
                    steepest = max(steepest, abs(slopes[i]))
                flattest = min(flattest, steepest)
                if n_steps == max_iter or (3 * n_steps > max(max_iter, 100) and flattest > tol + HOPELESS):
                    break
                if steepest <= tol or start[1] - loss <= LEAST_GAIN * max(loss, 1.0):
                    combine(scored, np.intp(0), columns, size, coef, scores[subset])
                    break
                if n_steps:
                    curvatures[0, place] = (trial[2] - start[2]) / step
                    for i in range(n_values):
                        changes[place, i] = (slopes[i] - changes[place, i]) / step
                place = n_steps % RING
                slope = _descend(moves, changes, curvatures, n_steps, slopes)
                stride = step = 1.0 if n_steps else 1 / np.sqrt(-slope)
                start = 0.0, loss, slope
                search, n_steps = new_search(start), n_steps + 1
            if not (step > 0 and slope < 0):
                break
            for i in range(n_values):
                position[i] += stride * moves[place, i]
    return coef


@inlined
def _descend(moves: Floats, changes: Floats, curvatures: Floats, n_steps: Index, slopes: Floats) -> float:
    """Begin a step: write its direction, by the two-loop recursion, and return the loss's slope along it."""
    n_values, oldest, new = len(slopes), max(n_steps - MEMORY, 0), n_steps % RING
    direction, shares = moves[new], curvatures[1]
    for i in range(n_values):
        direction[i], changes[new, i] = -slopes[i], slopes[i]
    for past in range(n_steps - 1, oldest - 1, -1):
        place = past % RING
        share = shares[place] = _along(moves, place, direction) / curvatures[0, place]
        for i in range(n_values):
            direction[i] -= share * changes[place, i]
    if n_steps:
        last = (n_steps - 1) % RING
        scale = curvatures[0, last] / _along(changes, last, changes[last])
        for i in range(n_values):
            direction[i] *= scale
    for past in range(oldest, n_steps):
        place = past % RING
        share = shares[place] - _along(changes, place, direction) / curvatures[0, place]
        for i in range(n_values):
            direction[i] += share * moves[place, i]
    return _along(moves, new, slopes)


@vector_kernel
def _along(rows: Floats, place: Index, vector: Floats) -> float:
    total = 0.0
    for i in range(len(vector)):
        total += rows[place, i] * vector[i]
    return total
