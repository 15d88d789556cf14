"""A quadratic model of the log loss over all columns, from which each subset's fit sets out.

It gives a start, and coordinates in which the loss bends about alike every way. Both depend on the fold and
the subset alone. Without a model, the start is zero and the coordinates are the coefficients.
"""

import numpy as np
from scipy.special import expit, softmax

from searchfs._engines.classifiers.logistic_loss import Training
from searchfs._engines.classifiers.scores import cuts
from searchfs._engines.kernels import border
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import inlined

# For each score: a Hessian, and its product with the best coefficients.
Quadratic = tuple[Floats, Floats]
NO_QUADRATIC = np.empty((0, 0, 0)), np.empty((0, 0))
# Subsets are less sure of a row than all columns are, so the Hessians are taken at this share of the scores.
SURENESS = 0.5
# It keeps them invertible with collinear columns.
DAMPING = 1e-6


def hessians_near(training: Training, coef: Array) -> Floats:
    """Each score's own, without the terms between classes."""
    table, _, weights, penalties, scale, _ = training
    table, weights = table.reshape(len(table), -1), weights.ravel()
    hessians = np.tile(np.diag(penalties), (len(coef), 1, 1))
    for part in cuts(len(weights), len(table), least=256):
        rows = table[:, part].astype(np.float64)
        scores = SURENESS * coef @ rows
        chances = expit(scores) if len(coef) == 1 else softmax(scores, axis=0)
        for hessian, spreads in zip(hessians, np.sqrt(chances * (1 - chances) * weights[part]), strict=True):
            weighted = rows * spreads
            hessian += weighted @ weighted.T
    hessians *= scale * (1 + DAMPING * np.eye(len(table)))
    return hessians


def around(coef: Array, hessians: Floats) -> Quadratic:
    return hessians, np.einsum("kij,kj->ki", hessians, coef, order="C")


@inlined
def find_start(quadratic: Quadratic, columns: Ints, factors: Floats, point: Floats, products: Floats) -> None:
    """Write the inverse Cholesky factors of the subset's Hessians, and the model's lowest point."""
    hessians, pulls = quadratic
    for label in range(len(factors)):
        for i in range(factors.shape[1]):
            for j in range(i + 1):
                products[j] = hessians[label, columns[i], columns[j]]
            pivot = border(factors[label], i, products, products[i])
            scale = 1 / np.sqrt(pivot) if pivot > 0 else 0.0
            for j in range(i + 1):
                factors[label, i, j] *= scale
            point[label, i] = pulls[label, columns[i]]
    multiply(factors, point)


@inlined
def multiply(factors: Floats, rows: Floats) -> None:
    """Each of ``rows`` by its triangular factor, in place, which takes a gradient to the coordinates."""
    for label in range(len(factors)):
        for i in range(factors.shape[1] - 1, -1, -1):
            product = 0.0
            for j in range(i + 1):
                product += factors[label, i, j] * rows[label, j]
            rows[label, i] = product


@inlined
def to_coefficients(factors: Floats, point: Floats, coef: Array, sums: Floats) -> None:
    n_scores, size = point.shape
    for label in range(n_scores):
        for j in range(size):
            sums[label, j] = 0.0 if len(factors) else point[label, j]
        for i in range(size if len(factors) else 0):
            along = point[label, i]
            for j in range(i + 1):
                sums[label, j] += along * factors[label, i, j]
    for j in range(size):
        # What all classes share changes no probability, and the real fit leaves it at zero.
        shared = 0.0
        for label in range(n_scores if len(factors) > 1 else 0):
            shared += sums[label, j] / n_scores
        for label in range(n_scores):
            coef[label, j] = sums[label, j] - shared
