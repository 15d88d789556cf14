"""Errors that give the parameter, what it takes and what it got."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any


def is_number(
    value: Any, kind: type, low: float = -math.inf, high: float = math.inf, above: bool = False
) -> bool:
    """Whether it is a number of ``kind`` from ``low`` (exclusive if ``above``) to ``high``."""
    is_kind = isinstance(value, kind) and not isinstance(value, bool)
    return bool(is_kind and low <= value <= high and not (above and value == low))


def check_number(
    name: str, value: Any, kind: type, low: float = -math.inf, high: float = math.inf, above: bool = False
) -> None:
    """Raise a ``ValueError`` unless an option is a number within limits.

    Parameters
    ----------
    name, value
        The option, and what it got.
    kind : numbers.Integral or numbers.Real
        Which numbers it takes. Booleans are none.
    low, high : float, optional
        The limits, both allowed.
    above : bool, default=False
        Whether ``low`` itself is refused.
    """
    if is_number(value, kind, low, high, above):
        return
    limits = [f"{'above' if above else 'at least'} {low}"] * (low > -math.inf)
    limits += [f"at most {high}"] * (high < math.inf)
    wanted = "a whole number" if kind is Integral else "a number"
    if limits:
        wanted += f" from {low} to {high}" if len(limits) == 2 and not above else ", " + " and ".join(limits)
    raise ValueError(f"{name} takes {wanted}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Sequence[object]) -> None:
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise ValueError(f"{name} takes one of {', '.join(map(repr, choices))}; got {value!r}.")
