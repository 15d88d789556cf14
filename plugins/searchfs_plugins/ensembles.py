"""Impurity importances of ensembles of trees."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import special
from sklearn import ensemble

from searchfs.toolkit import Floats
from searchfs_plugins.columns import Columns
from searchfs_plugins.encoding import Design, binned, design, ratio
from searchfs_plugins.method import Target, sample, seed, supervised

SPLIT_CELLS = 150_000
BORUTA_BINS = 16
FEWEST_SHADOWS = 5
MOST_REJECTED_SHADOWS = 100


def _columns_a_split(numbers: Design, n_rows: int) -> int:
    """All columns where that is cheap, and never fewer than the usual square root."""
    width = len(numbers.owner)
    return min(width, max(int(np.sqrt(width)), SPLIT_CELLS // n_rows))


def _importances(model: Any, options: dict[str, Any], numbers: Design, target: Target) -> Floats:
    model.set_params(**options).fit(numbers.matrix, target.for_model())
    with np.errstate(invalid="ignore"):  # trees that found no split have nothing to share out
        return numbers.total(np.nan_to_num(model.feature_importances_))


def random_forest(numbers: Design, target: Target, rng: Generator, max_rows: int | None) -> Any:
    n_rows = len(target.values)
    drawn = min(n_rows, max_rows or n_rows)
    if target.n_classes:
        model = ensemble.RandomForestClassifier()
    else:
        model = ensemble.RandomForestRegressor(max_features=_columns_a_split(numbers, drawn))
    return model.set_params(max_samples=drawn if drawn < n_rows else None, random_state=seed(rng))


@supervised()
def forest(
    columns: Columns, target: Target, rng: Generator, *, max_rows: int | None = 15_000, **options: Any
) -> Floats:
    """A random forest (Breiman 2001) whose trees each draw ``max_rows`` rows at most.

    Other options go to scikit-learn's forest.
    """
    numbers = design(columns)
    return _importances(random_forest(numbers, target, rng, max_rows), options, numbers, target)


@supervised()
def boosting(
    columns: Columns, target: Target, rng: Generator, *, max_rows: int | None = 15_000, **options: Any
) -> Floats:
    """Gradient-boosted trees (Friedman 2001). Other options go to scikit-learn's model."""
    columns, target = sample(columns, target, max_rows, rng)
    numbers = design(columns)
    kind = ensemble.GradientBoostingClassifier if target.n_classes else ensemble.GradientBoostingRegressor
    model = kind(max_features=_columns_a_split(numbers, columns.n_rows), random_state=seed(rng))
    return _importances(model, options, numbers, target)


@supervised()
def boruta(
    columns: Columns,
    target: Target,
    rng: Generator,
    *,
    max_iter: int = 100,
    significance: float = 0.01,
    n_estimators: int | None = None,
    max_depth: int = 7,
    max_rows: int | None = 10_000,
) -> pd.DataFrame:
    """Keep the columns that keep beating the best of their shuffled copies (Kursa and Rudnicki 2010).

    The score is a column's importance over the best copy's, and ``hits`` its share of rounds won.
    """
    from searchfs_plugins.kernels.trees import forest_importances

    columns, target = sample(columns, target, max_rows, rng)
    codes, tallies = binned(columns, BORUTA_BINS), target.tallies()
    hits, rounds, strength = np.zeros((3, columns.n_columns))
    confirmed, rejected = np.zeros((2, columns.n_columns), dtype=bool)
    level = significance / columns.n_columns
    for done in range(1, max_iter + 1):
        remaining = np.flatnonzero(~rejected)
        # Those that remain are the luckiest of many, so the shadows of rejected columns stay in.
        shadowed = np.concatenate([remaining, np.flatnonzero(rejected)[:MOST_REJECTED_SHADOWS]])
        shadows = rng.permuted(codes[np.resize(shadowed, max(len(shadowed), FEWEST_SHADOWS))], axis=1)
        both = np.concatenate([codes[remaining], shadows])
        n_trees = n_estimators or max(100, int(3 * np.sqrt(len(both))))
        real, shadow = np.split(forest_importances(both, *tallies, n_trees, max_depth, rng), [len(remaining)])
        hits[remaining] += real > shadow.max()
        strength[remaining] += ratio(real, shadow.max() or real.max())
        rounds[remaining] = done
        undecided = ~(confirmed | rejected)
        confirmed |= undecided & (special.bdtr(done - hits, done, 0.5) < level)
        rejected |= undecided & (special.bdtr(hits, done, 0.5) < level)
        if (confirmed | rejected).all():
            break
    return pd.DataFrame({"score": strength / rounds, "keep": confirmed, "hits": hits / rounds})
