"""Kernels of the naive Bayes engine.

A sum is kept as its rounded value and the error of that. It then does not depend on the order of its
terms, and a huge term can be taken out again without a trace.
"""

import numpy as np

from searchfs._engines.kernels import members, widest_subset
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import kernel

# The scored columns, and each class's means and variances.
Tables = tuple[Floats, Floats, Floats]
# With a deviation below this share of the mean, the mean's rounding error would show in the loss.
LEAST_SPREAD = 1e-7


@kernel
def log_likelihoods(
    tables: Tables, smoothing: Floats, log_priors: Floats,
    base: Ints, flips: Ints, offsets: Ints, scores: Floats,
) -> None:  # fmt: skip
    """A subset that is smoothed as much as the base starts from the base's sums; any other from nothing."""
    n_subsets, n_classes, n_rows = scores.shape
    columns = np.empty(widest_subset(base, offsets), np.intp)
    sums, of_base = np.empty((2, n_rows)), np.empty((2, n_rows))
    in_base, base_epsilon = np.zeros(len(smoothing), np.intp), 0.0
    for column in base:
        in_base[column], base_epsilon = 1, max(base_epsilon, smoothing[column])
    for label in range(n_classes):
        of_base.fill(0.0)
        for column in base:
            _add_term(tables, label, column, base_epsilon, 1.0, of_base)
        for subset in range(n_subsets):
            changed = flips[offsets[subset] : offsets[subset + 1]]
            size, epsilon = members(base, changed, columns), 0.0
            for j in range(size):
                epsilon = max(epsilon, smoothing[columns[j]])
            if epsilon == base_epsilon and len(changed) < size and not np.isnan(of_base[0, 0]):
                for row in range(n_rows):
                    sums[0, row], sums[1, row] = of_base[0, row], of_base[1, row]
                for column in changed:
                    _add_term(tables, label, column, epsilon, 1.0 - 2 * in_base[column], sums)
            else:
                sums.fill(0.0)
                for j in range(size):
                    _add_term(tables, label, columns[j], epsilon, 1.0, sums)
            log_prior = log_priors[label]
            for row in range(n_rows):
                scores[subset, label, row] = log_prior - 0.5 * (sums[0, row] + sums[1, row])
            if np.isnan(sums[0, 0]):
                scores[subset, 0, 0] = np.nan


@kernel
def _add_term(tables: Tables, label: int, column: int, epsilon: float, sign: float, sums: Floats) -> None:
    scored, means, variances = tables
    mean, variance = means[label, column], variances[label, column] + epsilon
    scale = sign / variance if variance > (LEAST_SPREAD * mean) ** 2 else np.nan
    constant = sign * np.log(2 * np.pi * variance)
    for row in range(sums.shape[1]):
        distance, before = scored[column, row] - mean, sums[0, row]
        term = distance * distance * scale + constant
        after = sums[0, row] = before + term
        taken = after - before
        sums[1, row] += (before - (after - taken)) + (term - taken)
