import itertools
import math
import sqlite3
import sys
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMRegressor
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor
from stand_ins import Traced, assert_same, fits, script, table

import searchfs
from searchfs._engines.accelerated import Accelerated
from searchfs._execution.journal import file as journal_file
from searchfs._execution.journal.file import Journal, subset_key
from searchfs._execution.journal.fingerprint import fingerprint

X, y = table()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.db"


@pytest.fixture
def trace(tmp_path):
    return str(tmp_path / "trace")


def bumpy(subset):
    return math.sin(sum(position**2 for position in subset)) + len(subset) / 10


@pytest.mark.parametrize("strategy", searchfs.list_strategies())
def test_a_second_call_replays_without_a_fit(strategy, path, trace):
    call = partial(searchfs.search, Traced(trace), X, y, strategy, max_evals=40, cv=3)
    plain, first = call(), call(journal=path)
    n_fits = len(fits(trace))
    assert_same(first, plain)
    assert_same(call(journal=path), plain)
    assert len(fits(trace)) == n_fits


def test_other_budgets_and_strategies_reuse_but_never_see_ahead(path, trace):
    call = partial(searchfs.search, Traced(trace), X, y, cv=3)
    call("sfs", max_evals=10, journal=path)
    call("sfs", max_evals=25, journal=path)
    assert len(fits(trace)) == 3 * 25
    call("exhaustive", journal=path)
    assert len(fits(trace)) == 3 * 255
    options = [{"strategy": "nsga2", "race": True}, {"strategy": "annealing"}]
    replayed = [call(**one, max_evals=50, journal=path) for one in options]
    assert len(fits(trace)) == 3 * 255
    for one, result in zip(options, replayed, strict=True):
        assert_same(result, call(**one, max_evals=50))


@pytest.mark.parametrize(
    "change",
    [
        {"X": X + np.eye(*X.shape)},
        {"X": X[:, ::-1]},
        {"y": y[::-1]},
        {"cv": KFold(3, shuffle=True)},
        {"sample_weight": np.arange(len(y))},
        {"estimator": Traced(shrink=5.0)},
        {"estimator": make_pipeline(StandardScaler(), Traced())},
        {"params": {"scale": 0.5}},
        {"params": lambda rows: {"scale": 0.7}},
        {"loss": mean_absolute_error},
        {"scoring": "r2"},
        {"cv": None, "evaluator": searchfs.InSample("bic")},
    ],
    ids=lambda change: next(iter(change)),
)
def test_no_change_gets_a_stale_loss(change, path):
    options = {"estimator": Traced(), "X": X, "y": y, "strategy": "sfs", "cv": 3, "max_evals": 5}
    before = searchfs.search(**options, journal=path)
    after = searchfs.search(**options | change, journal=path)
    assert_same(after, searchfs.search(**options | change))
    assert list(after.history.loss) != list(before.history.loss)


def test_a_function_that_makes_the_estimator_counts_with_what_it_refers_to(path):
    settings = {}

    def make(columns):
        return Traced(shrink=settings["shrink"] * (len(columns) == 1))

    for settings["shrink"] in (0.0, 50.0):
        call = partial(searchfs.search, make, X, y, "sfs", cv=2, max_evals=3)
        assert_same(call(journal=path), call())


def test_the_seed_counts_only_where_it_is_used(path, trace):
    for seed in (0, 1):
        searchfs.search(Traced(trace), X, y, "sfs", cv=3, max_evals=4, random_state=seed, journal=path)
        call = partial(searchfs.search, ExtraTreeRegressor(), X, y, "sfs", cv=3, max_evals=4, engine="refit")
        assert_same(call(random_state=seed, journal=path), call(random_state=seed))
    assert len(fits(trace)) == 3 * 4


def test_configuration_and_versions_count(path, trace, monkeypatch):
    call = partial(searchfs.search, Traced(trace), X, y, "sfs", cv=2, max_evals=1, journal=path)
    call()
    with sklearn.config_context(display="text"):
        call()
    assert len(fits(trace)) == 2
    with sklearn.config_context(transform_output="pandas"):
        call()
    assert len(fits(trace)) == 4
    for n_fits, package in ((6, np), (8, searchfs)):
        monkeypatch.setattr(package, "__version__", "0.0")
        call()
        assert len(fits(trace)) == n_fits


def test_a_slow_engine_and_its_confirming_are_replayed(path, monkeypatch):
    call = partial(searchfs.search, ExtraTreesRegressor(10), *table(6, 300), "sfs", cv=2, max_features=2)
    first = call(journal=path)
    assert first.engine != "refit"
    assert_same(call(journal=path, engine="refit"), call(engine="refit"))
    fill = Accelerated.fill

    def fill_nothing(self, batch, folds, losses):
        assert not np.isnan(losses).any()
        return fill(self, batch, folds, losses)

    monkeypatch.setattr(Accelerated, "fill", fill_nothing)
    monkeypatch.setattr(ExtraTreesRegressor, "fit", None)
    assert_same(call(journal=path), first)


def test_what_an_engine_recomputes_at_once_is_not_stored(path):
    result = searchfs.search(Ridge(), X, y, "sfs", journal=path)
    with closing(sqlite3.connect(path)) as file:
        assert file.execute("SELECT count(DISTINCT subset) FROM losses").fetchone()[0] <= 1 < result.n_evals


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_a_booster_is_replayed(steps, path, monkeypatch):
    model = make_pipeline(*steps, LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1))
    call = partial(searchfs.search, model, pl.DataFrame(X), y, "rfe", cv=2, max_evals=2, journal=path)
    first = call()
    monkeypatch.setattr(LGBMRegressor, "fit", lambda *_, **__: 1 / 0)
    assert_same(call(), first)


def test_failures_are_reported_again_and_only_exceptions_are_retried(path):
    calls = []

    def func(subset):
        calls.append(subset)
        return {1: math.nan, 2: math.inf, 3: -math.inf}.get(subset[0]) or 1 / (subset[0] - 4)

    with pytest.warns(FitFailedWarning) as first_warning:
        first = searchfs.minimize(func, 6, "exhaustive", journal=path)
    calls.clear()
    with pytest.warns(FitFailedWarning) as second_warning:
        assert_same(searchfs.minimize(func, 6, "exhaustive", journal=path), first)
    assert str(first_warning[0].message) == str(second_warning[0].message)
    assert calls == [(4,), (4, 5)]


@pytest.mark.parametrize("error", [MemoryError, OSError, ValueError("The loss is nan on fold 0.")])
def test_a_passing_failure_is_not_replayed(error, path, tmp_path):
    outage = tmp_path / "outage"

    def func(subset):
        if subset == (2,) and outage.exists():
            raise error
        return abs(sum(subset) - 2) + len(subset)

    outage.touch()
    with pytest.warns(FitFailedWarning):
        searchfs.minimize(func, 4, "exhaustive", journal=path)
    outage.unlink()
    assert searchfs.minimize(func, 4, "exhaustive", journal=path).features == ["x2"]


def test_a_function_that_counts_its_calls_resumes_in_the_same_process(path):
    calls = []

    def func(subset):
        calls.append(subset)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return bumpy(subset)

    with pytest.raises(KeyboardInterrupt):
        searchfs.minimize(func, 6, "exhaustive", journal=path)
    assert_same(
        searchfs.minimize(func, 6, "exhaustive", journal=path), searchfs.minimize(bumpy, 6, "exhaustive")
    )
    assert len(calls) == 63 + 1


def test_searches_share_a_new_file(path):
    def call(shift, journal):
        return searchfs.minimize(lambda subset: bumpy(subset) + shift % 3, 8, "exhaustive", journal=journal)

    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(partial(call, journal=path), range(6)))
    for shift, result in enumerate(results):
        assert_same(result, call(shift, None))
        assert_same(call(shift, path), result)


SHARING = """
import searchfs, stand_ins
KEPT = {"a", "b", "c", "d"}
class Own(stand_ins.Traced):
    def predict(self, X):
        return super().predict(X) * ("a" in {"a", "b", "c"})
loss = lambda y, predicted: abs(y - predicted).mean() * len(KEPT)
X, y = stand_ins.table()
print(searchfs.search(Own("trace"), X, y, "sfs", cv=2, loss=loss, max_evals=%d, journal="run.db").n_evals)
"""


def test_processes_with_other_hash_seeds_share_a_file(tmp_path, trace):
    with (
        script(SHARING % 30, tmp_path, PYTHONHASHSEED="1") as one,
        script(SHARING % 20, tmp_path, PYTHONHASHSEED="2") as other,
    ):
        assert (one.communicate()[0], other.communicate()[0]) == ("30\n", "20\n")
    n_fits = len(fits(trace))
    with script("\n\n" + SHARING % 33, tmp_path, PYTHONHASHSEED="3") as third:
        assert third.communicate()[0] == "33\n"
    assert len(fits(trace)) == n_fits + 2 * 3


@pytest.mark.parametrize(
    "source",
    [
        "value = lambda s: len(s) + {}",
        "value = lambda s, k={}: k",
        "value = lambda s, *, k={}: k",
        "value = (lambda k: lambda s: k)({})",
        "K = [{}]\nvalue = lambda s: [K[0] for _ in s]",
        "def helper(): return {}\ndef value(s): return helper() or value(s)",
        "import functools\nvalue = functools.partial(max, {})",
        "import functools\n@functools.cache\ndef value(s): return {}",
        "import contextlib\n@contextlib.contextmanager\ndef value(): yield {}",
        "import numba\n@numba.njit\ndef value(s): return {}",
        "import numpy\nvalue = numpy.vectorize(lambda s: {})",
        "import numpy\nK = {}\nvalue = numpy.frompyfunc(lambda s: K, 1, 1)",
        "import numpy\nK = {}\nvalue = numpy.frompyfunc(lambda s, t: K, 2, 1).reduce",
        "import numba\nK = {}\nvalue = numba.vectorize(lambda s: K)",
        "import scipy.special\nvalue = scipy.special.expit, {}",
        "import functools\nvalue = functools.singledispatch(abs)\nvalue.register(int, lambda s: {})",
        "import functools\nvalue = functools.cache(abs)\nvalue.k = {}",
        "import weakref\ndef f(s): return {}\nvalue = weakref.ref(f)",
        "class Own:\n def __reduce__(self): return 'value'\nvalue = Own()\nvalue.f = lambda: {}",
        "class Own:\n def __getstate__(self): pass\nvalue = Own()\nvalue.k, value.g = {}, (k for k in '')",
        "class Meta(type):\n def __call__(cls): return {}\nclass value(metaclass=Meta): pass",
        "import numpy\nclass Own(numpy.ndarray): pass\nvalue = numpy.zeros(1).view(Own)\nvalue.k = {}",
        "import pandas\nvalue = pandas.DataFrame([0])\nvalue.attrs['k'] = {}",
        "import types\nm = types.ModuleType('m')\nm.k = {}\ndef f(m): return m.k\nvalue = lambda: f(m)",
        "value = eval('lambda: K', dict(__name__='math', K={}))",
        "import typing\nclass Own(typing.NamedTuple):\n k: int = {}\nvalue = lambda: Own()",
        "import typing\nclass Own(typing.TypedDict):\n k: int\nvalue = lambda: Own(k={})",
        "from catboost import CatBoostRegressor\nvalue = CatBoostRegressor(depth={}, cat_features=['a'])",
        "import numpy\nvalue = numpy.random.default_rng({})",
        "import re\nvalue = re.compile('{}')",
        "class Base:\n def fit(self): return {}\nclass Own(Base): pass\nvalue = Own()",
        "class Own:\n k = {}\n def fit(self): pass\nvalue = Own().fit",
        "class Own:\n @property\n def k(self): return {}\nvalue = Own()",
        "class Own:\n @staticmethod\n def k(): return {}\nvalue = Own",
        "class Own:\n __slots__ = ['k']\nvalue = Own()\nvalue.k = {}",
        "import dataclasses\n@dataclasses.dataclass\nclass Own:\n k: int\nvalue = Own({})",
        "import enum\nclass Own(enum.Enum):\n k = {}\nvalue = Own.k",
        "import collections\nvalue = collections.namedtuple('Own', 'k')({})",
        "import collections\nvalue = collections.defaultdict(list, k={})",
        "import types\nown = types.ModuleType('own')\nown.k = {}\nvalue = lambda s: own.k",
        "import logging, sys, threading\nvalue = [logging.getLogger(), threading.Lock(), {}]",
        "from sklearn.linear_model import Ridge\nclass Own(Ridge): k = {}\nvalue = Own()",
        "from sklearn.metrics import make_scorer\nvalue = make_scorer(lambda y, p: {})",
        "from sklearn.preprocessing import FunctionTransformer as F\nvalue = F(lambda X: X * {})",
        "from sklearn.tree import DecisionTreeRegressor as T\nvalue = T(random_state=0).fit([[0]], [{}])",
        "from xgboost import XGBRegressor\nvalue = XGBRegressor(max_depth={})",
    ],
)
def test_code_is_fingerprinted_by_what_it_does(source):
    def defined(number, above=""):
        scope = {}
        exec(above + source.format(number), scope)
        return fingerprint(scope["value"])

    assert defined(1) == defined(1, "unused = 5\n") != defined(2)


def test_a_module_that_a_function_imports_counts(monkeypatch):
    module = types.ModuleType("own_settings")
    monkeypatch.setitem(sys.modules, "own_settings", module)

    def func(subset):
        from own_settings import price

        return price

    prints = [fingerprint(func) for module.price in (1, 1, 2)]
    assert prints[0] == prints[1] != prints[2]


def test_using_code_does_not_change_its_fingerprint():
    cached, model = lru_cache(bumpy), Traced()
    before = fingerprint([cached, model])
    cached((1,)), sklearn.clone(model).fit(X, y), repr(model), Traced.__annotations__
    assert fingerprint([cached, model]) == before


def tables():
    column = partial(pd.Series, name="a")
    days = pd.date_range("2020", periods=2)
    return [
        *(np.array([[0, 1]], dtype) for dtype in ("f8", "f4", "i8", "?", "O", "U1")),
        np.array([[0.0], [1.0]]),
        *(
            kind(np.array([values]))
            for kind in (sparse.csr_array, sparse.csc_array)
            for values in ([0, 1], [1, 0])
        ),
        *(pd.DataFrame({name: [0, 1]}, index=index) for name in "ab" for index in ([0, 1], [1, 0])),
        *(
            column(values)
            for values in (["a", "b"], ["ab", ""], ["a", None], ["a", "nan"], [1, "1"], ["1", 1])
        ),
        *(column(["a", "b"], dtype=pd.CategoricalDtype(order)) for order in (["a", "b"], ["b", "a"])),
        *(column(values, dtype="Int64") for values in ([0, None], [0, 0])),
        *(column(times) for times in (days, days.tz_localize("UTC"), days.to_period(), days[::-1])),
        *(
            pl.DataFrame({"a": values})
            for values in ([1.0, None], [None, 1.0], [1.0, math.nan], ["a"], ["b"])
        ),
        *(pl.DataFrame({"a": [2**60 + step, None]}) for step in (0, 1)),
        *(pl.DataFrame({"a": ["a"]}, {"a": pl.Enum(order)}) for order in (["a", "b"], ["b", "a"])),
    ]


def test_tables_are_fingerprinted_by_their_contents():
    prints = list(map(fingerprint, tables()))
    assert len(set(prints)) == len(prints)
    assert list(map(fingerprint, tables())) == prints
    assert fingerprint(X) == fingerprint(np.asfortranarray(X))


def test_what_cannot_be_fingerprinted_is_refused(path):
    noise, lock = (number for number in itertools.count()), threading.Lock()
    with pytest.raises(TypeError, match=r"journal takes .* generator"):
        searchfs.minimize(lambda subset: next(noise), 3, journal=path)
    assert not path.exists()
    assert searchfs.minimize(lambda subset: lock.locked() + len(subset), 3, journal=path).loss == 1


VERSION_1 = """
PRAGMA application_id = 1397900883;
PRAGMA user_version = 1;
CREATE TABLE problems (fingerprint TEXT PRIMARY KEY, problem INTEGER NOT NULL);
CREATE TABLE losses (problem INTEGER, subset BLOB, fold INTEGER, loss REAL,
                     PRIMARY KEY (problem, subset, fold)) WITHOUT ROWID;
CREATE TABLE importances (problem INTEGER, subset BLOB, importances BLOB NOT NULL,
                          PRIMARY KEY (problem, subset));
INSERT INTO problems VALUES ('c0ffee', 7);
INSERT INTO losses VALUES (7, x'a0eaac1b1200934ef2f146e059bdaf6b', 0, 0.25);
INSERT INTO losses VALUES (7, x'a0eaac1b1200934ef2f146e059bdaf6b', 1, NULL);
INSERT INTO importances VALUES (7, x'a0eaac1b1200934ef2f146e059bdaf6b', x'000000000000f03f0000000000000040');
"""


def run_sql(path, statements):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(statements)


def test_a_file_of_format_1_opens(path):
    """Every later release must pass this unchanged."""
    run_sql(path, VERSION_1)
    assert_same(searchfs.minimize(bumpy, 4, "sfs", journal=path), searchfs.minimize(bumpy, 4, "sfs"))
    key = subset_key((0, 3))
    with closing(Journal(path)) as journal:
        assert journal.problem("c0ffee") == 7
        np.testing.assert_equal(list(journal.losses(7, [key])), [(key, 0, 0.25), (key, 1, math.nan)])
        assert journal.importances(7, key).tolist() == [1, 2]


def spoil(path, how):
    searchfs.minimize(bumpy, 10, "exhaustive", journal=path)
    path.write_bytes(how(path.read_bytes()))


def leave_a_log_unmerged(path):
    """Another program's database as its crash leaves it: merely opening it merges the log."""
    with closing(sqlite3.connect(path.with_name("live"))) as file:
        file.executescript("PRAGMA journal_mode = WAL; CREATE TABLE theirs (a);")
        for suffix in ("", "-wal"):
            path.with_name(path.name + suffix).write_bytes(path.with_name("live" + suffix).read_bytes())


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda path: path.write_text("a,b\n1,2\n"), "not a searchfs journal"),
        (lambda path: path.write_text("a"), "not a searchfs journal"),
        (lambda path: run_sql(path, "CREATE TABLE losses (a)"), "not a searchfs journal"),
        (leave_a_log_unmerged, "not a searchfs journal"),
        (lambda path: run_sql(path, VERSION_1 + "PRAGMA user_version = 2"), "format 2"),
        (lambda path: run_sql(path, VERSION_1 + "DROP TABLE losses"), "damaged"),
        (lambda path: spoil(path, lambda data: data[: len(data) // 2]), "damaged"),
        (lambda path: spoil(path, lambda data: data[:-6000] + b"\xff" * 3000 + data[-3000:]), "damaged"),
    ],
)
def test_a_foreign_or_damaged_file_is_refused_and_left_alone(make, fault, path):
    make(path)
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with pytest.raises(ValueError, match=rf"run\.db.*{fault}"):
        searchfs.search(Ridge(), X, y, "sfs", journal=path)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before


def test_paths(tmp_path):
    with pytest.raises(TypeError, match="journal takes the path of a file; got True"):
        searchfs.minimize(bumpy, 3, journal=True)
    for unusable in (tmp_path, tmp_path / "absent" / "run.db"):
        with pytest.raises(OSError, match="journal takes a file that can be read and written"):
            searchfs.minimize(bumpy, 3, journal=unusable)
    empty = tmp_path / "a #1 100% é.db"
    empty.touch()
    assert_same(*(searchfs.minimize(bumpy, 3, journal=str(empty)) for _ in range(2)))
    assert list(tmp_path.iterdir()) == [empty]


def n_stored(path):
    with closing(sqlite3.connect(path)) as file:
        return file.execute("SELECT count(*) FROM losses").fetchone()[0]


@pytest.fixture
def impatient(monkeypatch):
    for name in ("SAVE", "LOCK", "RETRY", "LAST_TRY"):
        monkeypatch.setattr(journal_file, f"{name}_SECONDS", 0)


@pytest.mark.parametrize("save_seconds", [0, 100])
@pytest.mark.parametrize("fault", ["max_page_count = 1", "query_only = 1"])
def test_a_file_that_cannot_be_written_costs_no_result(fault, save_seconds, path, monkeypatch):
    def connect(*arguments, connect=sqlite3.connect, **options):
        file = connect(*arguments, **options)
        file.execute(f"PRAGMA {fault}")
        return file

    searchfs.minimize(sum, 2, "exhaustive", journal=path)
    monkeypatch.setattr(journal_file, "SAVE_SECONDS", save_seconds)
    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.warns(UserWarning, match=r"run\.db.*(full|readonly)") as caught:
        result = searchfs.minimize(bumpy, 9, "exhaustive", journal=path)
    assert len(caught) == 1
    monkeypatch.undo()
    assert_same(result, searchfs.minimize(bumpy, 9, "exhaustive", journal=path))
    assert n_stored(path) == 3 + 511


@pytest.mark.parametrize("lock", ["BEGIN; SELECT * FROM losses", "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_another_programs_lock_delays_only_the_saving(lock, path, impatient):
    searchfs.minimize(sum, 2, "exhaustive", journal=path)
    call = partial(searchfs.minimize, bumpy, 5, "sfs")
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.executescript(lock)
        with pytest.warns(UserWarning, match="locked"):
            assert_same(call(journal=path), call())
        with warnings.catch_warnings(action="error"):
            result = call(journal=path, callbacks=lambda run: other.rollback() if run.n_evals > 8 else None)
    assert n_stored(path) == 3 + result.n_evals


def test_ctrl_c_keeps_its_result_while_the_file_is_locked(path, impatient):
    def func(subset):
        if len(subset) == 2:
            raise KeyboardInterrupt
        return sum(subset)

    searchfs.minimize(sum, 2, "exhaustive", journal=path)
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        other.executescript("BEGIN; SELECT * FROM losses")
        with pytest.warns(UserWarning, match="locked"), pytest.raises(KeyboardInterrupt) as caught:
            searchfs.minimize(func, 4, "sfs", journal=path)
    assert caught.value.result.features == ["x0"]
