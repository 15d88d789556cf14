"""L-BFGS. From zero it takes the steps of SciPy's, and so stops where scikit-learn's fit stops.

Given a quadratic model of the loss, it goes from that to the optimum instead, in far fewer steps.
"""

import numpy as np

from searchfs._engines.classifiers.logistic_loss import Training, loss_and_gradient
from searchfs._engines.classifiers.logistic_start import Quadratic, find_start, multiply, to_coefficients
from searchfs._engines.classifiers.logistic_steps import is_acceptable, new_search, next_step
from searchfs._engines.classifiers.scores_kernels import Index, combine
from searchfs._engines.kernels import members
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import inlined, vector_kernel

MEMORY, MOST_TRIALS = 10, 50
RING = MEMORY + 1
# The fit also ends when a step gains less than this.
LEAST_GAIN = 64 * 2.0**-52
# A fit whose gradient is still above this after a third of its steps seldom converges.
HOPELESS = 0.015
# Rounding blurs a change of the loss by fewer last digits than this.
BLURRED = 25
# From a quadratic model, a step is the last if its slope is a smaller share of the loss than this.
LAST_SLOPE = 2e-5
# The gradient's tolerance, the most steps, and whether a fit that does not converge is left to refitting.
Stopping = tuple[float, int, bool]


@vector_kernel
def fit_each(
    training: Training, quadratic: Quadratic, scored: Array, stopping: Stopping, block_scores: Array,
    columns: Ints, base: Ints, flips: Ints, offsets: Ints, scores: Array,
) -> tuple[Array, float]:  # fmt: skip
    """Score each subset that is fitted. Return the last one's coefficients, intercept last, and its loss.

    Each pass over the rows either goes on with the line search, or ends one step and begins the next.
    """
    n_scores, is_warm, (tol, max_iter, must_converge) = scores.shape[1], len(quadratic[0]) > 0, stopping
    blurred = BLURRED * np.finfo(scores.dtype).eps
    for subset in range(len(scores)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns) + 1
        columns[size - 1] = len(scored) - 1
        _sort(columns, size)
        coef, n_values = np.zeros((n_scores, size), scores.dtype), n_scores * size
        point, gradient = np.zeros((n_scores, size)), np.zeros((n_scores, size))
        position, slopes = point.reshape(n_values), gradient.reshape(n_values)
        factors = np.zeros((len(quadratic[0]), size, size))
        find_start(quadratic, columns, factors, point, slopes)
        # Rings of the latest steps: their directions, and the change of the gradient for each unit of them.
        moves, changes = np.zeros((RING, n_values)), np.zeros((RING, n_values))
        # Each step's curvature, and room for the recursion.
        curvatures = np.zeros((2, RING))
        start, step, slope, flattest, is_fitted = (0.0, np.inf, 0.0), 0.0, 0.0, np.inf, False
        search, n_steps, place, loss = new_search(start), np.intp(0), np.intp(0), np.inf
        for n_passes in range(MOST_TRIALS * max_iter):
            to_coefficients(factors, point, coef, gradient)
            if is_fitted:
                break
            loss = loss_and_gradient(training, columns, coef, gradient, n_passes % 2, block_scores)
            multiply(factors, gradient)
            trial = step, loss, _along(moves, place, slopes)
            if abs(loss - start[1]) < blurred * loss:
                # The slopes still tell it.
                trial = step, start[1] + step * (start[2] + trial[2]) / 2, trial[2]
            if n_steps and not is_acceptable(start, trial):
                step, search = next_step(start, trial, search)
                stride = step - trial[0]
            else:
                steepest = 0.0
                for i in range(n_values):
                    steepest = max(steepest, abs(slopes[i]))
                flattest = min(flattest, steepest)
                is_hopeless = 3 * n_steps > max(max_iter, 100) and flattest > tol + HOPELESS
                if n_steps == max_iter or (must_converge and is_hopeless):
                    is_fitted = not must_converge
                    break
                if steepest <= tol or start[1] - trial[1] <= LEAST_GAIN * max(loss, 1.0):
                    is_fitted = True
                    break
                if n_steps:
                    curvatures[0, place] = (trial[2] - start[2]) / step
                    for i in range(n_values):
                        changes[place, i] = (slopes[i] - changes[place, i]) / step
                place = n_steps % RING
                slope = _descend(moves, changes, curvatures, n_steps, slopes)
                stride = step = 1.0 if n_steps or is_warm else 1 / np.sqrt(-slope)
                start, is_fitted = (0.0, loss, slope), is_warm and -slope < LAST_SLOPE * loss
                search, n_steps = new_search(start), n_steps + 1
            if not (step > 0 and slope < 0):
                is_fitted = abs(loss - start[1]) < blurred * loss
                break
            for i in range(n_values):
                position[i] += stride * moves[place, i]
        combine(scored, np.intp(0), columns, size, coef, scores[subset])
        if not is_fitted:
            scores[subset, 0, 0] = np.nan
    return coef, loss


@inlined
def _sort(columns: Ints, size: int) -> None:
    """So that rounding does not depend on the base from which a subset was reached."""
    for i in range(1, size):
        while i and columns[i - 1] > columns[i]:
            columns[i - 1], columns[i] = columns[i], columns[i - 1]
            i -= 1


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
