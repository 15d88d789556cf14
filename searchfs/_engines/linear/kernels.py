"""Kernels of the linear engine. In every Gram matrix the targets are the last columns."""

from typing import Any

import numpy as np

from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._engines.kernels import border, members, widest_subset
from searchfs._engines.linear.products import Products, Scored, dot, product, score
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

EPSILON = 2.2e-16
# A subset is answered only if its bound on the loss's relative rounding error is below this.
TOLERANCE = 5e-9


def is_precise(magnitude: Any, scaled_trace: Any, residual: Any) -> Any:
    """Whether rounding leaves a residual sum of squares its digits, given the size of the terms in it."""
    return EPSILON * magnitude * (magnitude + np.sqrt(scaled_trace * residual)) < TOLERANCE * residual


_is_precise = inlined(is_precise)


@vector_kernel
def solve(
    products: Products, scored: Scored, cutoff: float, widest: int,
    base: Ints, flips: Ints, offsets: Ints, outputs: Floats,
) -> Floats:  # fmt: skip
    """Fit each subset by bordering an inverse Cholesky factor, reusing the rows it shares with the last.

    Returns the last subset's weights.
    """
    diagonal, n_targets, width = products[2], outputs.shape[1], widest_subset(base, offsets)
    columns, factored = np.empty(width, np.intp), np.empty(width, np.intp)
    first_target, width = len(diagonal) - n_targets, min(width, widest)
    factor, with_earlier = np.zeros((width, width)), np.empty(width)
    # By target and column: their product, the column's share of the target, and the weights of the subset and
    # of its first ``n_summed`` columns alone.
    tables = np.zeros((4, n_targets, width))
    cross, gains, summed = tables[0], tables[1], tables[3]
    weights: Floats = tables[2]
    # After each column: the traces of G, its inverse and its scaled inverse.
    totals, n_factored, n_summed = np.zeros((width + 1, 3)), 0, 0
    for subset in range(len(outputs)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns)
        outputs[subset, 0, 0] = np.nan
        if size > widest:
            continue
        i = 0
        while i < min(size, n_factored) and factored[i] == columns[i]:
            i += 1
        for target in range(n_targets):
            _add_rows(factor, gains, target, n_summed if n_summed <= i else 0, i, summed)
        n_summed = i
        while i < size:
            new = columns[i]
            for j in range(i):
                with_earlier[j] = product(products, new, columns[j])
            pivot = border(factor, i, with_earlier, diagonal[new])
            if not pivot > 1e-11 * diagonal[new]:
                break
            scale = 1 / np.sqrt(pivot)
            inverse_trace = scaled_trace = 0.0
            for k in range(i + 1):
                entry = factor[i, k] = factor[i, k] * scale
                inverse_trace += entry * entry
                scaled_trace += entry * entry * diagonal[columns[k]]
            for target in range(n_targets):
                cross[target, i], gain = product(products, new, first_target + target), 0.0
                for k in range(i + 1):
                    gain += factor[i, k] * cross[target, k]
                gains[target, i] = gain
            totals[i + 1, 0] = totals[i, 0] + diagonal[new]
            totals[i + 1, 1] = totals[i, 1] + inverse_trace
            totals[i + 1, 2] = totals[i, 2] + scaled_trace
            factored[i] = new
            i += 1
        n_factored = i
        is_sound = i == size and totals[size, 0] * totals[size, 1] * cutoff * cutoff <= 0.9
        for target in range(n_targets * is_sound):
            for k in range(n_summed):
                weights[target, k] = summed[target, k]
            _add_rows(factor, gains, target, n_summed, size, weights)
            residual = squares = diagonal[first_target + target]
            magnitude = np.sqrt(squares)
            for k in range(size):
                residual -= gains[target, k] ** 2
                magnitude += abs(weights[target, k]) * np.sqrt(diagonal[columns[k]])
            # A constant target among others has no loss to be precise about.
            is_sound &= _is_precise(magnitude, totals[size, 2], residual) or (squares == 0 and n_targets > 1)
        if is_sound:
            score(scored, columns, size, weights, outputs[subset])
    return weights


@inlined
def _add_rows(factor: Floats, gains: Floats, target: int, start: int, stop: int, weights: Floats) -> None:
    """Take a target's weights from those of the first ``start`` columns to those of the first ``stop``."""
    for i in range(start, stop):
        weights[target, i], gain = 0.0, gains[target, i]
        for k in range(i + 1):
            weights[target, k] += gain * factor[i, k]


@vector_kernel
def leverages(
    products: Products, scored: Floats,
    widest: int, base: Ints, flips: Ints, offsets: Ints, outputs: Floats, traces: Floats,
) -> None:  # fmt: skip
    """For each subset with Gram matrix G, and each ``scored`` row x, write x' inv(G) x to ``outputs``.

    ``traces`` gets bounds on the condition number of G, as it is and with its columns scaled.
    """
    diagonal, width, n_rows = products[2], widest_subset(base, offsets), scored.shape[1]
    columns, factored = np.empty(width, np.intp), np.empty(width, np.intp)
    width = min(width, widest)
    factor, with_earlier, whitened = np.zeros((width, width)), np.empty(width), np.empty((1, n_rows))
    table = scored.reshape((len(scored), 1, n_rows))
    # After each column: the outputs, and the traces of G, its inverse and its scaled inverse.
    sums, totals, n_factored = np.zeros((width + 1, n_rows)), np.zeros((width + 1, 3)), 0
    for subset in range(len(outputs)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns)
        traces[subset, 0] = traces[subset, 1] = np.nan
        if size > widest:
            continue
        n_shared = 0
        while n_shared < min(size, n_factored) and factored[n_shared] == columns[n_shared]:
            n_shared += 1
        for i in range(n_shared, size):
            new = factored[i] = columns[i]
            for j in range(i):
                with_earlier[j] = product(products, new, columns[j])
            scale = 1 / np.sqrt(border(factor, i, with_earlier, diagonal[new]))
            inverse_trace = scaled_trace = 0.0
            for k in range(i + 1):
                entry = factor[i, k] = factor[i, k] * scale
                inverse_trace += entry * entry
                scaled_trace += entry * entry * diagonal[columns[k]]
            combine(table, np.intp(0), columns, i + 1, factor[i : i + 1], whitened)
            before, after = sums[i], sums[i + 1]
            for row in range(n_rows):
                after[row] = before[row] + whitened[0, row] ** 2
            totals[i + 1, 0] = totals[i, 0] + diagonal[new]
            totals[i + 1, 1] = totals[i, 1] + inverse_trace
            totals[i + 1, 2] = totals[i, 2] + scaled_trace
        n_factored = size
        traces[subset, 0], traces[subset, 1] = totals[size, 0] * totals[size, 1], totals[size, 2]
        for row in range(n_rows):
            outputs[subset, row] = sums[size, row]


@vector_kernel
def leave_out(
    predictions: Floats, leverages: Floats, weights: Floats, pivots: Floats, least_room: Floats,
    rows: Floats, outputs: Floats,
) -> None:  # fmt: skip
    """Write each row's prediction from the other rows, or NaN if it leaves less than the ``least_room``.

    ``outputs`` holds a further column's remainders, with ``weights`` and ``pivots``. The centred
    ``predictions`` and ``leverages`` without it are for each subset or for all. ``rows`` has the target, the
    same centred, the weights, and one less the intercept's leverage.
    """
    targets, centred, row_weights, rooms = rows[0], rows[1], rows[2], rows[3]
    for subset in range(len(outputs)):
        own = min(subset, len(predictions) - 1)
        weight, scale, least = weights[subset], 1 / pivots[subset], least_room[subset]
        predicted, leverage, output = predictions[own], leverages[own], outputs[subset]
        for row in range(len(output)):
            remainder = output[row]
            room = rooms[row] - row_weights[row] * (leverage[row] + scale * remainder * remainder)
            error = (predicted[row] + weight * remainder - centred[row]) / (room if room > least else np.nan)
            output[row] = targets[row] + error


@vector_kernel
def _place(columns: Ints, column: int, start: int) -> int:
    while columns[start] != column:
        start = (start + 1) % len(columns)
    return start


@vector_kernel
def drop(inverse: Floats, sandwich: Floats, first_diagonal: Floats, columns: Ints, column: int) -> bool:
    """Take a column out of ``inverse`` and of inverse @ scored_gram @ inverse. False if digits were lost."""
    gone, size = _place(columns, column, 0), len(columns)
    pivot_row, share, mixed = inverse[gone].copy(), np.empty(size), np.empty(size)
    for i in range(size):
        share[i] = pivot_row[i] / pivot_row[gone]
    if sandwich.size:
        for i in range(size):
            mixed[i] = sandwich[gone, i] - 0.5 * sandwich[gone, gone] * share[i]
        for i in range(size):
            own_share, own_mixed = share[i], mixed[i]
            for j in range(size):
                sandwich[i, j] -= own_share * mixed[j] + own_mixed * share[j]
    first_diagonal[gone], precise = 0.0, True
    for i in range(size):
        own_share = share[i]
        for j in range(size):
            inverse[i, j] -= own_share * pivot_row[j]
    for i in range(size):
        inverse[i, gone] = inverse[gone, i] = 0.0
        precise &= 300 * inverse[i, i] >= first_diagonal[i]
    return precise


@vector_kernel
def removal_errors(
    inverse: Floats, sandwich: Floats, scored_gram: Floats, cross: Floats, columns: Ints, dropped: Ints
) -> Floats:
    """Each target's mean squared error without each of ``dropped``."""
    size, errors = len(columns), np.empty((len(dropped), len(cross), 1))
    weights, slope = np.empty(size), np.empty(size)
    for target in range(len(cross)):
        for i in range(size):
            weights[i] = dot(inverse[i], cross[target])
        with_target = scored_gram[size + target]
        error = with_target[size + target]
        for i in range(size):
            slope[i] = dot(scored_gram[i], weights) - with_target[i]
            error += weights[i] * (slope[i] - with_target[i])
        i = 0
        for subset in range(len(dropped)):
            i = _place(columns, dropped[subset], i)
            step = weights[i] / inverse[i, i]
            errors[subset, target, 0] = error + step * (step * sandwich[i, i] - 2 * dot(inverse[i], slope))
    return errors


@vector_kernel
def sweep(gram: Floats, scored_gram: Floats, n_base: int, low: int, high: int, errors: Floats) -> None:
    """Depth first through the first ``n_base`` columns plus any ``low`` to ``high`` of the others.

    Each level holds the Gram matrices of what the later columns and the target leave unexplained by the
    chosen ones, so the target's own entry is the error, and most subsets cost a few multiplications.
    """
    target, n_levels = len(gram) - 1, n_base + high + 1
    train, scored = np.empty((n_levels, target + 1, target + 1)), np.empty((n_levels, target + 1, target + 1))
    for i in range(target + 1):
        for j in range(target + 1):
            train[0, i, j], scored[0, i, j] = gram[i, j], scored_gram[i, j]
    chosen, shares = np.empty(n_levels, np.intp), np.empty(target + 1)
    level = pivot = count = 0
    if n_base + low == 0:
        errors[0], count = scored_gram[target, target], 1
    while count < len(errors):
        if level == n_levels - 1 or pivot == target or target - pivot < n_base + low - level:
            level -= 1
            pivot = chosen[level] + 1
            continue
        scale, own = 1 / train[level, pivot, pivot], scored[level, pivot, pivot]
        share = train[level, pivot, target] * scale
        error = scored[level, target, target] + share * (share * own - 2 * scored[level, pivot, target])
        if level + 1 >= n_base + low:
            errors[count] = error
            count += 1
        if level + 2 < n_levels and pivot + 1 < target:
            scored[level + 1, target, target] = error
            for i in range(pivot + 1, target + 1):
                shares[i] = train[level, pivot, i] * scale
            for i in range(pivot + 1, target):
                mixed = scored[level, pivot, i] - shares[i] * own
                j = i
                while j <= target:
                    train[level + 1, i, j] = train[level, i, j] - shares[i] * train[level, pivot, j]
                    scored[level + 1, i, j] = (
                        scored[level, i, j] - shares[i] * scored[level, pivot, j] - mixed * shares[j]
                    )
                    # The last level reads only the diagonal and the target's column.
                    j = target if level + 3 == n_levels and j == i else j + 1
            chosen[level] = pivot
            level += 1
        pivot += 1
