"""A digest of any value that is the same in every process, and changes if the value's behaviour might."""

import copyreg
import dis
import gc
import hashlib
import io
import logging
import sys
import threading
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from searchfs._execution.journal.installed import (
    FOUNDATIONS,
    is_installed,
    is_published,
    is_published_class,
    release,
)
from searchfs._execution.journal.tables import data_parts

_PLAIN = {type(None), bool, int, float, complex, str, bytes, range, type(...), type(pd.NA), type(pd.NaT)}
_INERT = (logging.Logger, type(threading.Lock()), type(threading.RLock()))
# What Python itself writes into a class or a wrapper, some of it on first use.
_BOOKKEEPING = {
    "__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__", "__classdictcell__",
    "__dataclass_fields__", "__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__",
    "__weakref__", "_abc_impl",
}  # fmt: skip


class _IfReadable:
    """State that its owner keeps out of pickles: it counts if it can be read."""

    def __init__(self, value: Any) -> None:
        self.value = value


def fingerprint(value: Any) -> str:
    """Installed code counts by name, version and file; the user's by its bytecode and all it refers to."""
    return _Walk().digest([value, [release(name) for name in FOUNDATIONS]]).hex()


class _Walk:
    def __init__(self) -> None:
        # Each value is kept, or its id could be used again.
        self._seen: dict[int, tuple[Any, bytes]] = {}
        self._depth = 0

    def digest(self, value: Any) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(ascii(value).encode()).digest()
        if type(value) is _IfReadable:
            n_seen, depth = len(self._seen), self._depth
            try:
                return self.digest(value.value)
            except TypeError:
                self._depth = depth
                while len(self._seen) > n_seen:
                    self._seen.popitem()
                return b"unreadable"
        if id(value) not in self._seen:
            # This stands for the value within itself.
            self._seen[id(value)] = value, hashlib.sha256(b"cycle %d" % self._depth).digest()
            self._depth += 1
            total = hashlib.sha256(b"parts")
            for part in self._parts(value):
                total.update(self.digest(part))
            self._depth -= 1
            self._seen[id(value)] = value, total.digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)
        if kind in (list, tuple):
            return [kind.__name__, ascii(value)] if set(map(type, value)) <= _PLAIN else [kind, *value]
        if kind in (dict, types.MappingProxyType):
            return ["dict", list(value), list(value.values())]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if kind in weakref.ProxyTypes:
            raise _unreadable(kind)
        return _code_parts(value) or [*(data_parts(value) or _pickled_parts(value)), *_own_state(value)]


def _code_parts(value: Any) -> list[Any] | None:
    if isinstance(value, types.ModuleType):
        return _module_parts(value, {name for name in vars(value) if not name.startswith("__")})
    if isinstance(value, types.CodeType):
        counts = value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount
        names = value.co_names, value.co_varnames, value.co_freevars
        return [
            "code",
            value.co_code,
            value.co_exceptiontable,
            value.co_consts,
            value.co_flags,
            counts,
            names,
        ]
    if isinstance(value, type | types.FunctionType) and is_published(value):
        return ["published", value.__qualname__, release(value.__module__)]
    if isinstance(value, type):
        return ["class", value.__name__, type(value), value.__bases__, _attributes(value)]
    if isinstance(value, types.FunctionType):
        return [
            "function",
            value.__code__,
            value.__defaults__,
            value.__kwdefaults__,
            _attributes(value),
            *_referred(value),
        ]
    if isinstance(value, types.MethodType):
        return ["method", value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [type(value), value.__func__]
    if isinstance(value, property):
        return [type(value), value.fget, value.fset]
    if isinstance(value, weakref.ref):
        return ["weak", value()]
    if isinstance(value, weakref.WeakKeyDictionary):
        return ["weak keys", dict(value)]
    if type(value).__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
        options = (getattr(value, name, None) for name in ("targetoptions", "signature", "identity"))
        return [type(value), value.__wrapped__, *options]
    return None


def _attributes(value: Any) -> dict[str, Any]:
    found = getattr(value, "__dict__", {})
    return {name: found[name] for name in sorted(found.keys() - _BOOKKEEPING, key=str)}


def _own_state(value: Any) -> list[Any]:
    """What the user has put on an object, which its pickle or its contents may leave out."""
    if is_published_class(kind := type(value)):
        return [_IfReadable(value.attrs)] if kind in (pd.DataFrame, pd.Series) else []
    members = (member for base in kind.__mro__ if not is_published(base) for member in vars(base).values())
    slots = [member for member in members if type(member) is types.MemberDescriptorType]
    state = _attributes(value) | {slot.__name__: getattr(value, slot.__name__, None) for slot in slots}
    return [list(state), *map(_IfReadable, state.values())]


def _referred(function: types.FunctionType) -> Iterator[Any]:
    """The values of a function's free variables and globals, and the modules that it imports."""
    steps = list(_instructions(function.__code__))
    named, scope = list[tuple[str, Any]](), function.__globals__
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            named.append((name, cell.cell_contents))
    mentioned = {step.argval for step in steps if isinstance(step.argval, str)}
    # A module that is passed on as a value may be asked for any member.
    passed_on = {
        step.argval
        for step, following in pairwise(steps)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
        and following.opname not in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR")
    }
    home = scope.get("__name__")
    if not (is_installed(home) and scope is vars(sys.modules[str(home)])):
        read = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        named += [(name, scope[name]) for name in sorted(read & scope.keys())]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError):
                    named.append(("", __import__(step.argval, scope, None, members.argval, level.argval)))
    for name, value in named:
        is_read_by_name = isinstance(value, types.ModuleType) and name not in passed_on
        yield from (name, _module_parts(value, mentioned) if is_read_by_name else value)


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _module_parts(module: types.ModuleType, names: set[str]) -> list[Any]:
    """Of the user's own module, only the members with these names."""
    if is_installed(module.__name__):
        return ["module", release(module.__name__)]
    members = {name: vars(module)[name] for name in sorted({*names, "__getattr__"} & vars(module).keys())}
    for name, member in members.items():
        if isinstance(member, types.ModuleType):
            members[name] = _module_parts(member, names - {name})
    return ["module", members]


def _pickled_parts(value: Any) -> list[Any]:
    is_output = isinstance(value, io.IOBase) and not value.closed and not value.readable()
    if is_output or isinstance(value, _INERT):
        return ["inert"]
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception as error:
        raise _unreadable(type(value)) from error
    if isinstance(reduced, str):
        return _named_parts(value, reduced)
    # The fourth and fifth are iterators over items.
    return ["object", *reduced[:3], *(list(items or ()) for items in reduced[3:5])]


def _named_parts(value: Any, name: str) -> list[Any]:
    """A pickle holds only this object's name, which says nothing of the code or the state inside it."""
    module = getattr(value, "__module__", None) or type(value).__module__
    parts = ["global", name, release(module)]
    if is_installed(module) and getattr(sys.modules[module], name, None) is value:
        return parts
    if not isinstance(value, np.ufunc):
        return [*parts, type(value), _attributes(value)]
    # Only the garbage collector is told which function frompyfunc has wrapped.
    if functions := list(filter(callable, gc.get_referents(value))):
        return [*parts, value.nin, value.nout, value.identity, functions]
    # A compiled one does not always say which module it is from.
    for home, found in sys.modules.copy().items():
        if type(found) is types.ModuleType and vars(found).get(name) is value and is_installed(home):
            return [*parts, release(home.partition(".")[0])]
    raise _unreadable(np.ufunc)


def _unreadable(kind: type) -> TypeError:
    return TypeError(
        "journal takes an estimator, loss and params whose state can be read; got one that refers to a "
        f"{kind.__name__}. Create that inside the function that uses it, or leave it out of its "
        "owner's __getstate__."
    )
