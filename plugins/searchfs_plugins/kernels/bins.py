"""Cutting columns into bins of about equal count."""

import numpy as np

from searchfs.jit import kernel
from searchfs.toolkit import Array, Floats


@kernel
def _cut(ordered: Floats, bins: int, few: int, edges: Floats) -> int:
    """Write the top value of each bin but the last, and count them. Equal values share a bin."""
    n = len(ordered)
    count = start = 0
    while start < n and count <= few:
        edges[count] = ordered[start]
        start = int(np.searchsorted(ordered, ordered[start], side="right"))
        count += 1
    if count <= few:
        return count - 1
    count = start = 0
    while count < bins - 1:
        goal = start + max((n - start) // (bins - count), 1)
        low = int(np.searchsorted(ordered, ordered[goal - 1], side="left"))
        high = int(np.searchsorted(ordered, ordered[goal - 1], side="right"))
        start = low if low > start and (high == n or goal - low < high - goal) else high
        if start == n:
            break
        edges[count] = ordered[start - 1]
        count += 1
    return count


@kernel
def assign_bins(block: Floats, ordered: Floats, bins: int, few: int) -> Array:
    """Bins from 1, and 0 for NaN. A row with ``few`` values or fewer gets a bin for each."""
    codes = np.empty(block.shape, dtype=np.uint16)
    edges = np.empty(few + 1)
    for row in range(len(block)):
        values, out = block[row], codes[row]
        present = 0
        for i in range(len(values)):
            out[i] = values[i] == values[i]
            present += values[i] == values[i]
        for e in range(_cut(ordered[row, :present], bins, few, edges)):
            edge = edges[e]
            for i in range(len(values)):
                out[i] += values[i] > edge
    return codes
