"""What every searchfs selector does once it knows its columns."""

from collections.abc import Hashable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from searchfs._tables.categories import categories_of, with_categories
from searchfs._tables.table import Table, listing
from searchfs._utils.arrays import Array, Bools
from searchfs._utils.storage import Stored


class TableSelector(Stored, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A selector whose ``transform`` keeps the container and dtypes, and finds columns by name."""

    support_: Bools

    def _keep(self, labels: list[Hashable], named: bool, support: Bools) -> None:
        """End a ``fit``: remember the table's columns and which of them stay."""
        self._labels, self._named = labels, named
        self.support_ = support
        self.n_features_in_ = len(labels)
        self.__dict__.pop("feature_names_in_", None)
        if named and all(isinstance(label, str) for label in labels):
            self.feature_names_in_: Array = np.array(labels, dtype=object)

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """The chosen columns of ``X``, in the type that it came in.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix
            A frame's columns are found by name if ``fit`` saw names, and any others by position.
        """
        columns = np.flatnonzero(self._get_support_mask()).tolist()
        return Table(X).select(self._labels, columns, self._named, type(self).__name__)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class KeepColumns(TableSelector):
    """Keeps given columns: the first step of the pipeline that ``Result.refit`` returns.

    Parameters
    ----------
    labels : list
        The labels of all the table's columns.
    columns : list of int
        The positions of those to keep.
    named : bool
        Whether a frame's columns are found by label, or else by position.
    """

    _categories: Mapping[Hashable, pd.CategoricalDtype] = MappingProxyType({})

    def __init__(self, labels: list[Hashable], columns: list[int], named: bool) -> None:
        self.labels = labels
        self.columns = columns
        self.named = named

    def fit(self, X: Any, y: Any = None) -> "KeepColumns":
        """Note which of the kept columns are pandas categories.

        Parameters
        ----------
        X : table
        y
            Ignored.
        """
        self._keep(self.labels, self.named, np.isin(np.arange(len(self.labels)), self.columns))
        has_names = self.named and isinstance(X, pd.DataFrame)
        self._categories = categories_of(super().transform(X)) if has_names else {}
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns. Those that were categories in ``fit`` become the same ones, also from text.

        Parameters
        ----------
        X : table
        """
        kept = super().transform(X)
        is_cast = self._categories and isinstance(kept, pd.DataFrame)
        return with_categories(kept, self._categories) if is_cast else kept

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return f"KeepColumns({listing(self.labels[column] for column in self.columns)})"
