import html
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lasso, LassoLars, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import searchfs
from searchfs._utils.display import number

X, y = load_diabetes(return_X_y=True, as_frame=True)
MODEL = Ridge(0.1)


def words(shown):
    """The text and the HTML of a display, each as one line."""
    page = ElementTree.fromstring(shown._repr_html_())
    return [" ".join(text.split()) for text in (repr(shown), " ".join(page.itertext()))]


def test_a_result_says_what_was_measured_and_how():
    result = searchfs.search(MODEL, X, y, "sfs", scoring="r2", max_evals=27)
    for text in words(result):
        assert text.startswith("3 of 10 features: bmi, bp, s5")
        assert f"r2 {-result.loss:.4f} ± " in text
        assert "the constant predictor has -0.0" in text
        for fact in (
            "optimistic",
            "5 folds (KFold, shuffled)",
            "27 subsets",
            "max_evals",
            result.engine,
            "> 3",
        ):
            assert fact in text
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert "> 1" in words(result.select(1))[0]


def test_screens_and_the_reason_for_refitting_are_named():
    table = X[["bmi", "s1", "s2", "s5"]].assign(flat=1.0)
    result = searchfs.search(LassoLars(), table, y, "sfs", screen=["constant", "correlated"], cv=2)
    for text in words(result):
        assert "(constant): flat" in text
        assert "(correlated): s2 (like s1)" in text
        assert "refitted, because there is no engine for LassoLars" in text


def test_minimize_has_no_folds_or_constant_but_shows_failures():
    with pytest.warns(FitFailedWarning):
        result = searchfs.minimize(lambda subset: 1 / sum(subset), 3, "exhaustive")
    for text in words(result):
        assert "1 subset, listed in .failures; the first with ZeroDivisionError" in text
        assert not any(word in text for word in ("fold", "constant", "nan", "±", "optimistic"))


def test_a_group_counts_as_one_feature():
    result = searchfs.search(MODEL, X, y, "sfs", n_features=1, feature_groups={"body": ["bmi", "s5"]})
    assert repr(result).startswith("1 feature (2 of 10 columns): body (bmi, s5)")
    assert repr(result).endswith("  body")
    assert result.features == result.front["features"][0] == ["bmi", "s5"]


def test_an_assessment_names_groups():
    assessment = searchfs.assess(MODEL, X, y, "sfs", n_features=2, feature_groups={"body": ["bmi", "s5"]})
    assert assessment.frequency.index[0] == "body"
    assert set(assessment.frequency.index) == set(X) - {"bmi", "s5"} | {"body"}
    assert assessment.frequency.sum() == pytest.approx(2)
    for text in words(assessment):
        assert "body 100%" in text
        assert "2 features: body (bmi, s5), bp" in text


def test_all_columns_are_shown_where_they_were_scored():
    result = searchfs.search(MODEL, X, y, "sbs", scoring="r2", max_features=3)
    assert f"; all 10 columns have {-result.history['loss'][0]:.4f}; the constant" in words(result)[0]
    assert "columns have" not in repr(searchfs.search(MODEL, X, y, "sfs", max_features=3))
    screened = searchfs.search(MODEL, X.assign(flat=1), y, "sbs", screen="constant")
    assert "all 10 searched columns have" in words(screened)[0]


@pytest.mark.parametrize(("most", "is_estimate"), [(9, True), (10, False)])
def test_an_estimate_for_all_columns_is_marked(most, is_estimate):
    result = searchfs.search(LogisticRegression(), X, y > 140, "sbs", min_features=9, max_features=most, cv=2)
    assert "all 10 columns have" in words(result)[0]
    assert ("(the engine's estimate)" in words(result)[0]) == is_estimate


@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc"])
def test_the_note_tells_a_tiny_gap_from_a_total_one(scoring):
    rng = np.random.default_rng(0)
    noise = searchfs.search(
        GaussianNB(), rng.normal(size=(40, 300)), np.arange(40) % 2, "sfs", scoring=scoring, max_features=5
    )
    table = rng.normal(size=(2000, 8))
    clear = searchfs.search(GaussianNB(), table, table[:, 0] + table[:, 1] > 0, "sfs", scoring=scoring)
    for total, tiny in zip(words(noise), words(clear), strict=True):
        assert "means little. With so few rows (40 scored)" in total
        assert "only slightly" in tiny


def test_an_exact_fit_on_few_rows_is_not_put_down_to_chance():
    table = np.random.default_rng(0).normal(size=(50, 200))
    result = searchfs.search(Ridge(1e-6), table, table[:, 0] + table[:, 1], "sfs", max_features=2)
    assert "only slightly" in words(result)[0]


def test_a_choice_that_does_not_beat_the_constant():
    for model in (KNeighborsRegressor(1), Lasso(1e6)):
        result = searchfs.search(model, X[["sex"]], y, "sfs")
        assert all("does not beat the constant" in text for text in words(result))


def test_a_loss_on_the_training_rows():
    result = searchfs.search(MODEL, X, y, "sfs", evaluator=searchfs.InSample("bic"))
    assert "fitted and chosen on the same rows" in words(result)[0]


def test_a_choice_behind_the_front_is_shown_beside_the_point_of_its_size():
    best = searchfs.search(MODEL, X, y, "exhaustive", max_features=3)
    result = best.select(lambda front: pd.Series({"features": ["bp", "s3"]}))
    lines = repr(result).splitlines()[-4:]
    assert [line[:4] for line in lines] == ["   1", "   2", ">  2", "   3"]
    assert lines[2].endswith("bp, s3 (behind the front)")
    assert "behind" not in repr(best)
    tested = result.test(X[:300], y[:300], X[300:], y[300:])
    pd.testing.assert_frame_equal(tested.drop(columns="test_loss"), result.front)
    errors = result.refit(X[:300], y[:300]).predict(X[300:]) - y[300:]
    assert tested.attrs["chosen_test_loss"] == pytest.approx((errors**2).mean())


def test_thousands_of_features_fit_on_a_screen():
    result = searchfs.minimize(lambda subset: -len(subset), 5000, "ranked", min_features=4700)
    lines = repr(result).splitlines()
    assert len(lines) < 25
    assert max(map(len, lines)) <= 100
    assert ", ".join(result.features) in result._repr_html_()
    assert "5,000 of 5,000 features" in lines[0]
    assert lines[-1].startswith(">")


def test_a_notebook_has_long_names_whole():
    table = X.add_prefix("a long name " * 4).add_suffix(" and a long ending" * 2)
    assessment = searchfs.assess(MODEL, table, y, "sbs", n_features=9, outer_cv=2)
    for shown in (assessment, assessment.result):
        assert ", ".join(assessment.result.features) in words(shown)[1]


def test_names_stay_text():
    names = ["<b>x</b>", "$a$ & \x1b[31m\n", ("a", 1)]
    table = X[["bmi", "s5", "bp"]].set_axis(pd.Index(names, tupleize_cols=False), axis=1)
    assessment = searchfs.assess(MODEL, table, y, "sfs", outer_cv=2, cv=2)
    comparison = searchfs.compare(MODEL, table, y, dict.fromkeys(names[:2], "sfs"), seeds=1, cv=2)
    for shown in (assessment, assessment.result, comparison):
        assert html.escape(names[0]) in shown._repr_html_()
        assert "mathjax_ignore" in shown._repr_html_()
        for text in words(shown):
            assert names[0] in text
            assert r"$a$ & \x1b[31m\n" in text


def test_an_assessment_leads_with_its_verdict_and_shows_natural_signs():
    assessment = searchfs.assess(MODEL, X, y, "sfs", report="r2", n_features=3)
    for text in words(assessment):
        assert text.startswith(assessment.verdict)
        assert f"Chosen features {-assessment.loss:.4f} ± {assessment.se:.3f}" in text
        assert f"All features {-assessment.all_features_loss:.4f}" in text
        assert f"(optimistic) {-assessment.search_loss:.4f}" in text
        assert "bmi 100%" in text


def test_a_comparison_has_a_row_for_each_strategy():
    comparison = searchfs.compare(MODEL, X, y, ["sfs", "random"], 20, seeds=2, test_size=0.3)
    for text in words(comparison):
        assert "on test rows" in text
        assert all(f"{name} {row.hypervolume:.4f} ± " in text for name, row in comparison.table.iterrows())


def test_numbers():
    values = [0.5, -0.0, 2999.94, 9999.7, 123456.7, 1.23456e9, 1e-7, np.nan]
    assert list(map(number, values)) == [
        "0.5000",
        "0.000",
        "3000",
        "10,000",
        "123,457",
        "1.235e+09",
        "1.000e-07",
        "-",
    ]


def test_progress_is_shown_only_if_asked_for_or_watched(capsys):
    searchfs.assess(MODEL, X, y, "sfs", outer_cv=2, n_features=1)
    assert capsys.readouterr() == ("", "")
    searchfs.assess(MODEL, X, y, "sfs", outer_cv=2, n_features=1, scoring="r2", progress=True)
    output, bars = capsys.readouterr()
    assert not output
    assert "10 subsets, optimistic r2 0.3" in bars
    assert "2 of 2 searches" in bars
