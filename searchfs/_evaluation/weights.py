"""How sample weights find their way to the model, with metadata routing on or off."""

from typing import Any

from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

from searchfs._metrics.losses import takes_weights
from searchfs._pipelines.restriction import parts_of


def _core(estimator: Any) -> tuple[str, Any]:
    """The model inside the wrappers that pass fit parameters on, and the prefix that addresses it."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        prefix, model = _core(last)
        return f"{name}__{prefix}", model
    if isinstance(estimator, GridSearchCV | RandomizedSearchCV):
        return _core(estimator.estimator)
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return _core(estimator.regressor)
    return "", estimator


def weight_key(estimator: Any, routing: bool) -> str | None:
    """The fit parameter that takes weights to the model; None if the model has no use for them."""
    prefix, model = _core(estimator)
    return f"{'' if routing else prefix}sample_weight" if takes_weights(model.fit) else None


def needs_routing(estimator: Any) -> bool:
    """Whether the model passes weights on only under metadata routing."""
    model = _core(estimator)[1]
    holds_a_pipeline = any(isinstance(part, Pipeline) for part in parts_of(model))
    return holds_a_pipeline or type(model).__module__ == "sklearn.multiclass"


def request_weights(estimator: Any) -> None:
    """Where the user has not said, have models ask for routed weights, and transformers not."""
    for part in reversed(list(parts_of(estimator))):
        if _is_undecided(part):
            part.set_fit_request(sample_weight=hasattr(part, "predict"))


def gets_routed_weights(part: Any) -> bool:
    return bool(get_routing_for_object(part).consumes("fit", ["sample_weight"]))


def _is_undecided(part: Any) -> bool:
    """Whether metadata routing would raise for want of a request for the weights."""
    router = MetadataRouter("search").add(
        part=part, method_mapping=MethodMapping().add(caller="fit", callee="fit")
    )
    try:
        router.route_params(caller="fit", params={"sample_weight": 1})
    except UnsetMetadataPassedError:
        return True
    return False
