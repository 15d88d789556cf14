"""category_encoders' options. They hold labels, which for an array are its positions."""

from typing import Any

from searchfs._pipelines.column_map import ColumnMap
from searchfs._pipelines.libraries.library import BY_LABEL, SKIP, Library, Rule, is_mapping, labels_or_skip


def _mapping(value: Any, columns: ColumnMap) -> Any:
    return [entry | {"col": new} for entry in value for new in columns.by_label(entry["col"])] or SKIP


def _hierarchy(value: Any, columns: ColumnMap) -> Any:
    if is_mapping(value):
        return BY_LABEL.narrow(value, columns)
    # A frame has the columns HIER_<label>_<level>.
    kept = {f"HIER_{label}" for label in columns.labels}
    names = [name for name in value.columns if name.rpartition("_")[0] in kept]
    return value[names] if names else None


def _composites(value: Any, columns: ColumnMap) -> Any:
    """Those with all of their columns left."""
    whole = [group for group in value if all(map(columns.by_label, group))]
    return [tuple(columns.by_label(label)[0] for label in group) for group in whole] or None


_BY_COLUMN = (
    "handle_unknown", "handle_missing", "min_group_size", "min_group_name", "combine_min_nan_groups",
    "normalize",
)  # fmt: skip

LIBRARY = Library(
    "category_encoders",
    {
        f"CountEncoder.{name}": Rule(lambda *both: BY_LABEL.narrow(*both) or {}, is_mapping)
        for name in _BY_COLUMN
    }
    | {
        "cols": Rule(
            labels_or_skip,
            lambda value: value is not None and not (isinstance(value, str) and value == "all"),
        ),
        "composite_cols": Rule(_composites),
        "hierarchy": Rule(_hierarchy),
        "mapping": Rule(_mapping),
    },
)
