"""Which of several rows at one distance the real model takes, for the few scored rows where that matters."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.neighbors import BallTree, KDTree, NearestNeighbors

from searchfs._engines.base import Fold
from searchfs._engines.neighbours.exact import Exact, Query
from searchfs._engines.neighbours.real_products import (
    GROUP,
    nearest_by_products,
    nearest_of_integers,
    products_agree,
    rounds_alike,
)
from searchfs._engines.neighbours.real_tree import nearest_in_tree, tree_agrees
from searchfs._engines.neighbours.scaling import scaled, scaling_agrees
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs._utils.thread_limits import most_openmp_threads, one_blas_thread, one_thread

# With more chunks of scored rows for each thread, brute force shares out those and not the training rows.
CHUNKS_FOR_A_THREAD = 4
# So many are compared sooner than the tied rows are picked out.
FEW_PAIRS = 30_000
# Rows in all the trees of one left-out subset. They take a second or two, in which the clock is not read.
MOST_PLANTED = 5e7


def can_ask_brute_force(model: Any, fold: Fold) -> bool:
    """Whether its neighbours are a Euclidean ``NearestNeighbors``', and their distances do not count."""
    is_euclidean = model.metric == "euclidean" or (model.metric == "minkowski" and model.p == 2)
    is_in_chunks = fold.problem.sklearn_config["enable_cython_pairwise_dist"]
    return bool(is_euclidean and is_in_chunks and fold.is_plain and model.weights != "distance")


class TieBreaker:
    """A tree answers each row on its own. Brute force does so only if it is asked in the same way."""

    def __init__(self, model: Any, fold: Fold, query: Query) -> None:
        self._model, self._fold, self._query = model, fold, query
        self._config = dict(fold.problem.sklearn_config)
        self._chunk: int = self._config["pairwise_dist_chunk_size"]
        # Those that the model gets, if no step comes between.
        self._dtypes = set() if split_pipeline(fold.problem.estimator)[0] else fold.problem.table.dtypes

    @property
    def has_own_tree(self) -> bool:
        """Whether a quicker tree can stand in for the real one."""
        return self._model.algorithm != "ball_tree" and tree_agrees()

    def nearest(self, exact: Exact, columns: Ints, rows: Bools) -> Array | None:
        """The neighbours of these scored ``rows``, or None to have the subset refitted."""
        model, query, points = self._model, self._query, exact.test.take(columns, axis=1)
        if len(columns) > query.widest_tree:
            train = exact.train.take(columns, axis=1)
            return self._by_brute_force(train, points, rows) if query.asks_brute_force else None
        if self.has_own_tree:
            return nearest_in_tree(
                exact.train, columns, points[rows], query.k, query.squared, model.leaf_size
            )
        kind = BallTree if model.algorithm == "ball_tree" else KDTree
        metric = "euclidean" if query.squared else "manhattan"
        real = kind(exact.train.take(columns, axis=1), model.leaf_size, metric)
        points, copies = _distinct(points[rows])
        return np.asarray(real.query(points, query.k, return_distance=False)[copies])

    def settle_left_out(self, exact: Exact, columns: Ints, chosen: Array, tied: Bools) -> None:
        """For all of leave-one-out: settle each ``tied`` row by a tree of the others, if that is quick."""
        fold, query, points, is_open = self._fold, self._query, exact.train.take(columns, axis=1), tied
        scaler: Any = next(iter(split_pipeline(fold.problem.estimator)[0]), None)
        if fold.rescaling is not None:
            if len(columns) > 1 or not np.ptp(points) or not scaling_agrees(scaler.__class__):
                return
            points = np.asarray(fold.problem.table.numbers[:, columns], np.float64)
            is_open = tied & np.isfinite(fold.rescaling[:, columns[0]])
        rows, places = np.flatnonzero(is_open).tolist(), np.arange(len(columns))
        if len(rows) * len(tied) > MOST_PLANTED or not self.has_own_tree:
            return
        for row in rows:
            others, point = np.concatenate([points[:row], points[row + 1 :]]), points[row : row + 1]
            if scaler is not None:
                values = scaled(scaler, others, np.concatenate([others, point]))
                others, point = values[:-1], values[-1:]
            found = nearest_in_tree(others, places, point, query.k, query.squared, self._model.leaf_size)[0]
            chosen[row], tied[row] = found + (found >= row), False

    def _by_brute_force(self, train: Floats, points: Floats, rows: Bools) -> Array | None:
        """It takes another way for integers, so whole numbers of an unknown dtype are refitted."""
        dtypes = self._dtypes
        if dtypes == {np.dtype(np.float64)} or (points[:: 1 + len(points) // 16] % 1).any():
            return self._among_floats(train, points, rows)
        are_integers = dtypes and all(isinstance(one, np.dtype) and one.kind == "i" for one in dtypes)
        largest = max(np.abs(train).max(), np.abs(points).max())
        if not (are_integers and 4 * points.shape[1] * largest**2 < 2**53 and products_agree()):
            return None
        distinct, copies = _distinct(points[rows])
        parts = np.split(distinct, range(self._chunk, len(distinct), self._chunk))
        return np.vstack([nearest_of_integers(train, part, self._query.k) for part in parts])[copies]

    def _among_floats(self, train: Floats, points: Floats, rows: Bools) -> Array | None:
        asked, places = points, np.flatnonzero(rows)
        if len(points) * len(train) > FEW_PAIRS:
            asked, places = _stand_ins(points, rows)
            chunks = self._chunks(train), self._chunks(points) | self._chunks(asked)
            if len(asked) > len(points) or not rounds_alike(*chunks, points.shape[1]):
                asked, places = points, np.flatnonzero(rows)
        is_in_order = self._goes_in_order()
        if is_in_order and products_agree():
            with one_blas_thread():
                return nearest_by_products(train, asked, self._query.k, self._chunk)[1][places]
        if not is_in_order and len(points) > CHUNKS_FOR_A_THREAD * self._chunk:
            return None
        with one_thread() if is_in_order else nullcontext(), config_context(**self._config):
            real = NearestNeighbors(n_neighbors=self._query.k, algorithm="brute").fit(train)
            found: Array = real.kneighbors(asked, return_distance=False)[places]
        return found

    def _goes_in_order(self) -> bool:
        """Whether one thread meets all training rows. Threads that share them out keep other ties."""
        fold = self._fold
        if fold.problem.one_thread or fold.n_train <= self._chunk or fold.n_train < fold.n_test:
            return True
        n_threads = most_openmp_threads()
        return bool(n_threads == 1 or fold.n_test > CHUNKS_FOR_A_THREAD * self._chunk * n_threads)

    def _chunks(self, rows: Floats) -> frozenset[int]:
        return frozenset([min(len(rows), self._chunk), len(rows) % self._chunk or self._chunk])


def _stand_ins(points: Floats, rows: Bools) -> tuple[Floats, Ints]:
    """Few points in whole groups, and if need be those left over; and the places of ``rows`` among them."""
    n_whole = len(points) // GROUP * GROUP
    distinct, copies = _distinct(points[:n_whole][rows[:n_whole]])
    groups = np.resize(distinct, (-(-len(distinct) // GROUP) * GROUP, points.shape[1]))
    if not len(left_over := np.flatnonzero(rows[n_whole:])):
        return groups, copies
    return np.vstack([groups, points[n_whole:]]), np.r_[copies, len(groups) + left_over]


def _distinct(points: Floats) -> tuple[Floats, Ints]:
    """Without repeats, and which of them each of ``points`` is."""
    places: dict[bytes, int] = {}
    copies = np.array([places.setdefault(point.tobytes(), len(places)) for point in points], np.intp)
    return points[np.unique(copies, return_index=True)[1]], copies
