"""The parts that all kernels on Gram matrices share: reading products, and scoring weights."""

import numpy as np

from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, vector_kernel

# A ``Gram``'s matrix and train, of which one is empty, and the diagonal with any ridge penalty.
Products = tuple[Floats, Floats, Floats]
# Its scored_matrix and scored_columns, of which one is empty.
Scored = tuple[Floats, Floats]


@vector_kernel
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(second)):
        total += first[i] * second[i]
    return total


@inlined
def product(products: Products, first: int, second: int) -> float:
    """Of two different columns."""
    gram, train, _ = products
    return gram[first, second] if gram.size else dot(train[first], train[second])


@inlined
def gather(products: Products, columns: Ints, size: int, held: Ints, block: Floats, cross: Floats) -> None:
    """Write the columns' products with each other to ``block``, and with the targets to ``cross``.

    ``held`` has the columns that they are filled for, then -1. Those that begin both lists are kept.
    """
    diagonal, n_kept = products[2], 0
    while n_kept < size and held[n_kept] == columns[n_kept]:
        n_kept += 1
    for i in range(n_kept, size):
        new = held[i] = columns[i]
        held[i + 1], block[i, i] = -1, diagonal[new]
        for j in range(i):
            block[i, j] = block[j, i] = product(products, new, columns[j])
        for target in range(len(cross)):
            cross[target, i] = product(products, new, len(diagonal) - len(cross) + target)


@inlined
def score(scored: Scored, columns: Ints, size: int, weights: Floats, outputs: Floats) -> None:
    """For each target's row of ``weights``, write its mean squared error or its centred predictions."""
    gram, rows = scored
    if not gram.size:
        combine(rows.reshape((len(rows), 1, rows.shape[1])), np.intp(0), columns, size, weights, outputs)
        return
    for target in range(len(outputs)):
        place = len(gram) - len(outputs) + target
        error = gram[place, place]
        for j in range(size):
            cross = -gram[columns[j], place]
            for k in range(j):
                cross += gram[columns[j], columns[k]] * weights[target, k]
            error += weights[target, j] * (2 * cross + gram[columns[j], columns[j]] * weights[target, j])
        outputs[target, 0] = error
        if not error >= 1e-8 * gram[place, place]:
            outputs[0, 0] = np.nan


@vector_kernel
def multiply_four(train: Floats, columns: Ints, others: Ints, known: Floats) -> None:
    """Write four columns' products with ``others``. Reading those takes the time, so one costs no less."""
    first, second, third, fourth = train[columns[0]], train[columns[1]], train[columns[2]], train[columns[3]]
    for other in others:
        a = b = c = d = 0.0
        for row in range(train.shape[1]):
            value = train[other, row]
            a += value * first[row]
            b += value * second[row]
            c += value * third[row]
            d += value * fourth[row]
        known[0, other], known[1, other], known[2, other], known[3, other] = a, b, c, d


@vector_kernel
def centre(columns: Floats, weights: Floats, roots: Floats, means: Floats, spreads: Floats) -> None:
    """Centre and weigh each of the columns x rows while it is in the cache."""
    total = dot(roots, roots)
    for place in range(len(columns)):
        column = columns[place]
        mean = means[place] = dot(column, weights) / total
        for row in range(len(column)):
            column[row] -= mean
        # The second pass takes out the rounding of the first.
        mean = dot(column, weights) / total
        for row in range(len(column)):
            column[row] = (column[row] - mean) * roots[row]
        spreads[place] = dot(column, column)
