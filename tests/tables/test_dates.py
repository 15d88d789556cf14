"""Default folds follow dates that are in order, in whatever form, and no others."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import searchfs
from searchfs import CrossValidation, Holdout
from searchfs._evaluation.evaluators import evaluator_for_rows
from searchfs._tables.table import Table

DAYS = pd.date_range("2020-01-01", periods=61)
TEXT = DAYS.strftime("%Y-%m-%d")


def folds_of(X, evaluator=None):
    splits = evaluator.split(X) if evaluator else CrossValidation().split(X)
    return [(train.tolist(), test.tolist()) for train, test in splits]


def dated(dates):
    return pd.DataFrame({"x": np.zeros(len(dates)), "name": "a", "day": dates})


def assert_in_time(folds, times):
    assert folds
    for train, test in folds:
        assert np.asarray(times)[train].max() < np.asarray(times)[test].min()


FORMS = {
    "datetimes": DAYS,
    "zoned": DAYS.tz_localize("Asia/Tokyo"),
    "periods": DAYS.to_period("D"),
    "objects": DAYS.date,
    "text": TEXT,
    "text as objects": TEXT.astype(object),
    "slashes": DAYS.strftime("%Y/%m/%d"),
    "month first": DAYS.strftime("%m/%d/%Y"),
    "day first": DAYS.strftime("%d.%m.%Y"),
    "day first, every month's first": pd.date_range("2015", periods=61, freq="MS").strftime("%d/%m/%Y"),
    "month first, with a clock": pd.date_range("2020", periods=61, freq="5h").strftime("%m/%d/%Y %I:%M %p"),
    "times": pd.date_range("2020", periods=61, freq="1500ms").map(pd.Timestamp.isoformat),
    "a change of offset": pd.date_range("2020-10-25", periods=61, freq="5min", tz="CET").astype(str),
    "utc": DAYS.strftime("%Y-%m-%d %H:%M:%S UTC"),
    "months": pd.period_range("2019-01", periods=61, freq="M").astype(str),
    "quarters": pd.period_range("2001", periods=61, freq="Q").astype(str),
    "weeks": pd.date_range("2020", periods=61, freq="W").strftime("%G-W%V"),
    "gaps": TEXT.where(~np.isin(np.arange(61), [0, 1, 7, 60])),
    "a word for a gap": TEXT.where(np.arange(61) != 7, "unknown"),
    "categories": pd.Categorical(TEXT, categories=TEXT[::-1]),
    "categories of datetimes": pd.Categorical(DAYS),
    "arrow dates": pd.array(DAYS.date, pd.ArrowDtype(pa.date32())),
    "arrow text": pd.array(TEXT, pd.ArrowDtype(pa.string())),
}


@pytest.mark.parametrize("form", FORMS)
def test_evenly_dated_rows_get_time_series_split(form):
    X = dated(FORMS[form])
    expected = folds_of(X, TimeSeriesSplit())
    assert folds_of(X) == folds_of(X.set_index("day")) == folds_of(X.set_index(["name", "day"])) == expected


@pytest.mark.parametrize("form", ["datetimes", "zoned", "objects", "text", "gaps", "categories"])
@pytest.mark.parametrize("container", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy])
def test_dates_in_other_containers(container, form):
    X = dated(FORMS[form])
    assert folds_of(container(X)) == folds_of(X, TimeSeriesSplit())


LAYOUTS = {
    "stacked": np.tile(np.arange(30), 3),
    "stacked, newest first": np.tile(np.arange(30)[::-1], 3),
    "one series each way": np.r_[0:30, 29:-1:-1],
    "ragged": np.r_[0:40, 25:61, 10:22],
    "a short panel": np.tile(np.arange(3), 40),
    "two short series": np.tile(np.arange(6), 2),
    "sorted by date": np.repeat(np.arange(23), 7),
    "stacked, several rows a date": np.tile(np.arange(12).repeat(4), 3),
    "uneven": np.repeat(np.arange(12), np.arange(1, 13)),
    "two dates": np.repeat([0, 1], 20),
    "late arrivals": np.r_[0:20, 21, 20, 22:50, 3, 50:61],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("evaluator", [CrossValidation(), Holdout(), Holdout(5)])
def test_no_date_is_on_both_sides(layout, evaluator):
    times = LAYOUTS[layout]
    folds = folds_of(dated(TEXT[times]), evaluator)
    assert_in_time(folds, times)
    assert sorted(folds[-1][0] + folds[-1][1]) == list(range(len(times)))


def test_a_handful_of_dates_gives_fewer_folds_and_none_on_a_stray_date():
    folds = folds_of(dated(TEXT[np.repeat(np.arange(5), [1, 30, 30, 30, 1])]))
    assert [(len(train), len(test)) for train, test in folds] == [(31, 30), (61, 31)]


def test_the_column_with_most_dates_decides():
    times = LAYOUTS["stacked"]
    assert_in_time(folds_of(dated(TEXT[times]).set_index(DAYS[:3].repeat(30))), times)


@pytest.mark.parametrize(("n_rows", "n_dates"), [(10, 61), (15, 61), (20, 2), (20, 3), (40, 5), (300, 61)])
def test_dates_in_no_order_change_nothing(n_rows, n_dates):
    shuffled = folds_of(np.zeros(n_rows), KFold(shuffle=True, random_state=0))
    for seed in range(25):
        assert folds_of(dated(TEXT[np.random.default_rng(seed).integers(n_dates, size=n_rows)])) == shuffled


@pytest.mark.parametrize(
    "values",
    [
        TEXT[[0] * 61],
        TEXT[[30, 4, 50, 11, 12, 2, 40, 9]].repeat(8)[:61],
        TEXT[[0, 1, 0, 0, 1, 1, 0, 1]].repeat(8)[:61],
        TEXT[[0] * 58 + [1] * 3],
        TEXT.where(np.arange(61) < 20),
        [f"{1000 + number}-01" for number in range(61)],
        [[day] if place % 2 else day for place, day in enumerate(TEXT)],
    ],
)
def test_what_only_resembles_a_time_order(values):
    assert folds_of(dated(values)) == folds_of(np.zeros(61), KFold(shuffle=True, random_state=0))


def test_some_rows_keep_the_whole_tables_order():
    times = np.concatenate([np.arange(start % 2, 18) for start in range(20)])
    X, rows = dated(TEXT[times]), np.flatnonzero(times < 3)
    evaluator = evaluator_for_rows(CrossValidation(), Table(X), None, rows)
    assert_in_time(folds_of(X.iloc[rows], evaluator), times[rows])


def test_assess_splits_stacked_series_by_date():
    times, rng = LAYOUTS["stacked"], np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 2)), index=[np.repeat(list("abc"), 30), TEXT[times]])
    assessment = searchfs.assess(Ridge(), X, rng.normal(size=90), "sfs", outer_cv=3)
    assert len(assessment.folds) == 3
    assert_in_time(assessment.folds, times)
    assert_in_time(assessment.result.folds, times)


def test_inner_folds_of_a_ragged_panel_keep_time_order():
    times, rng = np.concatenate([np.arange(start % 2, 18) for start in range(20)]), np.random.default_rng(0)
    X, in_order = pd.DataFrame(rng.normal(size=(len(times), 1)), index=TEXT[times]), []

    class Watched(Ridge):
        def fit(self, X, y):
            self.latest_ = X.index.max()
            return super().fit(X, y)

        def predict(self, X):
            in_order.append(self.latest_ < X.index.min())
            return super().predict(X)

    searchfs.assess(Watched(), X, rng.normal(size=len(times)), "sfs")
    assert in_order
    assert all(in_order)


def series(dates=TEXT):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(61, 5)), columns=list("abcde"))
    X.insert(2, "day", dates)
    return X, X["a"] + X["d"] + rng.normal(size=61)


@pytest.mark.parametrize(
    ("container", "dates"),
    [(pd.DataFrame, TEXT), (pd.DataFrame, DAYS), (pl.from_pandas, TEXT), (pa.Table.from_pandas, TEXT)],
)
def test_dates_that_the_model_cannot_take_only_order_the_folds(container, dates):
    X, y = series(dates)
    indexed = searchfs.search(Ridge(), X.set_index("day"), y, "sfs")
    result = searchfs.search(Ridge(), X := container(X), y, "sfs")
    assert (result.engine, result.screened["feature"].tolist()) == ("linear", ["day"])
    assert (result.features, result.loss) == (indexed.features, pytest.approx(indexed.loss))
    assert sorted(result.explain(X, y).index) == list("abcde")
    assert result.refit(X, y).predict(X).shape == (61,)


def test_assess_leaves_such_dates_out_of_every_fold_and_baseline():
    X, y = series()
    seen = set()

    def params(X, y):
        seen.update(X["day"])
        return {}

    raw = searchfs.assess(Ridge(), X, y, "sfs", 2, n_features=2, params=params)
    indexed = searchfs.assess(Ridge(), X.set_index("day"), y, "sfs", 2, n_features=2)
    pd.testing.assert_frame_equal(raw.by_fold, indexed.by_fold)
    assert raw.verdict == indexed.verdict
    assert seen <= set(TEXT)


def test_dates_stay_if_the_model_reads_them_or_the_user_insists():
    X, y = series()
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["day"]), remainder="passthrough"
    )
    assert searchfs.search(make_pipeline(encoder, Ridge()), X, y, "sfs", n_features=1).screened.empty
    with pytest.raises(ValueError, match="non-numbers in 'day'"):
        searchfs.search(Ridge(), X, y, fixed=["day"])
