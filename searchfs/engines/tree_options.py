"""What the options of scikit-learn's trees and forests mean for the kernels."""

import copy
import math
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from searchfs.arrays import Floats, Ints
from searchfs.engines.base import Fold
from searchfs.engines.tree_state import Rules
from searchfs.evaluation.prepared import Unsuitable

BLOCK_VALUES = 2**20
# Bootstraps beyond this many blocks are drawn again at each call, which costs little beside such trees.
KEPT_BLOCKS = 2


def _is_count(value: Any, least: float = 1) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1


def _is_amount(value: Any, below: float = math.inf) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < below


def _is_class_weight(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_amount, value.values()))
    return value in ("balanced", "balanced_subsample")


OPTIONS: dict[str, Callable[[Any], bool]] = {
    "n_estimators": _is_count,
    "criterion": lambda value: value in ("entropy", "log_loss"),
    "splitter": lambda value: value == "random",
    "max_depth": _is_count,
    "min_samples_split": lambda value: _is_count(value, 2) or _is_share(value),
    "min_samples_leaf": lambda value: _is_count(value) or (_is_share(value) and value < 1),
    "min_weight_fraction_leaf": lambda value: _is_amount(value, 0.5),
    "min_impurity_decrease": _is_amount,
    "max_features": lambda value: _is_count(value) or _is_share(value) or value in (None, "sqrt", "log2"),
    "bootstrap": lambda value: isinstance(value, bool),
    "max_samples": lambda value: _is_count(value) or _is_share(value),
    "oob_score": lambda value: isinstance(value, bool),
    "class_weight": _is_class_weight,
    "random_state": lambda value: (
        isinstance(value, np.random.RandomState) or (_is_count(value, 0) and value < 2**32)
    ),
    "n_jobs": lambda value: _is_count(value, -math.inf) and value != 0,
    "verbose": lambda value: _is_count(value, 0),
}


def check_together(model: Any, fold: Fold) -> None:
    """Leave to refitting the options that are allowed alone, but that this model refuses."""
    if not fold.n_classes and model.criterion != "squared_error":
        raise Unsuitable(f"a regressor does not take criterion={model.criterion!r}")
    if not _is_forest(model):
        if getattr(model, "class_weight", None) == "balanced_subsample":
            raise Unsuitable("a single tree does not take class_weight='balanced_subsample'")
    elif not model.bootstrap and (model.oob_score or model.max_samples is not None):
        raise Unsuitable("oob_score and max_samples need bootstrap=True")


def _is_forest(model: Any) -> bool:
    return hasattr(model, "n_estimators")


def rules_of(model: Any, fold: Fold) -> Rules:
    def n_rows(value: Any) -> int:
        return int(value) if isinstance(value, Integral) else math.ceil(value * fold.n_train)

    by_entropy = model.criterion in ("entropy", "log_loss")
    # The Gini impurity of two classes is twice the variance of their numbers.
    as_variance = fold.n_classes == 2 and not by_entropy
    min_leaf = min(n_rows(model.min_samples_leaf), fold.n_train)
    return Rules(
        n_classes=0 if as_variance else fold.n_classes,
        by_entropy=by_entropy,
        at_random=getattr(getattr(model, "estimator", model), "splitter") == "random",  # noqa: B009
        max_depth=min(int(model.max_depth or fold.n_train), fold.n_train),
        min_split=max(n_rows(model.min_samples_split), 2 * min_leaf),
        min_leaf=min_leaf,
        min_leaf_share=float(model.min_weight_fraction_leaf),
        min_decrease=float(model.min_impurity_decrease) / (2 if as_variance else 1),
    )


def n_drawn(max_features: Any, size: int) -> int:
    """How many of a subset's columns a node tries. Asking for more than there are is no error."""
    if max_features is None or isinstance(max_features, Integral):
        return min(int(max_features or size), size)
    if isinstance(max_features, str):
        return max(int(math.sqrt(size) if max_features == "sqrt" else math.log2(size)), 1)
    return max(int(max_features * size), 1)


class Bags:
    """Each tree's seed and row weights. The bootstraps are those that the real forest draws."""

    def __init__(self, model: Any, fold: Fold) -> None:
        generator = check_random_state(copy.deepcopy(model.random_state))
        self.seeds: Ints = generator.randint(np.iinfo(np.int32).max, size=getattr(model, "n_estimators", 1))
        self._fold = fold
        self._bootstrap = getattr(model, "bootstrap", False)
        class_weight = getattr(model, "class_weight", None)
        self._balances_each = self._bootstrap and class_weight == "balanced_subsample"
        self._weights = fold.weights
        if class_weight is not None and not self._balances_each:
            self._weights = _with_class_weight(class_weight, fold, _is_forest(model))
        self.n_draws = fold.n_train
        if _is_share(max_samples := getattr(model, "max_samples", None)):
            total = fold.n_train if self._weights is None else self._weights.sum()
            self.n_draws = max(int(max_samples * total), 1)
        elif max_samples is not None:
            self.n_draws = int(max_samples)
        self._kept: dict[int, Floats] = {}

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        """Blocks of trees, with a row of weights for each tree, or one for all."""
        length = max(BLOCK_VALUES // self._fold.n_train, 1)
        for block, start in enumerate(range(0, len(self.seeds), length)):
            trees = slice(start, start + length)
            weights = self._kept[block] if block in self._kept else self._draw(self.seeds[trees])
            if block < KEPT_BLOCKS:
                self._kept[block] = weights
            yield trees, weights

    def _draw(self, seeds: Ints) -> Floats:
        n_train, labels = self._fold.n_train, self._fold.y_train
        if not self._bootstrap:
            return (
                np.ones((1, n_train))
                if self._weights is None
                else np.array([self._weights / self._weights.max()])
            )
        shares = None if self._weights is None else self._weights / self._weights.sum()
        generator, counts = np.random.RandomState(0), np.empty((len(seeds), n_train))
        for seed, row in zip(seeds.tolist(), counts, strict=True):
            generator.seed(seed)
            row[:] = np.bincount(generator.choice(n_train, self.n_draws, p=shares), minlength=n_train)
            if self._balances_each:
                row /= np.maximum(np.bincount(labels, row), 1)[labels]
        return counts


def _with_class_weight(class_weight: Any, fold: Fold, is_forest: bool) -> Floats:
    classes = fold.problem.classes
    assert classes is not None
    try:
        factors = compute_class_weight(
            class_weight if isinstance(class_weight, dict) else "balanced",
            classes=classes,
            y=classes[fold.y_train],
            # A forest balances the classes' weights, a single tree their numbers of rows.
            sample_weight=fold.weights if is_forest else None,
        )
    except ValueError as error:
        raise Unsuitable("class_weight does not match the classes") from error
    weights: Floats = factors[fold.y_train] * (1.0 if fold.weights is None else fold.weights)
    if not weights.any():
        raise Unsuitable("class_weight leaves no weight")
    return weights
