import numpy as np
import pytest
from oracles import assert_true_losses
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression

import searchfs
from searchfs.strategies import SBS, SFS

X, y = load_diabetes(return_X_y=True, as_frame=True)


@pytest.mark.parametrize(
    "form", [lambda rows: rows, lambda rows: rows.iloc[0], lambda rows: next(rows.itertuples())]
)
def test_a_function_gets_the_subset_that_it_names(form):
    result = searchfs.search(LinearRegression(), X, y, "sfs", max_features=3)
    rows = result.history.iloc[[12]]
    chosen = result.select(lambda front: form(rows))
    assert (chosen.features, chosen.loss) == (rows["features"].item(), rows["loss"].item())
    assert chosen.features != result.select(2).features


def test_a_row_of_numbers_gives_its_size():
    result = searchfs.search(LinearRegression(), X, y, "sfs", max_features=3)
    assert result.select(lambda front: front[["n_features", "loss"]].iloc[1]).n_features == 2


def test_an_estimate_or_a_subset_out_of_bounds_cannot_be_chosen():
    result = searchfs.search(LogisticRegression(), X, y > 140, "sfs", n_features=2)
    for row in (result.history["loss"][:10].idxmin(), result.history["loss"][10:].idxmax()):
        with pytest.raises(ValueError, match="real estimator has scored"):
            result.select(lambda front, row=row: result.history.iloc[row])


@pytest.mark.parametrize(
    ("strategy", "size", "best"), [(SFS(tol=0.5), 2, 3), (SBS(tol=2), 4, 5), (SFS(), 5, 5)]
)
def test_a_walk_with_tol_answers_where_it_ended(strategy, size, best):
    result = searchfs.minimize(lambda subset: [None, 10, 5, 4.9, 1, 0][len(subset)], 5, strategy)
    assert (result.n_features, result.select("best").n_features) == (size, best)
    assert result.select("best").select("auto").n_features == size


def test_a_strategy_may_recommend_only_what_it_has_scored():
    def strategy(run):
        with pytest.raises(ValueError, match="has been evaluated"):
            run.recommend([2])
        run.evaluate(np.array([[0], [2]]))
        run.recommend([2])

    assert searchfs.minimize(sum, 3, strategy).features == ["x2"]
    assert searchfs.minimize(sum, 3, [strategy, "sfs"]).features == ["x0"]


def test_a_size_that_was_not_confirmed_is_refused_with_advice():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(60, 14))
    target = table[:, 0] + rng.normal(size=60)
    result = searchfs.search(Lasso(0.01), table, target, "sfs", cv=2)
    assert (result.engine, len(result.front) < 10) == ("lasso", True)
    missing = min(set(range(1, 15)).difference(result.by_size["n_features"]))
    with pytest.raises(ValueError, match=f"Search with n_features={missing} "):
        result.select(missing)
    assert_true_losses(result, table, target, "neg_mean_squared_error")
