"""The penalised log loss and its gradient, on blocks of rows that stay in the cache.

The rows, the coefficients and the scores are all float64 or all float32. Sums over blocks are float64.
"""

import numpy as np

from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._engines.vectors import (
    WIDTH,
    Vector,
    absolute,
    count_lanes,
    greater,
    load,
    multiply_add,
    reinterpret,
    spread,
    store,
    total,
    where,
)
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import inlined

# Columns x blocks x rows; each score's 0 or 1 and the weights, likewise; each column's penalty; one over
# the total weight; whether every weight is 0 or 1.
Training = tuple[Array, Array, Array, Floats, float, bool]
LOG_2 = 0.6931471805599453
# Taylor series, highest power first: of exp(x), and of atanh(x) / x in the square of x.
EXP_SERIES = tuple(1 / float(np.prod(np.arange(1, power + 1))) for power in range(12, -1, -1))
ATANH_SERIES = tuple(1 / (2 * power + 1) for power in range(9, -1, -1))


@inlined
def loss_and_gradient(
    training: Training, columns: Ints, coef: Array, gradient: Floats, backwards: int, scores: Array
) -> float:
    """``coef`` and ``gradient`` are scores x columns. ``scores`` holds a block.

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
        loss += add_block(training, block, columns, coef, gradient, scores)
    for label in range(n_scores):
        for j in range(size):
            gradient[label, j] *= scale
    return loss * scale


@inlined
def add_block(
    training: Training, block: int, columns: Ints, coef: Array, gradient: Floats, scores: Array
) -> float:
    """Add a block's rows to ``gradient``, leave their weighted errors in ``scores``, and give their loss."""
    combine(training[0], block, columns, coef.shape[1], coef, scores)
    losses = (
        _two_classes(training, block, scores) if len(coef) == 1 else _many_classes(training, block, scores)
    )
    add_products(training[0], block, columns, scores, gradient)
    return np.float64(total(losses))


@inlined
def _two_classes(training: Training, block: int, scores: Array) -> Vector:
    """Turn scores into weighted errors. A row's loss is a linear part plus a log.

    Unweighted rows share one log, of a product.
    """
    _, targets, weights, _, _, is_unweighted = training
    n_rows, lanes = scores.shape[1], count_lanes(scores)
    zeros = losses = _zeros(scores)
    product = zeros + 1
    for row in range(0, n_rows, lanes):
        at = block * n_rows + row
        score, target, weight = load(scores, row), load(targets, at), load(weights, at)
        odds = _exp(zeros - absolute(score), lanes)
        store(scores, row, weight * (where(score > 0, 1, odds) / (odds + 1) - target))
        losses = multiply_add(weight, greater(score, zeros) - score * target, losses)
        if is_unweighted:
            product = multiply_add(product, weight * odds, product)
        else:
            losses = multiply_add(weight, _log(odds + 1, lanes), losses)
    return losses + _log(product, lanes)


@inlined
def _many_classes(training: Training, block: int, scores: Array) -> Vector:
    targets, weights = training[1:3]
    (n_scores, n_rows), lanes = scores.shape, count_lanes(scores)
    zeros = losses = _zeros(scores)
    for row in range(0, n_rows, lanes):
        at, highest, whole, of_truth = block * n_rows + row, load(scores, row), zeros, zeros
        for label in range(1, n_scores):
            highest = greater(highest, load(scores, label * n_rows + row))
        for label in range(n_scores):
            behind = load(scores, label * n_rows + row) - highest
            odds = _exp(behind, lanes)
            store(scores, label * n_rows + row, odds)
            whole, of_truth = whole + odds, of_truth + behind * load(targets, label * weights.size + at)
        weight = load(weights, at)
        losses, share = multiply_add(weight, _log(whole, lanes) - of_truth, losses), weight / whole
        for label in range(n_scores):
            target = load(targets, label * weights.size + at)
            store(scores, label * n_rows + row, share * load(scores, label * n_rows + row) - weight * target)
    return losses


@inlined
def add_products(table: Array, block: int, columns: Ints, errors: Array, gradient: Floats) -> None:
    """Of each row of ``errors`` with as many of ``columns`` as ``gradient`` has room for."""
    n_scores, size = len(errors), min(len(columns), gradient.shape[1])
    n_rows, stride = table.shape[2], table.shape[1] * table.shape[2]
    for j in range(0, size, 4):
        # A last group of fewer than four repeats its final column.
        a, b = columns[j] * stride, columns[min(j + 1, size - 1)] * stride
        c, d = columns[min(j + 2, size - 1)] * stride, columns[min(j + 3, size - 1)] * stride
        for label in range(n_scores):
            of_a = of_b = of_c = of_d = _zeros(table)
            for row in range(0, n_rows, count_lanes(table)):
                error, at = load(errors, label * n_rows + row), block * n_rows + row
                of_a = multiply_add(error, load(table, a + at), of_a)
                of_b = multiply_add(error, load(table, b + at), of_b)
                of_c = multiply_add(error, load(table, c + at), of_c)
                of_d = multiply_add(error, load(table, d + at), of_d)
            sums = total(of_a), total(of_b), total(of_c), total(of_d)
            for k in range(min(4, size - j)):
                gradient[label, j + k] += sums[k]


@inlined
def _zeros(like: Array) -> Vector:
    return spread(like.dtype.type(0))


@inlined
def _exp(x: Vector, lanes: int) -> Vector:
    """For x <= 0. The C library's exp and log do not take vectors."""
    n_bits, bias, lowest, first = (52, 1023, -300.0, 0) if lanes == WIDTH else (23, 127, -40.0, 5)
    x, rounder = greater(x, lowest), 1.5 * (1 << n_bits) + bias
    # The sum's last bits are the power's exponent. Unlike + and -, multiply_add is never reordered.
    rounded = multiply_add(x, 1 / LOG_2, rounder)
    rest = multiply_add(multiply_add(rounded, 1.0, -rounder), -LOG_2, x)
    series = multiply_add(rest, EXP_SERIES[first], EXP_SERIES[first + 1])
    for term in range(first + 2, len(EXP_SERIES)):
        series = multiply_add(series, rest, EXP_SERIES[term])
    return series * reinterpret(reinterpret(rounded) << n_bits)


@inlined
def _log(x: Vector, lanes: int) -> Vector:
    """For x >= 1."""
    n_bits, bias, first = (52, 1023, 0) if lanes == WIDTH else (23, 127, 5)
    power = (reinterpret(x * 2**0.5) >> n_bits) - bias
    rest = reinterpret(reinterpret(x) - (power << n_bits))
    ratio = (rest - 1) / (rest + 1)
    series = multiply_add(ratio * ratio, ATANH_SERIES[first], ATANH_SERIES[first + 1])
    for term in range(first + 2, len(ATANH_SERIES)):
        series = multiply_add(series, ratio * ratio, ATANH_SERIES[term])
    # As the last bits of 2 ** n_bits, the power becomes a float.
    twos = multiply_add(reinterpret(power + ((bias + n_bits) << n_bits)), 1.0, -(1 << n_bits))
    return multiply_add(twos, LOG_2, ratio * series * 2)
