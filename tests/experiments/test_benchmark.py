import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import ShuffleSplit

import searchfs
from searchfs._experiments.statistics import igd, significance

matplotlib.use("agg")

PROBLEMS = {
    f"set_{seed} & co": (Ridge(), *make_regression(80, 12, n_informative=5, noise=20, random_state=seed))
    for seed in range(3)
}
STRATEGIES = {"forward_$": "sfs", "random": "random", "first": lambda run: run.evaluate([(0,)])}
OPTIONS = {"max_evals": 50, "seeds": 2, "test_size": 0.3, "cv": 2}


@pytest.fixture(scope="module")
def bench():
    return searchfs.benchmark(PROBLEMS, STRATEGIES, **OPTIONS)


def test_it_is_compare_on_each_problem(bench):
    name = list(PROBLEMS)[1]
    alone = searchfs.compare(*PROBLEMS[name], STRATEGIES, **OPTIONS)
    runs = bench.runs[bench.runs["problem"] == name].reset_index(drop=True)
    assert runs.drop(columns=["problem", "igd", "test_igd", "seconds"]).equals(
        alone.runs.drop(columns="seconds")
    )
    assert bench.comparisons[name].fronts.equals(alone.fronts)
    assert bench.table.loc[(name, "random"), "hypervolume"] == alone.table.loc["random", "hypervolume"]


def test_fronts_have_their_subsets_and_true_test_losses(bench):
    name, (_, X, y) = next(iter(PROBLEMS.items()))
    train, test = next(ShuffleSplit(1, test_size=0.3, random_state=1).split(X))
    for point in bench.fronts[(bench.fronts["problem"] == name) & (bench.fronts["seed"] == 1)].itertuples():
        chosen = X[:, [int(label[1:]) for label in point.features]]
        predicted = Ridge().fit(chosen[train], y[train]).predict(chosen[test])
        assert point.test_loss == pytest.approx(mean_squared_error(y[test], predicted))


def test_ranks_and_tests(bench):
    means = bench.runs.pivot_table("test_hypervolume", "problem", "strategy")
    assert bench.ranks.to_dict() == means.rank(axis=1, ascending=False).mean().to_dict()
    assert bench.ranks_by("igd").index[-1] == bench.ranks.index[-1] == "first"
    assert bench.tests["p_value"][0] == pytest.approx(stats.friedmanchisquare(*means.T.to_numpy()).pvalue)
    with pytest.raises(ValueError, match="measure takes one of"):
        bench.ranks_by("seed")


def test_holm():
    first = np.arange(1.0, 9)
    tests = significance(pd.DataFrame({"a": first, "b": 2 * first, "c": first}))
    assert tests["p_value"][1:].tolist() == [2 / 2**8, 1, 2 / 2**8]
    assert tests["p_holm"][1:].tolist() == [6 / 2**8, 1, 6 / 2**8]
    assert significance(pd.DataFrame(dict.fromkeys("abc", first)))["p_value"].tolist() == [1] * 4


def test_igd():
    points = [("a", 1, 5.0), ("a", 5, 1.0), ("b", 1, 5.0), ("b", 5, 2.0)]
    fronts = pd.DataFrame(points, columns=["strategy", "n_features", "loss"]).assign(seed=0)
    assert igd(fronts, "loss").to_dict() == {(0, "a"): 0, (0, "b"): 0.125}


def test_latex_is_escaped_and_rounded(bench):
    for table in (bench.table, bench.table[["test_igd"]], bench.summary()):
        printed = table.to_latex()
        assert r"set\_0 \& co" in printed
        assert r"forward\_\$" in printed
        assert "_" not in printed.replace(r"\_", "")
    assert bench.summary().loc["mean rank", "first"] == "3.00"


def test_display_plots_and_pickle(bench):
    assert "set_0 &amp; co" in bench._repr_html_()
    assert [label.get_text() for label in bench.plot().get_yticklabels()] == bench.ranks.index.tolist()
    assert len(bench.plot_attainment("set_0 & co").lines) == 3
    assert b"searchfs._" not in (pickled := pickle.dumps((bench, bench.table)))
    assert repr(pickle.loads(pickled)[0]) == repr(bench)


def test_a_problem_has_its_own_options_and_its_faults_are_named():
    model, X, y = PROBLEMS["set_0 & co"]
    bench = searchfs.benchmark({"one": (model, X, y, {"max_features": 2})}, ["sfs", "random"], 30, seeds=2)
    assert bench.fronts["n_features"].max() == 2
    assert "Wilcoxon" in repr(bench)
    with pytest.raises(ValueError, match="on the problem 'short'"):
        searchfs.benchmark({"one": (model, X, y), "short": (model, X, y[1:])}, [pytest.fail])
