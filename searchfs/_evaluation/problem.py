"""The user's inputs, checked once and put in one place."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.utils import get_tags

from searchfs._evaluation.evaluators import Holdout, InSample, Split, make_folds
from searchfs._evaluation.given_params import GivenParams
from searchfs._evaluation.given_params import Params as Params
from searchfs._evaluation.left_out import ROW_WISE_FORMS, LeftOut
from searchfs._evaluation.weights import WEIGHTS, routes_weights, why_unweighted
from searchfs._metrics.fold_scorer import FoldScorer
from searchfs._metrics.losses import Metric, check_takes_weights, choose_metric, classes_of
from searchfs._pipelines.inner_splits import needs_routed_groups
from searchfs._pipelines.libraries import single_threaded
from searchfs._pipelines.parts import is_estimator
from searchfs._pipelines.restriction import Restriction
from searchfs._pipelines.routing import consumes, scorer_sources
from searchfs._pipelines.seeding import seeded
from searchfs._tables.stacking import stack_rows
from searchfs._tables.table import Table, consolidated, is_frame, listing, take_rows
from searchfs._utils.arrays import Array, Floats, Ints

MOST_SHUFFLED = 500


@dataclass
class Problem:
    """Everything on which the loss of a subset depends.

    Attributes
    ----------
    estimator : estimator
        Seeded, unfitted, and for all the columns.
    make : function or None
        The user's function from column labels to an estimator, if that is what they gave.
    groups : array or None
        For a splitter inside the estimator.
    set_aside : tuple of int
        Columns of dates that are in no subset. ``table`` has zeros there, and ``dated_table`` the dates.
    """

    estimator: Any
    table: Table
    y: Any
    weights: Floats | None
    params: Params
    metric: Metric
    folds: Sequence[Split]
    folds_name: str
    criterion: str | None
    seed: int
    n_own_rows: int
    sklearn_config: dict[str, Any]
    make: Callable[[list[Hashable]], Any] | None = None
    groups: Array | None = None
    one_thread: bool = False
    set_aside: tuple[int, ...] = ()
    dated_table: Table | None = None

    @property
    def given_table(self) -> Table:
        return self.dated_table or self.table

    def setting_aside(self, columns: tuple[int, ...]) -> "Problem":
        """The same folds on a table that engines can read."""
        if not columns:
            return self
        return replace(self, table=self.table.with_zeros(columns), set_aside=columns, dated_table=self.table)

    def estimator_for(self, columns: Sequence[int]) -> Any:
        """The seeded estimator for the columns at these positions. It may be shared: fit a copy."""
        if self.make is None:
            return Restriction(self.table, self.y, columns).estimator(self.estimator)
        estimator = _checked(self.make([self.table.labels[column] for column in columns]), self.seed)
        return single_threaded(estimator) if self.one_thread else estimator

    def single_threaded(self) -> "Problem":
        """The same problem with one thread a fit."""
        return replace(self, estimator=single_threaded(self.estimator), one_thread=True)

    @cached_property
    def classes(self) -> Array | None:
        return classes_of(self.estimator, self.y)

    @property
    def leaves_one_out(self) -> bool:
        """Whether it does so by a metric that can be worked out for all rows at once."""
        return isinstance(self.folds, LeftOut) and self.metric.form in ROW_WISE_FORMS and np.ndim(self.y) == 1

    def fold_scorer(self, fold: int) -> FoldScorer:
        if fold not in self._fold_scorers:
            self._fold_scorers[fold] = self.scorer(self.folds[fold][1])
        return self._fold_scorers[fold]

    @cached_property
    def _fold_scorers(self) -> dict[int, FoldScorer]:
        return {}

    @cached_property
    def training_rows(self) -> Ints:
        """The rows that some fold trains on: all that a screen or a warm start may see."""
        trained_on = np.zeros(self.table.n_rows, bool)
        for train, _ in self.folds:
            trained_on[train] = True
            if trained_on.all():
                break
        return np.flatnonzero(trained_on if self.weights is None else trained_on & (self.weights > 0))

    def training_data(self) -> tuple[Any, Any]:
        return take_rows(self.table.data, self.training_rows), self.y_at(self.training_rows)

    def scorer(self, rows: Ints) -> FoldScorer:
        sources, known = self.scorer_sources, dict[str, Any](sample_weight=self.weights, groups=self.groups)
        # Weights among the params are for the fit alone, unless the scorer asks for them.
        keys = [key for key in sources.values() if known.get(key) is None and self._scorer_asks_for(key)]
        given = self.given_params.for_scoring(keys, rows) if keys else {}
        given |= {key: known[key][rows] for key in sources.values() if known.get(key) is not None}
        metadata = {name: given[key] for name, key in sources.items() if key in given}
        weights = metadata.pop(WEIGHTS, None)
        return FoldScorer(self.metric, self.y_at(rows), weights, self.classes, metadata)

    @cached_property
    def scorer_sources(self) -> dict[str, str]:
        return scorer_sources(self.metric.scorer)

    @cached_property
    def given_params(self) -> GivenParams:
        return GivenParams(self.params, self.given_table, self.y, self.n_own_rows)

    def _scorer_asks_for(self, key: str) -> bool:
        return bool(self.params) and consumes(self.metric.scorer, key, "score")

    def places_to_shuffle(self, train: Ints) -> Ints:
        """A sample of places in ``train`` with every class in it, since each column costs a prediction."""
        order = np.random.default_rng(self.seed).permutation(len(train))
        places = order[:MOST_SHUFFLED]
        if self.classes is not None:
            _, firsts = np.unique(np.asarray(self.y_at(train[order])), return_index=True)
            places = np.append(places, order[firsts])
        return np.unique(places)

    def y_at(self, rows: Ints) -> Any:
        return None if self.y is None else take_rows(self.y, rows)

    def weights_at(self, rows: Ints) -> Floats | None:
        return None if self.weights is None else self.weights[rows]


def make_problem(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
    loss: Any = None,
    evaluator: Any,
    groups: Any = None,
    sample_weight: Any = None,
    params: Params = None,
    seed: int,
) -> Problem:
    table, make = Table(consolidated(X)), estimator if is_estimator_function(estimator) else None
    estimator = _checked(estimator if make is None else make(list(table.labels)), seed)
    y = _target(estimator, y)
    for name, values in (("y", y), ("groups", groups), ("sample_weight", sample_weight)):
        _check_rows(name, values, table)
    if groups is not None and pd.isna(np.asarray(groups)).any():
        raise ValueError("groups takes a group for each row; got missing values.")
    if not (params is None or callable(params) or isinstance(params, Mapping)):
        raise TypeError(f"params takes a dict, or a function that returns one; got {params!r}.")
    weights, n_own_rows = _weights(sample_weight), table.n_rows
    if isinstance(evaluator, Holdout) and evaluator.X is not None:
        table, y, weights = _with_validation_rows(estimator, table, y, weights, evaluator)
        folds: Sequence[Split] = [(np.arange(n_own_rows), np.arange(n_own_rows, table.n_rows))]
        folds_name = f"{table.n_rows - n_own_rows:,} given validation rows"
    else:
        stratify = is_classifier(estimator) and np.ndim(y) == 1
        folds, folds_name = make_folds(evaluator, table, y, groups, stratify, seed)
    criterion = evaluator.criterion if isinstance(evaluator, InSample) else None
    if criterion:
        loss = _likelihood_loss(estimator, y, scoring, loss)
    metric = choose_metric(estimator, y, scoring, loss, weights)
    if metric.form and isinstance(y, pd.Series):
        y = np.asarray(y)
    config = get_config()
    if groups is not None and not params and needs_routed_groups(estimator):
        config["enable_metadata_routing"] = True
    if weights is not None:
        check_takes_weights(metric)
        config["enable_metadata_routing"] = routes_weights(
            estimator, config["enable_metadata_routing"], bool(params)
        )
        for fold, sides in enumerate(() if weights.all() else folds):
            if not all(weights[rows].any() for rows in sides):
                raise ValueError(f"sample_weight is zero on one whole side of fold {fold}. Drop those rows.")
        if not weights.all() and why_unweighted(estimator):
            folds = [_without_unweighted_rows(split, weights) for split in folds]
    if (
        groups is not None
        and table.n_rows > n_own_rows
        and "groups" in scorer_sources(metric.scorer).values()
    ):
        raise ValueError("The scorer asks for groups, which a given validation or test set does not have.")
    return Problem(
        estimator, table, y, weights, params, metric, folds, folds_name, criterion, seed, n_own_rows, config,
        make, None if groups is None else np.asarray(groups),
    )  # fmt: skip


def _without_unweighted_rows(split: Split, weights: Floats) -> Split:
    """The one part of the weights that any model can follow."""
    train, test = split
    kept = train[weights[train] > 0]
    return kept, kept if np.array_equal(train, test) else test


def _likelihood_loss(estimator: Any, y: Any, scoring: Any, loss: Any) -> Any:
    if scoring is not None or loss is not None:
        raise ValueError(f"AIC and BIC take the place of scoring and loss; got {scoring or loss!r} as well.")
    if np.ndim(y) != 1 or not (is_regressor(estimator) or is_classifier(estimator)):
        raise ValueError("AIC and BIC take a regressor or a classifier with one target.")
    return mean_squared_error if is_regressor(estimator) else log_loss


def is_estimator_function(estimator: Any) -> bool:
    return callable(estimator) and not isinstance(estimator, type) and not hasattr(estimator, "fit")


def _checked(estimator: Any, seed: int) -> Any:
    if not (is_estimator(estimator) and hasattr(estimator, "fit")):
        raise TypeError(
            "estimator takes an instance of a scikit-learn estimator, or a function from the list of column "
            f"labels to one; got {estimator!r}."
        )
    if get_tags(estimator).input_tags.pairwise:
        raise ValueError(
            "estimator takes a model of feature columns; got one of precomputed distances or kernels."
        )
    return seeded(estimator, seed)


def _target(estimator: Any, y: Any) -> Any:
    tags = get_tags(estimator)
    if y is None:
        if tags.target_tags.required or tags.estimator_type in ("classifier", "regressor"):
            raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
        return None
    if not isinstance(y, pd.Series | pd.DataFrame):
        y = y.toarray() if hasattr(y, "toarray") else np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1 and tags.target_tags.single_output:
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0]
    values = np.asarray(y)
    if values.ndim == 0:
        raise ValueError(f"y takes a value for each row; got {y!r}.")
    if values.dtype.names is None:
        absent = ~np.isfinite(values) if values.dtype.kind == "f" else pd.isna(values)
        if absent.any():
            rows = listing(np.unique(absent.nonzero()[0]).tolist())
            raise ValueError(f"y takes a value for each row; got NaN or infinity in rows {rows}. Drop them.")
    if is_classifier(estimator) and values.dtype.kind == "f" and (values % 1).any():
        raise ValueError("Unknown label type: y takes classes for a classifier; got continuous values.")
    return y


def _check_rows(name: str, values: Any, table: Table) -> None:
    if values is not None and (shape := np.asarray(values).shape)[:1] != (table.n_rows,):
        raise ValueError(f"{name} takes a value for each of the {table.n_rows} rows of X; got shape {shape}.")


def _weights(sample_weight: Any) -> Floats | None:
    if sample_weight is None:
        return None
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.ndim != 1 or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise ValueError(
            f"sample_weight takes one finite, non-negative weight a row, not all zero; got {sample_weight!r}."
        )
    return weights


def _with_validation_rows(
    estimator: Any, table: Table, y: Any, weights: Floats | None, holdout: Holdout
) -> tuple[Table, Any, Floats | None]:
    held = Table(holdout.X)
    if y is not None:
        held_y = _target(estimator, holdout.y)
        _check_rows("Holdout's y", held_y, held)
        y = np.concatenate([np.asarray(y), np.asarray(held_y)])
    _check_rows("Holdout's sample_weight", holdout.sample_weight, held)
    held_weights = _weights(holdout.sample_weight)
    if weights is not None or held_weights is not None:
        sides = ((weights, table), (held_weights, held))
        weights = np.concatenate([np.ones(side.n_rows) if given is None else given for given, side in sides])
    aligned = held.select(table.labels, range(table.n_columns), is_frame(table.data), "the search")
    return stack_rows(table, Table(aligned)), y, weights
