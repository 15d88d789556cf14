"""Methods that look at which rows are near one another, in all columns at once."""

import numpy as np
from numpy.random import Generator
from scipy import linalg
from sklearn.metrics.pairwise import rbf_kernel

from searchfs.toolkit import Array, Floats, Ints
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import Design, design, ratio
from searchfs_plugins.method import Target, dense_limit, sample, sample_rows, supervised, unsupervised

LANES = 16


def _range_scaled(numbers: Design) -> tuple[Array, int]:
    """Rows of whole numbers, in which a column's range is the returned unit: their sums are exact."""
    values = numbers.dense()
    n_rows, width = values.shape
    unit = 2 ** (30 - width.bit_length())
    # Two dummies differ when a category does, so each counts half.
    spans = np.where(np.bincount(numbers.owner)[numbers.owner] > 1, unit / 2, unit)
    values -= values.min(axis=0)
    values *= ratio(spans, values.max(axis=0))
    scaled = np.zeros((n_rows, -(-width // LANES) * LANES), dtype=np.int32)
    scaled[:, :width] = np.rint(values, out=values)
    return scaled, unit


def _class_weights(classes: Ints, found: Array) -> Floats:
    """Hits count against a column, and misses for it by the prior of their class."""
    priors = np.bincount(classes) / len(classes)
    weights = ratio(priors, 1 - priors[classes, None])
    weights[np.arange(len(classes)), classes] = -1
    return found * ratio(weights, len(classes) * found.sum(axis=2))[:, :, None]


def _regression_weights(y: Floats, neighbours: Array, found: Array) -> Floats:
    """A difference counts for a column as far as the target differs too, and against it otherwise."""
    differs = found * ratio(np.abs(y[neighbours] - y[:, None, None]), np.ptp(y))
    agrees = found - differs
    return ratio(differs, differs.sum()) - ratio(agrees, agrees.sum())


@supervised()
def relieff(
    columns: Columns, target: Target, rng: Generator, *, n_neighbors: int = 10, max_rows: int | None = 10_000
) -> Floats:
    """ReliefF, or RReliefF for regression (Robnik-Šikonja and Kononenko 2003)."""
    from searchfs_plugins.kernels.distances import nearest_by_class, weighted_differences

    columns, target = sample(columns, target, dense_limit(columns, max_rows), rng)
    numbers = design(columns)
    values, unit = _range_scaled(numbers)
    classes = target.tallies()[0]
    neighbours = nearest_by_class(values, classes, min(n_neighbors, np.bincount(classes).max()))
    found = neighbours >= 0
    if target.n_classes:
        weights = _class_weights(classes, found)
    else:
        weights = _regression_weights(target.values, neighbours, found)
    return numbers.total(weighted_differences(values, neighbours, weights)[: len(numbers.owner)] / unit)


@unsupervised
def spec(
    columns: Columns,
    rng: Generator,
    *,
    gamma: float | None = None,
    n_clusters: int | None = None,
    max_rows: int | None = 2_000,
) -> Floats:
    """How smoothly a column varies over an RBF graph of the rows (Zhao and Liu 2007).

    The score is 1 minus the paper's second function, or with ``n_clusters`` its third.
    """
    numbers = design(columns.take(sample_rows(columns.n_rows, dense_limit(columns, max_rows), rng)))
    values = numbers.dense()
    graph = rbf_kernel(values, gamma=gamma or 1 / max(int(values.any(axis=0).sum()), 1))
    degrees = graph.sum(axis=1)
    # This takes out the Laplacian's trivial eigenvector.
    values -= degrees @ values / degrees.sum()
    if n_clusters is None:
        smooth = np.einsum("ij,ij->j", values, graph @ values)
    else:
        roots = np.sqrt(degrees)[:, None]
        leading = [max(len(graph) - n_clusters, 0), len(graph) - 1]
        similarities, vectors = linalg.eigh(graph / roots / roots.T, subset_by_index=leading)
        smooth = (1 + similarities) @ np.square((roots * vectors).T @ values)
    return ratio(numbers.total(smooth), numbers.total(degrees @ np.square(values)))
