"""How strategies differ over several problems."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from scipy.spatial import KDTree

from searchfs._core.pareto import undominated
from searchfs._utils.arrays import Floats


def igd(fronts: pd.DataFrame, loss: str) -> pd.Series:
    """For each seed and strategy, the mean distance from each point of the seed's joint front to its own."""
    distances, across = {}, "price" if "price" in fronts else "n_features"
    for seed, of_seed in fronts.dropna(subset=loss).groupby("seed"):
        points = of_seed[[across, loss]].to_numpy(np.float64)
        joint = _undominated(points)
        # A joint front of one point has no range of its own.
        ranges = np.ptp(joint if len(joint) > 1 else points, axis=0)
        ranges[ranges == 0] = 1
        for strategy, places in of_seed.groupby("strategy").indices.items():
            own = KDTree(_undominated(points[places]) / ranges)
            distances[seed, strategy] = own.query(joint / ranges)[0].mean()
    return pd.Series(distances)


def _undominated(points: Floats) -> Floats:
    points = points[np.lexsort(points.T[::-1])]
    return points[undominated(points[:, 1].tolist())]


def significance(blocks: pd.DataFrame) -> pd.DataFrame:
    """Friedman's test of a blocks x strategies table, and Wilcoxon's for each pair with Holm's correction."""
    overall = (math.nan, math.nan)
    if blocks.shape[1] > 2 and len(blocks) > 1:
        overall = (
            stats.friedmanchisquare(*blocks.T.to_numpy()) if blocks.nunique(axis=1).max() > 1 else (0, 1)
        )
    pairs = list(combinations(blocks, 2))
    differences = (blocks[first] - blocks[second] for first, second in pairs)
    tested = [stats.wilcoxon(one[one != 0]) if one.any() else (0, 1) for one in differences]
    rows = [("wilcoxon", *pair, *outcome) for pair, outcome in zip(pairs, tested, strict=True)]
    table = pd.DataFrame(
        [("friedman", None, None, *overall), *rows],
        columns=["test", "first", "second", "statistic", "p_value"],
    )
    rising = table["p_value"][1:].sort_values()
    return table.assign(p_holm=(rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1))
