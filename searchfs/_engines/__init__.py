"""Engines compute what a model would, for many subsets at once. To add one, write it and list it here."""

import inspect
from pkgutil import resolve_name
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from searchfs._engines.base import Engine, Fold
from searchfs._evaluation.prepared import PreparedFold, Unsupported
from searchfs._evaluation.problem import Problem

# By the name of scikit-learn's class, so that nothing is imported until it is needed.
ENGINES = {
    "LinearRegression": "linear.engine:LeastSquares",
    "Ridge": "linear.engine:LeastSquares",
    "LogisticRegression": "classifiers.logistic:Logistic",
    "KNeighborsClassifier": "neighbours.engine:Neighbours",
    "KNeighborsRegressor": "neighbours.engine:Neighbours",
    "GaussianNB": "classifiers.bayes:NaiveBayes",
    "LinearDiscriminantAnalysis": "classifiers.discriminant:Discriminant",
    "DecisionTreeClassifier": "trees.engine:Trees",
    "DecisionTreeRegressor": "trees.engine:Trees",
    "RandomForestClassifier": "trees.engine:Trees",
    "RandomForestRegressor": "trees.engine:Trees",
    "ExtraTreesClassifier": "trees.engine:Trees",
    "ExtraTreesRegressor": "trees.engine:Trees",
}


def engine_for(model: Any) -> type[Engine]:
    """The engine for exactly this class with these options, or else ``Unsupported``."""
    kind = type(model)
    if not kind.__module__.startswith("sklearn.") or kind.__name__ not in ENGINES:
        raise Unsupported(f"there is no engine for {kind.__name__}")
    engine: type[Engine] = resolve_name(f"{__name__}.{ENGINES[kind.__name__]}")
    for name, parameter in inspect.signature(kind).parameters.items():
        value = getattr(model, name)
        is_default = type(value) is type(parameter.default) and value == parameter.default
        if not (is_default or (name in engine.options and engine.options[name](value))):
            raise Unsupported(f"the {engine.name} engine does not take {name}={value!r}")
    return engine


def build_engines(
    engine: type[Engine], model: Any, problem: Problem, prepared: list[PreparedFold]
) -> list[Engine]:
    """One for each fold."""
    if np.ndim(problem.y) != 1:
        raise Unsupported("y has several outputs")
    if problem.classes is None and np.asarray(problem.y).dtype.kind not in "biuf":
        raise Unsupported("y is not numeric")
    if any(fold.may_be_sparse for fold in prepared) and not get_tags(model).input_tags.sparse:
        raise Unsupported("the pipeline may give a sparse matrix to a model that takes none")
    folds = [Fold(problem, index, fold) for index, fold in enumerate(prepared)]
    for fold in folds:
        if fold.n_classes and not np.bincount(fold.y_train, fold.weights, fold.n_classes).all():
            raise Unsupported("a fold's training rows lack a class")
    return [engine(model, fold) for fold in folds]
