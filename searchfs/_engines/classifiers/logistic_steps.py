"""The line search of Moré and Thuente (1994), with the settings that L-BFGS-B gives it."""

import numpy as np

from searchfs.jit import inlined, kernel

# Plain False and True would be literals to Numba, and have next_step compiled twice.
Flag = bool | np.bool_
# A step's length, with the loss and its slope there.
Point = tuple[float, float, float]
# The best point so far and the interval's other end; whether a minimum lies between them; whether the
# search is still on its way down; the interval's last two widths.
Search = tuple[Point, Point, Flag, Flag, float, float]
DECREASE, FLATNESS, LONGEST = 1e-3, 0.9, 1e10


@inlined
def new_search(start: Point) -> Search:
    return start, start, np.bool_(False), np.bool_(True), LONGEST, 2 * LONGEST


@inlined
def is_acceptable(start: Point, trial: Point) -> bool:
    return trial[1] <= start[1] + trial[0] * DECREASE * start[2] and abs(trial[2]) <= -FLATNESS * start[2]


@kernel
def next_step(start: Point, trial: Point, search: Search) -> tuple[float, Search]:
    """The length to try after ``trial``; NaN if the search has run into rounding."""
    best, other, bracketed, descending, width, earlier_width = search
    stride = trial[0] - best[0]
    low, high = trial[0] + 1.1 * stride if best[0] else 0.0, trial[0] + 4 * stride
    if bracketed:
        low, high = min(best[0], other[0]), max(best[0], other[0])
        if not (low < trial[0] < high and high - low > 0.1 * high):
            return np.nan, search
    is_low_enough = trial[1] <= start[1] + trial[0] * DECREASE * start[2]
    descending = descending and not (is_low_enough and trial[2] >= 0)
    tilt = DECREASE * start[2] if descending and trial[1] <= best[1] and not is_low_enough else 0.0
    old, new = _less_slope(best, tilt), _less_slope(trial, tilt)
    if new[1] > old[1]:
        step = _before_rise(old, new)
        other, bracketed = trial, True
    elif new[2] * old[2] < 0:
        cubic, secant = _cubic(new, old), _secant(new, old)
        step = cubic if abs(cubic - new[0]) > abs(secant - new[0]) else secant
        best, other, bracketed = trial, best, True
    else:
        step = _further_on(old, new, _less_slope(other, tilt), bracketed, low, high)
        best = trial
    if bracketed:
        if abs(other[0] - best[0]) >= 0.66 * earlier_width:
            step = (best[0] + other[0]) / 2
        width, earlier_width = abs(other[0] - best[0]), width
    return step if step < LONGEST else np.nan, (best, other, bracketed, descending, width, earlier_width)


@inlined
def _before_rise(old: Point, new: Point) -> float:
    span = new[0] - old[0]
    cubic, quadratic = _cubic(old, new), old[0] + old[2] / ((old[1] - new[1]) / span + old[2]) / 2 * span
    return cubic if abs(cubic - old[0]) <= abs(quadratic - old[0]) else (cubic + quadratic) / 2


@inlined
def _further_on(old: Point, new: Point, other: Point, bracketed: Flag, low: float, high: float) -> float:
    """The loss still falls at ``new``."""
    limit = high if new[0] > old[0] else low
    if abs(new[2]) >= abs(old[2]):
        return _cubic(new, other) if bracketed else limit
    cubic, secant = _cubic(new, old), _secant(new, old)
    if not (cubic - new[0]) * (new[0] - old[0]) > 0:
        cubic = limit
    cubic_is_nearer = abs(cubic - new[0]) < abs(secant - new[0])
    if not bracketed:
        return max(low, min(high, secant if cubic_is_nearer else cubic))
    step, furthest = cubic if cubic_is_nearer else secant, new[0] + 0.66 * (other[0] - new[0])
    return min(step, furthest) if new[0] > old[0] else max(step, furthest)


@inlined
def _cubic(a: Point, b: Point) -> float:
    """Where the cubic through two points has its minimum; NaN if it has none."""
    bend = 3 * (a[1] - b[1]) / (b[0] - a[0]) + a[2] + b[2]
    root: float = np.copysign(np.sqrt(bend * bend - a[2] * b[2]), b[0] - a[0])
    return a[0] + (root - a[2] + bend) / (2 * root - a[2] + b[2]) * (b[0] - a[0])


@inlined
def _secant(a: Point, b: Point) -> float:
    return a[0] + a[2] / (a[2] - b[2]) * (b[0] - a[0])


@inlined
def _less_slope(point: Point, slope: float) -> Point:
    return point[0], point[1] - point[0] * slope, point[2] - slope
