"""A screen that sees what kernels and neighbours see: smooth shapes, which a column of noise blurs."""

from typing import Any

import numpy as np
from scipy.linalg.lapack import sposv

from searchfs._core.batch import Batch, Subset
from searchfs._engines.base import Fold
from searchfs._engines.shortlists.least_squares import LeastSquaresScreen
from searchfs._utils.arrays import Array
from searchfs._utils.thread_limits import one_blas_thread

N_LANDMARKS, MOST_ROWS = 64, 2_000
PENALTY, JITTER = 1.0, 1e-5
# Kernel values are kept above e to minus this, or their products would be subnormal, and slow.
FARTHEST = 20


class KernelRidge(LeastSquaresScreen):
    """A Gaussian kernel on standardised columns, by Nyström's approximation. A gap stands at the mean."""

    def __init__(self, model: Any, fold: Fold) -> None:
        super().__init__(model, fold)
        # The first rows of the sample are the landmarks.
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self.weights))[:MOST_ROWS]
        fold.reserve(4 * fold.n_columns * (len(rows) + fold.n_test))
        values = np.vstack([fold.read_train(rows), fold.read_test()])
        known = np.ma.masked_invalid(values[: len(rows)])
        values = np.nan_to_num(((values - known.mean(axis=0)) / known.std(axis=0)).filled(0))
        self._columns = np.ascontiguousarray(values.T.clip(-1e3, 1e3), np.float32)
        self._roots = np.sqrt(self.weights[rows], dtype=np.float32)
        self._weighted = (self.targets[rows] * self._roots[:, np.newaxis]).astype(np.float32)
        self._n_landmarks = min(N_LANDMARKS, len(rows))

    def seconds(self, batch: Batch, size: int) -> float:
        return 1e-9 * (80_000 + int(self._columns.shape[1]) * self._n_landmarks * (5 + 0.05 * size))

    def respond(self, batch: Batch) -> Array:
        with one_blas_thread():
            return self.outputs(np.array(list(map(self._scores, batch)), np.float64))

    def _scores(self, subset: Subset) -> Array:
        count, n_train = self._n_landmarks, len(self._roots)
        points = self._columns[list(subset)] / np.float32(np.sqrt(max(len(subset), 1)))
        squares = np.einsum("ij,ij->j", points, points)
        kernel = 2 * points[:, :count].T @ points - squares - squares[:count, np.newaxis]
        np.exp(kernel.clip(-FARTHEST, 0, out=kernel), out=kernel)
        basis = kernel[:, :n_train] * self._roots
        gram = basis @ basis.T + PENALTY * kernel[:, :count]
        gram.flat[:: count + 1] += JITTER * gram.trace()
        coefs, failed = sposv(gram, basis @ self._weighted)[1:]
        return np.asarray(kernel[:, n_train:].T @ coefs + (np.nan if failed else 0))
