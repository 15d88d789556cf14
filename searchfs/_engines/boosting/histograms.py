"""A leaf's rows as bit masks, and its histograms as running totals."""

import numpy as np

from searchfs._engines.boosting.state import HESSIANS, LANES, WORD, Record, signed
from searchfs._engines.vectors import (
    WIDTH,
    count_bits,
    load,
    low_halves,
    mask_bits,
    running_total,
    spread,
    spread_last,
    store,
    trailing_zeros,
)
from searchfs._utils.arrays import Array
from searchfs.jit import inlined

ONE, TWO = np.uint64(1), np.uint64(2)


@inlined
def part_rows(
    leaf: Record, is_category: bool, codes: Array, sides: Array, left: Array, right: Array
) -> tuple[int, int, bool]:
    """Part the words in ``left`` by the leaf's split. Returns each side's count, and if left has fewer rows.

    One comparison places 64 rows, which beats moving each row's number even where a word holds only three.
    """
    # The comparison is signed. A gap that goes right wraps round to the top.
    lowest = 0 if leaf.gaps_left else 1
    shift, highest = 128 - lowest, leaf.threshold - lowest - 128
    n_left = n_right = surplus = np.uint64(0)
    for at in range(leaf.n_words):
        word, members = left[np.uint64(2 * at)], left[np.uint64(2 * at + 1)]
        if is_category:
            goes_left, rest = np.uint64(0), members
            while rest:
                bit = trailing_zeros(rest)
                goes_left |= np.uint64(sides[codes[word + bit]]) << bit
                rest &= rest - ONE
        else:
            goes_left = members & mask_bits(load(codes, word) + shift <= highest)
        goes_right = members ^ goes_left
        left[n_left], left[n_left + ONE] = word, goes_left
        right[n_right], right[n_right + ONE] = word, goes_right
        n_left += TWO * np.uint64(goes_left != 0)
        n_right += TWO * np.uint64(goes_right != 0)
        surplus += count_bits(goes_left) - count_bits(goes_right)
    return signed(n_left) // 2, signed(n_right) // 2, np.int64(surplus) < 0  # type: ignore[return-value]


@inlined
def all_rows(n_rows: int, words: Array) -> int:
    n_words = (n_rows + WORD - 1) // WORD
    for at in range(n_words):
        words[2 * at] = at * WORD
        words[2 * at + 1] = ~np.uint64(0) >> np.uint64(max((at + 1) * WORD - n_rows, 0))
    return n_words


@inlined
def list_rows(words: Array, n_words: int, listed: Array) -> int:
    count = np.uint64(0)
    for at in range(n_words):
        word, members = words[np.uint64(2 * at)], words[np.uint64(2 * at + 1)]
        place, count = count, count + count_bits(members)
        # Four at a time, needed or not, so that there are few branches to mispredict.
        while True:
            for _ in range(4):
                listed[place] = word + trailing_zeros(members)
                members &= members - ONE
                place += ONE
            if not members:
                break
    return signed(count)  # type: ignore[no-any-return]


@inlined
def add_rows(rows: Array, values: Array, codes: Array, columns: Array, drawn: Array, bins: Array) -> None:
    """Up to four columns at a time, so that a row is read once and additions to one bin overlap."""
    at, last = 0, len(drawn) - 1
    while at <= last:
        count = 3 if 4 <= last - at <= 5 else min(last - at + 1, 4)
        a, b, c, d = drawn[at], drawn[min(at + 1, last)], drawn[min(at + 2, last)], drawn[min(at + 3, last)]
        codes_a, codes_b, codes_c, codes_d = codes[a], codes[b], codes[c], codes[d]
        bins_a, bins_b = bins[columns[a].start :], bins[columns[b].start :]
        bins_c, bins_d = bins[columns[c].start :], bins[columns[d].start :]
        for row in rows:
            value = values[row]
            bins_a[codes_a[row]] += value
            if count > 1:
                bins_b[codes_b[row]] += value
            if count > 2:
                bins_c[codes_c[row]] += value
            if count > 3:
                bins_d[codes_d[row]] += value
        at += count


@inlined
def total_up(bins: Array, start: int, stop: int, parent: Array, small: Array, large: Array) -> None:
    """Empty ``bins`` into the small side's running totals, and give the other side the parent's rest."""
    zeros = before = spread(0)
    for at in range(start, stop, WIDTH):
        own = running_total(load(bins, at))
        totals, whole = own + before, load(parent, at)
        before = before + spread_last(own)
        store(bins, at, zeros)
        store(large, at, whole - totals)
        store(small, at, totals)


@inlined
def blocks_between(totals: Array, start: int, stop: int, lowest: int, highest: int) -> tuple[int, int]:
    """A span less the blocks whose low halves are all below ``lowest`` or above ``highest``, but for one."""
    while stop - start > LANES and totals[np.uint64(start + LANES - 1)] & HESSIANS < lowest:
        start += LANES
    while stop - start > LANES and totals[np.uint64(stop - LANES - 1)] & HESSIANS > highest:
        stop -= LANES
    return start, stop


@inlined
def first_reaching(totals: Array, start: int, stop: int, least: int) -> int:
    """The first bin with at least this low half, or else the span's last."""
    start = blocks_between(totals, start, stop, least, signed(HESSIANS))[0]
    is_below = low_halves(load(totals, start), load(totals, start + WIDTH)) < least
    return min(start + signed(count_bits(mask_bits(is_below))), stop - 1)
