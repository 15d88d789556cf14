"""Whether branch and bound applies to a fold, and the fold as it reads it."""

from collections.abc import Iterator

import numpy as np

from searchfs._core.batch import Batch
from searchfs._core.objective import Piece, Pruning
from searchfs._core.space import Space
from searchfs._engines.base import Fold
from searchfs._engines.branch_and_bound.search import Search
from searchfs._engines.linear.gram import Gram
from searchfs._evaluation.information import criterion_values
from searchfs._utils.arrays import Floats, Ints

# The path holds a triangle for each feature, so its memory grows as the cube of this.
MOST_COLUMNS = 160


def best_subsets(fold: Fold, space: Space, gram: Gram, cutoff: float) -> Pruning | None:
    """None unless the fold has one target, is scored on its training rows, and has more rows than columns."""
    if space.is_priced or space.is_constrained or not fold.is_in_sample or np.ndim(fold.problem.y) != 1:
        return None
    fixed, *members = fold.prepared.to_outputs(Batch([space.fixed_columns, *space.members]))
    columns = [*fixed, *(column for member in members for column in member)]
    n_rows = fold.n_train if fold.weights is None else np.count_nonzero(fold.weights)
    is_whole = all(members) and fold.prepared.covers(Batch([space.fixed_columns]))[0]
    if not is_whole or len(set(columns)) < len(columns) or len(columns) > min(MOST_COLUMNS, n_rows - 2):
        return None
    widths = np.array(list(map(len, members)), np.intp)

    def pieces(most_scored: float) -> Iterator[Piece]:
        taken = [*columns, fold.n_columns]
        factor = np.asarray(np.linalg.qr(gram.triangle[:, taken], mode="r"))
        # The rounding errors of the rotations, and of the values before they were centred.
        levels = np.sqrt(gram.total_weight) * abs(gram.means[taken])
        noise = 1e-12 * np.linalg.norm(factor, axis=0) + 1e-15 * levels
        search = Search(factor, noise, widths, _penalties(fold, widths), cutoff)
        return search.pieces(space.min_size, space.max_size, most_scored)

    return pieces


def _penalties(fold: Fold, widths: Ints) -> Floats:
    """Within one size, AIC and BIC order subsets as does their RSS times these, one for each feature."""
    if not fold.problem.criterion:
        return np.ones(len(widths))
    values = criterion_values(fold.problem, np.ones(len(widths)), widths.astype(np.float64))
    return np.asarray(np.exp((values - values.min()) / fold.n_train))
