"""Awkward tables, and an engine's own answers beside the real classifier's."""

from typing import NamedTuple

import numpy as np
from oracles import assert_engine_agrees, assert_true_losses
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines import build_engines, engine_for
from searchfs._evaluation.evaluators import choose_evaluator
from searchfs._evaluation.prepared import prepare
from searchfs._evaluation.problem import make_problem

SCORING = {"predict": "accuracy", "predict_proba": "neg_log_loss", "decision_function": "top_k_accuracy"}


def table(n_classes=2, n_rows=150, n_columns=9, seed=0):
    """Correlated columns whose means and spreads depend on classes of unequal size."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % (n_classes + 1) % n_classes)
    noise = rng.normal(size=(n_rows, n_columns)) + 0.5 * rng.normal(size=(n_rows, 1))
    spreads, means = rng.uniform(0.7, 1.4, (2, n_classes, n_columns))
    return noise * spreads[y] + 2 * means[y] - 2, y


def awkward(kind, n_classes=2):
    X, y = table(n_classes)
    if kind == "constant":
        X[:, 2], X[:, 5] = 0, 3
    elif kind == "duplicated":
        X[:, 3], X[:, 6] = X[:, 1], X[:, 0] - X[:, 2]
    elif kind == "offset":
        X[:, 4] += 1e5
    elif kind == "units":
        X *= np.logspace(-6, 6, X.shape[1])
    elif kind == "discrete":
        X = X.round()
    elif kind == "tiny class":
        y[:3] = n_classes
    elif kind == "strings":
        y = np.array(list("zebra"))[y]
    return X, y


AWKWARD = ["constant", "duplicated", "offset", "units", "discrete", "tiny class", "strings"]


def weights_for(y):
    return np.random.default_rng(1).choice([0, 0.3, 1, 4.5], len(y))


def batches(n_columns, size=4):
    """Unrelated subsets, additions, removals, removals from all, and swaps."""
    rng, everything = np.random.default_rng(2), tuple(range(n_columns))

    def draw(count):
        return tuple(sorted(rng.choice(n_columns, count, replace=False).tolist()))

    base = draw(size)
    absent = [column for column in everything if column not in base][:4]
    return [
        Batch([draw(count) for count in (1, 2, size, size + 2)]),
        Batch([(column,) for column in absent], base),
        Batch([(column,) for column in base[:4]], base),
        Batch([(0,), (3,), (n_columns - 1,), (1, 2)], everything),
        Batch([tuple(sorted(pair)) for pair in zip(base, absent[:2], strict=False)], base),
    ]


class Trial(NamedTuple):
    model: object
    X: np.ndarray
    y: np.ndarray
    response: str = "predict_proba"
    weights: np.ndarray | None = None

    def engine(self):
        problem = make_problem(
            self.model, self.X, self.y, scoring=SCORING[self.response], loss=None, groups=None, params=None,
            evaluator=choose_evaluator(3, None), sample_weight=self.weights, seed=0,
        )  # fmt: skip
        return build_engines(engine_for(self.model), self.model, problem, prepare(problem))[0]

    def fitted(self, engine, columns):
        train = engine.fold.prepared.train
        weighs = self.weights is not None and has_fit_parameter(self.model, "sample_weight")
        params = {"sample_weight": self.weights[train]} if weighs else {}
        return clone(self.model).fit(self.X[np.ix_(train, columns)], self.y[train], **params)

    def share_answered(self, chosen=None, tolerance=1e-7):
        """Assert that every output the engine gives is the real one, and say how many it gave."""
        engine, answered = self.engine(), []
        assert engine.response == self.response
        for batch in chosen or batches(self.X.shape[1]):
            for columns, output in zip(batch, engine.respond(batch), strict=True):
                answered.append(not np.isnan(output).any())
                if answered[-1]:
                    model = self.fitted(engine, columns)
                    real = getattr(model, self.response)(self.X[np.ix_(engine.fold.prepared.test, columns)])
                    real = np.searchsorted(model.classes_, real) if self.response == "predict" else real
                    np.testing.assert_allclose(output, real, rtol=tolerance, atol=tolerance)
        return np.mean(answered)

    def assert_importances(self, columns, tolerance=1e-7):
        engine = self.engine()
        expected = np.linalg.norm(self.fitted(engine, columns).coef_, axis=0)
        np.testing.assert_allclose(engine.importances(columns), expected, rtol=tolerance, atol=1e-12)

    def assert_pieces_do_not_matter(self):
        engine = self.engine()
        for batch in batches(self.X.shape[1]):
            losses = engine.losses(batch)
            assert np.isfinite(losses).all()
            assert [engine.losses(batch[at : at + 1])[0] for at in range(len(batch))] == losses.tolist()
            np.testing.assert_allclose(engine.losses(Batch(list(batch))), losses, rtol=1e-10)


def assert_agrees_in_a_pipeline(model, engine):
    X, y = awkward("offset", 3)
    X[::7, ::2] = np.nan
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), model)
    assert_engine_agrees(pipeline, X, y, engine, "neg_log_loss", weights_for(y))


def assert_float32_is_confirmed(model, engine):
    X, y = table()
    X = X.astype(np.float32)
    result = searchfs.search(model, X, y, "sfs", scoring="neg_log_loss", cv=3, max_features=3)
    assert result.engine == engine
    assert "estimated" in set(result.history["status"])
    assert_true_losses(result, X, y, "neg_log_loss")
