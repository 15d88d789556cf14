"""Updating a triangular factor by Givens rotations. Its last column is the target's.

A column that the earlier ones span has a row of zeros, so that rounding noise never explains the target.
"""

import numpy as np

from searchfs._utils.arrays import Floats
from searchfs.jit import bare_kernel, inlined


@bare_kernel
def add_row(triangle: Floats, row: Floats, start: int, noise: Floats) -> float:
    """Rotate ``row[start:]`` into the triangle, and return what it adds to the residual sum of squares.

    ``noise`` has, for each column, the largest entry that may be nothing but rounding.
    """
    target = len(row) - 1
    for i in range(start, target):
        pivot, entry = triangle[i, i], row[i]
        if entry == 0 or (pivot == 0 and abs(entry) <= noise[i]):
            continue
        triangle[i, i] = length = np.sqrt(pivot * pivot + entry * entry)
        cosine, sine = pivot / length, entry / length
        # Unsigned, or the test for negative indices keeps the loop from being vectorised.
        for j in range(np.uintp(i + 1), np.uintp(target + 1)):
            upper, lower = triangle[i, j], row[j]
            triangle[i, j], row[j] = cosine * upper + sine * lower, cosine * lower - sine * upper
        if pivot == 0:
            return 0.0
    return float(row[target] * row[target])


@inlined
def drop_columns(source: Floats, start: int, end: int, noise: Floats, row: Floats, triangle: Floats) -> float:
    """Write the factor of the columns from ``end`` on, without ``start:end``, and return the rise in RSS."""
    width, rise = np.uintp(len(row)), 0.0
    for i in range(end, len(row) - 1):
        for j in range(np.uintp(i), width):
            triangle[i, j] = source[i, j]
    for i in range(start, end):
        for j in range(np.uintp(end), width):
            row[j] = source[i, j]
        rise += add_row(triangle, row, end, noise)
    return rise


@inlined
def rss_of_column(triangle: Floats, start: int, column: int, noise: float) -> float:
    """What one column leaves of the target in the rows from ``start`` on."""
    target, square, product, rss = triangle.shape[1] - 1, 0.0, 0.0, 0.0
    for i in range(start, column + 1):
        square += triangle[i, column] ** 2
        product += triangle[i, column] * triangle[i, target]
    weight = product / square if square > noise * noise else 0.0
    for i in range(start, column + 1):
        rss += (triangle[i, target] - weight * triangle[i, column]) ** 2
    for i in range(column + 1, target):
        rss += triangle[i, target] ** 2
    return rss
