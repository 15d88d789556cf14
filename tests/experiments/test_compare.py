import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_wine
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import make_scorer, mean_squared_error
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import searchfs
from searchfs import compare, hypervolume, search
from searchfs._utils.registry import STRATEGIES, WARM_STARTS
from searchfs.stop import MaxEvals

X, y = load_diabetes(return_X_y=True, as_frame=True)
MODEL = Ridge(0.1)


def by_definition(points, n_features, constant):
    best = [min([constant, *(loss for size, loss in points if size <= k)]) for k in range(1, n_features + 1)]
    return 1 - np.mean(best) / constant


def test_hypervolume_is_its_definition():
    rng = np.random.default_rng(0)
    for n_points in range(12):
        points = list(zip(rng.integers(1, 9, n_points), rng.random(n_points), strict=True))
        assert hypervolume(points, 8, 0.7) == pytest.approx(by_definition(points, 8, 0.7))


def test_hypervolume_with_a_reference_point():
    points = [(1, 0.25), (3, 0.125), (4, 0.0)]
    assert hypervolume(points, 4, (1, 1)) == 0.5 * 0.75 + 0.25 * 0.875
    assert hypervolume(points, 4, (0.5, 0.5)) == 0.25 * 0.25


def test_a_result_knows_its_constant_and_scores_count_as_errors():
    wine, kind = load_wine(return_X_y=True)
    result = search(
        GaussianNB(), wine, kind, "sfs", loss=lambda truth, guess: np.mean(truth != guess), n_features=1
    )
    scored = search(GaussianNB(), wine, kind, "sfs", scoring="accuracy", n_features=1)
    assert hypervolume(result, 13) == pytest.approx(1 - result.loss / (1 - 71 / 178), rel=1e-3)
    assert hypervolume(scored.front, 13) == pytest.approx(hypervolume(result, 13))
    assert hypervolume(scored, 13, (1, 1)) == pytest.approx(12 / 13 * -scored.loss)
    negated = search(MODEL, X, y, "sfs", scoring=make_scorer(mean_squared_error, greater_is_better=False))
    assert hypervolume(negated, 10) == pytest.approx(hypervolume(search(MODEL, X, y, "sfs"), 10))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([(1, 0.5)], 4), "no constant predictor"),
        (([(5, 0.5)], 4, 1), "sizes from 1 to n_features=4"),
        (([(1, -0.5)], 4, 1), "losses of 0 or more"),
        (([(1, 0.5)], 4, (1, 1, 1)), "reference takes"),
        (([(1, 0.5)], 0, 1), "n_features takes"),
        (([1, 2], 4, 1), "front takes"),
    ],
)
def test_hypervolume_refusals(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        hypervolume(*arguments)


def test_each_run_is_a_plain_search():
    comparison = compare(MODEL, X, y, ["auto", "random", ["sfs", "annealing"]], 40, seeds=[3, 7])
    assert comparison.table.index.tolist() == ["auto", "random", "sfs + annealing"]
    for run in comparison.runs.itertuples():
        result = search(
            MODEL, X, y, run.strategy.split(" + "), max_evals=40, race=False, random_state=run.seed
        )
        assert (run.loss, run.n_features, run.n_evals) == (result.loss, result.n_features, 40)
        assert run.hypervolume == pytest.approx(hypervolume(result, 10))
    volumes = comparison.runs.query("strategy == 'random'")["hypervolume"]
    assert comparison.table.loc["random", "hypervolume"] == pytest.approx(volumes.mean())
    assert comparison.table.loc["random", "hypervolume_std"] == pytest.approx(volumes.std())


def test_a_curve_is_what_a_smaller_budget_finds():
    comparison = compare(MODEL, X, y, ["sfs"], 50, seeds=1, fixed=["age"], min_features=3)
    curve = comparison.curves.set_index("spent")["hypervolume"]
    assert curve[5] == 0
    for budget in (12, 30):
        result = search(MODEL, X, y, "sfs", max_evals=budget, fixed=["age"], min_features=3)
        assert curve[budget] == pytest.approx(hypervolume(result, 10))
    assert curve.iloc[-1] == pytest.approx(comparison.runs["hypervolume"][0])


def test_each_seed_has_its_own_test_rows():
    runs = compare(MODEL, X, y, ["sfs"], seeds=2, test_size=0.3).runs
    for run in runs.itertuples():
        train, test = next(ShuffleSplit(1, test_size=0.3, random_state=run.seed).split(X))
        train = np.sort(train)
        result = search(MODEL, X.iloc[train], y[train], "sfs", random_state=run.seed)
        front = result.test(X.iloc[train], y[train], X.iloc[test], y[test])
        constant = mean_squared_error(y[test], DummyRegressor().fit(train, y[train]).predict(test))
        points = front[["n_features", "test_loss"]].to_numpy()
        assert run.test_hypervolume == pytest.approx(by_definition(points, 10, constant))
        assert run.test_loss == pytest.approx(front["test_loss"].iloc[-1])


def test_test_rows_come_last_in_time():
    run = compare(MODEL, X, y, ["sfs"], seeds=1, test_size=42, cv=TimeSeriesSplit()).runs.iloc[0]
    assert run["loss"] == search(MODEL, X[:400], y[:400], "sfs", cv=TimeSeriesSplit()).loss


def test_repeats_can_count():
    def twice(run):
        for feature in range(run.space.n_features):
            run.evaluate([(feature,)])
            run.evaluate([(feature,)])

    comparison = compare(MODEL, X, y, [twice], MaxEvals(12, repeats=True), seeds=1, reference=(1, 5000))
    assert comparison.runs[["n_proposals", "n_evals"]].to_numpy().tolist() == [[12, 6]]
    losses = comparison.curves.set_index("spent")["loss"]
    assert losses[4] > losses[5] == losses[12]
    assert comparison.runs["hypervolume"][0] == pytest.approx(0.9 * (5000 - losses[12]))


def test_nothing_races_and_a_generator_of_folds_serves_every_run():
    seen = []
    compare(MODEL, X, y, ["auto"], 3, 2, cv=KFold(2).split(X), engine="refit", callbacks=seen.append)
    assert len(set(seen)) == 2
    assert not any(run.racing for run in seen)


def test_a_criterion_without_a_scale_has_no_hypervolume():
    comparison = compare(LinearRegression(), X, y / 1e4, ["sfs"], seeds=1, evaluator=searchfs.InSample("bic"))
    assert comparison.runs["hypervolume"].isna().all()
    assert "hypervolume" not in repr(comparison)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"journal": "run.db"}, "another's work"),
        ({"race": True}, "without racing"),
        ({"random_state": 1}, "pass seeds"),
        ({"strategies": "sfs"}, "strategies takes a list"),
        ({"strategies": ["sfs", "sfs"]}, "in a dict"),
        ({"strategies": ["sfs", "nope"]}, "Unknown strategy"),
        ({"seeds": [1, 1]}, "seeds takes"),
        ({"seeds": 0}, "seeds takes"),
        ({"max_evals": 0}, "max_evals takes"),
        ({"n_jobs": 0}, "n_jobs takes"),
        ({"test_size": 0}, "test_size takes"),
        ({"test_size": 0.3, "cv": list(KFold().split(X))}, "index pairs"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(MODEL, X, y, **{"strategies": ["sfs"]} | options)


def test_plugins_from_a_notebook_can_be_defined_again_and_reach_the_workers(monkeypatch):
    for registry in (STRATEGIES, WARM_STARTS):
        monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    for size in (1, 2):
        searchfs.register_strategy("cell")(lambda run, size=size: run.evaluate([run.space.ranking[:size]]))
        searchfs.register_warm_start("cell")(lambda X, y, size=size: np.roll(np.arange(10), size))
        serial, parallel = (
            compare(MODEL, X, y, ["cell"], seeds=2, warm_start="cell", engine="refit", n_jobs=n_jobs).runs
            for n_jobs in (None, 2)
        )
        assert parallel["n_features"].tolist() == [size, size]
        pd.testing.assert_frame_equal(serial.drop(columns="seconds"), parallel.drop(columns="seconds"))
