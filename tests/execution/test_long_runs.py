import os
import signal
import tracemalloc
from functools import partial

import psutil
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from stand_ins import Traced, assert_same, fits, is_alive, script, table, wait_until

import searchfs
from searchfs._core import archive
from searchfs._core import run as core
from searchfs._core.run import Run
from searchfs._engines import accelerated
from searchfs._engines.linear.engine import LeastSquares

X, y = table()


@pytest.fixture
def trace(tmp_path):
    return str(tmp_path / "trace")


class Interrupted(Traced):
    def fit(self, X, y):
        if len(fits(self.trace)) == 32:
            raise KeyboardInterrupt
        return super().fit(X, y)


@pytest.mark.parametrize("strategy", searchfs.list_strategies())
def test_ctrl_c_propagates_with_the_best_so_far(strategy, trace):
    with pytest.raises(KeyboardInterrupt) as caught:
        searchfs.search(Interrupted(trace), X, y, strategy)
    result = caught.value.result
    assert result.stop_reason == "interrupted"
    assert result.loss == result.history.query("status == 'exact'").loss.min()


def test_ctrl_c_stops_an_outer_grid_search(trace):
    pipeline = make_pipeline(searchfs.SubsetSearch(Interrupted(trace), "sfs"), Ridge())
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(pipeline, {"ridge__alpha": [1, 2]}).fit(X, y)


@pytest.mark.parametrize("strategy", searchfs.list_strategies())
@pytest.mark.parametrize("seconds", [12, 17])
def test_max_time_ends_the_search_after_the_fit_under_way(strategy, seconds, trace, monkeypatch):
    monkeypatch.setattr(Run, "elapsed", property(lambda run: len(fits(trace))))
    result = searchfs.search(Traced(trace), X, y, strategy, max_time=seconds)
    assert result.stop_reason == "max_time"
    assert len(fits(trace)) == seconds


def test_max_time_ends_an_engines_batch_after_the_piece_under_way(monkeypatch):
    pieces, losses = [], LeastSquares.losses
    monkeypatch.setattr(
        LeastSquares, "losses", lambda self, batch: pieces.append(batch) or losses(self, batch)
    )
    monkeypatch.setattr(accelerated, "PIECE_SECONDS", 1e-5)
    monkeypatch.setattr(Run, "elapsed", property(lambda run: len(pieces)))
    result = searchfs.search(Ridge(), *table(500), "sfs", max_time=12)
    assert result.n_evals < 500
    assert len(pieces) <= 15


def test_a_large_exhaustive_search_is_streamed_with_progress(monkeypatch):
    monkeypatch.setattr(core, "LONGEST_LISTING", 100)
    progress = []
    result = searchfs.minimize(
        lambda subset: -sum(subset), 14, "exhaustive", callbacks=lambda run: progress.append(run.progress)
    )
    assert (result.n_evals, result.loss) == (2**14 - 1, -91)
    assert len(result.history) < 2000
    assert progress == sorted(progress)
    assert 0 < progress[0] < progress[-1] == 1


def test_memory_does_not_grow_with_an_exhaustive_search():
    def peak(n_columns):
        tracemalloc.start()
        assert (
            searchfs.search(Ridge(), *table(n_columns, 100), "exhaustive", cv=2).n_evals == 2**n_columns - 1
        )
        _, size = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return size

    searchfs.search(Ridge(), *table(18, 100), "exhaustive", cv=2)
    assert peak(24) < 1.5 * peak(22)


@pytest.mark.parametrize("fixed", [(), [0]])
def test_the_compact_index_of_a_long_search_forgets_nothing(fixed, monkeypatch):
    def again(run):
        entries, n_evals = run.archive.entries(), run.n_evals
        assert all(subset in run.archive and run.archive.loss(subset) == loss for subset, loss in entries)
        assert run.evaluate([subset for subset, _ in entries]).tolist() == [loss for _, loss in entries]
        assert run.n_evals == n_evals

    strategies = ["annealing", "nsga2", "sffs", again]
    call = partial(searchfs.search, Ridge(), *table(12), strategies, max_evals=600, fixed=fixed)
    expected = call()
    monkeypatch.setattr(archive, "LONGEST_DICT", 30)
    assert_same(call(), expected)


SEARCH = """
import signal, searchfs, stand_ins
from searchfs._execution.journal import file as journal
from searchfs._execution import pool
pool.WORTH_ALL_CORES = 0
signal.signal(signal.SIGINT, signal.default_int_handler)
journal.SAVE_SECONDS = %s
try:
    model = stand_ins.Traced(%r, pause=0.005)
    searchfs.search(model, *stand_ins.table(16), "exhaustive", n_features=8, max_evals=10_000, %s)
except KeyboardInterrupt as interrupt:
    print(interrupt.result.stop_reason, flush=True)
    signal.pause()
"""


def test_kill_9_in_the_middle_of_a_batch_loses_only_the_fit_under_way(tmp_path, trace):
    # Saving after every fit, so that the kill often falls in a write.
    with script(SEARCH % (0, trace, "journal='run.db'"), tmp_path):
        wait_until(lambda: len(fits(trace)) > 100)
    n_evals = len(fits(trace)) // 5 + 5
    call = partial(
        searchfs.search,
        X=table(16)[0],
        y=table(16)[1],
        strategy="exhaustive",
        n_features=8,
        max_evals=n_evals,
    )
    resumed = call(Traced(trace, pause=0.005), journal=tmp_path / "run.db")
    assert_same(resumed, call(Traced()))
    assert 5 * n_evals <= len(fits(trace)) <= 5 * n_evals + 1


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_or_copy_of_the_data_is_left_behind(how, tmp_path, trace):
    with script(SEARCH % (0.5, trace, "n_jobs=2"), tmp_path, TMPDIR=str(tmp_path)) as process:
        wait_until(lambda: len(set(fits(trace))) > 1)
        worker = max(set(fits(trace)) - {process.pid})
        children = [child.pid for child in psutil.Process(process.pid).children()]
        assert list(tmp_path.glob("searchfs-*"))
        if how == signal.SIGINT:
            # As a terminal does.
            os.kill(worker, how)
        process.send_signal(how)
        if how == signal.SIGINT:
            assert process.stdout.readline() == "interrupted\n"
            assert not is_alive(worker)
    wait_until(lambda: not any(map(is_alive, children)))
    assert not list(tmp_path.glob("searchfs-*"))
