from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import searchfs
from searchfs import InSample
from searchfs._engines.branch_and_bound import search as pieces
from searchfs.constraints import AtMost


@pytest.fixture
def always(monkeypatch):
    """Branch and bound however few the subsets are."""
    monkeypatch.setattr("searchfs._core.run.LONGEST_LISTING", 0)
    monkeypatch.setattr("searchfs._core.enumeration.LARGEST_SWEPT_SIZE", 0)


def search(X, y, model=None, strategy="exhaustive", criterion=None, **options):
    model = LinearRegression() if model is None else model
    return searchfs.search(model, X, y, strategy, evaluator=InSample(criterion), **options)


def table(kind="random", n_columns=12, seed=0, n_rows=60):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns)) + rng.normal(size=(n_rows, 1)) + 1
    if kind == "sums":
        X[:, 0], X[:, 7], X[:, 9] = X[:, 3] + X[:, 5], X[:, 1] - X[:, 2] + X[:, 3], 0.1
    elif kind == "copies":
        X[:, [0, 6, 8, 11]] = X[:, [10, 2, 2, 4]] * [1, -1, 3, 1]
    elif kind == "near copies":
        X[:, :3] = X[:, 3:6] + 1e-8 * rng.normal(size=(n_rows, 3))
    elif kind == "symmetric":
        X = (np.arange(16)[:, None] >> np.arange(4) & 1) * 2.0 - 1
        X = np.column_stack([X[:, one].prod(axis=1) for k in (1, 2, 3) for one in combinations(range(4), k)])
        return X[:, :n_columns], X @ rng.integers(1, 3, 14)
    y = X @ (rng.normal(size=n_columns) * (rng.random(n_columns) < 0.6)) + rng.normal(size=len(X))
    if kind == "scales":
        X[:, :4] *= [1e7, 1e4, 1e-3, 1e-4]
    return X, y


def assert_same_by_size(result, expected):
    assert result.record.n_ruled_out
    assert not expected.record.n_ruled_out
    assert result.n_evals + result.record.n_ruled_out == expected.n_evals
    assert result.by_size["features"].tolist() == expected.by_size["features"].tolist()
    np.testing.assert_allclose(result.by_size["loss"], expected.by_size["loss"], rtol=1e-6)
    assert result.features == expected.features


class EverySubset(searchfs.strategies.Exhaustive):
    def __call__(self, run):
        run.evaluate(run.space.all_subsets())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["random", "sums", "copies", "near copies", "symmetric", "scales"])
def test_it_finds_what_brute_force_finds(always, kind, seed):
    X, y = table(kind, seed=seed)
    assert_same_by_size(search(X, y), search(X, y, strategy=EverySubset()))


@pytest.mark.parametrize("kind", ["random", "sums", "copies", "scales"])
def test_short_pieces_give_the_same_answer(always, monkeypatch, kind):
    X, y = table(kind)
    whole = search(X, y)
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 1e-6)
    assert search(X, y).by_size["features"].tolist() == whole.by_size["features"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "aic"},
        {"sample_weight": np.arange(60) % 4, "scoring": "r2"},
        {"model": LinearRegression(fit_intercept=False)},
        {"model": make_pipeline(StandardScaler(), LinearRegression())},
        {"fixed": [3, 8]},
        {"min_features": 5, "max_features": 7},
        {"max_features": 3},
    ],
    ids=str,
)
def test_options(always, options):
    X, y = table("sums")
    assert_same_by_size(search(X, y, **options), search(X, y, strategy=EverySubset(), **options))


@pytest.mark.parametrize("criterion", [None, "bic"])
def test_feature_groups(always, criterion):
    X, y = table("sums", n_columns=16)
    options = {"criterion": criterion, "feature_groups": {"a": [0, 5, 6], "b": [2, 11]}, "fixed": [1]}
    assert_same_by_size(search(X, y, **options), search(X, y, strategy=EverySubset(), **options))


@pytest.mark.parametrize("criterion", [None, "bic"])
def test_one_hot_blocks(always, criterion):
    X, y = table(n_columns=9, n_rows=100)
    X = pd.DataFrame(X).add_prefix("x")
    X = X.assign(x1=X.x1.round().astype(str), x4=(X.x4 > 1).astype(str), x6=(X.x6 // 2).astype(str))
    encoder = OneHotEncoder(sparse_output=False), ["x1", "x4", "x6"]
    model = make_pipeline(make_column_transformer(encoder, remainder="passthrough"), LinearRegression())
    assert_same_by_size(*(search(X, y, model, one, criterion) for one in ("exhaustive", EverySubset())))


def test_diabetes(always):
    result = search(*load_diabetes(return_X_y=True, as_frame=True))
    sums = [1719581.81, 1416694.01, 1362708.69, 1331431.40, 1287881.16, 1271494.00, 1267807.81, 1264714.58]
    np.testing.assert_allclose(442 * result.by_size["loss"], [*sums, 1264068.10, 1263985.79], atol=0.01)
    assert result.by_size["features"].iloc[4] == ["sex", "bmi", "bp", "s3", "s5"]
    assert f"the other {1023 - result.n_evals:,} ruled out" in " ".join(str(result).split())


@pytest.mark.parametrize(
    "options",
    [
        {"model": Ridge()},
        {"scoring": "neg_mean_absolute_error"},
        {"prices": {0: 2.0}},
        {"constraints": [AtMost(1, [0, 1])]},
        {"tune": {"fit_intercept": [True, False]}},
    ],
    ids=str,
)
def test_what_has_no_bounds_is_scored_in_full(always, options):
    assert not search(*table(n_columns=7), **options).record.n_ruled_out


def test_held_out_rows_and_few_rows_are_scored_in_full(always):
    X, y = table(n_columns=7)
    assert (
        searchfs.search(LinearRegression(), X, y, "exhaustive", evaluator=searchfs.Holdout()).n_evals == 127
    )
    assert search(X[:6], y[:6]).n_evals == 127


def test_few_subsets_are_all_listed():
    assert len(search(*table()).history) == 2**12 - 1


def test_a_perfect_fit_is_proven_quickly():
    X, _ = table(n_columns=30)
    result = search(X, X[:, [4, 9, 20]].sum(axis=1))
    assert result.by_size["features"].iloc[2] == ["x4", "x9", "x20"]
    assert result.n_evals < 10**5


@pytest.mark.parametrize("max_evals", [1, 7, 100])
def test_max_evals_is_exact(always, max_evals):
    result = search(*table(n_columns=20), max_evals=max_evals)
    assert (result.n_evals, result.stop_reason, result.record.n_ruled_out) == (max_evals, "max_evals", 0)


def test_a_time_limit_and_an_interrupt_keep_the_search_so_far():
    X, y = table(n_columns=62, n_rows=200)
    noise, shares = np.random.default_rng(1).normal(size=200), []
    result = search(X, noise, max_time=0.01)
    assert (result.stop_reason, len(result.by_size) > 0, result.record.n_ruled_out) == ("max_time", True, 0)

    def interrupt(run):
        shares.append(run.progress)
        if len(shares) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        search(X, y, callbacks=[interrupt])
    assert len(caught.value.result.by_size) == 62
    assert 0 < shares[0] <= shares[1] <= shares[2] < 1


def test_a_search_that_would_not_end_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="too many"):
        search(*table(n_columns=90, n_rows=200))
    monkeypatch.setattr("searchfs.strategies._enumerating.LONGEST_SECONDS", 0.01)
    monkeypatch.setattr(pieces, "WORK_SECONDS", 1e-6)
    with pytest.raises(ValueError, match="gave up") as caught:
        search(*table(n_columns=24))
    assert len(caught.value.result.by_size) == 24


def test_auto_proves_what_is_quick_and_else_evolves(monkeypatch):
    X, y = table(n_columns=26)
    result = search(X, y, strategy="auto", criterion="bic")
    assert result.record.n_ruled_out
    assert result.features == search(X, y, criterion="bic").features
    monkeypatch.setattr("searchfs.strategies._auto.DEFAULT_SECONDS", 0.01)
    monkeypatch.setattr(pieces, "WORK_SECONDS", 1e-6)
    result = search(X, y, strategy="auto")
    assert not result.record.n_ruled_out
    assert result.stop_reason == "finished"
    assert len(result.history) > 100
