"""What a finished search leaves behind, free of the data and the run."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd

from searchfs._core.batch import Subset
from searchfs._core.history import History, Status
from searchfs._core.space import Space
from searchfs._evaluation.evaluators import Split
from searchfs._utils.arrays import Floats, Ints


@dataclass
class Setup:
    """What was searched, and how it was measured. ``minimize`` has no estimator, metric or folds."""

    labels: Sequence[Hashable]
    named: bool = False
    estimator: Any = None
    # The user's scoring and loss.
    measure: tuple[Any, Any] = (None, None)
    metric_name: str = "loss"
    # The loss times this is the metric as people know it.
    sign: int = 1
    folds: list[Split] = field(default_factory=list)
    folds_name: str = ""
    constant_loss: float = float("nan")
    seed: int = 0

    @property
    def perfect_loss(self) -> float:
        """The loss of a flawless model, taking a score's best to be 1."""
        return -1.0 if self.sign < 0 and "greater_is_better=False" not in self.metric_name else 0.0

    def stamp(self, frame: pd.DataFrame, **more: Any) -> pd.DataFrame:
        """Note in a frame's ``attrs`` what its losses mean, for plots and ``hypervolume``."""
        frame.attrs = {
            "metric": self.metric_name,
            "sign": self.sign,
            "constant_loss": self.constant_loss,
            "perfect_loss": self.perfect_loss,
            **more,
        }
        return frame

    def __reduce__(self) -> tuple[Any, ...]:
        # A loss is often a lambda, which plain pickle refuses.
        return _load_setup, (cloudpickle.dumps(vars(self)),)


def _load_setup(pickled: bytes) -> Setup:
    return Setup(**cloudpickle.loads(pickled))


@dataclass
class SearchRecord:
    setup: Setup
    space: Space
    history: History
    # The best exact row of each allowed size, by rising size.
    answers: Ints
    n_evals: int
    stop_reason: str
    strategy_name: str
    engine: str
    why_refitted: str
    screened: list[dict[str, Any]]
    failures: dict[Subset, str]
    seconds: float
    n_proposals: int

    def columns(self, row: int) -> Subset:
        return self.space.columns(self.history.subset(row))

    def names(self, columns: Subset) -> list[Hashable]:
        return list(map(self.setup.labels.__getitem__, columns))

    def points(self, rows: Ints) -> tuple[Any, Floats, Floats]:
        """Sizes, losses and standard errors."""
        sizes = self.history.sizes[rows].astype(np.int64) + self.space.n_fixed
        return sizes, self.history.losses[rows], self.history.standard_errors(rows)

    def statuses(self, rows: Ints) -> Any:
        return np.array([status.name.lower() for status in Status], dtype=object)[self.history.status[rows]]

    def frame(self, rows: Ints, names: bool = True) -> pd.DataFrame:
        sizes, losses, errors = self.points(rows)
        frame = pd.DataFrame({"n_features": sizes, "loss": losses, "se": errors})
        if names:
            features = [self.names(self.columns(row)) for row in rows.tolist()]
            frame["features"] = pd.Series(features, dtype=object)
        allowed = [size + self.space.n_fixed for size in (self.space.min_size, self.space.max_size)]
        return self.setup.stamp(frame, sizes=allowed, optimistic=self.setup.estimator is not None)
