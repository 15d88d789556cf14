"""What LightGBM's options mean, and how it bins."""

import math
import sys
from functools import partial
from typing import Any, ClassVar

import numpy as np

from searchfs._engines.base import Takes
from searchfs._engines.boosting import state
from searchfs._engines.boosting.binning import Binning
from searchfs._engines.boosting.edges import fill_bins
from searchfs._engines.boosting.engine import Boosting, Option, Plan
from searchfs._engines.boosting.inputs import (
    Validation,
    given_validation,
    monotone_signs,
    positions,
    row_weights,
)
from searchfs._engines.boosting.options import (
    count_within,
    is_constraints,
    is_list,
    is_positive,
    is_share,
    one_of,
)
from searchfs._engines.boosting.state import Rules
from searchfs._engines.classifiers.class_weights import is_class_weight
from searchfs._engines.options import anything, is_amount, is_count, is_flag, is_seed
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats

_SQUARED = ("regression", "regression_l2", "l2", "mean_squared_error", "mse", "rmse")
_ABSOLUTE = ("regression_l1", "l1", "mean_absolute_error", "mae")
OBJECTIVES: dict[str, dict[str, Any]] = {
    **{name: {"loss": state.SQUARED} for name in _SQUARED},
    **{name: {"loss": state.ABSOLUTE, "leaf_rule": state.RESIDUAL_QUANTILE} for name in _ABSOLUTE},
    "quantile": {"loss": state.QUANTILE, "leaf_rule": state.RESIDUAL_QUANTILE},
    "huber": {"loss": state.HUBER},
    "poisson": {"loss": state.TWEEDIE, "shape": 1, "hessian_factor": math.exp(0.7)},
    "gamma": {"loss": state.TWEEDIE, "shape": 2},
    "tweedie": {"loss": state.TWEEDIE},
    "binary": {"loss": state.LOGISTIC},
    **{name: {"loss": state.SOFTMAX} for name in ("multiclass", "softmax")},
}
# As the measure of when to stop. An objective's name stands for its own loss.
METRICS = OBJECTIVES | {"binary_logloss": OBJECTIVES["binary"], "multi_logloss": OBJECTIVES["multiclass"]}
# LightGBM takes what is closer to zero for zero.
ZERO = 1e-35


def _names(option: Option, *names: str) -> dict[str, Option]:
    return dict.fromkeys(names, option)


class LightGBM(Boosting):
    takes = Takes(
        gaps=True,
        categories=True,
        fit_params=(
            "sample_weight", "categorical_feature", "callbacks",
            "eval_set", "eval_X", "eval_y", "eval_names", "eval_sample_weight", "eval_metric",
        ),
    )  # fmt: skip
    defaults = Rules(
        ties=state.GAPS_LEFT,
        shape=0.9,
        max_one_hot=4,
        max_chosen=32,
        gap_is_level=False,
        level_l2=10,
        min_group=100,
    )
    # scikit-learn's name for an option comes before LightGBM's own, which overrides it.
    table: ClassVar = {
        **_names(Option(is_count, "n_rounds"), "n_estimators", "num_iterations"),
        "learning_rate": Option(is_positive, "rate"),
        "num_leaves": Option(count_within(2, 131_072), "max_leaves"),
        "max_depth": Option(count_within(-1), "max_depth"),
        **_names(Option(count_within(0), "min_leaf"), "min_child_samples", "min_data_in_leaf"),
        **_names(Option(is_amount, "min_hessian"), "min_child_weight", "min_sum_hessian_in_leaf"),
        **_names(Option(is_amount, "min_gain"), "min_split_gain", "min_gain_to_split"),
        **_names(Option(is_amount, "l1"), "reg_alpha", "lambda_l1"),
        **_names(Option(is_amount, "l2"), "reg_lambda", "lambda_l2"),
        "max_delta_step": Option(is_amount, "max_step"),
        **_names(Option(is_share, "row_share"), "subsample", "bagging_fraction"),
        **_names(Option(count_within(0), "rounds_per_bag"), "subsample_freq", "bagging_freq"),
        **_names(Option(is_share), "colsample_bytree", "feature_fraction"),
        **_names(Option(is_share), "colsample_bynode", "feature_fraction_bynode"),
        "max_bin": Option(count_within(2, 256)),
        "min_data_in_bin": Option(is_count),
        "max_cat_to_onehot": Option(count_within(1), "max_one_hot"),
        "max_cat_threshold": Option(count_within(1), "max_chosen"),
        "cat_smooth": Option(is_amount, "level_smoothing"),
        "cat_l2": Option(is_amount, "level_l2"),
        "min_data_per_group": Option(count_within(1), "min_group"),
        "monotone_constraints": Option(is_constraints),
        "objective": Option(one_of(*OBJECTIVES)),
        "alpha": Option(is_positive, "shape"),
        "tweedie_variance_power": Option(lambda value: is_amount(value, 2) and value >= 1),
        "num_class": Option(is_count),
        "class_weight": Option(is_class_weight),
        "is_unbalance": Option(is_flag),
        "scale_pos_weight": Option(is_positive),
        **_names(Option(count_within(0), "patience"), "early_stopping_rounds", "early_stopping_round"),
        "early_stopping_min_delta": Option(is_amount, "tolerance"),
        "metric": Option(anything),
        "importance_type": Option(one_of("gain")),
        **_names(Option(is_seed), "random_state", "seed"),
        **_names(Option(anything), "n_jobs", "num_threads", "verbose", "verbosity"),
        **_names(Option(is_flag), "deterministic", "force_col_wise", "force_row_wise"),
    }

    def plan(self, options: dict[str, Any], rules: Rules) -> Plan:
        fold, n_classes = self.fold, self.fold.n_classes
        objective = options.get(
            "objective", "multiclass" if n_classes > 2 else "binary" if n_classes else "l2"
        )
        if objective == "tweedie":
            rules = rules._replace(shape=options.get("tweedie_variance_power", 1.5))
        rules = rules._replace(**OBJECTIVES[objective])
        if (rules.loss == state.SOFTMAX) != (n_classes > 2) or (objective == "quantile" and rules.shape >= 1):
            raise Unsupported("the objective does not suit the target")
        weights = row_weights(fold, options.get("class_weight"))
        rules = rules._replace(
            max_depth=rules.max_depth if rules.max_depth > 0 else state.UNLIMITED,
            min_leaf=max(rules.min_leaf, 1),
            max_step=rules.max_step or math.inf,
            row_share=rules.row_share if rules.rounds_per_bag else 1,
            hessian_factor=n_classes / (n_classes - 1) if n_classes > 2 else rules.hessian_factor,
            gradient_at_zero=1 - rules.shape if rules.loss == state.QUANTILE else 0,
            quantile_margin=0 if weights is None else math.nan,
            # Its count includes the bin for gaps.
            max_one_hot=rules.max_one_hot - 1,
            min_level=rules.level_smoothing - 0.5,
        )
        class_factors = None
        if n_classes == 2:
            counts = np.bincount(fold.y_train) if options.get("is_unbalance") else np.ones(2)
            class_factors = counts.max() / counts * [1, options.get("scale_pos_weight", 1)]
        min_rows, by_gain = options.get("min_data_in_bin", 3), options["importance_type"] == "gain"
        find_edges = partial(greedy_edges, min_rows=min_rows)
        binning = Binning(options.get("max_bin", 255), find_edges, self._categories(), min_rows, False, True)
        rules, validation = self._stopping(options, rules, objective)
        by_tree = options.get("feature_fraction", options["colsample_bytree"])
        by_node = options.get("feature_fraction_bynode", options.get("colsample_bynode", 1))
        return Plan(
            rules,
            binning,
            weights,
            validation=validation,
            class_factors=class_factors,
            signs=monotone_signs(fold, options.get("monotone_constraints")),
            draws=partial(_draws, by_tree, by_node),
            sparse_cost=8,
            importances=lambda splits, gains: gains if by_gain else splits,
        )

    def _categories(self) -> list[int]:
        named = self.fold.fit_params.get("categorical_feature", "auto")
        if is_list(named):
            return positions(self.fold, named)
        if named != "auto":
            raise Unsupported(f"the boosting engine does not take categorical_feature={named!r}")
        return [column for column, dtype in self.fold.categories.items() if not dtype.ordered]

    def _stopping(
        self, options: dict[str, Any], rules: Rules, objective: str
    ) -> tuple[Rules, Validation | None]:
        params, library = self.fold.fit_params, sys.modules["lightgbm"]
        for callback in params.get("callbacks") or ():
            is_stop = type(callback) is type(library.early_stopping(1, verbose=False))
            if is_stop and not rules.patience and is_amount(callback.min_delta):
                rules = rules._replace(
                    patience=max(callback.stopping_rounds, 0), tolerance=callback.min_delta
                )
            elif type(callback) is not type(library.log_evaluation()):
                raise Unsupported("the fit has a callback that does more than stop early or log")
        if not rules.patience:
            return rules, None
        # Any of the metrics can stop it, so they must be one.
        names = [options.get("metric", objective), *filter(None, [params.get("eval_metric")])]
        metrics = [METRICS.get(name) if isinstance(name, str) else None for name in names]
        allowed = [OBJECTIVES[objective]]
        if rules.loss not in (state.LOGISTIC, state.SOFTMAX, state.TWEEDIE):
            allowed += [METRICS["l2"], METRICS["l1"]]
        if metrics[0] is None or metrics[0] not in allowed or metrics[0] != metrics[-1]:
            raise Unsupported(f"the boosting engine does not stop early by {names!r}")
        sets = params.get("eval_set") or [(params.get("eval_X"), params.get("eval_y"))]
        sets, weights = (
            [sets] if isinstance(sets, tuple) else sets,
            params.get("eval_sample_weight") or [None],
        )
        if len(sets) > 1 or isinstance(sets[0][0], tuple | None):
            raise Unsupported("early stopping has no validation set, or several")
        # Its squared error is twice the kernel's.
        tolerance = rules.tolerance / (2 if metrics[0] == METRICS["l2"] else 1)
        rules = rules._replace(stop_loss=metrics[0]["loss"], tolerance=tolerance)
        return rules, given_validation(self.fold, sets[0][0], sets[0][1], weights[0])


def _draws(by_tree: float, by_node: float, size: int) -> tuple[int, int, int]:
    per_tree = max(int(size * by_tree + 0.5), 1)
    return per_tree, per_tree, max(int(per_tree * by_node + 0.5), 1)


def greedy_edges(values: Floats, weights: Floats | None, max_bins: int, min_rows: int) -> list[Floats]:
    """Zero has its own bin. Those on either side of it are filled in turn, and weights play no part."""
    edges, ends = [], np.empty(max_bins, np.intp)
    for column in values.T:
        distinct, counts = np.unique(column[np.abs(column) > ZERO], return_counts=True)
        n_negative, n_left = distinct.searchsorted(0), max_bins - 1 - np.isnan(column).any()
        own: list[Any] = [[]]
        if n_negative:
            n_bins = max(int(counts[:n_negative].sum() / counts.sum() * n_left), 1)
            last = ends[: fill_bins(counts[:n_negative], n_bins, min_rows, ends)]
            own, n_left = [(distinct[last] + distinct[last + 1]) / 2, [-ZERO]], n_left - len(last) - 1
        if n_negative < len(distinct) and n_left > 0:
            last = n_negative + ends[: fill_bins(counts[n_negative:], n_left, min_rows, ends)]
            own += [[ZERO], (distinct[last] + distinct[last + 1]) / 2]
        # A value that lies midway, but for rounding, belongs below.
        edges.append(np.nextafter(np.concatenate(own), np.inf))
    return edges
