"""Ways to place the edges between a column's bins."""

import numpy as np

from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import bare_kernel


def quantile_edges(values: Floats, weights: Floats | None, max_bins: int) -> list[Floats]:
    """Midway between distinct values if those are few, and else at evenly spaced quantiles."""
    edges = []
    for column in values.T:
        is_known = ~np.isnan(column) if weights is None else ~np.isnan(column) & (weights > 0)
        if weights is None:
            distinct, shares = np.unique(column[is_known], return_counts=True)
        else:
            distinct, places = np.unique(column[is_known], return_inverse=True)
            shares = np.bincount(places, weights[is_known])
        below, above = distinct[:-1], distinct[1:]
        if len(distinct) > max_bins:
            totals = shares.cumsum()
            ranks = np.linspace(0, 100, max_bins + 1)[1:-1] / 100 * totals[-1]
            below, above = (distinct[totals.searchsorted(ranks, side)] for side in ("left", "right"))
        edges.append(np.unique(below / 2 + above / 2))
    return edges


@bare_kernel
def fill_bins(counts: Ints, max_bins: int, min_rows: int, ends: Ints) -> int:
    """Write which of the distinct values end a bin, but for the last, and return how many do."""
    n_rows = n_ends = in_bin = 0
    for count in counts:
        n_rows += count
    is_few = len(counts) <= max_bins
    max_bins = max_bins if is_few else max(min(max_bins, n_rows // min_rows), 1)
    # A value with a bin's share of the rows gets a bin of its own, and the others share the rest.
    common, bins_left = n_rows / max_bins, max_bins
    for count in counts:
        bins_left, n_rows = bins_left - (count >= common), n_rows - count * (count >= common)
    share = n_rows / bins_left
    for at in range(len(counts) - 1):
        is_common = counts[at] >= common
        in_bin, n_rows = in_bin + counts[at], n_rows - counts[at] * (not is_common)
        is_full = is_common or in_bin >= (share if counts[at + 1] < common else max(share / 2, 1.0))
        if n_ends < max_bins - 1 and (in_bin >= min_rows if is_few else is_full):
            ends[n_ends], n_ends, in_bin = at, n_ends + 1, 0
            if not is_common:
                bins_left -= 1
                share = n_rows / bins_left
    return n_ends
