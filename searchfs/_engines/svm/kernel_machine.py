"""What ``SVC`` and ``SVR`` compute: one machine for regression, or one for each pair of classes."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.classifiers.class_weights import class_weights
from searchfs._engines.svm.decomposition import MOST_STEPS, Workspace, fit
from searchfs._engines.svm.kernel_sums import BLOCK, KERNELS, LINEAR, POLY, RBF, SIGMOID
from searchfs._engines.svm.points import gather, merge_equal_rows
from searchfs._engines.svm.rows import Rows
from searchfs._engines.svm.shuffled import add_shuffled_sums
from searchfs._engines.svm.smo import COEF
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Array, Floats, Ints

# The largest working set, whose kernel matrix takes 16 MiB.
LARGEST_SET = 2_048
# All rows are one working set up to so many, and so many more for each column.
AT_ONCE, AT_ONCE_FOR_A_COLUMN = 600, 100
# The sigmoid kernel has local optima, and only the real solver's own steps, on all rows at once, find the
# same one. So many rows fill a cache of the real solver's size.
MOST_SIGMOID_ROWS = 7_000
# A subset is refitted if rounding may move its outputs by this share of the targets' spread,
MOST_ERROR = 0.01
# or if its RBF kernel is on average so close to 1 that float32 loses the differences.
LEAST_DISTANCE = 1e-5
# Below this share of the outputs' size, steps only chase the kernel's rounding.
LEAST_TOL = 1e-4


class Task(NamedTuple):
    """One machine's rows, with their targets and the lower and upper bounds of their coefs."""

    rows: Ints
    targets: Floats
    bounds: Floats


class KernelMachine:
    def __init__(self, model: Any, rows: Rows) -> None:
        self._model, self._kind = model, KERNELS.index(model.kernel)
        self._kernel = self._kind, float(model.coef0), int(model.degree)
        self._means, self._variances = rows.train.mean(axis=0), rows.train.var(axis=0)
        self._table = np.ascontiguousarray(np.vstack([rows.train, rows.scored]).T)
        if self._kind in (RBF, LINEAR):
            # That changes neither model, and keeps an offset from using up float32's digits.
            self._table -= self._means[:, np.newaxis]
        self._scored = np.arange(len(rows.train), self._table.shape[1])
        costs, self._offset, spread = float(model.C) * rows.weights, 0.0, 1.0
        if rows.classes is None:
            kept = np.flatnonzero(costs)
            self.n_classes, self._offset = 0, float(np.median(rows.y[kept]))
            self._tasks = [Task(kept, rows.y[kept] - self._offset, np.outer([-1, 1], costs[kept]))]
            spread = float(rows.y[kept].std()) or 1.0
        else:
            self.n_classes = len(rows.classes)
            costs = costs * class_weights(model.class_weight, rows.classes, rows.y, None)[rows.y]
            self._tasks = [_pair(rows.y, costs, *pair) for pair in combinations(range(self.n_classes), 2)]
        self._mean_cost = float(costs.mean()) / spread
        tol = max(float(model.tol), LEAST_TOL * spread * min(self._mean_cost, 1))
        self._stopping = float(model.epsilon), tol, MOST_ERROR * spread
        counts = [len(task.rows) for task in self._tasks]
        self._most_rows, self._mean_rows = max(counts), sum(counts) / len(counts)
        if self._kind == SIGMOID and self._most_rows > MOST_SIGMOID_ROWS:
            raise Unsupported(f"the svm engine takes the sigmoid kernel up to {MOST_SIGMOID_ROWS:,} rows")

    def seconds(self, size: int) -> float:
        # About half of the rows become support vectors, and each has its kernel with all rows computed.
        n_rows = self._mean_rows
        for_a_pair = 3e-10 if self._kind == LINEAR else 5e-10 + 4e-11 * size
        # The steps grow with C and with the kernel's size.
        diagonal = {LINEAR: size * self._variances.mean(), POLY: 5.0 ** self._kernel[2]}.get(self._kind, 1.0)
        n_steps = min(1 + float(self._mean_cost * diagonal) ** 0.8, MOST_STEPS)
        for_a_row = 3e-7 * n_steps + 1e-8 * size + (n_rows + len(self._scored)) * for_a_pair
        return len(self._tasks) * (3e-5 + n_rows * for_a_row)

    def outputs(self, batch: Batch) -> Floats:
        """Subsets x machines x scored rows. A pair's output is positive for its first class."""
        sums = np.zeros((len(batch), len(self._tasks), _padded(len(self._scored))), np.float32)
        intercepts = np.full((len(batch), len(self._tasks)), np.nan)
        for cell, intercept, _, _ in self._fits(batch, self._scored, sums):
            intercepts[cell] = intercept
        return self._finished(sums[:, :, : len(self._scored)], intercepts)

    def shuffled_outputs(self, subset: Subset, groups: Batch, rows: Floats, order: Ints) -> Floats:
        """Like ``outputs``, for ``rows`` with each group of columns in turn taken from those in ``order``."""
        columns, (_, members, offsets) = np.array(subset, np.intp), groups.packed
        table = np.ascontiguousarray((rows - self._means if self._kind in (RBF, LINEAR) else rows).T)
        points, shuffled = _points(len(rows), len(subset)), _points(len(rows), len(subset))
        gather(table, columns, np.arange(len(rows)), self._scale(columns), points)
        gather(table, columns, order, self._scale(columns), shuffled)
        sums = np.zeros((len(self._tasks), len(groups), _padded(len(rows))), np.float32)
        intercepts, members = np.full((1, len(self._tasks)), np.nan), columns.searchsorted(members)
        for number, (intercept, sources, coefs) in enumerate(self._machines(subset)):
            add_shuffled_sums(self._kernel, sources, coefs, points, shuffled, members, offsets, sums[number])
            intercepts[0, number] = intercept
        return self._finished(sums.transpose(1, 0, 2)[:, :, : len(rows)], intercepts)

    def coef(self, subset: Subset) -> Floats | None:
        """Machines x columns, of the linear kernel."""
        if self._kind != LINEAR:
            return None
        coef = [coefs @ sources for _, sources, coefs in self._machines(subset)]
        return np.array(coef, np.float64) if len(coef) == len(self._tasks) else None

    def _machines(self, subset: Subset) -> Iterator[tuple[float, Array, Array]]:
        """The intercept, sources and coefs of each, until one fails."""
        no_sums = np.empty((1, len(self._tasks), 0), np.float32)
        for _, intercept, work, count in self._fits(Batch([subset]), self._scored[:0], no_sums):
            n_sources = min(np.count_nonzero(work.duals[COEF, :count]), 1 if self._kind == LINEAR else count)
            yield intercept, work.sources[:n_sources], work.factors[:n_sources]

    def _fits(
        self, batch: Batch, scored: Ints, sums: Array
    ) -> Iterator[tuple[tuple[int, int], float, Workspace, int]]:
        """For each subset and machine that fits: those two, the intercept, the work and its count of rows."""
        n_rows, widest, is_convex = self._most_rows, max(batch.sizes), self._kind != SIGMOID
        work = _workspace(n_rows, widest, LARGEST_SET if is_convex else n_rows)
        points, distinct = _points(len(scored), widest), np.empty(n_rows, np.intp)
        hashes, places = np.empty(n_rows, np.uint64), np.empty(2 << n_rows.bit_length(), np.intp)
        merging = is_convex, hashes, places, distinct, work.duals, work.state
        table, bits = self._table, self._table.view(np.uint64)
        for place, subset in enumerate(batch):
            columns, size = np.array(subset, np.intp), len(subset)
            if math.isnan(scale := self._scale(columns)):
                continue
            gather(table, columns, scored, scale, points)
            for number, task in enumerate(self._tasks):
                count = merge_equal_rows(bits, columns, task.rows, task.targets, task.bounds, *merging)
                gather(table, columns, distinct[:count], scale, work.points)
                at_once = not is_convex or count <= min(AT_ONCE + AT_ONCE_FOR_A_COLUMN * size, LARGEST_SET)
                scoring = points, len(scored), sums[place, number]
                intercept = fit(self._kernel, size, count, *self._stopping, at_once, work, *scoring)
                if math.isnan(intercept):
                    break
                yield (place, number), intercept, work, count

    def _finished(self, sums: Array, intercepts: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            outputs = sums + (intercepts[:, :, np.newaxis] + self._offset)
        return np.where(np.isfinite(outputs), outputs, np.nan)

    def decision_function(self, batch: Batch) -> Floats:
        return self.scores(self.outputs(batch))

    def scores(self, outputs: Floats) -> Floats:
        """Subsets x scores x rows."""
        if self.n_classes == 2:
            return -outputs
        if self._model.decision_function_shape == "ovo":
            return outputs
        # Votes, whose ties the outputs break.
        scores, leads = self._by_class(outputs >= 0, outputs < 0), self._by_class(outputs, -outputs)
        scores += leads / (3 * (np.abs(leads) + 1))
        return scores

    def predictions(self, outputs: Floats) -> Floats:
        if not self.n_classes:
            return outputs[:, 0]
        if self._model.break_ties and self.n_classes > 2:
            outputs = votes = self.scores(outputs)
        else:
            votes = self._by_class(outputs > 0, outputs <= 0)
        return np.where(np.isnan(outputs).any(axis=1), np.nan, votes.argmax(axis=1))

    def _by_class(self, of_first: Array, of_second: Array) -> Floats:
        """Add up what each pair gives its first and its second class."""
        totals = np.zeros((len(of_first), self.n_classes, of_first.shape[2]))
        for pair, (first, second) in enumerate(combinations(range(self.n_classes), 2)):
            totals[:, first] += of_first[:, pair]
            totals[:, second] += of_second[:, pair]
        return totals

    def _scale(self, columns: Ints) -> float:
        """The factor for the points that stands for gamma; NaN to have the subset refitted."""
        if self._kind == LINEAR:
            return 1.0
        gamma, variance = self._model.gamma, float(self._variances[columns].sum())
        if gamma == "auto":
            gamma = 1 / len(columns)
        elif gamma == "scale":
            apart = self._means[columns]
            apart -= apart.sum() / len(columns)
            gamma = 1 / (variance + float(apart @ apart) or 1.0)
        if self._kind != RBF:
            return math.sqrt(gamma)
        return math.nan if 0 < gamma * variance < LEAST_DISTANCE else math.sqrt(gamma / math.log(2))


def _pair(y: Array, costs: Floats, first: int, second: int) -> Task:
    rows = np.concatenate([np.flatnonzero((y == label) & (costs > 0)) for label in (first, second)])
    signs = np.where(y[rows] == first, 1.0, -1.0)
    return Task(rows, signs, np.array([np.minimum(signs, 0), np.maximum(signs, 0)]) * costs[rows])


def _padded(n_rows: int) -> int:
    return BLOCK * math.ceil(n_rows / BLOCK)


def _singles(*shape: int) -> Array:
    """Uninitialised, and starting on a cache line."""
    room = np.empty(math.prod(shape) + 15, np.float32)
    start = -room.ctypes.data % 64 // 4
    return room[start : start + len(room) - 15].reshape(shape)


def _points(n_rows: int, size: int) -> Array:
    points = _singles(_padded(n_rows) // BLOCK, size, BLOCK)
    points[:] = 0
    return points


def _workspace(n_rows: int, size: int, largest_set: int) -> Workspace:
    in_set = _padded(min(n_rows, largest_set))
    state, set_state = _singles(4, _padded(n_rows)), _singles(4, in_set)
    state[:] = set_state[:] = 0
    return Workspace(
        np.empty((3, n_rows)), _points(n_rows, size), state, _singles(n_rows, size), _singles(n_rows),
        np.empty(largest_set, np.intp), np.empty(in_set), _points(in_set, size), set_state,
        _singles(in_set**2), np.empty(in_set, np.intp),
    )  # fmt: skip
