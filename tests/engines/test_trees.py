"""The tree engine against scikit-learn: exactly where chance plays no part, and else over many seeds."""

import numpy as np
import pandas as pd
import pytest
from datasets import california
from oracles import assert_true_losses, plain_loss, probe
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines import build_engines, engine_for
from searchfs._engines.trees import bags as tree_bags
from searchfs._engines.trees.options import OPTIONS
from searchfs._evaluation.per_fold import Unsupported
from searchfs._evaluation.prepared import prepare
from searchfs._evaluation.problem import make_problem

SEEDS = range(30)
ALL = tuple(range(6))
WEIGHTS = np.random.default_rng(1).lognormal(size=400) * (np.arange(400) % 9 > 0)


def table(n_classes, n_rows=400, seed=0):
    """Three columns matter, one sparse and with ties; one is constant. Classes are unequal in size."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    X[:, 2], X[:, 5] = (2 * X[:, 2]).round().clip(0), 1
    y = 2 * X[:, 0] + np.abs(X[:, 1]) + X[:, 2] + 0.5 * rng.normal(size=n_rows)
    return X, np.digitize(y, np.quantile(y, np.linspace(0, 1, n_classes + 1)[1:-1] ** 2)) if n_classes else y


def table_for(model, n_classes=2, **options):
    return table(n_classes if is_classifier(model) else 0, **options)


def engine_of(model, X, y, weights=None, scoring=None):
    """The engine that trains on the first half of the rows."""
    halves = searchfs.CrossValidation([np.array_split(np.arange(len(y)), 2)])
    problem = make_problem(model, X, y, scoring=scoring, evaluator=halves, sample_weight=weights, seed=0)
    model = problem.estimator
    return build_engines(engine_for(model), model, problem, prepare(problem))[0]


def fitted(engine, X, y, columns):
    train, model = engine.fold.prepared.train, clone(engine.fold.problem.estimator)
    return model.fit(X[train][:, columns], y[train], sample_weight=engine.fold.weights)


def outputs(engine, X, y, columns):
    """The engine's, and the real model's."""
    respond = getattr(fitted(engine, X, y, columns), engine.response)
    return engine.respond(Batch([columns]))[0], respond(X[engine.fold.prepared.test][:, columns])


def forest(kind, **options):
    return kind(**{"n_estimators": 4} | options)


def name(value):
    return " ".join(repr(value).split()) if hasattr(value, "fit") else None


def assert_means_agree(differences):
    """Within four standard errors."""
    differences = np.array(differences)
    limit = 4 * differences.std(axis=0, ddof=1) / np.sqrt(len(differences)) + 1e-9
    assert (np.abs(differences.mean(axis=0)) <= limit).all(), (differences.mean(axis=0), limit)


EVERY_OPTION = [
    forest(RandomForestClassifier),
    forest(RandomForestClassifier, n_estimators=1, n_jobs=1, verbose=False),
    forest(RandomForestClassifier, criterion="entropy", max_depth=2),
    forest(RandomForestClassifier, max_features="log2", min_samples_leaf=15),
    forest(RandomForestClassifier, max_features=None, min_impurity_decrease=0.02),
    forest(RandomForestClassifier, class_weight="balanced", max_depth=1),
    forest(RandomForestClassifier, class_weight="balanced_subsample", max_depth=1),
    forest(RandomForestClassifier, bootstrap=False, max_features=1),
    forest(RandomForestRegressor),
    forest(RandomForestRegressor, max_features=0.4, max_samples=0.2),
    forest(RandomForestRegressor, max_features="sqrt", min_samples_split=0.3),
    forest(RandomForestRegressor, max_samples=12, oob_score=True),
    forest(ExtraTreesClassifier),
    forest(ExtraTreesClassifier, criterion="log_loss", max_features=4, max_depth=3),
    forest(ExtraTreesClassifier, class_weight={0: 6}, min_samples_split=40),
    forest(ExtraTreesRegressor),
    forest(ExtraTreesRegressor, bootstrap=True, max_features=99),
    forest(ExtraTreesRegressor, min_samples_leaf=0.1, max_features=2),
    forest(ExtraTreesRegressor, min_weight_fraction_leaf=0.15),
    forest(ExtraTreesRegressor, min_impurity_decrease=0.2),
    DecisionTreeClassifier(),
    DecisionTreeClassifier(splitter="random", max_features="sqrt"),
    DecisionTreeRegressor(),
    DecisionTreeRegressor(max_features=1, max_depth=4),
]


def test_every_option_on_the_allow_list_is_tested():
    changed = {key for model in EVERY_OPTION for key in OPTIONS if f"{key}=" in repr(model)}
    assert set(OPTIONS) - changed <= {"random_state", "verbose"}


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
@pytest.mark.parametrize(("n_classes", "weights"), [(2, None), (4, WEIGHTS)], ids=["plain", "weighted"])
@pytest.mark.parametrize("model", EVERY_OPTION, ids=name)
def test_mean_loss_over_seeds_is_scikit_learns(model, n_classes, weights):
    differences = []
    for seed in SEEDS:
        # On one table, scikit-learn's rounding would break the same ties the same way with every seed.
        X, y = table_for(model, n_classes, seed=seed)
        engine = engine_of(clone(model).set_params(random_state=seed), X, y, weights)
        ours, real = engine.fold.scorer.of_outputs(np.array(outputs(engine, X, y, ALL)), engine.response)
        differences.append(ours - real)
    assert_means_agree(differences)


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesRegressor])
def test_chosen_subsets_are_no_worse_than_refittings(kind):
    differences = []
    for seed in SEEDS:
        model = forest(kind, n_estimators=3, max_depth=4)
        X, y = table_for(model, n_rows=300, seed=seed)
        options = {"n_features": 2, "cv": 2, "random_state": seed}
        results = [
            searchfs.search(model, X[:, :5], y, "sfs", engine=one, **options) for one in ("auto", "refit")
        ]
        assert [result.engine for result in results] == ["trees", "refit"]
        # With the search's own seed, refitting would be paid for having picked the luckiest draws.
        model.set_params(random_state=seed + 100)
        scoring = "neg_brier_score" if is_classifier(model) else "neg_mean_squared_error"
        ours, real = (
            plain_loss(model, X, y, np.flatnonzero(one.support), one.folds, scoring) for one in results
        )
        differences.append(ours - real)
    assert np.mean(differences) <= 2 * np.std(differences, ddof=1) / np.sqrt(len(differences))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(min_samples_leaf=12),
        DecisionTreeRegressor(min_weight_fraction_leaf=0.1, min_samples_leaf=6),
        DecisionTreeRegressor(min_samples_split=0.2, min_samples_leaf=4, min_impurity_decrease=0.05),
        DecisionTreeClassifier(max_depth=2, class_weight="balanced"),
        DecisionTreeClassifier(min_impurity_decrease=0.03),
        DecisionTreeClassifier(min_impurity_decrease=0.1, criterion="entropy"),
        forest(RandomForestRegressor, min_samples_leaf=12, max_samples=0.8),
        forest(RandomForestClassifier, max_depth=1, max_features=None, class_weight="balanced"),
        forest(RandomForestClassifier, max_depth=1, max_features=None, class_weight="balanced_subsample"),
        forest(RandomForestClassifier, max_depth=1, max_features=None, class_weight={1: 3}, bootstrap=False),
    ],
    ids=name,
)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_without_column_draws_or_ties_the_model_is_scikit_learns(model, weights, n_classes):
    X, y = table_for(model, n_classes)
    engine = engine_of(model, X, y, weights)
    np.testing.assert_allclose(*outputs(engine, X, y, ALL), atol=1e-9)
    np.testing.assert_allclose(
        engine.importances(ALL), fitted(engine, X, y, ALL).feature_importances_, atol=1e-6
    )


@pytest.mark.parametrize("n_classes", [0, 2, 12])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_trees_on_one_awkward_column_are_scikit_learns(n_classes, dtype):
    X, y = table(n_classes, n_rows=1_000)
    x = X[:, 0]
    X = np.column_stack(
        [x, X[:, 2], X[:, 5], x + 1e6, x + 1e12, x * 1e-9, x * 1e30, x > 2, x.clip(0.5)]
    ).astype(dtype)
    engine = engine_of(forest(RandomForestClassifier if n_classes else RandomForestRegressor), X, y)
    for column in range(X.shape[1]):
        np.testing.assert_allclose(*outputs(engine, X, y, (column,)), atol=1e-9, err_msg=str(column))


def test_small_nodes_of_a_long_table_are_scikit_learns():
    X, y = table(0, n_rows=60_000)
    engine = engine_of(DecisionTreeRegressor(min_samples_leaf=15), X, y)
    ours, real = outputs(engine, X, y, (0, 1))
    assert np.isclose(ours, real).mean() > 0.995


def test_constant_columns_do_not_end_a_branch():
    X, y = table(2)
    X[:, 1:] = 7
    engine = engine_of(forest(RandomForestClassifier, max_features=1), X, y)
    np.testing.assert_allclose(*outputs(engine, X, y, ALL), atol=1e-12)


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
def test_after_a_constant_draw_the_next_column_is_taken_good_or_bad(kind):
    X, y = table(0)
    X = np.hstack([X[:, [0, 3, 4]], np.zeros((400, 30))])
    shares = engine_of(kind(2_000, max_depth=1, max_features=1), X, y).importances(tuple(range(33)))
    np.testing.assert_allclose(shares[:3], 1 / 3, atol=0.04)


def test_equal_columns_are_drawn_equally_often():
    X, y = table(0)
    model = RandomForestRegressor(2_000, max_depth=1, max_features=3)
    shares = engine_of(model, np.tile(X[:, :1], 10), y).importances(tuple(range(10)))
    np.testing.assert_allclose(shares, 0.1, atol=0.025)


@pytest.mark.parametrize(
    "kind", [RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor]
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_subsets_output_does_not_depend_on_its_batch(kind, n_classes, monkeypatch):
    model = forest(kind, n_estimators=7)
    X, y = table_for(model, n_classes)
    X = np.hstack([X, X[:, :3], -X[:, :3]])
    engine = engine_of(model, X, y, WEIGHTS)
    monkeypatch.setattr(tree_bags, "BLOCK_VALUES", 400)
    in_blocks = engine_of(model, X, y, WEIGHTS)
    batch = Batch([(column,) for column in range(12)] + [(0, 1), (2, 3, 11), ()], base=(1, 2, 5, 6, 9))
    alone = [in_blocks.respond(Batch([subset]))[0] for subset in batch]
    monkeypatch.undo()
    np.testing.assert_array_equal(engine.respond(batch), alone)


def test_threads_change_nothing():
    X, y = table(3)
    one, two = (
        searchfs.search(RandomForestClassifier(20), X, y, probe, cv=2, n_jobs=n, n_features=6) for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one.history, two.history, check_exact=True)


def test_a_generator_as_random_state_is_followed_and_left_alone():
    X, y = table(0)
    generator = np.random.RandomState(3)
    engine = engine_of(forest(RandomForestRegressor, random_state=generator), X, y)
    np.testing.assert_allclose(*outputs(engine, X, y, (0,)), atol=1e-9)
    assert generator.rand() == np.random.RandomState(3).rand()


@pytest.mark.parametrize(
    ("scoring", "n_classes"),
    [("accuracy", 2), ("roc_auc", 2), ("f1_macro", 3), ("neg_log_loss", 3), ("matthews_corrcoef", 3)],
)
def test_each_response_with_string_labels_and_a_tiny_class(scoring, n_classes):
    X, y = table(n_classes)
    y[y == 0] = 1
    y[[0, 1, 200, 201]] = 0
    labels = np.array(["rare", "b", "a"])[y]
    engine = engine_of(forest(RandomForestClassifier), X, labels, scoring=scoring)
    problem = engine.fold.problem
    expected = plain_loss(problem.estimator, X, labels, (0,), problem.folds, scoring)
    assert engine.losses(Batch([(0,)])) == pytest.approx([expected])


def test_reported_losses_are_true_behind_a_pipeline():
    X, y = table(0)
    X[::7, 0] = np.nan
    model = make_pipeline(SimpleImputer(), StandardScaler(), forest(ExtraTreesRegressor))
    result = searchfs.search(model, X, y, "sfs", scoring="r2", cv=3, sample_weight=WEIGHTS, max_features=3)
    assert result.engine == "trees"
    assert "estimated" in set(result.history["status"])
    assert {"x0", "x2"} <= set(result.features)
    assert_true_losses(result, X, y, "r2", WEIGHTS)


def test_mean_importances_over_seeds_are_scikit_learns():
    X, y = table(3)
    engines = [engine_of(forest(ExtraTreesClassifier, random_state=seed), X, y) for seed in SEEDS]
    columns = (0, 2, 3, 5)
    assert_means_agree(
        [one.importances(columns) - fitted(one, X, y, columns).feature_importances_ for one in engines]
    )


def test_rfe_on_california():
    result = searchfs.search(ExtraTreesRegressor(25), *california(), "rfe", n_features=4, cv=2)
    assert result.engine == "trees"
    assert np.flatnonzero(result.support).tolist() == [0, 5, 6, 7]


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(ccp_alpha=0.1),
        DecisionTreeRegressor(max_leaf_nodes=5),
        DecisionTreeRegressor(criterion="absolute_error"),
        RandomForestRegressor(warm_start=True),
    ],
    ids=name,
)
def test_other_options_are_left_to_refitting(model):
    with pytest.raises(Unsupported, match="does not take"):
        engine_of(model, *table(0))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(criterion="entropy"),
        DecisionTreeRegressor(splitter="worst"),
        DecisionTreeRegressor(max_depth=0),
        DecisionTreeRegressor(max_depth=2.0),
        DecisionTreeRegressor(min_samples_split=1),
        DecisionTreeRegressor(min_samples_leaf=1.0),
        DecisionTreeRegressor(min_weight_fraction_leaf=0.6),
        DecisionTreeRegressor(min_impurity_decrease=-1),
        DecisionTreeRegressor(max_features=1.5),
        DecisionTreeRegressor(max_features="auto"),
        DecisionTreeRegressor(random_state=-1),
        DecisionTreeClassifier(class_weight="balanced_subsample"),
        DecisionTreeClassifier(class_weight={"absent": 2}),
        RandomForestRegressor(0),
        RandomForestRegressor(n_jobs=0),
        RandomForestRegressor(max_samples=0),
        ExtraTreesRegressor(max_samples=0.5),
        ExtraTreesRegressor(oob_score=True),
    ],
    ids=name,
)
def test_what_scikit_learn_refuses_is_left_to_refitting(model):
    X, y = table_for(model)
    with pytest.raises(ValueError):  # noqa: PT011
        clone(model).fit(X, y)
    with pytest.raises(Unsupported):
        engine_of(model, X, y)


def test_numbers_that_the_kernels_would_treat_otherwise_are_left_to_refitting():
    X, y = table(0)
    for reason, inputs in [
        ("missing", (np.where(X > 2, np.nan, X), y)),
        ("float32", (X * 1e39, y)),
        ("spread of y", (X, y * 1e-9)),
        ("spread of y", (X, y + 1e9)),
        ("orders of magnitude", (X, y, 0.5 ** np.arange(400))),
    ]:
        with pytest.raises(Unsupported, match=reason):
            engine_of(DecisionTreeRegressor(), *inputs)
