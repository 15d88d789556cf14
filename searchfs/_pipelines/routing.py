"""What an estimator or a scorer has asked for under scikit-learn's metadata routing."""

from typing import Any

from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object


def _routing(consumer: Any) -> Any:
    # While routing is off, RidgeCV answers with endless recursion.
    with config_context(enable_metadata_routing=True):
        return get_routing_for_object(consumer)


def is_router(estimator: Any) -> bool:
    return isinstance(_routing(estimator), MetadataRouter)


def requests(consumer: Any, method: str) -> dict[str, Any]:
    """For each parameter of the method: True, False, the name under which it is wanted, or None if unsaid.

    Empty for a meta-estimator, which asks on behalf of its parts.
    """
    routing = _routing(consumer)
    return {} if isinstance(routing, MetadataRouter) else dict(getattr(routing, method).requests)


def consumes(consumer: Any, key: str, method: str = "fit") -> bool:
    return bool(_routing(consumer).consumes(method, [key]))


def is_undecided(consumer: Any, key: str, method: str = "fit") -> bool:
    """Whether routing would raise for want of the consumer's own request for ``key``."""
    router = MetadataRouter("search").add(
        consumer=_routing(consumer), method_mapping=MethodMapping().add(caller=method, callee=method)
    )
    try:
        router.route_params(caller=method, params={key: 1})
    except UnsetMetadataPassedError:
        return True
    return False


def scorer_sources(scorer: Any) -> dict[str, str]:
    """For each of a scorer's further arguments, the name under which the user gives it."""
    asked = requests(scorer, "score")
    if asked.get("sample_weight") is None:
        asked["sample_weight"] = True
    return {name: name if source is True else source for name, source in asked.items() if source}
