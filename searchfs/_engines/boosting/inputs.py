"""Targets, weights, validation rows and lists of columns, as the libraries take them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn.model_selection import train_test_split
from sklearn.utils.class_weight import compute_sample_weight

from searchfs._engines.base import Fold
from searchfs._engines.boosting.state import (
    FROM_SUMS,
    LOGISTIC,
    NEWTON_STEP,
    QUANTILE,
    SOFTMAX,
    TWEEDIE,
    Rules,
)
from searchfs._evaluation.per_fold import Unsupported
from searchfs._metrics.fold_scorer import encode
from searchfs._utils.arrays import Array, Floats, Ints


class Validation(NamedTuple):
    """The rows that decide when to stop: positions among the training rows, or a table of their own."""

    rows: Array
    y: Array
    weights: Floats | None


def encoded_targets(rules: Rules, y: Array, n_outputs: int) -> Array:
    """Outputs x rows."""
    if rules.loss == SOFTMAX:
        return np.equal.outer(np.arange(n_outputs), y)
    if not np.abs(y).max() < 1e15 or 0 < np.ptp(y) < 1e-12:
        raise Unsupported("y is at the limits of float32")
    if rules.loss == TWEEDIE and (y.min() < 0 or (rules.shape == 2 and y.min() == 0)):
        raise Unsupported("y is out of the objective's range")
    return y[np.newaxis]


def best_constant(rules: Rules, targets: Array, weights: Floats) -> Floats:
    """Each output's score before the first round."""
    if rules.leaf_rule not in (FROM_SUMS, NEWTON_STEP):
        quantile = rules.shape if rules.loss == QUANTILE else 0.5
        if np.isnan(rules.quantile_margin):
            return np.quantile(targets, quantile, axis=1, weights=weights, method="inverted_cdf")
        return np.quantile(targets, quantile, axis=1, method="weibull" if rules.quantile_margin else "linear")
    means: Floats = targets @ weights / weights.sum()
    with np.errstate(divide="ignore"):
        if rules.loss == SOFTMAX:
            return np.asarray(np.log(means) - np.log(means).mean() if means.all() else np.log(means))
        return logit(means) if rules.loss == LOGISTIC else np.log(means) if rules.loss == TWEEDIE else means


def row_weights(fold: Fold, class_weight: Any = None, by_label: bool = True) -> Floats | None:
    """The search's weights, times those in ``params``, times the classes' by label or number."""
    factors = [fold.weights, fold.fit_params.get("sample_weight")]
    if class_weight is not None:
        classes = fold.problem.classes
        if classes is None:
            raise Unsupported("a regressor has class_weight")
        if isinstance(class_weight, dict) and by_label and not set(class_weight) <= set(classes):
            raise Unsupported("class_weight does not match the classes")
        try:
            factors += [
                compute_sample_weight(class_weight, classes[fold.y_train] if by_label else fold.y_train)
            ]
        except ValueError as error:
            raise Unsupported("class_weight does not match the classes") from error
    given = [_weights(factor, fold.n_train) for factor in factors if factor is not None]
    return np.prod(given, axis=0) if given else None


def _weights(values: Any, n_rows: int) -> Floats:
    if np.shape(values) != (n_rows,) or np.asarray(values).dtype.kind not in "biuf":
        raise Unsupported("the weights in params are not a number for each row")
    return np.asarray(values, np.float64)


def split_off(fold: Fold, share: float, seed: Any, weights: Floats | None) -> tuple[Ints, Validation]:
    """The rows that scikit-learn's boosters would fit, and those that they would hold out."""
    strata = fold.y_train if fold.n_classes else None
    try:
        train, held = train_test_split(
            np.arange(fold.n_train), test_size=share, stratify=strata, random_state=seed
        )
    except ValueError as error:
        raise Unsupported("there are too few rows to stop early") from error
    return train, Validation(held, fold.y_train[held], None if weights is None else weights[held])


def given_validation(fold: Fold, X: Any, y: Any, weights: Any) -> Validation:
    """A validation set from ``params``."""
    classes, own = fold.problem.classes, fold.problem.table.data
    if np.shape(X) != (*np.shape(y), fold.n_columns) or np.ndim(y) != 1 or not len(y):
        raise Unsupported("the validation set has another shape than the table")
    if hasattr(X, "columns") and list(X.columns) != list(getattr(own, "columns", X.columns)):
        raise Unsupported("the validation set has other columns than the table")
    if fold.categories:
        if not isinstance(X, pd.DataFrame):
            raise Unsupported("the validation set has no categories")
        X = X.copy()
        for column, dtype in fold.categories.items():
            codes = dtype.categories.get_indexer(X.iloc[:, column].astype(object))
            X.isetitem(column, np.where(codes < 0, np.nan, codes))
    try:
        values = X.to_numpy(float, na_value=np.nan) if isinstance(X, pd.DataFrame) else np.asarray(X, float)
        y, is_known = encode(y, classes), classes is None or np.isin(y, classes).all()
    except (TypeError, ValueError) as error:
        raise Unsupported("the validation set is not all numbers") from error
    if not is_known:
        raise Unsupported("the validation set has other classes")
    return Validation(values, y, None if weights is None else _weights(weights, len(y)))


def positions(fold: Fold, columns: Any) -> list[int]:
    """Of columns that are given by name, by position or as a mask."""
    columns = list(columns)
    if len(columns) == fold.n_columns and all(isinstance(one, bool | np.bool_) for one in columns):
        return list(np.flatnonzero(columns).tolist())
    names = {name: at for at, name in enumerate(getattr(fold.problem.table.data, "columns", ()))}
    found = [names.get(one) if isinstance(one, str) else one for one in columns]
    if not all(isinstance(one, int | np.integer) and 0 <= one < fold.n_columns for one in found):
        raise Unsupported("an option names a column that the table lacks")
    return list(map(int, found))  # type: ignore[arg-type]


def monotone_signs(fold: Fold, constraints: Any) -> Ints | None:
    """From a sign for each column, also as text, or from signs by name."""
    if isinstance(constraints, str):
        words = [word.strip() for word in constraints.strip("()[] ").split(",") if word.strip()]
        constraints = [{"1": 1, "0": 0, "-1": -1}.get(word) for word in words]
    if constraints is None or not len(constraints):
        return None
    if isinstance(constraints, Mapping):
        by_position = dict(zip(positions(fold, constraints), constraints.values(), strict=True))
        constraints = [by_position.get(column, 0) for column in range(fold.n_columns)]
    if len(constraints) != fold.n_columns or not all(sign in (-1, 0, 1) for sign in constraints):
        raise Unsupported("the monotone constraints are not a sign for each column")
    return np.array(constraints, np.intp)
