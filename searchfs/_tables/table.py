"""The user's table, sliced by position and never converted behind their back."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from searchfs._utils.arrays import Array, Ints

WIDE, LIGHT_CELLS = 200, 2**24


def is_frame(data: Any) -> bool:
    return isinstance(data, pd.DataFrame) or nw.dependencies.is_into_dataframe(data)


def take_rows(data: Any, rows: Ints) -> Any:
    """A copy of some rows, in the container that they came in.

    Parameters
    ----------
    data : table, series, array or list
        Anything with a value for each row.
    rows : ndarray
        Their positions.
    """
    if isinstance(data, np.ndarray) or sparse.issparse(data):
        return data[rows]
    if isinstance(data, pd.DataFrame | pd.Series):
        return data.take(rows)
    if isinstance(data, list | tuple):
        return [data[row] for row in rows]
    return nw.from_native(data, eager_only=True, allow_series=True)[rows].to_native()


def take_columns(data: Any, columns: Sequence[int] | Ints) -> Any:
    """Columns by position, in the container that they came in."""
    if isinstance(data, np.ndarray) or sparse.issparse(data):
        return data[:, list(columns)]
    if isinstance(data, pd.DataFrame):
        return data.take(list(columns), axis=1)
    return nw.from_native(data, eager_only=True)[:, [int(column) for column in columns]].to_native()


def consolidated(X: Any) -> Any:
    """``read_csv`` keeps each column apart, which makes slices of a wide frame slow. A copy joins them."""
    return X.copy() if isinstance(X, pd.DataFrame) and X.shape[1] > WIDE and X.size <= LIGHT_CELLS else X


def values_of(column: nw.Series[Any]) -> Any:
    """A polars or pyarrow column's values, one a row."""
    if column.dtype.is_nested():
        return pd.Series(column.to_list())
    # pyarrow would give a missing category the value of another.
    return (column.cast(nw.String) if column.dtype == nw.Categorical else column).to_numpy()


def listing(items: Iterable[object], most: int = 10) -> str:
    """Items for a message, cut short if they are many."""
    shown = [repr(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def _as_array(X: Any) -> Array:
    array = np.asarray(X)
    # NumPy would turn the numbers of a mixed list of rows into strings.
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" and isinstance(X, list | tuple) else array


class Table:
    """A checked table, with its column ``labels`` as searchfs gives them and a view ``as_pandas``.

    Parameters
    ----------
    X : DataFrame, sparse matrix or array-like
        Two-dimensional. ``data`` holds a frame or a sparse matrix as it is, and anything else as an array.
    """

    def __init__(self, X: Any) -> None:
        self.is_frame = is_frame(X)
        self.is_sparse: bool = sparse.issparse(X)
        if self.is_sparse:
            self.data = X if X.format in ("csr", "csc") else X.tocsr()
        else:
            self.data = X if self.is_frame else _as_array(X)
        shape = self.data.shape
        if len(shape) != 2:
            raise ValueError(
                f"X takes a table of rows and columns; got {type(X).__name__} of shape {shape}. "
                "Reshape your data: one row a sample, one column a feature."
            )
        for count, unit in zip(shape, ("sample", "feature"), strict=True):
            if count == 0:
                raise ValueError(f"X has 0 {unit}(s) (shape={shape}) while a minimum of 1 is required.")
        self.n_rows: int = shape[0]
        self.n_columns: int = shape[1]
        self.labels: list[Hashable] = self._labels()

    def _labels(self) -> list[Hashable]:
        if not self.is_frame:
            return [f"x{column}" for column in range(self.n_columns)]
        frame = self.data if isinstance(self.data, pd.DataFrame) else nw.from_native(self.data)
        labels = list(frame.columns)
        if repeated := [label for label, count in Counter(labels).items() if count > 1]:
            raise ValueError(f"X takes distinct column names; got duplicates of {listing(repeated)}.")
        return labels

    @cached_property
    def positions(self) -> dict[Hashable, int]:
        return {label: column for column, label in enumerate(self.labels)}

    @cached_property
    def as_pandas(self) -> pd.DataFrame:
        """A dense table as pandas, to inspect it. Estimators get ``data``."""
        if isinstance(self.data, pd.DataFrame):
            return self.data
        if not self.is_frame:
            return pd.DataFrame(self.data, columns=self.labels, copy=False).infer_objects()
        # Column by column, since polars needs pyarrow for to_pandas.
        frame = nw.from_native(self.data, eager_only=True)
        return pd.DataFrame(
            {one.name: values_of(one) for one in frame.iter_columns()}, copy=False
        ).infer_objects()

    @cached_property
    def dtypes(self) -> set[Any]:
        """The distinct NumPy or pandas dtypes of the columns."""
        if isinstance(self.data, pd.DataFrame):
            return set(self.data.dtypes.tolist())
        if not self.is_frame:
            return {self.data.dtype}
        frame = nw.from_native(self.data, eager_only=True)
        one_of_each = {dtype: name for name, dtype in frame.schema.items()}
        return {frame[name].head(0).to_numpy().dtype for name in one_of_each.values()}

    @property
    def is_numeric(self) -> bool:
        return all(dtype.kind in "biuf" and not isinstance(dtype, pd.SparseDtype) for dtype in self.dtypes)

    @property
    def has_single_precision(self) -> bool:
        return any(dtype.kind == "f" and getattr(dtype, "itemsize", 8) < 8 for dtype in self.dtypes)

    @property
    def mixes_precisions(self) -> bool:
        """Whether a subset's precision depends on its columns: float32 stays so only among its own kind."""
        return self.has_single_precision and len(self.dtypes) > 1

    @property
    def is_light(self) -> bool:
        """Whether ``numbers`` costs little memory."""
        return not self.is_frame or self.n_rows * self.n_columns <= LIGHT_CELLS

    @cached_property
    def is_known_finite(self) -> bool:
        """Whether it is all numbers without a gap; False also where that would cost memory to find out."""
        if self.is_sparse or not (self.is_numeric and self.is_light):
            return False
        with np.errstate(all="ignore"):
            return bool(np.abs(self.numbers.sum()) < np.inf)

    @cached_property
    def numbers(self) -> Array:
        """A dense, numeric table as an array, copied only if it must be."""
        if not self.is_frame:
            return np.asarray(self.data)
        if not isinstance(self.data, pd.DataFrame):
            return np.asarray(nw.from_native(self.data, eager_only=True).to_numpy(), order="F")
        if self.dtypes not in ({np.dtype("f4")}, {np.dtype("f8")}):
            return np.asarray(self.data.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(self.data.to_numpy())

    @cached_property
    def integers(self) -> Array:
        """A frame of whole numbers as an array of them."""
        return np.asarray(self.data, order="F")

    def copy(self) -> Any:
        """For a fit that may write into what it is given."""
        return take_rows(self.data, np.arange(self.n_rows))

    @cached_property
    def integer_columns(self) -> set[int]:
        """Those that stay integers in a subset of their own, where neighbours tie otherwise than floats."""
        return {column for column, dtype in enumerate(self.as_pandas.dtypes) if dtype.kind == "i"}

    def with_zeros(self, columns: Sequence[int]) -> "Table":
        """With zeros in place of these columns, so that the others keep their positions."""
        X, zeros = self.data, np.zeros(self.n_rows)
        if isinstance(X, pd.DataFrame):
            X = X.copy(deep=False)
            for column in columns:
                X.isetitem(column, zeros)
        elif self.is_frame:
            blanks = (nw.lit(0.0).alias(str(self.labels[column])) for column in columns)
            X = nw.from_native(X, eager_only=True).with_columns(blanks).to_native()
        else:
            X = np.where(np.isin(np.arange(self.n_columns), columns), 0.0, X.astype(object))
        return Table(X)

    def rows_of(self, part: Any, rows: Ints) -> Any:
        """Rows of some of ``data`` or of ``numbers``.

        A frame's numbers keep a frame's column-major layout. It sets the order of a scaler's sums, whose last
        digit can break a tie between neighbours.
        """
        if self.is_frame and isinstance(part, np.ndarray):
            return part.T.take(rows, axis=1).T
        return take_rows(part, rows)

    def shuffled(self, groups: Iterable[Ints], order: Ints) -> Iterator[Any]:
        """The table with each group of columns in turn in another order. An array is changed and put back."""
        X = self.data
        for group in groups:
            if self.is_sparse:
                inside = np.isin(np.arange(self.n_columns), group)
                yield (X.multiply(~inside) + X[order].multiply(inside)).asformat(X.format)
            elif not self.is_frame:
                original = X[:, group]
                X[:, group] = original[order]
                yield X
                X[:, group] = original
            elif isinstance(X, pd.DataFrame):
                changed = X.copy(deep=False)
                for column in group:
                    changed.isetitem(column, X.iloc[:, column].array.take(order))
                yield changed
            else:
                frame = nw.from_native(X, eager_only=True)
                yield frame.with_columns(frame[:, column][order] for column in group.tolist()).to_native()

    def select(self, labels: Sequence[Hashable], columns: Sequence[int], named: bool, owner: str) -> Any:
        """These ``columns`` of a table that had ``labels``: by name if both have names, else by position."""
        if named and self.is_frame:
            wanted = [labels[column] for column in columns]
            if missing := [label for label in wanted if label not in self.positions]:
                raise ValueError(f"X lacks the chosen columns {listing(missing)}.")
            return take_columns(self.data, [self.positions[label] for label in wanted])
        if self.n_columns != len(labels):
            raise ValueError(
                f"X has {self.n_columns} features, but {owner} is expecting {len(labels)} features as input."
            )
        return take_columns(self.data, columns)
