"""What each library's options mean. No library is imported for it."""

import copy
from typing import Any

from searchfs._pipelines.libraries.library import Library
from searchfs._pipelines.parts import parts_of

_LIBRARIES = (
    Library(
        "lightgbm",
        seeds=("random_state", "seed", "random_seed"),
        threads=("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"),
    ),
    Library("xgboost", seeds=("random_state", "seed"), threads=("n_jobs", "nthread")),
    Library(
        "catboost",
        seeds=("random_seed", "random_state"),
        threads=("thread_count",),
        lists_given_options_only=True,
    ),
)
_UNKNOWN = Library("", threads=("n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count"))


def library_of(estimator: Any) -> Library:
    packages = {kind.__module__.partition(".")[0] for kind in type(estimator).__mro__}
    return next((library for library in _LIBRARIES if library.package in packages), _UNKNOWN)


def single_threaded(estimator: Any) -> Any:
    """A copy that asks for one thread. Boosters count the cores themselves, whatever OpenMP's limit."""
    estimator = copy.deepcopy(estimator)
    for part in parts_of(estimator):
        library, options = library_of(part), part.get_params(deep=False)
        # To scikit-learn None means one already, and some of its models warn of any other value.
        follows_joblib = any(
            kind.__module__.startswith("sklearn.") and "__init__" in vars(kind) for kind in type(part).__mro__
        )
        for name in library.threads:
            has_option = name in options or library.lists_given_options_only
            if has_option and not (options.get(name) is None and follows_joblib):
                part.set_params(**{name: 1})
    return estimator
