"""The random searches find what is planted, and keep their promises on awkward spaces."""

import logging
import math

import numpy as np
import optuna
import pytest
from sklearn.base import clone
from sklearn.datasets import make_regression
from sklearn.linear_model import Lasso, Ridge
from threadpoolctl import threadpool_limits

import searchfs
from searchfs.strategies import NSGA2, Optuna

RANDOMISED = ["auto", "nsga2", "onemax", "annealing", "optuna"]
WORTH = {3: 5, 17: 4, 29: 3, 41: 2, 52: 1}
X, y = make_regression(120, 30, n_informative=6, noise=30, random_state=0)
# No engine takes this option, which changes no fit.
REFITTED = Lasso(warm_start=True)


def planted(subset):
    """0 for the five planted features alone; any other costs a half."""
    return sum(WORTH.values()) - sum(WORTH.get(feature, -0.5) for feature in subset)


def mean_loss(strategy, max_evals):
    results = [
        searchfs.minimize(planted, 60, strategy, max_evals=max_evals, random_state=seed) for seed in range(3)
    ]
    return np.mean([result.loss for result in results])


@pytest.mark.parametrize("strategy", RANDOMISED)
def test_beats_random(strategy):
    assert mean_loss(strategy, 250) < 0.75 * mean_loss("random", 250)


def test_auto_finds_the_optimum_in_few_evaluations():
    assert mean_loss("auto", 250) == 0


def test_nsga2_beats_the_textbook():
    assert mean_loss("nsga2", 600) < mean_loss(NSGA2(textbook=True), 600) / 2


def test_auto_finds_the_whole_front():
    front = searchfs.minimize(planted, 60, max_evals=500).front
    assert front["loss"].tolist() == [10, 6, 3, 1, 0]


@pytest.mark.parametrize("strategy", RANDOMISED)
@pytest.mark.parametrize(
    ("n_features", "options", "sizes"),
    [
        (20_000, {}, range(1, 20_001)),
        (20_000, {"n_features": 400}, [400]),
        (60, {"n_features": 1}, [1]),
        (60, {"n_features": 59}, [59]),
        (60, {"min_features": 4, "max_features": 6, "fixed": [0, 1, 2, 5]}, [4, 5, 6]),
        (6, {}, range(1, 7)),
    ],
)
def test_spends_the_budget_within_the_bounds(strategy, n_features, options, sizes):
    result = searchfs.minimize(planted, n_features, strategy, max_evals=58, **options)
    assert result.n_evals == 58
    assert result.history["n_features"].isin(sizes).all()


@pytest.mark.parametrize("strategy", RANDOMISED)
@pytest.mark.parametrize(("n_features", "fixed", "count"), [(1, (), 1), (2, [0, 1], 1), (4, (), 15)])
@pytest.mark.parametrize("stop", [{}, {"max_time": 60}])
def test_ends_when_all_is_tried(strategy, n_features, fixed, count, stop):
    result = searchfs.minimize(planted, n_features, strategy, fixed=fixed, **stop)
    assert (result.n_evals, result.stop_reason) == (count, "finished")


@pytest.mark.filterwarnings("ignore:.*failed")
@pytest.mark.parametrize("strategy", RANDOMISED)
@pytest.mark.parametrize("fails", [lambda subset: len(subset) < 50, lambda subset: sum(subset) % 3])
def test_gets_past_failures(strategy, fails):
    result = searchfs.minimize(
        lambda subset: math.inf if fails(subset) else planted(subset), 60, strategy, max_evals=100
    )
    assert result.n_evals == 100
    assert result.loss == planted(result.columns)


@pytest.mark.parametrize("strategy", RANDOMISED)
def test_a_flat_loss_and_a_time_limit_alone(strategy):
    assert searchfs.minimize(lambda subset: 1.0, 60, strategy, max_time=0.1).stop_reason == "max_time"


def proposals(loss):
    return searchfs.minimize(loss, 60, max_evals=200).history["features"].tolist()


def test_auto_ignores_the_unit_of_the_loss_and_the_number_of_threads():
    with threadpool_limits(1):
        expected = proposals(planted)
    with threadpool_limits(4):
        assert proposals(lambda subset: (planted(subset) - 64) / 2**40) == expected


@pytest.mark.parametrize(
    ("model", "n_columns", "options"),
    [(Ridge(), 13, {}), (REFITTED, 5, {}), (REFITTED, 5, {"max_evals": 31})],
)
def test_auto_is_exhaustive_when_that_fits(model, n_columns, options):
    result = searchfs.search(model, X[:, :n_columns], y, **options)
    assert result.n_evals == 2**n_columns - 1
    assert (result.history["status"] == "exact").all()


def test_auto_with_a_cheap_engine_matches_floating_selection_at_every_size():
    auto, floating = (
        searchfs.search(Ridge(), X, y, strategy, select="best") for strategy in ("auto", "sffs")
    )
    assert searchfs.hypervolume(auto, 30) >= searchfs.hypervolume(floating, 30) - 1e-12
    assert auto.loss <= floating.loss * (1 + 1e-9)


def test_racing_saves_fits_and_keeps_the_front():
    raced, plain = (searchfs.search(REFITTED, X, y, max_evals=200, race=race) for race in (True, False))
    assert np.isfinite(raced.record.history.fold_losses).sum() < 0.7 * 5 * 200
    assert searchfs.hypervolume(raced, 30) > searchfs.hypervolume(plain, 30) - 0.002


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("objectives", [1, 2])
@pytest.mark.parametrize("name", ["TPE", "Random", "NSGAII", "QMC", "BruteForce"])
def test_optuna_takes_any_sampler_in_silence(name, objectives, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("optuna"), "propagate", True)
    monkeypatch.setattr(optuna.logging, "set_verbosity", pytest.fail)
    strategy = Optuna(
        sampler=getattr(optuna.samplers, f"{name}Sampler")(seed=0), objectives=objectives, trials=12
    )
    assert clone(searchfs.SubsetSearch(Ridge(), strategy)).strategy == strategy
    result = searchfs.minimize(planted, 60, strategy, n_features=5, max_evals=40)
    assert result.history["n_features"].tolist() == [5] * 40
    assert not caplog.records
