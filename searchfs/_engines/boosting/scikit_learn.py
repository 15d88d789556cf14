"""What the options of scikit-learn's two kinds of gradient boosting mean."""

import copy
import math
from functools import partial
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from searchfs._engines.base import Takes
from searchfs._engines.boosting import state
from searchfs._engines.boosting.binning import Binning
from searchfs._engines.boosting.edges import fill_bins
from searchfs._engines.boosting.engine import Boosting, Option, Plan, shares
from searchfs._engines.boosting.inputs import (
    Validation,
    given_validation,
    monotone_signs,
    positions,
    row_weights,
    split_off,
)
from searchfs._engines.boosting.options import (
    count_within,
    is_constraints,
    is_list,
    is_positive,
    is_share,
    one_of,
    or_none,
)
from searchfs._engines.boosting.state import Rules
from searchfs._engines.classifiers.class_weights import is_class_weight
from searchfs._engines.options import is_amount, is_count, is_flag, is_seed
from searchfs._engines.trees.options import OPTIONS as TREE_OPTIONS
from searchfs._engines.trees.options import n_drawn
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats

LOSSES: dict[str, dict[str, Any]] = {
    "squared_error": {"loss": state.SQUARED},
    "absolute_error": {"loss": state.ABSOLUTE, "leaf_rule": state.RESIDUAL_QUANTILE, "gradient_at_zero": -1},
    "quantile": {"loss": state.QUANTILE, "leaf_rule": state.RESIDUAL_QUANTILE},
    "huber": {"loss": state.HUBER, "leaf_rule": state.HUBER_STEP},
    "poisson": {"loss": state.TWEEDIE, "shape": 1},
    "gamma": {"loss": state.TWEEDIE, "shape": 2},
}
# From more rows on, ``early_stopping="auto"`` stops early.
MANY_ROWS = 10_000
# Exact trees often split off a few extreme rows, so this many at each end get a bin each.
N_EXTREMES = 12


def _is_fraction(value: Any) -> bool:
    return is_share(value) and value < 1


def _with_loss(rules: Rules, name: str, n_classes: int) -> Rules:
    if (name == "log_loss") != bool(n_classes):
        raise Unsupported("the loss does not suit the target")
    of_classes = {"loss": state.SOFTMAX if n_classes > 2 else state.LOGISTIC}
    rules = rules._replace(**LOSSES.get(name, of_classes))
    at_zero = -rules.shape if rules.loss == state.QUANTILE else rules.gradient_at_zero
    return rules._replace(stop_loss=rules.loss, gradient_at_zero=at_zero)


class HistGradientBoosting(Boosting):
    takes = Takes(
        gaps=True, categories=True, fit_params=("sample_weight", "X_val", "y_val", "sample_weight_val")
    )
    defaults = Rules(
        min_hessian=1e-3, linear_gain=True, ties=state.GAPS_WITH_MOST, stop_rule=state.NONE_BETTER
    )
    table: ClassVar = {
        "loss": Option(one_of("absolute_error", "quantile", "poisson", "gamma")),
        "quantile": Option(_is_fraction, "shape"),
        "learning_rate": Option(is_positive, "rate"),
        "max_iter": Option(is_count, "n_rounds"),
        "max_leaf_nodes": Option(or_none(count_within(2)), "max_leaves"),
        "max_depth": Option(count_within(1), "max_depth"),
        "min_samples_leaf": Option(count_within(1), "min_leaf"),
        "l2_regularization": Option(is_amount, "l2"),
        "max_features": Option(lambda value: is_share(value) and not isinstance(value, Integral)),
        "max_bins": Option(count_within(2, 255)),
        "categorical_features": Option(or_none(is_list)),
        "monotonic_cst": Option(lambda value: is_constraints(value) and not isinstance(value, str)),
        "class_weight": Option(is_class_weight),
        "early_stopping": Option(is_flag),
        "validation_fraction": Option(or_none(lambda value: _is_fraction(value) or is_count(value))),
        "n_iter_no_change": Option(count_within(1), "patience"),
        "tol": Option(is_amount, "tolerance"),
        "random_state": Option(is_seed),
        "verbose": Option(count_within(0)),
    }

    def plan(self, options: dict[str, Any], rules: Rules) -> Plan:
        fold = self.fold
        if options["loss"] == "quantile" and "quantile" not in options:
            raise Unsupported("the loss lacks its quantile")
        if fold.n_classes > 2 and "monotonic_cst" in options:
            raise Unsupported("several classes take no monotone constraints")
        rules = _with_loss(rules, options["loss"], fold.n_classes)
        weights = row_weights(fold, options.get("class_weight"), by_label=False)
        train, validation = self._validation(options, weights)
        rules = rules._replace(
            counts_rows=weights is not None or rules.loss in (state.LOGISTIC, state.SOFTMAX, state.TWEEDIE),
            quantile_margin=0 if weights is None else math.nan,
            patience=0 if validation is None else rules.patience,
        )
        named = options.get("categorical_features", [])
        categories = list(fold.categories) if isinstance(named, str) else positions(fold, named)
        if not set(fold.categories) <= set(categories):
            raise Unsupported("a category is to be read as numbers")
        return Plan(
            rules,
            Binning(options["max_bins"], categories=categories),
            weights,
            train,
            validation,
            signs=monotone_signs(fold, options.get("monotonic_cst")),
            draws=lambda size: (size, size, math.ceil(options["max_features"] * size)),
        )

    def _validation(self, options: dict[str, Any], weights: Floats | None) -> tuple[Any, Validation | None]:
        fold, stops = self.fold, options["early_stopping"]
        X, y, own_weights = map(fold.fit_params.get, ("X_val", "y_val", "sample_weight_val"))
        if (X is None) != (y is None) or (X is not None and not stops):
            raise Unsupported("X_val needs y_val and early stopping")
        if not stops or (stops == "auto" and fold.n_train <= MANY_ROWS):
            return None, None
        if X is not None:
            return None, given_validation(fold, X, y, own_weights)
        if "validation_fraction" not in options:
            return None, Validation(np.arange(fold.n_train), fold.y_train, weights)
        generator = check_random_state(copy.deepcopy(options.get("random_state", 0)))
        seed = generator.randint(np.iinfo(np.uint32).max, dtype="u8")
        return split_off(fold, options["validation_fraction"], seed, weights)


class GradientBoosting(Boosting):
    """Its trees try every threshold, for which 256 bins stand in."""

    takes = Takes(fit_params=("sample_weight",))
    defaults = Rules(ties=state.MIDWAY, splits_by_weight=True, stop_rule=state.LAST_WORST)
    table: ClassVar = {
        "loss": Option(one_of("absolute_error", "quantile", "huber")),
        "alpha": Option(_is_fraction, "shape"),
        "learning_rate": Option(is_positive, "rate"),
        "n_estimators": Option(is_count, "n_rounds"),
        "subsample": Option(is_share, "row_share"),
        "max_depth": Option(or_none(count_within(1)), "max_depth"),
        "max_leaf_nodes": Option(count_within(2), "max_leaves"),
        "min_samples_split": Option(TREE_OPTIONS["min_samples_split"]),
        "min_samples_leaf": Option(TREE_OPTIONS["min_samples_leaf"]),
        "min_weight_fraction_leaf": Option(TREE_OPTIONS["min_weight_fraction_leaf"], "min_hessian"),
        "min_impurity_decrease": Option(is_amount, "min_gain"),
        "max_features": Option(TREE_OPTIONS["max_features"]),
        "n_iter_no_change": Option(count_within(1), "patience"),
        "validation_fraction": Option(_is_fraction),
        "tol": Option(is_amount, "tolerance"),
        "random_state": Option(is_seed),
        "verbose": Option(count_within(0)),
    }

    def plan(self, options: dict[str, Any], rules: Rules) -> Plan:
        fold, n_classes = self.fold, self.fold.n_classes
        rules, weights = _with_loss(rules, options["loss"], n_classes), row_weights(fold)
        train, validation = np.arange(fold.n_train), None
        if rules.patience:
            seed = copy.deepcopy(options.get("random_state", 0))
            train, validation = split_off(fold, options["validation_fraction"], seed, weights)
        min_split, min_leaf = (
            int(value) if isinstance(value, Integral) else math.ceil(value * len(train))
            for value in (options["min_samples_split"], options["min_samples_leaf"])
        )
        in_bag = rules.row_share * (len(train) if weights is None else weights[train].sum())
        rules = rules._replace(
            leaf_rule=state.NEWTON_STEP if n_classes else rules.leaf_rule,
            hessian_factor=n_classes / (n_classes - 1) if n_classes > 2 else 1,
            min_split=min_split,
            min_leaf=min_leaf if weights is None or min_leaf > 1 else 0,
            counts_rows=weights is not None and min_leaf > 1,
            min_hessian=rules.min_hessian * in_bag,
            min_gain=rules.min_gain * in_bag,
            # It doubles these two losses.
            tolerance=rules.tolerance / (2 if rules.loss in (state.SQUARED, state.LOGISTIC) else 1),
        )
        return Plan(
            rules,
            Binning(state.MOST_BINS, _edges_with_extremes, single_precision=True),
            weights,
            train,
            validation,
            draws=partial(_draws, options.get("max_features")),
            sparse_cost=100 if fold.prepared.may_be_sparse else None,
            importances=lambda splits, gains: shares(gains),
        )


def _draws(max_features: Any, size: int) -> tuple[int, int, int]:
    return size, size, n_drawn(max_features, size)


def _edges_with_extremes(values: Floats, weights: Floats | None, max_bins: int) -> list[Floats]:
    edges, ends = [], np.empty(max_bins, np.intp)
    for column in values.T:
        distinct, counts = np.unique(column, return_counts=True)
        between = distinct[:-1] / 2 + distinct[1:] / 2
        if len(distinct) > max_bins:
            inner = ends[: fill_bins(counts, max_bins - 2 * N_EXTREMES, 1, ends)]
            between = np.unique(between[np.r_[-N_EXTREMES:N_EXTREMES, inner]])
        edges.append(between)
    return edges
