"""The engines of support vector machines, beside scikit-learn's own fits."""

import numpy as np
import pytest
from classifier_cases import Trial, awkward, batches, table, weights_for
from oracles import assert_engine_agrees, assert_true_losses
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import searchfs
from searchfs._core.batch import Batch
from searchfs._engines import engine_for
from searchfs._engines.svm import kernel_machine
from searchfs._engines.svm.kernel_machine import KernelMachine
from searchfs._engines.svm.rows import Rows
from searchfs._evaluation.per_fold import Unsupported

MSE, DECISION = "neg_mean_squared_error", "decision_function"
# Both solvers then end at the optimum.
TIGHT = {"tol": 1e-6}
KERNELS = [
    {},
    {"gamma": "auto", "C": 20},
    {"gamma": 2.5, "C": 0.05},
    {"kernel": "linear", "C": 0.1},
    {"kernel": "poly", "C": 0.01},
    {"kernel": "poly", "degree": 2, "coef0": 1, "C": 0.05},
    {"kernel": "sigmoid", "gamma": 0.02, "coef0": -0.5},
]
FEW = [Batch([(0,), (1, 4), (0, 2, 3, 5, 8)])]


def regression(n_rows=150):
    X = table(n_rows=n_rows)[0]
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.3 * np.random.default_rng(0).normal(size=n_rows)


def assert_predicts_alike(model, X, y, tolerance):
    ours = KernelMachine(model, Rows(X[50:], y[50:], np.ones(len(y) - 50), X[:50], None))
    predictions = ours.predictions(ours.outputs(Batch([tuple(range(X.shape[1]))])))[0]
    np.testing.assert_allclose(predictions, model.fit(X[50:], y[50:]).predict(X[:50]), rtol=0, atol=tolerance)


@pytest.mark.parametrize("options", KERNELS, ids=str)
def test_kernels(options):
    X, y = table()
    trial = Trial(SVC(**options, tol=1e-4), X, y, DECISION, weights_for(y))
    assert trial.share_answered(FEW, tolerance=3e-3) == 1
    X, y = regression()
    assert_engine_agrees(SVR(epsilon=0.2, **options), X, y, "svm", MSE, weights_for(y), rtol=3e-3)


@pytest.mark.parametrize("kind", ["constant", "duplicated", "units", "discrete", "strings"])
def test_awkward_tables(kind):
    assert Trial(SVC(**TIGHT), *awkward(kind), DECISION).share_answered(tolerance=1e-3) == 1


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_offsets_cost_no_digits(kernel):
    X, y = regression()
    model, everything = SVR(kernel=kernel, gamma=0.1), Batch([tuple(range(9))])

    def predictions(X, y):
        return KernelMachine(model, Rows(X[50:], y[50:], np.ones(100), X[:50], None)).outputs(everything)

    np.testing.assert_allclose(predictions(X + 1e8, y + 1e9) - 1e9, predictions(X, y), rtol=0, atol=1e-2)


def test_large_targets_and_a_tube_that_holds_them_all():
    X, y = regression()
    assert_predicts_alike(SVR(C=1e6, epsilon=1e5), X, 1e6 * y, tolerance=500)
    assert_predicts_alike(SVR(), X, 1e6 * y, tolerance=0.1)
    assert_predicts_alike(SVR(epsilon=100), X, y, tolerance=1e-4)
    assert_predicts_alike(SVR(epsilon=0), X, y, tolerance=1e-2)


@pytest.mark.parametrize(
    "options", [{}, {"gamma": 5}, {"kernel": "linear"}, {"kernel": "poly", "C": 0.1}], ids=str
)
def test_more_rows_than_a_working_set_holds(options, monkeypatch):
    monkeypatch.setattr(kernel_machine, "LARGEST_SET", 320)
    X, y = regression(900)
    assert_predicts_alike(SVR(tol=1e-4, **options), X[:, :3], y, tolerance=1e-2)


@pytest.mark.parametrize("response", ["predict", DECISION])
@pytest.mark.parametrize(
    "options",
    [
        {"class_weight": "balanced"},
        {"break_ties": True},
        {"decision_function_shape": "ovo"},
        {"class_weight": {1: 3}},
    ],
)
def test_one_against_one(options, response):
    X, y = table(5, n_rows=300)
    trial = Trial(SVC(C=30, **options, **TIGHT), X, y, response, weights_for(y) + 0.1)
    assert trial.share_answered(FEW, tolerance=3e-3) == 1


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.01, "intercept_scaling": 5},
        {"fit_intercept": False, "class_weight": {1: 3}},
        {"class_weight": "balanced", "dual": True, "C": 0.1},
        {"loss": "hinge", "C": 0.1, "max_iter": 10**6},
    ],
)
def test_linear_machines(options, n_classes):
    X, y = table(n_classes)
    trial = Trial(LinearSVC(**options, **TIGHT, random_state=0), X, y, DECISION, weights_for(y))
    tolerance = 0.05 if "loss" in options else 3e-3
    assert trial.share_answered(FEW, tolerance) == 1
    trial.assert_importances((0, 2, 5), 2 * tolerance)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("ensemble", [False, "auto"])
@pytest.mark.parametrize("inner", [SVC(**TIGHT), None], ids=str)
def test_calibration(inner, ensemble, n_classes):
    X, y = table(n_classes)
    trial = Trial(CalibratedClassifierCV(inner, ensemble=ensemble), X, y, weights=weights_for(y))
    assert trial.share_answered(FEW, tolerance=3e-3) == 1
    assert trial._replace(response="predict").share_answered([FEW[0][2:]]) == 1


def _hinge(y, scores):
    return np.maximum(1 - (2 * y - 1) * scores, 0).mean()


HINGE = make_scorer(_hinge, response_method=DECISION, greater_is_better=False)


@pytest.mark.parametrize(
    ("model", "engine", "scoring"),
    [
        (SVC(), "svm", HINGE),
        (LinearSVC(), "linear_svm", HINGE),
        (CalibratedClassifierCV(SVC(), cv=2, ensemble=False), "calibrated_svm", "neg_brier_score"),
    ],
)
def test_in_a_pipeline(model, engine, scoring):
    assert_engine_agrees(
        make_pipeline(StandardScaler(), model), *awkward("offset"), engine, scoring, rtol=5e-3
    )


@pytest.mark.parametrize(
    ("model", "response"),
    [(SVC(), DECISION), (LinearSVC(), DECISION), (CalibratedClassifierCV(SVC()), "predict_proba")],
)
def test_outputs_do_not_depend_on_the_batch(model, response):
    engine = Trial(model, *table(3), response).engine()
    for batch in batches(9):
        alone = [engine.respond(Batch([subset]))[0] for subset in batch]
        assert np.isfinite(alone).all()
        np.testing.assert_array_equal(engine.respond(batch), alone)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (SVC(), "offset"),
        (SVC(kernel="poly", gamma=1), "offset"),
        (SVC(kernel="linear"), "units"),
        (LinearSVC(), "offset"),
        (LinearSVC(loss="hinge"), "units"),
        (CalibratedClassifierCV(), "offset"),
    ],
)
def test_what_cannot_be_estimated_is_left_to_refitting(model, kind):
    engine = Trial(model, *awkward(kind), "predict").engine()
    outputs = engine.respond(Batch([(0, 4, 8), (1, 3)]))
    assert np.isnan(outputs).any(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    "model",
    [
        SVC(probability=True),
        SVC(kernel="precomputed"),
        SVC(kernel=np.dot),
        SVC(break_ties=True, decision_function_shape="ovo"),
        SVR(max_iter=10),
        SVR(tol=1),
        SVR(C=-1),
        LinearSVC(penalty="l1"),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVC(loss="hinge", dual=False),
        LinearSVC(max_iter=5),
        CalibratedClassifierCV(GaussianNB()),
        CalibratedClassifierCV(SVC(max_iter=10)),
        CalibratedClassifierCV(SVC(), method="isotonic"),
    ],
)
def test_other_options_are_refused(model):
    with pytest.raises(Unsupported):
        engine_for(model)


def test_reported_losses_are_confirmed_and_a_longer_run_begins_alike(tmp_path):
    X, y = regression()
    first, longer = (
        searchfs.search(SVR(), X, y, "sfs", scoring=MSE, max_evals=count, journal=tmp_path / "run.db")
        for count in (12, 20)
    )
    assert longer.engine == "svm"
    assert_true_losses(longer, X, y, MSE)
    assert longer.history[:12].equals(first.history)
