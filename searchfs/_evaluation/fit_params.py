"""What goes to the estimator's ``fit`` beside ``X`` and ``y``."""

import copy
from typing import Any

import numpy as np
from sklearn import config_context

from searchfs._evaluation.given_params import AtOriginalPositions, Params, takes_positions
from searchfs._evaluation.problem import Problem
from searchfs._evaluation.weights import WEIGHTS, request_weights, weight_key
from searchfs._pipelines.inner_splits import giving_groups, has_group_splitter
from searchfs._pipelines.routing import consumes, is_undecided, requests
from searchfs._utils.arrays import Ints


def weights_requested(problem: Problem, estimator: Any = None) -> Any:
    """A copy of the estimator, whose models ask for routed weights unless told otherwise."""
    estimator = copy.deepcopy(problem.estimator if estimator is None else estimator)
    if problem.weights is not None and problem.sklearn_config["enable_metadata_routing"]:
        with config_context(**problem.sklearn_config):
            request_weights(estimator)
    return estimator


def given_params(problem: Problem, rows: Ints) -> dict[str, Any]:
    """What the user's ``params`` say for these rows."""
    return problem.given_params.at(rows)


def params_at_rows(problem: Problem, rows: Ints) -> Params:
    """The user's ``params`` for someone who has only these rows."""
    params = problem.params
    if callable(params):
        return AtOriginalPositions(params, rows) if takes_positions(params) else params
    return problem.given_params.at(rows) if params else params


class FitCall:
    """Hands params, weights and groups to the ``fit`` of one estimator, or of its narrowed copies."""

    def __init__(self, problem: Problem, estimator: Any) -> None:
        self._problem, self._estimator = problem, estimator
        self._routing = routing = problem.sklearn_config["enable_metadata_routing"]
        self._requests = requests(estimator, "fit") if routing else {}
        self._weight_key = None if problem.weights is None else weight_key(estimator, routing)
        self._has_splitter = problem.groups is not None and has_group_splitter(estimator)
        self._wants_groups = problem.groups is not None and routing and consumes(estimator, "groups")
        self._wanted: dict[str, bool] = {}

    def __call__(self, model: Any, X: Any, params: dict[str, Any], train: Ints) -> Any:
        """``model``, fitted on the ``train`` rows, for which ``X`` and ``params`` are."""
        y, groups = self._problem.y_at(train), self._problem.groups
        has_own_groups = any(key.rpartition("__")[2] == "groups" for key in params)
        if groups is None or has_own_groups or not (self._has_splitter or self._wants_groups):
            model.fit(X, y, **self._arguments(params, train))
            return model
        with giving_groups(model, X, y, groups[train], self._routing) as addressed:
            if self._routing and consumes(model, "groups"):
                params = params | {"groups": groups[train]}
            model.fit(X, y, **self._arguments(params, train) | addressed)
        return model

    def _arguments(self, params: dict[str, Any], train: Ints) -> dict[str, Any]:
        """With the weights, without what only the scorer asks for, and under the names that ``fit`` knows."""
        arguments = {key: value for key, value in params.items() if self._is_wanted(key)}
        if self._weight_key is not None:
            weights = self._problem.weights_at(train)
            given = arguments.get(self._weight_key)
            arguments[self._weight_key] = weights if given is None else weights * np.asarray(given)
        # A meta-estimator resolves its parts' aliases, but nothing does so for a model on its own.
        aliases = {source: name for name, source in self._requests.items() if isinstance(source, str)}
        return {aliases.get(key, key): value for key, value in arguments.items()}

    def _is_wanted(self, key: str) -> bool:
        if key not in self._wanted:
            may_be_the_scorers = key in self._problem.scorer_sources.values()
            self._wanted[key] = (
                not may_be_the_scorers
                or (key == WEIGHTS and not self._routing)
                or (key == WEIGHTS and weight_key(self._estimator, routing=True) is not None)
                or consumes(self._estimator, key)
                or is_undecided(self._estimator, key)
            )
        return self._wanted[key]
