"""Tests of the values of boosters' options."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from searchfs._engines.options import is_amount, is_count


def one_of(*words: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and value in words


def or_none(takes: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: value is None or takes(value)


def count_within(least: int, most: float = 2**31 - 1) -> Callable[[Any], bool]:
    return lambda value: is_count(value, least) and value <= most


def is_positive(value: Any) -> bool:
    return is_amount(value) and value > 0


def is_share(value: Any) -> bool:
    return is_positive(value) and value <= 1


def is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | np.ndarray) and np.ndim(value) == 1


def is_constraints(value: Any) -> bool:
    return isinstance(value, str | Mapping) or is_list(value)
