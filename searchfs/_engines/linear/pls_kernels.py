"""Kernels of the PLS engine. Directions are in the units of the scaled columns."""

import numpy as np

from searchfs._engines.kernels import members, widest_subset
from searchfs._engines.linear.products import Products, Scored, dot, product, score
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

# A sum of squares has too few digits left if it is below this share of its terms.
CANCELLED = 1e-8


@vector_kernel
def fit_each(
    products: Products, scored: Scored, scales: Floats, n_components: int, tol: float, max_iter: int,
    base: Ints, flips: Ints, offsets: Ints, outputs: Floats,
) -> Floats:  # fmt: skip
    """Score each subset that has ``n_components`` clear components, and return the last one's weights."""
    diagonal, n_targets = products[2], outputs.shape[1]
    first_target = len(diagonal) - n_targets
    columns, rows = np.empty(widest_subset(base, offsets), np.intp), np.empty(products[1].shape[1])
    weights = np.zeros((n_targets, 0))
    for subset in range(len(outputs)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns)
        outputs[subset, 0, 0] = np.nan
        if size < n_components:
            continue
        # Of X'Y what is still unexplained; the components' rotations and X loadings; two vectors' room.
        weights, cross = np.zeros((n_targets, size)), np.zeros((n_targets, size))
        rotations, loadings = np.zeros((n_components, size)), np.zeros((n_components, size))
        work, magnitude = np.zeros((2, size)), 0.0
        for j in range(size):
            magnitude += diagonal[columns[j]] * scales[columns[j]] ** 2
            for target in range(n_targets):
                unit = scales[columns[j]] * scales[first_target + target]
                cross[target, j] = unit * product(products, columns[j], first_target + target)
        # The power method starts from the first target, and ends where that start leads it.
        least_start = 1e-20 * magnitude * diagonal[first_target] * scales[first_target] ** 2 * (n_targets > 1)
        direction, raw, n_found = work[0], work[1], 0
        while n_found < n_components and dot(cross[0], cross[0]) > least_start:
            rotation, loading = rotations[n_found], loadings[n_found]
            _power_method(cross, tol, max_iter, direction, rotation)
            for earlier in range(n_found):
                _add(rotation, -dot(loadings[earlier], direction), rotations[earlier])
            terms = 0.0
            for j in range(size):
                raw[j] = rotation[j] * scales[columns[j]]
                terms += (raw[j] ** 2 + (direction[j] * scales[columns[j]]) ** 2) * diagonal[columns[j]]
            _multiply(products, columns, raw, rows, loading)
            squares = dot(raw, loading)
            if not squares > CANCELLED * terms:
                break
            for j in range(size):
                loading[j] *= scales[columns[j]] / squares
            for target in range(n_targets):
                covariance = dot(cross[target], rotation)
                _add(cross[target], -covariance, loading)
                _add(weights[target], covariance / squares / scales[first_target + target], raw)
            n_found += 1
        if n_found == n_components:
            score(scored, columns, size, weights, outputs[subset])
    return weights


@inlined
def _power_method(cross: Floats, tol: float, max_iter: int, direction: Floats, again: Floats) -> None:
    """Write the leading direction of ``cross`` to both vectors, stopping where the real model stops."""
    for j in range(len(again)):
        again[j], direction[j] = cross[0, j], np.inf
    for n_rounds in range(1, max_iter + 1):
        shrink, change = 1 / np.sqrt(dot(again, again)), 0.0
        for j in range(len(again)):
            again[j] *= shrink
            change += (again[j] - direction[j]) ** 2
            direction[j] = again[j]
        if len(cross) == 1 or not change >= tol or n_rounds == max_iter:
            return
        for j in range(len(again)):
            again[j] = 0.0
        for target in range(len(cross)):
            _add(again, dot(cross[target], direction), cross[target])


@inlined
def _multiply(products: Products, columns: Ints, vector: Floats, rows: Floats, result: Floats) -> None:
    """The Gram matrix of ``columns`` times ``vector``, by way of the ``rows`` if it is not stored."""
    gram, train, _ = products
    if gram.size:
        for i in range(len(vector)):
            total, column = 0.0, columns[i]
            for j in range(len(vector)):
                total += gram[column, np.uintp(columns[j])] * vector[j]
            result[i] = total
        return
    for row in range(len(rows)):
        rows[row] = 0.0
    for j in range(len(vector)):
        _add(rows, vector[j], train[columns[j]])
    for j in range(len(vector)):
        result[j] = dot(train[columns[j]], rows)


@inlined
def _add(total: Floats, times: float, vector: Floats) -> None:
    for j in range(len(total)):
        total[j] += times * vector[j]
