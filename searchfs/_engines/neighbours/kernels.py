"""Finding the nearest training rows: in float32 where that leaves no doubt, and else in float64."""

import numpy as np

from searchfs._engines.neighbours.exact import Exact, Query, choose_nearest, measure, sorted_members
from searchfs._engines.neighbours.rough import (
    EPS32,
    FAR,
    LANES,
    ROWS,
    TILE,
    Rough,
    accumulate,
    add_norms,
    aligned,
    error_limits,
    gather,
    select,
    tag_mask,
)
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs.jit import kernel

# A subset has no tie so far; has ties for the real model; was searched beforehand; is to be refitted.
SETTLED, TIED, SEARCHED, DECLINED = 0, 1, 2, 3


@kernel
def _plan(
    query: Query, magnitudes: Floats, base: Ints, flips: Ints, offsets: Ints, noises: Floats
) -> tuple[Ints, Ints]:
    """Each subset's flips with the added before the removed, and how many it adds. Fills ``noises``."""
    in_base, base_magnitude = np.empty(len(magnitudes), np.intp), 0.0
    ordered, n_added = np.empty(len(flips), np.intp), np.empty(len(noises), np.intp)
    for column in range(len(magnitudes)):
        in_base[column] = 0
    for column in base:
        in_base[column] = 1
        base_magnitude += magnitudes[column]
    for subset in range(len(noises)):
        front, back, magnitude = offsets[subset], offsets[subset + 1], base_magnitude
        for column in flips[front:back]:
            if in_base[column]:
                back -= 1
                ordered[back] = column
            else:
                ordered[front] = column
                front += 1
                magnitude += magnitudes[column]
        n_added[subset], n_removed = front - offsets[subset], offsets[subset + 1] - back
        size = len(base) + n_added[subset] - n_removed
        noises[subset] = (
            (size + 2) * magnitude * (query.tree_noise if size <= query.widest_tree else query.brute_noise)
        )
    return ordered, n_added


@kernel
def nearest(
    exact: Exact,
    rough: Rough,
    query: Query,
    n_kept: int,
    base: Ints,
    flips: Ints,
    offsets: Ints,
    states: Ints,
    noises: Floats,
    chosen: Array,
    tied: Bools,
) -> None:
    """Fill ``chosen`` (subsets x scored rows x k), but for the rows marked as ``tied`` and declined subsets.

    ``noises`` gets a bound on the error of the real model's distances. ``n_kept`` rows are shortlisted.
    """
    train, test, k, squared = rough.train, rough.test, query.k, query.squared
    scales = rough.scales
    n_train, n_test, n_tiles = len(exact.train), len(exact.test), train.shape[1] // ROWS
    ordered, n_added = _plan(query, exact.magnitudes, base, flips, offsets, noises)
    shared, sums, least = aligned(n_tiles * TILE), aligned(n_tiles * TILE), aligned(n_tiles * LANES)
    best_tiles, shortlist, best = aligned(n_kept * LANES), aligned(n_kept * TILE), aligned(n_kept * LANES)
    tile_tags, best_tags = best_tiles.view(np.int32), best.view(np.int32)
    tile_mask, best_mask = tag_mask(n_tiles), tag_mask(n_kept * ROWS)
    shared_norms, norms, limits = np.empty(LANES), np.empty(LANES), np.empty(LANES)
    rows, distances, room = np.empty(n_train, np.int32), np.empty(n_train), np.empty(len(train), np.intp)
    votes, effort = np.empty((2, query.n_vote_classes), np.intp), np.empty(len(states))
    for subset in range(len(states)):
        effort[subset] = 0.0
    for first in range(0, n_test, LANES):
        n_open = 0
        for state in states:
            n_open += state <= TIED
        if not n_open:
            break
        if len(base) or not first or query.leaves_one_out:
            for at in range(len(shared)):
                shared[at] = 0.0 if at < n_train * LANES else FAR
            for lane in range(LANES):
                shared_norms[lane] = 0.0
                if query.leaves_one_out and first + lane < n_test:
                    shared[(first + lane) * LANES + lane] = FAR
            accumulate(train, test, scales, first, squared, base, len(base), shared, shared, least)
            add_norms(test, first, squared, base, shared_norms, shared_norms)
        for subset in range(len(states)):
            if states[subset] > TIED:
                continue
            start, middle, end = offsets[subset], offsets[subset] + n_added[subset], offsets[subset + 1]
            accumulate(
                train, test, scales, first, squared, ordered[start:end], middle - start, shared, sums, least
            )
            # The nearest rows lie in the tiles with the least minima.
            select(least, tile_mask, best_tiles)
            gather(sums, tile_tags, tile_mask, shortlist)
            select(shortlist, best_mask, best)

            rounding, floor = (len(base) + end - start + 8) * EPS32, 2 * noises[subset] * rough.unit + 1e-30
            for column in ordered[middle:end]:
                floor += rounding * rough.spans[column]
            add_norms(test, first, squared, ordered[start:middle], shared_norms, norms)
            share = rounding + best_mask * EPS32 + query.precision
            error_limits(best[(k - 1) * LANES :], norms, squared, share, floor, limits)

            size = len(base) + (middle - start) - (end - middle)
            has_tree, columns = size <= query.widest_tree, room[:0]
            for lane in range(min(LANES, n_test - first)):
                row, limit, last, count = first + lane, limits[lane], (n_kept - 1) * LANES + lane, 0
                if min(best[last], best_tiles[last] * (1 - (tile_mask + 1) * EPS32)) > limit:
                    while best[count * LANES + lane] <= limit:
                        place = best_tags[count * LANES + lane] & best_mask
                        tile = tile_tags[place // ROWS * LANES + lane] & tile_mask
                        rows[count] = tile * ROWS + place % ROWS
                        count += 1
                elif states[subset] == SETTLED or not has_tree:
                    # The shortlist is too short. Passes over all rows pay only while they are few.
                    for other in range(n_train):
                        rows[count] = other
                        count += sums[other * LANES + lane] <= limit
                    effort[subset] += 0 if query.leaves_one_out else n_train + count * (size + 4)
                is_settled = count == k
                if count > k and effort[subset] < 5e4 + n_train * (40 if has_tree else n_test / 4):
                    if not len(columns):
                        columns = sorted_members(base, flips[start:end], room)
                    measure(exact, row, squared, columns, rows[:count], distances)
                    is_settled = choose_nearest(
                        query, exact.targets, rows[:count], distances, noises[subset], votes
                    )
                if is_settled:
                    for place in range(k):
                        chosen[subset, row, place] = rows[place]
                elif query.leaves_one_out:
                    tied[subset, row] = True
                elif has_tree or query.asks_brute_force:
                    tied[subset, row], states[subset] = True, TIED
                else:
                    states[subset] = DECLINED
                    break
