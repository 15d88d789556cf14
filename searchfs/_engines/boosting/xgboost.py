"""What XGBoost's options mean, and how it bins."""

import math
import sys
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from searchfs._engines.base import Takes
from searchfs._engines.boosting import state
from searchfs._engines.boosting.binning import Binning
from searchfs._engines.boosting.engine import Boosting, Option, Plan, shares
from searchfs._engines.boosting.inputs import Validation, given_validation, monotone_signs, row_weights
from searchfs._engines.boosting.options import count_within, is_constraints, is_positive, is_share, one_of
from searchfs._engines.boosting.state import Rules
from searchfs._engines.options import anything, is_amount, is_count, is_flag, is_seed
from searchfs._evaluation.per_fold import Unsupported
from searchfs._utils.arrays import Floats

OBJECTIVES: dict[str, dict[str, Any]] = {
    "reg:squarederror": {"loss": state.SQUARED},
    "reg:absoluteerror": {"loss": state.ABSOLUTE, "leaf_rule": state.RESIDUAL_QUANTILE},
    "reg:quantileerror": {"loss": state.QUANTILE, "leaf_rule": state.RESIDUAL_QUANTILE},
    "reg:pseudohubererror": {"loss": state.PSEUDO_HUBER, "shape": 1},
    "count:poisson": {"loss": state.TWEEDIE, "shape": 1},
    "reg:gamma": {"loss": state.TWEEDIE, "shape": 2},
    "reg:tweedie": {"loss": state.TWEEDIE, "shape": 1.5},
    "binary:logistic": {"loss": state.LOGISTIC},
    "multi:softprob": {"loss": state.SOFTMAX, "hessian_factor": 2},
    "multi:softmax": {"loss": state.SOFTMAX, "hessian_factor": 2},
}
# The option that gives an objective its shape.
SHAPES = {
    "reg:quantileerror": "quantile_alpha",
    "reg:pseudohubererror": "huber_slope",
    "reg:tweedie": "tweedie_variance_power",
}
METRICS = {"rmse": state.SQUARED, "mae": state.ABSOLUTE, "logloss": state.LOGISTIC, "mlogloss": state.SOFTMAX}
IMPORTANCES = {
    "gain": lambda splits, gains: shares(gains / splits.clip(1)),
    "total_gain": lambda splits, gains: shares(gains),
    "weight": lambda splits, gains: shares(splits),
}
# It takes a smaller gain for rounding.
LEAST_GAIN = 1e-6
SMOOTHS_QUANTILES = (3, 4)


class XGBoost(Boosting):
    takes = Takes(
        gaps=True,
        categories=True,
        fit_params=("sample_weight", "eval_set", "sample_weight_eval_set", "verbose"),
    )
    defaults = Rules(
        rate=0.3, max_depth=6, min_hessian=1, l2=1, max_step=0,
        max_one_hot=4, max_chosen=64, chooses_half=False, gap_is_level=False, min_level=0,
    )  # fmt: skip
    table: ClassVar = {
        "n_estimators": Option(is_count, "n_rounds"),
        "eta": Option(is_positive, "rate"),
        "learning_rate": Option(is_positive, "rate"),
        "max_depth": Option(count_within(0), "max_depth"),
        "max_leaves": Option(count_within(0), "max_leaves"),
        "grow_policy": Option(one_of("depthwise", "lossguide")),
        "min_child_weight": Option(is_amount, "min_hessian"),
        "gamma": Option(is_amount, "min_gain"),
        "reg_alpha": Option(is_amount, "l1"),
        "reg_lambda": Option(is_amount, "l2"),
        "max_delta_step": Option(is_amount, "max_step"),
        "subsample": Option(is_share, "row_share"),
        "sampling_method": Option(one_of("uniform")),
        "colsample_bytree": Option(is_share),
        "colsample_bylevel": Option(is_share),
        "colsample_bynode": Option(is_share),
        "booster": Option(one_of("gbtree")),
        "tree_method": Option(one_of("hist", "auto")),
        "device": Option(one_of("cpu")),
        "max_bin": Option(count_within(2, 256)),
        "enable_categorical": Option(is_flag),
        "max_cat_to_onehot": Option(count_within(1), "max_one_hot"),
        "max_cat_threshold": Option(count_within(1), "max_chosen"),
        "monotone_constraints": Option(is_constraints),
        "objective": Option(one_of(*OBJECTIVES)),
        "quantile_alpha": Option(lambda value: is_share(value) and value < 1),
        "huber_slope": Option(is_positive),
        "tweedie_variance_power": Option(lambda value: is_amount(value, 2) and value >= 1),
        "num_class": Option(is_count),
        "scale_pos_weight": Option(is_positive),
        "early_stopping_rounds": Option(count_within(0), "patience"),
        "eval_metric": Option(anything),
        "importance_type": Option(anything),
        "random_state": Option(is_seed),
        "n_jobs": Option(anything),
        "verbosity": Option(count_within(0, 3)),
    }

    def plan(self, options: dict[str, Any], rules: Rules) -> Plan:
        fold, objective = self.fold, options["objective"]
        self._check_table(options)
        if fold.n_classes > 2:
            objective = "multi:softprob"
        rules = rules._replace(**OBJECTIVES[objective])
        if (rules.loss == state.SOFTMAX) != (fold.n_classes > 2):
            raise Unsupported("the objective does not suit the target")
        if rules.loss == state.QUANTILE and "quantile_alpha" not in options:
            raise Unsupported("the objective lacks quantile_alpha")
        if rules.leaf_rule == state.RESIDUAL_QUANTILE and _version() >= SMOOTHS_QUANTILES:
            raise Unsupported(f"this XGBoost fits a smoothed {objective}, which the boosting engine lacks")
        if objective == "count:poisson":
            step = options.get("max_delta_step", 0.7)
            rules = rules._replace(max_step=step, hessian_factor=math.exp(step))
        weights, shape = row_weights(fold), options.get(SHAPES.get(objective, ""), rules.shape)
        rules = rules._replace(
            shape=shape,
            gradient_at_zero=1 - shape if rules.loss == state.QUANTILE else 0,
            quantile_margin=1 if weights is None else math.nan,
            order=state.BEST_FIRST if options.get("grow_policy") == "lossguide" else state.LEVEL_BY_LEVEL,
            max_depth=rules.max_depth or state.UNLIMITED,
            max_leaves=rules.max_leaves or state.UNLIMITED,
            min_leaf=0,
            min_gain=max(rules.min_gain, LEAST_GAIN),
            max_step=rules.max_step or math.inf,
            max_one_hot=rules.max_one_hot - 1,
            max_chosen=rules.max_chosen - 1,
            level_smoothing=rules.l2,
        )
        binning = Binning(
            options.get("max_bin", 256), _sketched_edges, fold.categories, single_precision=True
        )
        start, class_factors = self._start_and_factors(options, rules, weights)
        rules, validation = self._stopping(options, rules)
        by_part = [options.get(f"colsample_by{part}", 1) for part in ("tree", "level", "node")]
        return Plan(
            rules,
            binning,
            weights,
            validation=validation,
            start=start,
            class_factors=class_factors,
            signs=monotone_signs(fold, options.get("monotone_constraints")),
            draws=partial(_draws, by_part),
            importances=IMPORTANCES.get(options.get("importance_type", "gain")),
        )

    def _check_table(self, options: dict[str, Any]) -> None:
        fold = self.fold
        if fold.prepared.may_be_sparse:
            raise Unsupported("XGBoost would take the zeros of a sparse matrix for gaps")
        if fold.categories and not options["enable_categorical"]:
            raise Unsupported("X has categories, without enable_categorical")
        if fold.n_classes and not np.array_equal(fold.problem.classes, np.arange(fold.n_classes)):  # type: ignore[arg-type]
            raise Unsupported("XGBoost takes only classes that are numbered from 0")

    def _start_and_factors(
        self, options: dict[str, Any], rules: Rules, weights: Floats | None
    ) -> tuple[Floats | None, Floats | None]:
        """Where it has no formula for the best constant, it takes one Newton step from zero."""
        y, factor = self.fold.y_train, options.get("scale_pos_weight", 1)
        if factor != 1 and not self.fold.n_classes:
            raise Unsupported("a regressor has scale_pos_weight")
        if factor != 1 and rules.loss == state.LOGISTIC:
            weights = np.where(y, factor, 1.0) * (1 if weights is None else weights)
            return np.array([4 * np.average(y - 0.5, weights=weights)]), np.array([1, factor])
        if rules.loss == state.PSEUDO_HUBER:
            damping = (1 + (y / rules.shape) ** 2) ** -0.5
            pull, hessian = np.average([y * damping, damping**3], axis=1, weights=weights)
            return np.array([pull / hessian]), None
        return None, None

    def _stopping(self, options: dict[str, Any], rules: Rules) -> tuple[Rules, Validation | None]:
        """By the last metric on the last set."""
        if not rules.patience:
            return rules, None
        params, metric = self.fold.fit_params, options.get("eval_metric")
        name: Any = metric[-1] if isinstance(metric, list | tuple) and metric else metric
        loss = rules.loss if name is None else METRICS.get(name) if isinstance(name, str) else None
        is_unlinked = rules.loss not in (state.LOGISTIC, state.SOFTMAX, state.TWEEDIE)
        if loss is None or not (loss == rules.loss or (is_unlinked and name in ("rmse", "mae"))):
            raise Unsupported(f"the boosting engine does not stop early by {name!r}")
        if not params.get("eval_set"):
            raise Unsupported("early stopping has no validation set")
        X, y = params["eval_set"][-1]
        weights = (params.get("sample_weight_eval_set") or [None])[-1]
        return rules._replace(stop_loss=loss), given_validation(self.fold, X, y, weights)


def _version() -> tuple[int, ...]:
    return tuple(map(int, sys.modules["xgboost"].__version__.split(".")[:2]))


def _draws(by_part: list[float], size: int) -> tuple[int, int, int]:
    tree, level, node = [size := max(int(np.float32(share) * np.float32(size)), 1) for share in by_part]
    return tree, level, node


def _sketched_edges(values: Floats, weights: Floats | None, max_bins: int) -> list[Floats]:
    """The library's own, which are the lowest values of bins. A fit would find them again for each subset."""
    matrix = sys.modules["xgboost"].QuantileDMatrix(values, weight=weights, max_bin=max_bins, nthread=1)
    offsets, cuts = matrix.get_quantile_cut()
    highest = np.nextafter(cuts.astype(np.float64), -np.inf)
    return [highest[start + 1 : stop - 1] for start, stop in pairwise(offsets.tolist())]
