"""The rules that pick one point of the front."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from searchfs._tables.table import listing
from searchfs._utils.arrays import Floats

Rule = str | int | Callable[[pd.DataFrame], Any]


def _best(sizes: Floats, losses: Floats, errors: Floats) -> int:
    return len(sizes) - 1


def _one_se(sizes: Floats, losses: Floats, errors: Floats) -> int:
    return int(np.argmax(losses <= losses[-1] + errors[-1]))


def _knee(sizes: Floats, losses: Floats, errors: Floats) -> int:
    if len(sizes) < 3:
        return len(sizes) - 1
    # On scaled axes the chord is x + y = 1. A point above it is no bargain, however far from it.
    below = 1 - (sizes - sizes[0]) / np.ptp(sizes) - (losses - losses[-1]) / np.ptp(losses)
    return int(below.argmax()) if below.max() > 1e-12 else len(sizes) - 1


NAMED_RULES = {"best": _best, "one_se": _one_se, "knee": _knee}


def is_size(rule: Any) -> TypeGuard[int]:
    return isinstance(rule, Integral) and not isinstance(rule, bool)


def check_rule(rule: Any, n_folds: int) -> None:
    if not (is_size(rule) or callable(rule) or (isinstance(rule, str) and rule in NAMED_RULES)):
        raise ValueError(
            f"select takes {listing(NAMED_RULES)}, a size, or a function of the front; got {rule!r}."
        )
    if rule == "one_se" and n_folds < 2:
        raise ValueError("select='one_se' needs a standard error, and one split has none. Use cv, or 'knee'.")


def size_from_answer(answer: Any) -> int:
    """What a user's rule returned: a row of the front, or its size."""
    if isinstance(answer, pd.DataFrame) and len(answer) == 1:
        answer = answer.iloc[0]
    size = answer["n_features"] if isinstance(answer, pd.Series) else getattr(answer, "n_features", answer)
    if not is_size(size):
        raise ValueError(f"A select function returns a row of the front, or its size; got {answer!r}.")
    return int(size)
