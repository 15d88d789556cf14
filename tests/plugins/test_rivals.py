"""The strategies from the literature. The tests of every registered strategy hold them too."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import searchfs
from searchfs.toolkit import nondominated_sort
from searchfs_plugins.strategies import daea
from searchfs_plugins.strategies.population import Scored
from searchfs_plugins.strategies.sparse_ea import SparseEA


def planted(subset):
    return len({3, 17, 29, 33}.symmetric_difference(subset))


@pytest.mark.parametrize("name", ["sparse_ea", "daea", "pso"])
def test_they_find_what_is_planted(name):
    assert searchfs.minimize(planted, 40, name, max_evals=3_000).loss == 0


@pytest.mark.parametrize("name", ["sparse_ea", "daea", "pso"])
def test_a_warm_start_joins_the_first_population(name):
    assert searchfs.minimize(planted, 40, name, warm_start=[3, 17, 29, 33], max_evals=41).loss == 0


def test_sparse_ea_scores_each_feature_alone_first():
    history = searchfs.minimize(planted, 40, SparseEA(population=10), max_evals=50).history
    assert history["features"][:40].tolist() == [[f"x{feature}"] for feature in range(40)]


def test_daea_starts_small_on_a_wide_table():
    assert (
        searchfs.minimize(len, 2_000, daea.DAEA(population=20), max_evals=20).history["n_features"].max()
        <= 60
    )


def test_daea_drops_look_alikes_that_share_a_point():
    subsets = [(0, 1, 2), (0, 1, 3), (7, 8, 9), (0, 1, 4)]
    population = Scored(subsets, np.array([[0.5, 3], [0.5, 3], [0.5, 3], [0.4, 3]]))

    def strategy(run):
        assert daea._duplicates(run, population) in ([0], [1])
        run.evaluate(subsets)

    searchfs.minimize(len, 10, strategy)


def test_ranks_and_crowding():
    points = np.random.default_rng(0).integers(6, size=(60, 2)).astype(float)
    ranks, left = nondominated_sort(points)[0], np.ones(60, bool)
    for rank in range(ranks.max() + 1):
        beaten = [
            ((points[left] <= one).all(axis=1) & (points[left] < one).any(axis=1)).any() for one in points
        ]
        assert ((ranks == rank) == (left & ~np.array(beaten))).all()
        left &= ranks != rank
    ranks, crowding = nondominated_sort([(0, 4), (1, 2), (4, 0), (np.inf, 0), (3, 1)])
    assert ranks.tolist() == [0, 0, 0, 1, 0]
    assert crowding.tolist() == [np.inf, 0.75, np.inf, 0, 0.625]
    assert nondominated_sort([(1, 1)])[0].tolist() == [0]


@pytest.mark.parametrize("given", [False, True])
def test_a_strategy_reads_the_training_rows_and_never_a_holdouts(given):
    X, seen = np.arange(60.0).reshape(20, 3), []

    def strategy(run):
        seen.extend(run.training_data())
        run.evaluate([(0,)])

    holdout = searchfs.Holdout(X=-X, y=-X[:, 0]) if given else searchfs.Holdout()
    ((train, _),) = searchfs.search(Ridge(), X, X[:, 0], strategy, evaluator=holdout).folds
    np.testing.assert_array_equal(seen[0], X[np.sort(train)])
    np.testing.assert_array_equal(seen[1], X[np.sort(train), 0])
