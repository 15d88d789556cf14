"""Features by name: a group under its own, in place of its columns."""

from collections.abc import Hashable, Iterable

from searchfs._core.batch import Subset
from searchfs._results.record import SearchRecord
from searchfs._utils.display import Abridged, count, name_list

# A terminal lists the columns of a group that has no more.
MOST_MEMBERS = 4


class FeatureNames:
    """A feature is given by its columns. ``groups`` has the name of each that is a group."""

    def __init__(self, record: SearchRecord) -> None:
        self._labels = labels = record.setup.labels
        # Format 1 did not keep the names of groups.
        self.groups: dict[Subset, Hashable] = {
            columns: " + ".join(map(str, record.names(columns)))
            for columns in (*record.space.fixed, *record.space.members)
            if len(columns) > 1
        }
        self.groups |= {columns: name for name, columns in record.setup.groups.items()}
        self._group_of = {column: columns for columns in self.groups for column in columns}
        taken = {label for column, label in enumerate(labels) if column not in self._group_of}
        self.groups |= {columns: f"{name} (group)" for columns, name in self.groups.items() if name in taken}

    def features(self, columns: Iterable[int]) -> list[Subset]:
        """The features that these columns belong to, in their order."""
        return list(dict.fromkeys(self._group_of.get(column, (column,)) for column in columns))

    def name(self, feature: Subset) -> Hashable:
        return self.groups.get(feature, self._labels[feature[0]])

    def of(self, columns: Iterable[int]) -> list[Hashable]:
        return list(map(self.name, self.features(columns)))

    def groups_of(self, columns: Iterable[int]) -> list[Hashable]:
        return [self.groups[feature] for feature in self.features(columns) if feature in self.groups]

    def listed(self, opening: str, columns: Subset) -> Abridged:
        """The features after an ``opening``. Groups come first, with their columns, so that none is cut."""
        features = sorted(self.features(columns), key=lambda feature: feature not in self.groups)
        names, short_notes, full = list(map(self.name, features)), [], []
        for name, feature in zip(names, features, strict=True):
            members = [self._labels[column] for column in feature]
            is_group = feature in self.groups
            few = name_list(members) if len(members) <= MOST_MEMBERS else count(len(members), "column")
            short_notes.append(f" ({few})" * is_group)
            full.append(str(name) + f" ({', '.join(map(str, members))})" * is_group)
        return Abridged(opening + name_list(names, notes=short_notes), opening + ", ".join(full))
