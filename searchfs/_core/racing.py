"""A race is a ladder of objectives, cheapest first. Here is who goes on from one rung to the next."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.history import History, Status
from searchfs._core.objective import Objective, Rung
from searchfs._core.similarity import Landmarks
from searchfs._utils.arrays import Floats, Ints

FEWEST_FINALISTS, MOST_FINALISTS = 2, 3
N_PRECEDENTS = 64
# A subset stays in the race if it trails the front by less than this many median errors of its estimate.
TOLERANCE = 1.2
# Where that error is more than this share of the range of losses, as on few rows, a wrong drop costs more.
# The race is then more lenient in proportion, up to a limit.
SMALL_ERROR, MOST_LENIENCY = 0.01, 4


def ladder(objective: Objective, batch: Batch, folds: Sequence[int]) -> Iterator[Rung]:
    """The objective's stand-ins, then the objective on its first fold, on two, and so on, short of all."""
    for rung in objective.stand_ins(batch):
        if rung.n_kept < len(batch):
            yield rung
        if rung.is_last:
            return
    yield from (Rung(objective, folds[:count]) for count in range(1, len(folds)))


def lowest(scores: Floats, count: int) -> Ints:
    """The places of the ``count`` lowest, in their own order."""
    return np.sort(np.argsort(scores, kind="stable")[:count])


def n_dominating(losses: Floats, prices: Floats) -> Ints:
    """For each, how many others are better at no higher price. Of equals, the earlier is better."""
    counts, seen = np.empty(len(losses), np.intp), list[float]()
    for place in np.argsort(losses, kind="stable").tolist():
        counts[place] = count = bisect_right(seen, price := float(prices[place]))
        seen.insert(count, price)
    return counts


def shortlisted(losses: Floats, prices: Floats, n_entrants: int, count: int) -> Ints:
    """The places that go on after a stand-in, the best first. Only the first ``n_entrants`` are in the race.

    Beyond ``count`` come those that nothing as cheap beats, and those that have no loss.
    """
    counts, losses = n_dominating(losses, prices)[:n_entrants], losses[:n_entrants]
    order = np.lexsort((losses, counts, np.isnan(losses)))
    kept: Ints = order[(np.arange(n_entrants) < count) | (counts[order] == 0) | np.isnan(losses[order])]
    return kept


def survivors(history: History, front: Ints, rows: Ints, folds: Sequence[int]) -> Ints:
    """The places of those ``rows`` that go on after ``folds``: about half, or fewer.

    They are measured against the ``front``, or if that is empty, against each other.
    """
    places = np.flatnonzero(history.status[rows] != Status.FAILED)
    rows, half = rows[places], (len(places) + 1) // 2
    if len(front) and len(rows):
        losses, error = estimated_losses(history, front, rows)
        scores = losses - _losses_to_beat(history, front, rows, losses)
        span = np.ptp(history.losses[_complete(history)]) if error else 1.0
        leniency = np.clip(error / (SMALL_ERROR * span or 1), 1, MOST_LENIENCY)
        margin = TOLERANCE * error * np.sqrt((history.fold_losses.shape[1] - len(folds)) / len(folds))
        most = min(max(leniency * half, MOST_FINALISTS), len(rows))
        count = int(np.clip(np.count_nonzero(scores <= leniency * margin), 1, most))
    else:
        scores, count = history.fold_losses[rows][:, folds].mean(axis=1), max(half, FEWEST_FINALISTS)
    return places[lowest(scores, count)]


def estimated_losses(history: History, front: Ints, rows: Ints) -> tuple[Floats, float]:
    """What partly scored ``rows`` would get on all folds, and the median error with half of them scored.

    Each fold is taken to be as much easier or harder than the mean as it was for similar subsets.
    """
    precedents = np.union1d(_complete(history)[-N_PRECEDENTS:], front[-N_PRECEDENTS:])
    if not len(precedents):
        return history.losses[rows], 0.0
    subsets = [history.subset(row) for row in (*precedents.tolist(), *rows.tolist())]
    count, n_folds = len(precedents), history.fold_losses.shape[1]
    similarity = Landmarks(subsets[:count]).similarity(subsets)
    weights = (1.001 - similarity.astype(np.float64)) ** -4
    # A precedent's own offsets are predicted from the others, which shows the error.
    np.fill_diagonal(weights, 1e-9)
    offsets = history.fold_losses[precedents] - history.losses[precedents, None]
    expected = np.einsum("ij,jk->ik", weights / weights.sum(axis=1, keepdims=True), offsets)
    error = np.median(np.abs(offsets - expected[:count])) / np.sqrt(n_folds - 1)
    return np.nanmean(history.fold_losses[rows] - expected[count:], axis=1), float(error)


def _complete(history: History) -> Ints:
    return np.flatnonzero(history.status[: len(history)] <= Status.ESTIMATED)


def _losses_to_beat(history: History, front: Ints, rows: Ints, losses: Floats) -> Floats:
    """What the front achieves at no higher price than each of ``rows``."""
    prices = history.prices[rows]
    # Below the front's lowest price, the candidates are each other's measure.
    order = np.lexsort((losses, prices))
    to_beat = np.empty(len(rows))
    to_beat[order] = np.minimum.accumulate(losses[order])
    places = np.searchsorted(history.prices[front], prices, side="right") - 1
    to_beat[places >= 0] = history.losses[front[places[places >= 0]]]
    return to_beat
