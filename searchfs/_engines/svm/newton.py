"""Newton's method for a linear machine, whose loss is piecewise quadratic.

A row's slack is one minus its margin. Its loss has the slope ``slack / width``, kept between 0 and ``cap``:
the squared hinge has no cap, and with a cap of 1 the loss nears the hinge as the width shrinks.
"""

import numpy as np

from searchfs._engines.classifiers.logistic_loss import add_products
from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._engines.kernels import border
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

MOST_STEPS, MOST_TRIALS = 100, 40
# A fit ends with a step that promises less than this share of the loss.
LEAST_GAIN = 1e-5
# A line search ends where the slope is this share of the first.
FLATNESS = 0.1


@vector_kernel
def fit(
    table: Floats, columns: Ints, signs: Floats, costs: Floats, widths: Floats, cap: float,
    slacks: Floats, moves: Floats, work: Floats, hessian: Floats, factor: Floats, coef: Floats,
) -> bool:  # fmt: skip
    """Write ``coef`` for each of the ``widths`` in turn, and return whether all converged.

    ``table`` is columns x blocks x rows; ``signs``, ``costs``, ``slacks`` and ``moves`` are blocks x rows.
    """
    size, (n_blocks, n_rows) = len(columns), signs.shape
    # Below the Hessian is the gradient, and below its factor the direction.
    gradient, direction = hessian[size], factor[size]
    for j in range(size):
        coef[j] = 0.0
    for block in range(n_blocks):
        for row in range(n_rows):
            slacks[block, row] = 1.0
    for width in widths:
        for n_steps in range(MOST_STEPS + 1):
            loss = _derivatives(table, columns, signs, costs, width, cap, slacks, coef, work, hessian)
            slope = _direction(hessian, factor, gradient, direction)
            if n_steps == MOST_STEPS or not slope <= 0:
                return False
            along = length = 0.0
            for j in range(size):
                along += coef[j] * direction[j]
                length += direction[j] * direction[j]
            for block in range(n_blocks):
                combine(table, block, columns, size, factor[size : size + 1], moves[block : block + 1])
            step, low, high = 1.0, 0.0, np.inf
            for _ in range(MOST_TRIALS):
                pull, bend = _along(signs, costs, width, cap, slacks, moves, step)
                trial = along + step * length - pull
                if abs(trial) <= FLATNESS * -slope + 1e-12 * loss:
                    break
                low, high = (step, high) if trial < 0 else (low, step)
                step -= trial / (length + bend)
                step = step if low < step < high else (low + high) / 2
            for j in range(size):
                coef[j] += step * direction[j]
            for block in range(n_blocks):
                for row in range(n_rows):
                    slacks[block, row] -= step * signs[block, row] * moves[block, row]
            if -slope <= LEAST_GAIN * loss:
                break
    return True


@inlined
def _derivatives(
    table: Floats, columns: Ints, signs: Floats, costs: Floats, width: float, cap: float,
    slacks: Floats, coef: Floats, work: Floats, hessian: Floats,
) -> float:  # fmt: skip
    """Write the Hessian's lower triangle, and the gradient below it. Returns about the size of the loss."""
    size, loss = len(columns), 0.0
    for j in range(size):
        for k in range(j):
            hessian[j, k] = 0.0
        hessian[j, j], hessian[size, j] = 1.0, coef[j]
        loss += coef[j] * coef[j]
    for block in range(len(signs)):
        for row in range(signs.shape[1]):
            slack, cost = slacks[block, row], costs[block, row]
            pull = cost * _slope(slack, width, cap)
            work[0, row] = -pull * signs[block, row]
            work[1, row] = cost * (1 / width) if (slack > 0) & (slack <= cap * width) else 0.0
            loss += pull * slack
        for j in range(size, -1, -1):
            if j < size:
                column = columns[j]
                for row in range(signs.shape[1]):
                    work[0, row] = work[1, row] * table[column, block, row]
            add_products(table, block, columns, work[:1], hessian[j : j + 1, : min(j + 1, size)])
    return loss


@inlined
def _slope(slack: float, width: float, cap: float) -> float:
    # Unlike min and max, which mind NaN, each of these is one instruction.
    slope = slack * (1 / width)
    slope = slope if slope > 0 else 0.0
    return slope if slope < cap else cap


@inlined
def _direction(hessian: Floats, factor: Floats, gradient: Floats, direction: Floats) -> float:
    """Write Newton's direction, and return the slope along it."""
    slope = 0.0
    for i in range(len(hessian) - 1):
        scale, along = 1 / np.sqrt(border(factor, i, hessian[i], hessian[i, i])), 0.0
        for k in range(i + 1):
            factor[i, k] *= scale
            along += factor[i, k] * gradient[k]
        direction[i] = 0.0
        for k in range(i + 1):
            direction[k] -= along * factor[i, k]
        slope -= along * along
    return slope


@inlined
def _along(
    signs: Floats, costs: Floats, width: float, cap: float, slacks: Floats, moves: Floats, step: float
) -> tuple[float, float]:
    """How steeply the rows' loss falls after such a step, and its curvature there."""
    pull = bend = 0.0
    for block in range(len(signs)):
        for row in range(signs.shape[1]):
            move = signs[block, row] * moves[block, row]
            slack, weighted = slacks[block, row] - step * move, costs[block, row] * move
            pull += weighted * _slope(slack, width, cap)
            bend += weighted * move if (slack > 0) & (slack <= cap * width) else 0.0
    return pull, bend / width
