"""Searches in threads, stepped through each order by events."""

import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import searchfs
from searchfs._utils.warning_state import each_warning_once, ignore_warnings, portable_filters


@pytest.fixture
def shown():
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield lambda: [str(one.message) for one in caught]


def warn(text, category=UserWarning):
    warnings.warn(text, category, stacklevel=1)


def state():
    return warnings.showwarning, list(warnings.filters), [pool["num_threads"] for pool in threadpool_info()]


def paused_search(around_fit=nullcontext, **options):
    """Starts a search in a thread, and holds it inside its one fit. Returns what lets it finish."""
    inside, released = threading.Event(), threading.Event()

    def loss(subset):
        with around_fit():
            inside.set()
            return released.wait(60)

    thread = ThreadPoolExecutor(1)
    search = thread.submit(searchfs.minimize, loss, 1, "exhaustive", **options)
    assert inside.wait(60)
    return lambda: (released.set(), search.result(), thread.shutdown())


@contextmanager
def careless():
    warnings.simplefilter("ignore")
    yield


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize(
    "around_fit",
    [
        nullcontext,
        careless,
        partial(warnings.catch_warnings, action="ignore"),
        partial(warnings.catch_warnings, record=True),
    ],
)
def test_overlapping_searches_leave_warnings_and_thread_limits_alone(around_fit, order, shown):
    with threadpool_limits(2):
        before = state()
        ends = [paused_search(around_fit, n_jobs=2) for _ in order]
        for place in order:
            ends[place]()
        assert state() == before
    warn("later"), warn("later")
    assert shown() == ["later"] * 2


@pytest.mark.parametrize("around_fit", [nullcontext, ignore_warnings])
def test_another_threads_warnings_pass_during_a_search(around_fit, shown):
    end = paused_search(around_fit)
    warn("mine"), warn("mine")
    end()
    assert shown() == ["mine"] * 2


def test_a_fits_warning_is_shown_once_a_search(shown):
    for _ in range(2):
        searchfs.minimize(lambda subset: warn("fit") or len(subset), 4, "exhaustive")
    assert shown() == ["fit"] * 2


def test_what_the_caller_changes_during_a_search_stays(shown):
    end = paused_search()
    warnings.filterwarnings("error", "mine")
    warnings.showwarning = print
    expected = state()
    end()
    assert state() == expected


def test_a_search_that_outlives_the_callers_block_does_not_bring_it_back(shown):
    before = state()
    with warnings.catch_warnings(record=True, action="ignore"):
        end = paused_search()
    end()
    assert state() == before
    warn("later")
    assert shown() == ["later"]


def test_a_block_that_outlives_a_search_keeps_its_filters(shown):
    filters, end = list(warnings.filters), paused_search()
    with warnings.catch_warnings(action="ignore"):
        end()
        warn("ignored")
    warn("later"), warn("later")
    assert (shown(), warnings.filters) == (["later"] * 2, filters)


def test_ignoring_covers_one_category_and_beats_an_error_filter():
    with warnings.catch_warnings(action="error"), ignore_warnings(FutureWarning):
        warn("ignored", FutureWarning)
        assert pickle.loads(pickle.dumps(warnings.filters)) == warnings.filters
        with pytest.raises(UserWarning):
            warn("raised")


def test_filters_travel_without_their_classes(shown):
    class Local(UserWarning):
        pass

    with warnings.catch_warnings(action="error", category=Local):
        filters = pickle.loads(pickle.dumps(portable_filters()))
    with each_warning_once(filters=filters):
        warn("shown")
        with pytest.raises(Local):
            warn("raised", type("Narrower", (Local,), {}))
    assert shown() == ["shown"]
