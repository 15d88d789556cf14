"""Replacing the estimates that would be reported by the real estimator's losses."""

import numpy as np

from searchfs.arrays import Ints
from searchfs.core.batch import Batch
from searchfs.core.ledger import Status
from searchfs.core.objective import Objective
from searchfs.core.run import Run

# With no more sizes than this, the best of each is confirmed, and not only the front.
FEW_SIZES = 12


def exact_answers(run: Run, real: Objective, only_best: bool, wanted_size: int | None) -> Ints:
    """The archive's best row of each size, wherever that is exact or can be made so."""
    archive, ledger = run.archive, run.archive.ledger
    records = archive.record_rows()
    rows = records[np.argsort(ledger.losses[records], kind="stable")]
    if only_best or len(records) > FEW_SIZES:
        needed = np.isin(rows, rows[:1] if only_best else archive.front_rows())
        rows = rows[needed | (ledger.sizes[rows] + run.space.n_fixed == wanted_size)]
    rows = rows[ledger.status[rows] == Status.ESTIMATED]
    batch = run.space.to_columns(Batch([ledger.subset(row) for row in rows.tolist()]))
    losses, n_done = np.full((len(rows), run.n_folds), np.nan), 0
    # Row by row, so that an interrupt keeps what has been confirmed.
    for done in real.fill(batch, range(run.n_folds), losses) if len(rows) else ():
        ledger.write(rows[n_done:done], losses[n_done:done], Status.EXACT)
        n_done = done
    return records.compress(ledger.status[records] == Status.EXACT)
