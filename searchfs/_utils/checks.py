"""Errors that give the parameter, what it takes and what it got."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any


def check_number(
    name: str, value: Any, kind: type, low: float = -math.inf, high: float = math.inf, above: bool = False
) -> None:
    """Require a number of ``kind`` from ``low`` (exclusive if ``above``) to ``high``."""
    is_number = isinstance(value, kind) and not isinstance(value, bool)
    if is_number and low <= value <= high and not (above and value == low):
        return
    wanted = "a whole number" if kind is Integral else "a number"
    limits = [f"{'above' if above else 'at least'} {low}"] * (low > -math.inf)
    limits += [f"at most {high}"] * (high < math.inf)
    wanted += ", " + " and ".join(limits) if limits else ""
    raise ValueError(f"{name} takes {wanted}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[object]) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name} takes one of {', '.join(map(repr, choices))}; got {value!r}.")
