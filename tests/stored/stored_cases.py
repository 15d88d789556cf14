"""What users keep, and what they ask of it.

The files beside this one were written by version 0.1.0: `python stored_cases.py` with that release installed.
"""

import json
import pickle
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.metrics import log_loss

import searchfs
from searchfs.stop import MaxEvals, Patience
from searchfs.strategies import NSGA2, RFE, SFFS, Annealing, Auto, Exhaustive, Optuna

HERE = Path(__file__).parent
X, y = (part[:80] for part in load_diabetes(return_X_y=True, as_frame=True))
high = y > y.median()


def build():
    grouped = {"fixed": ["age", "s1"], "feature_groups": {"lipids": ["s1", "s2"], "late": ["s5", "s6"]}}
    estimated = searchfs.search(
        LogisticRegression(C=50),
        X,
        high,
        "nsga2",
        loss=searchfs.Loss(log_loss, "predict_proba"),
        max_evals=40,
    )
    selector = searchfs.SubsetSearch(
        Ridge(0.01),
        [RFE(), SFFS(tol=1), NSGA2(population=4), Annealing(), Optuna(), Exhaustive(), Auto()],
        evaluator=searchfs.Holdout(0.3),
        screen=searchfs.WarmStart("correlated", threshold=0.7),
        stop=(Patience(5) & MaxEvals(20)) | MaxEvals(30),
    )
    return {
        "grouped": searchfs.search(Ridge(0.01), X, y, "sfs", max_features=5, select="knee", **grouped),
        "estimated": estimated,
        "raced": searchfs.search(Lasso(0.1), X, y, scoring="r2", max_evals=30, screen="f_test", cv=3),
        "function": searchfs.minimize(len, 4, "sfs"),
        "assessment": searchfs.assess(Ridge(0.01), X, y, "sfs", max_features=3, outer_cv=2),
        "comparison": searchfs.compare(Ridge(0.01), X, y, ["sfs", "random"], 12, seeds=2, test_size=0.3),
        "selector": selector.fit(X, y),
        "in_sample": searchfs.SubsetSearch(Ridge(0.01), "sfs", evaluator=searchfs.InSample("bic")).fit(X, y),
        "ranker": searchfs.RankSelector(searchfs.WarmStart("f_test"), k=3).fit(X, y),
        "pipeline": estimated.refit(X, high),
    }


def _frame(frame):
    return json.loads(frame.to_json(orient="split", double_precision=8))


def answers(name, stored):
    if isinstance(stored, searchfs.Result):
        said = {part: _frame(getattr(stored, part)) for part in ("front", "by_size", "history", "screened")}
        said |= {
            part: getattr(stored, part) for part in ("features", "loss", "n_evals", "engine", "stop_reason")
        }
        said["best"] = stored.select("best").features
        if name != "function":
            target = high if name == "estimated" else y
            said["one_se"] = stored.select("one_se").features
            said["area"] = round(searchfs.hypervolume(stored, 10), 8)
            said["folds"] = [test.tolist() for _, test in stored.folds]
            said["tested"] = _frame(stored.test(X[:60], target[:60], X[60:], target[60:]).round(3))
        return said
    if isinstance(stored, searchfs.Assessment):
        said = {part: _frame(getattr(stored, part)) for part in ("by_fold", "by_size", "frequency")}
        return said | {"verdict": stored.verdict, "result": answers(name, stored.result)}
    if isinstance(stored, searchfs.Comparison):
        return {part: _frame(getattr(stored, part)) for part in ("runs", "table", "curves")}
    if name == "pipeline":
        return np.round(stored.predict_proba(X.iloc[:5, ::-1]), 8).tolist()
    return [list(stored.transform(X.iloc[:, ::-1])), stored.get_feature_names_out().tolist()]


if __name__ == "__main__":
    import sqlite3

    expected = {}
    for name, stored in build().items():
        expected[name] = answers(name, stored)
        (HERE / f"{name}.pkl").write_bytes(pickle.dumps(stored))
    (HERE / "answers.json").write_text(json.dumps(expected))
    searchfs.search(Lasso(0.1), X, y, "rfe", cv=2, journal=HERE / "journal.db")
    with closing(sqlite3.connect(HERE / "journal.db")) as journal:
        journal.execute("VACUUM")
