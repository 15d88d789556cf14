"""A fold's rows, laid out for finding neighbours."""

import math

import numpy as np
from sklearn.pipeline import make_pipeline

from searchfs._engines.base import Fold
from searchfs._engines.leave_one_out import MOST_RESCALING
from searchfs._engines.neighbours.exact import Exact
from searchfs._engines.neighbours.rough import LANES, ROWS, Rough
from searchfs._evaluation.per_fold import Unsupported
from searchfs._evaluation.refit import is_blind_to_frames
from searchfs._pipelines.cloning import clone
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Array, Floats

LARGEST = 1e100
BLOCK_VALUES = 2**15
SAMPLED_ROWS = 200


def build_tables(fold: Fold, power: int, least_rows: int) -> tuple[Exact, Rough]:
    fold.reserve((20 if _single_columns_differ(fold) else 12) * fold.n_columns * (fold.n_train + fold.n_test))
    train, test = np.ascontiguousarray(fold.read_train()), np.ascontiguousarray(fold.read_test())
    lows, highs = np.minimum(train.min(0), test.min(0)), np.maximum(train.max(0), test.max(0))
    magnitudes, spans, centres = np.maximum(-lows, highs), highs - lows, _centres(train)
    if magnitudes.max() > LARGEST or ((spans > 0) & (spans < 1 / LARGEST)).any():
        raise Unsupported("the squares of X's values are too large or too small")
    scale = 2.0**40 / float(spans.max() or 1)
    rough_train = _rough(train, centres, scale, max(math.ceil(len(train) / ROWS) * ROWS, least_rows))
    rough_test = _rough(test, centres, scale, math.ceil(len(test) / LANES) * LANES)
    scales, rough_scales, shrinking = np.empty((0, 0)), np.empty((0, 0), np.float32), 1.0
    if fold.rescaling is not None:
        scales, shrinking = np.nan_to_num(fold.rescaling, nan=1.0), 1 / MOST_RESCALING
        rough_scales = _rough(scales, 0 * centres, shrinking, rough_test.shape[1])
    return (
        Exact(train, test, fold.y_train.astype(np.float64), magnitudes**power, scales),
        Rough(rough_train, rough_test, rough_scales, (spans * scale) ** power, (scale * shrinking) ** power),
    )


def for_single_columns(fold: Fold, exact: Exact) -> Exact:
    """The values that each column has when it goes through the pipeline alone.

    NumPy sums a lone column in another order than columns side by side. A scaler then gives other last
    digits, and those decide ties. In a column-major table, every column is summed as if it were alone.
    """
    if not _single_columns_differ(fold):
        return exact
    problem, rows = fold.problem, fold.prepared.train
    steps, X = make_pipeline(*map(clone, split_pipeline(problem.estimator)[0])), problem.table.numbers
    train = steps.fit_transform(np.asfortranarray(X[rows]), problem.y_at(rows))
    test = steps.transform(X[fold.prepared.test])
    return exact._replace(
        train=np.array(train, np.float64, order="C"), test=np.array(test, np.float64, order="C")
    )


def _single_columns_differ(fold: Fold) -> bool:
    problem, prepared = fold.problem, fold.prepared
    has_steps = bool(split_pipeline(problem.estimator)[0]) and not fold.leaves_one_out
    gets_array = not problem.table.is_frame or is_blind_to_frames(problem)
    return has_steps and gets_array and prepared.outputs is None and not prepared.may_be_sparse


def _centres(train: Floats) -> Floats:
    """Medians of a sample, so that most values of a column of counts are exactly at the centre."""
    sample = np.sort(train[:: 1 + len(train) // SAMPLED_ROWS], axis=0)
    return np.array(sample[len(sample) // 2])


def _rough(values: Floats, centres: Floats, scale: float, length: int) -> Array:
    rough = np.zeros((len(centres), length), np.float32)
    # A few rows at a time, since transposing is slow outside the cache.
    step = max(BLOCK_VALUES // len(centres), LANES)
    for start in range(0, len(values), step):
        block = values[start : start + step] - centres
        block *= scale
        rough[:, start : start + len(block)] = block.T
    return rough
