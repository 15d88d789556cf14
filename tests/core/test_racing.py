import numpy as np
import pytest
from oracles import assert_true_losses
from sklearn.linear_model import LassoLars, Ridge

import searchfs
from searchfs._core.loop import EvaluationLoop
from searchfs._core.objective import Failures, Objective, Rung
from searchfs._core.run import SearchState
from searchfs._core.space import Space
from searchfs._evaluation.refit import Fitter

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 32))
y = X[:, [3, 11, 20]] @ [3, 2, 1] + rng.normal(size=150) / 3


@pytest.fixture
def fits(monkeypatch):
    calls, fit = [], Fitter.fit
    monkeypatch.setattr(Fitter, "fit", lambda self, *cell: calls.append(cell) or fit(self, *cell))
    return calls


def test_racing_saves_fits_and_chooses_the_same(fits):
    result = searchfs.search(LassoLars(0.01), X, y, "sfs", max_features=3, race=True)
    assert result.columns == (3, 11, 20)
    assert result.n_evals == 32 + 31 + 30
    assert len(fits) == 5 * (1 + 3 * 4)
    assert (result.history["status"] == "raced").sum() == 80
    assert_true_losses(result, X, y, "neg_mean_squared_error")


def test_a_raced_out_subset_counts_once_and_can_be_completed(fits):
    def strategy(run):
        singles = [(feature,) for feature in range(32)]
        survivors, losses = run.race(singles)
        assert (3,) in survivors
        assert len(survivors) == len(losses) <= 5
        assert np.isfinite(run.evaluate(singles)).all()

    result = searchfs.search(LassoLars(0.01), X, y, strategy, race=True)
    assert result.n_evals == 32
    assert len(fits) == len(set(fits)) == 5 * 32
    assert_true_losses(result, X, y, "neg_mean_squared_error", rows=result.history[::8])


def test_small_subsets_race_against_the_front_and_not_against_large_ones():
    def strategy(run):
        run.evaluate([(20,), (3, 11), (3, 11, 20)])
        survivors, _ = run.race([(3,), *((3, 11, 20, extra) for extra in range(21, 32))])
        assert (3,) in survivors

    assert searchfs.search(LassoLars(0.01), X, y, strategy, race=True).select(1).columns == (3,)


@pytest.mark.parametrize(
    ("model", "strategy", "options", "races"),
    [
        (LassoLars(), "auto", {}, True),
        (LassoLars(), "auto", {"race": False}, False),
        (LassoLars(), "auto", {"evaluator": searchfs.Holdout()}, False),
        (Ridge(), "auto", {}, False),
        (LassoLars(), "nsga2", {}, False),
        (LassoLars(), "nsga2", {"race": True}, True),
        (LassoLars(), "exhaustive", {"race": True}, False),
    ],
)
def test_who_races(model, strategy, options, races):
    result = searchfs.search(model, X, y, strategy, max_evals=70, **options)
    assert result.n_evals == 70
    assert (result.history["status"] == "raced").any() == races


def test_the_beaten_race_again_if_the_finalists_fail_late():
    table = X + y[:, np.newaxis] * np.select([np.isin(np.arange(32), [3, 11]), np.arange(32) == 20], [9, 0.3])

    def picky(y_true, y_pred):
        error = np.mean((y_true - y_pred) ** 2)
        return np.nan if y[-1] in y_true and error < 0.1 else error

    with pytest.warns(Warning, match="2 of 32 subsets failed"):
        result = searchfs.search(LassoLars(0.01), table, y, "sfs", n_features=1, race=True, cv=5, loss=picky)
    assert result.columns == (20,)


@pytest.mark.filterwarnings("ignore:.*failed")
@pytest.mark.parametrize("first", [(0, 1), (31,)])
def test_a_race_whose_first_entrant_is_out_of_bounds_or_fails(first):
    def strategy(run):
        run.race([first, *((one,) for one in range(31))])

    def make(columns):
        return LassoLars(-1 if columns == ["x31"] else 0.01)

    assert searchfs.search(make, X, y, strategy, race=True, max_features=1).columns == (3,)


@pytest.mark.parametrize(("worst", "goes_on"), [(1.5, True), (100, False)])
def test_a_race_is_lenient_where_folds_are_noisy_beside_the_range_of_losses(worst, goes_on):
    fold_losses = {(one,): 1 + 0.1 * np.roll([1, -1, 1, -1, 0], one) for one in range(10)}
    fold_losses[10,] = np.full(5, worst)
    # The second is poor on the fold that opens the race, and yet the best.
    fold_losses |= {(11,): np.ones(5), (12,): np.array([0.5, 1.4, 0.5, 0.5, 0.5])}

    class Table(Objective):
        n_folds, failures = 5, Failures()

        def fill(self, batch, folds, losses):
            losses[:] = [fold_losses[subset][list(folds)] for subset in batch]
            yield len(batch)

    space = Space([(one,) for one in range(13)], 1, 13)
    run = searchfs.Run(SearchState(EvaluationLoop(space, Table()), rng), None, racing=True)
    run.evaluate(list(fold_losses)[:11])
    assert ((12,) in run.race([(11,), (12,)])[0]) == goes_on


def test_a_stand_in_shortlists_and_its_losses_are_not_kept():
    class Table(Objective):
        n_folds, failures = 2, Failures()

        def __init__(self, loss, rungs=()):
            self.loss, self.rungs, self.seen = loss, rungs, set()

        def stand_ins(self, batch):
            return self.rungs

        def fill(self, batch, folds, losses):
            self.seen.update(batch)
            losses[:] = [[self.loss(subset)] for subset in batch]
            yield len(batch)

    real = Table(lambda subset: abs(subset[0] - 6), [Rung(Table(lambda subset: abs(subset[0] - 7)), [0], 3)])
    space = Space([(one,) for one in range(12)], 1, 12)
    run = searchfs.Run(SearchState(EvaluationLoop(space, real), rng), None, racing=True)
    assert run.best_of(space.additions(())) == (6,)
    assert real.seen == {(0,), (6,), (7,), (8,)}
    assert (run.n_evals, run.archive.loss((11,))) == (12, np.inf)
    assert np.isnan(run.archive.fold_losses((11,))).all()
