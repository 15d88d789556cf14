"""What was stored opens, with the same answers."""

import json
import pickle
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sklearn.base import clone
from sklearn.linear_model import Lasso
from stored_cases import HERE, X, answers, build, y

import searchfs

EXPECTED = json.loads((HERE / "answers.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def version_1(name):
    return pickle.loads((HERE / f"{name}.pkl").read_bytes())


@pytest.fixture(scope="module")
def fresh():
    return build()


@pytest.mark.parametrize("name", EXPECTED)
def test_format_1_gives_the_same_answers_and_can_be_stored_again(name):
    stored = version_1(name)
    assert answers(name, stored) == answers(name, pickle.loads(pickle.dumps(stored))) == EXPECTED[name]
    assert repr(stored)


@pytest.mark.parametrize("name", ["selector", "in_sample", "ranker"])
def test_a_selector_of_format_1_can_be_fitted_again(name):
    assert clone(version_1(name)).fit(X, y).support_.any()


def test_a_plain_load_needs_no_import_before_it():
    code = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).verdict)"
    printed = subprocess.check_output([sys.executable, "-c", code, HERE / "assessment.pkl"], text=True)
    assert printed.strip() == EXPECTED["assessment"]["verdict"]


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickle_has_a_version_and_names_no_internal_module(fresh, name):
    pickled = pickle.dumps(fresh[name])
    named = set(re.findall(rb"searchfs[\w.]*", pickled))
    assert named <= {
        b"searchfs" + end for end in (b"", b".result", b".selector", b".ranking", b".stop", b".strategies")
    }
    assert b"format" in pickled
    assert answers(name, pickle.loads(pickled)) == answers(name, fresh[name])


def test_a_later_format_is_refused(fresh):
    state = fresh["function"].__getstate__() | {"format": 99}
    with pytest.raises(ValueError, match=r"format 99.*Upgrade"):
        object.__new__(searchfs.Result).__setstate__(state)


def test_a_journal_of_format_1_opens_and_loses_nothing(tmp_path):
    def losses():
        with closing(sqlite3.connect(path)) as journal:
            return set(journal.execute("SELECT * FROM losses"))

    before = (path := shutil.copy(HERE / "journal.db", tmp_path)) and losses()
    assert searchfs.search(Lasso(0.1), X, y, "rfe", cv=2, journal=path, engine="refit").n_evals == 10
    assert len(before) == 20
    assert before < losses()


def test_explain_does_not_split_a_fixed_group_whose_members_were_not_stored():
    assert "age + s1 + s2" in version_1("grouped").explain(X, y).index
