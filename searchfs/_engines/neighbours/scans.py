"""Finding the nearest training rows of points that differ from a known one in few columns.

A point's float32 distances are the known one's, moved in just those columns. A row of counts is at the
table's centre in most, and a shuffled row is like the intact one in all but one.
"""

from typing import NamedTuple

import numpy as np

from searchfs._engines import vectors
from searchfs._engines.neighbours.exact import Exact, Query, choose_nearest, measure
from searchfs._engines.neighbours.rough import EPS32, FAR, LANES, Rough, aligned
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs.jit import bare_kernel, inlined

# So many training rows stay in the nearest cache while so many scored rows use them.
BLOCK, ROWS_AT_ONCE = 4 * LANES, 16


class Moves(NamedTuple):
    """For each of several points, how it differs from the known one."""

    counts: Ints
    columns: Ints
    values: Array  # From and to; for squares, the second is the factor of a training row's value.
    shifts: Array  # What all its distances gain.
    norms: Floats  # Its own distance from the centre, plus the known one's.
    least: Array  # Its least distances in each block, lane by lane.


class Room(NamedTuple):
    centred: Array  # The distances of the table's centre.
    intact: Array
    groups: Array
    blocks: Ints
    rows: Array
    distances: Floats
    votes: Ints


def room_for(n_train: int, size: int, query: Query, n_points: int = ROWS_AT_ONCE) -> tuple[Moves, Room]:
    n_blocks, n_groups = -(-n_train // BLOCK), -(-5 * query.k // LANES)
    centred, intact = aligned(2 * n_blocks * BLOCK).reshape(2, -1)
    centred[:n_train], centred[n_train:] = 0, FAR
    moves = Moves(
        np.empty(n_points, np.intp), np.empty((n_points, size), np.intp),
        np.empty((n_points, size, 2), np.float32), np.empty(n_points, np.float32), np.empty(n_points),
        aligned(n_points * n_blocks * LANES).reshape(n_points, -1),
    )  # fmt: skip
    return moves, Room(
        centred, intact, aligned(n_groups * LANES), np.empty(n_blocks, np.intp), np.empty(n_train, np.int32),
        np.empty(n_train), np.empty((2, query.n_vote_classes), np.intp),
    )  # fmt: skip


@bare_kernel
def scan(
    exact: Exact, rough: Rough, query: Query, columns: Ints, noise: float, most: int,
    moves: Moves, room: Room, chosen: Array, tied: Bools,
) -> None:  # fmt: skip
    """Fill ``chosen``, but for the rows marked as ``tied``, as are those with ``most`` rows in doubt."""
    train, squared = rough.train, query.squared
    _from_centre(train, columns, squared, room.centred)
    for first in range(0, len(chosen), ROWS_AT_ONCE):
        n_points = min(ROWS_AT_ONCE, len(chosen) - first)
        for point in range(n_points):
            _plan(rough.test, columns, -1, first + point, squared, 0.0, moves, point)
        _find_least(train, room.centred, squared, moves, n_points)
        for point in range(n_points):
            row, limit = (
                first + point,
                _limit(query, len(columns), noise * rough.unit, moves, point, room.groups),
            )
            count = _within(train, room.centred, squared, moves, point, limit, most, room)
            tied[row] = count >= most
            if query.k < count < most:
                rows = room.rows[:count]
                measure(exact, row, squared, columns, rows, room.distances)
                tied[row] = not choose_nearest(query, exact.targets, rows, room.distances, noise, room.votes)
            for place in range(query.k):
                chosen[row, place] = room.rows[place]


@bare_kernel
def scan_shuffled(
    exact: Exact, rough: Rough, query: Query, columns: Ints, members: Ints, offsets: Ints, order: Ints,
    moves: Moves, room: Room, chosen: Array, distances: Floats,
) -> None:  # fmt: skip
    """With each group of ``members`` in turn taken from the rows in ``order``: groups x scored rows x k.

    The first group is empty. ``exact.test`` has one more row, to work in. ``distances`` may be empty.
    """
    train, test, k, squared, spare = rough.train, exact.test, query.k, query.squared, len(order)
    _from_centre(train, columns, squared, room.centred)
    for row in range(len(order)):
        _plan(rough.test, columns, -1, row, squared, 0.0, moves, 0)
        for at in range(0, len(room.intact), BLOCK):
            vectors.store(room.intact, at, _moved(train, room.centred, at, squared, moves, 0))
        for column in columns:
            test[spare, column] = test[row, column]
        norm, n_points = moves.norms[0], 0
        for group in range(len(chosen)):
            shuffled = members[offsets[group] : offsets[group + 1]]
            if not group or _differ(test, shuffled, row, order[row]):
                _plan(rough.test, shuffled, row, order[row], squared, norm, moves, n_points)
                n_points += 1
        _find_least(train, room.intact, squared, moves, n_points)
        point = 0
        for group in range(len(chosen)):
            shuffled = members[offsets[group] : offsets[group + 1]]
            is_new = not group or _differ(test, shuffled, row, order[row])
            if is_new:
                for column in shuffled:
                    test[spare, column] = test[order[row], column]
                limit = _limit(query, 2 * len(columns), 0.0, moves, point, room.groups)
                # Among many copies of the point, the first few will do.
                for most in (4 * k, len(room.rows)):
                    count = _within(train, room.intact, squared, moves, point, limit, most, room)
                    if count == k and not len(distances):
                        break
                    rows = room.rows[:count]
                    measure(exact, spare, squared, columns, rows, room.distances)
                    choose_nearest(query, exact.targets, rows, room.distances, 0.0, room.votes)
                    if count < most or room.distances[k - 1] == 0:
                        break
                for column in shuffled:
                    test[spare, column] = test[row, column]
                point += 1
            for place in range(k):
                chosen[group, row, place] = room.rows[place] if is_new else chosen[0, row, place]
                if len(distances):
                    distances[group, row, place] = (
                        room.distances[place] if is_new else distances[0, row, place]
                    )


@inlined
def _differ(table: Floats, columns: Ints, row: int, other: int) -> bool:
    n_different = 0
    for column in columns:
        n_different += table[row, column] != table[other, column]
    return n_different > 0


@inlined
def _from_centre(train: Array, columns: Ints, squared: bool, sums: Array) -> None:
    for column in columns:
        for row in range(min(train.shape[1], len(sums))):
            value = train[column, row]
            sums[row] += value * value if squared else abs(value)


@inlined
def _plan(
    test: Array, columns: Ints, known: int, row: int, squared: bool, norm: float, moves: Moves, point: int
) -> None:
    """The moves in ``columns`` to a scored ``row``, from the ``known`` one or for -1 from the centre."""
    count, shift = 0, np.float32(0)
    for column in columns:
        old, new = test[column, known] if known >= 0 else np.float32(0), test[column, row]
        moves.columns[point, count], moves.values[point, count, 0] = column, old
        moves.values[point, count, 1] = np.float32(2) * (old - new) if squared else new
        count += new != old
        shift += (new - old) * (new + old)
        norm += new * new if squared else abs(new)
    moves.counts[point], moves.shifts[point], moves.norms[point] = count, shift if squared else 0, norm


@inlined
def _moved(train: Array, known: Array, at: int, squared: bool, moves: Moves, point: int) -> vectors.Tile:
    """A point's distances to the block of rows from ``at``."""
    sums, index = vectors.add(_load_block(known, at), moves.shifts[np.uint64(point)]), np.uint64(point)
    for place in range(np.uint64(moves.counts[index])):
        values = _load_block(train, moves.columns[index, place] * train.shape[1] + at)
        if squared:
            sums = vectors.multiply_add(values, moves.values[index, place, 1], sums)
        else:
            sums = vectors.add(
                sums, vectors.absolute(vectors.subtract(values, moves.values[index, place, 1]))
            )
            sums = vectors.subtract(
                sums, vectors.absolute(vectors.subtract(values, moves.values[index, place, 0]))
            )
    return sums


@bare_kernel
def _find_least(train: Array, known: Array, squared: bool, moves: Moves, n_points: int) -> None:
    for block in range(len(known) // BLOCK):
        for point in range(n_points):
            sums = _moved(train, known, block * BLOCK, squared, moves, point)
            vectors.store(moves.least, point * moves.least.shape[1] + block * LANES, vectors.least(sums))


@inlined
def _limit(query: Query, size: int, noise: float, moves: Moves, point: int, groups: Array) -> float:
    """A rough distance beyond which no row is among the nearest, or within ``noise`` of them."""
    least, far = moves.least[point], vectors.spread(np.float32(FAR))
    for first in range(0, len(groups), LANES):
        values = far
        for at in range(first, len(least), len(groups)):
            values = vectors.lesser(values, vectors.load(least, at))
        vectors.store(groups, first, values)
    # The k-th least of the groups' minima is at least the k-th least of all.
    edges, none = far, vectors.spread(np.float32(0))
    for first in range(0, len(groups), LANES):
        values, ranks = vectors.load(groups, first), none
        for other in groups:
            ranks = ranks + vectors.where(values >= other, 1.0, none)
        edges = vectors.lesser(edges, vectors.where(ranks >= query.k, values, far))
    # A distance is off by this share of twice itself and eight times the norm, and so is the edge.
    rounding = (size + 4) * EPS32
    edge = max(vectors.least(edges), 0.0) + 16 * rounding * moves.norms[point] + 2 * noise + 1e-30
    return float(min(edge * (1 + 8 * rounding + 4 * query.precision), FAR / 2))


@inlined
def _within(
    train: Array, known: Array, squared: bool, moves: Moves, point: int, limit: float, most: int, room: Room
) -> int:
    """List the rows up to ``limit``, and return how many. It may stop once it has ``most``."""
    least, blocks, n_blocks, count = moves.least[point], room.blocks, 0, 0
    for block in range(len(blocks)):
        blocks[np.uint64(n_blocks)] = block
        n_blocks += vectors.mask_bits(vectors.load(least, block * LANES) <= limit) != 0
    for block in blocks[:n_blocks]:
        bits, shift = np.uint64(0), np.uint64(0)
        for sums in _moved(train, known, block * BLOCK, squared, moves, point):
            bits, shift = bits | vectors.mask_bits(sums <= limit) << shift, shift + np.uint64(LANES)
        while bits:
            room.rows[count] = block * BLOCK + np.intp(vectors.trailing_zeros(bits))
            bits, count = bits & (bits - np.uint64(1)), count + 1
        if count >= most:
            break
    return count


@inlined
def _load_block(array: Array, at: int) -> vectors.Tile:
    return (
        vectors.load(array, at), vectors.load(array, at + LANES),
        vectors.load(array, at + 2 * LANES), vectors.load(array, at + 3 * LANES),
    )  # fmt: skip
