"""Kernels of the linear engine. In every Gram matrix the target is the last column."""

import numpy as np

from searchfs._engines.kernels import border, members, widest_subset
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import vector_kernel

EPSILON = 2.2e-16
# A subset is answered only if its bound on the loss's relative rounding error is below this.
TOLERANCE = 5e-9


@vector_kernel
def solve(
    gram: Floats, train: Floats, diagonal: Floats, scored_gram: Floats, scored: Floats,
    cutoff: float, widest: int, base: Ints, flips: Ints, offsets: Ints, outputs: Floats,
) -> None:  # fmt: skip
    """Fit each subset by bordering an inverse Cholesky factor, reusing the rows it shares with the last.

    Products come from ``gram``, or from the ``train`` columns if that is empty. ``outputs`` gets the mean
    squared error from ``scored_gram``, or predictions for the ``scored`` columns if that is empty.
    """
    target, width = len(diagonal) - 1, widest_subset(base, offsets)
    columns, factored = np.empty(width, np.intp), np.empty(width, np.intp)
    width = min(width, widest)
    factor, weights = np.zeros((width, width)), np.zeros((width + 1, width))
    products, to_target = np.empty(width), np.empty(width)
    # After each column: the residual sum of squares, and the traces of G, its inverse and its scaled inverse.
    totals = np.zeros((width + 1, 4))
    totals[0, 0] = diagonal[target]
    n_factored = 0
    for subset in range(len(outputs)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns)
        outputs[subset, 0] = np.nan
        if size > widest:
            continue
        i = 0
        while i < min(size, n_factored) and factored[i] == columns[i]:
            i += 1
        while i < size:
            new = columns[i]
            if gram.size:
                for j in range(i):
                    products[j] = gram[new, columns[j]]
                to_target[i] = gram[new, target]
            else:
                for j in range(i):
                    products[j] = _dot(train[new], train[columns[j]])
                to_target[i] = _dot(train[new], train[target])
            pivot = border(factor, i, products, diagonal[new])
            if not pivot > 1e-11 * diagonal[new]:
                break
            scale = 1 / np.sqrt(pivot)
            gain = inverse_trace = scaled_trace = 0.0
            for k in range(i + 1):
                entry = factor[i, k] = factor[i, k] * scale
                gain += entry * to_target[k]
                inverse_trace += entry * entry
                scaled_trace += entry * entry * diagonal[columns[k]]
            for k in range(i + 1):
                weights[i + 1, k] = weights[i, k] + gain * factor[i, k]
            totals[i + 1, 0] = totals[i, 0] - gain * gain
            totals[i + 1, 1] = totals[i, 1] + diagonal[new]
            totals[i + 1, 2] = totals[i, 2] + inverse_trace
            totals[i + 1, 3] = totals[i, 3] + scaled_trace
            factored[i] = new
            i += 1
        n_factored = i
        if i < size or totals[size, 1] * totals[size, 2] * cutoff * cutoff > 0.9:
            continue
        residual, magnitude = totals[size, 0], np.sqrt(diagonal[target])
        for k in range(size):
            magnitude += abs(weights[size, k]) * np.sqrt(diagonal[columns[k]])
        if not EPSILON * magnitude * (magnitude + np.sqrt(totals[size, 3] * residual)) < TOLERANCE * residual:
            continue
        if scored_gram.size:
            error = scored_gram[target, target]
            for j in range(size):
                cross = -scored_gram[columns[j], target]
                for k in range(j):
                    cross += scored_gram[columns[j], columns[k]] * weights[size, k]
                error += weights[size, j] * (
                    2 * cross + scored_gram[columns[j], columns[j]] * weights[size, j]
                )
            if error > 1e-8 * scored_gram[target, target]:
                outputs[subset, 0] = error
        else:
            for at in range(outputs.shape[1]):
                outputs[subset, at] = 0.0
            for j in range(size):
                weight, column = weights[size, j], columns[j]
                for at in range(outputs.shape[1]):
                    outputs[subset, at] += weight * scored[column, at]


@vector_kernel
def leverages(
    gram: Floats, train: Floats, diagonal: Floats, scored: Floats,
    widest: int, base: Ints, flips: Ints, offsets: Ints, outputs: Floats, traces: Floats,
) -> None:  # fmt: skip
    """For each subset with Gram matrix G, and each ``scored`` row x, write x' inv(G) x to ``outputs``.

    ``traces`` gets bounds on the condition number of G, as it is and with its columns scaled.
    """
    width, n_rows = widest_subset(base, offsets), scored.shape[1]
    columns, factored = np.empty(width, np.intp), np.empty(width, np.intp)
    width = min(width, widest)
    factor, products, whitened = np.zeros((width, width)), np.empty(width), np.empty(n_rows)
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
                products[j] = gram[new, columns[j]] if gram.size else _dot(train[new], train[columns[j]])
            scale = 1 / np.sqrt(border(factor, i, products, diagonal[new]))
            inverse_trace = scaled_trace = 0.0
            for row in range(n_rows):
                whitened[row] = 0.0
            for k in range(i + 1):
                entry, column = factor[i, k] * scale, columns[k]
                factor[i, k] = entry
                inverse_trace += entry * entry
                scaled_trace += entry * entry * diagonal[column]
                for row in range(n_rows):
                    whitened[row] += entry * scored[column, row]
            for row in range(n_rows):
                sums[i + 1, row] = sums[i, row] + whitened[row] * whitened[row]
            totals[i + 1, 0] = totals[i, 0] + diagonal[new]
            totals[i + 1, 1] = totals[i, 1] + inverse_trace
            totals[i + 1, 2] = totals[i, 2] + scaled_trace
        n_factored = size
        traces[subset, 0], traces[subset, 1] = totals[size, 0] * totals[size, 1], totals[size, 2]
        for row in range(n_rows):
            outputs[subset, row] = sums[size, row]


@vector_kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(second)):
        total += first[i] * second[i]
    return total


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
    inverse: Floats, sandwich: Floats, scored_gram: Floats, to_target: Floats, columns: Ints, dropped: Ints
) -> Floats:
    """The mean squared error without each of ``dropped``."""
    size = len(columns)
    weights, slope = np.empty(size), np.empty(size)
    for i in range(size):
        weights[i] = _dot(inverse[i], to_target)
    error = scored_gram[size, size]
    for i in range(size):
        slope[i] = _dot(scored_gram[i], weights) - scored_gram[i, size]
        error += weights[i] * (slope[i] - scored_gram[i, size])
    errors, i = np.empty((len(dropped), 1)), 0
    for subset in range(len(dropped)):
        i = _place(columns, dropped[subset], i)
        step = weights[i] / inverse[i, i]
        errors[subset, 0] = error + step * (step * sandwich[i, i] - 2 * _dot(inverse[i], slope))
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
