"""Tests of an option's value, for the engines' allow-lists."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np


def anything(value: Any) -> bool:
    return True


def is_flag(value: Any) -> bool:
    return isinstance(value, bool)


def is_count(value: Any, least: float = 1) -> bool:
    return isinstance(value, Integral) and int(value) >= least


def is_amount(value: Any, below: float = math.inf) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < below


def is_seed(value: Any) -> bool:
    return isinstance(value, np.random.RandomState) or (is_count(value, 0) and value < 2**32)


def is_n_jobs(value: Any) -> bool:
    return isinstance(value, Integral) and int(value) != 0
