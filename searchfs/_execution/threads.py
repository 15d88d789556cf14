"""One level of parallelism: while fits run side by side, each has one thread."""

import copy
from typing import Any

from searchfs._pipelines.restriction import parts_of

THREAD_OPTIONS = {"n_jobs", "nthread", "nthreads", "num_thread", "num_threads", "thread_count"}


def single_threaded(estimator: Any) -> Any:
    """A copy that asks for one thread. Boosters count the cores themselves, whatever OpenMP's limit."""
    estimator = copy.deepcopy(estimator)
    for part in parts_of(estimator):
        # To scikit-learn None means one already, and some of its models warn of any other value.
        follows_joblib = any(
            kind.__module__.startswith("sklearn.") and "__init__" in vars(kind) for kind in type(part).__mro__
        )
        for name, value in part.get_params(deep=False).items():
            if name in THREAD_OPTIONS and not (value is None and follows_joblib):
                part.set_params(**{name: 1})
    return estimator
