"""Plots with a row for each feature. Of many features, each shows the first ``top``."""

from collections import Counter
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from searchfs._tables.table import Table
from searchfs._utils.checks import check_number
from searchfs.plotting._canvas import (
    ACCENT,
    FAINT,
    MAIN,
    axes,
    height_for,
    label_axes,
    legend,
    name_ticks,
    note_cut,
    require,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SIZE_LABELS = 20


def _name_rows(ax: "Axes", names: Any, total: int) -> None:
    name_ticks(ax.yaxis, names, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    note_cut(ax, len(names), total)


def plot_features(
    front: pd.DataFrame, chosen: int | None = None, *, top: int = 30, ax: "Axes | None" = None
) -> "Axes":
    """Which features are in which point of a front, the most used first.

    Parameters
    ----------
    front : DataFrame
        As ``Result.front``.
    chosen : int, optional
        A size to mark.
    top : int, default=30
        The most features to show.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("front", front, "n_features", "features")
    check_number("top", top, Integral, low=1)
    uses = Counter(name for names in front["features"] for name in names)
    rows = {name: row for row, (name, _) in enumerate(uses.most_common(top))}
    ax, sizes = axes(ax, height_for(len(rows))), front["n_features"].tolist()
    for place, names in enumerate(front["features"]):
        present = [rows[name] for name in names if name in rows]
        colour = ACCENT if sizes[place] == chosen else MAIN
        ax.barh(present, 0.85, 0.8, left=place - 0.425, color=colour)
    step = -(-len(sizes) // MOST_SIZE_LABELS)
    ax.set_xticks(range(0, len(sizes), step), sizes[::step], fontsize="small")
    ax.set_xlim(-0.6, len(sizes) - 0.4)
    label_axes(ax, "size of the front's point" + (f" (chosen: {chosen})" if chosen in sizes else ""), "")
    _name_rows(ax, rows, len(uses))
    return ax


def plot_ranking(ranking: pd.DataFrame, *, top: int = 30, ax: "Axes | None" = None) -> "Axes":
    """Scores as bars, grey where the method would drop the feature.

    Parameters
    ----------
    ranking : DataFrame
        What ``rank`` returns.
    top : int, default=30
        The most features to show.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("ranking", ranking, "score", "keep")
    check_number("top", top, Integral, low=1)
    shown = ranking.head(top)
    ax, keep = axes(ax, height_for(len(shown))), shown["keep"].to_numpy(bool)
    scores = shown["score"].to_numpy(np.float64)
    finite = scores[np.isfinite(scores)]
    scores = scores.clip(1.1 * finite.min(initial=0), 1.1 * finite.max(initial=0) or 1)
    handles = {
        label: ax.barh(np.flatnonzero(rows), scores[rows], color=colour)
        for label, rows, colour in (("kept", keep, MAIN), ("dropped", ~keep, FAINT))
        if rows.any()
    }
    if len(handles) > 1:
        legend(ax, handles, "lower right")
    label_axes(ax, "score", "")
    _name_rows(ax, shown.index, len(ranking))
    return ax


def plot_frequency(frequency: pd.Series, *, top: int = 30, ax: "Axes | None" = None) -> "Axes":
    """How often each feature was chosen, without those that never were.

    Parameters
    ----------
    frequency : Series
        As ``Assessment.frequency``.
    top : int, default=30
        The most features to show.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    check_number("top", top, Integral, low=1)
    chosen = frequency[frequency > 0].sort_values(ascending=False, kind="stable")
    shown = chosen.head(top)
    ax = axes(ax, height_for(len(shown)))
    ax.barh(range(len(shown)), shown, color=MAIN)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    label_axes(ax, "outer folds that chose it", "")
    _name_rows(ax, shown.index, len(chosen))
    return ax


def plot_correlation(
    X: Any, ranking: pd.DataFrame | None = None, *, top: int = 40, ax: "Axes | None" = None
) -> "Axes":
    """The correlations of the numeric columns of a table.

    Parameters
    ----------
    X : DataFrame, array or sparse matrix
        The table.
    ranking : DataFrame, optional
        ``rank(X, y, "correlated")``. Each group is outlined, the largest first, with its kept column in bold.
    top : int, default=40
        The most features to show.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    check_number("top", top, Integral, low=1)
    numbers = Table(X.toarray() if hasattr(X, "toarray") else X).as_pandas.select_dtypes(["number", "bool"])
    if numbers.empty:
        raise ValueError("X takes a table with numeric columns; got none.")
    groups = [[place] for place in range(numbers.shape[1])]
    if ranking is not None:
        require("ranking", ranking, "keep", "group")
        verdicts = ranking.loc[numbers.columns].reset_index(drop=True)
        verdicts = verdicts.sort_values("keep", ascending=False, kind="stable")
        groups = sorted((rows.index.tolist() for _, rows in verdicts.groupby("group")), key=len, reverse=True)
    shown = numbers.iloc[:, [place for group in groups for place in group][:top]]
    side = max(2.6 + 0.13 * shown.shape[1], 4.0)
    ax = axes(ax, side, side + 0.9)
    image = ax.imshow(shown.astype(float).corr(), cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="correlation", shrink=0.7)
    name_ticks(ax.xaxis, shown.columns, rotation=90, fontsize="x-small")
    name_ticks(ax.yaxis, shown.columns, fontsize="x-small")
    start = 0
    for group in groups:
        if len(group) > 1 and start < top:
            low, high = start - 0.5, min(start + len(group), top) - 0.5
            ax.fill([low, high, high, low], [low, low, high, high], fill=False, linewidth=1.5, clip_on=False)
            ax.get_yticklabels()[start].set_fontweight("bold")
        start += len(group)
    note_cut(ax, shown.shape[1], numbers.shape[1])
    return ax
