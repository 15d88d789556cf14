import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LassoLars, LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import brier_score_loss, mean_squared_error
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import searchfs
from searchfs import Holdout, InSample
from searchfs._results import candidates

X, y = (part[:150] for part in load_diabetes(return_X_y=True, as_frame=True))
X = X[["age", "bmi", "bp", "s1", "s2", "s3", "s5"]] * 20
high = y > y.median()
MODEL = Ridge()
STORED = Path(__file__).parents[1] / "stored"


def fold_losses(result, columns, X, y, weights=None):
    """By a plain clone, fit and score."""
    table, losses = X[[name for name in X if name in columns]].to_numpy(), []
    for train, test in result.folds:
        model = clone(result.estimator) if columns else DummyRegressor()
        model.fit(
            table[train], y.iloc[train], **({} if weights is None else {"sample_weight": weights[train]})
        )
        if hasattr(model, "predict_proba"):
            losses.append(brier_score_loss(y.iloc[test], model.predict_proba(table[test])[:, 1]))
        else:
            scored = None if weights is None else weights[test]
            losses.append(mean_squared_error(y.iloc[test], model.predict(table[test]), sample_weight=scored))
    return np.array(losses)


def assert_true(result, frame, X, y, weights=None, groups=None, tries_all=True):
    members = {name: set((groups or {}).get(name, [name])) for name in frame.index}
    chosen = set(result.features)
    own = fold_losses(result, chosen, X, y, weights)

    def changes(columns):
        return fold_losses(result, columns, X, y, weights) - own

    def close(value):
        return pytest.approx(value, abs=1e-6 * abs(result.loss), nan_ok=True)

    assert set().union(*(members[name] for name in frame.index[frame["chosen"]])) == chosen
    others = frame.index[~frame["chosen"]]
    for name, row in frame.iterrows():
        expected = changes(chosen ^ members[name])
        assert row["loss_change"] == close(expected.mean())
        assert row["se"] == close(pd.Series(expected).sem())
        if not row["chosen"] or others.empty:
            assert row["substitute"] is None
            assert np.isnan(row["substitute_change"])
            continue
        tried = others if tries_all else [row["substitute"]]
        swaps = {other: changes(chosen - members[name] | members[other]).mean() for other in tried}
        assert row["substitute_change"] == close(swaps[row["substitute"]])
        assert row["substitute_change"] == close(min(swaps.values()))


def count_fits(monkeypatch, kind):
    fits, fit = [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda self, X, y, **params: fits.append(1) or fit(self, X, y, **params))
    return fits


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (MODEL, y),
        (Lasso(), y),
        (LassoLars(), y),
        (make_pipeline(StandardScaler(), KNeighborsRegressor()), y),
        (RandomForestRegressor(3, max_depth=3), y),
        (GaussianNB(), high),
        (LogisticRegression(), high),
    ],
)
def test_every_loss_is_the_real_estimators(model, target):
    result = searchfs.search(model, X, target, "sfs", n_features=2, cv=3)
    frame = result.explain(X, target)
    assert list(frame) == ["chosen", "loss_change", "se", "substitute", "substitute_change"]
    assert (frame.index.name, sorted(frame.index)) == ("feature", sorted(X))
    assert frame["chosen"].tolist() == [True] * 2 + [False] * 5
    assert frame["loss_change"][:2].is_monotonic_decreasing
    assert frame["loss_change"][2:].is_monotonic_increasing
    assert_true(result, frame, X, target, tries_all=not isinstance(model, RandomForestRegressor))


@pytest.mark.parametrize("size", [1, 7])
def test_one_feature_is_set_against_the_constant_and_all_have_no_substitute(size):
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    result = searchfs.search(MODEL, X, y, "sfs", n_features=size, sample_weight=weights, cv=3)
    assert_true(result, result.explain(X, y, sample_weight=weights), X, y, weights)


def test_groups_and_fixed_features_have_a_row_and_screened_columns_none():
    table, groups = X.assign(flat=1.0), {"lipids": ["s1", "s2"], "body": ["bmi", "s5"], "alone": ["s3"]}
    result = searchfs.search(
        MODEL, table, y, "sfs", n_features=2, fixed=["s1"], feature_groups=groups, screen="constant", cv=3
    )
    frame = result.explain(table, y)
    assert frame.index[:2].tolist() == ["body", "lipids"]
    assert sorted(frame.index[2:]) == ["age", "alone", "bp"]
    assert_true(result, frame, table, y, groups=groups)


def test_a_group_that_has_another_columns_name_is_told_apart():
    result = searchfs.search(MODEL, X, y, "sfs", n_features=1, feature_groups={"age": ["bmi", "s5"]})
    assert {"age", "age (group)"} < set(result.explain(X, y).index)


def test_a_copy_is_a_free_substitute_and_labels_keep_their_type():
    table = X.assign(copy=X["bmi"]).set_axis(range(10, 18), axis=1)
    frame = searchfs.search(MODEL, table, y, "sfs", n_features=2).explain(table, y)
    assert frame.loc[11, ["substitute", "substitute_change"]].tolist() == [17, 0]
    assert isinstance(frame.loc[11, "substitute"], int)


def test_a_given_validation_set_is_taken_either_way():
    holdout = Holdout(X=X[100:], y=y[100:])
    result = searchfs.search(MODEL, X[:100], y[:100], "sfs", n_features=2, evaluator=holdout)
    frame = result.explain(X[:100], y[:100], evaluator=holdout)
    pd.testing.assert_frame_equal(frame, result.explain(X, y))
    assert frame["se"].isna().all()
    assert_true(result, frame, X, y)
    with pytest.raises(ValueError, match=r"150 rows of the search; got 100.*evaluator=Holdout"):
        result.explain(X[:100], y[:100])


@pytest.mark.parametrize("model", [MODEL, LassoLars()])
def test_other_data_are_refused(model):
    result = searchfs.search(model, X, y, "sfs", n_features=2, cv=3)
    for data in ((X[::-1], y[::-1]), (X, y * 1.01), (X, y, np.arange(1, 151))):
        with pytest.raises(ValueError, match="takes the data of the search"):
            result.explain(*data)
    with pytest.raises(ValueError, match="150 rows of the search; got 300"):
        result.explain(pd.concat([X, X]), pd.concat([y, y]))
    with pytest.raises(ValueError, match="X lacks"):
        result.explain(X[result.features], y)
    pd.testing.assert_frame_equal(result.explain(X.iloc[:, ::-1], y), result.explain(pl.from_pandas(X), y))


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="minimize has no estimator"):
        searchfs.minimize(len, 7, "sfs").explain(X, y)
    result = searchfs.search(MODEL, X, y, "sfs", n_features=1)
    for name in ("evaluator", "exhaustive", "n_jobs"):
        with pytest.raises((TypeError, ValueError), match=f"{name} takes"):
            result.explain(X, y, **{name: "all"})


@pytest.mark.parametrize(("criterion", "price"), [("aic", 2), ("bic", np.log(len(y)))])
@pytest.mark.parametrize("size", [1, 3])
def test_information_criteria(criterion, price, size):
    result = searchfs.search(LinearRegression(), X, y, "sfs", n_features=size, evaluator=InSample(criterion))
    chosen = set(result.features)
    own = fold_losses(result, chosen, X, y)[0]
    for name, row in result.explain(X, y).iterrows():
        fit = len(y) * np.log(fold_losses(result, chosen ^ {name}, X, y)[0] / own)
        assert row["loss_change"] == pytest.approx(fit + (-price if row["chosen"] else price))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_a_failing_subset_has_an_infinite_loss_and_is_no_substitute():
    table = X[["bmi", "s5", "bp", "age"]]

    def make(columns):
        return make_pipeline(PCA(2), Ridge(alpha=-1 if "age" in columns and len(columns) < 4 else 1))

    result = searchfs.search(make, table, y, "exhaustive", n_features=2, cv=2)
    frame = result.explain(table, y)
    assert frame["loss_change"].drop("bp").tolist() == [np.inf] * 3
    assert frame["se"].drop("bp").isna().all()
    assert frame["substitute"][:2].tolist() == ["bp", "bp"]
    assert "n_components=2" in frame.attrs["first_failure"]


def test_params_and_groups_reach_the_fit():
    groups, params = np.arange(len(y)) % 6, {"sample_weight": np.arange(1.0, 151)}

    class Grouped(RidgeCV):
        def fit(self, X, y, groups=None, sample_weight=None):
            folds = list(self.cv.split(X, y, groups))
            self.model_ = RidgeCV([10.0], cv=folds).fit(X, y, sample_weight=sample_weight)
            return self

        def predict(self, X):
            return self.model_.predict(X)

    table = X[["bmi", "s5"]]
    options = {"groups": groups, "params": params}
    result = searchfs.search(Grouped(cv=GroupKFold(2)), table, y, "exhaustive", cv=2, **options)
    change = result.explain(table, y, **options)["loss_change"].min()
    assert change == pytest.approx(result.by_size["loss"][0] - result.loss)
    with pytest.raises(ValueError, match="takes the data of the search"):
        result.explain(table, y, groups=groups)


def test_a_subset_behind_the_front_is_explained_in_a_score():
    result = searchfs.search(MODEL, X, y, "exhaustive", scoring="r2", max_features=2)
    worse = result.select(lambda front: pd.Series({"features": ["age"]}))
    frame = worse.explain(X, y)
    assert frame["substitute"].iloc[0] == result.front["features"][0][0]
    assert frame["substitute_change"].iloc[0] == pytest.approx(result.front["loss"][0] - worse.loss)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_results_of_format_1():
    table, target = (part[:80] for part in load_diabetes(return_X_y=True, as_frame=True))
    grouped = pickle.loads((STORED / "grouped.pkl").read_bytes())
    frame = grouped.explain(table, target)
    assert "s5 + s6" in frame.index
    assert_true(grouped, frame, table, target, groups={name: name.split(" + ") for name in frame.index})
    by_bic = pickle.loads((STORED / "in_sample.pkl").read_bytes()).result_
    assert (by_bic.explain(table, target)["loss_change"] > 0).all()
    with pytest.raises(ValueError, match="80 rows of the search"):
        grouped.explain(table[:50], target[:50])


def wide(n_columns):
    """The target follows x0 and x1, the last column is nearly x0, and the one before it helps a little."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, n_columns))).add_prefix("x")
    table.iloc[:, -1] = table["x0"] + 0.3 * rng.normal(size=200)
    return table, 2 * table["x0"] + 2 * table["x1"] + 1.2 * table.iloc[:, -2] + 0.3 * rng.normal(size=200)


def test_an_exact_engine_scores_thousands_without_a_fit(monkeypatch):
    table, target = wide(3000)
    result = searchfs.search(MODEL, table, target, "sfs", n_features=2)
    fits = count_fits(monkeypatch, Ridge)
    frame = result.explain(table, target)
    assert len(fits) <= 5
    assert frame["loss_change"].notna().sum() == 3000
    assert (frame.loc["x0", "substitute"], frame.index[2]) == ("x2999", "x2998")


def test_an_estimating_engine_only_shortlists(monkeypatch):
    monkeypatch.setattr(candidates, "N_TRUE_ADDITIONS", 5)
    table, target = wide(40)
    result = searchfs.search(LogisticRegression(), table, target > 0, "sfs", n_features=2, fixed=["x0"], cv=2)
    fits = count_fits(monkeypatch, LogisticRegression)
    frame = result.explain(table, target > 0)
    assert len(fits) <= 2 * (1 + 2 + 5 + 2 * 4) + 2
    assert frame["loss_change"].notna().tolist() == [True] * 7 + [False] * 33
    assert (frame.loc["x0", "substitute"], frame.index[2]) == ("x39", "x38")
    swapped = fold_losses(result, {"x39", "x1"}, table, target > 0).mean()
    assert frame.loc["x0", "substitute_change"] == pytest.approx(swapped - result.loss)
    assert result.explain(table, target > 0, exhaustive=True)["loss_change"].notna().all()


@pytest.mark.parametrize("kind", ["sparse", "mixed"])
def test_without_an_engine_the_f_test_picks_what_is_tried(monkeypatch, kind):
    monkeypatch.setattr(candidates, "ALWAYS_AFFORDED", 12)
    table, target = wide(24)
    if kind == "sparse":
        model, table = Lasso(0.01), sparse.csr_array(table)
    else:
        for name in ("x0", "x23"):
            table[name] = pd.cut(table[name], [-9, -0.5, 0.5, 9]).astype(str)
        table.loc[3, "x1"] = np.nan
        encode = make_column_transformer((OneHotEncoder(), ["x0", "x23"]), remainder=SimpleImputer())
        model = make_pipeline(encode, Lasso(0.01, warm_start=True))
    result = searchfs.search(model, table, target, "sfs", n_features=2, fixed=["x0", "x1"], cv=2)
    frame = result.explain(table, target)
    assert frame["loss_change"].notna().sum() == 2 + 6
    assert (frame.loc["x0", "substitute"], frame.index[2]) == ("x23", "x22")
    if kind == "sparse":
        whole = result.explain(table, target, exhaustive=True)["loss_change"]
        assert whole.notna().all()
        assert whole[frame.index[:8]].tolist() == frame["loss_change"][:8].tolist()


def test_of_many_chosen_features_only_the_most_needed_get_a_substitute(monkeypatch):
    monkeypatch.setattr(candidates, "ALL_REPLACED", 3)
    monkeypatch.setattr(candidates, "FEWEST_REPLACED", 2)
    result = searchfs.search(MODEL, X, y, "sfs", n_features=5)
    frame, whole = result.explain(X, y), result.explain(X, y, exhaustive=True)
    assert frame["substitute"].notna().tolist() == [True] * 2 + [False] * 5
    assert whole["substitute"].notna().sum() == 5
    pd.testing.assert_frame_equal(frame[:2], whole[:2])


def test_of_tied_substitutes_the_most_alike_is_named():
    table, _ = wide(12)
    classes = np.sign(table["x1"])
    table["x1"] += 9 * classes
    result = searchfs.search(
        GaussianNB(), table, classes, "sfs", n_features=2, fixed=["x0", "x1"], scoring="accuracy"
    )
    assert result.explain(table, classes).loc["x0", ["substitute", "substitute_change"]].tolist() == [
        "x11",
        0,
    ]
