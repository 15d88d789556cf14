"""Following the loss to sizes that moves of one feature would take too long to reach."""

import math

import numpy as np

from searchfs._core.batch import Subset
from searchfs._core.run import Run
from searchfs._core.space import WIDEST_START

FIRST_WIDENING = 64
# The shares of a wide subset that are cut off in one round, and the least cut that earns another.
CUTS, WORTH_ANOTHER_ROUND = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8), 0.1
STANDARD_ERRORS = 2


def widest_ordinary(run: Run) -> int:
    """The size above which subsets are too slow to be tried by the thousand."""
    sizes = run.archive.read(run.archive.front_rows()).sizes
    return int(sizes.min()) + WIDEST_START


class Widening:
    """Call it as a search goes on. Ever more rarely, it doubles the best subset while that clearly pays."""

    def __init__(self, run: Run) -> None:
        self._run = run
        has_room = run.space.max_size - run.space.min_size > WIDEST_START
        self._due = min(FIRST_WIDENING, run.evals_left / 4) if has_room else math.inf

    def __call__(self) -> list[Subset]:
        """The wider subsets that paid, the best last."""
        run, found = self._run, []
        if (spent := run.n_evals - run.turn.n_evals) < self._due or not (best := run.archive.best):
            return []
        self._due, subset = 2 * spent, best.subset
        while len(subset) < run.space.max_size:
            run.evaluate([wider := _doubled(run, subset)])
            if not _is_clearly_better(run, wider, subset):
                break
            found.append(subset := wider)
        return found


def _doubled(run: Run, subset: Subset) -> Subset:
    space, present = run.space, set(subset)
    order = run.rng.permutation(space.n_features).tolist() if run.relevance is None else space.ranking
    count = min(max(len(subset), WIDEST_START // 2), space.max_size - len(subset))
    added = [feature for feature in order if feature not in present][:count]
    return space.repair(tuple(sorted([*subset, *added])), run.rng)


def _is_clearly_better(run: Run, subset: Subset, other: Subset) -> bool:
    gains = run.archive.fold_losses(other) - run.archive.fold_losses(subset)
    if not np.isfinite(gains).all():
        return False
    error = gains.std(ddof=1) / math.sqrt(len(gains)) if len(gains) > 1 else 0.0
    return bool(gains.mean() > STANDARD_ERRORS * error)


def cut_down(run: Run) -> None:
    """While the best subset is wide, score it without growing shares of the features that matter least."""
    limit = math.inf
    while (best := run.archive.best) and widest_ordinary(run) < len(best.subset) <= limit:
        order, size = _by_rising_importance(run, best.subset), len(best.subset)
        cuts = [tuple(sorted(order[math.ceil(share * size) :])) for share in CUTS]
        run.evaluate([run.space.repair(cut, run.rng) for cut in cuts if len(cut) >= run.space.min_size])
        limit = (1 - WORTH_ANOTHER_ROUND) * size


def _by_rising_importance(run: Run, subset: Subset) -> list[int]:
    values = run.model_importances(subset)
    if values is None and run.relevance is not None:
        values = run.relevance[list(subset)]
    if values is None:
        values = run.removals(subset) if 2 * len(subset) < run.evals_left else run.rng.random(len(subset))
    return [subset[place] for place in np.argsort(values, kind="stable")]
