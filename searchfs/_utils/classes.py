"""Telling scikit-learn's classes by name, since importing them all would slow ``import searchfs``."""

from typing import Any


def is_sklearn(model: Any, *names: str) -> bool:
    """``isinstance`` for scikit-learn's classes of these names."""
    return any(
        kind.__name__ in names and kind.__module__.startswith("sklearn.") for kind in type(model).__mro__
    )
