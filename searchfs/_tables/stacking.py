"""A validation table below the training table, in the training table's container and dtypes."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from searchfs._tables.categories import categories_of, with_categories
from searchfs._tables.table import Table


def stack_rows(top: Table, bottom: Table) -> Table:
    """Both have the same columns, in the same order."""
    if top.is_sparse:
        return Table(sparse.vstack([top.data, sparse.csr_matrix(bottom.data)], format="csr"))
    if not top.is_frame:
        return Table(np.concatenate([top.data, np.asarray(bottom.data)]))
    stack = _stack_pandas if isinstance(top.data, pd.DataFrame) else _stack_other_frames
    return Table(stack(top, bottom))


def _stack_pandas(top: Table, bottom: Table) -> pd.DataFrame:
    upper, lower = top.data, bottom.as_pandas.set_axis(top.data.columns, axis=1)
    # pandas drops the dtype if the two sides know different categories.
    dtypes = categories_of(upper)
    lower = with_categories(lower, dtypes)
    upper = with_categories(upper, {name: lower[name].dtype for name in dtypes})
    return pd.concat([upper, lower], ignore_index=True)


def _stack_other_frames(top: Table, bottom: Table) -> Any:
    upper = nw.from_native(top.data, eager_only=True)
    if type(bottom.data) is type(top.data):
        lower = nw.from_native(bottom.data, eager_only=True)
    else:
        values = bottom.as_pandas.astype(object).where(bottom.as_pandas.notna(), None)
        lower = nw.from_dict(
            dict(zip(upper.columns, values.T.values.tolist(), strict=True)), backend=upper.implementation
        )
    casts = [
        nw.col(name).cast(nw.Float64 if dtype.is_numeric() else dtype)
        for name, dtype in upper.schema.items()
        if dtype != lower.schema[name]
    ]
    return nw.concat([upper.with_columns(casts), lower.with_columns(casts)]).to_native()
