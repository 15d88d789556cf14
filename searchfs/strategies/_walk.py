"""Walks from both ends, which give the default strategy a good front for a few evaluations."""

import numpy as np

from searchfs._core.batch import Batch, Subset
from searchfs._core.run import Run
from searchfs._utils.arrays import Floats

LONGEST_WALK, MOST_CANDIDATES, MOST_MISSES, MOST_PROGRESS = 30, 150, 3, 0.6
# One more of a step's shortlist is scored for so many evaluations in the budget.
EVALS_FOR_A_PICK, MOST_PICKS = 60, 4
# With few evaluations, the sizes that are scored grow by this many, divided by their number.
SPACING = 8
KEPT_SHARES = (0.7, 0.5, 0.35)
# A step costs at least this share of the mean price, or any gain by chance would put a free feature first.
LEAST_PRICE = 0.5
# A search without an engine has yet to load the kernels, which cannot be interrupted.
SHORTEST_TIME_LIMIT = 10


def walk_backward(run: Run) -> None:
    """Keep falling shares of the features, by the model's importances with all of them."""
    space, everything = run.space, tuple(range(run.space.n_features))
    if space.n_features > MOST_CANDIDATES or space.max_size < KEPT_SHARES[-1] * space.n_features:
        return
    importances = run.importances(everything)
    order = np.argsort(-importances, kind="stable").tolist()
    sizes = np.ceil(np.multiply(KEPT_SHARES, space.n_features)).clip(space.min_size, space.max_size)
    run.evaluate([space.repair(tuple(sorted(order[: int(size)])), run.rng, importances) for size in sizes])


def walk_forward(run: Run) -> None:
    """Add features while that gains. If the budget is small, a stand-in takes most steps alone."""
    if run.cost is None and run.time_limit < SHORTEST_TIME_LIMIT:
        return
    space, n_evals = run.space, min(run.evals_left, MOST_PICKS * EVALS_FOR_A_PICK)
    n_picks = int(np.clip(n_evals / EVALS_FOR_A_PICK, 1 + space.is_priced, MOST_PICKS))
    candidates, subset = set(space.ranking[:MOST_CANDIDATES]), Subset()
    lowest, n_misses, due = np.inf, 0, float(space.min_size)
    last = min(space.max_size, LONGEST_WALK)
    while space.min_size <= last > len(subset) and n_misses < MOST_MISSES and run.progress < MOST_PROGRESS:
        steps = space.steps(subset, True)
        steps = Batch([flips for flips in steps.flips if not candidates.isdisjoint(flips)], subset)
        is_scored = len(subset) + 1 >= min(due, last)
        if not len(steps) or not (
            picks := run.shortlist(space.preferred(steps), n_picks if is_scored else 1)
        ):
            return
        place = 0
        if is_scored:
            losses = run.evaluate(picks)
            place, loss = _best_value(run, subset, picks, losses), losses.min()
            lowest, n_misses = min(loss, lowest), 0 if loss < lowest else n_misses + 1
            due = len(picks[place]) * (1 + (n_picks == 1) * SPACING / n_evals)
        subset = picks[place]


def _best_value(run: Run, subset: Subset, picks: list[Subset], losses: Floats) -> int:
    """The place of the greatest gain; under prices, of the greatest gain for what it costs."""
    space, archive = run.space, run.archive
    if not space.is_priced:
        return int(losses.argmin())
    known = archive.losses(np.arange(archive.n_rows))
    highest = known.max(where=known < np.inf, initial=-np.inf)
    before = archive.loss(subset) if subset and subset in archive else highest
    if not losses.min() < before < np.inf:
        return int(losses.argmin())
    paid, full, *prices = space.price([subset, tuple(range(space.n_features)), *picks])
    least = LEAST_PRICE * (full or 1) / space.n_features
    return int(np.argmax((before - losses) / np.maximum(np.subtract(prices, paid), least)))
