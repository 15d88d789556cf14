"""Turning a fold's columns into bin numbers, once."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from searchfs._engines.base import Fold
from searchfs._engines.boosting.edges import quantile_edges
from searchfs._engines.boosting.state import COLUMN, MOST_BINS
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs.jit import bare_kernel

# The libraries too place their edges by so many rows. Values are read in blocks, and sampled up to a limit.
SAMPLED_ROWS, BLOCK_VALUES, SAMPLED_VALUES = 200_000, 2**22, 2**25
# From rows x columns with gaps, the rows' weights and the most bins, each column's highest value in each bin
# but the last.
FindEdges = Callable[[Floats, Floats | None, int], Sequence[Floats]]


class Binning(NamedTuple):
    """A library's way to bin."""

    max_bins: int
    find_edges: FindEdges = quantile_edges
    categories: Collection[int] = ()
    min_level: int = 1  # A level with fewer training rows counts as a gap.
    single_precision: bool = False
    unseen_gap_is_zero: bool = False  # In a column whose training rows have none.


@dataclass(frozen=True)
class Binned:
    """``codes`` is columns x rows: training rows, those that decide when to stop, then the scored ones."""

    codes: Array
    columns: Array
    n_train: int
    n_scored: int
    # Categories with more levels than there are bins. The rarest count as gaps.
    is_cut_short: Bools

    def coarse(self, max_bins: int) -> "Binned":
        """With neighbouring bins joined. Categories stay as they are."""
        codes, columns = self.codes.copy(), self.columns.copy()
        n_bins = columns["n_bins"] - columns["has_gaps"]
        for place in np.flatnonzero((n_bins > max_bins) & ~columns["is_category"]):
            gap = int(columns["has_gaps"][place])
            joined = (np.arange(MOST_BINS) - gap) * max_bins // n_bins[place] + gap
            codes[place], columns["n_bins"][place] = joined.clip(0)[codes[place]], max_bins + gap
        return replace(self, codes=codes, columns=columns)


def bin_fold(
    fold: Fold,
    binning: Binning,
    train: Ints | None = None,
    weights: Floats | None = None,
    validation: Ints | Floats | None = None,
) -> Binned:
    """``train`` picks among the fold's training rows. ``validation`` does too, or is a table of its own."""
    train = np.arange(fold.n_train) if train is None else train
    validation = train[:0] if validation is None else validation
    n_rows, length = len(train) + len(validation) + fold.n_test, max(BLOCK_VALUES // fold.n_columns, 1)
    fold.reserve(n_rows * fold.n_columns)

    def rounded(values: Floats) -> Floats:
        if not binning.single_precision:
            return values
        if (np.abs(values) > np.finfo(np.float32).max).any():
            raise Unsupported("the model is given values too large for float32")
        return values.astype(np.float32).astype(np.float64)

    def blocks(rows: Array) -> Iterator[Floats]:
        for start in range(0, len(rows), length):
            part = rows[start : start + length]
            yield rounded(part if part.ndim > 1 else fold.read_train(part))

    def other_blocks() -> Iterator[Floats]:
        yield from blocks(validation)
        yield from (rounded(fold.read_test(slice(at, at + length))) for at in range(0, fold.n_test, length))

    columns = np.zeros(fold.n_columns, COLUMN)
    columns["is_category"][list(binning.categories)] = True
    columns["learns_gaps"] = np.any([np.isnan(block).any(axis=0) for block in blocks(train)], axis=0)
    columns["has_gaps"] = columns["learns_gaps"] | columns["is_category"]
    if not binning.unseen_gap_is_zero:
        columns["has_gaps"] |= np.any([np.isnan(block).any(axis=0) for block in other_blocks()], axis=0)

    n_sampled = min(SAMPLED_ROWS, max(SAMPLED_VALUES // fold.n_columns, 10_000), len(train))
    sampled = np.sort(np.random.default_rng(0).choice(len(train), n_sampled, replace=False))
    sample = rounded(fold.read_train(train[sampled]))
    found = binning.find_edges(sample, None if weights is None else weights[sampled], binning.max_bins)
    edges = np.full((fold.n_columns, min(MOST_BINS, 2 ** max(map(len, found)).bit_length())), np.inf)
    for column, own, row in zip(columns, found, edges, strict=True):
        n_edges = min(len(own), MOST_BINS - 1 - int(column["has_gaps"]))
        row[:n_edges] = own if n_edges == len(own) else own[np.linspace(0, len(own) - 1, n_edges, dtype=int)]
        column["n_bins"] = n_edges + 1 + column["has_gaps"]
    levels, is_cut_short = {}, np.zeros(fold.n_columns, bool)
    for place in binning.categories:
        distinct, counts = np.unique(sample[~np.isnan(sample[:, place]), place], return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: (counts >= binning.min_level).sum()]
        levels[place], is_cut_short[place] = (
            np.sort(distinct[commonest[: MOST_BINS - 1]]),
            len(commonest) >= MOST_BINS,
        )
        columns["n_bins"][place] = len(levels[place]) + 1

    codes, start = np.empty((fold.n_columns, n_rows), np.uint8), 0
    for part in (blocks(train), other_blocks()):
        for block in part:
            _find_bins(np.ascontiguousarray(block.T), edges, columns, codes, start)
            for place, known in levels.items():
                is_known = np.isin(block[:, place], known)
                codes[place, start : start + len(block)] = (
                    known.searchsorted(block[:, place]) + 1
                ) * is_known
            start += len(block)
    return Binned(codes, columns, len(train), fold.n_test, is_cut_short)


@bare_kernel
def _find_bins(values: Floats, edges: Floats, columns: Array, codes: Array, start: int) -> None:
    """A search without branches, among edges that are padded to a power of two."""
    for place in range(len(values)):
        own, has_gaps = edges[place], columns[place].has_gaps
        for row in range(values.shape[1]):
            value = values[place, row]
            is_gap = value != value
            value, below, step = 0.0 if is_gap else value, 0, len(own) // 2
            while step:
                below += step * (own[np.uint64(below + step - 1)] < value)
                step //= 2
            codes[place, start + row] = 0 if is_gap and has_gaps else below + has_gaps
