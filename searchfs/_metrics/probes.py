"""What a metric does on made-up predictions. A scorer object or a function tells us in no other way."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from searchfs._metrics.responses import DECISION, PREDICT, PROBABILITY, FixedModel
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs._utils.warning_state import ignore_warnings

# The probability that a made-up classifier leaves to the classes that it does not predict.
USUAL_DOUBT, LEAST_DOUBT = 0.2, 1e-13


@contextmanager
def may_be_undefined() -> Iterator[None]:
    """A metric need not be defined for predictions that no real model made."""
    with suppress(Exception), ignore_warnings():
        yield


def _agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)


@dataclass
class Probe:
    """``loss_of(model, rows)`` is a model's loss on some rows of ``y``, which may repeat.

    Predictions are class numbers if there are ``classes``, and else values.
    """

    loss_of: Callable[[Any, Ints], float]
    y: Any
    classes: Array | None

    @cached_property
    def _truth(self) -> Array:
        values = np.asarray(self.y)
        return values if self.classes is None else np.searchsorted(self.classes, values)

    @cached_property
    def _examples(self) -> Ints:
        """A row of each class, or of up to twelve different values, the lowest first."""
        rows = np.unique(self._truth, return_index=True, axis=0 if self._truth.ndim > 1 else None)[1]
        return (
            rows
            if self.classes is not None
            else rows[np.unique(np.linspace(0, len(rows) - 1, 12, dtype=int))]
        )

    def _of_outputs(self, rows: Ints, outputs: dict[str, Array]) -> float:
        with may_be_undefined():
            return float(self.loss_of(FixedModel(outputs, self.classes), rows))
        return math.nan

    def _of_probabilities(self, rows: Ints, probabilities: Floats) -> float:
        assert self.classes is not None
        scores = np.log(probabilities)
        scores = scores[:, 1] - scores[:, 0] if len(self.classes) == 2 else scores
        labels = self.classes[probabilities.argmax(axis=1)]
        return self._of_outputs(rows, {PREDICT: labels, PROBABILITY: probabilities, DECISION: scores})

    def _loss(self, rows: Ints, predicted: Array, doubt: float = USUAL_DOUBT) -> float:
        if self.classes is None:
            return self._of_outputs(rows, dict.fromkeys((PREDICT, PROBABILITY, DECISION), predicted))
        is_predicted = predicted[:, np.newaxis] == np.arange(len(self.classes))
        return self._of_probabilities(
            rows, np.where(is_predicted, 1 - doubt, doubt / (len(self.classes) - 1))
        )

    def flawless(self, rows: Ints) -> float:
        loss = self._loss(rows, self._truth[rows], LEAST_DOUBT)
        if math.isnan(loss) and self.classes is None:
            # A deviance refuses a prediction of 0.
            return self._loss(rows, self._truth[rows] + 1e-100)
        return loss

    def _with_mistakes(self, rows: Ints, places: list[int]) -> Array:
        """The truth, but at these places that of another example."""
        predicted, (low, high) = self._truth[rows], self._truth[self._examples[[0, -1]]]
        for place in places:
            predicted[place] = high if np.array_equal(predicted[place], low) else low
        return predicted

    def perfect_loss(self) -> float:
        """A flawless model's loss; NaN if that depends on the rows, or a flawed model does better."""
        with may_be_undefined():
            rows = np.tile(self._examples, 3)
            perfect, flawed = self.flawless(rows), self._loss(rows, self._with_mistakes(rows, [0]))
            if _agree(perfect, self.flawless(np.append(rows, rows[-1:].repeat(4)))) and not flawed < perfect:
                return round(perfect, 9) + 0.0
        return math.nan

    def is_continuous(self) -> bool:
        """Whether the loss moves, and only a little, as tied or round predictions move towards the truth."""
        with may_be_undefined():
            rng = np.random.default_rng(0)
            rows = np.resize(self._examples, max(120, 2 * len(self._examples)))
            if self.classes is None:
                truth = self._truth[rows]
                tied = self._truth[rng.choice(self._examples, len(rows))].astype(float)
                tied[tied == 0] = 1e-3
            else:
                truth = np.eye(len(self.classes))[self._truth[rows]]
                first = rng.permutation(len(rows)) % 19 / 20 + 0.05
                tied = np.c_[
                    first, np.outer(1 - first, np.ones(len(self.classes) - 1) / (len(self.classes) - 1))
                ]
            loss = self._loss if self.classes is None else self._of_probabilities
            farther, nearer = (loss(rows, tied + step * (truth - tied)) for step in (-1e-9, 1e-9))
            return 0 < abs(farther - nearer) < 1e-6 * max(abs(nearer), 1e-3)
        return False

    def _adds_up(self) -> bool:
        """Whether the loss is a mean or a sum over the rows; also True if it cannot be tried."""
        n_first = 7 if self.classes is not None else 1
        rows = np.append(self._examples[:1].repeat(n_first), np.tile(self._examples[1:], 3))
        predicted = self._with_mistakes(rows, [0, n_first // 2, -1])
        if self.classes is None:
            predicted = predicted + 1e-100
        whole = self._loss(rows, predicted)
        first, rest = (self._loss(rows[part], predicted[part]) for part in np.s_[:n_first, n_first:])
        if math.isnan(whole) or _agree(
            whole, np.average([first, rest], weights=[n_first, len(rows) - n_first])
        ):
            return True
        return _agree(whole, first + rest) and _agree(
            2 * whole, self._loss(*(np.r_[a, a] for a in (rows, predicted)))
        )

    def needs_variation(self, n_rows: int) -> bool:
        """Whether it loses its meaning on ``n_rows`` rows that all have the same target."""
        if self._adds_up():
            return False
        if self.classes is None:
            rows = self._examples[-1:].repeat(min(n_rows, 2))
            errors = np.multiply.outer(np.arange(1, len(rows) + 1), self._truth.std(axis=0))
            small, large = (self._loss(rows, self._truth[rows] + size * errors) for size in (0.01, 0.3))
            return not small < large
        mixed = np.append(self._examples[:1].repeat(7), np.tile(self._examples[1:], 3))
        alike = self._examples[:1].repeat(len(mixed))
        return not _agree(*(self._loss(rows, self._with_mistakes(rows, [0, 1])) for rows in (mixed, alike)))

    def needs_every_class(self) -> bool:
        """Whether it fails without one of three or more classes, or counts each class alike."""
        if self._adds_up():
            return False
        rows = self._examples[:-1].repeat(2)
        if math.isnan(self.flawless(rows)):
            return True
        rows = self._examples[:3].repeat([100, 100, 1])
        predictions = (
            self._truth[rows],
            *(np.where(np.arange(201) == place, 0, self._truth[rows]) for place in (100, 200)),
        )
        right, common_missed, rare_missed = (self._loss(rows, predicted) for predicted in predictions)
        return not abs(rare_missed - right) <= 10 * abs(common_missed - right)
