"""Kernels of the discriminant engine. ``factor`` is the inverse of the scatter matrix's Cholesky factor."""

import numpy as np

from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._engines.kernels import border, members, widest_subset
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

# The class means, the priors, each column's distance from zero, and the scored columns.
Model = tuple[Floats, Floats, Floats, Floats]
# The scatter matrix or, where that is empty, the columns whose products it holds.
Products = tuple[Floats, Floats]
# Beyond these, rounding shows in the loss: the inverse's trace, and the terms of the real model's scores.
LARGEST_TRACE, LARGEST_TERMS = 1e7, 1e7


@vector_kernel
def solve(
    model: Model, products: Products, cutoff: float, highest_rank: int,
    base: Ints, flips: Ints, offsets: Ints, scores: Floats,
) -> Floats:  # fmt: skip
    """Score each subset of full rank, reusing the factor's rows that it shares with the last.

    Returns the last subset's coefficients.
    """
    gaps, priors = model[0], model[1]
    n_classes, width = len(priors), widest_subset(base, offsets)
    columns, factored = np.empty(width + 1, np.intp), np.empty(width, np.intp)
    width = min(width, highest_rank)
    factor, whitened, coef = (
        np.zeros((width, width)),
        np.empty((n_classes, width)),
        np.empty((n_classes, width)),
    )
    traces, work, between = (
        np.zeros(width + 1),
        np.empty((n_classes + 1, width)),
        np.empty((n_classes, n_classes)),
    )
    n_factored, base_is_usable = 0, len(base) <= width
    for subset in range(len(scores)):
        changed = flips[offsets[subset] : offsets[subset + 1]]
        size = members(base, changed, columns)
        scores[subset, 0, 0] = np.nan
        if size > width:
            continue
        # One column less than the base follows from the base's factor; failing that, from its own.
        for from_base in range(int(base_is_usable and size < len(base) and len(changed) == 1), -1, -1):
            wanted, n_wanted = (base, len(base)) if from_base else (columns, size)
            i = 0
            while i < min(n_wanted, n_factored) and factored[i] == wanted[i]:
                i += 1
            while i < n_wanted:
                traces[i + 1] = traces[i] + _border(products, gaps, wanted, i, factor, whitened, work)
                if not traces[i + 1] < min(LARGEST_TRACE, 0.9 / cutoff):
                    break
                factored[i] = wanted[i]
                i += 1
            n_factored = i
            if i == n_wanted:
                break
            base_is_usable = base_is_usable and not from_base
        if n_factored < size:
            continue
        gone = 0
        while gone < size and factored[gone] == columns[gone]:
            gone += 1
        _coefficients(factor, whitened, n_factored, gone, work, coef)
        if n_classes == 2 or _keeps_every_axis(gaps, priors, columns, size, coef, cutoff, between):
            score(model, columns, size, coef, scores[subset])
    return coef


@inlined
def _border(
    products: Products, gaps: Floats, columns: Ints, i: int, factor: Floats, whitened: Floats, work: Floats
) -> float:
    """Write row ``i`` of the factor and of the whitened means; return what the inverse's trace gains."""
    scatter, residuals = products
    new = columns[i]
    for j in range(i + 1):
        other = columns[j]
        product = scatter[new, other] if scatter.size else 0.0
        for row in range(residuals.shape[1]):
            product += residuals[new, row] * residuals[other, row]
        work[0, j] = product
    # A column that the solver ignores is all zeros, and any pivot gives it no weight.
    pivot = border(factor, i, work[0], 1.0 if work[0, i] == 0 else work[0, i])
    scale, gain = 1 / np.sqrt(pivot), 0.0
    for k in range(i + 1):
        factor[i, k] *= scale
        gain += factor[i, k] * factor[i, k]
    for label in range(len(gaps)):
        total = 0.0
        for k in range(i + 1):
            total += factor[i, k] * gaps[label, columns[k]]
        whitened[label, i] = total
    return gain


@inlined
def _coefficients(factor: Floats, whitened: Floats, size: int, gone: int, work: Floats, coef: Floats) -> None:
    """For the ``size`` factored columns, less the one in place ``gone`` if that is among them."""
    n_classes = len(coef)
    # The row after the classes' gets that column of the inverse.
    for label in range(n_classes + (gone < size)):
        for k in range(size):
            work[label, k] = 0.0
        for j in range(size):
            along = whitened[label, j] if label < n_classes else factor[j, gone]
            for k in range(j + 1):
                work[label, k] += along * factor[j, k]
    for label in range(n_classes):
        step = work[label, gone] / work[n_classes, gone] if gone < size else 0.0
        for k in range(size):
            if k != gone:
                coef[label, k - (k > gone)] = work[label, k] - step * work[n_classes, k]


@inlined
def _keeps_every_axis(
    gaps: Floats, priors: Floats, columns: Ints, size: int, coef: Floats, cutoff: float, between: Floats
) -> bool:
    """Whether the class means spread well above the solver's cutoff on all their axes, by full pivoting."""
    n_classes, trace = len(priors), 0.0
    for a in range(n_classes):
        for b in range(a + 1):
            total = 0.0
            for k in range(size):
                total += coef[a, k] * gaps[b, columns[k]]
            between[a, b] = between[b, a] = total * np.sqrt(priors[a] * priors[b])
        trace += between[a, a]
    for _ in range(min(n_classes - 1, size)):
        top = 0
        for a in range(n_classes):
            if between[a, a] > between[top, top]:
                top = a
        pivot = between[top, top]
        if not pivot > 4 * n_classes * cutoff * trace:
            return False
        for a in range(n_classes):
            share = 0.0 if a == top else between[a, top] / pivot
            for b in range(n_classes):
                between[a, b] -= share * between[top, b]
        between[top, top] = 0.0
    return True


@vector_kernel
def score(model: Model, columns: Ints, size: int, coef: Floats, scores: Floats) -> None:
    """From each class's coefficients, unless rounding would decide. ``columns`` has room for one more."""
    gaps, priors, magnitudes, scored = model
    weights, terms, signal = np.zeros((len(scores), size + 1)), 0.0, 0.0
    for label in range(len(priors)):
        # Two classes have one score: the second's less the first's.
        place, sign = (0, 2.0 * label - 1) if len(scores) == 1 else (label, 1.0)
        distance = own_terms = 0.0
        for k in range(size):
            weights[place, k] += sign * coef[label, k]
            distance += coef[label, k] * gaps[label, columns[k]]
            own_terms += abs(coef[label, k]) * magnitudes[columns[k]]
        weights[place, size] += sign * (np.log(priors[label]) - distance / 2)
        terms, signal = max(terms, own_terms), signal + distance
    if terms < LARGEST_TERMS and signal > 1e-16:
        columns[size] = len(scored) - 1
        combine(scored, np.intp(0), columns, size + 1, weights, scores)
