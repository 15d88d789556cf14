"""A pyarrow Table works wherever a pandas frame does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LassoLars, Ridge
from sklearn.neighbors import KNeighborsRegressor

import searchfs

rng = np.random.default_rng(0)
frame = pd.DataFrame(rng.normal(size=(60, 4)), columns=list("abcd")).assign(d=np.arange(60) % 7)
y = (frame["a"] + frame["c"]).to_numpy()
table = pa.concat_tables([pa.table(frame[:25]), pa.table(frame[25:])])


@pytest.mark.parametrize(
    ("model", "strategy"), [(Ridge(), "auto"), (LassoLars(0.01), "sfs"), (KNeighborsRegressor(), "rfe")]
)
def test_search_transform_and_refit(model, strategy):
    result, expected = (searchfs.search(model, X, y, strategy, cv=2) for X in (table, frame))
    assert (result.features, result.loss) == (expected.features, pytest.approx(expected.loss))
    assert result.transform(table).equals(table.select(result.features))
    np.testing.assert_allclose(
        result.refit(table, pa.array(y)).predict(table), expected.refit(frame, y).predict(frame)
    )


@pytest.mark.parametrize("held", [table[40:], frame[40:]])
def test_a_validation_set(held):
    result = searchfs.search(
        Ridge(), table[:40], y[:40], "sfs", n_features=2, evaluator=searchfs.Holdout(X=held, y=y[40:])
    )
    fitted = Ridge().fit(frame[["a", "c"]][:40], y[:40])
    assert result.loss == pytest.approx(np.mean((fitted.predict(frame[["a", "c"]][40:]) - y[40:]) ** 2))


def test_assess():
    one, other = (searchfs.assess(Ridge(), X, y, "sfs", outer_cv=2, cv=2).loss for X in (table, frame))
    assert one == pytest.approx(other)


@pytest.mark.parametrize("method", ["f_test", "mutual_info", "duplicates"])
def test_rank_with_missing_categories(method):
    mixed = frame.assign(kind=pd.Categorical(np.where(y > 0.5, None, rng.choice(["u", "v"], 60))))
    pd.testing.assert_frame_equal(searchfs.rank(pa.table(mixed), y, method), searchfs.rank(mixed, y, method))
