"""Proposals that do not waste the budget, for the strategies that draw at random."""

from collections.abc import Callable
from functools import partial

from searchfs._core.batch import Batch, Subset
from searchfs._core.run import Run

REDRAWS = 4
LONGEST_DETOUR = 12


def unseen(run: Run, draw: Callable[[], Subset], taken: set[Subset] | None = None) -> Subset:
    """A draw that is neither in the archive nor ``taken``, if a few redraws or a short walk find one."""
    taken = set() if taken is None else taken
    subset = draw()
    for attempt in range(REDRAWS + LONGEST_DETOUR):
        if subset not in taken and subset not in run.archive:
            break
        subset = draw() if attempt < REDRAWS else run.space.neighbour(subset, run.rng)
    taken.add(subset)
    return subset


def several_unseen(run: Run, draw: Callable[[], Subset], count: int) -> list[Subset]:
    taken: set[Subset] = set()
    return [unseen(run, draw, taken) for _ in range(count)]


def first_subsets(run: Run, count: int, draw: Callable[[], Subset] | None = None) -> list[Subset]:
    """The starts, brought within the bounds, and random subsets of mixed sizes up to ``count``."""
    subsets = list(dict.fromkeys(run.space.repair(start, run.rng) for start in run.starts))
    taken = set(subsets)
    draw = draw or partial(run.space.sample, run.rng)
    return subsets + [unseen(run, draw, taken) for _ in range(count - len(subsets))]


def try_any(run: Run, count: int = 8) -> None:
    """Score random subsets of any allowed size: the way out when all nearby failed or are known."""
    run.evaluate(Batch(several_unseen(run, partial(run.space.sample_evenly, run.rng), count)))
