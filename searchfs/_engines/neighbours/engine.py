"""Nearest neighbours, from distances that add up column by column."""

import math
from functools import cached_property
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold, Limits
from searchfs._engines.neighbours import scans, tree
from searchfs._engines.neighbours.exact import Exact, Query, count_votes, distances_to
from searchfs._engines.neighbours.kernels import DECLINED, SEARCHED, SETTLED, nearest
from searchfs._engines.neighbours.rough import EPS32, ROWS
from searchfs._engines.neighbours.tables import build_tables, for_single_columns
from searchfs._engines.neighbours.ties import TieBreaker, can_ask_brute_force
from searchfs._engines.options import is_count, is_n_jobs
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import PREDICT
from searchfs._utils.arrays import Array, Bools, Floats, Ints

POWERS = {"euclidean": 2, "l2": 2, "manhattan": 1, "cityblock": 1, "l1": 1}
# With more columns, scikit-learn's algorithm="auto" compares all pairs of rows.
WIDEST_TREE = 15
# Shortlists cost the square of their length, so scikit-learn's heaps win with more neighbours.
MOST_NEIGHBOURS, MOST_IN_TREE = 200, 40
SOME_ROWS, MANY_ROWS = 1_000, 5_000
# Once a subset's columns outgrow the cache, scikit-learn's matrix products win, unless they are few.
CACHED_VALUES, FEW_COLUMNS = 3_000_000, 30
# One-hot columns are read one by one, and their many ties have most subsets refitted after all.
MOST_LEVELS, MOST_SPARSE_COLUMNS = 100, 300
# Up to so many columns of counts, most rows tie, and a tree finds all neighbours soonest.
WIDEST_TIED = 3
# Subsets are scanned if at most this share of their values is off the centre.
MOST_OFF_CENTRE = 0.6
EPS64 = 2.0**-52
UNWEIGHTED = np.empty((0, 0, 0))


class Neighbours(Engine):
    """Where rows tie for the last place and that matters, a ``TieBreaker`` says which the real model takes.

    For all of leave-one-out at once, a row whose tie it does not settle is left to its own fold.
    """

    name = "knn"
    options: ClassVar = {
        "n_neighbors": lambda k: is_count(k) and k <= MOST_NEIGHBOURS,
        "weights": lambda weights: weights is None or (isinstance(weights, str) and weights == "distance"),
        "algorithm": lambda algorithm: algorithm in ("kd_tree", "ball_tree", "brute"),
        "leaf_size": is_count,
        "p": lambda p: isinstance(p, Real) and float(p) in (1, 2),
        "metric": lambda metric: isinstance(metric, str) and metric in POWERS,
        "n_jobs": is_n_jobs,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self._n_candidates = fold.n_train - fold.leaves_one_out
        if self._n_candidates < max(model.n_neighbors, 2):
            raise Unsupported("a fold has too few training rows")
        has_rough_target = np.asarray(fold.problem.y).dtype in (np.float32, np.float16)
        self.exact = not (fold.prepared.mixes_precisions or has_rough_target)
        self._model, self._by_distance = model, model.weights == "distance"
        self._power = POWERS.get(model.metric, int(model.p))
        self._query = self._read_query()
        # Enough to see past the k-th, in whole tiles.
        self._n_kept = math.ceil((self._query.k + 2) / ROWS) * ROWS
        self._exact, self._rough = build_tables(fold, self._power, self._n_kept * ROWS)
        # How often two rows have the same value, by column.
        self._repeats = np.mean(self._exact.train[:-1][:64] == self._exact.train[1:65], axis=0)
        self._mean_repeats = float(self._repeats.mean())
        self._ties = TieBreaker(model, fold, self._query)
        # The share of each column that a scan reads.
        self._off_centre = (self._rough.test[:, : min(fold.n_test, 256)] != 0).mean(axis=1)

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        return Limits(MOST_LEVELS, MOST_SPARSE_COLUMNS if may_be_sparse else math.inf)

    def _may_tie(self) -> bool:
        """Counted votes and sums of whole numbers are the same in any order."""
        targets = self._exact.targets
        return self._by_distance or bool(((targets % 1 != 0) | (np.abs(targets) > 2**40)).any())

    def seconds(self, batch: Batch, size: int) -> float:
        n_train, n_test = self.fold.n_train, self.fold.n_test
        weighing = 3e-8 * self._query.k * n_test * self._by_distance
        searching = self._row_seconds(batch, size) * n_test
        building = 1e-4 + n_train * (1e-7 + 5e-8 * size)
        if self.fold.leaves_one_out:
            n_tied = n_test * min(n_train * self._mean_repeats**size, 1.0)
            return float(1e-6 + searching + weighing + n_tied * building / 5)
        if size <= min(self._query.widest_tree, WIDEST_TREE):
            searching = min(searching, building / 10 + 4e-8 * (self._query.k + 1) * 1.6**size * n_test)
        chance_of_ties = min(n_train * n_test * self._mean_repeats**size, 1.0)
        return float(1e-6 + searching + weighing + chance_of_ties * building)

    def respond(self, batch: Batch) -> Floats:
        if not 0 < (n_lone := batch.sizes.count(1)) < len(batch):
            return self._respond(batch, self._single_columns if n_lone else self._exact)
        lone = np.equal(batch.sizes, 1)
        parts = [self.respond(batch.take(np.flatnonzero(part).tolist())) for part in (lone, ~lone)]
        outputs = np.empty((len(batch), *parts[0].shape[1:]))
        outputs[lone], outputs[~lone] = parts
        return outputs

    def respond_shuffled(self, columns: Subset, groups: Batch) -> Floats:
        """Where rows tie for the last place, it need not take those that the real model takes."""
        (places, order, _), query = self.fold.shuffle, self._query
        exact = self._exact._replace(test=self._exact.train[np.r_[places, 0]])
        rough = self._rough._replace(test=self._rough.train.take(places, axis=1))
        shape = len(groups), len(places), query.k
        chosen, distances = np.empty(shape, np.int32), np.empty(shape if self._by_distance else (0, 0, 0))
        subset = np.array(columns, np.intp)
        room = scans.lay_out(rough, self.fold.n_train, subset, query)
        scans.scan_shuffled(exact, rough, query, subset, *groups.packed[1:], order, *room, chosen, distances)
        return self._outputs(chosen, self._weights(distances) if self._by_distance else UNWEIGHTED)

    def _read_query(self) -> Query:
        model, fold, squared = self._model, self.fold, self._power == 2
        if model.algorithm == "brute" or fold.prepared.may_be_sparse:
            widest_tree = 0
        elif model.algorithm == "auto":
            widest_tree = WIDEST_TREE if model.n_neighbors < self._n_candidates // 2 else 0
        else:
            widest_tree = fold.n_columns
        self._widest_tree = widest_tree
        query = Query(
            k=int(model.n_neighbors),
            squared=squared,
            n_vote_classes=fold.n_classes if self.response == PREDICT and not self._by_distance else 0,
            widest_tree=widest_tree,
            precision=4 * EPS32 if fold.problem.table.has_single_precision else (fold.n_columns + 8) * EPS64,
            # A ball tree prunes by rounded radii, and brute force gets squared distances from dot products.
            tree_noise=8 * EPS64 * (model.algorithm == "ball_tree"),
            brute_noise=4 * EPS64 * squared,
            asks_brute_force=can_ask_brute_force(model, fold),
            leaves_one_out=fold.leaves_one_out,
        )
        if fold.rescaling is None:
            return query
        # Each fold's own scaler rounds otherwise than the one that was fitted on all rows.
        return query._replace(widest_tree=0, precision=1e-10, brute_noise=1e-11)

    @cached_property
    def _single_columns(self) -> Exact:
        return for_single_columns(self.fold, self._exact)

    @cached_property
    def _outliers(self) -> dict[int, Bools]:
        """By column, the rows that ``fold.rescaling`` leaves to their own folds."""
        unknown = np.empty((0, 0), bool) if self.fold.rescaling is None else np.isnan(self.fold.rescaling.T)
        return {column: rows for column, rows in enumerate(unknown) if rows.any()}

    def _row_seconds(self, batch: Batch, size: int) -> float:
        """The kernel's time for one subset and one scored row."""
        per_pair = 7e-11 if self.fold.n_train < 8_000 else 1.2e-10
        return 5e-10 * self._n_kept**2 + self.fold.n_train * (per_pair + 1e-11 * _columns_read(batch, size))

    def _respond(self, batch: Batch, exact: Exact) -> Floats:
        query, shape = self._query, (len(batch), self.fold.n_test)
        chosen, tied = np.zeros((*shape, query.k), np.int32), np.zeros(shape, bool)
        states, noises = np.zeros(len(batch), np.intp), np.zeros(len(batch))
        if self._rough.train.size > CACHED_VALUES:
            widest = max(CACHED_VALUES / self.fold.n_train, FEW_COLUMNS)
            states[[_columns_read(batch, size) > widest for size in batch.sizes]] = DECLINED
        self._search_singly(batch, exact, states, noises, chosen, tied)
        if not states.all():
            nearest(exact, self._rough, query, self._n_kept, *batch.packed, states, noises, chosen, tied)
        for subset in np.flatnonzero(tied.any(axis=1) & (states != DECLINED)).tolist():
            columns, rows = np.array(batch[subset], np.intp), tied[subset]
            if query.leaves_one_out:
                if len(columns) <= self._widest_tree:
                    self._ties.settle_left_out(exact, columns, chosen[subset], rows)
            elif (found := self._ties.nearest(exact, columns, rows)) is None:
                states[subset] = DECLINED
            else:
                chosen[subset, rows] = found
        if self._by_distance:
            outputs = self._weighted_outputs(batch, exact, chosen, noises)
        else:
            outputs = self._outputs(chosen, UNWEIGHTED)
        outputs[states == DECLINED] = np.nan
        if query.leaves_one_out:
            outputs[tied] = np.nan
            for column, rows in self._outliers.items():
                outputs[np.ix_(np.array([column in columns for columns in batch]), rows)] = np.nan
        return outputs

    def _search_singly(
        self, batch: Batch, exact: Exact, states: Ints, noises: Floats, chosen: Array, tied: Bools
    ) -> None:
        """Search the subsets for which there is a quicker way than comparing all pairs of rows."""
        query, n_train = self._query, self.fold.n_train
        if n_train < SOME_ROWS:
            return
        for subset in np.flatnonzero(states != DECLINED).tolist():
            columns = np.array(batch[subset], np.intp)
            size, has_tree = len(columns), len(columns) <= query.widest_tree
            noise = (size + 2) * exact.magnitudes[columns].sum()
            noises[subset] = noise = noise * (query.tree_noise if has_tree else query.brute_noise)
            if has_tree and size <= WIDEST_TIED and self._ties_mostly(columns) and self._ties.has_own_tree:
                states[subset], tied[subset] = SEARCHED, True
            elif self._is_worth_scanning(batch, columns):
                # A row with more in doubt is settled sooner as a tie, if that does not mean a refit.
                most = (
                    2 * query.k + 16 if has_tree else 20 * query.k if query.asks_brute_force else n_train // 4
                )
                room = scans.lay_out(self._rough, n_train, columns, query)
                scans.scan(
                    exact, self._rough, query, columns, noise, most, *room, chosen[subset], tied[subset]
                )
                states[subset] = SEARCHED
            elif has_tree and n_train >= MANY_ROWS:
                seconds = self._row_seconds(batch, size)
                states[subset] = self._search_tree(
                    exact, columns, noise, seconds, chosen[subset], tied[subset]
                )

    def _is_worth_scanning(self, batch: Batch, columns: Ints) -> bool:
        """A scan reads a column twice as fast as a comparison of all pairs, but shares no base."""
        n_read, size = self._off_centre[columns].sum(), len(columns)
        n_paired = max(_columns_read(batch, size), abs(size - len(batch.base)))
        is_quicker = n_read < min(MOST_OFF_CENTRE * size, 2 * n_paired + 3)
        suits_tree = size <= self._query.widest_tree and self.fold.n_train > MANY_ROWS * size
        return bool(
            is_quicker and not (suits_tree or self.fold.leaves_one_out) and self._query.k <= MOST_IN_TREE
        )

    def _ties_mostly(self, columns: Ints) -> bool:
        n_copies = self.fold.n_train * np.prod(self._repeats[columns])
        return bool(n_copies > 10 * self._query.k and not self.fold.leaves_one_out)

    def _search_tree(
        self, exact: Exact, columns: Ints, noise: float, seconds: float, chosen: Array, tied: Bools
    ) -> int:
        """The subset's state after a search that may take so many ``seconds`` for each scored row."""
        query, n_kept, size = self._query, self._query.k + 2, len(columns)
        if seconds < 1e-7 * (query.k + size):
            return SETTLED
        if query.k > MOST_IN_TREE:
            return DECLINED if seconds > 1e-7 * query.k * size else SETTLED
        points, test = exact.train.take(columns, axis=1), exact.test.take(columns, axis=1)
        order, nodes, cuts = tree.grow(points, n_kept + query.leaves_one_out)
        grown = points.take(order, axis=0), exact.targets, order, nodes, cuts
        if tree.search(*grown, test, query, n_kept, noise, seconds / (4e-9 + 3e-10 * size), chosen, tied):
            return SEARCHED
        tied[:] = False
        return SETTLED

    def _weights(self, distances: Floats) -> Floats:
        """Of neighbours with the nearest first."""
        with np.errstate(divide="ignore"):
            return np.where(distances[..., :1] == 0, distances == 0, 1 / distances ** (1 / self._power))

    def _weighted_outputs(self, batch: Batch, exact: Exact, chosen: Array, noises: Floats) -> Floats:
        """NaN where the rounding of the real model's weights, or its order of adding them, may show."""
        distances = distances_to(exact, self._query.squared, *batch.packed, chosen)
        order = distances.argsort(axis=2)
        chosen, distances = np.take_along_axis(chosen, order, 2), np.take_along_axis(distances, order, 2)
        is_brute = np.greater(batch.sizes, self._query.widest_tree)[:, np.newaxis]
        # NumPy adds 8 or more values out of order. Rows at no distance have a vote of exactly 1.
        is_rounded = (is_brute | (self._query.k >= 8)) & (distances[..., 0] > 0)
        outputs = self._outputs(chosen, self._weights(distances), is_rounded)
        # Brute force gets distances from dot products. Rescaling only rounds the values themselves.
        by_products = np.greater(batch.sizes, self._widest_tree)
        least = np.where(by_products, 1e6, 1.0 * (self.fold.rescaling is not None)) * noises
        outputs[distances[..., 0] < least[:, np.newaxis]] = np.nan
        return outputs

    def _outputs(self, chosen: Array, weights: Floats, is_rounded: Bools | None = None) -> Floats:
        targets = self._exact.targets
        if not self.fold.n_classes:
            means: Floats = np.average(targets[chosen], 2, weights if self._by_distance else None)
            return means
        votes = np.zeros((*chosen.shape[:2], self.fold.n_classes))
        count_votes(targets, chosen, weights, votes)
        if self.response != PREDICT:
            votes /= votes.sum(axis=2, keepdims=True) if self._by_distance else self._query.k
            return votes
        labels = np.asarray(votes.argmax(axis=2), np.float64)
        if is_rounded is not None and is_rounded.any():
            n_leading = (votes > (1 - 1e-5) * votes.max(axis=2, keepdims=True)).sum(axis=2)
            labels[is_rounded & (n_leading > 1)] = np.nan
        return labels


def _columns_read(batch: Batch, size: int) -> float:
    """For one subset, with its share of the base."""
    return 1 + len(batch.base) / len(batch) if batch.base else size
