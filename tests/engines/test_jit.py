"""The kernel cache, on a small package of its own, in new processes."""

import os
import subprocess
import sys

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from searchfs import jit
from searchfs._utils import numba_internals

KERNELS = """
from {} import kernel
from .helpers import scaled

@kernel
def answer(x):
    return scaled(x) + 1
"""
HELPERS = """
from searchfs.jit import inlined
from own.constants import FACTOR

@inlined
def scaled(x):
    return FACTOR * x
"""


def run(folder, code, **variables):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def answer(folder, **variables):
    """The kernel's answer, and whether it came from the cache."""
    code = "from own.kernels import answer; print(answer(5), len(answer.stats.cache_hits))"
    value, n_hits = run(folder, code, **variables)
    return int(value), n_hits == "1"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    sources = {"kernels": KERNELS.format("searchfs.jit"), "helpers": HELPERS, "constants": "FACTOR = 2"}
    for name, source in (sources | {"__init__": "", "other": ""}).items():
        (tmp_path / "own" / f"{name}.py").write_text(source)
    return tmp_path


def test_the_cache_follows_what_a_kernel_imports_and_nothing_else(folder):
    assert answer(folder) == (11, False)
    (folder / "own/other.py").write_text("UNRELATED = 1")
    assert answer(folder) == (11, True)
    (folder / "own/constants.py").write_text("FACTOR = 3")
    assert answer(folder) == (16, False)


def test_what_numba_cached_for_an_older_version_is_not_run(folder):
    (folder / "own/kernels.py").write_text(KERNELS.format("own.compiler"))
    (folder / "own/compiler.py").write_text("import numba\nkernel = numba.njit(cache=True)")
    assert answer(folder) == (11, False)
    (folder / "own/compiler.py").write_text("from searchfs.jit import kernel")
    (folder / "own/constants.py").write_text("FACTOR = 3")
    assert answer(folder) == (16, False)


def double(x):
    return 2 * x


def is_loaded():
    compiled = jit.kernel(double)
    assert compiled(4) == 8
    return bool(compiled.stats.cache_hits)


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"garbage" * 99,
        lambda data: data[: len(data) // 4] + bytes(64) + data[len(data) // 4 + 64 :],
    ],
    ids=["empty", "truncated", "garbage", "overwritten"],
)
def test_a_damaged_cache_is_written_again(tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    is_loaded()
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError("No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for step in ("os.replace", "os.makedirs"):
        monkeypatch.setattr(step, refuse)
        assert [is_loaded(), is_loaded()] == [False, False]


def test_searches_and_warm_starts_run_without_the_compiler(tmp_path):
    code = """
import searchfs
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
X, y = make_classification(40, 5, random_state=0)
result = searchfs.search(KNeighborsClassifier(), X, y, "sfs", n_features=1, cv=2, warm_start="mrmr")
print(result.engine, "NUMBA_DISABLE_JIT" in repr(result))
for method in ("mutual_info", "relieff", "boruta", "distance_correlation", "single_feature", "target_mean"):
    searchfs.rank(X, y, method)
"""
    assert run(tmp_path, code, NUMBA_DISABLE_JIT="1") == ["refit", "True"]


def test_numbas_private_names_are_where_they_were(tmp_path, monkeypatch):
    moved = f"Numba {numba.__version__} has moved {{}}: mend {numba_internals.__name__}"
    known = dir(numba.core.cpu.CPUTargetOptions)
    for option in numba_internals.NO_REFERENCE_COUNTS | numba_internals.NO_WRAPPERS:
        assert option in known, moved.format(option)
    for method in ("save", "load", "_load_index", "_data_name"):
        assert hasattr(IndexDataCacheFile, method), moved.format(method)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    own = numba.njit(cache=True)(double)
    for path in ("_cache._cache_file._source_stamp", "_cache._impl.filename_base", "_cache._impl.locator"):
        part = own
        for name in path.split("."):
            assert hasattr(part, name), moved.format(path)
            part = getattr(part, name)
    assert [is_loaded(), is_loaded()] == [False, True], moved.format("its cache")
