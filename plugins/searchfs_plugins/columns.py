"""Any table as floats, a block of columns at a time, so that no method needs a whole copy of it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from searchfs.toolkit import Bools, Floats, Ints, Table, take_rows

BLOCK_CELLS = 2**17
SMALL_CELLS = 2**22
# Floats stop telling neighbouring whole numbers apart here.
EXACT = 2.0**53
NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
DATES = {"date", "datetime", "datetime64"}
DURATIONS = {"timedelta", "timedelta64"}


def _typed(series: pd.Series) -> pd.Series:
    """Python objects as the numbers or times that they are, if they all are."""
    kind = pd.api.types.infer_dtype(series, skipna=True) if series.dtype == object else None
    if kind in NUMBERS:
        return pd.to_numeric(series) if kind == "integer" else series.where(series.notna()).astype(float)
    if kind in DATES:
        return pd.to_datetime(series, utc=True, errors="coerce")
    return pd.to_timedelta(series) if kind in DURATIONS else series


def as_floats(series: pd.Series) -> Floats:
    """Numbers as they are, times as seconds, and anything else as codes from 0. Gaps are NaN."""
    series = _typed(series)
    kind = series.dtype.kind
    if kind in "mM":
        series = (series - series.min()).dt.total_seconds() if series.count() else series.isna() * np.nan
    elif kind in "iu" and series.count() and (series.min() >= EXACT or series.max() <= -EXACT):
        series = series - series.min()
    elif kind not in "biuf":
        try:
            codes = pd.factorize(series)[0]
        except (TypeError, NotImplementedError):  # lists and dicts have no hash
            codes = pd.factorize(series.map(repr, na_action="ignore"))[0]
        return np.where(codes < 0, np.nan, codes)
    values: Floats = series.to_numpy(dtype=float, na_value=np.nan)
    return values


class Columns:
    """The columns of a frame, an array or a sparse matrix. ``nominal`` marks those that hold categories."""

    def __init__(self, X: Any) -> None:
        self.is_sparse: bool = sparse.issparse(X)
        if self.is_sparse:
            X = sparse.csc_array(X)
        elif not (isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")):
            X = Table(X).as_pandas
        self.data = X
        self.n_rows: int = X.shape[0]
        self.n_columns: int = X.shape[1]
        dtypes = X.dtypes.tolist() if isinstance(X, pd.DataFrame) else [X.dtype]
        if any(dtype.kind == "c" for dtype in dtypes):
            raise ValueError("Complex data not supported: X takes real numbers, strings and dates.")
        plain = [isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes]
        self._plain: Bools = np.broadcast_to(plain, self.n_columns)
        self.nominal: Bools = np.zeros(self.n_columns, dtype=bool)
        for column in np.flatnonzero(~self._plain):
            self.nominal[column] = _typed(self.series(column)).dtype.kind not in "biufmM"

    def series(self, column: int | np.intp) -> pd.Series:
        """One column with its own values."""
        if isinstance(self.data, pd.DataFrame):
            return self.data.iloc[:, column]
        return pd.Series(self.data[:, [column]].toarray()[:, 0] if self.is_sparse else self.data[:, column])

    def take(self, rows: Ints) -> "Columns":
        return self if len(rows) == self.n_rows else Columns(take_rows(self.data, rows))

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Fresh arrays with one row a column, as ``as_floats`` reads them, and which columns those are."""
        width = max(4, BLOCK_CELLS // self.n_rows)
        # pandas takes longer to slice a frame than to convert it, so a small one is converted whole.
        small = isinstance(self.data, pd.DataFrame) and self.data.size <= SMALL_CELLS and self._plain.all()
        whole = self.data.to_numpy(dtype=float, copy=True).T if small else None
        for start in range(0, self.n_columns, width):
            where = slice(start, min(start + width, self.n_columns))
            block = self._read_plain(where) if whole is None else np.ascontiguousarray(whole[where])
            for row in np.flatnonzero(~self._plain[where] | (np.abs(block[:, 0]) >= EXACT)):
                block[row] = as_floats(self.series(start + row))
            yield where, block

    def _read_plain(self, where: slice) -> Floats:
        plain = self._plain[where]
        block = np.empty((len(plain), self.n_rows))
        if self.is_sparse:
            self.data[:, where].astype(float).toarray(out=block.T)
        elif isinstance(self.data, np.ndarray):
            # In strips, so that transposing a row-major array stays in the cache.
            for start in range(0, self.n_rows, 2048):
                block[:, start : start + 2048] = self.data[start : start + 2048, where].T
        else:
            block[plain] = self.data.take(where.start + np.flatnonzero(plain), axis=1).to_numpy(dtype=float).T
        return block

    def each(self) -> Iterator[tuple[Floats, bool]]:
        """Each column's values, and whether they are codes of categories."""
        for where, block in self.blocks():
            yield from zip(block, self.nominal[where].tolist(), strict=True)
