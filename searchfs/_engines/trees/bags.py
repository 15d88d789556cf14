"""The weight that each tree gives each training row."""

import copy
import math
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight

from searchfs._engines.base import Fold
from searchfs._engines.trees.options import is_forest
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats, Ints

BLOCK_VALUES = 2**20
# Bootstraps beyond this many blocks are drawn again at each call, which costs little beside such trees.
KEPT_BLOCKS = 2
# The kernels round away most of a weight that is a smaller share of the total than this.
LEAST_SHARE = 1e-12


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
            self._weights = _with_class_weight(class_weight, fold, is_forest(model))
        self._n_draws = self._count_draws(getattr(model, "max_samples", None))
        self._kept: dict[int, Floats] = {}
        # Rough figures, for the engine's estimates.
        self.n_in_bag = fold.n_train * (-math.expm1(-self._n_draws / fold.n_train) if self._bootstrap else 1)
        self.n_bytes = 8 * min(len(self.seeds) * fold.n_train, KEPT_BLOCKS * BLOCK_VALUES)
        if self._weights is not None and not self._bootstrap:
            weights = self._weights[self._weights > 0]
            if np.mean(weights < LEAST_SHARE * weights.sum()) > 0.01:
                raise Unsupported("the weights span too many orders of magnitude")

    def __iter__(self) -> Iterator[tuple[slice, Floats]]:
        """Blocks of trees, with a row of weights for each tree, or one for all."""
        length = max(BLOCK_VALUES // self._fold.n_train, 1)
        for block, start in enumerate(range(0, len(self.seeds), length)):
            trees = slice(start, start + length)
            weights = self._kept[block] if block in self._kept else self._draw(self.seeds[trees])
            if block < KEPT_BLOCKS:
                self._kept[block] = weights
            yield trees, weights

    def _count_draws(self, max_samples: Any) -> int:
        if max_samples is None or isinstance(max_samples, Integral):
            return int(max_samples or self._fold.n_train)
        return max(
            int(max_samples * (self._fold.n_train if self._weights is None else self._weights.sum())), 1
        )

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
            row[:] = np.bincount(generator.choice(n_train, self._n_draws, p=shares), minlength=n_train)
            if self._balances_each:
                row /= np.maximum(np.bincount(labels, row), 1)[labels]
        return counts


def _with_class_weight(class_weight: Any, fold: Fold, in_forest: bool) -> Floats:
    classes = fold.problem.classes
    assert classes is not None
    try:
        factors = compute_class_weight(
            class_weight if isinstance(class_weight, dict) else "balanced",
            classes=classes,
            y=classes[fold.y_train],
            # A forest balances the classes' weights, a single tree their numbers of rows.
            sample_weight=fold.weights if in_forest else None,
        )
    except ValueError as error:
        raise Unsupported("class_weight does not match the classes") from error
    weights: Floats = factors[fold.y_train] * (1.0 if fold.weights is None else fold.weights)
    if not weights.any():
        raise Unsupported("class_weight leaves no weight")
    return weights
