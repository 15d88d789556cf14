"""A rough figure, from the record alone, for how far a chosen subset's loss lies below that on new rows."""

import math

import numpy as np

from searchfs._core.history import Status
from searchfs._core.pareto import TIE
from searchfs._evaluation.left_out import scored_rows
from searchfs._results.record import SearchRecord, standard_errors

MOST_RIVALS = 1_000


def n_scored_rows(record: SearchRecord) -> int:
    return len(np.unique(scored_rows(record.setup.folds)))


def expected_optimism(record: SearchRecord, row: int) -> float:
    """Two figures, added as errors are. The first suits smooth losses, the second coarse ones."""
    return math.hypot(_from_choices(record, row), _from_spread(record))


def _from_choices(record: SearchRecord, row: int) -> float:
    """The best of M useless models cuts the log of a squared error on n rows by about 2 log(M) / n.

    New rows pay as much again for what it fitted. A search that builds on its finds chooses among far more
    subsets than it scores: up to all of that size, or with its evaluations shared among the features picked.
    """
    setup, size, n_rows = record.setup, int(record.history.sizes[row]), n_scored_rows(record)
    if not (size and math.isfinite(setup.perfect_loss)):
        return 0.0
    n_features = record.space.n_features + len(record.screened)
    # A screen or a warm start has looked at every column.
    n_tried = record.n_evals + n_features * (bool(record.screened) or record.space.relevance is not None)
    log_choices = min(math.log(math.comb(n_features, size)), size * math.log1p(n_tried / size))
    # On scored rows a useless feature also has a cost, which its luck must first make up.
    log_choices = max(log_choices - size, 0)
    # Even a flawless fit leaves one row's loss in doubt, or one step of a coarse metric.
    scale = setup.constant_loss - setup.perfect_loss
    doubt = max(scale / n_rows, min(_step(record), scale / math.sqrt(n_rows)))
    left = max(record.points(np.array([row]))[1][0] - setup.perfect_loss, doubt)
    return float(left * math.expm1(min(4 * log_choices / n_rows, 100)))


def _step(record: SearchRecord) -> float:
    """The usual gap between the distinct losses of one fold."""
    losses = record.history.fold_losses[: min(len(record.history), MOST_RIVALS), 0]
    losses = np.sort(losses[np.isfinite(losses)])
    gaps = np.diff(losses)[~np.isclose(losses[1:], losses[:-1], rtol=TIE, atol=0)]
    return float(np.median(gaps)) if len(gaps) else 0.0


def _from_spread(record: SearchRecord) -> float:
    """The lowest of N equal losses, each with noise s, lies about s sqrt(2 log N) below their true value.

    The noise is what the folds do not share among the better half of the subsets.
    """
    history = record.history
    rows = np.flatnonzero(np.isin(history.status[: len(history)], (Status.EXACT, Status.ESTIMATED)))
    if len(rows) < 3 or len(record.setup.folds) < 2:
        return 0.0
    rivals = rows[history.losses[rows] <= np.median(history.losses[rows])]
    losses = history.fold_losses[rivals[:: -(-len(rivals) // MOST_RIVALS)]]
    noise = np.median(standard_errors(losses - losses.mean(axis=0)))
    return float(noise * math.sqrt(2 * math.log(record.n_evals)))
