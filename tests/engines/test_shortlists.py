import numpy as np
import pandas as pd
import pytest
from oracles import assert_true_losses
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import BayesianRidge, Ridge, RidgeClassifier, SGDClassifier
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines.shortlists.families import Family, family_of
from searchfs._engines.shortlists.sample import screening_problem
from searchfs._engines.shortlists.screens import Screens
from searchfs._evaluation.problem import make_problem
from searchfs._evaluation.refit import Fitter
from searchfs.constraints import AtMost
from searchfs.strategies._walk import walk_forward

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 20))
noise = rng.normal(size=400) / 5
LINEAR = X[:, [3, 11, 17]] @ [3, 2, 1] + noise
INTERACTION = 2 * np.sign(X[:, 3]) + 1.5 * np.sign(X[:, 3] * X[:, 11]) + noise
TREE = DecisionTreeRegressor(max_depth=4)
BOOSTER = HistGradientBoostingRegressor(max_iter=60)


def raced(model, y, strategy="sfs", table=X, **options):
    options = {"race": True, "engine": "refit", "cv": 3} | options
    return searchfs.search(model, table, y, strategy, **options)


def n_screened_out(result):
    return int(np.isnan(result.record.history.fold_losses).all(axis=1).sum())


@pytest.mark.parametrize(
    ("model", "engine"),
    [(TREE, "refit"), (SVR(), "refit"), (BOOSTER, "auto"), (lambda columns: TREE, "auto")],
)
def test_a_feature_that_matters_only_beside_another_is_shortlisted(model, engine):
    result = raced(model, INTERACTION, n_features=2, engine=engine)
    assert result.columns == (3, 11)
    assert result.n_evals == 20 + 19
    assert n_screened_out(result) >= result.n_evals - 9


def test_a_linear_model_is_not_offered_what_only_trees_can_use():
    y = 2 * (X[:, :8] ** 2).sum(axis=1) + 3 * X[:, 15]
    result = raced(BayesianRidge(), y, n_features=1)
    assert result.columns == (15,)
    assert n_screened_out(result) >= 15
    assert_true_losses(result, X, y, "neg_mean_squared_error")


def test_a_kernel_model_is_offered_a_smooth_shape_before_steps_that_suit_trees():
    steps = (np.abs(X[:, :6]) % 0.8 > 0.4).sum(axis=1)
    y = 1.5 * steps + 0.6 * X[:, 15] ** 2
    plain = searchfs.search(SVR(gamma=0.2), X, y, "sfs", n_features=1, cv=3, engine="refit")
    assert raced(SVR(gamma=0.2), y, n_features=1).columns == plain.columns == (15,)


def test_the_kernel_screen_takes_gaps_constants_and_rows_without_weight():
    table = np.where(X[::-1] > 1.9, np.nan, X) * np.geomspace(1e-20, 1e20, 20)
    table[:, 0], table[:, 1] = 7, np.nan
    weights = np.arange(len(X)) % 2
    y = np.where(weights, np.sin(2 * X[:, 3]), 9 * X[:, 4])
    problem = make_problem(
        TREE, table, y, sample_weight=weights, evaluator=searchfs.CrossValidation(), seed=0
    )
    losses = Screens(problem, (), 1).smooth.losses(Batch([(3,), (3, 4, 5), (4,), (0,), (1,)])).mean(axis=1)
    assert losses[0] < 0.1 * np.var(y[1::2])
    assert losses[0] < losses[1] < losses[2]
    np.testing.assert_allclose(losses[2:], np.var(y[1::2]), rtol=0.1)


class OwnModel(RegressorMixin, BaseEstimator):
    pass


@pytest.mark.parametrize(
    ("model", "family"),
    [
        (make_pipeline(StandardScaler(), SGDClassifier()), Family.LINEAR),
        (SVR(kernel="linear"), Family.LINEAR),
        (BaggingRegressor(BayesianRidge()), Family.LINEAR),
        (BaggingRegressor(), Family.TREES),
        (make_pipeline(PolynomialFeatures(), BayesianRidge()), Family.OTHER),
        (OwnModel(), Family.OTHER),
    ],
)
def test_families(model, family):
    assert family_of(model) is family


@pytest.mark.parametrize("model", [TREE, BayesianRidge(), SVR()])
def test_removals(model):
    result = raced(model, LINEAR, "sbs", X[:, 3:18], n_features=2)
    assert result.columns == (0, 8)
    assert n_screened_out(result) > 10


@pytest.mark.parametrize(
    "model", [DecisionTreeClassifier(max_depth=3), SGDClassifier("log_loss", alpha=0.01)]
)
def test_several_classes_with_names(model):
    y = np.array(["a", "b", "c"])[np.where(X[:, 3] > 0.4, 2, X[:, 11] > 0)]
    result = raced(model, y, n_features=2)
    assert result.columns == (3, 11)
    assert n_screened_out(result) >= 30


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_the_target_may_have_any_unit(unit):
    assert raced(SVR(epsilon=0.1 * unit, C=unit, tol=1e-3 * unit), LINEAR * unit, n_features=1).columns == (
        3,
    )


def test_a_linear_classifier_is_screened_on_columns_of_any_scale():
    table = X * np.geomspace(1, 1e4, 20) + 1e5
    assert raced(RidgeClassifier(), LINEAR > 0, table=table, n_features=2).columns == (3, 11)


def test_gaps_and_categories():
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.05, np.nan, X)).add_prefix("x")
    table["kind"] = pd.Categorical(rng.choice(list("abcdef"), len(X)))
    y = LINEAR + 20 * table["kind"].isin(["b", "e"])
    result = raced(BOOSTER, y, table=table, n_features=2, engine="auto")
    assert result.columns == (3, 20)
    assert n_screened_out(result) > 30


def test_groups_fixed_features_and_constraints():
    result = raced(
        TREE,
        LINEAR,
        n_features=2,
        fixed=[3],
        feature_groups={"pair": [16, 17]},
        constraints=[AtMost(1, [3, 11])],
    )
    assert result.columns == (3, 16, 17)
    assert n_screened_out(result) > 10


def test_a_cheap_feature_is_not_cut_for_its_small_gain():
    y = X[:, :15].sum(axis=1) + 0.7 * X[:, 19]
    prices = dict.fromkeys(range(19), 100) | {19: 1}
    result = raced(BayesianRidge(), y, prices=prices, max_features=1)
    assert result.front["price"].tolist() == [1, 100]
    assert n_screened_out(result) > 10


@pytest.mark.parametrize("model", [TREE, BayesianRidge()])
def test_weights_decide_what_is_shortlisted(model):
    is_heavy = np.arange(len(X)) % 4 == 0
    y = np.where(is_heavy, X[:, 19], 3 * X[:, :14].sum(axis=1))
    assert raced(model, y, n_features=1, sample_weight=np.where(is_heavy, 1e4, 1)).columns == (19,)


def test_a_holdout_is_screened_and_its_rows_are_only_scored():
    result = searchfs.search(
        TREE, X, LINEAR, "sfs", n_features=2, race=True, engine="refit", evaluator=searchfs.Holdout()
    )
    assert result.columns == (3, 11)
    assert n_screened_out(result) >= 30
    tall, y = rng.normal(size=(40_000, 2)), np.arange(40_000) % 1_000 == 0
    holdout = searchfs.Holdout(X=tall[10_000:], y=y[10_000:])
    problem = make_problem(SGDClassifier(), tall[:10_000], y[:10_000], evaluator=holdout, seed=0)
    ((train, scored),) = screening_problem(problem, []).folds
    assert train.max() < 10_000 <= scored.min()
    assert (len(train), y[train].sum(), y[scored].sum()) == (8_000, 10, 30)


@pytest.mark.parametrize(
    ("table", "y", "options"),
    [
        (sparse.csr_matrix(X), LINEAR, {}),
        (X, np.c_[LINEAR, LINEAR], {}),
        (X, LINEAR, {"scoring": make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False)}),
        (X[:30], X[:30, 3], {}),
    ],
)
def test_folds_alone_race_where_no_screen_applies(table, y, options):
    result = raced(TREE, y, table=table, n_features=1, **options)
    assert result.columns == (3,)
    assert (result.history["status"] == "raced").any()
    assert n_screened_out(result) == 0


def test_steps_that_mix_columns_are_left_out_of_the_screen():
    result = raced(make_pipeline(PCA(), BayesianRidge()), LINEAR, n_features=2)
    assert result.columns == (3, 11)
    assert n_screened_out(result) >= 30


def test_threads_and_the_journal_change_nothing(tmp_path):
    options = {"max_features": 3, "engine": "auto"}
    first = raced(BOOSTER, INTERACTION, **options).history
    for other in ({"n_jobs": 2}, *[{"journal": tmp_path / "journal"}] * 2):
        pd.testing.assert_frame_equal(raced(BOOSTER, INTERACTION, **options, **other).history, first)


def test_tuning():
    result = raced(TREE, INTERACTION, n_features=2, tune={"max_depth": [1, 3]})
    assert (result.columns, result.best_params) == ((3, 11), {"max_depth": 3})
    assert n_screened_out(result) >= 30


@pytest.mark.parametrize("model", [TREE, BayesianRidge()])
def test_offspring(model):
    result = raced(model, LINEAR, "nsga2", max_evals=200)
    assert {3, 11} <= set(result.columns)
    assert n_screened_out(result) > 30


def test_a_shortlist_is_no_evaluation():
    def strategy(run):
        assert run.shortlist(run.space.additions((3,)), 2) == ([(3, 11), (3, 17)] if run.racing else [])
        assert run.n_evals == 0
        with pytest.raises(ValueError, match="count"):
            run.shortlist([(3,)], 0)
        run.evaluate([(3,)])

    for race in (True, False):
        assert raced(BayesianRidge(), LINEAR, strategy, race=race).n_evals == 1


def test_the_default_search_walks_forward_on_shortlists():
    result = searchfs.search(TREE, X, INTERACTION, engine="refit", cv=3, max_evals=40)
    assert result.select(2).columns == (3, 11)


def test_the_walk_does_not_spend_max_price_on_a_dear_twin():
    def walk(run):
        run.evaluate([(1,)])
        walk_forward(run)

    table = X.copy()
    table[:, 0] = X[:, 3] + 0.15 * X[:, 0]
    prices = {f"x{column}": 1 for column in range(20)} | {"x3": 3}
    assert raced(SVR(), LINEAR, walk, table, prices=prices, max_price=3).columns == (0, 11, 17)


def test_a_default_search_with_a_booster_is_counted_in_plain_cross_validations(monkeypatch):
    sizes, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda self, *cell: sizes.append(len(cell[0])) or fit(self, *cell))
    table = rng.normal(size=(1_500, 24))
    y = table @ 0.9 ** np.arange(24)
    result = searchfs.search(BOOSTER, table, y, cv=3)
    assert result.stop_reason == "max_evals"
    assert result.n_evals < 100
    assert sum(sizes) <= 3 * 6 * 24
    assert len(result.front) >= 5
    assert set(range(8)) <= set(result.columns)
    assert_true_losses(result, table, y, "neg_mean_squared_error", rows=result.front[-1:])


def test_wide_subsets_count_for_more_in_the_default_budget(monkeypatch):
    monkeypatch.setattr("searchfs.strategies._auto.DEFAULT_SECONDS", 0.2)
    table = rng.normal(size=(600, 120))
    narrow, wide = (searchfs.search(Ridge(), table, table[:, :count].sum(axis=1)) for count in (3, 120))
    assert len(wide.columns) == 120
    assert 240 <= wide.n_evals < 0.7 * narrow.n_evals
