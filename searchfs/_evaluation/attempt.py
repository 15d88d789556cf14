"""One subset on one fold, with a failure as a value."""

import math
from collections.abc import Callable
from typing import Any

from searchfs._core.batch import Subset

Task = Callable[[Subset, int], float]
# action(task, columns, fold): what is wanted of a subset on a fold.
Action = Callable[[Any, Subset, int], Any]
# What the action returned, or the exception that it raised.
Outcome = Any


def undefined_loss(loss: float, fold: int) -> ValueError:
    error = ValueError(f"The loss is {loss} on fold {fold}.")
    vars(error)["undefined_cell"] = fold, loss
    return error


def undefined_cell(error: Exception) -> tuple[int, float] | None:
    """The fold and the loss, if this is an ``undefined_loss``."""
    return vars(error).get("undefined_cell")


def finite_loss(task: Task, columns: Subset, fold: int) -> float:
    if not math.isfinite(loss := float(task(columns, fold))):
        raise undefined_loss(loss, fold)
    return loss


def attempt(task: Task, columns: Subset, fold: int, action: Action = finite_loss) -> Outcome:
    """A finite loss, or the reason why there is none."""
    try:
        return action(task, columns, fold)
    except Exception as error:
        return error
