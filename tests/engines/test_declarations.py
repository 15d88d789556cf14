"""An engine gets what it says it takes, and nothing else."""

import subprocess
import sys
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from xgboost import XGBRegressor

import searchfs
from searchfs import _engines
from searchfs._engines.base import Engine, Takes
from searchfs._engines.options import anything, is_count
from searchfs._evaluation.per_fold import Unsupported


class Recording(Engine):
    name = "recording"
    exact = False
    options: ClassVar = {"n_estimators": is_count, "verbose": anything, "random_state": anything}
    seen: ClassVar = []

    def __init__(self, model, fold):
        super().__init__(model, fold)
        self.seen.append((fold, fold.read_train()))

    def seconds(self, batch, size):
        return 1e-6

    def losses(self, batch):
        return np.ones(len(batch))


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setattr(_engines.base, "Recording", Recording, raising=False)
    models = ["absent.Model", "lightgbm.LGBMRegressor", "xgboost.XGBRegressor"]
    monkeypatch.setattr(_engines, "ENGINES", {"base:Recording": models})
    Recording.seen.clear()


@pytest.mark.parametrize("kind", [LGBMRegressor, XGBRegressor])
def test_options_are_read_through_get_params(kind):
    assert _engines.engine_for(kind(n_estimators=3)) is Recording
    for name in ("max_depth", "passed_in_kwargs"):
        with pytest.raises(Unsupported, match=f"{name}=2"):
            _engines.engine_for(kind(**{name: 2}))
    with pytest.raises(Unsupported, match="no engine"):
        _engines.engine_for(type(kind.__name__, (kind,), {"__module__": kind.__module__})())


@pytest.mark.parametrize("extra", Takes._fields)
def test_an_engine_gets_only_what_it_takes(extra, monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 5)), columns=list("abcde"))
    y, model, params = X["a"].to_numpy(), LGBMRegressor(n_estimators=1, verbose=-1), None
    takes, expected = Takes(**{extra: True}), X.to_numpy(copy=True)
    if extra == "gaps":
        X.loc[::3, "b"] = expected[::3, 1] = np.nan
    elif extra == "categories":
        X["b"], expected[:, 1] = pd.Categorical(list("qp") * 20), [1, 0] * 20
    elif extra == "several_outputs":
        y, model = X[["a", "b"]].to_numpy(), XGBRegressor(n_estimators=1)
    else:
        takes, params = Takes(fit_params=("feature_name",)), {"feature_name": "auto"}

    def engine():
        return searchfs.search(model, X, y, lambda run: run.evaluate([(0, 1)]), cv=2, params=params).engine

    assert engine() == "refit"
    monkeypatch.setattr(Recording, "takes", takes)
    assert engine() == "recording"
    fold, values = Recording.seen[-1]
    np.testing.assert_array_equal(values, expected[fold.prepared.train])
    assert list(fold.categories) == [1] * (extra == "categories")
    assert fold.fit_params == (params or {})


def test_a_model_without_an_engine_loads_no_compiler_and_no_other_library():
    code = """
import sys, numpy, searchfs
from sklearn.dummy import DummyRegressor
searchfs.search(DummyRegressor(), numpy.eye(6), numpy.arange(6.0), "sfs", n_features=1, cv=2)
assert not {"numba", "lightgbm", "xgboost"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
