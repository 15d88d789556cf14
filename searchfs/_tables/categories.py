"""New rows in the categories that a model was fitted with."""

from collections.abc import Hashable, Mapping

import pandas as pd


def categories_of(frame: pd.DataFrame) -> dict[Hashable, pd.CategoricalDtype]:
    return {name: dtype for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}


def with_categories(frame: pd.DataFrame, dtypes: Mapping[Hashable, pd.CategoricalDtype]) -> pd.DataFrame:
    """Unseen values go last, so that the known ones keep their codes."""
    frame = frame.copy(deep=False)
    for name, dtype in dtypes.items():
        # By way of objects, since a cast keeps the order of unordered categories as it was.
        values, known = frame[name].astype(object), dtype.categories
        if unseen := values[values.notna() & ~values.isin(known)].unique().tolist():
            known = known.append(pd.Index(unseen))
        frame[name] = pd.Categorical(values, known, dtype.ordered)
    return frame
