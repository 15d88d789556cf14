import html
import pickle
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Lasso, Ridge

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
    result = searchfs.search(Lasso(), table, y, "sfs", screen=["constant", "correlated"], cv=2)
    for text in words(result):
        assert "(constant): flat" in text
        assert "(correlated): s2 (like s1)" in text
        assert "refitted, because there is no engine for Lasso" in text


def test_minimize_has_no_folds_or_constant_but_shows_failures():
    with pytest.warns(FitFailedWarning):
        result = searchfs.minimize(lambda subset: 1 / sum(subset), 3, "exhaustive")
    for text in words(result):
        assert "1 subset, listed in .failures; the first with ZeroDivisionError" in text
        assert not any(word in text for word in ("fold", "constant", "nan", "±", "optimistic"))


def test_a_group_counts_as_one_feature():
    result = searchfs.search(MODEL, X, y, "sfs", n_features=1, feature_groups={"body": ["bmi", "s5"]})
    assert repr(result).startswith("1 feature (2 of 10 columns): bmi, s5")


def test_thousands_of_features_fit_on_a_screen():
    result = searchfs.minimize(lambda subset: -len(subset), 5000, "ranked", min_features=4700)
    lines = repr(result).splitlines()
    assert len(lines) < 25
    assert max(map(len, lines)) <= 100
    assert len(result._repr_html_()) < 5000
    assert "5,000 of 5,000 features" in lines[0]
    assert lines[-1].startswith(">")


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
