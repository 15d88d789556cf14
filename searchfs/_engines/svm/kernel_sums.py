"""Weighted sums of a kernel function, in float32, for 32 points at a time."""

import math

import numpy as np

from searchfs._engines.classifiers.scores_kernels import Index
from searchfs._engines.vectors import (
    Tile,
    Vector,
    add,
    greater,
    lesser,
    load,
    multiply,
    multiply_add,
    reinterpret,
    spread,
    store,
    subtract,
)
from searchfs._utils.arrays import Array
from searchfs.jit import bare_kernel, inlined

KERNELS = ("rbf", "linear", "poly", "sigmoid")
RBF, LINEAR, POLY, SIGMOID = range(4)
# Its place in KERNELS, coef0 and degree. The points have been scaled so that gamma is 1, or for RBF log(2).
Kernel = tuple[int, float, int]
# Points are stored as blocks x columns x BLOCK.
LANES, BLOCK = 16, 32
# Adding this rounds a float32 to a whole number, and leaves that in the low bits.
ROUNDER = 1.5 * 2**23
# A least-squares fit of (2**x - 1) / x from -0.5 to 0.5, highest power first.
EXP2_SERIES = (0.00132186725, 0.00967169794, 0.0555089295, 0.24022238, 0.693146856)
# Beyond this exponent, products could be subnormal, which is slow.
FURTHEST = 60.0
TWICE_LOG2_E = 2 / math.log(2)


@bare_kernel
def add_kernel_sums(
    kernel: Kernel, size: int, sources: Array, coefs: Array, n_sources: Index,
    points: Array, n_points: int, sums: Array, start: Index,
) -> None:  # fmt: skip
    """Add to ``sums``, from ``start`` on, each point's kernel with the first sources times their coefs."""
    kind = kernel[0]
    zero = spread(np.float32(0))
    for block in range((n_points + BLOCK - 1) // BLOCK):
        first, place = block * points.shape[1] * BLOCK, start + block * BLOCK
        for source in range(n_sources):
            values = zero, zero
            if kind == RBF:
                for column in range(size):
                    apart = subtract(load_block(points, first + column * BLOCK), sources[source, column])
                    values = multiply_add(apart, apart, values)
            else:
                for column in range(size):
                    along = load_block(points, first + column * BLOCK)
                    values = multiply_add(along, sources[source, column], values)
            values = kernel_values(kernel, values)
            store(sums, place, multiply_add(values, coefs[source], load_block(sums, place)))


@inlined
def kernel_values(kernel: Kernel, values: Tile) -> Tile:
    """From squared distances for RBF, and else from products."""
    kind, coef0, degree = kernel
    if kind == RBF:
        values = _half_to_the(values)
    elif kind == POLY:
        base = values = add(values, coef0)
        for _ in range(degree - 1):
            values = multiply(values, base)
    elif kind == SIGMOID:
        a, b = _half_to_the(greater(multiply(add(values, coef0), TWICE_LOG2_E), -FURTHEST))
        values = _tanh(a), _tanh(b)
    return values


@inlined
def own_kernel(kernel: Kernel, squared_norm: float) -> float:
    """Of a point with itself."""
    kind, coef0, degree = kernel
    if kind == RBF:
        return 1.0
    if kind == SIGMOID:
        return math.tanh(squared_norm + coef0)
    return squared_norm if kind == LINEAR else math.pow(squared_norm + coef0, float(degree))


@inlined
def load_block(array: Array, at: Index) -> Tile:
    return load(array, at), load(array, at + LANES)


@inlined
def _half_to_the(exponents: Tile) -> Tile:
    exponents = lesser(exponents, FURTHEST)
    a, b = rounded = subtract(ROUNDER, exponents)
    rest = subtract(subtract(ROUNDER, rounded), exponents)
    series = multiply_add(rest, EXP2_SERIES[0], EXP2_SERIES[1])
    for term in (EXP2_SERIES[2], EXP2_SERIES[3], EXP2_SERIES[4], 1.0):
        series = multiply_add(series, rest, term)
    return _doubled(series[0], a), _doubled(series[1], b)


@inlined
def _doubled(values: Vector, rounded: Vector) -> Vector:
    """So many times, by adding to the exponent's bits."""
    return reinterpret(reinterpret(values) + (reinterpret(rounded) << 23))


@inlined
def _tanh(decay: Vector) -> Vector:
    """Of x, from exp(-2x)."""
    return subtract(1.0, decay) / (decay + 1.0)
