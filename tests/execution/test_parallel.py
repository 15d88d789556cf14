import importlib
import os
import signal
import sys
import tempfile
import threading
import time
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from distributed import Client, KilledWorker, LocalCluster
from joblib.externals.loky.process_executor import TerminatedWorkerError
from lightgbm import LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR, NuSVR
from stand_ins import Traced, assert_same, fits, is_alive, table, use_workers_at_once, wait_until
from threadpoolctl import threadpool_info, threadpool_limits

import searchfs
from searchfs import _engines
from searchfs._engines import accelerated, cluster
from searchfs._execution import backends, chunks, pool

X, y = table()
IN_TURN = ["sfs", "nsga2", "annealing", "rfe", "sbs", "auto"]


@pytest.fixture
def trace(tmp_path):
    return str(tmp_path / "trace")


@pytest.fixture
def kept_workers(monkeypatch):
    monkeypatch.setattr(backends.kept_processes, "are_ready", lambda: True)


@pytest.fixture
def eager(monkeypatch):
    use_workers_at_once(monkeypatch)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


def awkward_estimator(trace):
    """Defined on the spot, as in a notebook. It fails in three ways, warns, and notes each arrival."""

    class Stubborn(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")
            self.lock = threading.Lock()

    class Awkward(Traced):
        def __deepcopy__(self, memo):
            return Awkward(self.trace)

        def __setstate__(self, state):
            vars(self).update(state)
            with open(f"{trace}.arrivals", "a") as arrivals:
                print(os.getpid(), file=arrivals)

        def fit(self, X, y):
            super().fit(X, y)
            luck = int(abs(X.sum()) * 1e6) % 60
            if luck == 0:
                raise Stubborn(X.shape, X.sum())
            if luck == 1:
                self.coef_ *= np.nan
            if luck == 2:
                warnings.warn("an error by the filters", RuntimeWarning, stacklevel=1)
            warnings.warn("slow to settle", ConvergenceWarning, stacklevel=1)
            return self

    return Awkward(trace)


def search_awkwardly(trace, **options):
    warnings.filterwarnings("error", "an error by")
    return searchfs.search(
        awkward_estimator(trace), X, y, IN_TURN, cv=3, max_evals=120, race=True,
        loss=lambda y, predicted: abs(y - predicted).mean(), **options,
    )  # fmt: skip


def checked_search(trace, **options):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = search_awkwardly(trace, **options)
    assert {one.category for one in caught} == {ConvergenceWarning, FitFailedWarning}
    # Pickled code has another file name, so its warning is not known for a repeat of this process's.
    assert len(caught) <= 3
    causes = {cause.partition(":")[0] for cause in result.record.failures.values()}
    assert causes == {"Stubborn", "ValueError", "RuntimeWarning"}
    return result


def test_workers_give_the_same_search_get_the_data_once(eager, trace, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(backends, "SHARED_BYTES", 100)
    result = checked_search(trace, n_jobs=2, journal=tmp_path / "run.db")
    workers, arrivals = set(fits(trace)), fits(f"{trace}.arrivals")
    assert os.getpid() not in workers
    assert len(set(arrivals)) <= 2
    # The problem and the fitter each hold the estimator.
    assert all(arrivals.count(worker) == 2 for worker in workers)
    assert not list(tmp_path.glob("searchfs-*"))
    assert_same(result, checked_search(trace))
    n_fits = len(fits(trace))
    with pytest.warns((ConvergenceWarning, FitFailedWarning)):
        assert_same(result, search_awkwardly(trace, journal=tmp_path / "run.db"))
    assert len(fits(trace)) - n_fits <= 3 * len(result.record.failures)


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_other_backends_give_the_same_search(backend, eager):
    call = partial(
        searchfs.search, make_pipeline(StandardScaler(), NuSVR()), X, y, IN_TURN, cv=3, max_evals=60
    )
    with joblib.parallel_config(backend=backend, n_jobs=3):
        result = call()
    assert_same(result, call())


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_with_an_initializer_every_fit_runs_in_a_worker(backend, kept_workers):
    with joblib.parallel_config(backend=backend, initializer=os.umask, initargs=(0o123,)):
        result = searchfs.minimize(lambda subset: os.umask(0o123), 3, "sfs", n_jobs=2)
    assert set(result.history.loss) == {0o123}


def test_a_third_party_backend_without_generators_runs_every_fit():
    class Plain(joblib.parallel.ThreadingBackend):
        supports_return_generator = supports_sharedmem = False

    def func(subset):
        return sum(subset) + 100 * (threading.current_thread() is threading.main_thread())

    with joblib.parallel_config(backend=Plain()):
        result = searchfs.minimize(func, 5, "exhaustive", n_jobs=2)
    assert_same(result, searchfs.minimize(sum, 5, "exhaustive"))


def test_this_process_fits_until_the_workers_are_ready(trace, kept_workers):
    def func(subset):
        Traced(trace, pause=0.01).fit(X, y)
        return sum(subset) % 7

    result = searchfs.minimize(
        func, 30, "nsga2", n_jobs=2, stop=lambda run: len(set(fits(trace))) == 3, max_evals=10_000
    )
    assert fits(trace)[0] == os.getpid() != fits(trace)[-1]
    subsets = [[int(name[1:]) for name in names] for names in result.history.features]
    assert list(result.history.loss) == [sum(subset) % 7 for subset in subsets]


def test_searches_in_threads_take_turns_with_the_workers(eager):
    call = partial(searchfs.minimize, lambda subset: sum(subset) % 7, 7, "sfs")
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda _: call(n_jobs=2), range(3)))
    for result in results:
        assert_same(result, call())


def test_a_chunk_that_takes_long_gives_its_other_fits_back(eager, monkeypatch):
    monkeypatch.setattr(chunks, "LONGEST_CHUNK_SECONDS", 0)
    monkeypatch.setattr(pool.Pool, "_chunk_length", lambda *_: 4)
    calls = []
    with joblib.parallel_config(backend="threading"):
        result = searchfs.minimize(
            lambda subset: calls.append(subset) or sum(subset), 5, "exhaustive", n_jobs=2
        )
    assert len(calls) == 31
    assert_same(result, searchfs.minimize(sum, 5, "exhaustive"))


def test_kept_workers_are_replaced_after_a_reload_or_a_change_of_environment(tmp_path, monkeypatch):
    (tmp_path / "own_loss.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    module, kept, backend = (
        importlib.import_module("own_loss"),
        type(backends.kept_processes)(),
        backends.active_backend(),
    )
    options = []
    for change in (int, int, partial(importlib.reload, module), partial(monkeypatch.setenv, "OWN", "1")):
        change(), kept.are_ready(), options.append(kept.options(backend))
    assert options[0] == options[1] != options[2] != options[3]


def test_whole_searches_come_back_in_order_under_the_callers_settings(eager):
    def case(number):
        if number == 5:
            warnings.warn("an error by the filters", stacklevel=1)
        return number, sklearn.get_config()["working_memory"], os.getpid()

    with sklearn.config_context(working_memory=7), warnings.catch_warnings(action="error"):
        outcomes = pool.map_in_order(case, [(number,) for number in range(6)], 2)
        for number in range(5):
            *values, process = next(outcomes)
            assert (values, process == os.getpid()) == ([number, 7], False)
        with pytest.raises(UserWarning, match="by the filters"):
            next(outcomes)


def test_a_quick_search_starts_no_worker(monkeypatch):
    monkeypatch.setattr(backends.kept_processes, "last_used", -np.inf)
    monkeypatch.setattr(time, "perf_counter", iter(np.arange(0, 10, 1e-4).tolist()).__next__)
    monkeypatch.setattr(pool, "send", None)
    with warnings.catch_warnings(action="error"):
        assert searchfs.search(Traced(), X, y, "sfs", n_jobs=2).n_evals == 36


def test_the_estimators_own_error_is_raised(eager):
    class Refusal(Exception):
        def __init__(self, *, why):
            super().__init__(why)

    def func(subset):
        raise Refusal(why="never")

    with pytest.raises(Refusal, match="never") as caught:
        searchfs.minimize(func, 20, "sfs", n_jobs=2)
    assert "in func" in caught.value.__notes__[0]


def test_what_cannot_be_sent_is_run_here(eager):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="goes on in one process.*lock"):
        assert searchfs.minimize(lambda subset: len(subset) + lock.locked(), 4, "sfs", n_jobs=2).loss == 1


def killing(marker):
    """A loss that kills its process on one subset; only the first time, if there is a `marker`."""

    def func(subset):
        if subset == (1, 2) and not (marker and marker.exists()):
            if marker:
                marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return sum(subset) % 5 + len(subset)

    return func


def test_a_killed_worker_is_replaced(eager, tmp_path):
    call = partial(searchfs.minimize, killing(tmp_path / "killed"), 6, "exhaustive")
    # This backend's own pool would hang.
    with joblib.parallel_config(backend="multiprocessing"):
        result = call(n_jobs=2)
    assert (tmp_path / "killed").exists()
    assert_same(result, call())


def test_a_fit_that_kills_every_worker_ends_the_search(eager, monkeypatch):
    monkeypatch.setattr(pool, "MOST_DEATHS", 1)
    with pytest.raises(TerminatedWorkerError):
        searchfs.minimize(killing(None), 4, "exhaustive", n_jobs=2)


def test_each_fit_has_one_thread_and_the_callers_limits_return():
    def n_threads(subset=()):
        return max(pool["num_threads"] for pool in threadpool_info())

    with threadpool_limits(2):
        assert searchfs.minimize(n_threads, 2, "sfs", n_jobs=2).loss == 1
        assert searchfs.minimize(n_threads, 2, "sfs").loss == n_threads() == 2


def test_the_result_keeps_the_users_own_thread_option():
    def scoring(model, X, y):
        return model.n_jobs

    model = LGBMRegressor(n_estimators=1, n_jobs=2, verbose=-1)
    result = searchfs.search(model, X, y, "sfs", cv=2, scoring=scoring, max_evals=1, n_jobs=2)
    assert (result.loss, result.record.setup.estimator.n_jobs) == (-1, 2)


@pytest.mark.parametrize("model", [Ridge(), KNeighborsRegressor(), ExtraTreesRegressor(3)])
def test_engine_threads_give_the_same_search(model, monkeypatch):
    monkeypatch.setattr(accelerated, "WORTH_THREADS", 0)
    monkeypatch.setattr(accelerated, "PIECE_SECONDS", 1e-5)
    call = partial(searchfs.search, model, *table(14), ["sbs", "nsga2", "sfs"], cv=3, max_evals=300)
    result = call(n_jobs=2)
    assert result.engine != "refit"
    assert_same(result, call())


def test_a_cluster_gives_the_same_search(client, trace):
    with joblib.parallel_config(backend="dask"):
        result = checked_search(trace)
    workers = set(client.run(os.getpid).values())
    assert workers & set(fits(trace))
    assert sorted(fits(f"{trace}.arrivals")) == sorted([*workers, *workers])
    assert_same(result, checked_search(trace))
    wait_until(lambda: not any(client.has_what().values()))


@pytest.mark.parametrize(
    ("model", "is_slow"),
    [
        (SVR(), True),
        (ExtraTreesRegressor(3), True),
        (LGBMRegressor(n_estimators=5, verbose=-1), True),
        (Ridge(), False),
    ],
)
def test_slow_engines_run_on_a_cluster(client, eager, trace, model, is_slow):
    def note_builds():
        def build_engines(*arguments):
            with open(trace, "a") as file:
                print(os.getpid(), file=file)
            return _engines.build_engines(*arguments)

        cluster.build_engines = build_engines

    model = make_pipeline(StandardScaler(), model)
    call = partial(searchfs.search, model, *table(6, 300), "sfs", n_features=3, cv=3)
    serial = call()
    client.run(note_builds)
    with joblib.parallel_config(backend="dask"):
        assert_same(call(), serial)
    assert serial.engine != "refit"
    builders = fits(trace)
    assert bool(builders) == is_slow
    assert len(builders) == len(set(builders))


def test_a_cluster_need_not_import_the_classes_in_the_filters(client, monkeypatch):
    module = types.ModuleType("only_here")
    module.Own = type("Own", (UserWarning,), {"__module__": "only_here"})
    monkeypatch.setitem(sys.modules, "only_here", module)
    with (
        joblib.parallel_config(backend="dask"),
        warnings.catch_warnings(action="ignore", category=module.Own),
    ):
        assert searchfs.minimize(lambda subset: os.getpid(), 2, "exhaustive").loss != os.getpid()
        assert list(pool.map_in_order(abs, [(-1,), (-2,)], None)) == [1, 2]


def test_a_cluster_outlives_a_killed_worker(client, eager, tmp_path):
    marker, before = tmp_path / "killed", set(client.run(os.getpid).values())
    func = killing(marker)
    with joblib.parallel_config(backend="dask"):
        result = searchfs.minimize(func, 7, "exhaustive", journal=tmp_path / "run.db")
    assert_same(result, searchfs.minimize(func, 7, "exhaustive"))
    assert sum(map(is_alive, before)) == 1


def test_a_fit_that_dask_gives_up_ends_the_search(client):
    client.cluster.scheduler.allowed_failures = 0
    with joblib.parallel_config(backend="dask"), pytest.raises(KilledWorker):
        searchfs.minimize(killing(None), 3, "exhaustive")
