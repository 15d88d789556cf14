"""Successive halving over folds: who goes on to the next one."""

import numpy as np

from searchfs.arrays import Floats, Ints
from searchfs.core.archive import Archive

FEWEST_FINALISTS = 2


def better_half(archive: Archive, rows: Ints, n_scored: int, against_front: bool) -> Ints:
    """Those of ``rows`` that did best on the first ``n_scored`` folds, in their order."""
    scores = archive.ledger.fold_losses[rows, :n_scored].mean(axis=1)
    alive = np.isfinite(scores)
    rows, scores = rows[alive], scores[alive]
    if against_front and len(rows):
        scores = scores - _front_losses(archive, rows, scores, n_scored)
    kept = max((len(rows) + 1) // 2, FEWEST_FINALISTS)
    return rows[np.sort(np.argsort(scores, kind="stable")[:kept])]


def _front_losses(archive: Archive, rows: Ints, scores: Floats, n_scored: int) -> Floats:
    """What the front achieves on the same folds, with no more features than each of ``rows``."""
    ledger, front = archive.ledger, archive.front_rows()
    sizes = ledger.sizes[rows]
    # Where there is no front yet, the candidates are each other's measure.
    order = np.lexsort((scores, sizes))
    reference = np.empty(len(rows))
    reference[order] = np.minimum.accumulate(scores[order])
    if len(front) > 1:
        places = np.searchsorted(ledger.sizes[front], sizes, side="right") - 1
        covered = places >= 0
        reference[covered] = ledger.fold_losses[front[places[covered]], :n_scored].mean(axis=1)
    return reference
