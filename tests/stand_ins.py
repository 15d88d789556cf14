"""Estimators that leave traces, and ways to compare and to crash searches."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from pandas.testing import assert_frame_equal
from sklearn.base import BaseEstimator, RegressorMixin

from searchfs._execution import backends, pool


class Traced(RegressorMixin, BaseEstimator):
    """Least squares that takes `pause` seconds, and writes its process id to `trace` for each fit."""

    def __init__(self, trace=None, pause=0.0, shrink=0.0):
        self.trace = trace
        self.pause = pause
        self.shrink = shrink

    def fit(self, X, y, sample_weight=None, scale=1.0):
        X = np.asarray(X, float)
        weighted = X.T if sample_weight is None else X.T * sample_weight
        self.coef_ = scale * np.linalg.solve(weighted @ X + self.shrink * np.eye(X.shape[1]), weighted @ y)
        time.sleep(self.pause)
        if self.trace:
            with open(self.trace, "a") as trace:
                print(os.getpid(), file=trace)
        return self

    def predict(self, X):
        return np.asarray(X, float) @ self.coef_


def table(n_columns=8, n_rows=60):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, :3] @ [3, 2, 1] + rng.normal(size=n_rows)


def fits(trace):
    """The process of each fit so far."""
    return list(map(int, Path(trace).read_text().split())) if Path(trace).exists() else []


def assert_same(result, expected):
    assert_frame_equal(result.history, expected.history, check_exact=True)
    assert_frame_equal(result.by_size, expected.by_size, check_exact=True)
    assert list(result.record.failures.items()) == list(expected.record.failures.items())
    assert (result.features, result.stop_reason) == (expected.features, expected.stop_reason)


def wait_until(condition):
    for _ in range(6_000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def script(code, folder, **environment):
    """A Python process that runs `code` in `folder`, and can import this module."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def use_workers_at_once(monkeypatch):
    """Send every fit to the workers, however quick, and keep them although pytest changes the environment."""
    monkeypatch.setattr(pool.Pool, "is_worth_using", lambda self, n_calls: not self._given_up)
    monkeypatch.setattr(backends.kept_processes, "are_ready", lambda: True)
