"""Plots with a row for each feature. Of many features, each shows the first ``top``."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from numbers import Integral, Real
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
    name_rows,
    name_ticks,
    note_cut,
    require,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_SIZE_LABELS = 20


def plot_features(
    front: pd.DataFrame,
    chosen: int | Sequence[Hashable] | None = None,
    *,
    top: int = 30,
    keep: Collection[Hashable] = (),
    ax: "Axes | None" = None,
) -> "Axes":
    """Which features are in which point of a front: the chosen ones, and then the most used.

    Parameters
    ----------
    front : DataFrame
        As ``Result.front``.
    chosen : int or list, optional
        The size of a point to mark, or its features. If those are no point of the front, they get a column.
    top : int, default=30
        The most features to show.
    keep : list, optional
        Features to show even beyond ``top``.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("front", front, "n_features", "features")
    check_number("top", top, Integral, low=1)
    sizes, subsets, marked, note = _points(front, chosen)
    uses = Counter(name for names in subsets for name in names)
    first = set(() if marked is None else subsets[marked])
    order = sorted(uses, key=lambda name: (name not in first, -uses[name]))
    rows = {
        name: row for row, name in enumerate(order[:top] + [name for name in order[top:] if name in keep])
    }
    ax = axes(ax, height_for(len(rows)))
    for place, names in enumerate(subsets):
        present = [rows[name] for name in names if name in rows]
        ax.barh(present, 0.85, 0.8, left=place - 0.425, color=ACCENT if place == marked else MAIN)
    step = -(-len(sizes) // MOST_SIZE_LABELS)
    ax.set_xticks(range(0, len(sizes), step), list(map(str, sizes[::step])), fontsize="small")
    ax.set_xlim(-0.6, len(sizes) - 0.4)
    label_axes(ax, f"size of the front's point{note}", "")
    name_rows(ax, rows, len(uses))
    return ax


def _points(front: pd.DataFrame, chosen: Any) -> tuple[list[int], list[Any], int | None, str]:
    """The sizes and subsets to draw, and the chosen one's place among them, with a note on it."""
    sizes, subsets = front["n_features"].tolist(), front["features"].tolist()
    if chosen is None or isinstance(chosen, Real):
        is_known = chosen in sizes
        return sizes, subsets, sizes.index(chosen) if is_known else None, f" (chosen: {chosen})" * is_known
    for place, names in enumerate(subsets):
        if set(names) == set(chosen):
            return sizes, subsets, place, f" (chosen: {sizes[place]})"
    place = sum(size <= len(chosen) for size in sizes)
    sizes.insert(place, len(chosen))
    subsets.insert(place, list(chosen))
    return sizes, subsets, place, f" (chosen: {len(chosen)}, behind the front)"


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
    name_rows(ax, shown.index, len(ranking))
    return ax


def plot_frequency(
    frequency: pd.Series, *, top: int = 30, keep: Collection[Hashable] = (), ax: "Axes | None" = None
) -> "Axes":
    """How often each feature was chosen, without those that never were.

    Parameters
    ----------
    frequency : Series
        As ``Assessment.frequency``.
    top : int, default=30
        The most features to show.
    keep : list, optional
        Features to show even beyond ``top``, or if they never were chosen.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    check_number("top", top, Integral, low=1)
    is_kept = np.array([name in keep for name in frequency.index], bool)
    chosen = frequency[(frequency > 0) | is_kept].sort_values(ascending=False, kind="stable")
    shown = chosen.take([place for place, name in enumerate(chosen.index) if place < top or name in keep])
    ax = axes(ax, height_for(len(shown)))
    ax.barh(range(len(shown)), shown, color=MAIN)
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter("{x:.0%}")
    label_axes(ax, "outer folds that chose it", "")
    name_rows(ax, shown.index, len(chosen))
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
