"""Finding a leaf's best split."""

import numpy as np

from searchfs._engines.boosting.state import (
    GAPS_LEFT,
    GAPS_WITH_MOST,
    HESSIANS,
    LANES,
    MIDWAY,
    Record,
    signed,
)
from searchfs._engines.vectors import (
    WIDTH,
    Vector,
    greater,
    high_halves,
    lesser,
    load,
    low_halves,
    mask_bits,
    most,
    multiply_add,
    spread,
    store,
    to_float,
    trailing_zeros,
    where,
)
from searchfs._utils.arrays import Array
from searchfs.jit import inlined

# float32 cannot tell a smaller share of a leaf's hessians from none.
LEAST_SHARE = 2.0**-22


@inlined
def value_and_gain(total: int, leaf: Record, fit: Record, l2: float) -> tuple[float, float]:
    """Of some of a leaf's rows, within its bounds."""
    gradient, hessian = float(total >> 32), (total & HESSIANS) + l2
    pull = min(max(gradient, -fit.l1), fit.l1) - gradient
    value = min(max(pull / max(hessian, 1.0), leaf.lower), leaf.upper)
    return value, value * (pull + fit.curvature * (pull - hessian * value))


@inlined
def _values_and_gains(
    gradients: Vector, hessians: Vector, leaf: Record, fit: Record
) -> tuple[Vector, Vector]:
    pulls = lesser(greater(gradients, -fit.l1), fit.l1) - gradients
    values = lesser(greater(pulls / hessians, leaf.lower), leaf.upper)
    return values, values * multiply_add(pulls - hessians * values, fit.curvature, pulls)


@inlined
def rate_thresholds(
    leaf: Record,
    fit: Record,
    sign: int,
    totals: Array,
    start: int,
    stop: int,
    skipped: int,
    lowest: int,
    highest: int,
    merits: Array,
) -> float:
    """Write each threshold's merit, which rises with its gain from 0, and return the highest.

    The running total's hessians must be from ``lowest`` to ``highest``. Its ``skipped`` part goes right.
    """
    gradient, hessian, l2 = leaf.total >> 32, leaf.total & HESSIANS, fit.l2
    skipped_gradient, skipped_hessian = np.float32(skipped >> 32), skipped & HESSIANS
    to_left, whole = np.float32(l2 - skipped_hessian), spread(np.float32(hessian + 2 * l2))
    # One signed comparison tests both limits.
    shift, limit = np.int32(-(2**31) - lowest), np.int32(highest - lowest + 1 - 2**31)
    best = spread(np.float32(0))
    if fit.l1 == 0 and leaf.lower == -np.inf and leaf.upper == np.inf and not sign:
        mean = np.float32(-gradient / (hessian + 2 * l2))
        for at in range(start, stop, LANES):
            first, second = load(totals, at), load(totals, at + WIDTH)
            hessians, left = (
                low_halves(first, second),
                to_float(high_halves(first, second)) - skipped_gradient,
            )
            weights = to_float(hessians) + to_left
            # The gain but for a constant and a factor, in a form that loses no digits.
            surplus = multiply_add(weights, mean, left)
            merit = where(hessians + shift < limit, surplus * surplus / (weights * (whole - weights)), 0)
            store(merits, at, merit)
            best = greater(merit, best)
    else:
        for at in range(start, stop, LANES):
            first, second = load(totals, at), load(totals, at + WIDTH)
            hessians, left = (
                low_halves(first, second),
                to_float(high_halves(first, second)) - skipped_gradient,
            )
            weights, right = to_float(hessians) + to_left, spread(np.float32(gradient)) - left
            left_values, left_gains = _values_and_gains(left, weights, leaf, fit)
            right_values, right_gains = _values_and_gains(right, whole - weights, leaf, fit)
            is_allowed = (hessians + shift < limit) & ((right_values - left_values) * sign >= 0)
            merit = where(is_allowed, left_gains + right_gains - leaf.own_gain, 0)
            store(merits, at, merit)
            best = greater(merit, best)
    return most(best)  # type: ignore[no-any-return]


@inlined
def take_threshold(
    leaf: Record,
    ties: int,
    column: Record,
    totals: Array,
    span: Array,
    start: int,
    skipped: int,
    merits: Array,
    merit: float,
) -> None:
    """Note in the leaf the first threshold with this merit, or another that parts its rows alike."""
    first, stop = start, span[1]
    for at in range(start, stop, LANES):
        found = np.int64(mask_bits(load(merits, at) == merit))
        if found:
            # From the order of halves to that of bins.
            first = at + signed(
                trailing_zeros(found & 0xC3C3 | (found & 0x0C0C) << 2 | (found & 0x3030) >> 2)
            )
            break
    leaf.left = totals[first] - skipped
    if column.has_gaps and span[0] == column.start and totals[span[0]]:
        leaf.gaps_left = takes_last = not skipped
    else:
        leaf.gaps_left = takes_last = ties == GAPS_LEFT
        if ties == GAPS_WITH_MOST and not column.learns_gaps:
            leaf.gaps_left = 2 * (leaf.left & HESSIANS) > leaf.total & HESSIANS
    leaf.gaps_left |= not column.has_gaps
    last = first
    if takes_last or ties == MIDWAY:
        while last + 1 < stop and totals[last + 1] == totals[first]:
            last += 1
    leaf.threshold = (last if takes_last else (first + last) // 2) - column.start


@inlined
def split_gain(leaf: Record, fit: Record, left: int, l2: float) -> float:
    sides = value_and_gain(left, leaf, fit, l2)[1] + value_and_gain(leaf.total - left, leaf, fit, l2)[1]
    return sides - leaf.own_gain  # type: ignore[no-any-return]


@inlined
def _own(totals: Array, level: int) -> int:
    return totals[level] - (totals[level - 1] if level else 0)  # type: ignore[no-any-return]


@inlined
def try_levels(
    leaf: Record,
    fit: Record,
    rules: Record,
    n_bins: int,
    least: int,
    totals: Array,
    counts: Array,
    keys: Array,
    levels: Array,
    sides: Array,
) -> bool:
    """Note in the leaf and in ``sides`` a category's best split, if it beats the leaf's ``gain``."""
    hessian = leaf.total & HESSIANS
    rows_per_unit = leaf.n_rows / hessian
    one_hot = n_bins - 1 <= rules.max_one_hot
    smoothing, n_levels = rules.level_smoothing / fit.hessian_unit, 0
    for level in range(0 if rules.gap_is_level else 1, n_bins):
        own = _own(totals, level)
        if one_hot or (own & HESSIANS) * rows_per_unit >= rules.min_level:
            keys[level] = key = np.float32((own >> 32) / max((own & HESSIANS) + smoothing, 1.0))
            at = n_levels
            while at and keys[levels[at - 1]] > key:
                levels[at] = levels[at - 1]
                at -= 1
            levels[at] = level
            n_levels += 1
    l2 = fit.l2 + (0.0 if one_hot else rules.level_l2 / fit.hessian_unit)
    n_chosen = min(rules.max_chosen, (n_levels + 1) // 2 if rules.chooses_half else n_levels - 1)
    min_group = 0.0 if one_hot else rules.min_group - 0.5
    first = last = -1
    for backwards in range(1 if one_hot else 2):
        left = n_left = grouped = 0
        for step in range(n_levels if one_hot else n_chosen):
            at = n_levels - 1 - step if backwards else step
            left = _own(totals, levels[at]) + (0 if one_hot else left)
            n_left = _own(counts, levels[at]) + (0 if one_hot else n_left)
            on_left = left & HESSIANS
            if (
                min(on_left, hessian - on_left) < least
                or min(on_left - grouped, hessian - on_left) * rows_per_unit < min_group
                or (rules.counts_rows and min(n_left, leaf.n_rows - n_left) < rules.min_leaf)
            ):
                continue
            grouped = 0 if one_hot else on_left
            gain = split_gain(leaf, fit, left, l2)
            if gain > leaf.gain:
                leaf.gain, leaf.left, leaf.l2 = gain, left, l2
                first, last = at if one_hot or backwards else 0, n_levels - 1 if backwards else at
    if first < 0:
        return False
    for level in range(n_bins):
        sides[level] = 0
    for at in range(first, last + 1):
        sides[levels[at]] = 1
    return True
