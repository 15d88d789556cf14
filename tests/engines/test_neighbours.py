import numpy as np
import pandas as pd
import pytest
from datasets import load
from oracles import assert_engine_agrees, assert_true_losses
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.neighbors import KDTree, KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from threadpoolctl import threadpool_limits

import searchfs
from searchfs._engines import engine_for
from searchfs._engines.neighbours.engine import Neighbours
from searchfs._engines.neighbours.real_tree import nearest_in_tree, tree_agrees
from searchfs._evaluation.per_fold import Unsupported

pytestmark = pytest.mark.filterwarnings("ignore:.*(tie on|takes no sample_weight)")

RESPONSES = ["accuracy", "neg_brier_score", "r2"]


@pytest.fixture
def answered(monkeypatch):
    """For each subset and fold, whether the engine gave the loss itself."""
    record, score = [], Neighbours.losses

    def spy(engine, batch):
        losses = score(engine, batch)
        record.extend(~np.isnan(losses))
        return losses

    monkeypatch.setattr(Neighbours, "losses", spy)
    return record


def table(scoring, n_rows=200, n_columns=6, decimals=12):
    rng = np.random.default_rng(n_rows + n_columns)
    X = rng.normal(size=(n_rows, n_columns)).round(decimals)
    y = X[:, 0] - X[:, 1] + rng.normal(size=n_rows)
    return X, y if scoring == "r2" else (y > 0).astype(int)


def model_for(scoring, *steps, **options):
    model = (KNeighborsRegressor if scoring == "r2" else KNeighborsClassifier)(**options)
    return make_pipeline(*steps, model) if steps else model


def each_kind_of_batch(run):
    everything = tuple(range(run.space.n_features))
    run.evaluate([(0,), (1, 2), (3,), everything[::2], everything[1:], everything])
    for base in (), (2,), everything[2:]:
        if len(everything) - len(base) < 8:
            run.additions(base)
    run.removals(everything[:2])
    run.removals(everything[:6])


def check(model, X, y, scoring, weights=None, cv=2):
    result = searchfs.search(model, X, y, each_kind_of_batch, scoring=scoring, sample_weight=weights, cv=cv)
    assert result.engine == "knn"
    assert_true_losses(result, X, y, scoring, weights, result.history)


@pytest.mark.parametrize("scoring", RESPONSES)
@pytest.mark.parametrize("decimals", [0, 1, 12])
@pytest.mark.parametrize("steps", [(), (StandardScaler(),)])
def test_trees_ties_need_no_refit(scoring, decimals, steps, answered):
    check(model_for(scoring, *steps), *table(scoring, 300, decimals=decimals), scoring)
    assert all(answered)


@pytest.mark.parametrize("scoring", RESPONSES)
@pytest.mark.parametrize("decimals", [0, 12])
def test_wide_subsets_need_no_refit(scoring, decimals):
    X, y = table(scoring, 120, 30, decimals)
    for same in (X,) if decimals else (X, X.astype(int)):
        assert_engine_agrees(model_for(scoring), same, y, "knn", scoring, cv=2, share=1)


def test_integers_among_floats_reach_the_model_as_integers():
    X, y = table("r2", 120, 18, decimals=0)
    check(KNeighborsRegressor(), pd.DataFrame(X.astype(int)).add_prefix("x").astype({"x0": float}), y, "r2")


@pytest.mark.parametrize("last", [int, float])
def test_integers_that_pass_the_steps_reach_the_model_as_integers(last):
    X, y = table("r2", 120, 6, decimals=0)
    X, subsets = pd.DataFrame(X.astype(int)).add_prefix("x").astype({"x3": last}), [(0, 1), (0, 1, 2)]
    steps = make_column_transformer((StandardScaler(), make_column_selector("x3")), remainder="passthrough")
    model = make_pipeline(steps, KNeighborsRegressor(algorithm="brute"))
    result = searchfs.search(model, X, y, lambda run: run.evaluate(subsets), scoring="r2")
    assert result.engine == "knn"
    assert_true_losses(result, X, y, "r2")


def counts(scoring, n_rows, n_columns):
    """Mostly zeros, with repeated rows."""
    X, y = table(scoring, n_rows, n_columns, decimals=1)
    return np.maximum(X - 1.2, 0).round(1), y


@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize(
    ("scoring", "options"), [("neg_brier_score", {}), ("r2", {"n_neighbors": 12}), ("accuracy", {"p": 1})]
)
def test_many_rows_of_counts(scoring, options, n_threads, answered):
    X, y = counts(scoring, 1_500, 20)
    model, split = (
        model_for(scoring, StandardScaler(), **options),
        ShuffleSplit(1, test_size=299, random_state=0),
    )
    subsets = [range(size) for size in (1, 3, 5, 12, 16, 17, 20)]
    with threadpool_limits(n_threads, "openmp"):
        result = searchfs.search(model, X, y, lambda run: run.evaluate(subsets), scoring=scoring, cv=split)
        assert_true_losses(result, X, y, scoring, rows=result.history)
    # Brute force is asked only for Euclidean distances.
    assert all(answered[: 4 if "p" in options else None])


@pytest.mark.skipif(not tree_agrees(), reason="scikit-learn was built with another C++ library")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("leaf_size", "k"), [(1, 1), (30, 5), (500, 20)])
def test_the_own_tree_takes_the_rows_that_the_real_one_takes(metric, leaf_size, k):
    for X in counts("r2", 2_000, 9)[0], table("r2", 2_000, 2, decimals=1)[0]:
        train, points = X[:1_800], X[1_800:]
        found = nearest_in_tree(train, np.arange(X.shape[1]), points, k, metric == "euclidean", leaf_size)
        expected = KDTree(train, leaf_size, metric).query(points, k, return_distance=False)
        np.testing.assert_array_equal(np.sort(found), np.sort(expected))


@pytest.mark.parametrize("check_name", ["tree_agrees", "products_agree", "rounds_alike"])
def test_where_the_libraries_work_otherwise_they_are_asked(check_name, monkeypatch):
    monkeypatch.setattr(f"searchfs._engines.neighbours.ties.{check_name}", lambda *_: False)
    assert_engine_agrees(KNeighborsRegressor(), *counts("r2", 400, 18), "knn", "r2", cv=2, share=1)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 1},
        {"n_neighbors": 4, "weights": None, "n_jobs": 1},
        {"n_neighbors": 23},
        {"n_neighbors": 100},
        {"weights": "distance"},
        {"weights": "distance", "n_neighbors": 10, "p": 1},
        {"weights": "distance", "algorithm": "brute"},
        {"algorithm": "kd_tree", "leaf_size": 3, "metric": "l1"},
        {"algorithm": "ball_tree", "metric": "euclidean", "p": 1},
        {"algorithm": "brute", "metric": "manhattan"},
    ],
    ids=str,
)
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "r2"])
def test_options(options, scoring, answered):
    X, y = table(scoring, n_columns=5)
    X[:, :3] = X[:, :3].round(1)
    check(model_for(scoring, **options), X, y, scoring)
    assert any(answered)


AWKWARD = {
    "constant": lambda X: X * (np.arange(X.shape[1]) % 3 > 0),
    "repeated columns": lambda X: X[:, np.arange(X.shape[1]) // 2],
    "repeated rows": lambda X: X[np.arange(len(X)) % 40],
    "huge offset": lambda X: X + 1e9 * (np.arange(X.shape[1]) == 3),
    "scales": lambda X: X * np.geomspace(1e-30, 1e30, X.shape[1]),
    "outlier": lambda X: np.where(X.max() == X, 1e12, X),
    "mostly zero": lambda X: np.maximum(X - 1, 0),
    "float32": lambda X: (X.round(1) + 100).astype(np.float32),
    "integers": lambda X: (3 * X).astype(int),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("scoring", "n_columns"), [("neg_brier_score", 6), ("r2", 18)])
def test_awkward_tables(kind, scoring, n_columns, answered):
    X, y = table(scoring, n_columns=n_columns)
    check(model_for(scoring), AWKWARD[kind](X), y, scoring)
    assert any(answered)


@pytest.mark.parametrize("scoring", ["f1_macro", "neg_log_loss", "matthews_corrcoef"])
def test_many_named_classes_with_a_tiny_one_and_weights(scoring, answered):
    X, _ = table(scoring, decimals=1)
    y = np.array(list("abcdefg"))[np.r_[[6, 6], np.arange(len(X) - 2) % 6]]
    check(KNeighborsClassifier(), X, y, scoring, weights=np.linspace(0.1, 2, len(X)))
    assert all(answered)


@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
def test_behind_an_imputer(scaler, answered):
    X, y = table("r2", 400, decimals=1)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    check(model_for("r2", SimpleImputer(), scaler), X, y, "r2")
    assert all(answered)


@pytest.mark.parametrize("sparse_threshold", [0, 0.3])
def test_one_hot_columns(sparse_threshold, answered):
    X, y = table("accuracy", decimals=1)
    X = pd.DataFrame(X).add_prefix("x").astype({"x4": str}).assign(x5=lambda X: (X.x5 > 0).astype(str))
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        (StandardScaler(), make_column_selector(dtype_include="number")),
        sparse_threshold=sparse_threshold,
    )
    model = model_for("accuracy", columns)
    result = searchfs.search(model, X, y, each_kind_of_batch, scoring="accuracy", cv=2)
    for features, loss in result.history[["features", "loss"]].to_numpy():
        scores = cross_val_score(model, X[list(features)], y, cv=result.folds)
        assert loss == pytest.approx(-scores.mean())
    assert any(answered)


@pytest.mark.parametrize(
    ("scoring", "decimals", "options"),
    [
        ("r2", 12, {"weights": "distance"}),
        ("r2", 0, {}),
        ("accuracy", 2, {"p": 1}),
        ("roc_auc", 2, {"algorithm": "ball_tree", "n_neighbors": 1}),
    ],
)
def test_many_rows(scoring, decimals, options, answered):
    split = ShuffleSplit(1, test_size=300, random_state=0)
    X, y = table(scoring, 20_000, 10, decimals)

    def narrow_and_wide(run):
        run.evaluate([(0,), (0, 1), (0, 1, 2), range(5), range(10)])

    result = searchfs.search(model_for(scoring, **options), X, y, narrow_and_wide, scoring=scoring, cv=split)
    assert result.engine == "knn"
    assert_true_losses(result, X, y, scoring, rows=result.history)
    assert all(answered)


def test_subsets_beyond_the_cache_are_refitted(monkeypatch, answered):
    monkeypatch.setattr("searchfs._engines.neighbours.engine.CACHED_VALUES", 100)
    check(KNeighborsRegressor(), *table("r2", 100, 40), "r2")
    assert any(answered)
    assert not all(answered)


def test_a_lone_column_that_is_refitted_is_scaled_alone():
    check(model_for("r2", StandardScaler(), algorithm="brute"), *table("r2", 900, decimals=1), "r2")


def test_fewer_rows_than_a_tile(answered):
    check(KNeighborsRegressor(2), *table("r2", 12), "r2")
    assert all(answered)


@pytest.mark.parametrize("name", ["spambase", "ionosphere", "madelon", "colon"])
def test_real_data_with_ties(name, answered):
    X, y = load(name)
    X, y = X.to_numpy(float)[:: 1 + len(X) // 1000, :7], y[:: 1 + len(X) // 1000]
    check(model_for("roc_auc", StandardScaler()), X, y, "roc_auc")
    assert all(answered)


def test_forward_selection_on_sonar_chooses_what_scikit_learn_does():
    X, y = load("sonar")
    model = model_for("accuracy", StandardScaler())
    result = searchfs.search(model, X, y, "sfs", scoring="accuracy", cv=5, n_features=10)
    assert result.engine == "knn"
    assert np.flatnonzero(result.support).tolist() == [9, 10, 22, 26, 29, 32, 47, 51, 53, 57]


def test_threads_and_pieces_change_nothing(monkeypatch):
    X, y = table("r2", 400, 10, decimals=1)
    alone = searchfs.search(KNeighborsRegressor(), X, y, "sbs").history
    monkeypatch.setattr("searchfs._engines.accelerated.PIECE_SECONDS", 0)
    monkeypatch.setattr("searchfs._engines.accelerated.WORTH_THREADS", 0)
    together = searchfs.search(KNeighborsRegressor(), X, y, "sbs", n_jobs=2).history
    pd.testing.assert_frame_equal(alone, together, check_exact=True)


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 0},
        {"n_neighbors": 2.5},
        {"n_neighbors": 5_000},
        {"weights": np.ones_like},
        {"weights": "near"},
        {"algorithm": "tree"},
        {"leaf_size": 0},
        {"p": 3},
        {"metric": "cosine"},
        {"metric_params": {"w": [1, 2]}},
        {"n_jobs": 0},
    ],
)
def test_other_options_are_left_to_refitting(options):
    with pytest.raises(Unsupported, match=next(iter(options))):
        engine_for(KNeighborsClassifier(**options))
