"""From ``scoring=`` or ``loss=`` to one measure in which lower is better."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import metrics as sk
from sklearn.base import is_classifier, is_regressor

from searchfs._metrics import batched as metrics
from searchfs._metrics.class_shares import changes_shares, fitted_shares
from searchfs._metrics.estimators import has_probabilities, ignores_target
from searchfs._metrics.probes import Probe
from searchfs._metrics.responses import DECISION, PREDICT, PROBABILITY, RESPONSES, responses_asked_by
from searchfs._tables.table import take_rows
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs._utils.checks import check_choice

__all__ = [
    "DECISION", "PREDICT", "PROBABILITY", "Loss", "Metric", "check_takes_weights", "choose_metric",
    "classes_of", "takes_weights",
]  # fmt: skip

Form = Callable[[metrics.Truth, Array], Floats]


@dataclass(frozen=True)
class Loss:
    """A loss function, and the method whose output it takes.

    Parameters
    ----------
    func : callable
        ``func(y_true, y_pred)``, for which lower is better. To be used with weights, it takes
        ``sample_weight``.
    response : {"predict", "predict_proba", "decision_function"}, default="predict"
        The method that gives ``y_pred``. With two classes, ``"predict_proba"`` gives the probability of the
        second, as scikit-learn's scorers do.

    Examples
    --------
    >>> absolute_error = Loss(lambda y, probability: abs(y - probability).mean(), "predict_proba")
    """

    func: Callable[..., float]
    response: str = PREDICT

    def __post_init__(self) -> None:
        check_choice("response", self.response, RESPONSES)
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
    # The loss of a flawless model; NaN if it is not known, or depends on the rows.
    perfect_loss: float = math.nan
    # Whether it may jump where predictions tie, and so often tie between subsets.
    is_stepwise: bool = True
    # How many times a row of each class counts, which moves the best constant prediction.
    class_weights: tuple[float, ...] | None = None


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
_CONTINUOUS_FORMS = (metrics.brier_score, metrics.log_loss, *_REGRESSION_FORMS.values())
_SCORER = type(sk.get_scorer("r2"))
_OF_CLASS_ONE = ("f1", "precision", "recall", "jaccard")
_HIGHER_IS_BETTER = ("_score", "matthews_corrcoef")
_LOWER_IS_BETTER = ("_loss", "_error", "_deviance", "davies_bouldin_score")


def classes_of(estimator: Any, y: Any) -> Array | None:
    """The sorted labels of a classifier's single target."""
    return np.unique(np.asarray(y)) if is_classifier(estimator) and np.ndim(y) == 1 else None


def choose_metric(estimator: Any, y: Any, scoring: Any, loss: Any, weights: Floats | None = None) -> Metric:
    if scoring is not None and loss is not None:
        raise ValueError(f"Pass scoring or loss, not both; got scoring={scoring!r} and loss={loss!r}.")
    classes = classes_of(estimator, y)
    forms = _REGRESSION_FORMS if is_regressor(estimator) and np.ndim(y) in (1, 2) and not issparse(y) else {}
    if classes is not None:
        forms = _class_forms(classes)
    if scoring is None and loss is None and not is_regressor(estimator):
        return (
            _own_score(estimator, y) if classes is None else _for_classifier(estimator, y, classes, weights)
        )
    if (
        str(scoring) in _OF_CLASS_ONE
        and classes is not None
        and len(classes) == 2
        and 1 not in classes.tolist()
    ):
        raise ValueError(
            f"{scoring!r} scores the class 1; got the classes {classes.tolist()}. Name the positive one, "
            f"as in make_scorer({scoring}_score, pos_label={classes.tolist()[1]!r})."
        )
    if scoring is not None:
        metric = _from_scoring(estimator, scoring, forms)
    else:
        metric = _from_loss(sk.mean_squared_error if loss is None else loss, forms)
    if metric.form:
        return replace(
            metric, perfect_loss=min(metric.sign, 0.0), is_stepwise=metric.form not in _CONTINUOUS_FORMS
        )
    # A function of the model may count its calls or read anything, so it is given no made-up ones here.
    return _probed(metric, y, classes) if metric.responses and y is not None else metric


def _probed(metric: Metric, y: Any, classes: Array | None) -> Metric:
    def loss_of(model: Any, rows: Ints) -> float:
        assert metric.scorer is not None
        return metric.scorer_sign * metric.scorer(model, None, take_rows(y, rows))

    probe = Probe(loss_of, y, classes)
    return replace(metric, perfect_loss=probe.perfect_loss(), is_stepwise=not probe.is_continuous())


def _own_score(estimator: Any, y: Any) -> Metric:
    if y is None or ignores_target(estimator):
        raise ValueError(
            f"scoring takes a scorer when the model has no target; got None with {type(estimator).__name__}, "
            "whose own score is on another scale for each set of columns. Pass a measure that is not, as in "
            "scoring=lambda model, X, y=None: silhouette_score(X, model.predict(X))."
        )
    perfect = -1.0 if is_classifier(estimator) else math.nan
    return Metric("score", -1, sk.check_scoring(estimator), -1, perfect_loss=perfect)


def _for_classifier(estimator: Any, y: Any, classes: Array, weights: Floats | None) -> Metric:
    default = partial(Metric, sign=1, scorer=None, responses=(PROBABILITY,), perfect_loss=0.0)
    if not has_probabilities(estimator, classes):
        return default("balanced_error_rate", responses=(PREDICT,), form=metrics.balanced_error_rate)
    if not changes_shares(estimator):
        return default("brier_score", form=metrics.brier_score, is_stepwise=False)
    totals = np.bincount(np.searchsorted(classes, np.asarray(y)), weights)
    shares = totals / totals.sum()
    if (fitted := fitted_shares(estimator, classes, shares)) is None:
        return default("1 - roc_auc", form=metrics.one_minus_roc_auc)
    ratios = fitted / np.where(shares > 0, shares, 1)
    form = partial(metrics.weighted_brier_score, ratios)
    return default("weighted_brier_score", form=form, is_stepwise=False, class_weights=tuple(ratios.tolist()))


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
        return Metric(name, sign, scorer, -1, responses_asked_by(scorer), forms.get(name))
    if isinstance(scorer, _SCORER):
        return Metric(repr(scorer), -1, scorer, -1, responses_asked_by(scorer))
    return Metric(getattr(scoring, "__name__", "score"), -1, scorer, -1)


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
