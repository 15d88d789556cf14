"""The penalised log loss and its gradient, on blocks of rows that stay in the cache."""

import numpy as np

from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined

# Columns x blocks x rows; each score's 0 or 1 and the weights, likewise; each column's penalty; one over
# the total weight; whether every weight is 0 or 1.
Training = tuple[Floats, Floats, Floats, Floats, float, bool]
LOG_2 = 0.6931471805599453
# Taylor series, highest power first: of exp(x), and of atanh(x) / x in the square of x.
EXP_SERIES = tuple(1 / float(np.prod(np.arange(1, power + 1))) for power in range(12, -1, -1))
ATANH_SERIES = tuple(1 / (2 * power + 1) for power in range(9, -1, -1))


@inlined
def loss_and_gradient(
    training: Training, columns: Ints, coef: Floats, gradient: Floats,
    backwards: int, scores: Floats, work: Floats,
) -> float:  # fmt: skip
    """``coef`` and ``gradient`` are scores x columns. ``scores`` and two rows of ``work`` hold a block.

    Going ``backwards`` every other time starts on the blocks that are still in the cache.
    """
    table, _, _, penalties, scale, _ = training
    n_scores, size = coef.shape
    loss = 0.0
    for label in range(n_scores):
        for j in range(size):
            pull = gradient[label, j] = penalties[columns[j]] * coef[label, j]
            loss += 0.5 * pull * coef[label, j]
    for turn in range(table.shape[1]):
        block = table.shape[1] - 1 - turn if backwards else turn
        loss += add_block(training, block, columns, coef, gradient, scores, work)
    for label in range(n_scores):
        for j in range(size):
            gradient[label, j] *= scale
    return loss * scale


@inlined
def add_block(
    training: Training,
    block: int,
    columns: Ints,
    coef: Floats,
    gradient: Floats,
    scores: Floats,
    work: Floats,
) -> float:
    """Add a block's rows to ``gradient``, leave their weighted errors in ``scores``, and give their loss."""
    table, targets, weights, _, _, is_unweighted = training
    n_scores, size = coef.shape
    combine(table, block, columns, size, coef, scores)
    if n_scores == 1:
        loss, product = _two_classes(targets, weights, block, scores, work)
    else:
        loss, product = _many_classes(targets, weights, block, scores, work), 1.0
    if n_scores == 1 and is_unweighted:
        loss += np.log(product)
    else:
        for row in range(table.shape[2]):
            loss += weights[block, row] * _log(work[0, row])
    add_products(table, block, columns, scores, gradient)
    return loss


@inlined
def _two_classes(
    targets: Floats, weights: Floats, block: int, scores: Floats, work: Floats
) -> tuple[float, float]:
    """Turn scores into weighted errors. A row's loss is a linear part plus the log of what ``work`` gets.

    Returns the sum of the first and the product of the second, which spares unweighted rows their logs.
    """
    linear, product = 0.0, 1.0
    for row in range(scores.shape[1]):
        score, target, weight = scores[0, row], targets[0, block, row], weights[block, row]
        odds = _exp(-abs(score))
        total = work[0, row] = 1 + odds
        scores[0, row] = weight * ((1.0 if score > 0 else odds) / total - target)
        linear += weight * score * ((1.0 if score > 0 else 0.0) - target)
        product *= 1 + weight * odds
    return linear, product


@inlined
def _many_classes(targets: Floats, weights: Floats, block: int, scores: Floats, work: Floats) -> float:
    n_scores, n_rows = scores.shape
    linear = 0.0
    for row in range(n_rows):
        work[0, row], work[1, row] = 0.0, scores[0, row]
    for label in range(n_scores):
        for row in range(n_rows):
            work[1, row] = max(work[1, row], scores[label, row])
    for label in range(n_scores):
        for row in range(n_rows):
            behind = scores[label, row] - work[1, row]
            linear -= weights[block, row] * targets[label, block, row] * behind
            odds = scores[label, row] = _exp(behind)
            work[0, row] += odds
    for label in range(n_scores):
        for row in range(n_rows):
            error = scores[label, row] / work[0, row] - targets[label, block, row]
            scores[label, row] = weights[block, row] * error
    return linear


@inlined
def add_products(table: Floats, block: int, columns: Ints, errors: Floats, gradient: Floats) -> None:
    """Of each row of ``errors`` with as many of ``columns`` as ``gradient`` has room for."""
    n_scores, size = len(errors), min(len(columns), gradient.shape[1])
    for j in range(0, size, 4):
        # A last group of fewer than four repeats its final column.
        a, b = columns[j], columns[min(j + 1, size - 1)]
        c, d = columns[min(j + 2, size - 1)], columns[min(j + 3, size - 1)]
        for label in range(n_scores):
            of_a = of_b = of_c = of_d = 0.0
            for row in range(table.shape[2]):
                error = errors[label, row]
                of_a += error * table[a, block, row]
                of_b += error * table[b, block, row]
                of_c += error * table[c, block, row]
                of_d += error * table[d, block, row]
            sums = of_a, of_b, of_c, of_d
            for k in range(min(4, size - j)):
                gradient[label, j + k] += sums[k]


@inlined
def _exp(x: float) -> float:
    """For x <= 0. A loop that calls the C library's exp or log does not vectorise."""
    x = max(x, -300.0)
    power = np.rint(x / LOG_2)
    rest, total = x - power * LOG_2, 0.0
    for term in EXP_SERIES:
        total = total * rest + term
    return total * np.int64((np.int32(power) + 1023) << 52).view(np.float64)


@inlined
def _log(x: float) -> float:
    """For x >= 1."""
    power = np.float64(x * 2**0.5).view(np.int64) >> 52
    rest = x * np.int64((2046 - power) << 52).view(np.float64)
    ratio, total = (rest - 1) / (rest + 1), 0.0
    for term in ATANH_SERIES:
        total = total * (ratio * ratio) + term
    return 2 * ratio * total + np.int32(power - 1023) * LOG_2
