"""The weights of linear models on standardised columns.

A ranking settles long before the weights do, and dummies are always collinear, so none need converge.
"""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, lars_path, lars_path_gram
from sklearn.svm import LinearSVC, LinearSVR

from searchfs.toolkit import Floats, ignore_warnings
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import Design, design
from searchfs_plugins.method import Target, seed, supervised

PATH_STEPS = 500
MOST_IN_GRAM = 2_000
# scikit-learn 1.10 deprecates C for alpha, and liblinear for a solver that 1.9 lacks.
_HAS_ALPHA = hasattr(LogisticRegression(), "alpha")


def _logistic(C: float, **options: object) -> LogisticRegression:
    return LogisticRegression(**{"alpha": 1 / C} if _HAS_ALPHA else {"C": C}, **options)


def _non_zero(weights: Floats) -> pd.DataFrame:
    return pd.DataFrame({"score": weights, "keep": weights > 0})


def _entries(numbers: Design, y: Floats, n_steps: int) -> Floats:
    """The greatest penalty at which each column has a weight, and its correlation with the residual there."""
    matrix, used = numbers.matrix, np.arange(len(numbers.owner))
    products = matrix.T @ y
    if sparse.issparse(matrix):
        used = np.sort(np.argsort(-np.abs(products), kind="stable")[:MOST_IN_GRAM])
        matrix, means = matrix[:, used], numbers.means[used]
        gram = (matrix.T @ matrix).toarray() - len(y) * np.outer(means, means)
        path = lars_path_gram(products[used], gram, n_samples=len(y), method="lasso", max_iter=n_steps)
    else:
        path = lars_path(matrix, y, Gram="auto", method="lasso", max_iter=n_steps)
    penalties, _, weights = path
    entered = weights != 0
    # On the path, each weighted column's mean product with the residual is the penalty.
    variances = 1 - products[used] @ weights / len(y) - penalties * np.abs(weights).sum(axis=0)
    knots = np.array([penalties, penalties / np.sqrt(np.maximum(variances, 1e-15))])
    entries = np.zeros((2, len(numbers.owner)))
    entries[:, used] = np.where(entered.any(axis=1), knots[:, entered.argmax(axis=1) - 1], 0)
    return entries


@supervised("regression")
def lasso(
    columns: Columns,
    target: Target,
    rng: Generator,
    *,
    alpha: float | None = None,
    n_features: int | None = None,
) -> pd.DataFrame:
    """L1 least squares (Tibshirani 1996). Without ``alpha``, the penalty at which a column enters.

    ``p_value`` is then the chance that a column of noise is as correlated with the residual at that point.
    With ``n_features``, the path may end once so many have entered.
    """
    numbers = design(columns)
    with ignore_warnings(ConvergenceWarning):
        if alpha is not None:
            model = Lasso(alpha, copy_X=False).fit(numbers.matrix, target.values)
            return _non_zero(numbers.norm(model.coef_))
        # Some steps drop a column, or add another level of one.
        n_steps = PATH_STEPS if n_features is None else min(n_features + n_features // 4 + 3, PATH_STEPS)
        entries = _entries(numbers, target.standardised(), n_steps)
        if n_features and len(set(numbers.owner[entries[0] > 0])) < n_features:
            entries = _entries(numbers, target.standardised(), PATH_STEPS)
    best = np.zeros((columns.n_columns, 2))
    np.maximum.at(best, numbers.owner, entries.T)
    p_value = 2 * special.ndtr(-best[:, 1] * np.sqrt(columns.n_rows)) * np.bincount(numbers.owner)
    return pd.DataFrame({"score": best[:, 0] * target.values.std(), "p_value": np.minimum(p_value, 1)})


@supervised("classification")
def l1_logistic(columns: Columns, target: Target, rng: Generator, *, C: float = 1.0) -> pd.DataFrame:
    """L1 logistic regression, one class against the rest (Ng 2004)."""
    numbers = design(columns)
    model = _logistic(
        C, l1_ratio=1, solver="newton-cd" if _HAS_ALPHA else "liblinear", random_state=seed(rng)
    )
    classes = range(target.n_classes if target.n_classes > 2 else 1)
    with ignore_warnings(ConvergenceWarning):
        weights = [model.fit(numbers.matrix, target.values == k).coef_[0] for k in classes]
    return _non_zero(numbers.norm(np.array(weights)))


@supervised()
def linear_svm(columns: Columns, target: Target, rng: Generator, *, C: float | None = None) -> Floats:
    """The weights of a linear support vector machine (Guyon et al. 2002).

    A given ``C`` refers to the target's own unit. Without one, a regression target is standardised.
    """
    numbers = design(columns)
    if target.n_classes:
        model = LinearSVC(C=C or 1.0)
    else:
        model = LinearSVR(C=C) if C else LinearSVR(loss="squared_epsilon_insensitive", dual=False)
    with ignore_warnings(ConvergenceWarning):
        model.set_params(random_state=seed(rng)).fit(
            numbers.matrix, target.values if C else target.for_model()
        )
    return numbers.norm(model.coef_)


@supervised()
def coefficients(columns: Columns, target: Target, rng: Generator) -> Floats:
    """The weights of a barely penalised linear or logistic model (Hoerl and Kennard 1970)."""
    numbers = design(columns)
    model = _logistic(1e3, max_iter=300) if target.n_classes else Ridge(1e-3, copy_X=False)
    with ignore_warnings(ConvergenceWarning):
        return numbers.norm(model.fit(numbers.matrix, target.values).coef_)
