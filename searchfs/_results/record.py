"""What a finished search leaves behind, free of the data and the run."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from searchfs._core.batch import Subset
from searchfs._core.front import Front
from searchfs._core.history import History, Status
from searchfs._core.space import Space
from searchfs._evaluation.left_out import LeftOut, Split
from searchfs._utils.arrays import Floats, Ints

# In place of a screen's name.
SET_ASIDE = "dates that the estimator cannot take"


@dataclass
class Setup:
    """What was searched, and how it was measured. ``minimize`` has no estimator, metric or folds."""

    labels: Sequence[Hashable]
    named: bool = False
    # The seeded estimator, or the user's function that makes one.
    estimator: Any = None
    # The user's scoring and loss.
    measure: tuple[Any, Any] = (None, None)
    metric_name: str = "loss"
    # The loss times this is the metric as people know it.
    sign: int = 1
    folds: Sequence[Split] = field(default_factory=list)
    folds_name: str = ""
    constant_loss: float = math.nan
    perfect_loss: float = 0.0
    seed: int = 0
    # The columns of each feature group, by its name.
    groups: dict[Hashable, Subset] = field(default_factory=dict)
    # The price of all the columns, if there are prices.
    full_price: float = math.nan
    criterion: str | None = None
    # With a given validation set; 0 where it is not known.
    n_rows: int = 0
    # The settings that were tuned over, and the place among them of each confirmed subset's best.
    grid: list[dict[str, Any]] = field(default_factory=list)
    settings: dict[Subset, int] = field(default_factory=dict)
    # How many rows are scored by a model that was not fitted on them; fewer with unequal weights.
    n_held_out: float = 0.0
    classifies: bool = False

    def stamp(self, frame: pd.DataFrame, **more: Any) -> pd.DataFrame:
        """Note in a frame's ``attrs`` what its losses mean, for plots and ``hypervolume``."""
        frame.attrs = {
            "metric": self.metric_name,
            "sign": self.sign,
            "constant_loss": self.constant_loss,
            "perfect_loss": self.perfect_loss,
            **more,
        }
        if not math.isnan(self.full_price):
            frame.attrs["full_price"] = self.full_price
        return frame

    def to_dict(self) -> dict[str, Any]:
        plain = vars(self) | {"folds": self.folds.rows if isinstance(self.folds, LeftOut) else self.folds}
        # A loss is often a lambda, which plain pickle refuses.
        return plain | {name: cloudpickle.dumps(getattr(self, name)) for name in _CODE}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Setup":
        if isinstance(stored.get("folds"), np.ndarray):
            stored = stored | {"folds": LeftOut(stored["folds"])}
        return cls(**stored | {name: cloudpickle.loads(stored[name]) for name in _CODE if name in stored})


_CODE = ("estimator", "measure", "grid")


@dataclass
class SearchRecord:
    setup: Setup
    space: Space
    history: History
    # The real estimator's fold losses, for those rows of the history that are only estimates.
    confirmed: dict[int, Floats]
    n_evals: int
    n_proposals: int
    stop_reason: str
    seconds: float
    strategy_name: str
    engine: str
    why_refitted: str
    screened: list[dict[str, Any]]
    failures: dict[Subset, str]
    # What select="auto" means: the row that the strategy recommended, or else a named rule.
    recommended: int | None = None
    default_rule: str = "best"
    # The metrics that the user asked to have reported, by row.
    reported: dict[int, dict[Hashable, float]] = field(default_factory=dict)
    # What select="robust" chose while the data was at hand.
    robust: int | None = None
    # How many subsets were never scored, since bounds proved that none is the best of its size.
    n_ruled_out: int = 0

    @cached_property
    def true_rows(self) -> Ints:
        """The rows that can be answers: feasible, and with the real estimator's loss."""
        is_true = self.history.status == Status.EXACT
        is_true[list(self.confirmed)] = [math.isfinite(losses[0]) for losses in self.confirmed.values()]
        return np.flatnonzero(is_true & self.history.feasible)

    @cached_property
    def front(self) -> Front:
        front, rows, history = (
            Front(self.space.n_features, self.space.is_priced),
            self.true_rows,
            self.history,
        )
        losses = history.losses.copy()
        losses[list(self.confirmed)] = [one.sum() / len(one) for one in self.confirmed.values()]
        front.offer(rows, history.sizes[rows], history.prices[rows], losses[rows])
        return front

    def columns(self, row: int) -> Subset:
        return self.space.columns(self.history.subset(row))

    def names(self, columns: Subset) -> list[Hashable]:
        return list(map(self.setup.labels.__getitem__, columns))

    def fold_losses(self, rows: Ints) -> Floats:
        """The real estimator's, wherever they are known."""
        losses = self.history.fold_losses[rows]
        for place in np.flatnonzero(np.isin(rows, list(self.confirmed))).tolist() if self.confirmed else ():
            losses[place] = self.confirmed[rows[place]]
        return losses

    def points(self, rows: Ints) -> tuple[Ints, Floats, Floats]:
        """The sizes, losses and standard errors of rows that have all their folds."""
        losses = self.fold_losses(rows)
        return self._sizes(rows), losses.sum(axis=1) / losses.shape[1], standard_errors(losses)

    def frame(self, rows: Ints) -> pd.DataFrame:
        frame = self._frame(rows, *self.points(rows)[1:])
        for name in next(iter(self.reported.values()), ()):
            values = [self.metrics(row)[name] for row in rows.tolist()]
            frame.insert(frame.columns.get_loc("features"), name, values)
        if self.setup.grid:
            frame["params"] = list(map(self.setting, rows.tolist()))
        return frame

    def metrics(self, row: int) -> dict[Hashable, float]:
        return self.reported.get(row) or dict.fromkeys(next(iter(self.reported.values()), ()), math.nan)

    def setting(self, row: int) -> dict[str, Any]:
        """The tuned parameters of a row that can be an answer."""
        return dict(self.setup.grid[self.setup.settings[self.columns(row)]]) if self.setup.grid else {}

    def history_frame(self, names: bool = True) -> pd.DataFrame:
        """For plots it has ``feasible`` in place of the names, which take far more time and memory."""
        history = self.history
        frame = self._frame(
            np.arange(len(history)), history.losses, standard_errors(history.fold_losses), names
        )
        frame = frame if names else frame.assign(feasible=history.feasible)
        return frame.assign(status=np.array([one.name.lower() for one in Status], object)[history.status])

    def _sizes(self, rows: Ints) -> Ints:
        return self.history.sizes[rows].astype(np.intp) + self.space.n_fixed

    def _frame(self, rows: Ints, losses: Floats, errors: Floats, names: bool = True) -> pd.DataFrame:
        prices = {"price": self.history.prices[rows]} if self.space.is_priced else {}
        columns = {"n_features": self._sizes(rows), **prices, "loss": losses, "se": errors}
        if names:
            features = (self.names(self.columns(row)) for row in rows.tolist())
            columns["features"] = np.fromiter(features, object, len(rows))
        frame = pd.DataFrame(columns)
        allowed = [size + self.space.n_fixed for size in (self.space.min_size, self.space.max_size)]
        return self.setup.stamp(frame, sizes=allowed, optimistic=self.setup.estimator is not None)

    def to_dict(self) -> dict[str, Any]:
        space = {name: getattr(self.space, name) for name in _SPACE}
        parts = {"setup": self.setup.to_dict(), "space": space, "history": self.history.to_dict()}
        return {one.name: getattr(self, one.name) for one in fields(self)} | parts

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "SearchRecord":
        parts: dict[str, Any] = {"setup": Setup.from_dict(stored["setup"])}
        parts["history"] = History.from_dict(stored["history"])
        parts["space"] = Space(**stored["space"])
        return cls(**stored | parts)


_SPACE = ("members", "min_size", "max_size", "fixed", "relevance", "is_priced")


def standard_errors(fold_losses: Floats) -> Floats:
    """SD over the folds / sqrt(folds); NaN with one split, or with folds missing or failed."""
    n_folds = fold_losses.shape[1]
    if n_folds == 1:
        return np.full(len(fold_losses), np.nan)
    with np.errstate(invalid="ignore"):
        errors: Floats = fold_losses.std(axis=1, ddof=1) / math.sqrt(n_folds)
    return errors
