"""``rank`` and ``RankSelector``: one method alone, without a search."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd

from searchfs._evaluation.column_scores import WarmStart, infer_task, score_columns
from searchfs._tables.selector import TableSelector
from searchfs._tables.table import Table
from searchfs._utils.checks import check_number


def _ranking(table: Table, y: Any, method: WarmStart, task: str, random_state: Any) -> pd.DataFrame:
    """Scores best first, indexed by position. Among equals, what the method keeps comes first."""
    inner: Mapping[str, Any] = method.name.options if isinstance(method.name, WarmStart) else {}
    task = infer_task(y, {**inner, **method.options}.get("estimator"), task)
    scores = score_columns(method, table, y, task=task, rng=np.random.default_rng(random_state))
    return scores.take(np.lexsort((~scores["keep"], -scores["score"])))


def rank(
    X: Any, y: Any, method: Any, task: str = "auto", random_state: Any = 0, **options: Any
) -> pd.DataFrame:
    """Score every column by one filter or embedded method.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The built-in methods take strings, dates and gaps as they are.
    y : array-like or None
        The target, matched to ``X`` by position.
    method : str, WarmStart, callable or selector
        One of ``list_warm_starts()``, a function that scores columns, or a scikit-learn selector.
    task : {"auto", "classification", "regression", "unsupervised"}
        With "auto", strings, booleans, categories and up to 20 distinct whole numbers are classes.
    random_state : int, Generator or None
        Seeds whatever the method draws.
    **options
        Passed to the method.

    Returns
    -------
    DataFrame
        Indexed by feature, best first: ``score``, ``keep`` and any extras, such as ``p_value``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> rank(*load_iris(return_X_y=True), "f_test").index.tolist()
    ['x2', 'x3', 'x0', 'x1']
    """
    table = Table(X)
    ranking = _ranking(table, y, WarmStart(method, **options), task, random_state)
    return _by_label(ranking, table)


def _by_label(ranking: pd.DataFrame, table: Table) -> pd.DataFrame:
    return ranking.set_axis(pd.Index(table.labels, name="feature", tupleize_cols=False)[ranking.index])


class RankSelector(TableSelector):
    """``rank`` as a scikit-learn selector. With no rule given, it keeps what the method keeps.

    Parameters
    ----------
    method : str, WarmStart, callable or selector
        As for ``rank``. Options go in a ``WarmStart``.
    k : int, optional
        Keep the best ``k`` columns, or all if there are fewer.
    percentile : float, optional
        Keep this percentage of the columns, rounded up.
    threshold : float, optional
        Keep the columns that score at least this.
    task, random_state
        As for ``rank``.

    Attributes
    ----------
    ranking_ : DataFrame
        What ``rank`` returns.
    scores_, support_ : ndarray
        The scores and the chosen columns, in column order.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> RankSelector("f_test", k=2).fit(*load_iris(return_X_y=True)).get_feature_names_out().tolist()
    ['x2', 'x3']
    """

    def __init__(
        self,
        method: Any = "f_test",
        *,
        k: int | None = None,
        percentile: float | None = None,
        threshold: float | None = None,
        task: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.k = k
        self.percentile = percentile
        self.threshold = threshold
        self.task = task
        self.random_state = random_state

    def _check_rule(self) -> None:
        rules = {"k": self.k, "percentile": self.percentile, "threshold": self.threshold}
        if len(given := [name for name, value in rules.items() if value is not None]) > 1:
            raise ValueError(f"Give at most one of k, percentile and threshold; got {' and '.join(given)}.")
        if self.k is not None:
            check_number("k", self.k, Integral, 1)
        if self.percentile is not None:
            check_number("percentile", self.percentile, Real, 0, 100, above=True)
        if self.threshold is not None:
            check_number("threshold", self.threshold, Real)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Rank the columns of ``X`` and choose among them.

        Parameters
        ----------
        X, y
            As for ``rank``.
        """
        self._check_rule()
        table = Table(X)
        ranking = _ranking(table, y, WarmStart(self.method), self.task, self.random_state)
        places = np.argsort(ranking.index.to_numpy())
        self.ranking_ = _by_label(ranking, table)
        self.scores_ = ranking["score"].to_numpy()[places]
        if self.k is not None:
            support = places < self.k
        elif self.percentile is not None:
            support = places * 100 < self.percentile * table.n_columns
        elif self.threshold is not None:
            support = self.scores_ >= self.threshold
        else:
            support = ranking["keep"].to_numpy()[places]
        self._keep(table.labels, table.is_frame, support)
        return self
