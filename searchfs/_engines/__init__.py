"""Engines compute what a model would, for many subsets at once. To add one, write it and list it here."""

import sys
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from searchfs._engines.base import Engine, Fold
from searchfs._evaluation.prepared import PreparedFold, Unsupported
from searchfs._evaluation.problem import Problem

# Each engine with its models' qualified names, so that neither is imported until the user brings the model.
ENGINES = {
    "linear.engine:LeastSquares": ["sklearn.linear_model.LinearRegression", "sklearn.linear_model.Ridge"],
    "classifiers.logistic:Logistic": ["sklearn.linear_model.LogisticRegression"],
    "classifiers.bayes:NaiveBayes": ["sklearn.naive_bayes.GaussianNB"],
    "classifiers.discriminant:Discriminant": ["sklearn.discriminant_analysis.LinearDiscriminantAnalysis"],
    "neighbours.engine:Neighbours": [
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.neighbors.KNeighborsRegressor",
    ],
    "trees.engine:Trees": [
        f"sklearn.{family}{task}"
        for family in ("tree.DecisionTree", "ensemble.RandomForest", "ensemble.ExtraTrees")
        for task in ("Classifier", "Regressor")
    ],
}


def engine_for(model: Any) -> type[Engine]:
    """The first engine that takes exactly this class with these options, or else ``Unsupported``."""
    refusals = []
    for path, models in ENGINES.items():
        if any(_is_class_of(model, name) for name in models):
            if not import_module("searchfs.jit").is_enabled():
                raise Unsupported("NUMBA_DISABLE_JIT is set")
            engine: type[Engine] = resolve_name(f"{__name__}.{path}")
            try:
                engine.check_options(model)
            except Unsupported as refusal:
                refusals.append(str(refusal))
            else:
                return engine
    raise Unsupported(", and ".join(refusals) or f"there is no engine for {type(model).__name__}")


def _is_class_of(model: Any, qualified_name: str) -> bool:
    module, _, name = qualified_name.rpartition(".")
    return type(model) is getattr(sys.modules.get(module), name, None)


def build_engines(
    engine: type[Engine], model: Any, problem: Problem, prepared: list[PreparedFold]
) -> list[Engine]:
    """One for each fold."""
    folds = [Fold(problem, index, fold, engine.takes) for index, fold in enumerate(prepared)]
    for fold in folds:
        fold.check(model)
    return [engine(model, fold) for fold in folds]
