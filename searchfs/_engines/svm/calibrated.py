"""``CalibratedClassifierCV`` around ``SVC`` or ``LinearSVC``, with Platt's sigmoid."""

from typing import Any, ClassVar, cast

import numpy as np
from scipy.special import expit
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC, LinearSVC

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold, Limits
from searchfs._engines.options import is_count, is_flag, is_n_jobs
from searchfs._engines.svm.engine import KernelSVM, LinearSVM
from searchfs._engines.svm.kernel_machine import KernelMachine
from searchfs._engines.svm.linear_machine import LinearMachine
from searchfs._engines.svm.rows import Rows
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import PREDICT
from searchfs._utils.arrays import Array, Floats, Ints

INNER: dict[type, tuple[type[Engine], type[KernelMachine | LinearMachine]]] = {
    SVC: (KernelSVM, KernelMachine),
    LinearSVC: (LinearSVM, LinearMachine),
}
MOST_STEPS, SHORTEST_STEP = 30, 1e-3
# Keeps a step finite where the scores are all equal.
RIDGE = 1e-12
# Measured, for one score of one row.
SIGMOID_SECONDS = 2e-7


class CalibratedSVM(Engine):
    name = "calibrated_svm"
    exact = False
    options: ClassVar = {
        "estimator": lambda model: type(model) in INNER,
        "cv": lambda count: is_count(count, 2),
        "ensemble": is_flag,
        "n_jobs": is_n_jobs,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        inner, n_splits = _inner(model), model.cv or 5
        machine = INNER[type(inner)][1]
        rows = Rows.of(fold, n_splits + 1)
        if np.bincount(rows.y).min() < n_splits:
            raise Unsupported("a class has fewer rows than the calibration has folds")
        self._has_coef = getattr(inner, "kernel", "linear") == "linear"
        self._y, self._weights = rows.y, rows.weights
        # An ensemble's machines score the fold's rows too. Otherwise one that has all the training rows does.
        self._whole = None if model.ensemble else machine(inner, rows)
        scored = rows.scored if model.ensemble else rows.scored[:0]
        self._splits = []
        for train, held_out in StratifiedKFold(n_splits).split(rows.train, rows.y):
            y, weights = rows.y[train], rows.weights[train]
            if not np.bincount(y, weights).all():
                raise Unsupported("a class has no weight in a fold of the calibration")
            part = Rows(
                rows.train[train], y, weights, np.vstack([rows.train[held_out], scored]), rows.classes
            )
            self._splits.append((machine(inner, part), held_out))

    @classmethod
    def check_options(cls, model: Any) -> None:
        super().check_options(model)
        inner = _inner(model)
        INNER[type(inner)][0].check_options(inner)
        if getattr(inner, "decision_function_shape", None) == "ovo":
            raise Unsupported("calibration needs decision_function_shape='ovr'")

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        inner = _inner(model)
        return INNER[type(inner)][0].limits(inner, n_train, may_be_sparse)

    def seconds(self, batch: Batch, size: int) -> float:
        fitting = self._splits[0][0].seconds(size) * (len(self._splits) + (self._whole is not None))
        return fitting + SIGMOID_SECONDS * (self.fold.n_classes - 1) * self.fold.n_train

    def respond(self, batch: Batch) -> Array:
        parts = [(machine.decision_function(batch), rows) for machine, rows in self._splits]
        if self._whole is None:
            return self._response(parts, [scores[:, :, len(rows) :] for scores, rows in parts])
        return self._response(parts, [self._whole.decision_function(batch)])

    def importances(self, columns: Subset) -> Floats | None:
        coefs = [coef for machine in self._members if (coef := machine.coef(columns)) is not None]
        return np.linalg.norm(np.vstack(coefs), axis=0) if len(coefs) == len(self._members) else None

    def respond_shuffled(self, columns: Subset, groups: Batch) -> Array | None:
        if self._has_coef:
            return None
        places, order, _ = self.fold.shuffle
        rows, machines = self.fold.read_train(places), cast(list[KernelMachine], self._members)
        return self._response(
            [(machine.decision_function(Batch([columns])), held_out) for machine, held_out in self._splits],
            [machine.scores(machine.shuffled_outputs(columns, groups, rows, order)) for machine in machines],
        )

    @property
    def _members(self) -> list[KernelMachine | LinearMachine]:
        """The machines that score new rows."""
        return [machine for machine, _ in self._splits] if self._whole is None else [self._whole]

    def _response(self, parts: list[tuple[Floats, Ints]], scores: list[Floats]) -> Floats:
        """From each split's scores, which begin with those of its held-out rows, and each member's."""
        if self._whole is not None:
            held_out, rows = (np.concatenate(side, axis=-1) for side in zip(*parts, strict=True))
            parts = [(held_out, rows)]
        members = zip(parts, scores, strict=True)
        shares: Floats = np.mean(
            [self._calibrate(known[:, :, : len(rows)], new, rows) for (known, rows), new in members], axis=0
        )
        if self.response == PREDICT:
            return np.where(np.isnan(shares).any(axis=1), np.nan, shares.argmax(axis=1))
        return shares.transpose(0, 2, 1)

    def _calibrate(self, held_out: Floats, scores: Floats, rows: Ints) -> Floats:
        """Subsets x classes x scored rows, from the sigmoids that fit the ``held_out`` scores of ``rows``."""
        n_classes, weights = self.fold.n_classes, self._weights[rows]
        is_own = self._y[rows] == np.arange(n_classes == 2, n_classes)[:, np.newaxis]
        own, others = (is_own @ weights)[:, np.newaxis], (~is_own @ weights)[:, np.newaxis]
        targets = np.where(is_own, (own + 1) / (own + 2), 1 / (others + 2))
        with np.errstate(all="ignore"):
            slopes, intercepts = _fit_sigmoids(held_out, targets, weights)
            shares: Floats = expit(slopes * scores + intercepts)
            if n_classes == 2:
                return np.concatenate([1 - shares, shares], axis=1)
            shares /= shares.sum(axis=1, keepdims=True)
        return shares


def _inner(model: Any) -> Any:
    return LinearSVC() if model.estimator is None else model.estimator


def _fit_sigmoids(scores: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Newton's method along the last axis. Each fit stops by itself, and is NaN if it does not."""

    def total(values: Floats) -> Floats:
        return values.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]

    centres, sizes = scores.mean(axis=-1, keepdims=True), scores.std(axis=-1, keepdims=True) + 1e-6
    scores, weights = (scores - centres) / sizes, weights / weights.sum()
    slopes, intercepts, is_moving = np.zeros_like(sizes), np.zeros_like(sizes), np.isfinite(sizes)
    for _ in range(MOST_STEPS):
        shares = 1 / (1 + np.exp(-slopes * scores - intercepts))
        errors, bends = weights * (targets - shares), weights * shares * (1 - shares)
        bend = total(bends)
        middle = total(bends * scores) / bend
        apart = scores - middle
        steeper, higher = total(errors * apart) / (total(bends * apart**2) + RIDGE), total(errors) / bend
        slopes += np.where(is_moving, steeper, 0)
        intercepts += np.where(is_moving, higher - steeper * middle, 0)
        is_moving &= ~(np.abs(steeper) + np.abs(higher) < SHORTEST_STEP)
        if not is_moving.any():
            break
    slopes = np.where(is_moving, np.nan, slopes / sizes)
    return slopes, intercepts - slopes * centres
