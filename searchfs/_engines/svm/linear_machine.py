"""What ``LinearSVC`` computes: one machine for two classes, or one for each against the rest."""

import math
from typing import Any

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.classifiers.class_weights import class_weights
from searchfs._engines.classifiers.scores import aligned_zeros, row_blocks
from searchfs._engines.classifiers.scores_kernels import combine
from searchfs._engines.svm.newton import fit
from searchfs._engines.svm.rows import Rows
from searchfs._utils.arrays import Floats, Ints

# Each loss as ``newton`` takes it, and about how many steps it needs.
LOSSES = {"squared_hinge": ((0.5,), math.inf, 8), "hinge": ((1, 0.1, 0.01), 1.0, 40)}
# The real solvers stop far from the optimum beyond these, so such subsets are refitted. For the primal
# one, tol times the largest column's size over the smallest; for the dual, C times a row's squared norm.
MOST_DISPARITY, MOST_STIFFNESS = 0.1, 200


class LinearMachine:
    def __init__(self, model: Any, rows: Rows) -> None:
        assert rows.classes is not None
        (n_rows, n_columns), n_classes = rows.train.shape, len(rows.classes)
        n_blocks, block = row_blocks(n_rows)
        self._model, self._n_rows = model, n_rows
        widths, self._cap, self._n_steps = LOSSES[model.loss]
        self._widths = np.array(widths)
        table, scored = (
            aligned_zeros(n_columns + 1, n_blocks * block),
            aligned_zeros(n_columns + 1, len(rows.scored)),
        )
        table[:-1, :n_rows], scored[:-1] = rows.train.T, rows.scored.T
        table[-1] = scored[-1] = model.intercept_scaling * model.fit_intercept
        self._table, self._scored = table.reshape(-1, n_blocks, block), scored[:, np.newaxis]

        is_own = rows.y == np.arange(n_classes == 2, n_classes)[:, np.newaxis]
        of_class = class_weights(model.class_weight, rows.classes, rows.y, rows.weights)[rows.y]
        signs, costs = aligned_zeros(2, len(is_own), n_blocks * block)
        signs[:, :n_rows] = np.where(is_own, 1, -1)
        # Among several classes, the rest go without their class weights.
        costs[:, :n_rows] = float(model.C) * rows.weights * np.where(is_own | (n_classes == 2), of_class, 1)
        self._signs, self._costs = signs.reshape(-1, n_blocks, block), costs.reshape(-1, n_blocks, block)

        self._mean_cost = float(costs.sum() / is_own.size)
        self._squares = np.einsum("ij,ij->i", table[:, :n_rows], table[:, :n_rows]) / n_rows
        variances = np.append(rows.train.var(axis=0), self._squares[-1] or np.inf)
        self._curvatures = variances + 1 / (2 * self._mean_cost * n_rows)

    def seconds(self, size: int) -> float:
        one_step = self._n_rows * (3e-9 + 3e-10 * size + 7e-11 * size**2) + 2e-8 * size**2 + 3e-10 * size**3
        return float(2e-5 + len(self._signs) * self._n_steps * one_step)

    def decision_function(self, batch: Batch) -> Floats:
        """Subsets x scores x scored rows."""
        scores = np.full((len(batch), len(self._signs), self._scored.shape[2]), np.nan)
        room = self._room()
        for subset, of_subset in zip(batch, scores, strict=True):
            columns = self._with_intercept(subset)
            if (coef := self._fit(columns, room)) is not None:
                combine(self._scored, 0, columns, len(columns), coef, of_subset)
        return scores

    def coef(self, subset: Subset) -> Floats | None:
        coef = self._fit(self._with_intercept(subset), self._room())
        return None if coef is None else coef[:, :-1]

    def _with_intercept(self, subset: Subset) -> Ints:
        return np.array((*subset, len(self._table) - 1), np.intp)

    def _room(self) -> tuple[Floats, Floats, Floats]:
        slacks, moves = aligned_zeros(2, *self._signs.shape[1:])
        return slacks, moves, aligned_zeros(2, slacks.shape[1])

    def _fit(self, columns: Ints, room: tuple[Floats, Floats, Floats]) -> Floats | None:
        size = len(columns)
        if not self._is_worth_fitting(columns):
            return None
        coef, (hessian, factor) = np.empty((len(self._signs), size)), np.empty((2, size + 1, size))
        for signs, costs, of_class in zip(self._signs, self._costs, coef, strict=True):
            if not fit(
                self._table, columns, signs, costs, self._widths, self._cap, *room, hessian, factor, of_class
            ):
                return None
        return coef

    def _is_worth_fitting(self, columns: Ints) -> bool:
        """Whether the real solver would reach the optimum, and later than Newton's method."""
        model, size, squares = self._model, len(columns) - 1, self._squares[columns]
        if self.seconds(size) > 1e-3 + 1e-8 * self._n_steps * len(self._signs) * self._n_rows * size:
            return False
        if (model.loss == "hinge" or self._n_rows < size) if model.dual == "auto" else model.dual:
            return bool(self._mean_cost * squares.sum() < MOST_STIFFNESS * model.max_iter / 1_000)
        return bool(model.tol**2 * squares.max() < MOST_DISPARITY**2 * self._curvatures[columns].min())
