"""Screens and warm starts inside a search."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge

import searchfs
from searchfs import WarmStart

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 60))).add_prefix("c")
y = 3 * X["c41"] - 2 * X["c17"] + X["c55"] + rng.normal(size=200) / 2
SIGNAL = ["c17", "c41", "c55"]


def test_screens_apply_in_order_and_say_why():
    table = X.iloc[:, :5].assign(flat=1.0, copy=X["c0"], near=X["c1"] + X["c9"] / 10)
    result = searchfs.search(Ridge(), table, y, "sbs", screen=["constant", "duplicates", "correlated"])
    screened = result.screened.fillna({"kept_instead": ""})
    assert screened[["feature", "screen"]].to_numpy().tolist() == [
        ["flat", "constant"], ["copy", "duplicates"], ["near", "correlated"],
    ]  # fmt: skip
    assert screened["kept_instead"].iloc[-1] == "c1"
    assert result.history["features"][0] == list(table)[:5]


def test_a_screen_spares_fixed_features_and_whole_groups():
    table = X.iloc[:, :3].assign(flat=1.0, copy=X["c0"], grouped=0.0)
    result = searchfs.search(
        Ridge(), table, y, "sbs", screen=["constant", "duplicates"], fixed=["flat", "copy"],
        feature_groups={"g": ["c2", "grouped"]},
    )  # fmt: skip
    assert result.screened["feature"].tolist() == ["c0"]


@pytest.mark.parametrize(
    "warm_start",
    [
        "f_test",
        WarmStart("lasso", alpha=0.1),
        SelectKBest(f_regression, k=3),
        f_regression,
        SIGNAL,
        ["pearson", SIGNAL],
    ],
)
@pytest.mark.parametrize("strategy", ["ranked", "annealing", "onemax", "nsga2", "optuna", "auto"])
def test_every_kind_of_warm_start_leads_to_the_signal(warm_start, strategy):
    result = searchfs.search(Ridge(), X, y, strategy, warm_start=warm_start, n_features=3, max_evals=3)
    assert result.features == SIGNAL


@pytest.mark.parametrize(("strategy", "second_size"), [("sfs", 4), ("sffs", 4), ("sbs", 2), ("rfe", 2)])
def test_walks_start_from_a_given_subset_or_result(strategy, second_size):
    earlier = searchfs.search(Ridge(), X, y, "sfs", n_features=3)
    for warm_start in (SIGNAL, earlier):
        history = searchfs.search(Ridge(), X, y, strategy, warm_start=warm_start, max_evals=2).history
        assert history["features"][0] == SIGNAL
        assert history["n_features"][1] == second_size


def test_moves_favour_relevant_features_but_reach_all():
    def strategy(run):
        added = np.bincount([run.space.sample(run.rng, 1)[0] for _ in range(5000)], minlength=60)
        assert added.min() > 0
        assert added[41] > 3 * np.median(added)
        assert run.relevance.argmax() == 41
        run.evaluate(run.starts)

    assert set(SIGNAL) <= set(searchfs.search(Ridge(), X, y, strategy, warm_start="f_test").features)


@pytest.mark.parametrize("evaluator", [searchfs.Holdout(), searchfs.Holdout(X=X[150:], y=y[150:])])
def test_validation_rows_stay_unseen(evaluator):
    seen = []

    def spy(X, y, *, task, rng):
        seen.append(set(X["c0"]))
        return pd.DataFrame({"score": np.ones(X.shape[1]), "keep": True})

    result = searchfs.search(
        Ridge(), X[:150], y[:150], "ranked", evaluator=evaluator, screen=spy, warm_start=spy
    )
    assert seen == [set(X["c0"][result.folds[0][0]])] * 2


def test_mistakes():
    with pytest.raises(ValueError, match=r"warm_start takes columns.*got 'c99'"):
        searchfs.search(Ridge(), X, y, warm_start=["c1", "c99"])
    with pytest.raises(ValueError, match="Unknown warm start 'ftest2'"):
        searchfs.search(Ridge(), X, y, warm_start="ftest2")
    with pytest.raises(ValueError, match="minimize has no data"):
        searchfs.minimize(len, 5, warm_start="f_test")
