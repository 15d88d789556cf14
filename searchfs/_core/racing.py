"""Racing over folds: who goes on to the next one."""

import numpy as np

from searchfs._core.archive import Archive
from searchfs._core.history import Status
from searchfs._core.similarity import Landmarks
from searchfs._utils.arrays import Floats, Ints

FEWEST_FINALISTS, MOST_FINALISTS = 2, 3
N_PRECEDENTS = 64
# A subset stays in the race if it trails the front by less than this many median errors of its estimate.
BENEFIT_OF_DOUBT = 1.2


def survivors(archive: Archive, rows: Ints, n_scored: int, against_front: bool) -> Ints:
    """Those of ``rows`` that go on after ``n_scored`` folds, in their order: about half, or fewer."""
    history = archive.history
    rows = rows[history.status[rows] != Status.FAILED]
    half = (len(rows) + 1) // 2
    if against_front and len(rows) and len(archive.record_rows()):
        losses, error = estimated_losses(archive, rows)
        scores = losses - _losses_to_beat(archive, rows, losses)
        doubt = BENEFIT_OF_DOUBT * error * np.sqrt((history.fold_losses.shape[1] - n_scored) / n_scored)
        kept = int(np.clip(np.count_nonzero(scores <= doubt), 1, max(half, MOST_FINALISTS)))
    else:
        scores, kept = history.fold_losses[rows, :n_scored].mean(axis=1), max(half, FEWEST_FINALISTS)
    going_on: Ints = rows[np.sort(np.argsort(scores, kind="stable")[:kept])]
    return going_on


def estimated_losses(archive: Archive, rows: Ints) -> tuple[Floats, float]:
    """What partly scored ``rows`` would get on all folds, and the median error with half of them scored.

    Each fold is taken to be as much easier or harder than the mean as it was for similar subsets.
    """
    history = archive.history
    complete = np.flatnonzero(history.status[: len(history)] <= Status.ESTIMATED)
    precedents = np.union1d(complete[-N_PRECEDENTS:], archive.front_rows()[-N_PRECEDENTS:])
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


def _losses_to_beat(archive: Archive, rows: Ints, losses: Floats) -> Floats:
    """What the front achieves with no more features than each of ``rows``."""
    history, front = archive.history, archive.front_rows()
    sizes = history.sizes[rows]
    # Where there is no front yet, the candidates are each other's measure.
    order = np.lexsort((losses, sizes))
    to_beat = np.empty(len(rows))
    to_beat[order] = np.minimum.accumulate(losses[order])
    places = np.searchsorted(history.sizes[front], sizes, side="right") - 1
    to_beat[places >= 0] = history.losses[front[places[places >= 0]]]
    return to_beat
