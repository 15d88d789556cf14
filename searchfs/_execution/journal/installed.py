"""Telling installed code, which its name and version identify, from the user's own."""

import hashlib
import sys
import sysconfig
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

FOUNDATIONS = ("numpy", "pandas", "scipy", "searchfs", "sklearn")
_HEAP_TYPE = 1 << 9


def is_published(value: Any) -> bool:
    """Whether this is a class or a function that its name identifies, in installed code."""
    if not is_installed(value.__module__):
        return False
    found: Any = sys.modules[value.__module__]
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    is_native = isinstance(value, type) and not value.__flags__ & _HEAP_TYPE
    return found is value or is_native


# Asked for each cell of a column of objects.
is_published_class: Callable[[Any], bool] = lru_cache(maxsize=256)(is_published)


def is_installed(name: str | None) -> bool:
    if name is None or name == "__main__" or name not in sys.modules:
        return False
    package = name.partition(".")[0]
    if package in FOUNDATIONS or package in sys.builtin_module_names:
        return True
    path = Path(getattr(sys.modules[name], "__file__", None) or "")
    in_python = package in sys.stdlib_module_names and path.is_relative_to(sysconfig.get_path("stdlib"))
    return in_python or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def release(name: str) -> tuple[str, str, bytes]:
    """A module's name, its package's version, and a digest of installed source or the user's binary."""
    version = getattr(sys.modules.get(name.partition(".")[0]), "__version__", "")
    return name, str(version), _source_digest(name)


@cache
def _source_digest(name: str) -> bytes:
    path = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    counts = path.name.endswith(".py" if is_installed(name) else tuple(EXTENSION_SUFFIXES))
    return hashlib.sha256(path.read_bytes() if counts and path.is_file() else b"").digest()
