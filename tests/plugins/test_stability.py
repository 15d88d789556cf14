"""Stability selection finds real columns, and keeps to its bound on noise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge

from searchfs import SubsetSearch, WarmStart, rank
from searchfs_plugins.stability import stability

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 20))).add_prefix("c")
y = 3 * X["c4"] + X["c9"] - X["c15"] + 0.5 * rng.normal(size=200)


@pytest.mark.parametrize(
    ("selector", "target"),
    [
        (None, y),
        (None, np.where(y > 0, "high", "low")),
        (None, pd.qcut(y, 3, labels=list("abc"))),
        (WarmStart("lasso", alpha=0.3), y),
        (SubsetSearch(Ridge(), "sfs", n_features=3, cv=2), y),
    ],
)
def test_it_keeps_the_real_columns(selector, target):
    ranking = rank(X, target, stability, selector=selector, n_pairs=10)
    assert set(ranking.index[:3]) == {"c4", "c9", "c15"}
    assert ranking["keep"].iloc[:3].all()
    assert ranking["keep"].sum() <= 4
    assert ranking["keep"].equals(ranking["expected_false"] <= 1)
    assert ranking["expected_false"].is_monotonic_increasing


@pytest.mark.parametrize("selector", [None, "f_test"])
def test_the_bound_holds_on_noise(selector):
    noise, false_picks = np.random.default_rng(1), []
    for _ in range(12):
        data = noise.normal(size=(40, 61))
        bounds = rank(data[:, 1:], data[:, 0], stability, selector=selector, n_pairs=8, n_features=8)
        false_picks.append([(bounds["expected_false"] <= limit).sum() for limit in (1, 2)])
    assert (np.mean(false_picks, axis=0) <= [1, 2]).all()
    assert np.sum(false_picks) > 0


def test_the_bound_and_the_threshold_by_hand():
    ranking = rank(X, y, stability, selector=SelectKBest(f_regression, k=2), n_pairs=5, threshold=0.1)
    assert ranking["score"].sum() == pytest.approx(2)
    assert ranking["keep"].equals(ranking["score"] >= 0.1)
    assert ranking.loc["c4", "expected_false"] == pytest.approx(4 * 0.1 / 1.2 * 2**2 / 20)


def test_halves_are_disjoint_and_stratified():
    seen, labels = [], np.arange(21) < 4

    def record(X, y):
        seen.append((set(X[:, 0]), y.sum()))
        return [1, 0]

    rank(np.c_[np.arange(21), np.zeros(21)], labels, stability, selector=record, n_pairs=6)
    assert len(seen) == 12
    for (one, n_rare), (other, n_other) in zip(seen[::2], seen[1::2], strict=True):
        assert (len(one), len(other), one & other) == (10, 10, set())
        assert {n_rare, n_other} <= {1, 2}


def test_ties_do_not_make_the_first_columns_stable():
    ranking = rank(X, y, stability, selector=lambda X, y: np.arange(20) < 19, n_pairs=20)
    assert not ranking["keep"].any()


@pytest.mark.parametrize("option", [{"n_pairs": 0}, {"max_false": 0}, {"threshold": 2}, {"n_features": 0.5}])
def test_bad_options(option):
    with pytest.raises(ValueError, match=f"{next(iter(option))} takes"):
        rank(X, y, stability, **option)


@pytest.mark.parametrize("has_levels", [False, True])
def test_ending_the_lasso_early_changes_no_pick(has_levels):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 30)))
    target = 3 * table[0] + table[1] + rng.normal(size=200)
    if has_levels:
        table[0] = pd.qcut(table[0], 14).astype(str)
    early = rank(table, target, "stability", n_pairs=2)
    whole = rank(table, target, "stability", n_pairs=2, selector=WarmStart("lasso"))
    pd.testing.assert_frame_equal(early, whole)
