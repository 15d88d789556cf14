"""The common metrics, for many models' predictions at once and without validation.

Each takes the fold's ``Truth`` and an array with a row of predictions for each model: values or class
numbers (models x rows), scores for the last class (models x rows), or probabilities (models x rows x
classes). It returns the metric in its natural sign, as scikit-learn defines it. The regression metrics also
take several outputs (models x rows x outputs), and average over them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from searchfs._utils.arrays import Array, Floats


@dataclass
class Truth:
    """The scored rows of a fold: values or class numbers, and their weights."""

    y: Array
    weights: Floats
    n_classes: int

    @cached_property
    def shares(self) -> Floats:
        shares: Floats = self.weights / self.weights.sum()
        return shares

    @cached_property
    def is_unweighted(self) -> bool:
        return bool((self.weights == 1).all())

    @cached_property
    def one_hot(self) -> Floats:
        return np.eye(self.n_classes)[self.y]

    @cached_property
    def class_shares(self) -> Floats:
        return np.bincount(self.y, self.shares, self.n_classes).astype(np.float64)

    @cached_property
    def variance(self) -> Floats:
        """Of each output."""
        return self.mean((self.y - np.average(self.y, axis=0, weights=self.weights)).T ** 2)

    def mean(self, values: Array) -> Floats:
        # Not BLAS, whose rounding depends on how many models come together.
        means: Floats = np.einsum("...i,i->...", values, self.weights) / self.weights.sum()
        return means


def _errors(truth: Truth, predicted: Array) -> Floats:
    """With the rows last."""
    errors: Floats = predicted.swapaxes(1, -1) - truth.y.T
    return errors


def _squared_errors(truth: Truth, predicted: Array) -> Floats:
    errors = _errors(truth, predicted)
    return truth.mean(np.square(errors, out=errors))


def _over_outputs(truth: Truth, values: Floats) -> Floats:
    return values if truth.y.ndim == 1 else values.mean(axis=1)


def mean_squared_error(truth: Truth, predicted: Array) -> Floats:
    return _over_outputs(truth, _squared_errors(truth, predicted))


def root_mean_squared_error(truth: Truth, predicted: Array) -> Floats:
    return _over_outputs(truth, np.sqrt(_squared_errors(truth, predicted)))


def mean_absolute_error(truth: Truth, predicted: Array) -> Floats:
    return _over_outputs(truth, truth.mean(np.abs(_errors(truth, predicted))))


def r2(truth: Truth, predicted: Array) -> Floats:
    errors, varies = _squared_errors(truth, predicted), truth.variance > 0
    scores = np.where(varies, 1 - errors / np.where(varies, truth.variance, 1), errors == 0)
    return _over_outputs(truth, scores if len(truth.y) > 1 else scores * np.nan)


def accuracy(truth: Truth, predicted: Array) -> Floats:
    return truth.mean(predicted == truth.y)


def error_rate(truth: Truth, predicted: Array) -> Floats:
    return truth.mean(predicted != truth.y)


def _recalls(truth: Truth, predicted: Array) -> Floats:
    present = np.flatnonzero(truth.class_shares)
    hits = predicted == truth.y
    recalls = [truth.mean(hits & (truth.y == label)) / truth.mean(truth.y == label) for label in present]
    return np.column_stack(recalls)


def balanced_accuracy(truth: Truth, predicted: Array) -> Floats:
    scores: Floats = _recalls(truth, predicted).mean(axis=1)
    return scores


def balanced_error_rate(truth: Truth, predicted: Array) -> Floats:
    return 1 - balanced_accuracy(truth, predicted)


def _f1_of_class(truth: Truth, predicted: Array, label: int) -> Floats:
    claimed, actual = predicted == label, truth.y == label
    total = truth.mean(claimed) + truth.mean(actual)
    return 2 * truth.mean(claimed & actual) / np.where(total > 0, total, 1)


def f1(truth: Truth, predicted: Array) -> Floats:
    return _f1_of_class(truth, predicted, 1)


def f1_macro(truth: Truth, predicted: Array) -> Floats:
    labels = range(truth.n_classes)
    n_seen = sum((predicted == label).any(axis=1) | (truth.y == label).any() for label in labels)
    scores: Floats = np.sum([_f1_of_class(truth, predicted, label) for label in labels], axis=0) / n_seen
    return scores


def f1_weighted(truth: Truth, predicted: Array) -> Floats:
    parts = [share * _f1_of_class(truth, predicted, label) for label, share in enumerate(truth.class_shares)]
    scores: Floats = np.sum(parts, axis=0)
    return scores


def _curve(truth: Truth, scores: Array) -> tuple[Floats, Floats]:
    """Positive and negative weight at or above each row's score, best row first. Ties count together."""
    order = np.argsort(scores, axis=1)[:, ::-1]
    ranked = np.take_along_axis(scores, order, axis=1)
    positive = (truth.weights * truth.y)[order].cumsum(axis=1)
    negative = (truth.weights * (1 - truth.y))[order].cumsum(axis=1)
    tied_with_next = ranked[:, :-1] == ranked[:, 1:]
    if tied_with_next.any():
        for totals in (positive, negative):
            totals[:, :-1][tied_with_next] = np.inf
            np.minimum.accumulate(totals[:, ::-1], axis=1, out=totals[:, ::-1])
    return positive, negative


def _even_keys(scores: Array) -> Array | None:
    """Even integers in the order of the scores, ties included; None if no bit can be spared."""
    scaled = scores.astype(np.float64)
    lowest, highest = scaled.min(), scaled.max()
    if not (np.isfinite(lowest) and np.isfinite(highest)):
        return None
    # Below 2, a float's first exponent bit is clear.
    if (largest := max(-lowest, highest)) >= 2:
        scale = 2.0 ** (1 - int(np.frexp(largest)[1]))
        scaled *= scale
        if not np.array_equal(scaled / scale, scores):
            return None
    keys = scaled.view(np.int64)
    signs = keys >> 63
    keys <<= 1
    keys ^= signs
    keys -= signs
    return keys


def _counted_auc(y: Array, keys: Array) -> Floats:
    """From the positives' ranks. The class rides in each key's last bit: sort is far faster than argsort."""
    n_positive, places = int(y.sum()), np.arange(len(y))
    keys |= y
    keys.sort(axis=1)
    ties_won = ties_lost = np.einsum("ij,j->i", keys & 1, places)
    if ((keys[:, 1:] ^ keys[:, :-1]) == 1).any():
        keys ^= 1
        keys.sort(axis=1)
        ties_lost = places.sum() - np.einsum("ij,j->i", keys & 1, places)
    twice_area = ties_won + ties_lost - n_positive * (n_positive - 1)
    with np.errstate(invalid="ignore"):
        areas: Floats = twice_area / (2 * n_positive * (len(y) - n_positive))
    return areas


def roc_auc(truth: Truth, scores: Array) -> Floats:
    if truth.is_unweighted and (keys := _even_keys(scores)) is not None:
        return _counted_auc(truth.y, keys)
    positive, negative = _curve(truth, scores)
    twice_area = np.einsum("ij,ij->i", negative[:, 1:] - negative[:, :-1], positive[:, 1:] + positive[:, :-1])
    twice_area += negative[:, 0] * positive[:, 0]
    with np.errstate(invalid="ignore"):
        areas: Floats = twice_area / (2 * positive[:, -1] * negative[:, -1])
    return areas


def one_minus_roc_auc(truth: Truth, probabilities: Array) -> Floats:
    """With more than two classes, of the mean over those present, each against the rest."""
    labels = [1] if truth.n_classes == 2 else np.flatnonzero(truth.class_shares).tolist()
    areas = [
        roc_auc(
            Truth((truth.y == label).astype(np.intp), truth.weights, 2),
            np.ascontiguousarray(probabilities[:, :, label]),
        )
        for label in labels
    ]
    losses: Floats = 1 - np.column_stack(areas).mean(axis=1)
    return losses


def average_precision(truth: Truth, scores: Array) -> Floats:
    positive, negative = _curve(truth, scores)
    precision = positive / np.maximum(positive + negative, np.finfo(float).tiny)
    with np.errstate(invalid="ignore"):
        means: Floats = (np.diff(positive, axis=1, prepend=0) * precision).sum(axis=1) / positive[:, -1]
    return means


def log_loss(truth: Truth, probabilities: Array) -> Floats:
    floor = np.finfo(probabilities.dtype).eps
    if truth.n_classes == 2:
        # The scorer reads only the second class's, which differs once probabilities saturate.
        of_truth = np.where(truth.y, probabilities[:, :, 1], 1 - probabilities[:, :, 1])
    else:
        of_truth = probabilities[:, np.arange(len(truth.y)), truth.y]
    return -truth.mean(np.log(np.ascontiguousarray(of_truth.clip(floor, 1 - floor))))


def brier_score(truth: Truth, probabilities: Array) -> Floats:
    if truth.n_classes == 2:
        return mean_squared_error(truth, probabilities[:, :, 1].astype(np.float64, copy=False))
    errors = probabilities - truth.one_hot
    return truth.mean(np.einsum("ijk,ijk->ij", errors, errors))


def weighted_brier_score(class_weights: Floats, truth: Truth, probabilities: Array) -> Floats:
    """Each row's squared error counts as many times as its class's weight."""
    weighted = Truth(truth.y, truth.weights * class_weights[truth.y], truth.n_classes)
    scores: Floats = brier_score(weighted, probabilities) * (weighted.weights.sum() / truth.weights.sum())
    return scores
