"""Seeding whatever the user left unseeded."""

import copy
import inspect
from functools import partial
from numbers import Integral
from typing import Any

from numpy.random import Generator
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

from searchfs._pipelines.cloning import clone
from searchfs._pipelines.libraries import library_of
from searchfs._pipelines.parts import parts_of


def draw_seed(seed: int | Generator) -> int:
    return int(seed.integers(2**31 - 1)) if isinstance(seed, Generator) else seed


def lacks_seed(function: Any) -> bool:
    parameter = inspect.signature(function).parameters.get("random_state")
    return parameter is not None and parameter.default is None


def seeded_splitter(splitter: Any, seed: int | Generator) -> Any:
    """A copy, so that the caller's generator stays as it is, with a seed if it shuffles without one."""
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = draw_seed(seed)
    return splitter


def seeded(estimator: Any, seed: int | Generator) -> Any:
    """An unfitted clone in which all that was left unseeded has ``seed``, or a draw of its own from it."""
    estimator = clone(estimator)
    options, changes = estimator.get_params(deep=True), dict[str, Any]()
    for key, value in options.items():
        owner, _, name = key.rpartition("__")
        if name.endswith("random_state") and value is None:
            if _is_unseeded(options.get(owner, estimator), name):
                changes[key] = draw_seed(seed)
        elif name == "cv" and hasattr(value, "get_n_splits"):
            changes[key] = seeded_splitter(value, seed)
        elif name == "score_func" and callable(value) and lacks_seed(value):
            changes[key] = partial(value, random_state=draw_seed(seed))
    estimator.set_params(**changes)
    for part in parts_of(estimator):
        library = library_of(part)
        if library.lists_given_options_only and _is_unseeded(part, library.seeds[0]):
            part.set_params(**{library.seeds[0]: draw_seed(seed)})
        elif isinstance(part, TargetEncoder) and _shuffles_without_seed(part):
            by_class = (
                is_classifier(estimator) if part.target_type == "auto" else part.target_type != "continuous"
            )
            part.cv = (StratifiedKFold if by_class else KFold)(
                part.cv, shuffle=True, random_state=draw_seed(seed)
            )
    return estimator


def _shuffles_without_seed(encoder: Any) -> bool:
    """Its own ``random_state`` is deprecated, and by default holds a text that says so."""
    return (
        isinstance(encoder.cv, Integral) and isinstance(encoder.random_state, str) and bool(encoder.shuffle)
    )


def _is_unseeded(part: Any, name: str) -> bool:
    """Whether no other name of this seed has a value."""
    aliases = library_of(part).seeds
    if name not in aliases or len(aliases) == 1:
        return True
    options = part.get_params(deep=False)
    return all(options.get(alias) is None for alias in aliases)
