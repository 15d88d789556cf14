"""Ties, winners and fronts."""

import math
from collections.abc import Iterable

import numpy as np

from searchfs._utils.arrays import Array, Floats, Ints

TIE = 1e-9


def beats(loss: float, other: float) -> bool:
    """Whether ``loss`` is lower than ``other`` by more than a tie."""
    return loss < other and not math.isclose(loss, other, rel_tol=TIE)


def agrees(loss: float, real_loss: float) -> bool:
    """Whether a loss that took a short cut may be reported as the real estimator's."""
    return math.isclose(loss, real_loss, rel_tol=1e-6, abs_tol=1e-14)


def tied_for_best(losses: Floats) -> Ints:
    best = losses.min()
    return np.flatnonzero(losses <= best + TIE * abs(best))


def winner(losses: Floats, sizes: Array) -> int:
    """The place of the lowest loss. Ties go to the smaller subset, then to the earlier one."""
    tied = tied_for_best(losses)
    return int(tied[sizes[tied].argmin()])


def undominated(losses_by_rising_size: Iterable[float]) -> list[int]:
    """The places of the losses that beat every one before them."""
    places, record = [], math.inf
    for place, loss in enumerate(losses_by_rising_size):
        if beats(loss, record):
            places.append(place)
            record = loss
    return places
