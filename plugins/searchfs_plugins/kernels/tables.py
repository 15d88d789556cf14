"""Statistics of the contingency tables of binned columns. ``codes`` has one row a column."""

import numpy as np
from scipy import special

from searchfs.jit import kernel
from searchfs.toolkit import Array, Floats, Ints


def count_logs(n_rows: int) -> Floats:
    """The term -p log p for every count, since a look-up is far quicker than a logarithm."""
    logs: Floats = special.entr(np.arange(n_rows + 1) / n_rows)
    return logs


@kernel
def _top(values: Array) -> int:
    top = values[0]
    for i in range(len(values)):
        top = max(top, values[i])
    return int(top)


@kernel
def _count(values: Array, other: Array, width: int) -> Array:
    table = np.zeros((_top(values) + 1, width), dtype=np.uint32)
    cells = table.reshape(-1)
    for i in range(len(values)):
        cells[np.uint64(values[i]) * np.uint64(width) + np.uint64(other[i])] += 1
    return table


@kernel
def entropies(codes: Array, logs: Floats) -> Floats:
    result = np.zeros(len(codes))
    for row in range(len(codes)):
        counts = np.zeros(_top(codes[row]) + 1, dtype=np.uint32)
        for i in range(codes.shape[1]):
            counts[codes[row, i]] += 1
        for count in counts:
            result[row] += logs[count]
    return result


@kernel
def information(codes: Array, other: Ints, among: Ints, logs: Floats) -> Floats:
    """The mutual information of ``other`` with each of the rows ``among``."""
    width = _top(other) + 1
    entropy = entropies(other.reshape(1, -1), logs)[0]
    result = np.empty(len(among))
    for place in range(len(among)):
        table = _count(codes[among[place]], other, width)
        total = entropy
        for level in range(len(table)):
            count, joint = 0, 0.0
            for k in range(width):
                count += table[level, k]
                joint += logs[table[level, k]]
            total += logs[count] - joint
        result[place] = max(total, 0.0)
    return result


@kernel
def chi_squares(codes: Array, classes: Ints) -> Floats:
    """Each row's statistic, and below that its number of levels less one."""
    width = _top(classes) + 1
    shares = np.zeros(width)
    for k in classes:
        shares[k] += 1
    shares /= len(classes)
    result = np.zeros((2, len(codes)))
    for row in range(len(codes)):
        result[1, row] = -1
        for observed in _count(codes[row], classes, width):
            count = observed.sum()
            if count:
                result[1, row] += 1
                for k in range(width):
                    result[0, row] += (observed[k] - count * shares[k]) ** 2 / (count * shares[k])
    return result
