"""Gradients and hessians in float32, and the loss that decides when to stop."""

import math

import numpy as np

from searchfs._engines.boosting.state import (
    ABSOLUTE,
    HUBER,
    LANES,
    LOGISTIC,
    QUANTILE,
    SOFTMAX,
    SQUARED,
    TWEEDIE,
    Record,
)
from searchfs._engines.vectors import (
    Vector,
    absolute,
    greater,
    join_halves,
    lesser,
    load,
    multiply_add,
    reinterpret,
    spread,
    square_root,
    store,
    to_float,
    to_nearest_int,
    total,
    where,
)
from searchfs._utils.arrays import Array
from searchfs.jit import inlined

# Beyond this exponent, products would leave the range in which float32 is quick.
MOST_EXPONENT = 60.0
LOG_2 = math.log(2)


@inlined
def _exp(exponents: Vector) -> Vector:
    exponents = lesser(greater(exponents, -MOST_EXPONENT), MOST_EXPONENT)
    twos = to_nearest_int(exponents * (1 / LOG_2))
    rest = multiply_add(to_float(twos), -LOG_2, exponents)
    series = multiply_add(multiply_add(multiply_add(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    series = multiply_add(multiply_add(multiply_add(series, rest, 0.5), rest, 1.0), rest, 1.0)
    return series * reinterpret((twos + 127) << 23)


@inlined
def fill_shares(scores: Array, n_rows: int, shares: Array) -> None:
    n_classes, stride = scores.shape
    for at in range(0, n_rows, LANES):
        highest, whole = load(scores, at), spread(np.float32(0))
        for output in range(n_classes):
            highest = greater(highest, load(scores, output * stride + at))
        for output in range(n_classes):
            part = _exp(load(scores, output * stride + at) - highest)
            store(shares, output * stride + at, part)
            whole = whole + part
        for output in range(n_classes):
            store(shares, output * stride + at, load(shares, output * stride + at) / whole)


@inlined
def fill_gradients(
    rules: Record,
    fit: Record,
    scores: Array,
    targets: Array,
    weights: Array,
    gradients: Array,
    hessians: Array,
) -> tuple[float, float]:
    """Under SOFTMAX ``scores`` are shares. Returns the sizes of the two things that splits will add up."""
    loss, shape, threshold, at_zero = rules.loss, rules.shape, fit.huber_threshold, rules.gradient_at_zero
    factor, by_weight = rules.hessian_factor, rules.splits_by_weight
    above, below = (1.0, -1.0) if loss == ABSOLUTE else (1 - shape, -shape)
    ones = spread(np.float32(1))
    gradient_size = hessian_size = spread(np.float32(0))
    for at in range(0, fit.n_train, LANES):
        score, target, weight = load(scores, at), load(targets, at), load(weights, at)
        gradient, hessian = score - target, ones
        if loss == SQUARED:
            pass
        elif loss == LOGISTIC:
            odds = _exp(score)
            rest = ones / (odds + 1)
            gradient, hessian = (odds * (ones - target) - target) * rest, odds * rest * rest
        elif loss == SOFTMAX:
            hessian = score * (ones - score)
        elif loss == TWEEDIE:
            expected, seen = _exp(score * (2 - shape)), target * _exp(score * (1 - shape))
            gradient, hessian = expected - seen, expected * (2 - shape) + seen * (shape - 1)
        elif loss == ABSOLUTE or loss == QUANTILE:  # noqa: SIM109
            gradient = where(gradient > 0, above, where(gradient < 0, below, ones * at_zero))
        elif loss == HUBER:
            gradient = lesser(greater(gradient, -threshold), threshold)
        else:
            damping = ones / square_root(gradient * gradient * (1 / (shape * shape)) + 1)
            gradient, hessian = gradient * damping, damping * damping * damping
        gradient, hessian = gradient * weight, hessian * weight * factor
        store(gradients, at, gradient)
        store(hessians, at, hessian)
        gradient_size = gradient_size + absolute(gradient)
        hessian_size = hessian_size + (weight if by_weight else hessian)
    return total(gradient_size), total(hessian_size)


@inlined
def unit_for(size: float) -> float:
    """A power of two, in which ``size`` fits 30 bits and whole numbers stay whole."""
    return math.ldexp(1.0, math.frexp(max(size, 1e-25))[1] - 30)


@inlined
def pack(
    n_rows: int, gradients: Array, gradient_unit: float, hessians: Array, hessian_unit: float, sums: Array
) -> int:
    """Write each row's two numbers as one, and return their total."""
    gradient_total = hessian_total = spread(np.int32(0))
    for at in range(0, n_rows, LANES):
        gradient = to_nearest_int(load(gradients, at) * (1 / gradient_unit))
        hessian = to_nearest_int(load(hessians, at) * (1 / hessian_unit))
        # Then bins whose total is zero are each zero.
        hessian = where(gradient == 0, hessian, greater(hessian, 1))
        store(sums, at, join_halves(hessian, gradient))
        gradient_total, hessian_total = gradient_total + gradient, hessian_total + hessian
    return (np.int64(total(gradient_total)) << 32) + total(hessian_total)  # type: ignore[no-any-return]


@inlined
def stopping_loss(
    rules: Record, fit: Record, first: int, places: Array, scores: Array, targets: Array, weights: Array
) -> float:
    """The mean over the sample's rows from ``first`` on, but for a constant."""
    loss, shape, threshold = rules.stop_loss, rules.shape, fit.huber_threshold
    whole = weight = value = 0.0
    for row in range(first, len(weights)):
        place = places[row]
        score, target = np.float64(scores[0, place]), np.float64(targets[0, row])
        miss = abs(score - target)
        if loss == SQUARED:
            value = miss * miss / 2
        elif loss == LOGISTIC:
            value = max(score, 0.0) + math.log1p(math.exp(-abs(score))) - target * score
        elif loss == SOFTMAX:
            value = parts = 0.0
            for output in range(len(scores)):
                parts += math.exp(scores[output, place] - score)
                value -= targets[output, row] * (scores[output, place] - score)
            value += math.log(parts)
        elif loss == TWEEDIE:
            value = score if shape == 2 else math.exp(score * (2 - shape)) / (2 - shape)
            value -= target * (score if shape == 1 else math.exp(score * (1 - shape)) / (1 - shape))
        elif loss == ABSOLUTE:
            value = miss
        elif loss == QUANTILE:
            value = miss * (shape if target > score else 1 - shape)
        elif loss == HUBER:
            value = min(miss, threshold) * (miss - min(miss, threshold) / 2)
        else:
            value = math.sqrt(shape * shape + miss * miss) * shape
        whole += weights[row] * value
        weight += weights[row]
    return whole / weight
