import numpy as np
import pytest
from classifier_cases import Trial, awkward, batches, table, weights_for
from oracles import assert_engine_agrees
from sklearn.linear_model import LogisticRegression

from searchfs._core.batch import Batch
from searchfs._evaluation.per_fold import Unsupported

# scikit-learn 1.10 deprecates C and liblinear, and 1.9 penalty.
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Inconsistent values")
IS_NEW = hasattr(LogisticRegression(), "alpha")
LIBLINEAR, SAGA = {"solver": "liblinear", "l1_ratio": 1}, {"solver": "saga", "l1_ratio": 0.5}
SPELLINGS = (
    [{"l1_ratio": 1}, {"solver": "newton-cd", "l1_ratio": 0.3}, {"solver": "newton-cd-gram", "l1_ratio": 1}]
    if IS_NEW
    else [
        {"solver": "liblinear", "penalty": "l1"},
        {"solver": "saga", "penalty": "l1"},
        SAGA | {"penalty": "elasticnet"},
    ]
)


def precise(**options):
    return LogisticRegression(**{"C": 0.3, "tol": 1e-7, "max_iter": 5_000, "random_state": 0} | options)


@pytest.mark.parametrize(
    "options",
    [
        LIBLINEAR,
        LIBLINEAR | {"intercept_scaling": 7.0, "class_weight": "balanced"},
        LIBLINEAR | {"fit_intercept": False},
        {"solver": "liblinear"},
        SAGA,
        SAGA | {"l1_ratio": 1, "C": 3, "class_weight": {0: 2}},
        {"solver": "sag"},
        *SPELLINGS,
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_solvers_and_penalties(options, is_weighted):
    X, y = table()
    weights = weights_for(y).clip(0, 1.5) if is_weighted else None
    trial = Trial(precise(**options), X + 0.3, y, "decision_function", weights)
    assert trial.share_answered(tolerance=3e-4) == 1


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_several_classes(n_classes, l1_ratio):
    trial = Trial(precise(solver="saga", l1_ratio=l1_ratio), *table(n_classes))
    assert trial.share_answered(tolerance=1e-4) == 1


@pytest.mark.parametrize("kind", ["constant", "duplicated", "discrete", "strings"])
def test_awkward_tables(kind):
    assert_engine_agrees(precise(**LIBLINEAR), *awkward(kind), "logistic_l1", "neg_log_loss", rtol=1e-4)


def test_default_settings_over_several_blocks_of_rows():
    model = LogisticRegression(**LIBLINEAR)
    assert_engine_agrees(model, *table(n_rows=1700), "logistic_l1", "neg_log_loss", rtol=1e-3)


def test_importances():
    Trial(precise(**SAGA), *table(3)).assert_importances((0, 2, 3, 7), tolerance=1e-4)


@pytest.mark.parametrize(("options", "n_classes"), [(LIBLINEAR, 2), (SAGA, 3), (SAGA | {"l1_ratio": 1}, 4)])
def test_the_start_does_not_matter(options, n_classes):
    Trial(precise(**options), *awkward("duplicated", n_classes)).assert_pieces_do_not_matter()


def test_a_column_without_weight_leaves_the_loss_as_it_was():
    engine, base = Trial(precise(**LIBLINEAR, C=0.1), *table()).engine(), (0, 1, 2)
    additions = Batch([(column,) for column in range(3, 9)], base)
    is_idle = np.array([engine.importances(columns)[-1] == 0 for columns in additions])
    assert is_idle.any()
    np.testing.assert_allclose(engine.losses(additions)[is_idle], engine.losses(Batch([base]))[0], rtol=1e-13)


def test_separable_rows_and_subsets_too_wide_to_gain():
    trial = Trial(precise(**LIBLINEAR, C=10), *table(n_rows=60, n_columns=200))
    assert trial.share_answered(batches(200, 42), tolerance=1e-3) == pytest.approx(14 / 18)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"solver": "lbfgs", "l1_ratio": 1}, "l1_ratio"),
        (LIBLINEAR | {"l1_ratio": 0.5}, "this penalty"),
        (LIBLINEAR, "two classes"),
        (SAGA | {"C": np.inf}, "without a penalty"),
        (SAGA | {"tol": 0.1}, "tol"),
        (SAGA | {"max_iter": 5}, "max_iter"),
        (SAGA, "unscaled"),
    ],
)
def test_what_is_left_to_the_model(options, reason):
    X, y = table(3)
    X[:, 0] *= 100
    with pytest.raises(Unsupported, match=reason):
        Trial(LogisticRegression(**options), X, y).engine()
