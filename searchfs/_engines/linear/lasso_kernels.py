"""Coordinate descent on a quadratic with an L1 penalty."""

import numpy as np

from searchfs._engines.kernels import members, widest_subset
from searchfs._engines.linear.products import Products, Scored, gather, score
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel


@vector_kernel
def fit_each(
    products: Products, scored: Scored, penalty: float, positive: bool, tol: float, max_iter: int,
    widest: int, base: Ints, flips: Ints, offsets: Ints, outputs: Floats,
) -> Floats:  # fmt: skip
    """Score each subset of up to ``widest`` columns, and return the last one's weights.

    Where a fit gives columns no weight it is repeated without them, so that they leave no trace in the loss.
    """
    diagonal, n_targets, width = products[2], outputs.shape[1], widest_subset(base, offsets)
    columns, held, order = np.empty(width, np.intp), np.empty(width + 1, np.intp), np.empty(width, np.intp)
    width, held[0] = min(width, widest), -1
    block, cross = np.zeros((width, width)), np.zeros((n_targets, width))
    weights, pulls = np.zeros((n_targets, width)), np.empty(width)
    for subset in range(len(outputs)):
        size = members(base, flips[offsets[subset] : offsets[subset + 1]], columns)
        outputs[subset, 0, 0] = np.nan
        if size > widest:
            continue
        gather(products, columns, size, held, block, cross)
        for target in range(n_targets):
            squares = diagonal[len(diagonal) - n_targets + target]
            fit, n_used = (block, cross[target], weights[target], pulls[:size]), size
            _in_table_order(columns, size, order)
            while n_used:
                _descend(fit, order[:n_used], squares, penalty, positive, tol, max_iter)
                n_before, n_used = n_used, 0
                for i in range(n_before):
                    order[n_used] = order[i]
                    n_used += weights[target, order[i]] != 0
                if n_used == n_before:
                    break
        score(scored, columns, size, weights, outputs[subset])
    return weights


@inlined
def update(
    block: Floats, j: int, penalty: float, positive: bool | np.bool_, weights: Floats, pulls: Floats
) -> float:
    """Move weight ``j`` to its best value, and return by how much.

    ``block`` is the quadratic's Hessian, and ``pulls`` is kept at minus its gradient.
    """
    old, curvature = weights[j], block[j, j]
    pull = pulls[j] + old * curvature
    excess = max(pull - penalty, 0.0) + (0.0 if positive else min(pull + penalty, 0.0))
    new = weights[j] = excess / curvature if curvature > 0 else 0.0
    if new != old:
        for i in range(len(pulls)):
            pulls[i] -= (new - old) * block[j, i]
    return float(abs(new - old))


@inlined
def _descend(
    fit: tuple[Floats, Floats, Floats, Floats], order: Ints, squares: float,
    penalty: float, positive: bool, tol: float, max_iter: int,
) -> None:  # fmt: skip
    """From zero, until the weights hardly move and the duality gap is a small share of ``squares``."""
    block, cross, weights, pulls = fit
    for j in range(len(pulls)):
        weights[j], pulls[j] = 0.0, cross[j]
    largest_move = largest_weight = 0.0
    for _ in range(max_iter):
        if largest_move <= tol * largest_weight:
            with_target, explained, total, strongest = squares, 0.0, 0.0, penalty
            for j in order:
                with_target -= weights[j] * cross[j]
                explained += weights[j] * pulls[j]
                total += abs(weights[j])
                strongest = max(strongest, pulls[j] if positive else abs(pulls[j]))
            residual, shrink = with_target - explained, penalty / strongest
            if residual * (1 + shrink**2) / 2 + penalty * total - shrink * with_target <= tol * squares:
                return
        largest_move = largest_weight = 0.0
        for j in order:
            largest_move = max(largest_move, update(block, j, penalty, positive, weights, pulls))
            largest_weight = max(largest_weight, abs(weights[j]))


@inlined
def _in_table_order(columns: Ints, size: int, order: Ints) -> None:
    """Write the places in ``columns``, which are nearly sorted, from the lowest column to the highest."""
    for place in range(size):
        at = place
        while at and columns[order[at - 1]] > columns[place]:
            order[at] = order[at - 1]
            at -= 1
        order[at] = place
