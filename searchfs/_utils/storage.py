"""Pickles as versioned records that name no internal module."""

import inspect
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, ClassVar

from searchfs._utils.migration import from_version_1

FORMAT = 2


class Stored:
    """Pickles its attributes with the format's version, and those in ``_records`` as plain dicts."""

    _records: ClassVar[Mapping[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {name: vars(self)[name].to_dict() for name in self._records} | {"format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state) if "format" in state else from_version_1(state)
        if (version := state.pop("format", FORMAT)) > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} is stored in format {version}, and this release of searchfs "
                f"reads up to {FORMAT}. Upgrade searchfs."
            )
        # An option that is newer than a stored selector has its default.
        if hasattr(self, "get_params"):
            options = inspect.signature(type(self)).parameters.values()
            vars(self).update({one.name: one.default for one in options if one.default is not one.empty})
        vars(self).update(state | {name: kind.from_dict(state[name]) for name, kind in self._records.items()})


def publish(module: str, values: Iterable[Any]) -> None:
    """Have pickles and ``help`` name these classes and functions by their public module."""
    for value in values:
        if not isinstance(value, ModuleType) and "._" in value.__module__:
            value.__module__ = module
