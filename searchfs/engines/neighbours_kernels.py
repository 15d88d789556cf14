"""Finding the nearest training rows: in float32 where that leaves no doubt, and else in float64.

Distances are sums over columns: squared Euclidean, or Manhattan.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from searchfs.arrays import Array, Bools, Floats, Ints
from searchfs.engines import neighbours_tiles as tiles
from searchfs.engines.neighbours_tiles import LANES, ROWS
from searchfs.jit import kernel

TILE = ROWS * LANES
EPS32, EPS64 = 2.0**-23, 2.0**-52
FAR = 1e38


class Tables(NamedTuple):
    """Columns x rows. The rough tables are centred, multiplied by ``scale``, padded, and in float32."""

    train: Floats
    test: Floats
    rough_train: Array
    rough_test: Array
    scale: float
    spans: Floats  # The most that each column adds to a rough distance.
    lone_shift: int  # From a column to the values that it has when it is the only one.
    targets: Floats
    n_classes: int


class Rule(NamedTuple):
    k: int
    squared: bool
    by_majority: bool  # Only the class that most neighbours have matters.
    precision: float  # Of the real model's distances, as a share of them.


@kernel
def n_slots(k: int) -> int:
    """How many rows are shortlisted: enough to see past the k-th."""
    return (k + 1 + ROWS) // ROWS * ROWS


@kernel
def _accumulate(
    train: Array,
    test: Array,
    first: int,
    squared: bool,
    added: Ints,
    removed: Ints,
    start: Array,
    sums: Array,
    least: Array,
) -> None:
    """Rough distances from ``LANES`` scored rows to every training row, and the least in each tile."""
    n_train, n_test = train.shape[1], test.shape[1]
    for tile in range(n_train // ROWS):
        total, row = tiles.load(start, tile * TILE), tile * ROWS
        for column in added:
            gaps = tiles.gaps(train, column * n_train + row, test, column * n_test + first)
            total = (
                tiles.add(total, tiles.squares(gaps)) if squared else tiles.add(total, tiles.magnitudes(gaps))
            )
        for column in removed:
            gaps = tiles.gaps(train, column * n_train + row, test, column * n_test + first)
            total = tiles.subtract(total, tiles.squares(gaps) if squared else tiles.magnitudes(gaps))
        tiles.store(sums, tile * TILE, total)
        tiles.store_least(least, tile * LANES, total)


@kernel
def _select(values: Array, mask: int, slots: Array) -> None:
    """Sort each lane's least values into ``slots``, with their rows in the bits of ``mask``."""
    for at in range(0, len(slots), TILE):
        least = tiles.infinite()
        for row in range(len(values) // LANES):
            least = tiles.insert(least, values, row * LANES, 0 if at else mask, row)
        tiles.store(slots, at, least)


@kernel
def _mask(count: int) -> int:
    mask = 1
    while mask < count - 1:
        mask = 2 * mask + 1
    return mask


@kernel
def _aligned(size: int) -> Array:
    """Vectors that straddle cache lines take twice as long."""
    room = np.empty(size + LANES, np.float32)
    start = -(np.intp(room.ctypes.data) // 4) % LANES
    return room[start : start + size]


@kernel
def _split(base: Ints, flips: Ints, offsets: Ints, n_columns: int) -> tuple[Ints, Ints]:
    """Each subset's flips with the added before the removed, and where the removed begin."""
    in_base, ordered, middles = np.zeros(n_columns, np.bool_), np.empty_like(flips), np.empty_like(offsets)
    for column in base:
        in_base[column] = True
    for subset in range(len(offsets) - 1):
        front, back = offsets[subset], offsets[subset + 1]
        for column in flips[front:back]:
            if in_base[column]:
                back -= 1
                ordered[back] = column
            else:
                ordered[front] = column
                front += 1
        middles[subset] = front
    return ordered, middles


@kernel
def sorted_members(base: Ints, flips: Ints, lone_shift: int, columns: Ints) -> Ints:
    """A subset's rows of the exact tables, in the order in which the real model sums them."""
    size = at = 0
    for column in base:
        while at < len(flips) and flips[at] < column:
            columns[size] = flips[at]
            size, at = size + 1, at + 1
        if at < len(flips) and flips[at] == column:
            at += 1
        else:
            columns[size] = column
            size += 1
    for column in flips[at:]:
        columns[size] = column
        size += 1
    if size == 1:
        columns[0] += lone_shift
    return columns[:size]


@kernel
def measure(
    train: Floats, test: Floats, squared: bool, columns: Ints, row: int, others: Array, distances: Floats
) -> None:
    for place in range(len(others)):
        distances[place] = 0.0
    for column in columns:
        for place in range(len(others)):
            gap = test[column, row] - train[column, others[place]]
            distances[place] += gap * gap if squared else abs(gap)


@kernel
def _settle(
    rule: Rule,
    targets: Floats,
    candidates: Array,
    distances: Floats,
    noise: float,
    votes: Ints,
    chosen: Array,
) -> bool:
    """Choose the nearest of ``candidates``. False if the real model might choose rows with another outcome."""
    k = rule.k
    for place in range(len(candidates)):
        if place >= k and distances[place] >= distances[k - 1]:
            continue
        distance, candidate, at = distances[place], candidates[place], min(place, k - 1)
        distances[place], candidates[place] = distances[at], candidates[at]
        while at and distances[at - 1] > distance:
            distances[at], candidates[at] = distances[at - 1], candidates[at - 1]
            at -= 1
        distances[at], candidates[at] = distance, candidate
    for place in range(k):
        chosen[place] = candidates[place]
    edge = distances[k - 1]
    margin = 2 * (noise + rule.precision * edge)
    n_sure = n_close = 0
    is_mixed = False
    for place in range(len(candidates)):
        if distances[place] < edge - margin:
            n_sure += 1
        elif distances[place] <= edge + margin:
            n_close += 1
            is_mixed |= targets[candidates[place]] != targets[candidates[k - 1]]
    if n_sure + n_close == k or not is_mixed:
        return True
    if not rule.by_majority:
        return False
    # A class wins anyway if the fewest votes that it can get beat the most that any other can.
    sure, close, n_open = votes[0], votes[1], k - n_sure
    for label in range(len(sure)):
        sure[label] = close[label] = 0
    for place in range(len(candidates)):
        if distances[place] <= edge + margin:
            votes[0 if place < n_sure else 1, int(targets[candidates[place]])] += 1
    winner = fewest = 0
    for label in range(len(sure)):
        least = sure[label] + max(n_open - (n_close - close[label]), 0)
        if least > fewest:
            winner, fewest = label, least
    for label in range(len(sure)):
        if label != winner and sure[label] + min(n_open, close[label]) + (label < winner) > fewest:
            return False
    return True


@kernel
def _add_norms(test: Array, first: int, squared: bool, columns: Ints, start: Floats, norms: Floats) -> None:
    for lane in range(LANES):
        norms[lane] = start[lane]
    for column in columns:
        values = test[column, first : first + LANES]
        for lane in range(LANES):
            norms[lane] += values[lane] * values[lane] if squared else abs(values[lane])


@kernel
def nearest(
    tables: Any,
    rule: Any,
    base: Ints,
    flips: Ints,
    offsets: Ints,
    noises: Floats,
    can_ask: Bools,
    wanted: Bools,
    chosen: Array,
    tied: Bools,
) -> None:
    """Fill ``chosen`` (subsets x scored rows x k) for the ``wanted`` subsets, and mark the ``tied`` rows.

    ``noises`` bounds the error of the real model's distances. A subset is no longer wanted once it has a
    tie, unless one ``can_ask`` the real model about single rows.
    """
    train, test, k, squared = tables.rough_train, tables.rough_test, rule.k, rule.squared
    n_train, n_test, n_tiles, n_kept = (
        tables.train.shape[1],
        tables.test.shape[1],
        train.shape[1] // ROWS,
        n_slots(k),
    )
    ordered, middles = _split(base, flips, offsets, len(train))
    shared, sums, least = _aligned(n_tiles * TILE), _aligned(n_tiles * TILE), _aligned(n_tiles * LANES)
    best_tiles, shortlist, best = _aligned(n_kept * LANES), _aligned(n_kept * TILE), _aligned(n_kept * LANES)
    tile_bits, best_bits = best_tiles.view(np.int32), best.view(np.int32)
    tile_mask, best_mask = _mask(n_tiles), _mask(n_kept * ROWS)
    shared_norms, norms, limits, zeros = np.empty(LANES), np.empty(LANES), np.empty(LANES), np.zeros(LANES)
    candidates, distances = np.empty(n_train, np.int32), np.empty(n_train)
    room, votes = np.empty(len(train), np.intp), np.empty((2, tables.n_classes), np.intp)
    has_tie = np.zeros(len(wanted), np.bool_)
    unit = tables.scale**2 if squared else tables.scale
    for first in range(0, n_test, LANES):
        for at in range(len(shared)):
            shared[at] = 0.0 if at < n_train * LANES else FAR
        if len(base):
            _accumulate(train, test, first, squared, base, base[:0], shared, shared, least)
        _add_norms(test, first, squared, base, zeros, shared_norms)
        for subset in range(len(wanted)):
            if not wanted[subset]:
                continue
            start, middle, end = offsets[subset], middles[subset], offsets[subset + 1]
            added, removed = ordered[start:middle], ordered[middle:end]
            _accumulate(train, test, first, squared, added, removed, shared, sums, least)
            # The nearest rows lie in the tiles with the least minima.
            _select(least, tile_mask, best_tiles)
            for slot in range(n_kept):
                for lane in range(LANES):
                    source = np.uint64((tile_bits[slot * LANES + lane] & tile_mask) * TILE + lane)
                    for row in range(ROWS):
                        shortlist[slot * TILE + row * LANES + lane] = sums[source + np.uint64(row * LANES)]
            _select(shortlist, best_mask, best)

            # Beyond its limit, a rough distance is surely not among the real model's k least.
            _add_norms(test, first, squared, added, shared_norms, norms)
            rounding = (len(base) + end - start + 8) * EPS32
            share = rounding + 2 * (best_mask + 1) * EPS32 + 4 * rule.precision
            floor = 4 * noises[subset] * unit + 1e-30
            for column in removed:
                floor += rounding * tables.spans[column]
            kth = best[(k - 1) * LANES : k * LANES]
            for lane in range(LANES):
                edge, shift = abs(kth[lane]) + floor, 4 * EPS32 * norms[lane]
                if squared:
                    shift = 8 * EPS32 * math.sqrt(norms[lane] * edge) + 8 * EPS32 * shift
                limits[lane] = edge * (1 + 2 * share) + shift

            columns = room[:0]
            for lane in range(min(LANES, n_test - first)):
                row, limit, last = first + lane, limits[lane], (n_kept - 1) * LANES + lane
                is_listed = best[last] > limit and best_tiles[last] * (1 - (tile_mask + 1) * EPS32) > limit
                count = 0
                if is_listed:
                    while count < k or best[count * LANES + lane] <= limit:
                        place = best_bits[count * LANES + lane] & best_mask
                        tile = tile_bits[place // ROWS * LANES + lane] & tile_mask
                        candidates[count] = tile * ROWS + place % ROWS
                        count += 1
                    if count == k:
                        for place in range(k):
                            chosen[subset, row, place] = candidates[place]
                        continue
                elif has_tie[subset]:
                    # The real model is to be asked anyway, and that is quicker than a pass over all rows.
                    tied[subset, row] = True
                    continue
                else:
                    for other in range(n_train):
                        candidates[count] = other
                        count += sums[other * LANES + lane] <= limit
                if not len(columns):
                    columns = sorted_members(base, flips[start:end], tables.lone_shift, room)
                measure(tables.train, tables.test, squared, columns, row, candidates[:count], distances)
                if not _settle(
                    rule,
                    tables.targets,
                    candidates[:count],
                    distances,
                    noises[subset],
                    votes,
                    chosen[subset, row],
                ):
                    tied[subset, row] = has_tie[subset] = True
                    wanted[subset] = can_ask[subset]
                    if not wanted[subset]:
                        break


@kernel
def distances_to(tables: Any, squared: bool, base: Ints, flips: Ints, offsets: Ints, chosen: Array) -> Floats:
    distances, room = np.empty(chosen.shape), np.empty(len(tables.train), np.intp)
    for subset in range(len(chosen)):
        columns = sorted_members(base, flips[offsets[subset] : offsets[subset + 1]], tables.lone_shift, room)
        for row in range(chosen.shape[1]):
            measure(
                tables.train, tables.test, squared, columns, row, chosen[subset, row], distances[subset, row]
            )
    return distances


@kernel
def tally(labels: Array, chosen: Array, weights: Floats, votes: Floats) -> None:
    """Add up each row's votes. Without ``weights``, each neighbour has one."""
    for row in range(len(chosen)):
        for place in range(chosen.shape[1]):
            votes[row, labels[chosen[row, place]]] += weights[row, place] if len(weights) else 1.0
