"""How kernels are compiled. Importing this loads Numba, so import kernel modules on first use."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first call, with strict floating point, cached on disk and without the GIL."""
    # Left unset, fastmath would be inherited from whichever kernel calls this one first.
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=False)(function))


def vector_kernel(function: Function) -> Function:
    """A ``kernel`` that may reorder sums, so that they vectorise. NaN and inf keep their meaning."""
    options = {"reassoc", "contract", "nsz", "arcp"}
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=options)(function))


def bare_kernel(function: Function) -> Function:
    """A ``kernel`` that may not allocate, and so counts no references to arrays."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))


def inlined(function: Function) -> Function:
    """A part of a kernel's inner loop. It may not allocate, and so counts no references to arrays."""
    return cast(
        Function,
        numba.njit(
            error_model="numpy", forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
        )(function),
    )
