"""Prices and rules, against brute force."""

import decimal
import itertools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from oracles import assert_true_losses
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import searchfs
from searchfs._core import enumeration, repair
from searchfs._core import run as run_module
from searchfs.constraints import AtLeast, AtMost, Requires
from searchfs.strategies import SBS, SFS

NAMES = list("abcdefghi")
COMPLETE = {"auto", "exhaustive", "nsga2", "onemax", "random"}


def keeps(rule, chosen):
    if callable(rule):
        return rule(chosen)
    if isinstance(rule, Requires):
        return rule.feature not in chosen or set(rule.needed) <= set(chosen)
    count = len(set(rule.features) & set(chosen))
    return count <= rule.count if isinstance(rule, AtMost) else count >= rule.count


class Case:
    """A random loss with random prices, bounds and rules."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.worth, self.joint = rng.normal(0.5, 1, 9), rng.normal(0, 0.2, (9, 9))

        def some(count):
            return rng.choice(NAMES, count, replace=False).tolist()

        table, vendor, apart = dict(zip(some(7), rng.integers(1, 30, 7) / 10, strict=True)), some(3), some(2)
        rules = [Requires(*some(3)), Requires(*some(2)), AtMost(1, some(3)), AtLeast(1 + seed % 2, some(4))]
        rules += [lambda chosen: not set(apart) <= set(chosen)] * (seed % 3 == 0)
        fee = 2.5 * (seed % 4 == 1)
        self.price = lambda chosen: round(
            sum(table.get(name, 0) for name in chosen) + fee * any(name in chosen for name in vendor), 9
        )
        low, high = sorted(rng.integers(1, 8, 2).tolist())
        self.options = {"min_features": low, "max_features": high, "fixed": some(int(seed % 5 == 0))}
        self.options["constraints"] = [rule for rule in rules if rng.random() < 0.8]
        if seed % 4 < 3:
            self.options |= {"prices": self.price if fee else table, "max_price": rng.integers(40, 110) / 10}
        else:
            self.price = len
        subsets = (list(one) for size in range(low, high + 1) for one in itertools.combinations(NAMES, size))
        self.feasible = [
            chosen
            for chosen in subsets
            if set(self.options["fixed"]) <= set(chosen)
            and self.price(chosen) <= self.options.get("max_price", 99)
            and all(keeps(rule, chosen) for rule in self.options["constraints"])
        ]

    def loss(self, subset):
        return 20 - self.worth[list(subset)].sum() + self.joint[np.ix_(subset, subset)].sum()

    def front(self, subsets):
        points = sorted((self.price(one), self.loss(tuple(map(NAMES.index, one))), one) for one in subsets)
        return [
            one for place, (_, loss, one) in enumerate(points) if all(loss < old[1] for old in points[:place])
        ]


@pytest.mark.parametrize("name", searchfs.list_strategies())
@pytest.mark.parametrize("seed", range(16))
def test_every_strategy_keeps_the_rules_and_finds_an_answer(name, seed):
    case = Case(seed)
    budget = {"max_evals": 25} if name in ("optuna", "annealing") else {}
    if not case.feasible:
        with pytest.raises(ValueError, match="No subset of"):
            searchfs.minimize(pytest.fail, NAMES, name, **case.options)
        return
    result = searchfs.minimize(case.loss, NAMES, name, random_state=seed, **case.options, **budget)
    tried = result.history["features"].tolist()
    assert all(chosen in case.feasible for chosen in result.by_size["features"])
    assert result.front["features"].tolist() == case.front([one for one in tried if one in case.feasible])
    if name in COMPLETE:
        assert result.front["features"].tolist() == case.front(case.feasible)
        assert sorted(tried) == sorted(case.feasible)
    if "prices" in case.options:
        assert result.front["price"].tolist() == list(map(case.price, result.front["features"]))


@pytest.mark.parametrize("seed", [2, 4, 7, 8, 10, 14])
@pytest.mark.parametrize("engine", ["auto", "refit"])
def test_a_huge_exhaustive_search_has_the_same_front(monkeypatch, seed, engine):
    X, y = make_regression(60, 9, noise=40, random_state=seed)
    X, case = pd.DataFrame(X, columns=NAMES), Case(seed)
    if engine == "auto":
        arguments, search = (Ridge(), X, y), searchfs.search
    else:
        arguments, search = (case.loss, NAMES), searchfs.minimize
    options = case.options | {"min_features": 1, "max_features": 8}
    listed = search(*arguments, "exhaustive", **options)
    monkeypatch.setattr(run_module, "LONGEST_LISTING", 1)
    monkeypatch.setattr(enumeration, "BLOCK", 32)
    streamed = search(*arguments, "exhaustive", **options)
    pd.testing.assert_frame_equal(streamed.front, listed.front)
    pd.testing.assert_frame_equal(streamed.by_size, listed.by_size)
    assert streamed.n_evals == listed.n_evals


def test_exhaustive_takes_a_wide_table_if_the_rules_leave_few_subsets():
    prices = dict.fromkeys(range(60), 1.0)
    assert searchfs.minimize(sum, 60, "exhaustive", prices=prices, max_price=2).n_evals == 60 + 1_770


@pytest.mark.parametrize(("name", "second"), [("sfs", ["b", "c"]), ("sbs", ["b", "c"])])
def test_a_step_weighs_its_gain_against_its_price(name, second):
    def loss(subset):
        return 30 - sum([10, 8, 7, 0.001][one] for one in subset)

    result = searchfs.minimize(loss, ["a", "b", "c", "d"], name, prices={"a": 100, "b": 1, "c": 1, "d": 1})
    assert second in result.front["features"].tolist()


def test_a_strategy_that_ignores_the_rules_gets_an_answer_that_keeps_them():
    result = searchfs.minimize(sum, NAMES, lambda run: run.additions(()), constraints=AtLeast(2, ["c", "d"]))
    assert result.features == ["c", "d"]


def test_groups_and_fixed_features_with_an_engine():
    X, y = make_regression(80, 9, noise=20, random_state=0)
    X = pd.DataFrame(X, columns=NAMES)
    result = searchfs.search(
        Ridge(), X, y, "exhaustive", fixed=["i"], feature_groups={"bureau": ["a", "b"]}, max_price=7.3,
        prices={"bureau": 5, "b": 0.1, "i": 0.2, "c": 2, "d": 2},
        constraints=[AtMost(1, ["a", "b", "e"]), Requires("f", "bureau"), lambda names: "bureau" in names],
    )  # fmt: skip
    assert set(result.history["price"]) == {5.3, 7.3}
    assert not any("e" in features for features in result.history["features"])
    assert result.price == result.front["price"].iloc[-1]
    assert pickle.loads(pickle.dumps(result)).front.equals(result.front)
    assert_true_losses(result, X, y, "neg_mean_squared_error", rows=result.front)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prices": {"z": 1}}, "prices takes columns among"),
        ({"prices": {"a": -1}}, r"prices\['a'\] takes a number"),
        ({"prices": {"a": float("nan")}}, r"prices\['a'\] takes a number"),
        ({"prices": lambda names: None}, "The price of"),
        ({"prices": [1, 2]}, "prices takes a dict"),
        ({"max_price": 3}, "no prices"),
        ({"prices": {"a": 4}, "max_price": 3, "fixed": ["a"]}, "No subset of.*max_price=3"),
        ({"constraints": [Requires("a", "z")]}, "constraints takes columns among"),
        ({"constraints": ["a"]}, "constraints takes Requires"),
        ({"constraints": [AtLeast(3, ["a", "b"])]}, "No subset of.*AtLeast"),
        ({"constraints": [AtLeast(1, ["a"]), Requires("a", "b"), AtMost(1, ["a", "b"])]}, "No subset of"),
        ({"constraints": [lambda names: False]}, "No subset of"),
    ],
)
def test_mistakes_are_refused_before_the_search(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        searchfs.minimize(pytest.fail, NAMES, **options)


def less_worth(*worth):
    return lambda subset: 20 - sum(worth[feature] for feature in subset)


def test_prices_add_up_as_they_were_written():
    with decimal.localcontext(prec=3):
        assert searchfs.minimize(less_worth(1, 1), 2, prices={"x1": 1234.5}).price == 1234.5
    prices = pd.Series(0.1, ["x0", "x1", "x2"], "float32")
    assert searchfs.minimize(less_worth(1, 1, 1), 3, prices=prices, max_price=0.3).price == 0.3


@pytest.mark.parametrize(
    ("strategy", "prices"),
    [(SFS(tol=0.5), {"x0": 1, "x1": 10}), (SBS(tol=0.5), {"x0": 100, "x1": 100})],
)
def test_tol_ends_a_priced_walk_only_when_no_step_meets_it(strategy, prices):
    assert searchfs.minimize(less_worth(5, 3, 0.1), 3, strategy, prices=prices).features == ["x0", "x1"]


def test_ranked_keeps_a_feature_that_requires_a_weaker_one():
    X = np.random.default_rng(0).normal(size=(60, 4))
    y = X @ [5, 2, 1, 0]
    result = searchfs.search(Ridge(), X, y, "ranked", constraints=[Requires(0, 3)], max_features=3)
    assert result.by_size["features"].tolist() == [["x0", "x3"], ["x0", "x1", "x3"]]


@pytest.mark.parametrize("name", ["random", "ranked", "rfe"])
def test_a_warm_start_is_the_answer_where_no_other_is_found(name, monkeypatch):
    monkeypatch.setattr(repair, "MOST_SAMPLED", 2)
    monkeypatch.setattr(repair, "MOST_LISTED", 2)
    only = ["x1", "x4", "x7", "x8", "x11"]
    options = {"constraints": [only.__eq__], "warm_start": only}
    result = searchfs.minimize(len, 12, name, stop=searchfs.stop.MaxEvals(40, repeats=True), **options)
    assert result.features == only


def test_sizes_that_the_rules_exclude_are_not_gone_through(monkeypatch):
    steps, candidates = itertools.count(), enumeration.candidates

    def counted(space):
        return (one for one, _ in zip(candidates(space), steps, strict=False))

    monkeypatch.setattr(enumeration, "candidates", counted)
    assert searchfs.minimize(len, 100, "exhaustive", constraints=[AtMost(1, range(1, 100))]).n_evals == 199
    assert next(steps) < 5_000


def test_a_tie_that_the_price_decides_gives_no_warning():
    y = np.arange(20) % 2
    X = np.repeat(y[:, None] + np.linspace(0, 0.1, 20)[:, None], 2, axis=1)
    with warnings.catch_warnings(action="error"):
        result = searchfs.search(GaussianNB(), X, y, "exhaustive", scoring="accuracy", prices={0: 2, 1: 1})
    assert result.features == ["x1"]


def test_a_screen_spares_what_the_rules_need():
    def first_only(X, y, *, task, rng):
        return pd.DataFrame({"score": np.ones(6), "keep": np.arange(6) == 0})

    X = np.random.default_rng(0).normal(size=(30, 6))
    rules = [Requires(0, 1), Requires(1, 2), AtLeast(1, [3]), Requires(4, 5)]
    result = searchfs.search(Ridge(), X, X[:, 0], "sfs", screen=first_only, constraints=rules)
    assert result.features == ["x0", "x1", "x2", "x3"]
    assert result.screened["feature"].tolist() == ["x4", "x5"]


def test_a_function_that_nothing_tried_meets_is_named_as_the_cause():
    with pytest.raises(ValueError, match="constraint functions accept"):
        searchfs.minimize(len, 19, "sfs", max_features=9, constraints=lambda names: False)
