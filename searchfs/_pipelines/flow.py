"""Following columns through a pipeline's steps. The fits here only find out the layout."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from searchfs._pipelines.cloning import clone
from searchfs._pipelines.column_map import CannotNarrow, ColumnMap
from searchfs._pipelines.parts import is_estimator, is_sampler
from searchfs._tables.table import Table, take_columns

Value = TypeVar("Value")

# What holds for a full table is worked out once for all its subsets, and goes when the table does.
_KNOWN: WeakKeyDictionary[Table, dict[Hashable, tuple[Any, Any]]] = WeakKeyDictionary()
# What steps call an array's columns, alone or within a longer name.
_ARRAY_LABEL = re.compile(r"(?:^|(?<![^_])x)(\d+)(?![^_])")


@dataclass(frozen=True)
class _Output:
    step: Any
    table: Table
    y: Any
    names: list[Hashable]


@dataclass
class Flow:
    """What reaches a step, with all the columns and with a subset.

    Attributes
    ----------
    renamed : dict
        If the columns were named from an array, their positions in the full one by those in the subset.
    """

    columns: ColumnMap
    y: Any
    renamed: dict[int, int] = field(default_factory=dict)
    known_subset: Any = None
    _following: dict[int, "Flow"] = field(default_factory=dict)

    def once(self, owner: Any, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Something about ``owner`` and the full table."""
        known = _KNOWN.setdefault(self.columns.table, {})
        if (id(owner), key) not in known:
            known[id(owner), key] = owner, compute()
        value: Value = known[id(owner), key][1]
        return value

    def fitted(self, step: Any) -> Any:
        """The step, fitted on all the columns."""
        if hasattr(step, "predict"):
            return self.once(step, "model", lambda: clone(step).fit(self.columns.table.copy(), self.y))
        return self._full_output(step).step

    def within(self, positions: Sequence[int]) -> "Flow":
        """What reaches a part that is handed these columns of the full table."""
        table, places = self.columns.table, self.columns.places
        inputs = self.once(None, tuple(positions), lambda: Table(take_columns(table.data, positions)))
        kept = {inner: places[outer] for inner, outer in enumerate(positions) if outer in places}
        labels = [self.columns.labels[place] for place in kept.values()] if table.is_frame else None
        subset = None if self.known_subset is None else take_columns(self.known_subset, list(kept.values()))
        return Flow(ColumnMap(inputs, list(kept), labels), self.y, self.renamed, subset)

    def after(self, step: Any, narrowed: Callable[[], Any]) -> "Flow":
        """What leaves a step. ``narrowed()`` is the step for the subset."""
        if not is_estimator(step) or is_sampler(step):
            return self
        if id(step) not in self._following:
            self._following[id(step)] = self._through(step, narrowed())
        return self._following[id(step)]

    def _through(self, step: Any, narrowed: Any) -> "Flow":
        table, full = self.columns.table, self._full_output(step)
        renamed = self.renamed if table.is_frame else {new: old for old, new in self.columns.places.items()}
        if full.names == table.labels and full.table.n_rows == table.n_rows and self.known_subset is None:
            labels = (
                self.columns.labels if full.table.labels == table.labels and full.table.is_frame else None
            )
            if labels or not full.table.is_frame:
                return Flow(ColumnMap(full.table, self.columns.sources, labels), full.y, renamed)
        subset = self.known_subset
        if subset is None:
            subset = take_columns(table.data, list(self.columns.places))
            if table.is_frame and self.renamed:
                subset = subset.set_axis(self.columns.labels, axis=1)
        own = _output(narrowed, Table(subset), self.y)
        sources = _sources(own.names, full.names, renamed)
        # Columns that the full table lacks cannot be taken from it for the next step.
        subset = own.table.data if None in sources and own.table.n_rows == full.table.n_rows else None
        return Flow(ColumnMap(full.table, sources, own.table.labels), full.y, renamed, subset)

    def _full_output(self, step: Any) -> _Output:
        return self.once(step, "output", lambda: _output(step, self.columns.table, self.y))


def _sources(names: list[Hashable], all_names: list[Hashable], renamed: dict[int, int]) -> list[int | None]:
    """Where each of a subset's outputs is among those of the full table."""
    if renamed:
        all_names = [_ARRAY_LABEL.sub(r"x\1", str(name)) for name in all_names]
        names = [
            _ARRAY_LABEL.sub(lambda found: f"x{renamed.get(int(found[1]), found[1])}", str(name))
            for name in names
        ]
    positions = {str(name): position for position, name in enumerate(all_names)}
    return [positions.get(str(name)) for name in names]


def _output(step: Any, table: Table, y: Any) -> _Output:
    if not is_estimator(step):
        return _Output(step, table, y, table.labels)
    step = clone(step)
    outputs = Table(step.fit_transform(table.copy(), y))
    if outputs.n_rows != table.n_rows and y is not None:
        # Feature-engine's steps that drop rows.
        y = step.transform_x_y(table.copy(), y)[1]
    names = outputs.labels if outputs.is_frame else _names_out(step, table)
    if not names and outputs.n_columns != table.n_columns:
        raise CannotNarrow(
            f"A step after {type(step).__name__} refers to columns, which cannot be followed through it, "
            "as it has no get_feature_names_out."
        )
    return _Output(step, outputs, y, names or table.labels)


def _names_out(step: Any, table: Table) -> list[Hashable]:
    """Empty if the step, or a part of it, gives no names."""
    try:
        return list(step.get_feature_names_out([str(label) for label in table.labels]))
    except AttributeError:
        return []
