"""One kernel machine, fitted a working set at a time, so that only that set's kernel matrix is stored."""

import math
from typing import NamedTuple

import numpy as np

from searchfs._engines.classifiers.scores_kernels import Index
from searchfs._engines.svm.kernel_sums import BLOCK, LINEAR, Kernel, add_kernel_sums, own_kernel
from searchfs._engines.svm.smo import (
    COEF,
    DIAGONAL,
    FALL,
    RESIDUAL,
    RISE,
    is_closed,
    optimise,
    set_shifts,
)
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import bare_kernel, inlined

# A working set has the two worst rows of each group of rows, and all that fit of those between their bounds.
# A slow fit, which takes many steps among few rows, has fewer groups.
N_GROUPS, N_GROUPS_IF_SLOW = 128, 16
# A set is left when its gap is this share of the whole problem's.
GAP_SHARE = 0.3
# For each row: the steps after which a set is left and the fit counts as slow, and after which it ends.
STEPS_IN_A_SET, MOST_STEPS = 4, 10_000
FLOAT32_ERROR = 1e-7


class Workspace(NamedTuple):
    """Room for one fit: for all its rows, then for a working set."""

    duals: Floats
    points: Array
    state: Array
    sources: Array
    factors: Array
    members: Ints
    before: Floats
    set_points: Array
    set_state: Array
    cache: Array
    slots: Ints


@bare_kernel
def fit(
    kernel: Kernel, size: int, n_rows: int, epsilon: float, tol: float, most_error: float,
    at_once: bool, work: Workspace, scored: Array, n_scored: int, sums: Array,
) -> float:  # fmt: skip
    """Find the coefs of the points in ``work``, add their kernel ``sums`` at the ``scored`` points, and
    return the intercept. That is NaN if the fit is too slow, or if rounding may move the outputs by
    ``most_error``. With ``at_once``, the first working set has all rows.
    """
    duals, points, state, sources, factors, members, before, set_points, set_state, cache, slots = work
    mean_diagonal = 0.0
    for row in range(n_rows):
        squared_norm = 0.0
        for column in range(size):
            squared_norm += points[row // BLOCK, column, row % BLOCK] ** 2
        state[DIAGONAL, row] = own_kernel(kernel, squared_norm)
        mean_diagonal += abs(state[DIAGONAL, row]) / n_rows
        set_shifts(state, row, duals, row, epsilon)
    n_steps, energy, n_groups = 0, 0.0, n_rows if at_once else N_GROUPS
    while n_steps < MOST_STEPS * n_rows and FLOAT32_ERROR * math.sqrt(energy * mean_diagonal) < most_error:
        n_members, top, bottom = _choose(state, n_rows, n_groups, members)
        if is_closed(top, bottom, tol, epsilon):
            n_sources: Index = np.intp(0)
            for row in range(n_rows):
                n_sources = _add_source(kernel, size, work, row, duals[COEF, row], n_sources)
            add_kernel_sums(kernel, size, sources, factors, n_sources, scored, n_scored, sums, np.intp(0))
            return (top + bottom) / 2
        for place in range(n_members):
            row = members[place]
            before[place] = duals[COEF, row]
            for part in range(len(state)):
                set_state[part, place] = state[part, row]
            for column in range(size):
                set_points[place // BLOCK, column, place % BLOCK] = points[row // BLOCK, column, row % BLOCK]
        set_tol = tol if at_once else max(tol / 2, GAP_SHARE * (top - bottom))
        taken = optimise(
            kernel, size, epsilon, set_tol, STEPS_IN_A_SET * n_rows, members[:n_members], duals,
            set_points, set_state, cache, slots, sources, factors,
        )  # fmt: skip
        n_changed: Index = np.intp(0)
        for place in range(n_members):
            row = members[place]
            state[RISE, row], state[FALL, row] = set_state[RISE, place], set_state[FALL, place]
            energy += (duals[COEF, row] - before[place]) ** 2 * abs(state[DIAGONAL, row])
            if at_once:
                state[RESIDUAL, row] = set_state[RESIDUAL, place]
            else:
                n_changed = _add_source(kernel, size, work, row, before[place] - duals[COEF, row], n_changed)
        n_steps, at_once = n_steps + taken + 1, False
        n_groups = N_GROUPS_IF_SLOW if taken == STEPS_IN_A_SET * n_rows else N_GROUPS
        add_kernel_sums(
            kernel, size, sources, factors, n_changed, points, n_rows, state[RESIDUAL], np.intp(0)
        )
    return np.nan


@inlined
def _add_source(
    kernel: Kernel, size: int, work: Workspace, row: int, factor: float, n_sources: Index
) -> Index:
    """Returns how many there now are. For the linear kernel they add up to one."""
    if factor == 0:
        return n_sources
    sources, block, lane = work.sources, row // BLOCK, row % BLOCK
    if kernel[0] == LINEAR:
        for column in range(size):
            earlier = sources[0, column] if n_sources else 0.0
            sources[0, column] = earlier + factor * work.points[block, column, lane]
        work.factors[0] = 1.0
        return 1
    for column in range(size):
        sources[n_sources, column] = work.points[block, column, lane]
    work.factors[n_sources] = factor
    return n_sources + 1


@inlined
def _choose(state: Array, n_rows: int, n_groups: int, members: Ints) -> tuple[int, float, float]:
    """Write a working set. Returns its size, and the two ends of the whole problem's gap."""
    length = (n_rows + n_groups - 1) // n_groups
    n_members, spare, top, bottom = 0, len(members) - 2 * N_GROUPS, -np.inf, np.inf
    for start in range(0, n_rows, length):
        end, gain, cost, i, j = min(start + length, n_rows), -np.inf, np.inf, start, start
        for row in range(start, end):
            rise, fall = state[RESIDUAL, row] + state[RISE, row], state[RESIDUAL, row] + state[FALL, row]
            i, j = row if rise > gain else i, row if fall < cost else j
            gain, cost = max(gain, rise), min(cost, fall)
        top, bottom = max(top, gain), min(bottom, cost)
        for row in range(start, end):
            is_free = spare > 0 and state[RISE, row] == state[FALL, row]
            if (row == i) | (row == j) | is_free:
                members[n_members] = row
                n_members, spare = n_members + 1, spare - is_free
    return n_members, top, bottom
