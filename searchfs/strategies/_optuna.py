"""Any Optuna sampler, through ask and tell."""

import copy
import logging
import math
import threading
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from searchfs._core.batch import Batch, Subset
from searchfs._core.run import Run
from searchfs._core.space import Space
from searchfs._core.strategy import Strategy
from searchfs._utils.checks import check_choice, check_number
from searchfs._utils.registry import register_strategy
from searchfs.strategies._proposals import first_subsets, try_any
from searchfs.strategies._wide import Widening

N_FIRST, SHORT_STUDY = 10, 15
# A trial's cost in the sampler grows with the window, and a short study settles a narrow one better.
NARROW_WINDOW, WIDE_WINDOW = 8, 24
# The default sampler keeps running trials apart, so that they can be scored as one batch.
TRIALS_AT_ONCE = 7
STUDY_NAME = "searchfs"


@register_strategy("optuna")
@dataclass(frozen=True, kw_only=True)
class Optuna(Strategy):
    """A series of Optuna studies, each of which decides a few features in and around the best subset.

    A trial costs the same on any table, however long the search.

    Parameters
    ----------
    sampler : optuna sampler, optional
        TPE by default, seeded from ``random_state``. One of your own is copied for each study, seed and all.
    objectives : {1, 2}, default=1
        The loss, or the loss and the size. With two, each study is about a random point of the front.
    window : int, optional
        How many features a study decides, each as a parameter that is 0 or 1: 8 by default, and 24 with a
        sampler of your own.
    trials : int, optional
        The length of a study: 15 by default. With a sampler of your own, which may open with many random
        trials, it is 60, or four generations of a genetic one.
    """

    sampler: Any = None
    objectives: int = 1
    window: int | None = None
    trials: int | None = None

    def __post_init__(self) -> None:
        check_choice("objectives", self.objectives, (1, 2))
        for name in ("window", "trials"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), Integral, low=2)
        if self.sampler is not None and (
            isinstance(self.sampler, type) or not hasattr(self.sampler, "sample_independent")
        ):
            raise TypeError(f"sampler takes an Optuna sampler such as TPESampler(); got {self.sampler!r}.")

    def __deepcopy__(self, memo: Any) -> "Optuna":
        """It never changes, and ``clone`` could not copy every sampler."""
        return self

    def default_budget(self, run: Run) -> int:
        return 300

    def __call__(self, run: Run) -> None:
        run.evaluate(Batch(first_subsets(run, N_FIRST)))
        widening = Widening(run)
        width = self.window or (NARROW_WINDOW if self.sampler is None else WIDE_WINDOW)
        while not run.exhausted:
            widening()
            front, n_before = run.archive.front(), run.n_evals
            if front:
                centre = front[-1 if self.objectives == 1 else run.rng.integers(len(front))]
                self._study(run, _window_around(run, centre.subset, width))
            if run.n_evals == n_before:
                try_any(run)

    def _study(self, run: Run, window: "_Window") -> None:
        import optuna

        seed = int(run.rng.integers(2**31))
        if self.sampler is None:
            sampler, length = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1), SHORT_STUDY
        else:
            sampler, length = _copied(self.sampler), 4 * getattr(self.sampler, "population_size", SHORT_STUDY)
        study = _quiet_study(sampler, self.objectives)
        names = [f"x{place}" for place in range(len(window.features))]
        # TPE is three times as quick with categories, which several other samplers do not take.
        if isinstance(sampler, optuna.samplers.TPESampler):
            bit: Any = optuna.distributions.CategoricalDistribution([0, 1])
        else:
            bit = optuna.distributions.IntDistribution(0, 1)
        study.enqueue_trial(
            {name: int(one in window.centre) for name, one in zip(names, window.features, strict=True)}
        )
        # An exhaustive sampler would end the study by raising at its last point.
        n_left, count = min(self.trials or length, 2 ** len(names) - 1), 1
        while n_left:
            trials = [study.ask(dict.fromkeys(names, bit)) for _ in range(min(count, n_left))]
            wanted = (list(map(trial.params.__getitem__, names)) for trial in trials)
            subsets = Batch([run.space.repair(window.subset(bits, run.space), run.rng) for bits in wanted])
            values = zip(run.evaluate(subsets).tolist(), run.space.price(subsets).tolist(), strict=True)
            for trial, (loss, price) in zip(trials, values, strict=True):
                if math.isfinite(loss):
                    study.tell(trial, [loss, price][: self.objectives])
                else:
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
            n_left, count = n_left - len(trials), TRIALS_AT_ONCE if self.sampler is None else 1


@dataclass
class _Window:
    """Some features of ``centre`` and then some others. The rest stay as they are in ``centre``."""

    centre: Subset
    features: list[int]

    def subset(self, wanted: list[int], space: Space) -> Subset:
        """Any choice stands for one allowed subset: the wanted come first, and the bounds say how many."""
        held = set(self.centre).difference(self.features)
        size = min(max(len(held) + sum(wanted), space.min_size), space.max_size)
        places = sorted(range(len(wanted)), key=lambda place: -wanted[place])
        return tuple(sorted(held.union(self.features[place] for place in places[: size - len(held)])))


def _window_around(run: Run, centre: Subset, width: int) -> _Window:
    """As near half of it inside ``centre`` as can be, so that a sampler's fair coins keep the size."""
    space, rng = run.space, run.rng
    n_outside = min(width - min(len(centre), width // 2), space.n_features - len(centre))
    held = space.resize(centre, max(len(centre) + n_outside - width, 0), rng)
    parts = (
        set(centre).difference(held),
        set(space.resize(centre, len(centre) + n_outside, rng)).difference(centre),
    )
    return _Window(centre, [one for part in parts for one in rng.permutation(sorted(part)).tolist()])


def _copied(sampler: Any) -> Any:
    """Genetic samplers hold a lock, which cannot be copied and gets a new one in its place."""
    kind = type(threading.Lock())
    locks = {id(value): threading.Lock() for value in vars(sampler).values() if isinstance(value, kind)}
    return copy.deepcopy(sampler, locks)


def _quiet_study(sampler: Any, n_objectives: int) -> Any:
    """Creating a study logs a line. A filter drops that one, and the log level stays as it is."""
    import optuna

    def is_not_ours(record: logging.LogRecord) -> bool:
        return not record.getMessage().endswith(STUDY_NAME)

    logger = logging.getLogger(optuna.storages.InMemoryStorage.__module__)
    logger.addFilter(is_not_ours)
    try:
        return optuna.create_study(
            sampler=sampler, study_name=STUDY_NAME, directions=["minimize"] * n_objectives
        )
    finally:
        logger.removeFilter(is_not_ours)
