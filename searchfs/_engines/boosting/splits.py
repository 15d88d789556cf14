"""Finding a leaf's best split."""

import numpy as np

from searchfs._engines.boosting.lanes import high_halves, low_halves, mask_bits, to_float, trailing_zeros
from searchfs._engines.boosting.state import GAPS_LEFT, GAPS_WITH_MOST, LANES, MIDWAY, Record
from searchfs._engines.vectors import (
    WIDTH,
    Vector,
    greater,
    lesser,
    load,
    most,
    multiply_add,
    spread,
    store,
    where,
)
from searchfs._utils.arrays import Array
from searchfs.jit import inlined

HESSIANS = 2**32 - 1
NO_SPLIT = -np.inf


@inlined
def value_and_gain(total: int, l1: float, l2: float, lower: float, upper: float) -> tuple[float, float]:
    gradient, hessian = float(total >> 32), (total & HESSIANS) + l2
    pull = min(max(gradient, -l1), l1) - gradient
    value = min(max(pull / max(hessian, 1.0), lower), upper)
    return value, value * (2 * pull - hessian * value)


@inlined
def _values_and_gains(
    gradients: Vector, hessians: Vector, l1: float, lower: float, upper: float
) -> tuple[Vector, Vector]:
    pulls = lesser(greater(gradients, -l1), l1) - gradients
    values = lesser(greater(pulls / hessians, lower), upper)
    return values, values * (pulls + pulls - hessians * values)


@inlined
def rate_thresholds(
    leaf: Record,
    fit: Record,
    sign: int,
    least: int,
    min_counted: int,
    totals: Array,
    counts: Array,
    start: int,
    stop: int,
    skips_first: bool,
    merits: Array,
) -> float:
    """Write each threshold's merit, which rises with its gain, and return the highest.

    A side needs ``least`` hessians and ``min_counted`` rows. With ``skips_first`` the first bin goes right.
    """
    skipped = totals[start] if skips_first else 0
    n_skipped = counts[start] if skips_first else 0
    gradient, hessian, n_rows = leaf.total >> 32, leaf.total & HESSIANS, leaf.n_rows
    l1, l2, lower, upper = fit.l1, fit.l2, leaf.lower, leaf.upper
    is_plain = l1 == 0 and lower == -np.inf and upper == np.inf
    mean = gradient / (hessian + 2 * l2)
    best = spread(np.float32(NO_SPLIT))
    for at in range(start, stop, LANES):
        first, second = load(totals, at) - skipped, load(totals, at + WIDTH) - skipped
        left_hessians, left = low_halves(first, second), high_halves(first, second)
        right_hessians = spread(np.int32(hessian)) - left_hessians
        left_weights, right_weights = to_float(left_hessians) + l2, to_float(right_hessians) + l2
        if is_plain:
            # The gain but for a constant and a factor, in a form that loses no digits.
            surplus = multiply_add(left_weights, -mean, to_float(left))
            merit = surplus * surplus / (left_weights * right_weights)
            if sign:
                merit = where(surplus * sign >= 0, merit, NO_SPLIT)
        else:
            right = to_float(spread(np.int32(gradient)) - left)
            left_values, left_gains = _values_and_gains(to_float(left), left_weights, l1, lower, upper)
            right_values, right_gains = _values_and_gains(right, right_weights, l1, lower, upper)
            merit = where((right_values - left_values) * sign >= 0, left_gains + right_gains, NO_SPLIT)
        if min_counted:
            n_left = low_halves(load(counts, at), load(counts, at + WIDTH)) - n_skipped
            merit = where(lesser(n_left, spread(np.int32(n_rows)) - n_left) < min_counted, NO_SPLIT, merit)
        merit = where(lesser(left_hessians, right_hessians) < least, NO_SPLIT, merit)
        store(merits, at, merit)
        best = greater(merit, best)
    return most(best)  # type: ignore[no-any-return]


@inlined
def take_threshold(
    leaf: Record,
    ties: int,
    column: Record,
    totals: Array,
    start: int,
    stop: int,
    skips_first: bool,
    merits: Array,
    merit: float,
) -> None:
    """Note in the leaf the first threshold with this merit, or another that parts its rows alike."""
    first = start
    for at in range(start, stop, LANES):
        found = mask_bits(load(merits, at) == merit)
        if found:
            first = at + np.intp(trailing_zeros(found))
            break
    leaf.left = totals[first] - (totals[start] if skips_first else 0)
    if column.has_gaps and start == column.start and totals[start]:
        leaf.gaps_left = takes_last = not skips_first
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
def split_gain(leaf: Record, left: int, l1: float, l2: float) -> float:
    """Before that of the leaf itself is taken off."""
    return (
        value_and_gain(left, l1, l2, leaf.lower, leaf.upper)[1]
        + value_and_gain(leaf.total - left, l1, l2, leaf.lower, leaf.upper)[1]
    )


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
            gain = split_gain(leaf, left, fit.l1, l2)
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
