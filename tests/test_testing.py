import random
import time
from contextlib import suppress

import numpy as np
import pytest

import searchfs
from searchfs.testing import check_strategy


@pytest.mark.parametrize("name", searchfs.list_strategies())
def test_the_registry_keeps_the_contract(name):
    assert check_strategy(name) is None


def test_lists_and_foreign_except_clauses_pass():
    def careful(run):
        while True:
            with suppress(Exception):
                run.evaluate([run.space.sample(run.rng)])

    assert check_strategy([careful, "sfs"]) is None


def draws_from_random(run):
    run.evaluate([[random.randrange(run.space.n_features)]])


def draws_from_numpy(run):
    run.evaluate([[np.random.randint(run.space.n_features)]])  # noqa: NPY002


def seeds_random(run):
    random.seed(0)
    draws_from_random(run)


def has_an_unseeded_generator(run):
    while True:
        run.evaluate([run.space.sample(np.random.default_rng())])


class KeepsState:
    def __init__(self):
        self.n_runs = 0

    def __call__(self, run):
        self.n_runs += 1
        run.evaluate([[self.n_runs % run.space.n_features]])


def swallows_and_returns(run):
    with suppress(BaseException):
        run.evaluate_all()


def swallows_once(run):
    swallows_and_returns(run)
    run.additions(())


def swallows_for_ever(run):
    while True:
        with suppress(BaseException):
            while True:
                with suppress(BaseException):
                    run.best_of([run.space.sample(run.rng)])


def turns_the_signal_into_an_error(run):
    try:
        run.evaluate_all()
    except BaseException as signal:
        raise RuntimeError from signal


def needs_many_features(run):
    run.evaluate([[5]])


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (draws_from_random, "global generator of random.*run.rng"),
        (draws_from_numpy, "global generator of numpy.random.*run.rng"),
        (seeds_random, "global generator of random"),
        (has_an_unseeded_generator, "source of chance"),
        (KeepsState, "keeps state.*local variables"),
        (swallows_and_returns, "swallowed.*except Exception"),
        (swallows_once, "swallowed"),
        (swallows_for_ever, "swallowed"),
        (turns_the_signal_into_an_error, "swallowed"),
        (needs_many_features, "raised ValueError.* 4 features"),
        (lambda run: None, "no subset scored"),
    ],
)
def test_faults_are_named_with_their_remedy(strategy, message):
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    with pytest.raises(AssertionError, match=message):
        check_strategy(strategy)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_a_loop_that_never_evaluates_is_put_to_sleep():
    turns = []

    def spins(run):
        while run.n_evals == 0:
            turns.append(None)

    with pytest.raises(AssertionError, match="did not end"):
        check_strategy(spins, timeout=0.05)
    n_turns = len(turns)
    time.sleep(0.05)
    assert len(turns) <= n_turns + 1
