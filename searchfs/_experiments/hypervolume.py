"""The hypervolume of a front."""

import math
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from searchfs._utils.arrays import Array, Floats
from searchfs._utils.checks import check_number, is_number
from searchfs.result import Result

Reference = float | tuple[float, float] | None


def hypervolume(
    front: Any, n_features: int, reference: Reference = None, *, perfect_loss: float | None = None
) -> float:
    """The area that a front dominates; higher is better.

    For each size k from 1 to ``n_features``, take the best loss with at most k features as a share of the
    constant predictor's, capped at 1. The hypervolume is 1 minus the mean of those shares. Losses count
    from that of a flawless model, so a score such as accuracy or R² counts as the loss ``1 - score``.
    A front with prices is measured over every budget from 0 to the price of all the columns.

    Parameters
    ----------
    front : Result, DataFrame or (size, loss) pairs
        A frame has the columns ``n_features`` and ``loss``. Dominated points change nothing. Of a frame
        from ``Result.test``, the ``test_loss`` is measured, against the constant's on the test rows.
    n_features : int
        How many features there were to choose from.
    reference : float or (float, float), optional
        A number stands for the constant predictor's loss, which a result and its frames know already.
        A pair is a reference point (size / ``n_features``, loss), and gives the plain area up to it:
        papers use ``(1, 1)`` with the error rate.
    perfect_loss : float, optional
        The loss of a flawless model: 0 for an error, and -1 for a score of at most 1. A result knows it
        unless ``scoring`` was a function of the model, or has no fixed best value. For pairs it is 0.

    Examples
    --------
    >>> hypervolume([(1, 0.25), (3, 0.125)], 4, reference=0.5)
    0.625
    >>> hypervolume([(1, 0.25), (3, 0.125)], 4, reference=(1, 1))
    0.59375
    """
    check_number("n_features", n_features, Integral, low=1)
    check_reference(reference)
    front = _as_frame(front)
    prefix = "test_" if "test_loss" in front else ""
    sizes, losses = front["n_features"].to_numpy(np.float64), front[f"{prefix}loss"].to_numpy(np.float64)
    if not ((sizes >= 1) & (sizes <= n_features)).all():
        raise ValueError(
            f"front takes sizes from 1 to n_features={n_features}; got {sizes.min():g} to {sizes.max():g}."
        )
    if perfect_loss is not None:
        check_number("perfect_loss", perfect_loss, Real, -math.inf, above=True)
    known = front.attrs.get(f"{prefix}perfect_loss", front.attrs.get("perfect_loss", 0.0))
    perfect = known if perfect_loss is None else perfect_loss
    if math.isnan(perfect):
        raise ValueError(
            "The best value of this front's metric is not known, so a reference has nothing to count from. "
            "Pass perfect_loss= (0 for an error, -1 for a score of at most 1), and as reference= how far the "
            "constant predictor's loss lies above it."
        )
    if (losses < perfect).any():
        raise ValueError(
            f"front takes losses of {perfect:g} or more, or another perfect_loss=; got {np.nanmin(losses):g}."
        )
    if reference is None:
        reference = front.attrs.get(f"{prefix}constant_loss", math.nan) - perfect
        if not reference > 0:
            raise ValueError(
                "This front has no constant predictor's loss to measure against. Pass one as reference=, "
                "or a reference point such as (1, 1)."
            )
    if "price" not in front:
        return area(sizes, losses - perfect, n_features, reference)
    prices = front["price"].to_numpy(np.float64)
    return area(
        prices, losses - perfect, front.attrs.get("full_price", prices.max()), reference, is_priced=True
    )


def area(
    prices: Array,
    losses: Floats,
    full: float,
    reference: float | tuple[float, float],
    is_priced: bool = False,
) -> float:
    """``hypervolume`` for checked arrays, in which a perfect loss is 0. Prices are sizes by default."""
    if isinstance(reference, tuple | list):
        (right, top), unit = reference, 1.0
    else:
        # One step past the last size, so that it counts as much as the others.
        right, top, unit = 1 if is_priced else 1 + 1 / full, reference, reference
    order = np.argsort(prices)
    heights = top - np.minimum.accumulate(np.fmin(losses[order], top))
    widths = np.diff(np.minimum(prices[order] / (full or 1), right), append=right)
    return float(heights @ widths / unit)


def check_reference(reference: Any) -> None:
    is_point = isinstance(reference, tuple | list) and len(reference) == 2
    numbers = reference if is_point else [] if reference is None else [reference]
    if not all(is_number(number, Real, 0, sys.float_info.max, above=True) for number in numbers):
        raise ValueError(f"reference takes a loss above 0, or a point such as (1, 1); got {reference!r}.")


def _as_frame(front: Any) -> pd.DataFrame:
    if isinstance(front, Result):
        return front.front
    if isinstance(front, pd.DataFrame):
        if {"n_features", "loss"} <= set(front.columns):
            return front
    elif np.shape(front)[1:] == (2,) or np.shape(front) == (0,):
        return pd.DataFrame(list(front), columns=["n_features", "loss"])
    raise TypeError(
        f"front takes a Result, a frame with n_features and loss, or (size, loss) pairs; got {front!r}."
    )
