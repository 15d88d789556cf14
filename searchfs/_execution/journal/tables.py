"""What a fingerprint takes of an array or a table."""

import hashlib
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from searchfs._utils.arrays import Array

BLOCK_BYTES = 2**24


def data_parts(value: Any) -> list[Any] | None:
    """Tables by their contents, however they are laid out in memory."""
    if type(value) in (np.ndarray, np.memmap):
        return ["array", str(value.dtype), value.shape, _contents(value)]
    if isinstance(value, pd.DataFrame):
        columns = (_column(column) for _, column in value.items())
        return [type(value), value.columns, value.index, *columns]
    if isinstance(value, pd.Series):
        return [type(value), value.name, value.index, _column(value)]
    if isinstance(value, pd.Index):
        return ["index", list(value.names), _column(value)]
    if sparse.issparse(value):
        table = value if value.format in ("csr", "csc") else value.tocsr()
        return [type(value), value.shape, table.data, table.indices, table.indptr]
    if nw.dependencies.is_into_dataframe(value):
        frame = nw.from_native(value, eager_only=True)
        return [type(value), frame.columns, *(column.to_native() for column in frame.iter_columns())]
    if nw.dependencies.is_into_series(value):
        column = nw.from_native(value, series_only=True)
        values = column.drop_nulls().to_numpy()
        return [type(value), column.name, repr(column.dtype), column.is_null().to_numpy(), values]
    return None


def _contents(array: Array) -> Any:
    if array.dtype.names:
        # Field by field, since the padding between them holds anything.
        return [array[name] for name in array.dtype.names]
    if array.dtype.hasobject:
        return array.ravel().tolist()
    total, rows = hashlib.sha256(), np.atleast_1d(array)
    length = max(BLOCK_BYTES // max(rows[:1].nbytes, 1), 1)
    for start in range(0, len(rows), length):
        total.update(rows[start : start + length].tobytes())
    return total.digest()


def _column(column: Any) -> list[Any]:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return [column.to_numpy()]
    if isinstance(dtype, pd.CategoricalDtype):
        return [dtype.categories, dtype.ordered, column.array.codes]
    is_time = isinstance(dtype, pd.DatetimeTZDtype | pd.PeriodDtype)
    return [repr(dtype), column.astype("int64").to_numpy() if is_time else column.tolist()]
