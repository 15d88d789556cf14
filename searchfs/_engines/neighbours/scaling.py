"""A lone column as a scaler gives it, to the last digit, since that digit decides between tied neighbours."""

from functools import cache
from typing import Any

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from searchfs._utils.arrays import Floats


def scaled(scaler: Any, train: Floats, values: Floats) -> Floats:
    """``values`` by a ``StandardScaler`` or ``MinMaxScaler`` that is fitted on ``train``, which must vary."""
    if isinstance(scaler, MinMaxScaler):
        (low, high), least = scaler.feature_range, train.min()
        factor = (high - low) / (train.max() - least)
        return np.asarray(values * factor + (low - least * factor))
    mean = train.sum() / len(train)
    centred = train - mean
    variance = (np.square(centred).sum() - centred.sum() ** 2 / len(train)) / len(train)
    return np.asarray((values - mean if scaler.with_mean else values) / np.sqrt(variance))


@cache
def scaling_agrees(kind: type[MinMaxScaler] | type[StandardScaler]) -> bool:
    """False where scikit-learn rounds otherwise. It sums a column-major table's columns as lone ones."""
    table = np.asfortranarray(np.random.default_rng(0).lognormal(size=(300, 40)))
    own = [scaled(kind(), column, column) for column in table.T]
    return bool(np.array_equal(kind().fit_transform(table).T, own))
