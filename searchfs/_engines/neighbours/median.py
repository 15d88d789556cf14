"""Splitting rows at their median, into the order that ``std::nth_element`` of GCC's library leaves."""

import numpy as np

from searchfs._utils.arrays import Array, Floats
from searchfs.jit import bare_kernel, inlined

ONE = np.uint64(1)


@bare_kernel
def split_at_median(keys: Floats, rows: Array, start: int, end: int, room: Array) -> None:
    """Quickselect by key, then by row. After too many poor pivots, a heap does the rest."""
    middle, patience = (start + end) // 2, 0
    while (end - start) >> (patience // 2 + 1):
        patience += 2
    while end - start > 3:
        if not patience:
            _select_by_heap(keys, rows, start, middle, end)
            return
        patience -= 1
        low, pivot, high = start + 1, (start + end) // 2, end - 1
        if _precedes(keys, rows, high, low):
            low, high = high, low
        if _precedes(keys, rows, pivot, low):
            pivot = low
        elif _precedes(keys, rows, high, pivot):
            pivot = high
        _swap(keys, rows, start, pivot)
        # The same swaps as of two scans that meet, without their unpredictable branches.
        n_before = n_after = np.uint64(0)
        key, row = keys[start], rows[start]
        for place in range(np.uint64(start + 1), np.uint64(end)):
            is_before = np.uint64((keys[place] < key) | ((keys[place] == key) & (rows[place] < row)))
            room[0, n_before] = room[1, n_after] = place
            n_before, n_after = n_before + is_before, n_after + (ONE - is_before)
        for count in range(min(n_before, n_after)):
            if room[1, count] > room[0, n_before - ONE - count]:
                break
            _swap(keys, rows, room[1, count], room[0, n_before - ONE - count])
        cut = start + 1 + int(np.intp(n_before))
        start, end = (cut, end) if cut <= middle else (start, cut)
    for last in range(start + 1, end):
        for at in range(last, start, -1):
            if _precedes(keys, rows, at, at - 1):
                _swap(keys, rows, at, at - 1)


@inlined
def _select_by_heap(keys: Floats, rows: Array, start: int, middle: int, end: int) -> None:
    for place in range(middle, start - 1, -1):
        _sink(keys, rows, start, middle, place)
    for place in range(middle + 1, end):
        if _precedes(keys, rows, place, start):
            _swap(keys, rows, place, start)
            _sink(keys, rows, start, middle, start)
    _swap(keys, rows, start, middle)


@inlined
def _sink(keys: Floats, rows: Array, first: int, last: int, at: int) -> None:
    while 2 * at - first < last:
        child = 2 * at - first + 1
        child += child < last and _precedes(keys, rows, child, child + 1)
        if _precedes(keys, rows, child, at):
            break
        _swap(keys, rows, at, child)
        at = child


@inlined
def _precedes(keys: Floats, rows: Array, one: int, other: int) -> bool:
    return bool(rows[one] < rows[other] if keys[one] == keys[other] else keys[one] < keys[other])


@inlined
def _swap(keys: Floats, rows: Array, one: int, other: int) -> None:
    keys[one], keys[other] = keys[other], keys[one]
    rows[one], rows[other] = rows[other], rows[one]
