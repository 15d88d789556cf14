"""How sample weights find their way to the model, with metadata routing on or off."""

from typing import Any

from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline

from searchfs._metrics.losses import takes_weights
from searchfs._pipelines.parts import final_model, is_sampler, parts_of
from searchfs._pipelines.routing import consumes, is_router, is_undecided, requests

WEIGHTS = "sample_weight"


def why_unweighted(estimator: Any) -> str | None:
    """Why no weights can reach the model's fit, if that is so."""
    model = final_model(estimator)[1]
    if not takes_weights(model.fit):
        return f"{type(model).__name__}.fit takes no sample_weight"
    pipelines = [part for part in parts_of(estimator) if isinstance(part, Pipeline)]
    for sampler in (step for one in pipelines for _, step in one.steps if is_sampler(step)):
        return f"{type(sampler).__name__} changes the rows, and carries no sample_weight along"
    return None


def weight_key(estimator: Any, routing: bool) -> str | None:
    """The fit parameter that takes weights to the model; None if nothing has a use for them."""
    prefix, model = final_model(estimator)
    if routing and model is not estimator and why_unweighted(model) and consumes(estimator, WEIGHTS):
        return WEIGHTS
    if why_unweighted(estimator):
        return None
    if not routing:
        return prefix + WEIGHTS
    declines = any(requests(part, "fit").get(WEIGHTS) not in (True, None) for part in parts_of(model))
    return None if declines and not consumes(estimator, WEIGHTS) else WEIGHTS


def routes_weights(estimator: Any, is_on: bool, has_params: bool) -> bool:
    """Whether a weighted fit is to run under metadata routing, which the user has on or off."""
    model = final_model(estimator)[1]
    if not hasattr(model, "get_metadata_routing"):
        # CatBoost has no way to ask for them.
        return False
    holds_a_pipeline = any(isinstance(part, Pipeline) for part in parts_of(model))
    needs_routing = holds_a_pipeline or type(model).__module__ == "sklearn.multiclass"
    return is_on or (needs_routing and not has_params)


def request_weights(estimator: Any) -> None:
    """Unless the user has said, have models and scorers ask for routed weights, and transformers not."""
    for part in reversed(list(parts_of(estimator))):
        if isinstance(scoring := getattr(part, "scoring", None), str):
            if is_router(part):
                part.scoring = get_scorer(scoring).set_score_request(sample_weight=True)
        elif hasattr(scoring, "set_score_request") and is_undecided(scoring, WEIGHTS, "score"):
            scoring.set_score_request(sample_weight=True)  # type: ignore[union-attr]
        if hasattr(part, "set_score_request") and is_undecided(part, WEIGHTS, "score"):
            part.set_score_request(sample_weight=True)
        if hasattr(part, "set_fit_request") and is_undecided(part, WEIGHTS):
            part.set_fit_request(sample_weight=hasattr(part, "predict"))


def gets_routed_weights(part: Any) -> bool:
    return consumes(part, WEIGHTS)
