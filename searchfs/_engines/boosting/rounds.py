"""The kernel that Python calls: laying out a subset's rows, and boosting."""

import math

import numpy as np

from searchfs._engines.boosting.growth import grow, scramble
from searchfs._engines.boosting.leaves import fit_residuals, huber_threshold, take_newton_steps
from searchfs._engines.boosting.losses import fill_gradients, fill_shares, pack, stopping_loss, unit_for
from searchfs._engines.boosting.state import (
    FROM_SUMS,
    HUBER_STEP,
    LANES,
    MOST_BINS,
    NEWTON_STEP,
    NONE_BETTER,
    RESTORE_BEST,
    SOFTMAX,
    Record,
    Rows,
    Sample,
    Tree,
    signed,
)
from searchfs._utils.arrays import Array, Ints
from searchfs.jit import bare_kernel, inlined

GOING, ENDED, OVERFLOWED = range(3)


@inlined
def _sort(codes: Array, given: Array, ordered: Array, starts: Array) -> None:
    """By one column, keeping the order of ties."""
    for code in range(MOST_BINS):
        starts[code] = 0
    for row in given:
        starts[codes[row]] += 1
    start = 0
    for code in range(MOST_BINS):
        start, starts[code] = start + starts[code], start
    for row in given:
        ordered[np.uint64(starts[codes[row]])] = row
        starts[codes[row]] += 1


@inlined
def _lay_out(sample: Sample, subset: Ints, rows: Rows, tree: Tree, fit: Record) -> None:
    """Rows with equal bins get equal scores, so one with their weight and mean target can stand for them."""
    n_train, n_all, merges, start = sample.n_train, len(rows.places), fit.merges, 0
    for at in range(len(subset)):
        tree.columns[at] = sample.columns[subset[at]]
        tree.columns[at].start = start
        start += (tree.columns[at].n_bins + LANES - 1) // LANES * LANES
        tree.importances[at, 0] = tree.importances[at, 1] = 0.0
    order, spare = tree.leaf_of, tree.listed[1]
    for row in range(n_all):
        order[row] = row
    for at in range(len(subset) if merges else 0):
        for part in range(2):
            first, stop = (n_train, n_all) if part else (0, n_train)
            _sort(sample.codes[subset[at]], order[first:stop], spare[first:stop], tree.starts)
        order, spare = spare, order
    place = -1
    for at in range(n_all):
        row = order[at]
        is_new = not merges or at == 0 or at == n_train
        for column in subset:
            if is_new:
                break
            is_new = sample.codes[column, row] != sample.codes[column, order[at - 1]]
        place += is_new
        rows.places[row], spare[place] = place, row
        if at < n_train:
            fit.n_train = place + 1
    fit.n_columns, fit.n_rows, fit.best_round = len(subset), place + 1, 0
    for at in range(len(subset)):
        given, codes = sample.codes[subset[at]], tree.codes[at]
        for place in range(fit.n_rows):
            codes[place] = given[spare[place]]
    weights = rows.weights
    for place in range(len(weights)):
        weights[place] = tree.counts[place] = tree.leaf_of[place] = 0
    for output in range(len(sample.start)):
        targets, scores = rows.targets[output], rows.scores[output]
        for place in range(len(weights)):
            targets[place], scores[place] = 0, sample.start[output]
    # In float64, since one row may stand for millions.
    totals = tree.sums.view(np.float64)
    for output in range(-1, len(sample.start)):
        for place in range(fit.n_train):
            totals[place] = 0.0
        for row in range(n_train):
            target = np.float64(sample.targets[output, row]) if output >= 0 else 1.0
            totals[rows.places[row]] += sample.weights[row] * target
        for place in range(fit.n_train):
            if output < 0:
                weights[place] = totals[place]
            elif weights[place]:
                rows.targets[output, place] = totals[place] / weights[place]
    for row in range(n_train):
        tree.counts[rows.places[row]] += 1


@inlined
def _draw_bag(key: int, share: float, given: Array, weights: Array, counts: Array) -> int:
    """Rows are not merged, so every subset gets the same bags."""
    n_drawn, limit = 0, np.uint64(share * 2.0**63)
    for row in range(len(given)):
        is_in = scramble(key, row) >> np.uint64(1) < limit
        weights[row], counts[row] = given[row] * np.float32(is_in), is_in
        n_drawn += signed(is_in)
    return n_drawn


@inlined
def _should_stop(rules: Record, fit: Record, history: Array, n_done: int) -> bool:
    patience, loss = rules.patience, history[n_done]
    if rules.stop_rule == RESTORE_BEST:
        if n_done <= 1 or loss < history[fit.best_round] - rules.tolerance:
            fit.best_round = n_done
        return n_done - fit.best_round >= patience  # type: ignore[no-any-return]
    if n_done < patience + (rules.stop_rule != NONE_BETTER):
        return False
    for age in range(patience):
        if rules.stop_rule == NONE_BETTER:
            later, earlier = history[n_done - age], history[n_done - patience]
        else:
            later, earlier = loss, history[n_done - 1 - age]
        if later < earlier - rules.tolerance:
            return False
    return True


@bare_kernel
def boost(
    sample: Sample, subset: Ints, rules: Record, rows: Rows, tree: Tree, fit: Record, first: int, stop: int,
    levels: Array | None, rare: bool | None,
) -> int:  # fmt: skip
    """Do the rounds from ``first`` up to ``stop``. The one after the last only ends the fit.

    Numba leaves out the branches that a None rules out. So ``levels``, room to sort a category in, is None
    without categories, and ``rare`` is None without early stopping or leaves that are fitted to residuals.
    """
    if not first:
        _lay_out(sample, subset, rows, tree, fit)
    n_train, n_in_bag, weights = fit.n_train, sample.n_train, rows.weights
    gradients, hessians, leaf_of = rows.gradients, rows.hessians, tree.leaf_of
    for n_done in range(first, stop):
        if rare is not None and rules.patience:
            rows.history[n_done] = stopping_loss(
                rules, fit, sample.n_train, rows.places, rows.scores, sample.targets, sample.weights
            )
            stops = _should_stop(rules, fit, rows.history, n_done)
            for output in range(len(rows.scores) if fit.best_round == n_done else 0):
                for row in range(n_train, fit.n_rows):
                    rows.best_scores[output, row] = rows.scores[output, row]
            if stops:
                return ENDED
        if n_done == rules.n_rounds:
            return ENDED
        if rare is not None and rules.leaf_rule == HUBER_STEP:
            fit.huber_threshold = huber_threshold(
                rules.shape, rows.scores[0], rows.targets[0], sample.weights, gradients[:n_train], hessians
            )
        if rules.row_share < 1:
            key = scramble(rules.seed, -2 - n_done // rules.rounds_per_bag)
            n_in_bag = _draw_bag(key, rules.row_share, sample.weights[:n_train], weights, tree.counts)
        if rules.loss == SOFTMAX:
            fill_shares(rows.scores, n_train, rows.shares)
        for output in range(len(rows.scores)):
            scores, targets = rows.scores[output], rows.targets[output]
            given = rows.shares[output] if rules.loss == SOFTMAX else scores
            sizes = fill_gradients(rules, fit, given, targets, weights, gradients, hessians)
            if not math.isfinite(sizes[0] + sizes[1]):
                return OVERFLOWED
            gradient_unit, hessian_unit = unit_for(sizes[0]), unit_for(sizes[1])
            divisors = weights if rules.splits_by_weight else hessians
            total = pack(n_train, gradients, gradient_unit, divisors, hessian_unit, tree.sums)
            fit.key = scramble(rules.seed, n_done * len(rows.scores) + output)
            fit.hessian_unit, fit.value_unit = hessian_unit, gradient_unit / hessian_unit
            fit.gain_unit = gradient_unit * fit.value_unit
            fit.l1, fit.l2 = rules.l1 / gradient_unit, rules.l2 / hessian_unit
            fit.min_hessian, fit.min_gain = rules.min_hessian / hessian_unit, rules.min_gain / fit.gain_unit
            fit.max_step, fit.curvature = rules.max_step / fit.value_unit, not rules.linear_gain
            leaves = tree.leaves[: grow(tree, fit, rules, total, n_in_bag, levels)]
            if rules.leaf_rule == NEWTON_STEP:
                take_newton_steps(leaves, leaf_of[:n_train], hessians, hessian_unit)
            elif rare is not None and rules.leaf_rule != FROM_SUMS:
                fit_residuals(rules, fit, leaves, leaf_of, scores, targets, weights, gradients, hessians)
            steps = gradients
            for number in range(len(leaves)):
                steps[number] = leaves[number].value * fit.value_unit * rules.rate
            for row in range(fit.n_rows):
                scores[row] += steps[leaf_of[row]]
            for row in range(fit.n_rows):
                leaf_of[row] = 0
    return GOING
