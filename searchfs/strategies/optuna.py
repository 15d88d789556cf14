"""Any Optuna sampler, through ask and tell."""

import copy
import math
from dataclasses import dataclass
from typing import Any

from searchfs.checks import check_choice
from searchfs.core.batch import Batch
from searchfs.core.proposals import first_subsets, unseen
from searchfs.core.run import Run
from searchfs.core.turns import Strategy
from searchfs.registry import register_strategy

N_FIRST = 10


@register_strategy("optuna")
@dataclass(frozen=True, kw_only=True)
class Optuna(Strategy):
    """An Optuna study with a yes-or-no parameter for each feature.

    Parameters
    ----------
    sampler : optuna sampler, optional
        TPE by default, seeded from ``random_state``. One of your own is copied, and keeps its own seed.
    objectives : {1, 2}, default=1
        The loss, or the loss and the size.
    """

    sampler: Any = None
    objectives: int = 1

    def __post_init__(self) -> None:
        check_choice("objectives", self.objectives, (1, 2))

    def default_budget(self, run: Run) -> int:
        return 300

    def __call__(self, run: Run) -> None:
        import optuna

        space = run.space
        seed = int(run.rng.integers(2**31))
        sampler = copy.deepcopy(self.sampler) or optuna.samplers.TPESampler(seed=seed)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=sampler, directions=["minimize"] * self.objectives)
        optuna.logging.set_verbosity(verbosity)
        choice = optuna.distributions.CategoricalDistribution([False, True])
        names = [str(feature) for feature in range(space.n_features)]
        for start in first_subsets(run, N_FIRST):
            study.enqueue_trial({name: int(name) in start for name in names})
        while not run.exhausted:
            trial = study.ask(dict.fromkeys(names, choice))
            params = trial.params
            asked = space.repair(tuple(int(name) for name in names if params[name]), run.rng)
            subset = unseen(run, lambda: asked)  # noqa: B023
            loss = float(run.evaluate(Batch([subset]))[0])
            if math.isfinite(loss):
                study.tell(trial, [loss, len(subset)][: self.objectives])
            else:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
