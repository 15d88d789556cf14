"""Rules that every answer keeps. Any function from the list of chosen names to a bool is a rule too."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from numbers import Integral

from searchfs._utils.checks import check_number

__all__ = ["AtLeast", "AtMost", "Requires"]


@dataclass(frozen=True, init=False)
class Requires:
    """A feature that may be chosen only together with some others.

    Parameters
    ----------
    feature : label, position or group name
    *needed : labels, positions or group names

    Examples
    --------
    >>> Requires("age_squared", "age").needed
    ('age',)
    """

    feature: Hashable
    needed: tuple[Hashable, ...]

    def __init__(self, feature: Hashable, *needed: Hashable) -> None:
        if not needed:
            raise TypeError(f"Requires takes a feature and at least one that it needs; got only {feature!r}.")
        vars(self).update(feature=feature, needed=needed)


@dataclass(frozen=True)
class _Count:
    count: int
    features: Iterable[Hashable]

    def __post_init__(self) -> None:
        check_number("count", self.count, Integral, low=0)
        if isinstance(self.features, str) or not isinstance(self.features, Iterable):
            raise TypeError(f"{type(self).__name__} takes a list of features; got {self.features!r}.")
        vars(self).update(features=tuple(self.features))


class AtMost(_Count):
    """No more than ``count`` of some features. ``AtMost(1, [a, b])`` keeps two apart.

    Parameters
    ----------
    count : int
    features : labels, positions or group names
        A group counts as one, also where it is named by its columns.
    """


class AtLeast(_Count):
    """No fewer than ``count`` of some features.

    Parameters
    ----------
    count : int
    features : labels, positions or group names
        A group counts as one, also where it is named by its columns.
    """
