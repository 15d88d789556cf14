"""All additions to one base at once, by matrix products."""

import numpy as np
from scipy import linalg

from searchfs._engines.linear import kernels
from searchfs._engines.linear.gram import Gram
from searchfs._engines.linear.products import multiply_four
from searchfs._utils.arrays import Floats, Ints

N_PROMISING = 16


class GramRows:
    """Rows of a Gram matrix. On a wide table they are worked out as needed, and kept for the next step.

    Attributes
    ----------
    promising : list of int
        The columns whose rows may be needed soon, the likeliest first.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram, self.promising = gram, list[int]()
        self._known: dict[int, Floats] = {}

    def read(self, columns: list[int], others: Ints) -> Floats:
        """A new columns x others array."""
        gram, wanted = self.gram, list(dict.fromkeys(columns + self.promising))
        if gram.matrix.size:
            return gram.matrix[columns].take(others, axis=1)
        # A copy, since another thread may be here too.
        known = {column: row for column, row in self._known.items() if column in wanted}
        products = np.empty((len(columns), len(others)))
        for place, column in enumerate(columns):
            if column in known and not np.isnan(
                known[column].take(others, out=products[place], mode="clip").sum()
            ):
                continue
            four = [
                column,
                *(one for one in wanted if one not in known and one != column),
                column,
                column,
                column,
            ][:4]
            rows = np.array([known[one] if one in known else np.full(gram.n_columns, np.nan) for one in four])
            multiply_four(gram.train, np.array(four), others[np.isnan(rows[:, others]).any(axis=0)], rows)
            known.update(zip(four, rows, strict=True))
            products[place] = rows[0, others]
        self._known = known
        return products


class Border:
    """Each added column brings only its remainder: the part of it that the base does not explain.

    The base must be well conditioned.

    Attributes
    ----------
    pivots : ndarray
        Each remainder's product with itself.
    weights, residuals : ndarray
        Added x targets: the remainder's weight, and the penalised sum of squares that is left.
    traces : ndarray
        Added x 2: bounds on the condition number, as it is and with the columns scaled.
    is_precise : ndarray
        Where all this can be trusted. It asks more than ``kernels.solve`` does.
    """

    def __init__(self, rows: GramRows, diagonal: Floats, cutoff: float, base: Ints, added: Ints) -> None:
        gram = rows.gram
        self._gram, self._base, self._added = gram, base, added
        size, targets = len(base), range(gram.n_columns, len(diagonal))
        products = rows.read([*base.tolist(), *targets], np.append(base, added))
        own, added_own, squares = diagonal[base], diagonal[added], diagonal[gram.n_columns :]
        np.fill_diagonal(products[:size, :size], own)
        factor = np.linalg.cholesky(products[:size, :size])
        self._factor = factor = linalg.lapack.dtrtri(factor, lower=True)[0] if size else factor
        self._gains = gains = products[size:, :size] @ factor.T
        self._along = along = factor @ products[:size, size:]
        self.pivots = pivots = added_own - np.einsum("ij,ij->j", along, along)
        with np.errstate(all="ignore"):
            weights = (products[size:, size:] - gains @ along) / pivots
            residuals = (squares - np.square(gains).sum(axis=1))[:, np.newaxis] - weights**2 * pivots
            # A new column multiplies the trace of the inverse by no more than its variance inflation.
            inverse_own, inflations = np.square(factor).sum(axis=0), added_own / pivots
            scaled_trace = 1 + own @ inverse_own
            traces = np.array([(own.sum() + added_own) * (inverse_own.sum() + 1 / added_own), inflations])
            traces[0] *= inflations
            traces[1] *= scaled_trace
            of_base = np.sqrt(squares) + np.abs(gains @ factor) @ np.sqrt(own)
            of_added = np.abs(weights) * np.sqrt((size + 1) * scaled_trace * added_own)
            is_precise = kernels.is_precise(of_base[:, np.newaxis] + of_added, traces[1], residuals)
            self.is_precise = (
                is_precise.all(axis=0) & (pivots > 1e-11 * added_own) & (traces[0] * cutoff**2 <= 0.9)
            )
        if gram.train.size and len(added) > N_PROMISING:
            best = residuals[0].argpartition(N_PROMISING)[:N_PROMISING]
            rows.promising = added[best[residuals[0, best].argsort()]].tolist()
        self.weights, self.residuals, self.traces = weights.T, residuals.T, traces.T

    def at_scored_rows(self) -> tuple[Floats, Floats, Floats]:
        """The base's centred predictions for each target, its leverages, and each remainder."""
        columns = self._gram.scored_columns
        scored = columns[self._base]
        whitened, remainders = self._factor @ scored, columns.take(self._added, axis=0)
        if len(scored):
            linalg.blas.dgemm(-1.0, whitened.T, self._along, 1.0, remainders.T, overwrite_c=True)
        return self._gains @ whitened, np.einsum("ij,ij->j", whitened, whitened), remainders

    def predictions(self) -> Floats:
        """Added x targets x scored rows, centred."""
        of_base, _, remainders = self.at_scored_rows()
        weights = np.where(self.is_precise[:, np.newaxis], self.weights, np.nan)
        predictions: Floats = weights[:, :, np.newaxis] * remainders[:, np.newaxis]
        predictions += of_base
        return predictions
