"""Plots that set strategies side by side."""

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from searchfs._utils.display import shortened
from searchfs.plotting._canvas import (
    LITERAL,
    MAIN,
    RULE,
    axes,
    height_for,
    label_axes,
    legend,
    name_rows,
    require,
    whole_ticks,
)
from searchfs.plotting._curves import WIDEST_LINEAR

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVEL = 0.05


def plot_critical_difference(
    ranks: pd.Series, tests: pd.DataFrame, n_problems: int, *, ax: "Axes | None" = None
) -> "Axes":
    """Mean ranks, with a bar over each run of strategies that the pairwise tests do not tell apart at 5%.

    Parameters
    ----------
    ranks : Series
        As ``Benchmark.ranks``.
    tests : DataFrame
        As ``Benchmark.tests``.
    n_problems : int
        For Nemenyi's critical difference, which is drawn for scale.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("tests", tests, "first", "second", "p_holm")
    ranks, count = ranks.sort_values(kind="stable"), len(ranks)
    apart = {frozenset(pair) for pair in tests.loc[tests["p_holm"] < LEVEL, ["first", "second"]].to_numpy()}
    groups: list[tuple[int, int]] = []
    for first in range(count):
        last = max(
            end
            for end in range(first, count)
            if apart.isdisjoint(map(frozenset, combinations(ranks.index[first : end + 1], 2)))
        )
        if last > max(first, groups[-1][1] if groups else 0):
            groups.append((first, last))
    ax, top = axes(ax, height_for(2 * count + len(groups))), -0.5 * len(groups) - 0.75
    ax.vlines(ranks, np.arange(count), top + 0.4, color=RULE, linewidth=0.6)
    handles = {"mean rank": ax.plot(ranks, np.arange(count), "o", color=MAIN)[0]}
    for place, group in enumerate(groups):
        (bar,) = ax.plot(ranks.iloc[list(group)], [-0.5 * place - 0.75] * 2, color="k", linewidth=3)
        handles["not told apart (Wilcoxon, Holm)"] = bar
    if count > 1:
        critical = stats.studentized_range.ppf(1 - LEVEL, count, np.inf) * math.sqrt(
            count * (count + 1) / 12 / n_problems
        )
        ax.plot([1, 1 + critical], [top] * 2, "|-", color=RULE)
        ax.annotate(f"critical difference {critical:.2f}", (1, top - 0.15), fontsize="small", **LITERAL)
    name_rows(ax, ranks.index, count)
    ax.set(ylim=(count - 0.5, top - 0.8), xlim=(0.8, count + 0.2))
    whole_ticks(ax)
    label_axes(ax, f"mean rank by {shortened(ranks.name)} (1 is best)", "")
    legend(ax, handles, "lower left")
    return ax


def plot_attainment(fronts: pd.DataFrame, value: str = "loss", *, ax: "Axes | None" = None) -> "Axes":
    """For each strategy, what half of its runs attain at each size or price, from its best run to its worst.

    Parameters
    ----------
    fronts : DataFrame
        As ``Comparison.fronts``.
    value : {"loss", "test_loss"}, default="loss"
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("fronts", fronts, "strategy", "seed", "n_features", value)
    ax, sign, across = axes(ax), fronts.attrs.get("sign", 1), "price" if "price" in fronts else "n_features"
    steps, handles = np.unique(fronts[across]), {}
    for strategy, rows in fronts.groupby("strategy", sort=False):
        by_seed = rows.pivot(index=across, columns="seed", values=value).reindex(steps).cummin().ffill()
        ordered = sign * np.sort(by_seed.to_numpy(), axis=1)
        (line,) = ax.step(steps, ordered[:, (ordered.shape[1] - 1) // 2], where="post")
        ax.fill_between(
            steps, ordered[:, 0], ordered[:, -1], step="post", color=line.get_color(), alpha=0.15, lw=0
        )
        handles[str(strategy)] = line
    if across != "price":
        whole_ticks(ax, steps[-1] > WIDEST_LINEAR * steps[0])
    where = "on the test rows" if value == "test_loss" else "in the search (optimistic)"
    metric = shortened(fronts.attrs.get("metric", "loss"))
    label_axes(ax, "price" if across == "price" else "features", f"{metric} {where}")
    legend(ax, handles)
    return ax
