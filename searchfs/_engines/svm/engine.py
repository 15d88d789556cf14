"""The engines of ``SVC``, ``SVR`` and ``LinearSVC``. Each fit starts from zero, whatever came before."""

import math
from typing import Any, ClassVar

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold, Limits
from searchfs._engines.classifiers.class_weights import is_class_weight
from searchfs._engines.classifiers.scores import SCORING_SECONDS, ScoringEngine
from searchfs._engines.options import is_amount, is_count, is_flag, is_seed
from searchfs._engines.svm.kernel_machine import KernelMachine
from searchfs._engines.svm.kernel_sums import KERNELS
from searchfs._engines.svm.linear_machine import LinearMachine
from searchfs._engines.svm.rows import Rows
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import PREDICT
from searchfs._utils.arrays import Array, Floats

# Beyond so many columns, the real solver's kernel of two sparse rows is the quicker.
WIDEST_SPARSE = 150


def _is_positive(value: Any) -> bool:
    return is_amount(value) and value > 0


_SHARED_OPTIONS = {
    "C": _is_positive,
    # With more, the real solver stops at a point that only its own steps would find.
    "tol": lambda tol: _is_positive(tol) and tol <= 0.01,
    "class_weight": is_class_weight,
    "random_state": is_seed,
}


class KernelSVM(Engine):
    name = "svm"
    exact = False
    options: ClassVar = _SHARED_OPTIONS | {
        "kernel": lambda kernel: kernel in KERNELS,
        "gamma": lambda gamma: gamma == "auto" or _is_positive(gamma),
        "degree": lambda degree: is_count(degree) and degree <= 10,
        "coef0": lambda value: isinstance(value, int | float) and is_amount(abs(value)),
        "epsilon": is_amount,
        "shrinking": is_flag,
        "cache_size": _is_positive,
        "break_ties": is_flag,
        "decision_function_shape": lambda shape: shape == "ovo",
        "probability": lambda probability: probability is False,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self._machine, self._has_coef = KernelMachine(model, Rows.of(fold)), model.kernel == "linear"

    @classmethod
    def check_options(cls, model: Any) -> None:
        super().check_options(model)
        if getattr(model, "break_ties", False) and model.decision_function_shape == "ovo":
            raise Unsupported("break_ties needs decision_function_shape='ovr'")

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        return Limits(WIDEST_SPARSE, WIDEST_SPARSE) if may_be_sparse else Limits()

    def seconds(self, batch: Batch, size: int) -> float:
        return self._machine.seconds(size) + SCORING_SECONDS * self.fold.n_test

    def respond(self, batch: Batch) -> Array:
        return self._response(self._machine.outputs(batch))

    def importances(self, columns: Subset) -> Floats | None:
        coef = self._machine.coef(columns)
        return None if coef is None else np.linalg.norm(coef, axis=0)

    def respond_shuffled(self, columns: Subset, groups: Batch) -> Array | None:
        if self._has_coef:
            return None
        places, order, _ = self.fold.shuffle
        return self._response(
            self._machine.shuffled_outputs(columns, groups, self.fold.read_train(places), order)
        )

    def _response(self, outputs: Floats) -> Floats:
        if self.response == PREDICT:
            return self._machine.predictions(outputs)
        scores = self._machine.scores(outputs)
        return scores[:, 0] if scores.shape[1] == 1 else scores.transpose(0, 2, 1)


class LinearSVM(ScoringEngine):
    name = "linear_svm"
    exact = False
    doubt = 0.0
    options: ClassVar = _SHARED_OPTIONS | {
        "loss": lambda loss: loss == "hinge",
        "dual": is_flag,
        "max_iter": lambda count: is_count(count, 1_000) and count < 2**31,
        "fit_intercept": is_flag,
        "intercept_scaling": _is_positive,
    }

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        self._machine = LinearMachine(model, Rows.of(fold))

    @classmethod
    def check_options(cls, model: Any) -> None:
        super().check_options(model)
        if model.loss == "hinge" and not model.dual:
            raise Unsupported("the hinge loss needs the dual solver")

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        # A Newton step costs the square of the width, and the real solver only a sparse matrix's few values.
        widest = math.sqrt(2e3 + 4e6 / n_train) / (2 if model.loss == "hinge" else 1)
        return Limits(widest, widest) if may_be_sparse else Limits()

    def seconds(self, batch: Batch, size: int) -> float:
        return self._machine.seconds(size) + SCORING_SECONDS * self.n_scores * self.fold.n_test

    def scores(self, batch: Batch) -> Floats:
        return self._machine.decision_function(batch)

    def importances(self, columns: Subset) -> Floats | None:
        coef = self._machine.coef(columns)
        return None if coef is None else np.linalg.norm(coef, axis=0)
