"""How kernels are compiled. Importing this loads Numba, so import kernel modules on first use."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from typing import Any, TypeVar, cast

import numba

from searchfs._utils.numba_internals import NO_REFERENCE_COUNTS, NO_WRAPPERS, enable_cache

Function = TypeVar("Function", bound=Callable[..., Any])


def is_enabled() -> bool:
    """False under ``NUMBA_DISABLE_JIT=1``, where kernels run as plain Python."""
    return not numba.config.DISABLE_JIT


def kernel(function: Function) -> Function:
    """Compile on first call, with strict floating point, cached on disk and without the GIL.

    Parameters
    ----------
    function : callable
        It is compiled again when its module changes, or one that this imports from its own package.
    """
    # Left unset, fastmath would be inherited from whichever kernel calls this one first.
    return _cached(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A ``kernel`` that may reorder sums, so that they vectorise. NaN and inf keep their meaning.

    Parameters
    ----------
    function : callable
    """
    return _cached(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def bare_kernel(function: Function) -> Function:
    """A ``kernel`` that counts no references to arrays.

    Parameters
    ----------
    function : callable
        It may not allocate.
    """
    return _cached(function, **NO_REFERENCE_COUNTS)


def inlined(function: Function) -> Function:
    """A part of a kernel's inner loop, which counts no references to arrays.

    Parameters
    ----------
    function : callable
        It may not allocate, and only kernels may call it.
    """
    options = NO_REFERENCE_COUNTS | NO_WRAPPERS
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, **options)(function))


def _cached(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if is_enabled():
        # Without a folder to write to, or sources to read, each process compiles for itself.
        with suppress(RuntimeError, OSError, TypeError):
            enable_cache(compiled, _stamp(function.__module__))
    return cast(Function, compiled)


def _stamp(module: str) -> str:
    """A hash of all the source that can end up in a module's kernels. Numba looks only at their own file."""
    packages, names = {"searchfs", module.partition(".")[0]}, [module]
    for name in names:
        names += [one for one in _read(name)[1] if one.partition(".")[0] in packages and one not in names]
    return hashlib.sha256("".join(_read(name)[0] for name in names).encode()).hexdigest()


@cache
def _read(name: str) -> tuple[str, list[str]]:
    """A module's source, and the modules that it has imported at its top level."""
    module, imported = sys.modules.get(name), set()
    source = inspect.getsource(module)  # type: ignore[arg-type]
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name(
                "." * node.level + (node.module or ""), getattr(module, "__package__", None)
            )
            parts = (f"{origin}.{alias.name}" for alias in node.names)
            imported |= {part if part in sys.modules else origin for part in parts}
    return source, sorted(imported)
