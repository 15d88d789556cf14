import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_rgba
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import searchfs
from searchfs import plotting

pyplot.switch_backend("agg")
X, y = load_diabetes(return_X_y=True, as_frame=True)
# Matplotlib cannot draw this as mathematics, so it would raise if it tried.
AWKWARD = r"$\nope{$ <b>"
X = X.rename(columns={"bmi": AWKWARD})
MODEL = Ridge(0.1)


@pytest.fixture(autouse=True)
def closed_figures():
    pyplot.close("all")


@pytest.fixture(scope="module")
def assessment():
    return searchfs.assess(MODEL, X, y, "sfs", scoring="r2", select=3)


@pytest.fixture(scope="module")
def result(assessment):
    return assessment.result


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def has_line(ax, values):
    lines = [np.asarray(line.get_ydata(), float) for line in ax.lines]
    return any(len(line) == len(values) and np.allclose(line, values) for line in lines)


def rows_of(ax):
    return [label.get_text() for label in drawn(ax).get_yticklabels()]


def test_each_plot_returns_the_axes_that_it_is_given(assessment, result):
    plots = [
        result.plot,
        result.plot_progress,
        result.plot_features,
        assessment.plot,
        assessment.plot_frequency,
        searchfs.compare(MODEL, X, y, ["sfs"], seeds=1).plot,
        lambda ax: plotting.plot_ranking(searchfs.rank(X, y, "f_test"), ax=ax),
        lambda ax: plotting.plot_correlation(X, ax=ax),
        lambda ax: result.plot_explanation(X, y, ax=ax),
    ]
    for plot, ax in zip(plots, pyplot.subplots(3, 3)[1].flat, strict=True):
        assert plot(ax=ax) is ax
        assert ax.has_data()
    assert len(pyplot.get_fignums()) == 1


def test_the_front_is_in_its_natural_sign(result):
    ax = drawn(result.plot())
    assert has_line(ax, -result.front["loss"])
    assert has_line(ax, [-result.loss])
    assert has_line(ax, -result.history["loss"])
    bars = np.array(ax.collections[0].get_segments())
    assert np.ptp(bars[:, :, 1], axis=1) == pytest.approx(2 * result.front["se"])
    assert ax.get_ylabel() == "r2 in the search (optimistic)"
    assert ax.get_ylim()[0] < -result.loss < ax.get_ylim()[1]


def test_a_tested_front_shows_both_losses(result):
    front = result.test(X[:300], y[:300], X[300:], y[300:])
    assert has_line(plotting.plot_front(front), -front["test_loss"])


def test_progress_follows_only_allowed_sizes():
    result = searchfs.minimize(len, 5, "sfs", min_features=3)
    best = drawn(result.plot_progress()).lines[0].get_ydata()
    assert np.nanmin(best) == best[-1] == 3


@pytest.mark.filterwarnings("error", "ignore::sklearn.exceptions.FitFailedWarning")
def test_one_point_without_errors_among_failures():
    result = searchfs.minimize(lambda subset: 1.0 if subset == (0,) else np.nan, 3, "exhaustive")
    assert has_line(drawn(result.plot()), [1.0])
    assert has_line(drawn(result.plot_progress()), [1.0])
    assert rows_of(result.plot_features()) == ["x0"]


def test_a_cell_for_each_feature_of_each_point(result):
    ax = result.plot_features()
    names = rows_of(ax)
    assert AWKWARD in names
    cells = {(round(x), names[round(y)]) for x, y in (patch.get_center() for patch in ax.patches)}
    assert cells == {
        (place, name) for place, subset in enumerate(result.front["features"]) for name in subset
    }


def test_a_choice_behind_the_front_has_its_own_point_and_column(result):
    behind = result.select(lambda front: pd.Series({"features": [AWKWARD, "age"]}))
    ax = behind.plot_features()
    names, marked = rows_of(ax), [patch for patch in ax.patches if patch.get_facecolor() == to_rgba("C1")]
    assert {(round(x), names[round(y)]) for x, y in (one.get_center() for one in marked)} == {
        (2, AWKWARD),
        (2, "age"),
    }
    assert [label.get_text() for label in ax.get_xticklabels()][:4] == ["1", "2", "2", "3"]
    tested = behind.test(X[:300], y[:300], X[300:], y[300:])
    for ax in (behind.plot(), plotting.plot_front(tested)):
        assert has_line(ax, [-behind.loss])
        assert "chosen: 2 features, behind the front" in [
            one.get_text() for one in ax.get_legend().get_texts()
        ]
    assert has_line(ax, [-tested.attrs["chosen_test_loss"]])


def test_an_explanation_has_bars_and_substitutes(result):
    frame = result.explain(X, y)
    ax = plotting.plot_explanation(frame)
    assert rows_of(ax) == frame.index[:8].tolist()
    assert [patch.get_width() for patch in ax.patches] == pytest.approx(frame["loss_change"][:8].tolist())
    assert [label.get_text() for label in ax.child_axes[0].get_yticklabels()] == frame["substitute"][
        :3
    ].tolist()
    assert ax.get_xlabel().startswith("fall in r2")
    frame = frame.assign(loss_change=[np.inf] + [np.nan] * 9, se=np.nan, substitute=AWKWARD)
    assert "fails" in drawn(plotting.plot_explanation(frame)).texts[0].get_text()


def test_a_chosen_group_never_falls_off_a_plot():
    table = np.random.default_rng(0).normal(size=(300, 125))
    target, groups = table[:, :120].sum(axis=1), {"last": [122, 123, 124]}
    assessment = searchfs.assess(
        MODEL, table, target, "ranked", n_features=122, fixed="last", feature_groups=groups, outer_cv=2, cv=2
    )
    result = assessment.result
    for ax in (result.plot_features(), assessment.plot_frequency(), result.plot_explanation(table, target)):
        assert rows_of(ax)[30] == "last"
        assert "x122" not in rows_of(ax)


def test_held_out_and_frequency(assessment):
    ax = drawn(assessment.plot())
    assert has_line(ax, -assessment.by_size["loss"])
    assert has_line(ax, -assessment.by_size["search_loss"])
    assert has_line(ax, [-assessment.all_features_loss] * 2)
    ax, chosen = assessment.plot_frequency(), assessment.frequency[assessment.frequency > 0]
    assert rows_of(ax) == chosen.index.tolist()
    assert [patch.get_width() for patch in ax.patches] == chosen.tolist()


def test_a_long_ranking_is_cut_and_says_so():
    wide = np.random.default_rng(0).normal(size=(len(y), 5000))
    ranking = searchfs.rank(wide, y, "f_test")
    ax = plotting.plot_ranking(ranking)
    assert rows_of(ax) == ranking.index[:30].tolist()
    assert [patch.get_width() for patch in ax.patches] == ranking["score"][:30].tolist()
    assert ax.get_title("right") == "30 of 5,000 features"
    assert len(rows_of(plotting.plot_correlation(wide, top=5))) == 5


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas])
def test_correlated_groups_come_first_and_are_outlined(convert):
    table = convert(X.assign(text="a", flat=1.0))
    ax = plotting.plot_correlation(table, searchfs.rank(table, y, "correlated"))
    assert rows_of(ax)[:2] == ["s1", "s2"]
    assert "text" not in rows_of(ax)
    assert ax.images[0].get_array()[0, 1] == pytest.approx(X["s1"].corr(X["s2"]))
    assert [patch.get_xy().max() for patch in ax.patches] == [1.5]


def test_anytime_curves_end_at_the_tables_means():
    comparison = searchfs.compare(MODEL, X, y, {AWKWARD: "sfs", "chance": "random"}, 100, seeds=2)
    ax = drawn(comparison.plot())
    assert [line.get_ydata()[-1] for line in ax.lines] == pytest.approx(
        comparison.table["hypervolume"].tolist()
    )
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [AWKWARD, "chance"]


def test_a_wrong_argument_is_named(result):
    with pytest.raises(
        TypeError, match="front takes a DataFrame with the columns n_features, loss; got Result"
    ):
        plotting.plot_front(result)


def test_matplotlib_loads_on_first_use_and_its_absence_names_the_extra():
    script = (
        "import sys, searchfs; result = searchfs.minimize(len, 3, 'sfs'); print(result);"
        "assert 'matplotlib' not in sys.modules; sys.modules['matplotlib'] = None; result.plot()"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "ImportError: Plots need Matplotlib: install searchfs[plot]" in error
