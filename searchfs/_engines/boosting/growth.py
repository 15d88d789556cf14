"""Growing one tree. Scored rows go down it with the training rows, so it is never stored."""

import math

import numpy as np

from searchfs._engines.boosting.histograms import (
    add_rows,
    all_rows,
    blocks_between,
    first_reaching,
    list_rows,
    part_rows,
    total_up,
)
from searchfs._engines.boosting.splits import (
    LEAST_SHARE,
    rate_thresholds,
    split_gain,
    take_threshold,
    try_levels,
    value_and_gain,
)
from searchfs._engines.boosting.state import (
    ANY_ORDER,
    BEST_FIRST,
    GAPS_WITH_MOST,
    HESSIANS,
    LANES,
    Record,
    Tree,
    signed,
)
from searchfs._utils.arrays import Array
from searchfs.jit import inlined


@inlined
def scramble(key: int, number: int) -> int:
    """A random word that depends only on these two."""
    word = (np.uint64(key) + np.uint64(number) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))  # type: ignore[return-value]


@inlined
def _draw(columns: Array, n_given: int, count: int, key: int) -> None:
    """Move ``count`` of the first ``n_given`` to the front."""
    if count < n_given:
        for at in range(count):
            other = at + signed(scramble(key, at) % np.uint64(n_given - at))
            columns[at], columns[other] = columns[other], columns[at]


@inlined
def _may_split(leaf: Record, rules: Record) -> bool:
    return leaf.depth < rules.max_depth and leaf.n_rows >= rules.min_split  # type: ignore[no-any-return]


@inlined
def _find_split(tree: Tree, leaf: Record, fit: Record, rules: Record, levels: Array | None) -> bool:
    """Whether the leaf has a split that is worth making."""
    hessian = leaf.total & HESSIANS
    least = max(fit.min_hessian, LEAST_SHARE * hessian, 1.0)
    if not rules.counts_rows:
        least = max(least, (rules.min_leaf - 0.5) * hessian / leaf.n_rows)
    if 2 * least > hessian:
        return False
    least = math.ceil(least)
    totals, counts = tree.histograms[leaf.slot, 0], tree.histograms[leaf.slot, -1]
    spans, drawn, merits = tree.spans[leaf.slot], tree.drawn[1], tree.merits
    for at in range(fit.per_tree):
        drawn[at] = tree.drawn[0, at]
    if fit.per_node < fit.per_tree:
        _draw(drawn, fit.per_tree, fit.per_level, scramble(fit.key, -2 - leaf.depth))
        _draw(drawn, fit.per_level, fit.per_node, scramble(fit.key, fit.n_columns + leaf.node))
    leaf.own_gain = value_and_gain(leaf.total, leaf, fit, fit.l2)[1]
    # Rounding must not pass for a gain.
    leaf.gain, leaf.column = max(fit.min_gain, 1e-12 * leaf.own_gain), -1
    best, best_place = 0.0, -1
    best_start = best_skipped = signed(0)
    for at in range(fit.per_node):
        place = drawn[at]
        column, start, stop = tree.columns[place], spans[place, 0], spans[place, 1]
        if levels is not None and column.is_category:
            sides, keys = tree.sides[leaf.slot], merits[0, start:]
            if try_levels(
                leaf, fit, rules, column.n_bins, least, totals[start:], counts[start:], keys, levels, sides
            ):
                leaf.column = place
                if rules.ties == GAPS_WITH_MOST and not column.learns_gaps:
                    sides[0] = 2 * (leaf.left & HESSIANS) > hessian
            continue
        gaps = totals[start] if column.has_gaps and start == column.start else 0
        for skips in range(2 if gaps else 1):
            skipped = gaps * skips
            lowest, highest = (skipped & HESSIANS) + least, (skipped & HESSIANS) + hessian - least
            if rules.counts_rows:
                n_skipped = counts[start] * skips
                first = first_reaching(counts, start, stop, n_skipped + rules.min_leaf)
                last = first_reaching(counts, start, stop, n_skipped + leaf.n_rows - rules.min_leaf + 1)
                last -= counts[last] > n_skipped + leaf.n_rows - rules.min_leaf
                if last < first or counts[first] < n_skipped + rules.min_leaf:
                    continue
                lowest, highest = max(lowest, totals[first] & HESSIANS), min(highest, totals[last] & HESSIANS)
            if lowest <= highest:
                first, last = blocks_between(totals, start, stop, lowest, highest)
                merit = rate_thresholds(
                    leaf, fit, column.sign, totals, first, last, skipped, lowest, highest, merits[skips]
                )
                if merit > best:
                    best, best_place, best_start, best_skipped = merit, place, first, skipped
    if best_place >= 0:
        left_by_levels, column, own = leaf.left, tree.columns[best_place], merits[signed(best_skipped != 0)]
        take_threshold(
            leaf, rules.ties, column, totals, spans[best_place], best_start, best_skipped, own, best
        )
        gain = split_gain(leaf, fit, leaf.left, fit.l2)
        if gain > leaf.gain:
            leaf.gain, leaf.column, leaf.l2 = gain, best_place, fit.l2
        else:
            leaf.left = left_by_levels
    return leaf.column >= 0  # type: ignore[no-any-return]


@inlined
def _fill_histograms(tree: Tree, fit: Record, rows: Array, parent: int, small: int, large: int) -> None:
    """From the small side's training rows. The parent's slot is one of the other two."""
    histograms, spans, drawn = tree.histograms, tree.spans, tree.drawn[0, : fit.per_tree]
    n_planes = histograms.shape[1]
    for plane in range(n_planes):
        add_rows(rows, tree.counts if plane else tree.sums, tree.codes, tree.columns, drawn, tree.bins)
        of_parent, of_small = histograms[parent, plane], histograms[small, plane]
        of_large = histograms[large, plane]
        for place in drawn:
            start, stop = spans[parent, place, 0], spans[parent, place, 1]
            total_up(tree.bins, start, stop, of_parent, of_small, of_large)
            if plane == n_planes - 1:
                for_small = for_large = start, stop
                if not tree.columns[place].is_category:
                    for_small = blocks_between(
                        of_small, start, stop, signed(1), (of_small[stop - 1] & HESSIANS) - 1
                    )
                    for_large = blocks_between(
                        of_large, start, stop, signed(1), (of_large[stop - 1] & HESSIANS) - 1
                    )
                spans[small, place, 0], spans[small, place, 1] = for_small
                spans[large, place, 0], spans[large, place, 1] = for_large


@inlined
def _split(tree: Tree, fit: Record, large: Record, number: int, free_slot: int) -> int:
    """The side with fewer rows becomes leaf ``number``. Lists its rows, and counts the training ones."""
    small, slot, column = tree.leaves[number], large.slot, tree.columns[large.column]
    tree.importances[large.column, 0] += 1
    tree.importances[large.column, 1] += large.gain * fit.gain_unit
    n_left, n_right, left_is_small = part_rows(
        large,
        column.is_category,
        tree.codes[large.column],
        tree.sides[slot],
        tree.words[slot],
        tree.words[free_slot],
    )
    small.depth = large.depth = large.depth + 1
    small.lower, small.upper = large.lower, large.upper
    left, right = (small, large) if left_is_small else (large, small)
    left.node, right.node = 2 * large.node, 2 * large.node + 1
    left.total, right.total = large.left, large.total - large.left
    left.slot, left.n_words, right.slot, right.n_words = slot, n_left, free_slot, n_right
    left.value = value_and_gain(left.total, large, fit, large.l2)[0]
    right.value = value_and_gain(right.total, large, fit, large.l2)[0]
    if column.sign > 0:
        left.upper = right.lower = (left.value + right.value) / 2
    elif column.sign < 0:
        left.lower = right.upper = (left.value + right.value) / 2
    listed, leaf_of, counts = tree.listed[1], tree.leaf_of, tree.counts
    n_rows, n_listed, n_train = 0, 0, fit.n_train
    for row in listed[: list_rows(tree.words[small.slot], small.n_words, listed)]:
        leaf_of[row] = number
        n_rows += counts[row]
        n_listed += row < n_train
    small.n_rows, large.n_rows = n_rows, large.n_rows - n_rows
    return n_listed


@inlined
def _take_next(leaves: Array, waiting: Array, n_waiting: int, order: int) -> int:
    chosen, best = n_waiting - 1, -np.inf
    if order != ANY_ORDER:
        for at in range(n_waiting):
            leaf = leaves[np.uint64(waiting[at])]
            priority = leaf.gain if order == BEST_FIRST else -leaf.node
            chosen, best = at if priority > best else chosen, max(priority, best)
    number, waiting[chosen] = waiting[chosen], waiting[n_waiting - 1]
    return number  # type: ignore[no-any-return]


@inlined
def grow(tree: Tree, fit: Record, rules: Record, total: int, n_in_bag: int, levels: Array | None) -> int:
    """Write ``leaf_of``, which starts as zeros, and the leaves' values. Returns the number of leaves."""
    leaves, waiting, free = tree.leaves, tree.queue[0], tree.queue[1]
    for place in range(fit.n_columns):
        tree.drawn[0, place], start = place, tree.columns[place].start
        tree.spans[0, place, 0] = start
        tree.spans[0, place, 1] = start + (tree.columns[place].n_bins + LANES - 1) // LANES * LANES
    _draw(tree.drawn[0], fit.n_columns, fit.per_tree, fit.key)
    n_free = len(free) - 2
    for at in range(n_free):
        free[at] = len(free) - 1 - at
    # Numba would compile each function once more for a literal 0.
    small = parent_slot = n_waiting = signed(0)
    # The root is the small side of a split whose large side, past the last leaf, is empty.
    large, n_leaves, rows = len(leaves) - 1, small + 1, tree.listed[0, : fit.n_train]
    root = leaves[small]
    root.node, root.slot, root.depth, root.total, root.n_rows = 1, 0, 0, total, n_in_bag
    root.n_words, root.lower, root.upper = all_rows(fit.n_rows, tree.words[0]), -fit.max_step, fit.max_step
    root.value = value_and_gain(total, root, fit, fit.l2)[0]
    leaves[large].slot = 1
    while n_leaves < len(leaves) - 1:
        if _may_split(leaves[small], rules) or _may_split(leaves[large], rules):
            _fill_histograms(tree, fit, rows, parent_slot, leaves[small].slot, leaves[large].slot)
        for side in range(2):
            number = small if side else large
            leaf = leaves[number]
            if _may_split(leaf, rules) and _find_split(tree, leaf, fit, rules, levels):
                waiting[n_waiting] = number
                n_waiting += 1
            else:
                free[n_free] = leaf.slot
                n_free += 1
        if not n_waiting:
            break
        small, large = n_leaves, _take_next(leaves, waiting, n_waiting, rules.order)
        n_leaves, n_waiting, n_free = n_leaves + 1, n_waiting - 1, n_free - 1
        parent_slot = leaves[large].slot
        rows = tree.listed[1][: _split(tree, fit, leaves[large], small, free[n_free])]
    return n_leaves  # type: ignore[no-any-return]
