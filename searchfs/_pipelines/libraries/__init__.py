"""What each library's options mean. No library is imported for it."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from searchfs._pipelines.libraries import (
    catboost,
    category_encoders,
    feature_engine,
    imblearn,
    lightgbm,
    scikit_learn,
    xgboost,
)
from searchfs._pipelines.libraries.library import Library
from searchfs._pipelines.parts import parts_of

Entry = TypeVar("Entry")

# scikit-learn comes last, since the others' classes inherit from its own.
LIBRARIES = tuple(
    module.LIBRARY
    for module in (lightgbm, xgboost, catboost, imblearn, feature_engine, category_encoders, scikit_learn)
)
_THREADS = {name for library in LIBRARIES for name in library.threads}


def library_of(estimator: Any) -> Library:
    """The estimator's library, with just the entries for its class, by option."""
    return _for_class(estimator.__class__)


@lru_cache(maxsize=256)
def _for_class(kind: type) -> Library:
    bases = [(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__]
    found = [library for library in LIBRARIES if library.package in dict(bases)]

    def merged(table: str) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for library in reversed(found):
            classes = {name for package, name in bases if package == library.package}
            entries |= _entries(getattr(library, table), classes)
        return entries

    first = found[0] if found else Library("")
    return replace(first, options=merged("options"), inputs=merged("inputs"))


def _entries(table: Mapping[str, Entry], classes: set[str]) -> dict[str, Entry]:
    keyed = [(*key.rpartition(".")[::2], entry) for key, entry in table.items()]
    general = {name: entry for owner, name, entry in keyed if not owner}
    return general | {name: entry for owner, name, entry in keyed if owner in classes}


def single_threaded(estimator: Any) -> Any:
    """A copy that asks for one thread. Boosters count the cores themselves, whatever OpenMP's limit."""
    estimator = copy.deepcopy(estimator)
    for part in parts_of(estimator):
        library, options = library_of(part), part.get_params(deep=False)
        # To scikit-learn None means one already, and some of its models warn of any other value.
        follows_joblib = any(
            kind.__module__.startswith("sklearn.") and "__init__" in vars(kind) for kind in type(part).__mro__
        )
        # These names mean the same everywhere, so they hold for a wrapper of the user's own too.
        for name in library.threads if library.lists_given_options_only else _THREADS & set(options):
            if not (options.get(name) is None and follows_joblib):
                part.set_params(**{name: 1})
    return estimator
