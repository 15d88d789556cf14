"""From ``scoring=`` or ``loss=`` to one measure in which lower is better."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics as sk
from sklearn.base import is_classifier, is_regressor

from searchfs._metrics import batched as metrics
from searchfs._utils.arrays import Array, Floats
from searchfs._utils.checks import check_choice

PREDICT, PROBABILITY, DECISION = "predict", "predict_proba", "decision_function"
Form = Callable[[metrics.Truth, Array], Floats]


@dataclass(frozen=True)
class Loss:
    """A loss function ``func(y_true, y_pred)``, and the method whose output it takes as ``y_pred``.

    With two classes, ``"predict_proba"`` gives the probability of the second, as scikit-learn's
    scorers do. To be used with weights, ``func`` takes ``sample_weight``.
    """

    func: Callable[..., float]
    response: str = PREDICT

    def __post_init__(self) -> None:
        check_choice("response", self.response, (PREDICT, PROBABILITY, DECISION))
        if not callable(self.func):
            raise TypeError(f"loss takes a function of (y_true, y_pred), or a Loss; got {self.func!r}.")

    def __call__(self, estimator: Any, X: Any, y: Any, **weights: Any) -> float:
        output = getattr(estimator, self.response)(X)
        if self.response == PROBABILITY and isinstance(output, np.ndarray) and output.shape[1:] == (2,):
            output = output[:, 1]
        return self.func(y, output, **weights)


@dataclass(frozen=True)
class Metric:
    """What a search measures.

    ``scorer(estimator, X, y)`` times ``scorer_sign`` is the loss, and the loss times ``sign`` is the
    metric as people know it. A ``form`` gives that too, from the first of ``responses`` that the model
    has. With no ``responses``, the scorer needs the model itself.
    """

    name: str
    sign: int
    scorer: Callable[..., float] | None
    scorer_sign: int = 1
    responses: tuple[str, ...] = ()
    form: Form | None = None

    @property
    def perfect_loss(self) -> float:
        """The loss of a flawless model; NaN if it is not known."""
        return -1.0 if self.sign < 0 and "greater_is_better=False" not in self.name else 0.0

    @property
    def is_stepwise(self) -> bool:
        """Whether it may jump where predictions tie, and so often tie between subsets."""
        return self.form not in (metrics.brier_score, metrics.log_loss, *_REGRESSION_FORMS.values())


_FORMS: dict[str, Form] = {
    "accuracy": metrics.accuracy,
    "balanced_accuracy": metrics.balanced_accuracy,
    "f1": metrics.f1,
    "f1_macro": metrics.f1_macro,
    "f1_weighted": metrics.f1_weighted,
    "roc_auc": metrics.roc_auc,
    "average_precision": metrics.average_precision,
    "log_loss": metrics.log_loss,
    "brier_score": metrics.brier_score,
    "brier_score_loss": metrics.brier_score,
    "zero_one_loss": metrics.error_rate,
}
_REGRESSION_FORMS: dict[str, Form] = {
    "mean_squared_error": metrics.mean_squared_error,
    "root_mean_squared_error": metrics.root_mean_squared_error,
    "mean_absolute_error": metrics.mean_absolute_error,
    "r2": metrics.r2,
}
_RESPONSES = {
    "log_loss": PROBABILITY,
    "brier_score_loss": PROBABILITY,
    "hinge_loss": DECISION,
    "label_ranking_loss": PROBABILITY,
    "coverage_error": PROBABILITY,
}
_SCORER = type(sk.get_scorer("r2"))
_HIGHER_IS_BETTER = ("_score", "matthews_corrcoef")
_LOWER_IS_BETTER = ("_loss", "_error", "_deviance", "davies_bouldin_score")


def classes_of(estimator: Any, y: Any) -> Array | None:
    """The sorted labels of a classifier's single target."""
    return np.unique(np.asarray(y)) if is_classifier(estimator) and np.ndim(y) == 1 else None


def choose_metric(estimator: Any, y: Any, scoring: Any, loss: Any) -> Metric:
    if scoring is not None and loss is not None:
        raise ValueError(f"Pass scoring or loss, not both; got scoring={scoring!r} and loss={loss!r}.")
    classes = classes_of(estimator, y)
    forms = _REGRESSION_FORMS if is_regressor(estimator) and np.ndim(y) == 1 else {}
    if classes is not None:
        forms = _class_forms(classes)
    if scoring is not None:
        return _from_scoring(estimator, scoring, forms)
    if loss is not None:
        return _from_loss(loss, forms)
    if is_regressor(estimator):
        return _from_loss(sk.mean_squared_error, forms)
    if classes is None:
        return Metric("score", -1, sk.check_scoring(estimator), -1)
    if hasattr(estimator, PROBABILITY):
        return Metric("brier_score", 1, None, responses=(PROBABILITY,), form=metrics.brier_score)
    return Metric("balanced_error_rate", 1, None, responses=(PREDICT,), form=metrics.balanced_error_rate)


def _class_forms(classes: Array) -> dict[str, Form]:
    """The forms that mean what scikit-learn's metric of that name means for these labels."""
    unfit = set() if len(classes) == 2 else {"roc_auc"}
    if len(classes) != 2 or classes[1] != 1:
        unfit |= {"f1", "average_precision"}
    return {name: form for name, form in _FORMS.items() if name not in unfit}


def _from_scoring(estimator: Any, scoring: Any, forms: dict[str, Form]) -> Metric:
    if not (isinstance(scoring, str) or callable(scoring)):
        raise TypeError(f"scoring takes one scorer, or its name; got {scoring!r}.")
    scorer = sk.check_scoring(estimator, scoring)
    if isinstance(scoring, str):
        name = scoring.removeprefix("neg_")
        sign = -1 if name == scoring else 1
        return Metric(name, sign, scorer, -1, _responses_asked_by(scorer), forms.get(name))
    if isinstance(scorer, _SCORER):
        return Metric(repr(scorer), -1, scorer, -1, _responses_asked_by(scorer))
    return Metric(getattr(scoring, "__name__", "score"), -1, scorer, -1)


def _responses_asked_by(scorer: Any) -> tuple[str, ...]:
    """A scikit-learn scorer shows its methods in public only in its repr."""
    shown = repr(scorer).partition("response_method=")[2]
    places = {name: shown.find(repr(name)) for name in (PREDICT, PROBABILITY, DECISION)}
    return tuple(sorted((name for name in places if places[name] >= 0), key=places.__getitem__))


def _from_loss(loss: Any, forms: dict[str, Form]) -> Metric:
    if isinstance(loss, str | _SCORER):
        raise TypeError(f"loss takes a function of (y_true, y_pred); got {loss!r}. Pass that as scoring=.")
    given = loss if isinstance(loss, Loss) else Loss(loss)
    function = given.func.func if isinstance(given.func, partial) else given.func
    name = getattr(function, "__name__", "loss")
    form = None
    if getattr(sk, name, None) is function:
        if name.endswith(_HIGHER_IS_BETTER) and not name.endswith(_LOWER_IS_BETTER):
            raise ValueError(
                f"loss takes a function for which lower is better; got {name}, for which higher is. "
                f"Pass its scorer's name, or make_scorer({name}), as scoring=."
            )
        needed = _RESPONSES.get(name, PREDICT)
        given = given if isinstance(loss, Loss) else Loss(loss, needed)
        if given.func is function and given.response == needed:
            form = forms.get(name)
    name = "loss" if name == "<lambda>" else name
    return Metric(name, 1, given, 1, (given.response,), form)


def check_takes_weights(metric: Metric) -> None:
    """Refuse a function that would leave the score unweighted."""
    function = metric.scorer.func if isinstance(metric.scorer, Loss) else metric.scorer
    if function is not None and not takes_weights(function):
        raise TypeError(f"With sample_weight, {metric.name} must take a sample_weight argument; it does not.")


def takes_weights(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(one.name == "sample_weight" or one.kind is one.VAR_KEYWORD for one in parameters)
