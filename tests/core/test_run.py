"""The core, on lookup losses whose optimum is known."""

import itertools
import math
import time

import numpy as np
import pytest

import searchfs
from searchfs._core import archive, enumeration
from searchfs._core import run as run_module
from searchfs.stop import MaxEvals, MaxTime, Patience, TargetLoss


def planted(subset):
    return 1 + len({1, 4, 6}.symmetric_difference(subset)) + sum(subset) / 1000


def hill_climb(run):
    best = run.space.sample(run.rng)
    while True:
        best = run.best_of([best, *(run.space.neighbour(best, run.rng) for _ in range(16))])


def test_a_plain_function_gets_budget_memory_and_result():
    calls = []
    result = searchfs.minimize(lambda s: calls.append(s) or planted(s), 20, hill_climb, max_evals=150)
    assert result.features == ["x1", "x4", "x6"] or result.stop_reason == "stalled"
    assert len(calls) == len(set(calls)) == result.n_evals == len(result.history) <= 150


def test_evaluate_and_its_relatives():
    def strategy(run):
        assert run.evaluate([(1,), (), [4, 1], np.array([1])]).tolist() == [3.001, math.inf, 2.005, 3.001]
        assert run.n_evals == 2
        assert run.evaluate_masks(np.eye(8, dtype=bool)[:2]).tolist() == [planted((0,)), planted((1,))]
        assert run.additions((1, 4)).tolist() == [planted((1, 4, extra)) for extra in (0, 2, 3, 5, 6, 7)]
        assert run.removals((1, 4, 6)).tolist() == [planted(s) for s in [(4, 6), (1, 6), (1, 4)]]
        assert run.importances((1, 2)).argmax() == 0
        assert run.archive.best.subset == (1, 4, 6)
        assert run.evaluate([]).shape == (0,)

    assert searchfs.minimize(planted, 8, strategy).stop_reason == "finished"


@pytest.mark.parametrize(
    "subset", [(True, False), (0, 1, 0), np.array([True, False]), (9,), (-1,), (0.5,), 3]
)
def test_masks_and_other_mistakes_are_refused(subset):
    with pytest.raises((ValueError, TypeError), match="A subset takes"):
        searchfs.minimize(planted, 8, lambda run: run.evaluate([subset]))


def test_ties_go_to_the_smaller_then_the_earlier():
    losses = {(0, 1): 1 - 1e-12, (3,): 1.0, (2,): 1 - 1e-11}

    def strategy(run):
        assert run.best_of(list(losses)) == (3,)

    result = searchfs.minimize(losses.get, 4, strategy)
    assert result.features == ["x3"]
    assert len(result.front) == 1
    assert len(result.by_size) == 2


def test_the_stop_signal_passes_foreign_handlers():
    def strategy(run):
        for subset in itertools.combinations(range(8), 3):
            try:
                run.evaluate([subset])
            except Exception:
                continue

    assert searchfs.minimize(planted, 8, strategy, max_evals=7).n_evals == 7


def test_a_strategy_that_repeats_itself_is_stalled():
    def strategy(run):
        while True:
            run.evaluate([(0,)])

    assert searchfs.minimize(planted, 8, strategy).stop_reason == "stalled"


@pytest.mark.parametrize(
    ("stop", "n_evals", "reason"),
    [
        (MaxEvals(10) | MaxEvals(30), 10, "max_evals"),
        (MaxEvals(10) & MaxEvals(30), 30, "max_evals and max_evals"),
        (TargetLoss(2.1), 15, "target_loss"),
        (TargetLoss(2.1) & MaxEvals(20), 20, "target_loss and max_evals"),
        (Patience(5), 8, "patience"),
        ((lambda run: run.n_evals > 8) | MaxTime(60), 15, "stop"),
    ],
)
def test_stop_criteria(stop, n_evals, reason):
    result = searchfs.minimize(planted, 8, "sfs", stop=stop)
    assert (result.n_evals, result.stop_reason) == (n_evals, reason)


def test_repeats_can_count():
    def strategy(run):
        while True:
            run.evaluate([(0,), (0,), (run.n_evals,)])

    assert searchfs.minimize(planted, 8, strategy, stop=MaxEvals(8, repeats=True)).n_evals == 2


def test_a_time_limit_cuts_a_batch():
    result = searchfs.minimize(lambda s: time.sleep(0.01) or planted(s), 500, "sfs", max_time=0.05)
    assert result.stop_reason == "max_time"
    assert 0 < result.n_evals == len(result.history) < 500


def test_strategies_of_a_list_share_what_is_left_and_start_from_the_front():
    seen = []

    def short(run):
        run.evaluate([(1, 4), (0,)])

    def greedy(run):
        seen.append((run.n_evals, run.evals_left, run.starts[0], run.progress))
        run.evaluate(itertools.combinations(range(12), 4))

    assert searchfs.minimize(planted, 12, [short, greedy, greedy], max_evals=42).n_evals == 42
    assert seen == [(2, 20, (1, 4), 0), (22, 20, (1, 4), 0)]


def test_callbacks_follow_each_batch():
    counts = []
    searchfs.minimize(planted, 4, "sfs", callbacks=[lambda run: counts.append(run.n_evals)])
    assert counts == [0, 4, 7, 9, 10]


def test_fixed_features_and_groups_are_hidden_from_the_strategy():
    def strategy(run):
        assert (run.space.n_features, run.space.min_size, run.space.max_size) == (3, 0, 2)
        run.evaluate([(), (0,), (1, 2)])

    groups = {"pair": ["a", "e"], "kept": ["b", "f"]}
    result = searchfs.minimize(
        len, list("abcdef"), strategy, fixed=["f"], feature_groups=groups, max_features=3
    )
    assert result.history["features"].tolist() == [list("bf"), list("abef"), list("bcdf")]
    assert result.history["n_features"].tolist() == [1, 2, 3]


def test_no_allowed_subset_names_the_remedy():
    with pytest.raises(ValueError, match=r"without a subset of 5 to 5 features\. Raise max_evals"):
        searchfs.minimize(planted, 8, "sfs", n_features=5, max_evals=9)


@pytest.mark.parametrize(("low", "high", "budget"), [(1, 9, None), (3, 5, None), (1, 9, 400)])
def test_a_huge_exhaustive_search_keeps_only_its_best(monkeypatch, low, high, budget):
    options = {"min_features": low, "max_features": high, "max_evals": budget}
    listed = searchfs.minimize(planted, 9, "exhaustive", **options)
    monkeypatch.setattr(run_module, "LONGEST_LISTING", 10)
    streamed = searchfs.minimize(planted, 9, "exhaustive", **options)
    assert streamed.by_size.equals(listed.by_size)
    assert streamed.n_evals == listed.n_evals > len(streamed.history)


@pytest.mark.parametrize(("low", "high"), [(0, 6), (0, 1), (1, 1), (2, 4), (6, 6), (0, 0)])
def test_places_in_a_sweep_follow_dictionary_order(low, high):
    subsets = sorted(s for size in range(low, high + 1) for s in itertools.combinations(range(2, 8), size))
    assert [enumeration._subset_at(place, 2, 8, low, high) for place in range(len(subsets))] == subsets
    assert enumeration._Sums(np.arange(8)).of((1,), 6, low, high).tolist() == [
        1 + sum(one) for one in subsets
    ]


@pytest.mark.parametrize(
    ("rule", "size"), [("best", 5), ("knee", 2), (3, 3), (lambda front: front.iloc[0], 1)]
)
def test_select_rules(rule, size):
    losses = [None, 10, 3, 2.5, 2.2, 2, 2.1]
    result = searchfs.minimize(lambda subset: losses[len(subset)], 6, "sfs")
    assert result.select(rule).n_features == size
    assert result.n_features == 5


@pytest.mark.parametrize(
    "options",
    [{"select": lambda front: 1 / 0}, {"select": 7}, {"callbacks": lambda run: 1 / (run.n_evals - 21)}],
)
def test_a_late_fault_does_not_cost_the_search(options):
    with pytest.raises((ZeroDivisionError, ValueError)) as caught:
        searchfs.minimize(planted, 8, "sfs", max_evals=21, **options)
    assert caught.value.result.features == ["x1", "x4", "x6"]


def test_the_word_or_cannot_drop_a_criterion():
    with pytest.raises(TypeError, match=r"combine with \|"):
        searchfs.minimize(planted, 8, stop=MaxTime(60) or MaxEvals(10))


@pytest.mark.parametrize("subset", [(6, 1, 4), [4, 6, 1], np.array([6, 4, 1]), {1, 4, 6}])
def test_moves_take_a_subset_in_any_order(subset):
    def strategy(run):
        assert list(run.space.removals(subset)) == [(4, 6), (1, 6), (1, 4)]
        assert run.space.additions(subset)[1] == (1, 2, 4, 6)
        run.evaluate([subset])
        assert subset in run.archive
        assert run.archive.fold_losses(subset).tolist() == [planted((1, 4, 6))]

    assert searchfs.minimize(planted, 8, strategy).n_evals == 1


@pytest.mark.parametrize("move", ["additions", "removals", "price", "feasible"])
@pytest.mark.parametrize("subset", [(1, 1), (-1,), (8,), (True, False)])
def test_moves_refuse_what_is_no_subset(move, subset):
    given = [subset] if move in ("price", "feasible") else subset
    with pytest.raises(ValueError, match="A subset takes"):
        searchfs.minimize(planted, 8, lambda run: getattr(run.space, move)(given))


@pytest.mark.parametrize(
    ("fits", "options", "advice"),
    [
        (lambda subset: len(subset) > 5, {}, "fits: set min_features"),
        (lambda subset: len(subset) > 5, {"max_features": 3}, "fits: raise max_features"),
        (lambda subset: False, {}, "failed.$"),
    ],
)
def test_advice_on_size_appears_only_where_it_helps(fits, options, advice):
    with pytest.raises(ZeroDivisionError, match=advice):
        searchfs.minimize(lambda subset: 1 / fits(subset), 8, lambda run: run.additions(()), **options)


@pytest.mark.parametrize("max_evals", [27, 200])
def test_steps_that_are_indexed_whole_are_remembered_like_any_others(max_evals, monkeypatch):
    def history():
        calls, steps = [], ["sffs", "sbs", hill_climb] if max_evals > 100 else "sffs"
        result = searchfs.minimize(lambda s: calls.append(s) or planted(s), 8, steps, max_evals=max_evals)
        assert len(calls) == len(set(calls))
        return calls, result.history["features"].tolist(), result.features

    expected = history()
    monkeypatch.setattr(archive, "SHORTEST_STEP", 1)
    assert history() == expected


def test_a_step_that_is_cut_short_forgets_its_unscored_subsets(monkeypatch):
    def loss(subset):
        if subset == (3,):
            raise KeyboardInterrupt
        return 1.0

    def strategy(run):
        with pytest.raises(KeyboardInterrupt):
            run.additions(())
        run.evaluate([(0, 1)])
        assert [(feature,) in run.archive for feature in range(5)] == [True] * 3 + [False] * 2

    monkeypatch.setattr(archive, "SHORTEST_STEP", 1)
    assert searchfs.minimize(loss, 5, strategy).n_evals == 4
