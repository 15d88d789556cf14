"""A default budget in the seconds that engines estimate from counts, so that wide subsets count for more."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from searchfs._core.batch import Batch
from searchfs._core.loop import EvaluationLoop
from searchfs._core.run import Run
from searchfs.stop import Budget, Criterion, MaxEvals


class Allowance(NamedTuple):
    """The seconds for ``searching``, which last ``fewest_evals`` at least, and those for ``confirming``."""

    searching: float
    fewest_evals: int = 0
    confirming: float = math.inf


@dataclass(frozen=True)
class WithinAllowance(Criterion):
    loop: EvaluationLoop
    allowance: Allowance
    name = MaxEvals.name

    def __call__(self, run: Run) -> bool:
        return self.progress(run) >= 1

    def progress(self, run: Run) -> float:
        seconds, fewest, _ = self.allowance
        if math.isinf(run.archive.best_loss):
            return 0.0
        by_count = (run.n_evals - run.turn.n_evals) / fewest if fewest else math.inf
        return min((self.loop.spent or 0.0) / seconds, by_count)

    def budget(self, run: Run) -> Budget:
        seeks_any_answer = run.n_evals > run.turn.n_evals and math.isinf(run.archive.best_loss)
        if self.allowance.fewest_evals or seeks_any_answer:
            return Budget(granted=math.inf)
        # Without a floor, one batch of wide subsets could take many times the whole allowance.
        each, left = run.cost or 0.0, self.allowance.searching - (self.loop.spent or 0.0)
        if best := run.archive.best:
            each = max(each, self.loop.objective.total_cost(run.space.to_columns(Batch([best.subset]))))
        count = max(math.ceil(left / each), 1)
        return Budget(evals=count, granted=count)
