"""Strategies that learn nothing from the losses they see."""

import math
from dataclasses import dataclass

from searchfs._core.batch import Batch
from searchfs._core.run import Run
from searchfs._core.strategy import Strategy
from searchfs._utils.registry import register_strategy
from searchfs.strategies._proposals import several_unseen

# Without a budget: about an hour of an engine's time, or of the quickest real fits.
LONGEST_SECONDS = 3_600
MOST_REFITTED = 2**20
# Branch and bound is given up after these seconds, and this many times its usual work, both by a count.
LEAST_PATIENCE, MOST_SLOWDOWN = 60, 200
ADVICE = "Lower max_features, screen the columns, set max_evals or max_time, or use strategy='auto'."


@register_strategy("exhaustive")
@dataclass(frozen=True)
class Exhaustive(Strategy):
    """Every feasible subset; under a budget, the smallest first. It refuses a search that would not end.

    For least squares under ``InSample``, branch and bound proves each size's best among very many subsets.
    """

    def planned_evals(self, run: Run) -> int:
        return run.n_untried

    def __call__(self, run: Run) -> None:
        count = run.n_untried
        most = MOST_REFITTED if run.cost is None else LONGEST_SECONDS / (run.cost + 1e-5)
        if (usual := run.pruning_seconds) <= LONGEST_SECONDS:
            patience = min(LEAST_PATIENCE + MOST_SLOWDOWN * usual, LONGEST_SECONDS)
            if not run.prune(math.inf if run.has_budget or count <= most else patience):
                raise ValueError(
                    f"An exhaustive search gave up after {run.n_evals:,} subsets, since bounds rule out too "
                    f"few of the others, as when columns differ a millionfold in scale. {ADVICE}"
                )
            return
        if count > most and not (
            run.has_budget or run.can_sweep or run.space.count(min(most, MOST_REFITTED)) <= most
        ):
            shown = f"{count:,}" if count < 10**18 else f"about 10^{math.log10(count):.0f}"
            raise ValueError(
                f"An exhaustive search would score {shown} subsets, which is too many for this estimator. "
                + ADVICE
            )
        run.evaluate_all()


@register_strategy("random")
@dataclass(frozen=True)
class Random(Strategy):
    """The baseline: any allowed size with equal chance, then any features."""

    def __call__(self, run: Run) -> None:
        while not run.exhausted:
            run.race(Batch(several_unseen(run, lambda: run.space.sample_evenly(run.rng), 32)))
