"""Kernels for classifiers that give each class a score."""

import numpy as np

from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import kernel

# Kernels pass np.intp(0) for 0, since Numba compiles a function again for each literal it is given.
Index = int | np.intp


@kernel
def combine(table: Floats, block: Index, columns: Ints, size: int, coef: Floats, scores: Floats) -> None:
    """Weigh the first ``size`` of ``columns`` by each row of ``coef``, for one block of the table's rows.

    The arithmetic is strict, so that equal rows get equal scores.
    """
    n_rows = table.shape[2]
    for label in range(len(scores)):
        for row in range(n_rows):
            scores[label, row] = 0.0
        for j in range(0, size - 3, 4):
            a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            of_a, of_b, of_c, of_d = (
                coef[label, j],
                coef[label, j + 1],
                coef[label, j + 2],
                coef[label, j + 3],
            )
            for row in range(n_rows):
                first = of_a * table[a, block, row] + of_b * table[b, block, row]
                scores[label, row] += first + (of_c * table[c, block, row] + of_d * table[d, block, row])
        for j in range(size - size % 4, size):
            a, of_a = columns[j], coef[label, j]
            for row in range(n_rows):
                scores[label, row] += of_a * table[a, block, row]


@kernel
def best_classes(scores: Floats, doubt: float, labels: Floats) -> None:
    """Each row's highest class; NaN where its first score is, or its lead is below ``doubt`` or rounding."""
    n_subsets, n_scores, n_rows = scores.shape
    best, second = np.empty(n_rows), np.empty(n_rows)
    # A single score is the second class's lead over the first.
    first, floor = (1, 0.0) if n_scores == 1 else (0, -np.inf)
    for subset in range(n_subsets):
        for row in range(n_rows):
            best[row], second[row], labels[subset, row] = floor, -np.inf, 0.0
        for place in range(n_scores):
            for row in range(n_rows):
                score, leader, label = scores[subset, place, row], best[row], labels[subset, row]
                labels[subset, row] = first + place if score > leader else label
                second[row], best[row] = max(second[row], min(score, leader)), max(leader, score)
        for row in range(n_rows):
            is_clear = best[row] - second[row] >= doubt * (1 + 1e-4 * abs(best[row]))
            label = labels[subset, row]
            labels[subset, row] = label if is_clear & ~np.isnan(scores[subset, 0, row]) else np.nan
