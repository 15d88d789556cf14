"""Each method against published values, an independent implementation or a planted signal."""

import numpy as np
import pandas as pd
import pytest
from datasets import california, iris, load
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn import feature_selection
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris, load_wine, make_blobs
from sklearn.linear_model import LogisticRegression, Ridge, lars_path
from sklearn.metrics import mutual_info_score, r2_score, roc_auc_score
from sklearn.model_selection import KFold, ShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, minmax_scale, scale
from sklearn.tree import DecisionTreeClassifier

from searchfs import rank

MADELON = [28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455, 472, 475, 493]


def table(X, y, method, **options):
    """The ranking in column order."""
    labels = X.columns if isinstance(X, pd.DataFrame) else [f"x{j}" for j in range(np.shape(X)[1])]
    return rank(X, y, method, **options).loc[labels].reset_index(drop=True)


def scores(*args, **options):
    return table(*args, **options)["score"].to_numpy()


def kept(*args, **options):
    return np.flatnonzero(table(*args, **options)["keep"]).tolist()


def order(*args, **options):
    return np.argsort(-scores(*args, **options), kind="stable").tolist()


def numbers(text):
    return np.array(text.split(), dtype=float)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_constant_drops_the_second_column_of_ionosphere():
    ranking = rank(*load("ionosphere"), "constant")
    assert ranking.index[~ranking["keep"]].tolist() == ["V2"]


def test_constant_takes_any_dtype_and_counts_a_gap_as_a_value():
    X = pd.DataFrame(
        {
            "text": ["a", "a", "a"],
            "empty": [None, None, None],
            "gap": [1, 1, np.nan],
            "date": pd.to_datetime(["2020-01-01"] * 3),
            "huge": 2**62 + np.arange(3),
            "infinite": [np.inf, np.nan, np.inf],
        }
    )
    assert kept(X, None, "constant") == [2, 4, 5]


def test_quasi_constant_drops_at_the_share():
    rows = np.arange(200)
    X = pd.DataFrame(
        {"two": rows < 2, "three": np.where(rows < 3, "a", "b"), "gaps": np.where(rows, np.nan, 1)}
    )
    assert_allclose(scores(X, None, "quasi_constant"), [0.01, 0.015, 0.005])
    assert kept(X, None, "quasi_constant") == [1]
    assert kept(X, None, "quasi_constant", share=0.995) == [0, 1]


def test_variance():
    X = [[1, 2, 3], [1, 4, 7], [1, 4, 9]]
    assert_allclose(scores(X, None, "variance"), np.var(X, axis=0))
    assert kept(X, None, "variance") == [1, 2]
    assert kept(X, None, "variance", threshold=1) == [2]
    assert kept(np.full((7, 1), 0.1), None, "variance") == []


def test_duplicates_compares_values_not_codes_or_bytes():
    X = pd.DataFrame(
        {
            "a": [0.0, np.nan, 2],
            "same": pd.array([0, None, 2], dtype="Int64"),
            "signed": [-0.0, -np.nan, 2],
            "text": ["x", "y", "z"],
            "other_text": ["p", "q", "r"],
            "same_text": pd.Categorical(["x", "y", "z"]),
            "codes": [0, 1, 2],
        }
    )
    assert table(X, None, "duplicates")["group"].tolist() == [0, 0, 0, 3, 4, 3, 6]
    assert kept(X, None, "duplicates") == [0, 3, 4, 6]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_correlated_equals_a_greedy_pass_over_the_full_matrix(container, rng):
    X = rng.normal(size=(60, 40))[:, rng.integers(40, size=600)] + rng.normal(3, 0.5, size=(60, 600))
    close = np.abs(np.corrcoef(X.T)) > 0.8
    leaders, groups = [], []
    for column in range(600):
        groups.append(next((leader for leader in leaders if close[leader, column]), column))
        leaders += [column] * (groups[-1] == column)
    assert table(container(X), None, "correlated")["group"].tolist() == groups
    assert kept(container(X), None, "correlated") == leaders


def test_correlated_keeps_the_best_of_a_group_by_another_method(rng):
    y = rng.normal(size=200)
    X = np.column_stack([y + rng.normal(0, 0.4, 200), rng.normal(size=200), -y])
    assert kept(X, y, "correlated") == [0, 1]
    assert kept(X, y, "correlated", by="pearson") == [1, 2]
    assert order(X, y, "correlated", by="pearson") == [2, 1, 0]


@pytest.mark.parametrize(
    ("data", "method", "options", "expected", "tolerance"),
    [
        (california, "pearson", {}, ".70 .07 .14 .04 .02 .05 .23 .08", 0.005),
        (california, "distance_correlation", {}, ".66 .07 .31 .12 .08 .29 .25 .19", 0.005),
        (california, "f_test", {}, "14111.79 71.99 317.04 23.93 6.54 35.93 846.61 98.06", 0.005),
        (iris, "f_test", {}, "91.39 33.18 733.94 608.95", 0.005),
        (california, "mutual_info", {"n_neighbors": 5}, ".37 .03 .10 .03 .02 .09 .37 .46", 0.02),
        (iris, "mutual_info", {"n_neighbors": 5}, ".54 .28 .99 1.01", 0.02),
        (california, "linear_svm", {"C": 1e-4}, ".254 .026 .026 .017 .032 .010 .100 .037", 0.001),
        (california, "forest", {"n_estimators": 50}, ".52 .045 .031 .026 .027 .139 .106 .107", 0.01),
    ],
)
def test_published_scores(data, method, options, expected, tolerance):
    assert_allclose(scores(*data(), method, **options), numbers(expected), atol=tolerance)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_classes", [0, 2, 7])
def test_f_test_equals_scikit_learn(container, n_classes):
    X, y = load_diabetes(return_X_y=True)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    expected = (feature_selection.f_classif if n_classes else feature_selection.f_regression)(X, y)
    assert_allclose(table(container(X + 1), y, "f_test")[["score", "p_value"]].T, expected, rtol=1e-6)


def test_f_test_of_a_category_is_the_analysis_of_variance(rng):
    group = rng.choice(list("abcd"), 120)
    y = rng.normal(size=120) + (group == "c")
    expected = stats.f_oneway(*(y[group == level] for level in "abcd")).pvalue
    assert_allclose(table(group[:, None], y, "f_test")["p_value"], expected)


def test_fisher_is_between_over_within_class_variance():
    X, y = iris()
    means = pd.DataFrame(X).groupby(y).transform("mean")
    assert_allclose(scores(X, y, "fisher"), means.var() / (X - means).var())


def test_chi2_of_categories():
    answer = table(pd.DataFrame({"a": list("JJJBBBCCCCC")}), list("01020100122"), "chi2")
    assert answer["score"][0] == pytest.approx(1.76, abs=0.005)
    assert answer["p_value"][0] == pytest.approx(0.7798, abs=5e-5)


def test_chi2_of_booleans_and_of_counts():
    X, y = iris()
    X = load_iris().data.mean(axis=0) < X
    assert_allclose(scores(X, y, "chi2"), numbers("58.21 35.31 81.99 79.29"), atol=0.005)
    assert_allclose(scores(X, y, "chi2", counts=True), numbers("29.69 19.42 31.97 31.71"), atol=0.005)
    assert_allclose(table(X, y, "chi2", counts=True)["p_value"], feature_selection.chi2(X, y)[1])


@pytest.mark.parametrize("sign", [1, -1])
def test_bins_set_a_dominant_value_apart(sign, rng):
    x = np.where(np.arange(1000) < 950, 0, sign * rng.random(1000))
    assert scores(x[:, None], x != 0, "chi2") == pytest.approx(1000)


@pytest.mark.parametrize("classes", [False, True])
def test_mutual_info_equals_scikit_learn(classes, rng):
    X = np.column_stack([rng.normal(size=(300, 3)), rng.integers(3, size=300)])
    y = X[:, 0] + X[:, 1] ** 2 + X[:, 3]
    y = np.digitize(y, [1, 3]) if classes else y
    oracle = feature_selection.mutual_info_classif if classes else feature_selection.mutual_info_regression
    assert_allclose(
        scores(X, y, "mutual_info"), oracle(X, y, discrete_features=[3], random_state=0), atol=2e-3
    )


@pytest.mark.parametrize("classes", [False, True])
def test_distance_correlation_equals_its_definition(classes, rng):
    def centred(values):
        values = np.asarray(values)
        apart = np.abs(values[:, None] - values) if values.dtype.kind == "f" else values[:, None] != values
        return apart - apart.mean(0) - apart.mean(1)[:, None] + apart.mean()

    X = pd.DataFrame({"a": rng.normal(size=90), "b": rng.normal(size=90).round(), "c": list("xyz") * 30})
    y = X["a"] ** 2 + (X["c"] == "y")
    y = np.digitize(y, [0.5, 1.5]) if classes else y
    b = centred(y)
    columns = (centred(X[name]) for name in X)
    expected = [np.sqrt((a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum())) for a in columns]
    assert_allclose(scores(X, y, "distance_correlation"), expected)


def test_target_mean_on_titanic():
    X, y = load("titanic")
    X = X[["Sex"]].assign(Cabin=X["Cabin"].str[0])
    split = ShuffleSplit(1, test_size=0.3, random_state=0)
    assert_allclose(scores(X, y, "target_mean", cv=split), [0.7717, 0.6416], atol=5e-5)


def test_target_mean_scores_r2_and_the_mean_auc_of_many_classes(rng):
    x = rng.integers(6, size=300)
    y = x % 3 + rng.normal(size=300)
    train, test = np.arange(200), np.arange(200, 300)
    predicted = pd.Series(y[train]).groupby(x[train]).mean()[x[test]]
    constant = np.full(100, y[train].mean())
    expected = 1 - (1 - r2_score(y[test], predicted)) / (1 - r2_score(y[test], constant))
    assert scores(x[:, None], y, "target_mean", cv=[(train, test)]) == pytest.approx(expected)
    y = np.digitize(y, [0.5, 1.5])
    shares = pd.crosstab(x[train], y[train], normalize="index").loc[x[test]]
    expected = roc_auc_score(y[test], shares, multi_class="ovr")
    assert scores(x[:, None], y, "target_mean", cv=[(train, test)]) == pytest.approx(expected)


def test_single_feature_equals_a_cross_validated_tree(rng):
    X = rng.integers(20, size=(1500, 3))
    y = np.sin(X[:, 0] / 2) + X[:, 1] / 20 + rng.normal(size=1500) > 0.5
    tree, cv = DecisionTreeClassifier(max_depth=3), KFold(3)
    expected = [cross_val_score(tree, X[:, [j]], y, cv=cv, scoring="roc_auc").mean() for j in range(3)]
    assert_allclose(scores(X, y, "single_feature", cv=cv), expected)


def test_entropy_methods_on_iris():
    X, y = iris()
    X = X.astype(int)
    assert order(X, y, "mrmr")[:2] == [2, 3]
    assert order(X, y, "cfs")[:2] == [3, 2]
    assert order(X, y, "fcbf")[:2] == [3, 2]
    assert kept(X, y, "fcbf") == kept(X, y, "mrmr", n_features=2) == [2, 3]


def test_mrmr_orders_all_columns_as_its_definition_does():
    X, y = load_wine(return_X_y=True)
    X = (minmax_scale(X[:, :7]) * 4).round().astype(int)
    picked = []

    def criterion(j):
        redundancy = sum(mutual_info_score(X[:, j], X[:, s]) for s in picked)
        return mutual_info_score(X[:, j], y) - redundancy / max(len(picked), 1)

    while len(picked) < 7:
        picked.append(max(sorted(set(range(7)) - set(picked)), key=criterion))
    assert order(X, y, "mrmr") == picked


@pytest.mark.parametrize("method", ["mrmr", "cfs", "fcbf"])
def test_entropy_methods_pass_over_a_copy(method, rng):
    X = rng.normal(size=(1000, 6))
    X[:, 1] = X[:, 0] + rng.normal(0, 0.1, 1000)
    first, second = order(X, 1.2 * X[:, 0] + X[:, 4], method)[:2]
    assert first in (0, 1)
    assert second == 4


def test_relieff_on_iris():
    assert set(order(*iris(), "relieff")[:2]) == {2, 3}


def test_relieff_equals_its_definition(rng):
    X, y = rng.normal(size=(61, 5)), np.repeat([0, 1, 2], [35, 23, 3])
    scaled, priors = minmax_scale(X), np.bincount(y) / 61
    expected = np.zeros(5)
    for i, nearest in enumerate(np.argsort(cdist(scaled, scaled, "cityblock"))[:, 1:]):
        for label in range(3):
            difference = np.abs(scaled[nearest[y[nearest] == label][:4]] - scaled[i]).mean(axis=0)
            expected += difference * (-1 if label == y[i] else priors[label] / (1 - priors[y[i]])) / 61
    assert_allclose(scores(X, y, "relieff", n_neighbors=4), expected, atol=1e-6)


def test_rrelieff_equals_its_definition(rng):
    X, y = rng.normal(size=(50, 4)), rng.normal(size=50)
    scaled, target = minmax_scale(X), minmax_scale(y)
    nearest = np.argsort(cdist(scaled, scaled, "cityblock"))[:, 1:11]
    d_y = np.abs(target[nearest] - target[:, None])[:, :, None]
    d_x = np.abs(scaled[nearest] - scaled[:, None])
    both = (d_x * d_y).mean(axis=(0, 1))
    expected = both / d_y.mean() - (d_x.mean(axis=(0, 1)) - both) / (1 - d_y.mean())
    assert_allclose(scores(X, y, "relieff"), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["relieff", "boruta"])
def test_the_true_columns_of_madelon_are_found(method):
    answer = table(*load("madelon"), method)
    found = answer["score"].nlargest(20) if method == "relieff" else answer[answer["keep"]]
    assert sorted(found.index) == MADELON


def test_boruta_keeps_nothing_of_noise(rng):
    assert kept(rng.normal(size=(300, 30)), rng.integers(2, size=300), "boruta") == []


@pytest.mark.parametrize("options", [{}, {"n_clusters": 3}])
def test_spec_finds_planted_clusters(options, rng):
    X = rng.normal(size=(300, 8))
    X[:, [2, 5]] = make_blobs(300, centers=[[0, 0], [8, 4], [4, 9]], random_state=0)[0]
    assert set(order(X, None, "spec", **options)[:2]) == {2, 5}


def test_lasso_with_a_penalty():
    assert kept(*california(), "lasso", alpha=0.12247) == [0, 1, 6]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_lasso_ranks_by_entry_along_the_path(container):
    X, y = load_diabetes(return_X_y=True)
    assert order(container(X + 1), y, "lasso") == lars_path(X, y - y.mean())[1]
    assert scores(container(X + 1), y, "lasso").max() == pytest.approx(np.abs(scale(X).T @ y).max() / len(y))


def test_l1_logistic_on_iris():
    assert kept(*iris(), "l1_logistic", C=0.7) == [1, 2, 3]


def test_coefficients_are_those_of_least_squares_on_standardised_columns():
    X, y = load_diabetes(return_X_y=True)
    assert_allclose(scores(X, y, "coefficients"), np.abs(np.linalg.lstsq(scale(X), y)[0]), rtol=1e-3)


@pytest.fixture
def towns(rng):
    X = pd.DataFrame(
        {"noise": rng.normal(size=200), "town": rng.choice(list("abc"), 200), "size": rng.random(200)}
    )
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    return X, 10 * (X["town"] == "b") + 3 * X["size"], encoder


@pytest.mark.parametrize("method", ["model", "permutation"])
def test_importances_of_a_pipeline_come_back_to_its_input_columns(method, towns):
    X, y, encoder = towns
    pipeline = make_pipeline(encoder, Ridge())
    assert order(X, y, method, estimator=pipeline) == [1, 2, 0]
    assert not hasattr(pipeline[-1], "coef_")


def test_model_without_importances_points_to_permutation():
    with pytest.raises(ValueError, match="permutation"):
        rank(*iris(), "model", estimator=KNeighborsClassifier())
    with pytest.raises(ValueError, match="takes an estimator"):
        rank(*iris(), "model")


def test_permutation_is_the_rise_in_held_out_loss(rng):
    X = rng.normal(size=(4000, 3))
    rises = scores(X, X @ [2, 1, 0], "permutation", estimator=Ridge())
    assert_allclose(rises, [8, 2, 0], rtol=0.15, atol=1e-3)
    rises = scores(X, X[:, 0] > 0, "permutation", estimator=LogisticRegression(), scoring="accuracy")
    assert_allclose(rises, [0.5, 0, 0], atol=0.03)


@pytest.mark.parametrize("estimator", [Ridge(), KNeighborsRegressor()])
def test_permutation_shuffles_only_the_most_promising_of_many_columns(estimator, rng):
    X = rng.normal(size=(300, 6))
    rises = scores(X, X[:, 1] + X[:, 4], "permutation", estimator=estimator, max_columns=2)
    assert np.flatnonzero(rises).tolist() == [1, 4]
