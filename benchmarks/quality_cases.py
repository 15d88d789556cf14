"""The problems and the peers on which the strategies' quality is measured."""

import numpy as np
from common import load
from sklearn import datasets
from sklearn.base import is_classifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import NuSVC
from sklearn.tree import DecisionTreeClassifier

ONE_HOT_RIDGE = make_pipeline(
    make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False),
            make_column_selector(dtype_exclude="number"),
        ),
        remainder="passthrough",
    ),
    Ridge(),
)
CASES = {
    "sonar": KNeighborsClassifier(),
    "ionosphere": KNeighborsClassifier(),
    "spambase": KNeighborsClassifier(),
    "madelon": KNeighborsClassifier(),
    "communities_crime": Ridge(),
    "prostate_ge": KNeighborsClassifier(),
    "ames": ONE_HOT_RIDGE,
    "digits LDA": LinearDiscriminantAnalysis(),
    "breast_cancer NB": GaussianNB(),
    "spambase tree": DecisionTreeClassifier(max_depth=5),
    "sonar NuSVC": NuSVC(),
}
SHIPPED = {"digits": datasets.load_digits, "breast_cancer": datasets.load_breast_cancer}


def split(case, seed):
    """70% of the rows, at most 500 or 1,400 for regression, and the rest. Numbers are standardised."""
    name, classifies = case.split()[0], is_classifier(CASES[case])
    X, y = SHIPPED[name](return_X_y=True, as_frame=True) if name in SHIPPED else load(name)
    n_rows = min(int(0.7 * len(y)), 500 if classifies else 1_400)
    train, test = train_test_split(
        np.arange(len(y)), train_size=n_rows, stratify=y if classifies else None, random_state=seed
    )
    numbers, strings = X.select_dtypes("number"), X.select_dtypes(exclude="number").fillna("none")
    scaler = make_pipeline(SimpleImputer(), StandardScaler()).set_output(transform="pandas")
    X = scaler.fit(numbers.iloc[train]).transform(numbers).join(strings)
    return X.iloc[train], y.iloc[train], X.iloc[test], y.iloc[test]


def pymoo_nsga2(run):
    """pymoo's NSGA-II with 40 individuals, first sizes uniform up to 150, uniform crossover and bit flips."""
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem
    from pymoo.operators.crossover.ux import UniformCrossover
    from pymoo.operators.mutation.bitflip import BitflipMutation
    from pymoo.optimize import minimize

    n, rng = run.space.n_features, run.rng

    class Selection(Problem):
        def _evaluate(self, masks, out, *args, **kwargs):
            losses, sizes = run.evaluate_masks(masks), masks.sum(axis=1)
            out["F"] = np.c_[np.minimum(losses, 1e30), np.where(sizes, sizes, n)]

    first = np.array([rng.permutation(n) < rng.integers(1, min(n, 150) + 1) for _ in range(40)])
    algorithm = NSGA2(40, sampling=first, crossover=UniformCrossover(), mutation=BitflipMutation())
    problem = Selection(n_var=n, n_obj=2, xl=0, xu=1, vtype=bool)
    minimize(problem, algorithm, ("n_gen", 10**6), seed=int(rng.integers(2**31)))


def forward_selection(run):
    subset = ()
    while len(subset) < run.space.n_features:
        candidates = [(*subset, one) for one in range(run.space.n_features) if one not in subset]
        subset = candidates[run.evaluate(candidates).argmin()]
