"""What the options of scikit-learn's trees and forests mean for the kernels."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

from searchfs._engines.base import Fold
from searchfs._engines.classifiers.class_weights import is_class_weight
from searchfs._engines.options import is_amount, is_count, is_flag, is_n_jobs, is_seed
from searchfs._engines.trees.state import Rules
from searchfs._evaluation.per_fold import Unsupported


def _is_share(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1


OPTIONS: dict[str, Callable[[Any], bool]] = {
    "n_estimators": is_count,
    "criterion": lambda value: value in ("entropy", "log_loss"),
    "splitter": lambda value: value == "random",
    "max_depth": is_count,
    "min_samples_split": lambda value: is_count(value, 2) or _is_share(value),
    "min_samples_leaf": lambda value: is_count(value) or (_is_share(value) and value < 1),
    "min_weight_fraction_leaf": lambda value: is_amount(value, 0.5),
    "min_impurity_decrease": is_amount,
    "max_features": lambda value: is_count(value) or _is_share(value) or value in (None, "sqrt", "log2"),
    "bootstrap": is_flag,
    "max_samples": lambda value: is_count(value) or _is_share(value),
    "oob_score": is_flag,
    "class_weight": lambda value: is_class_weight(value) or value == "balanced_subsample",
    "random_state": is_seed,
    "n_jobs": is_n_jobs,
    "verbose": lambda value: is_count(value, 0),
}


def check_together(model: Any, fold: Fold) -> None:
    """Leave to refitting the options that are allowed alone, but that this model refuses."""
    if not fold.n_classes and model.criterion != "squared_error":
        raise Unsupported(f"a regressor does not take criterion={model.criterion!r}")
    if not is_forest(model):
        if getattr(model, "class_weight", None) == "balanced_subsample":
            raise Unsupported("a single tree does not take class_weight='balanced_subsample'")
    elif not model.bootstrap and (model.oob_score or model.max_samples is not None):
        raise Unsupported("oob_score and max_samples need bootstrap=True")


def is_forest(model: Any) -> bool:
    return hasattr(model, "n_estimators")


def rules_of(model: Any, fold: Fold) -> Rules:
    def n_rows(value: Any) -> int:
        return int(value) if isinstance(value, Integral) else math.ceil(value * fold.n_train)

    by_entropy = model.criterion in ("entropy", "log_loss")
    # The Gini impurity of two classes is twice the variance of their numbers.
    as_variance = fold.n_classes == 2 and not by_entropy
    return Rules(
        n_classes=0 if as_variance else fold.n_classes,
        by_entropy=by_entropy,
        at_random=(model.estimator if is_forest(model) else model).splitter == "random",
        max_depth=min(int(model.max_depth or fold.n_train), fold.n_train),
        min_split=max(n_rows(model.min_samples_split), 2 * n_rows(model.min_samples_leaf)),
        min_leaf=n_rows(model.min_samples_leaf),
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
