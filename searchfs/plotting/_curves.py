"""Losses against size and against effort. A frame's ``attrs`` name its metric and give its natural sign."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from searchfs._utils.display import count, shortened
from searchfs.plotting._canvas import (
    ACCENT,
    FAINT,
    MAIN,
    RULE,
    axes,
    label_axes,
    legend,
    require,
    whole_ticks,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Sizes that span a greater ratio go on a logarithmic axis.
WIDEST_LINEAR = 70


def _metric(frame: pd.DataFrame) -> tuple[str, int]:
    return shortened(frame.attrs.get("metric", "loss")), frame.attrs.get("sign", 1)


def _search_label(frame: pd.DataFrame) -> str:
    return _metric(frame)[0] + " in the search (optimistic)" * bool(frame.attrs.get("optimistic"))


def _scored(history: pd.DataFrame) -> pd.DataFrame:
    """The rows with a loss on all folds."""
    return history[history["status"].isin(["exact", "estimated"])] if "status" in history else history


def _scatter(ax: "Axes", x: Any, y: Any) -> Any:
    return ax.plot(x, y, ".", color=FAINT, markersize=4, markeredgewidth=0, rasterized=True, zorder=1)[0]


def _limit_losses(ax: "Axes", best: float, worst: float, sign: int) -> None:
    """Limit the view, lest a few terrible subsets flatten the rest."""
    if worst > best:
        margin = 0.06 * (worst - best)
        low, high = sorted([sign * (best - margin), sign * (worst + margin)])
        ax.set_ylim(low, high)


def plot_front(
    front: pd.DataFrame,
    history: pd.DataFrame | None = None,
    chosen: tuple[float, float] | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """A front with its standard errors, against the price if it has one and else the size.

    Parameters
    ----------
    front : DataFrame
        As ``Result.front``. A ``test_loss`` column, as from ``Result.test``, is drawn too,
        and so is the chosen subset that such a frame notes.
    history : DataFrame, optional
        As ``Result.history``: the other subsets, drawn behind the front.
    chosen : (float, float), optional
        The size or price, and the loss, of a point to mark.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("front", front, "n_features", "loss")
    ax, sign = axes(ax), _metric(front)[1]
    across = "price" if "price" in front else "n_features"
    sizes, losses = front[across], front["loss"]
    errors = front["se"].fillna(0) if "se" in front else 0 * losses
    ax.step(sizes, sign * losses, where="post", color=MAIN, linewidth=1.2)
    bars = ax.errorbar(sizes, sign * losses, errors, fmt="o", color=MAIN, markersize=4.5, elinewidth=0.8)
    handles: dict[str, Any] = {"front ± standard error" if errors.any() else "front": bars}
    largest, in_view = sizes.max(), [*(losses - errors), *(losses + errors)]
    if "test_loss" in front:
        handles["on the test rows"] = ax.plot(
            sizes, sign * front["test_loss"], "s--", color="C2", markersize=4
        )[0]
        in_view += front["test_loss"].tolist()
        if chosen is None and "chosen" in front.attrs:
            chosen, tested = front.attrs["chosen"], front.attrs["chosen_test_loss"]
            handles["chosen, on the test rows"] = ax.plot(chosen[0], sign * tested, "s", color=ACCENT)[0]
            in_view.append(tested)
    if chosen is not None:
        ring = ax.plot(chosen[0], sign * chosen[1], "o", color=ACCENT, markersize=12, fillstyle="none", mew=2)
        is_behind = not ((sizes == chosen[0]) & np.isclose(losses, chosen[1], rtol=1e-12, atol=0)).any()
        if is_behind:
            ax.plot(chosen[0], sign * chosen[1], "o", color=ACCENT, markersize=4.5)
        where = f"price {chosen[0]:,g}" if across == "price" else count(int(chosen[0]), "feature")
        handles[f"chosen: {where}" + ", behind the front" * is_behind] = ring[0]
        largest, in_view = max(largest, chosen[0]), [*in_view, chosen[1]]
    if history is not None:
        near = _scored(history)
        near = near[near[across].between(sizes.min(), 1.3 * largest + 2 * (across != "price"))]
        handles["other subsets"] = _scatter(ax, near[across], sign * near["loss"])
        _limit_losses(ax, np.nanmin(in_view), np.nanmax([*in_view, near["loss"].quantile(0.75)]), sign)
    if across != "price":
        whole_ticks(ax, largest > WIDEST_LINEAR * sizes.min())
    metric = _metric(front)[0] if "test_loss" in front else _search_label(front)
    label_axes(ax, "price" if across == "price" else "features", metric)
    legend(ax, handles, "upper right" if sign > 0 else "lower right")
    return ax


def plot_progress(history: pd.DataFrame, *, ax: "Axes | None" = None) -> "Axes":
    """Each evaluation's loss in order, and the best so far among the subsets that may be answers.

    Parameters
    ----------
    history : DataFrame
        As ``Result.history``.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("history", history, "n_features", "loss")
    ax, sign = axes(ax), _metric(history)[1]
    scored = _scored(history)
    order, losses = scored.index + 1, scored["loss"]
    allowed = scored.get("feasible", scored["n_features"].between(*history.attrs.get("sizes", (0, np.inf))))
    best = losses.where(allowed).cummin().ffill()
    handles = {
        "best so far": ax.step(order, sign * best, where="post", color=MAIN)[0],
        "each subset": _scatter(ax, order, sign * losses),
    }
    _limit_losses(ax, losses.min(), losses.quantile(0.98), sign)
    whole_ticks(ax)
    label_axes(ax, "evaluations", _search_label(history))
    legend(ax, handles, "upper right" if sign > 0 else "lower right")
    return ax


def plot_held_out(
    by_size: pd.DataFrame, all_features_loss: float = np.nan, *, ax: "Axes | None" = None
) -> "Axes":
    """An assessment's search loss against its held-out loss. The gap is the search's optimism.

    Parameters
    ----------
    by_size : DataFrame
        As ``Assessment.by_size``.
    all_features_loss : float, optional
        The held-out loss with all features, drawn as a line.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("by_size", by_size, "n_features", "loss", "se", "search_loss")
    ax, (metric, sign) = axes(ax), _metric(by_size)
    sizes, losses, errors = by_size["n_features"], sign * by_size["loss"], by_size["se"]
    style: dict[str, Any] = {"marker": "o", "markersize": 3.5}
    handles: dict[str, Any] = {
        "held out ± standard error": ax.errorbar(sizes, losses, errors, color=MAIN, elinewidth=0.6, **style),
        "in the search (optimistic)": ax.plot(sizes, sign * by_size["search_loss"], color=ACCENT, **style)[0],
    }
    if np.isfinite(all_features_loss):
        handles["all features, held out"] = ax.axhline(sign * all_features_loss, color=RULE, linestyle="--")
    whole_ticks(ax, sizes.max() > WIDEST_LINEAR * sizes.min())
    label_axes(ax, "features", metric)
    legend(ax, handles)
    return ax


def plot_anytime(curves: pd.DataFrame, value: str = "hypervolume", *, ax: "Axes | None" = None) -> "Axes":
    """Each strategy's mean as its budget is spent, with a band of one standard deviation.

    Parameters
    ----------
    curves : DataFrame
        As ``Comparison.curves``.
    value : {"hypervolume", "loss"}, default="hypervolume"
        The column to draw.
    ax : Axes, optional
        Where to draw; by default a new figure.
    """
    require("curves", curves, "strategy", "seed", "spent", value)
    ax, (metric, sign) = axes(ax), _metric(curves) if value == "loss" else (value, 1)
    handles = {}
    for strategy, rows in curves.groupby("strategy", sort=False):
        by_seed = sign * rows.pivot(index="spent", columns="seed", values=value)
        by_seed = by_seed.reindex(by_seed.index.union([curves["spent"].max()])).ffill()
        mean, spread = by_seed.mean(axis=1, skipna=False), by_seed.std(axis=1)
        (line,) = ax.step(mean.index, mean, where="post")
        ax.fill_between(
            mean.index, mean - spread, mean + spread, step="post", color=line.get_color(), alpha=0.15, lw=0
        )
        handles[str(strategy)] = line
    whole_ticks(ax, logarithmic=True)
    ax.set_xlim(left=max(curves["spent"].max() / 100, 1))
    in_view = curves[curves["spent"] <= ax.get_xlim()[0]].groupby(["strategy", "seed"])[value].last().dropna()
    if value == "hypervolume" and len(in_view):
        _limit_losses(ax, in_view.median(), curves[value].max(), 1)
    label_axes(ax, curves.attrs.get("unit", "evaluations"), metric)
    legend(ax, handles)
    return ax
