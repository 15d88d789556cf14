"""The plot of ``Result.explain``."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from searchfs._utils.checks import check_number
from searchfs._utils.display import shortened
from searchfs.plotting._canvas import (
    ACCENT,
    FAINT,
    LITERAL,
    MAIN,
    RULE,
    WIDTH,
    axes,
    height_for,
    label_axes,
    legend,
    name_rows,
    require,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_UNCHOSEN = 5


def plot_explanation(explanation: pd.DataFrame, *, top: int = 30, ax: "Axes | None" = None) -> "Axes":
    """How the loss changes without each chosen feature, with its substitute, and with the best others added.

    Parameters
    ----------
    explanation : DataFrame
        What ``Result.explain`` returns.
    top : int, default=30
        The most chosen features to show, beside the chosen groups. Five unchosen ones follow them.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("explanation", explanation, "chosen", "loss_change", "se", "substitute", "substitute_change")
    check_number("top", top, Integral, low=1)
    chosen, groups = explanation[explanation["chosen"]], set(explanation.attrs.get("groups", ()))
    others = explanation[~explanation["chosen"] & np.isfinite(explanation["loss_change"])]
    kept = [place for place, name in enumerate(chosen.index) if place < top or name in groups]
    shown = pd.concat([chosen.take(kept), others.head(MOST_UNCHOSEN if len(chosen) else top)])
    ax, is_chosen = axes(ax, height_for(len(shown)) + 0.6, WIDTH + 1.2), shown["chosen"].to_numpy(bool)
    changes, errors, swaps = (
        shown[name].to_numpy(float) for name in ("loss_change", "se", "substitute_change")
    )
    handles: dict[str, Any] = {}
    for label, kind, colour in (
        ("chosen: without it", is_chosen, MAIN),
        ("unchosen: with it", ~is_chosen, FAINT),
    ):
        if len(rows := np.flatnonzero(kind & np.isfinite(changes))):
            spread = np.nan_to_num(errors[rows])
            handles[label] = ax.barh(rows, changes[rows], color=colour, xerr=spread, error_kw={"lw": 0.8})
    for row in np.flatnonzero(np.isinf(changes)).tolist():
        ax.text(0, row, "  fails without it", va="center", fontsize="small", color=MAIN)
    if len(rows := np.flatnonzero(np.isfinite(swaps))):
        label = "with its substitute (right)"
        handles[label] = ax.plot(swaps[rows], rows, "D", color=ACCENT, markersize=4.5)[0]
        right = ax.secondary_yaxis("right")
        right.set_ticks(rows, [shortened(name, 30) for name in shown["substitute"].iloc[rows]], **LITERAL)
        right.tick_params(length=0, labelsize="small", labelcolor=ACCENT)
        right.spines["right"].set_visible(False)
    ax.axvline(0, color=RULE, linewidth=0.8)
    metric, is_score = (
        shortened(explanation.attrs.get("metric", "loss")),
        explanation.attrs.get("sign", 1) < 0,
    )
    bars = " ± paired standard error" * bool(np.isfinite(errors).any())
    label_axes(ax, f"{'fall' if is_score else 'rise'} in {metric}{bars}", "")
    if handles:
        legend(ax, handles, "lower right")
    name_rows(ax, shown.index, len(explanation))
    return ax
