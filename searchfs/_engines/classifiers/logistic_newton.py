"""Proximal Newton (Lee, Sun and Saunders 2014): each step solves a lasso on the log loss's Hessian."""

import numpy as np

from searchfs._engines.classifiers.logistic_loss import Training, add_block, add_products
from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._engines.kernels import border, members
from searchfs._engines.linear.lasso_kernels import update
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

MOST_PASSES, MOST_ROUNDS = 80, 20
# Of a step's squared length by the Hessian: the first is too short to show in a loss, so that the start does
# not matter, and after one below the second the Hessian has hardly changed.
CONVERGED, SHORT = 1e-19, 1e-6
# It keeps the Hessian invertible with collinear columns, and does not move the optimum.
DAMPING = 1e-9
# For one block of rows: each score's errors, probabilities and weighted column.
Room = tuple[Floats, Floats, Floats]


@vector_kernel
def fit_each(
    training: Training, scored: Floats, l1: Floats, most_weights: int, start: Floats, room: Room,
    columns: Ints, base: Ints, flips: Ints, offsets: Ints, scores: Floats,
) -> Floats:  # fmt: skip
    """Score each subset whose fit converges, and return the last one's coefficients, intercept last."""
    n_scores, coef = scores.shape[1], start
    for subset in range(len(scores)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns) + 1
        columns[size - 1], scores[subset, 0, 0], n_weights = len(scored) - 1, np.nan, n_scores * size
        if n_weights > most_weights:
            continue
        coef, gradient = np.zeros((n_scores, size)), np.zeros((n_scores, size))
        hessian, factor = np.zeros((n_weights, n_weights)), np.zeros((n_weights, n_weights))
        vectors, free = np.zeros((5, n_weights)), np.empty(n_weights, np.intp)
        accepted, penalties, pulls = vectors[0], vectors[1], vectors[2]
        position, slopes = coef.reshape(n_weights), gradient.reshape(n_weights)
        for i in range(n_weights):
            position[i], penalties[i] = start[i // size, columns[i % size]], l1[columns[i % size]]
        # The start is a step from zero, and is shortened like any other if it does harm.
        lowest, length, needs_hessian = np.log(max(n_scores, 2)), np.inf, bool(np.True_)
        for n_passes in range(MOST_PASSES):
            loss = _one_pass(training, columns, coef, gradient, hessian, needs_hessian, room)
            for i in range(n_weights):
                loss += penalties[i] * abs(position[i])
            if not loss <= lowest + 1e-12:
                for i in range(n_weights):
                    position[i] = accepted[i] + 0.3 * (position[i] - accepted[i])
                needs_hessian = True
                continue
            for i in range(n_weights):
                accepted[i], pulls[i] = position[i], -slopes[i]
            _solve_lasso(hessian, penalties, position, pulls, factor, free, vectors[3], vectors[4])
            lowest, earlier, length = loss, length, 0.0
            for i in range(n_weights):
                length -= (position[i] - accepted[i]) * (pulls[i] + slopes[i])
            if length < CONVERGED:
                for i in range(0 if n_passes else n_weights):
                    position[i] = accepted[i]
                combine(scored, np.intp(0), columns, size, coef, scores[subset])
                break
            needs_hessian = length > min(SHORT, 1e-2 * earlier)
    return coef


@inlined
def _one_pass(
    training: Training, columns: Ints, coef: Floats, gradient: Floats, hessian: Floats,
    needs_hessian: bool, room: Room,
) -> float:  # fmt: skip
    """The mean loss with its L2 penalty, and its derivatives."""
    table, _, _, l2, scale, _ = training
    (n_scores, size), n_weights, loss = coef.shape, len(hessian), 0.0
    for label in range(n_scores):
        for j in range(size):
            pull = gradient[label, j] = l2[columns[j]] * coef[label, j]
            loss += 0.5 * pull * coef[label, j]
    for i in range(n_weights * needs_hessian):
        for j in range(n_weights):
            hessian[i, j] = l2[columns[i % size]] if i == j else 0.0
    for block in range(table.shape[1]):
        loss += add_block(training, block, columns, coef, gradient, room[0])
        if needs_hessian:
            _add_curvature(training, block, columns, size, hessian.reshape(n_weights, n_scores, size), room)
    for label in range(n_scores):
        for j in range(size):
            gradient[label, j] *= scale
    for i in range(n_weights * needs_hessian):
        for j in range(i):
            hessian[i, j] = hessian[j, i] = scale * (hessian[i, j] if j % size <= i % size else hessian[j, i])
        hessian[i, i] *= scale * (1 + DAMPING)
    return loss * scale


@inlined
def _add_curvature(
    training: Training, block: int, columns: Ints, size: int, hessian: Floats, room: Room
) -> None:
    """From a block's weighted errors, each column's part with itself and the earlier ones."""
    table, targets, weights = training[:3]
    errors, chances, weighted = room
    n_scores, n_rows = errors.shape
    for label in range(n_scores):
        for row in range(n_rows):
            error = errors[label, row] / max(weights[block, row], 1e-300)
            chances[label, row] = error + targets[label, block, row]
    for label in range(n_scores):
        for other in range(n_scores):
            own = 1.0 if other == label else 0.0
            for row in range(n_rows):
                errors[other, row] = weights[block, row] * chances[label, row] * (own - chances[other, row])
        for j in range(size):
            column = columns[j]
            for other in range(n_scores):
                for row in range(n_rows):
                    weighted[other, row] = errors[other, row] * table[column, block, row]
            add_products(table, block, columns[: j + 1], weighted, hessian[label * size + j])


@inlined
def _solve_lasso(
    hessian: Floats, penalties: Floats, weights: Floats, pulls: Floats,
    factor: Floats, free: Ints, products: Floats, step: Floats,
) -> None:  # fmt: skip
    """Coordinate descent picks the signs, and a linear solve the weights, however collinear they are."""
    for n_rounds in range(MOST_ROUNDS):
        are_same_signs = n_rounds > 0
        for j in range(len(weights)):
            was_zero = weights[j] == 0
            update(hessian, j, penalties[j], np.bool_(False), weights, pulls)
            are_same_signs &= was_zero == (weights[j] == 0)
        if are_same_signs:
            return
        while not _step_within_signs(hessian, penalties, weights, pulls, factor, free, products, step):
            pass


@inlined
def _step_within_signs(
    hessian: Floats, penalties: Floats, weights: Floats, pulls: Floats,
    factor: Floats, free: Ints, products: Floats, step: Floats,
) -> bool:  # fmt: skip
    """Move the non-zero weights towards their best values. False if one reached zero on the way."""
    n_free = 0
    for j in range(len(weights)):
        if weights[j] == 0:
            continue
        for k in range(n_free):
            products[k] = hessian[j, free[k]]
        pivot = border(factor, n_free, products, hessian[j, j])
        if not pivot > 0:
            continue
        free[n_free], step[n_free], gain = j, 0.0, 0.0
        for k in range(n_free + 1):
            factor[n_free, k] /= np.sqrt(pivot)
            gain += factor[n_free, k] * (pulls[free[k]] - np.copysign(penalties[free[k]], weights[free[k]]))
        for k in range(n_free + 1):
            step[k] += gain * factor[n_free, k]
        n_free += 1
    share, stopped = 1.0, -1
    for k in range(n_free):
        if penalties[free[k]] > 0 and 0 < -weights[free[k]] / step[k] < share:
            share, stopped = -weights[free[k]] / step[k], k
    for k in range(n_free):
        j = free[k]
        move = -weights[j] if k == stopped else share * step[k]
        weights[j] += move
        for i in range(len(pulls)):
            pulls[i] -= move * hessian[j, i]
    return stopped < 0
