"""What the engines for all the boosting libraries share."""

import copy
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Engine, Fold, Limits, Takes
from searchfs._engines.boosting.binning import Binned, Binning, bin_fold
from searchfs._engines.boosting.booster import Booster, Draws, all_columns
from searchfs._engines.boosting.inputs import Validation, best_constant, encoded_targets
from searchfs._engines.boosting.state import LOGISTIC, SOFTMAX, TWEEDIE, Rules
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.losses import DECISION, PREDICT
from searchfs._utils.arrays import Array, Floats, Ints

# A subset whose histograms would take more is refitted.
MOST_BYTES = 2**29
# A library that skips common values takes as long for its other work as the engine for so many columns,
# and for a bin as the engine for so many values. Past so many levels a one-hot column is left to it.
FIXED_COST, BIN_COST, MOST_SPARSE_LEVELS = 30, 100, 100
# A coarse copy learns no faster than this, unless the model itself does.
MOST_COARSE_RATE = 0.4


class Option(NamedTuple):
    """The values of a library's option that the engine takes, and the field of ``Rules`` that it sets."""

    takes: Callable[[Any], bool]
    rule: str | None = None


@dataclass
class Plan:
    """How a library would fit one fold.

    Attributes
    ----------
    weights : array or None
        Of all the fold's training rows.
    train : array or None
        Those of them that trees are fitted to, if not all.
    start : array or None
        Each output's first score, if that is not the constant with the least loss.
    class_factors : array or None
        Further weights by class, which play no part in the bins or the start.
    signs : array or None
        The monotone constraints.
    sparse_cost : float or None
        If the library skips a column's commonest value: its time for another, over the engine's for any.
    importances : callable or None
        From the columns' numbers of splits and their gains.
    """

    rules: Rules
    binning: Binning
    weights: Floats | None
    train: Ints | None = None
    validation: Validation | None = None
    start: Floats | None = None
    class_factors: Floats | None = None
    signs: Ints | None = None
    draws: Draws = all_columns
    sparse_cost: float | None = None
    importances: Callable[[Floats, Floats], Floats] | None = None


class Boosting(Engine):
    """A subclass has its library's ``table`` of options, and turns a model into a ``Plan``."""

    name = "boosting"
    takes = Takes(gaps=True, categories=True)
    exact = False
    importances_add_up = True
    table: ClassVar[Mapping[str, Option]]
    defaults: ClassVar[Rules]

    def __init_subclass__(cls) -> None:
        cls.options = {name: option.takes for name, option in cls.table.items()}

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        options = {name: value for name, value in model.get_params(deep=False).items() if value is not None}
        # Of two names for one rule, the later in the table counts.
        given = {one.rule: options[name] for name, one in self.table.items() if one.rule and name in options}
        plan = self.plan(options, self.defaults._replace(seed=_seed(options.get("random_state")), **given))
        self._importances, self.booster = plan.importances, _booster(plan, fold)
        # Where each of the fold's training rows is among the binned ones.
        self._binned_at = np.arange(fold.n_train)
        if plan.train is not None and plan.validation is not None:
            self._binned_at = np.argsort(np.r_[plan.train, plan.validation.rows])
        self._savings = _savings(self.booster.binned, plan.sparse_cost)

    @classmethod
    def limits(cls, model: Any, n_train: int, may_be_sparse: bool) -> Limits:
        return Limits(levels=MOST_SPARSE_LEVELS) if may_be_sparse else Limits()

    def plan(self, options: dict[str, Any], rules: Rules) -> Plan:
        """``options`` are those that are not None, and ``rules`` has what the table says of them."""
        raise NotImplementedError

    def coarse(self, n_rounds: int = 20, max_bins: int = 32) -> Self:
        """A cheaper copy, with at most so many bins, and rounds at a rate that makes up for their number."""
        rules, other = self.booster.rules, copy.copy(self)
        factor = max(rules.n_rounds / n_rounds, 1)
        rules = rules._replace(
            n_rounds=min(n_rounds, rules.n_rounds),
            rate=max(min(rules.rate * factor, MOST_COARSE_RATE), rules.rate),
            patience=math.ceil(rules.patience / factor),
        )
        other.booster = replace(self.booster, binned=self.booster.binned.coarse(max_bins), rules=rules)
        return other

    def seconds(self, batch: Batch, size: int) -> float:
        return self.booster.seconds(size)

    def respond(self, batch: Batch) -> Array:
        is_taken = np.array(list(map(self._takes, batch)), bool)
        scores = np.full((len(batch), self.fold.n_test, len(self.booster.offset)), np.nan)
        scores[is_taken] = self.booster.scores(batch.take(np.flatnonzero(is_taken).tolist()))
        return self._response(scores)

    def respond_shuffled(self, columns: Subset, groups: Batch) -> Array | None:
        """The shuffled rows ride along in the place of the scored ones."""
        (places, order, _), binned = self.fold.shuffle, self.booster.binned
        n_known, taken = binned.codes.shape[1] - binned.n_scored, list(columns)
        n_values = len(binned.codes) * len(groups) * len(places)
        if self._importances is not None or not self._takes(columns) or n_values > MOST_BYTES:
            return None
        rows = binned.codes[taken][:, self._binned_at[places]]
        codes = np.zeros((len(binned.codes), n_known + len(groups) * len(places)), np.uint8)
        codes[taken] = np.hstack([binned.codes[taken, :n_known], np.tile(rows, len(groups))])
        for start, group in zip(range(n_known, codes.shape[1], len(places)), groups, strict=True):
            codes[list(group), start : start + len(places)] = rows[np.searchsorted(taken, group)][:, order]
        booster = replace(
            self.booster, binned=replace(binned, codes=codes, n_scored=codes.shape[1] - n_known)
        )
        return self._response(booster.scores(Batch([columns])).reshape(len(groups), len(places), -1))

    def _response(self, scores: Floats) -> Array:
        loss = self.booster.rules.loss
        if not self.fold.n_classes:
            with np.errstate(over="ignore"):
                outputs = np.exp(scores[:, :, 0]) if loss == TWEEDIE else scores[:, :, 0]
            return np.where(np.isinf(outputs), np.nan, outputs)
        if self.response == DECISION:
            return scores if loss == SOFTMAX else scores[:, :, 0]
        shares = softmax(scores, axis=2) if loss == SOFTMAX else expit(scores * [-1, 1])
        if self.response == PREDICT:
            return np.where(np.isnan(shares[:, :, 0]), np.nan, shares.argmax(axis=2))
        return np.asarray(shares)

    def importances(self, columns: Subset) -> Floats | None:
        if self._importances is None or not self._takes(columns):
            return None
        return self._importances(*self.booster.splits_and_gains(columns))

    def _takes(self, columns: Subset) -> bool:
        is_cut_short = self.booster.binned.is_cut_short[list(columns)].any()
        is_quicker = FIXED_COST + self._savings[list(columns)].sum() > 0
        return is_quicker and not is_cut_short and self.booster.n_bytes(len(columns)) <= MOST_BYTES


def _booster(plan: Plan, fold: Fold) -> Booster:
    rules, validation = plan.rules, plan.validation
    if (rules.loss == LOGISTIC) != (fold.n_classes == 2) and rules.loss != SOFTMAX:
        raise Unsupported("the objective does not suit the target")
    train = np.arange(fold.n_train) if plan.train is None else plan.train
    y, weights = fold.y_train[train], np.ones(len(train)) if plan.weights is None else plan.weights[train]
    n_outputs = fold.n_classes if rules.loss == SOFTMAX else 1
    fold.reserve(4 * (n_outputs + 1) * fold.n_train + fold.n_columns * (fold.n_train + fold.n_test))
    if not (weights.min() >= 0 and 1e-9 < weights.mean() < 1e12):
        raise Unsupported("the weights are negative, or at the limits of float32")
    targets = encoded_targets(rules, y, n_outputs)
    start = best_constant(rules, targets, weights) if plan.start is None else plan.start
    if not np.isfinite(start).all():
        raise Unsupported("the weights leave nothing to learn")
    rows = None if validation is None else validation.rows
    binned = bin_fold(fold, plan.binning, train, None if plan.weights is None else weights, rows)
    if plan.signs is not None:
        if plan.signs[binned.columns["is_category"]].any():
            raise Unsupported("a category has a monotone constraint")
        binned.columns["sign"] = plan.signs
    if plan.class_factors is not None:
        weights = weights * plan.class_factors[y]
    if validation is not None:
        targets = np.hstack([targets, encoded_targets(rules, validation.y, n_outputs)])
        weights = np.r_[
            weights, np.ones(len(validation.y)) if validation.weights is None else validation.weights
        ]
    return Booster.of(binned, rules, targets, weights, start, plan.draws)


def _savings(binned: Binned, sparse_cost: float | None) -> Floats:
    """The library's time for each column less the engine's, which is 1."""
    if sparse_cost is None:
        return np.zeros(len(binned.columns))
    densities = 1 - np.array([np.bincount(codes).max() / len(codes) for codes in binned.codes])
    return np.asarray(sparse_cost * densities + BIN_COST * binned.columns["n_bins"] / binned.n_train - 1)


def _seed(random_state: Any) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(copy.deepcopy(random_state).randint(2**31 - 1))
    return int(random_state or 0)


def shares(values: Floats) -> Floats:
    return values / (values.sum() or 1)
