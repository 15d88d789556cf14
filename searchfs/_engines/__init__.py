"""Engines compute what a model would, for many subsets at once. To add one, write it and list it here."""

import sys
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import numpy as np

from searchfs._engines.base import Engine, Fold
from searchfs._engines.leave_one_out import scales_without_each_row
from searchfs._evaluation.per_fold import PerFold, Unsupported
from searchfs._evaluation.prepared import PreparedFold
from searchfs._evaluation.problem import Problem
from searchfs._pipelines.columnwise import split_pipeline
from searchfs._utils.arrays import Floats

# Each engine with its models' qualified names, so that neither is imported until the user brings the model.
ENGINES = {
    "linear.engine:LeastSquares": ["sklearn.linear_model.LinearRegression", "sklearn.linear_model.Ridge"],
    "linear.ridge_classifier:RidgeClassifier": ["sklearn.linear_model.RidgeClassifier"],
    "linear.pls:PartialLeastSquares": ["sklearn.cross_decomposition.PLSRegression"],
    "linear.lasso:ElasticNet": ["sklearn.linear_model.Lasso", "sklearn.linear_model.ElasticNet"],
    "classifiers.logistic:Logistic": ["sklearn.linear_model.LogisticRegression"],
    "classifiers.logistic_l1:ProximalLogistic": ["sklearn.linear_model.LogisticRegression"],
    "classifiers.bayes:NaiveBayes": ["sklearn.naive_bayes.GaussianNB"],
    "classifiers.discriminant:Discriminant": ["sklearn.discriminant_analysis.LinearDiscriminantAnalysis"],
    "svm.engine:KernelSVM": ["sklearn.svm.SVC", "sklearn.svm.SVR"],
    "svm.engine:LinearSVM": ["sklearn.svm.LinearSVC"],
    "svm.calibrated:CalibratedSVM": ["sklearn.calibration.CalibratedClassifierCV"],
    "neighbours.engine:Neighbours": [
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.neighbors.KNeighborsRegressor",
    ],
    "trees.engine:Trees": [
        f"sklearn.{family}{task}"
        for family in ("tree.DecisionTree", "ensemble.RandomForest", "ensemble.ExtraTrees")
        for task in ("Classifier", "Regressor")
    ],
    **{
        f"boosting.{path}": [f"{family}Classifier", f"{family}Regressor"]
        for path, family in {
            "lightgbm:LightGBM": "lightgbm.LGBM",
            "xgboost:XGBoost": "xgboost.XGB",
            "scikit_learn:HistGradientBoosting": "sklearn.ensemble.HistGradientBoosting",
            "scikit_learn:GradientBoosting": "sklearn.ensemble.GradientBoosting",
        }.items()
    },
}
# By an engine's name, the one that serves all the folds of leave-one-out at once.
LEAVE_ONE_OUT = {
    "linear": "linear.leave_one_out:LeastSquaresLeaveOneOut",
    "knn": "neighbours.engine:Neighbours",
    "naive_bayes": "classifiers.leave_one_out:NaiveBayesLeaveOneOut",
    "lda": "classifiers.leave_one_out:DiscriminantLeaveOneOut",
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
    engine: type[Engine], model: Any, problem: Problem, prepared: PerFold[PreparedFold]
) -> PerFold[Engine]:
    def build(index: int) -> Engine:
        if (fold := prepared[index]) is None:
            raise Unsupported("the pipeline fails on a fold")
        return _build(engine, model, problem, index, fold)

    return PerFold(build, len(problem.folds))


def leave_one_out_engine(engine: type[Engine], model: Any, problem: Problem) -> Engine | None:
    """One for all folds, if they leave one row out and the model has at most a scaler in front."""
    if engine.name not in LEAVE_ONE_OUT or not problem.leaves_one_out:
        return None
    rows, steps = np.arange(problem.table.n_rows), split_pipeline(problem.estimator)[0]
    try:
        for_all: type[Engine] = resolve_name(f"{__name__}.{LEAVE_ONE_OUT[engine.name]}")
        rescaling = scales_without_each_row(steps, problem.table) if steps else None
        return _build(for_all, model, problem, None, PreparedFold(problem, steps, (rows, rows)), rescaling)
    except Unsupported:
        return None


def _build(
    engine: type[Engine],
    model: Any,
    problem: Problem,
    index: int | None,
    prepared: PreparedFold,
    rescaling: Floats | None = None,
) -> Engine:
    limits = engine.limits(model, len(prepared.train), prepared.may_be_sparse)
    fold = Fold(problem, index, prepared.narrowed(limits.levels), engine.takes, limits, rescaling)
    fold.check(model)
    return engine(model, fold)
