"""Time limits and budgets, on a clock that only the fits advance."""

import time

import numpy as np
import pytest
from oracles import assert_true_losses
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs
from searchfs.stop import MaxEvals, MaxTime, Patience
from searchfs.strategies import NSGA2, OneMax

X, y = (part[:200] for part in load_breast_cancer(return_X_y=True))
MODEL = make_pipeline(StandardScaler(), LogisticRegression())


class Clock:
    now = 0.0

    def tick(self, seconds):
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    """Each real fit takes 0.1 s."""
    clock, fit = Clock(), LogisticRegression.fit
    monkeypatch.setattr(time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(LogisticRegression, "fit", lambda self, X, y: clock.tick(0.1) or fit(self, X, y))
    return clock


def timed(clock, limit, **options):
    clock.now = 0.0
    return searchfs.search(
        MODEL, X, y, "nsga2", cv=2, max_time=limit, callbacks=lambda run: clock.tick(0.25), **options
    )


def test_the_front_is_confirmed_inside_a_time_limit(clock):
    result = timed(clock, 8)
    assert 6 < clock.now < 8.5
    estimates = result.history.groupby("n_features")["loss"].min()
    assert result.front["n_features"].tolist() == estimates.cummin().drop_duplicates().index.tolist()
    assert len(result.front) >= 5
    assert timed(clock, 8, select="one_se").features == result.select("one_se").features
    assert_true_losses(result, X, y, "neg_brier_score")


def test_a_short_limit_thins_the_front_and_keeps_its_ends(clock):
    result = timed(clock, 1.5)
    assert clock.now < 2
    assert len(result.front) >= 3
    assert result.front["n_features"].iloc[0] == 1
    assert result.loss == pytest.approx(result.history["loss"].min(), rel=1e-3)


def test_a_time_limit_that_does_not_bind_changes_nothing():
    counted = searchfs.search(MODEL, X, y, "nsga2", cv=2, stop=MaxEvals(90))
    assert searchfs.search(MODEL, X, y, "nsga2", cv=2, stop=MaxEvals(90) & MaxTime(1e-3)).by_size.equals(
        counted.by_size
    )


def test_confirming_leaves_the_history_as_it_was():
    short, long = (searchfs.search(MODEL, X, y, "sfs", cv=2, max_evals=count) for count in (12, 40))
    assert long.history[:12].equals(short.history)


@pytest.mark.parametrize("other", [MaxTime(1_000), Patience(10**6)])
def test_a_generous_count_beside_another_criterion_does_not_turn_auto_exhaustive(other):
    stop = MaxEvals(10**6) | other | (lambda run: run.n_evals > 300)
    assert searchfs.minimize(lambda subset: len(set(subset) ^ set(range(12))), 19, stop=stop).loss <= 1


@pytest.mark.parametrize("kind", [NSGA2, OneMax, lambda **options: NSGA2(textbook=True, **options)])
@pytest.mark.parametrize(("n_features", "stop"), [(5, MaxEvals(20)), (5, MaxTime(60)), (60, Patience(5))])
def test_a_huge_population_is_not_drawn_beyond_the_budget(kind, n_features, stop):
    proposals = []
    searchfs.minimize(
        np.size,
        n_features,
        kind(population=10**7),
        stop=stop,
        callbacks=lambda run: proposals.append(run.n_proposals),
    )
    assert proposals[-1] <= 1_000
