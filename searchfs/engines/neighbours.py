"""Nearest neighbours, from distances that add up column by column."""

import math
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.neighbors import BallTree, KDTree
from sklearn.pipeline import make_pipeline

from searchfs.arrays import Array, Bools, Floats
from searchfs.core.batch import Batch, Subset
from searchfs.engines import neighbours_kernels as kernels
from searchfs.engines.base import Engine, Fold
from searchfs.engines.neighbours_tiles import LANES, ROWS
from searchfs.evaluation.losses import PREDICT
from searchfs.evaluation.origins import split_pipeline
from searchfs.evaluation.prepared import Unsuitable
from searchfs.evaluation.refit import is_blind_to_frames

POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
# With more columns, scikit-learn's algorithm="auto" compares all pairs of rows.
WIDEST_TREE = 15
UNWEIGHTED = np.empty((0, 0))


def _is_count(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) >= 1


class Neighbours(Engine):
    """Where rows tie for the last place and that matters, scikit-learn's own tree says which it takes."""

    name = "knn"
    options: ClassVar = {
        "n_neighbors": _is_count,
        "weights": lambda weights: weights in ("distance", None),
        "algorithm": lambda algorithm: algorithm in ("kd_tree", "ball_tree", "brute"),
        "leaf_size": _is_count,
        "p": lambda p: isinstance(p, Real) and float(p) in (1, 2),
        "metric": lambda metric: isinstance(metric, str) and metric in POWERS,
        "n_jobs": lambda n_jobs: isinstance(n_jobs, Integral) and int(n_jobs) != 0,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        k, table = int(model.n_neighbors), fold.problem.table
        if k > fold.n_train:
            raise Unsuitable("a fold has fewer training rows than n_neighbors")
        self._power = POWERS.get(model.metric, int(model.p))
        self._by_distance = model.weights == "distance"
        self._tree = BallTree if model.algorithm == "ball_tree" else KDTree
        self._leaf_size = model.leaf_size
        self._widest_tree = 0 if model.algorithm == "brute" or fold.prepared.may_be_sparse else math.inf
        if model.algorithm == "auto":
            self._widest_tree = min(self._widest_tree, WIDEST_TREE if k < fold.n_train // 2 else 0)
        by_majority = bool(fold.n_classes) and self.response == PREDICT and not self._by_distance
        precision = 4 * kernels.EPS32 if table.has_single_precision else (fold.n_columns + 8) * kernels.EPS64
        self._rule = kernels.Rule(k, self._power == 2, by_majority, precision)
        self._tables = _tables(fold, k, self._power)
        self._reach = np.abs(self._tables.test[: fold.n_columns]).max(axis=1) ** 2

    def seconds(self, batch: Batch, size: int) -> float:
        n_new_columns = 1 if batch.base else size
        return 1e-6 + self.fold.n_test * (6e-8 + self.fold.n_train * (5e-11 + 1e-11 * n_new_columns))

    def respond(self, batch: Batch) -> Array:
        sizes = np.array(batch.sizes)
        has_tree = sizes <= self._widest_tree
        noises = np.where(has_tree, 0.0, self._noises(batch, sizes))
        answered = np.ones(len(batch), bool)
        chosen = np.zeros((len(batch), self.fold.n_test, self._rule.k), np.int32)
        tied = np.zeros(chosen.shape[:2], bool)
        kernels.nearest(self._tables, self._rule, *batch.packed, noises, has_tree, answered, chosen, tied)
        with config_context(assume_finite=True):
            for subset in np.flatnonzero(tied.any(axis=1) & answered):
                chosen[subset, tied[subset]] = self._ask_tree(batch[subset], tied[subset])
        weights = UNWEIGHTED
        if self._by_distance:
            distances = kernels.distances_to(self._tables, self._rule.squared, *batch.packed, chosen)
            answered &= distances.min(axis=(1, 2)) >= 1e7 * noises
            order = distances.argsort(axis=2)
            chosen, distances = np.take_along_axis(chosen, order, 2), np.take_along_axis(distances, order, 2)
            weights = _inverse_distances(distances.reshape(-1, self._rule.k) ** (1 / self._power))
        outputs = self._outputs(chosen.reshape(-1, self._rule.k), weights)
        outputs = outputs.reshape(*tied.shape, *outputs.shape[1:])
        outputs[~answered] = np.nan
        return outputs

    def _noises(self, batch: Batch, sizes: Array) -> Floats:
        """The most by which a squared distance from dot products is off, beyond a share of itself."""
        base, flips, offsets = batch.packed
        reaches = np.bincount(
            np.repeat(np.arange(len(batch)), np.diff(offsets)), self._reach[flips], len(batch)
        )
        noises: Floats = (
            4 * (sizes + 2) * kernels.EPS64 * (reaches + self._reach[base].sum()) * self._rule.squared
        )
        return noises

    def _ask_tree(self, subset: Subset, rows: Bools) -> Array:
        tables = self._tables
        columns = list(subset) if len(subset) > 1 else [subset[0] + tables.lone_shift]
        tree = self._tree(
            tables.train[columns].T, self._leaf_size, "euclidean" if self._rule.squared else "manhattan"
        )
        queries = np.ascontiguousarray(tables.test[columns][:, rows].T)
        _, firsts, copies = np.unique(queries.view(f"V{queries.strides[0]}").ravel(), True, True)
        chosen: Array = tree.query(queries[firsts], self._rule.k, return_distance=False)[copies]
        return chosen

    def _outputs(self, chosen: Array, weights: Floats) -> Floats:
        if not self.fold.n_classes:
            means: Floats = np.average(
                self._tables.targets[chosen], 1, weights if self._by_distance else None
            )
            return means
        votes = np.zeros((len(chosen), self.fold.n_classes))
        kernels.tally(self.fold.y_train, chosen, weights, votes)
        if self.response == PREDICT:
            return votes.argmax(axis=1).astype(np.float64)
        votes /= votes.sum(axis=1, keepdims=True) if self._by_distance else self._rule.k
        return votes


def _inverse_distances(distances: Floats) -> Floats:
    """Neighbours at no distance share all the weight."""
    with np.errstate(divide="ignore"):
        return np.where(distances[:, :1] == 0, distances == 0, 1 / distances)


def _tables(fold: Fold, k: int, power: int) -> kernels.Tables:
    problem, steps = fold.problem, split_pipeline(fold.problem.estimator)[0]
    # NumPy sums a lone column in another order than columns side by side. A scaler then gives other last
    # digits, which decide ties. In a column-major table, every column is summed as if it were alone.
    has_lone_values = (
        bool(steps)
        and fold.prepared.outputs is None
        and (not problem.table.is_frame or is_blind_to_frames(problem))
    )
    fold.reserve((12 + 8 * has_lone_values) * fold.n_columns * (fold.n_train + fold.n_test))
    train, test = fold.read_train().T, fold.read_test().T
    centres = train.mean(axis=1, keepdims=True)
    spans = np.maximum(train.max(axis=1), test.max(axis=1)) - np.minimum(train.min(axis=1), test.min(axis=1))
    if spans.max() > 1e100:
        raise Unsuitable("X has values beyond 1e100")
    scale = 2.0**40 / max(spans.max(), 1e-100)
    rough_train = _padded((train - centres) * scale, ROWS, ROWS * kernels.n_slots(k))
    rough_test = _padded((test - centres) * scale, LANES, LANES)
    if has_lone_values:
        pipeline, X, rows = make_pipeline(*map(clone, steps)), problem.table.numbers, fold.prepared.train
        train = np.vstack(
            [train, np.asarray(pipeline.fit_transform(np.asfortranarray(X[rows]), problem.y_at(rows))).T]
        )
        test = np.vstack([test, np.asarray(pipeline.transform(X[fold.prepared.test])).T])
    return kernels.Tables(
        np.ascontiguousarray(train),
        np.ascontiguousarray(test),
        rough_train,
        rough_test,
        float(scale),
        (spans * scale) ** power,
        fold.n_columns * has_lone_values,
        fold.y_train.astype(np.float64),
        fold.n_classes,
    )


def _padded(values: Floats, multiple: int, least: int) -> Array:
    length = values.shape[1]
    padded = np.zeros((len(values), max(math.ceil(length / multiple) * multiple, least)), np.float32)
    padded[:, :length] = values
    return padded
