"""Sequential minimal optimisation on a working set, with the second-order choice of Fan, Chen and Lin (2005).

Classification and regression are one problem: minimise ``c'Kc / 2 - y'c + epsilon * |c|`` over coefs ``c``
that lie within bounds and add up to 0. A row's residual is ``y - Kc``. The objective falls by the residual
plus ``RISE`` for each unit that the row's coef rises, and grows by the residual plus ``FALL`` for each that
it falls. Those two shifts are ``epsilon`` with a sign, or infinite at a bound.
"""

import numpy as np

from searchfs._engines.classifiers.scores_kernels import Index
from searchfs._engines.svm.kernel_sums import BLOCK, LANES, Kernel, add_kernel_sums
from searchfs._engines.vectors import (
    Vector,
    greater,
    least,
    lesser,
    load,
    most,
    multiply_add,
    spread,
    store,
    where,
)
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import inlined

# The rows of a float32 ``state``, and of the float64 ``duals``.
RESIDUAL, RISE, FALL, DIAGONAL = range(4)
COEF, LOWER, UPPER = range(3)
LANE_NUMBERS = np.arange(LANES, dtype=np.int32)
LEAST_CURVATURE = 1e-12
# A share of the residuals' size below which float32 cannot close the gap.
RESOLUTION = 1e-6


@inlined
def optimise(
    kernel: Kernel, size: int, epsilon: float, tol: float, most_steps: int, members: Ints, duals: Floats,
    points: Array, state: Array, cache: Array, slots: Ints, source: Array, factor: Array,
) -> int:  # fmt: skip
    """Change the ``members``' duals until their gap is below ``tol``, and return the number of steps.

    ``points`` and ``state`` hold the members alone. Their kernel rows are put in ``cache`` when first needed.
    """
    n_rows = len(members)
    length = (n_rows + BLOCK - 1) // BLOCK * BLOCK
    for row in range(length):
        cache[row], slots[row] = 0.0, -1
        if row >= n_rows:
            state[RISE, row], state[FALL, row] = -np.inf, np.inf
    factor[0] = 1.0
    of_i = of_j = n_cached = np.intp(0)
    step: float = np.float64(0)
    for n_steps in range(most_steps + 1):
        i, top, bottom = _move(state, n_rows, cache, of_i, of_j, step)
        if is_closed(top, bottom, tol, epsilon) or n_steps == most_steps:
            break
        for turn in range(2):
            j = _partner(state, n_rows, cache, slots[i], i, top) if turn else i
            if slots[j] < 0:
                slots[j], n_cached = n_cached, n_cached + length
                for column in range(size):
                    source[0, column] = points[j // BLOCK, column, j % BLOCK]
                for row in range(0, length, LANES):
                    store(cache, slots[j] + row, spread(np.float32(0)))
                add_kernel_sums(kernel, size, source, factor, np.intp(1), points, n_rows, cache, slots[j])
        of_i, of_j, a, b = slots[i], slots[j], members[i], members[j]
        curvature = max(
            np.float64(cache[of_i + i]) + cache[of_j + j] - 2.0 * cache[of_i + j], LEAST_CURVATURE
        )
        # The slope changes at zero, so a step ends there.
        ceiling = 0.0 if duals[COEF, a] < 0 else duals[UPPER, a]
        floor = 0.0 if duals[COEF, b] > 0 else duals[LOWER, b]
        above, below = ceiling - duals[COEF, a], duals[COEF, b] - floor
        step = min((top - (state[RESIDUAL, j] + state[FALL, j])) / curvature, min(above, below))
        # Rounding must not leave a coef just short of its bound.
        duals[COEF, a] = ceiling if step > above * (1 - 1e-9) else duals[COEF, a] + step
        duals[COEF, b] = floor if step > below * (1 - 1e-9) else duals[COEF, b] - step
        set_shifts(state, i, duals, a, epsilon)
        set_shifts(state, j, duals, b, epsilon)
    return n_steps


@inlined
def is_closed(top: float, bottom: float, tol: float, epsilon: float) -> bool:
    """Whether no pair of rows gains ``tol`` for a unit of step. True after an overflow too."""
    return not top - bottom >= max(tol, RESOLUTION * (abs(top) + epsilon))


@inlined
def set_shifts(state: Array, place: Index, duals: Floats, row: Index, epsilon: float) -> None:
    coef = duals[COEF, row]
    state[RISE, place] = -np.inf if coef >= duals[UPPER, row] else epsilon if coef < 0 else -epsilon
    state[FALL, place] = np.inf if coef <= duals[LOWER, row] else -epsilon if coef > 0 else epsilon


@inlined
def _move(
    state: Array, n_rows: int, cache: Array, of_i: Index, of_j: Index, step: float
) -> tuple[Index, float, float]:
    """Apply a step to the residuals. Returns the best row to rise, its gain, and the least cost of a fall."""
    width, rows = state.shape[1], load(LANE_NUMBERS, 0)
    tops, bottoms, leaders = spread(np.float32(-np.inf)), spread(np.float32(np.inf)), rows
    for at in range(0, n_rows, LANES):
        residuals = multiply_add(load(cache, of_j + at) - load(cache, of_i + at), step, load(state, at))
        store(state, at, residuals)
        gains = residuals + load(state, RISE * width + at)
        leaders, tops = where(gains >= tops, rows, leaders), greater(gains, tops)
        bottoms = lesser(residuals + load(state, FALL * width + at), bottoms)
        rows = rows + LANES
    return _last_best(tops, leaders), most(tops), least(bottoms)


@inlined
def _partner(state: Array, n_rows: int, cache: Array, of_i: Index, i: Index, top: float) -> Index:
    """The row whose fall, with the rise of row ``i``, lowers the objective most."""
    width, rows = state.shape[1], load(LANE_NUMBERS, 0)
    best, leaders, own = spread(np.float32(0)), rows, state[DIAGONAL, i]
    for at in range(0, n_rows, LANES):
        slopes = lesser(load(state, at) + load(state, FALL * width + at) - top, 0.0)
        curvatures = multiply_add(load(cache, of_i + at), -2.0, load(state, DIAGONAL * width + at) + own)
        gains = slopes * slopes / greater(curvatures, LEAST_CURVATURE)
        leaders, best = where(gains > best, rows, leaders), greater(gains, best)
        rows = rows + LANES
    return _last_best(best, leaders)


@inlined
def _last_best(values: Vector, rows: Vector) -> Index:
    return np.intp(most(where(values == most(values), rows, 0)))
