"""From a classifier's scores to what its methods return."""

import numpy as np
from scipy import special

from searchfs.arrays import Array, Floats
from searchfs.evaluation.losses import DECISION, PREDICT


def to_response(scores: Floats, response: str) -> Array:
    """``scores`` is subsets x classes x rows."""
    if response == PREDICT:
        return np.where(np.isnan(scores).any(axis=1), np.nan, scores.argmax(axis=1))
    if response == DECISION:
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores.transpose(0, 2, 1)
    return np.asarray(special.softmax(scores, axis=1).transpose(0, 2, 1))
