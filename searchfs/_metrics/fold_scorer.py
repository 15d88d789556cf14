"""A metric bound to the scored rows of one fold."""

import math
from typing import Any

import numpy as np
from sklearn import config_context

from searchfs._metrics.batched import Truth, average_precision, roc_auc
from searchfs._metrics.losses import Metric
from searchfs._metrics.responses import PREDICT, PROBABILITY, FixedModel
from searchfs._utils.arrays import Array, Floats


def encode(y: Any, classes: Array | None) -> Array:
    """Class numbers for a classifier's labels, and else floats."""
    values = np.asarray(y)
    return values.astype(np.float64, copy=False) if classes is None else np.searchsorted(classes, values)


class FoldScorer:
    """Gives the loss of a fitted model, or of each row of an engine's predictions.

    ``metadata`` is what else the metric's scorer has asked for, for these rows.
    """

    def __init__(
        self, metric: Metric, y: Any, weights: Floats | None, classes: Array | None,
        metadata: dict[str, Any] | None = None,
    ) -> None:  # fmt: skip
        self.metric, self._y, self._classes = metric, y, classes
        self._metadata = ({} if weights is None else {"sample_weight": weights}) | (metadata or {})
        # A scorer takes nothing but weights while routing is off.
        self._routing = bool(self._metadata.keys() - {"sample_weight"})
        if metric.form:
            weights = np.ones(len(y)) if weights is None else weights
            self.truth = Truth(encode(y, classes), weights, 0 if classes is None else len(classes))

    def response(self, model: Any) -> str:
        """The method of ``model`` whose output the metric takes."""
        for name in self.metric.responses:
            if hasattr(model, name):
                return name
        raise ValueError(
            f"{self.metric.name} needs {' or '.join(self.metric.responses)}, which {type(model).__name__} "
            "does not have. Choose another scoring or loss."
        )

    def of_model(self, model: Any, X: Any) -> float:
        if self.metric.form is None:
            return self._by_scorer(model, X)
        response = self.response(model)
        output = np.asarray(getattr(model, response)(X))
        if response == PREDICT:
            output = encode(output.reshape(self.truth.y.shape), self._classes)
        elif response == PROBABILITY and output.shape[1] != self.truth.n_classes:
            # A class that the training rows lack has no probability.
            known, output = output, np.zeros((len(output), self.truth.n_classes))
            output[:, encode(model.classes_, self._classes)] = known
        return float(self.of_outputs(output[np.newaxis], response)[0])

    def of_outputs(self, outputs: Array, response: str) -> Floats:
        """``outputs`` has, for each model, what ``response`` returns, with class numbers for labels.

        A model whose output has a NaN gets NaN.
        """
        absent = np.isnan(outputs.sum(axis=tuple(range(1, outputs.ndim))))
        form = self.metric.form
        if form is None:
            losses = np.full(len(outputs), np.nan)
            for model in np.flatnonzero(~absent):
                losses[model] = self._of_output(outputs[model], response)
            return losses
        if form in (roc_auc, average_precision) and response == PROBABILITY:
            outputs = np.ascontiguousarray(outputs[:, :, 1])
        return np.where(absent, np.nan, self.metric.sign * form(self.truth, outputs))

    def _of_output(self, output: Array, response: str) -> float:
        if response == PREDICT and self._classes is not None:
            output = self._classes[output.astype(np.intp)]
        try:
            loss = self._by_scorer(FixedModel({response: output}, self._classes), None)
        except Exception:
            # Refitting will meet the same error, and keep it as the cause.
            return math.nan
        return loss if math.isfinite(loss) else math.nan

    def _by_scorer(self, model: Any, X: Any) -> float:
        assert self.metric.scorer is not None
        with config_context(enable_metadata_routing=self._routing):
            return self.metric.scorer_sign * float(self.metric.scorer(model, X, self._y, **self._metadata))
