"""Complementary-pairs stability selection (Meinshausen and Bühlmann 2010; Shah and Samworth 2013)."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

import searchfs
from searchfs.toolkit import Array, Bools, Floats, Ints, Table, check_number, take_rows
from searchfs_plugins.method import check_options, read_targets

# By default each half picks as many columns as let this frequency meet the bound.
USUAL_THRESHOLD = 0.9


def _unimodal_factor(frequency: Any, n_pairs: int) -> Any:
    """Shah and Samworth's C: it bounds a column's chance to reach ``frequency``, over its squared share."""
    step = 1 / (2 * n_pairs)
    low = 1 / (2 * np.maximum(2 * frequency - 1 - step, 1e-12))
    return np.where(frequency > 0.75, 4 * (1 - frequency + step) / (1 + 2 * step), low)


def _expected_false(frequency: Floats, n_pairs: int) -> Floats:
    """For each column, a bound on the expected false picks among those picked at least as often."""
    n_columns, share = len(frequency), frequency.mean()
    factor = 1 / np.maximum(2 * frequency - 1, 1e-12)
    if share <= 1 / math.sqrt(3):
        # Where the sharper bound applies; elsewhere the one that assumes no shape stands.
        applies = frequency > 0.5 + min(share**2, 1 / (2 * n_pairs) + 0.75 * share**2)
        factor = np.where(applies, np.minimum(factor, _unimodal_factor(frequency, n_pairs)), factor)
    return np.where(frequency > 0.5, n_columns * np.minimum(factor * share**2, 1), n_columns)


def _halves(strata: Array, rng: Generator) -> tuple[Ints, Ints]:
    """Two disjoint sets of equally many rows, each with half of every stratum."""
    rows = rng.permutation(len(strata))[: len(strata) // 2 * 2]
    rows = rows[np.argsort(strata[rows], kind="stable")]
    return np.sort(rows[::2]), np.sort(rows[1::2])


def _as_indicators(y: Any) -> Floats:
    """Classes as 0/1 outputs for least squares. Of two classes, one says it all."""
    outputs = [
        np.eye(target.n_classes)[target.values, int(target.n_classes == 2) :]
        for target in read_targets(y, "classification")
    ]
    return np.hstack(outputs) if outputs else np.zeros(y.shape[0])


def _picks(ranking: pd.DataFrame, is_selector: bool, most: int, rng: Generator) -> Bools:
    """The ``most`` best of a selector's own choice, or of the columns that score above the lowest."""
    scores = ranking["score"].to_numpy()
    eligible: Bools = ranking["keep"].to_numpy() if is_selector else scores > scores.min()
    # Ties go by lot, since the order of the columns would make a stable choice of noise.
    places = np.argsort(np.lexsort((rng.random(len(scores)), -scores, ~eligible)))
    return eligible & (places < most)


def stability(
    X: Any,
    y: Any,
    *,
    task: str,
    rng: Generator,
    selector: Any = None,
    n_features: int | None = None,
    n_pairs: int = 50,
    max_false: float = 1.0,
    threshold: float | None = None,
) -> pd.DataFrame:
    """The share of random halves of the rows on which a method picks each column.

    Parameters
    ----------
    X, y, task, rng
        As for any warm start.
    selector : str, WarmStart, callable or selector, optional
        Whatever ``rank`` takes as ``method``. By default the lasso's path, for classes on their indicators.
    n_features : int, optional
        The most columns that a half picks. By default a scikit-learn selector picks what it keeps, and any
        other method its best columns: about 1.5 times the square root of their number, and at most half.
    n_pairs : int, default=50
        How many times the rows are split in two.
    max_false : float, default=1.0
        Keep as many columns as this bound on the expected number of false picks allows.
    threshold : float, optional
        Keep instead the columns picked at least this often.

    Returns
    -------
    DataFrame
        ``score``, ``keep``, and ``expected_false``: the bound if the columns down to this one are kept.
    """
    check_options(n_pairs=n_pairs, **{} if n_features is None else {"n_features": n_features})
    check_number("max_false", max_false, Real, 0, above=True)
    if threshold is not None:
        check_number("threshold", threshold, Real, 0, 1)
    table = Table(X)
    if table.n_rows < 4:
        raise ValueError(f"'stability' takes at least 4 rows, to halve them; got {table.n_rows} sample(s).")
    if y is not None and not isinstance(y, pd.Series | pd.DataFrame):
        y = np.asarray(y.toarray() if sparse.issparse(y) else y)
    strata: Array = np.zeros(table.n_rows)
    if task == "classification" and (targets := read_targets(y, task)):
        strata = np.unique([target.values for target in targets], axis=1, return_inverse=True)[1].ravel()
    if selector is None:
        if y is None:
            raise ValueError("Without a target, selector takes a method such as 'spec'; got None.")
        selector, y, task = "lasso", _as_indicators(y) if task == "classification" else y, "regression"

    inner = selector
    while isinstance(inner, searchfs.WarmStart):
        inner = inner.name
    is_selector = hasattr(inner, "get_support")
    allowed = math.sqrt(max_false * table.n_columns / _unimodal_factor(USUAL_THRESHOLD, n_pairs))
    most = n_features or (table.n_columns if is_selector else max(int(min(allowed, table.n_columns / 2)), 1))
    # The lasso's first entries do not depend on the rest of its path, but a mean over outputs does.
    if selector == "lasso" and y is not None and math.prod(y.shape[1:]) == 1:
        selector = searchfs.WarmStart("lasso", n_features=most)

    counts = np.zeros(table.n_columns)
    for _ in range(n_pairs):
        for rows in _halves(strata, rng):
            half = take_rows(table.data, rows), None if y is None else take_rows(y, rows)
            ranking = searchfs.rank(*half, selector, task, rng).loc[table.labels]
            counts += _picks(ranking, is_selector, most, rng)
    frequency = counts / (2 * n_pairs)
    bound = _expected_false(frequency, n_pairs)
    keep = (bound <= max_false) & (frequency > 0.5) if threshold is None else frequency >= threshold
    return pd.DataFrame({"score": frequency, "keep": keep, "expected_false": bound})
