"""One strategy on one seed."""

import math
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from searchfs._core.front import Front
from searchfs._core.history import Status
from searchfs._core.run import Run
from searchfs._evaluation.fold_checks import constant_losses
from searchfs._evaluation.problem import Problem
from searchfs._experiments.calls import on_rows
from searchfs._experiments.held_out import models_of, true_losses
from searchfs._experiments.hypervolume import Reference, area
from searchfs._results.record import SearchRecord, Setup
from searchfs._search.call import Call
from searchfs._utils.arrays import Floats, Ints
from searchfs._utils.warning_state import ignore_warnings
from searchfs.stop import MaxEvals

CURVE_POINTS = 200
# The comparisons for which this process has loaded its kernels.
_warmed_up: set[uuid.UUID] = set()


@dataclass(frozen=True)
class Trial:
    problem: Any
    name: Any
    # All the rows, with one fold that parts the training rows from the test rows.
    split: Problem | None
    reference: Reference
    counts_repeats: bool
    comparison: uuid.UUID


class Outcome(NamedTuple):
    """A run's row of the table, its anytime curve, its front, and how it was measured."""

    row: dict[str, Any]
    curve: pd.DataFrame
    front: pd.DataFrame
    setup: Setup


@contextmanager
def naming(problem: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if problem is not None:
            error.add_note(f"This was on the problem {problem!r}.")
        raise


class _Meter:
    """A callback that notes, after each batch, the rows in the history and the budget spent."""

    def __init__(self, counts_repeats: bool) -> None:
        self._counts_repeats, self.rows, self.spent = counts_repeats, [0], [0]

    def __call__(self, run: Run) -> None:
        self.rows.append(run.archive.n_rows)
        self.spent.append(run.n_proposals if self._counts_repeats else run.n_evals)


def _warm_up(call: Call, comparison: uuid.UUID) -> None:
    """Lest the first strategy pay for imports and kernels that the others then find loaded."""
    if comparison not in _warmed_up:
        _warmed_up.add(comparison)
        # Whatever is wrong with the call, the real run reports it.
        with suppress(Exception), ignore_warnings():
            call.with_options(
                strategy=["random", "sfs"], stop=MaxEvals(4), callbacks=(), select="best"
            ).search()


def run_trial(call: Call, trial: Trial) -> Outcome:
    split, options = trial.split, call.options
    if split is not None:
        call = on_rows(call, split, np.sort(split.folds[0][0]))
    _warm_up(call, trial.comparison)
    meter, started = _Meter(trial.counts_repeats), time.perf_counter()
    try:
        with naming(trial.problem):
            result = call.with_options(callbacks=[*options.callbacks, meter]).search()
    except Exception as error:
        error.add_note(f"This was in the run of {trial.name} with seed {options.random_state}.")
        raise
    seconds, record = time.perf_counter() - started, result.record
    measure, front = _Measure(record, trial.reference), record.front.rows()
    names = {"strategy": trial.name, "seed": options.random_state}
    row = names | {"hypervolume": measure(front, record.points(front)[1]), "loss": result.loss}
    frame = pd.DataFrame([names] * len(front)).join(result.front)
    if split is not None:
        chosen, on_front = models_of(record, [result.row]), models_of(record, front.tolist())
        (test_loss,), losses = true_losses(split, options, chosen, on_front)
        row |= {"test_hypervolume": measure(front, losses, constant_losses(split)[0]), "test_loss": test_loss}
        frame["test_loss"] = losses
    row |= {
        "n_features": result.n_features,
        "n_proposals": record.n_proposals,
        "n_evals": result.n_evals,
        "seconds": seconds,
        "stop_reason": result.stop_reason,
    }
    meter.rows.append(len(record.history))
    meter.spent.append(record.n_proposals if trial.counts_repeats else result.n_evals)
    return Outcome(row, _curve(record, meter, measure, names), frame, record.setup)


@dataclass(frozen=True)
class _Measure:
    """The hypervolume of some rows; NaN for a metric that has no natural zero or no reference."""

    record: SearchRecord
    reference: Reference

    def __call__(self, rows: Ints, losses: Floats, constant: float | None = None) -> float:
        setup, space, history = self.record.setup, self.record.space, self.record.history
        perfect, constant = setup.perfect_loss, setup.constant_loss if constant is None else constant
        if math.isnan(perfect) or (losses < perfect).any() or not (self.reference or constant > perfect):
            return math.nan
        prices, full = history.prices[rows], setup.full_price
        if not space.is_priced:
            prices += space.n_fixed
            full = len(setup.labels) - sum(len(columns) - 1 for columns in setup.groups.values())
        return area(prices, losses - perfect, full, self.reference or constant - perfect, space.is_priced)


def _curve(record: SearchRecord, meter: _Meter, measure: _Measure, names: dict[str, Any]) -> pd.DataFrame:
    """The hypervolume and the best loss so far, at geometrically spaced shares of the budget spent."""
    history, space = record.history, record.space
    losses = np.where((history.status <= Status.ESTIMATED) & history.feasible, history.losses, np.inf)
    spent = np.unique(np.geomspace(1, meter.spent[-1], CURVE_POINTS).round().astype(int))
    ends = np.interp(spent, meter.spent, meter.rows).round().astype(int).tolist()
    front, points = Front(space.n_features, space.is_priced), []
    for start, end, amount in zip([0, *ends], ends, spent.tolist(), strict=False):
        rows = np.arange(start, end)
        front.offer(rows, history.sizes[rows], history.prices[rows], losses[rows])
        rows = front.rows()
        hypervolume = measure(rows, losses[rows])
        best = losses[rows[-1]] if len(rows) else math.nan
        points.append(names | {"spent": amount, "hypervolume": hypervolume, "loss": best})
    return pd.DataFrame(points)
