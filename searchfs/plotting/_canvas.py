"""What all plots share: Matplotlib on first use, and names that stay text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pandas as pd

from searchfs._utils.display import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN, ACCENT, FAINT, RULE = "C0", "C1", "0.75", "0.4"
WIDTH, HEIGHT, ROW_HEIGHT = 6.4, 4.0, 0.2
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(ax: "Axes | None", height: float = HEIGHT, width: float = WIDTH) -> "Axes":
    """The given axes, or those of a new figure."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("Plots need Matplotlib: install searchfs[plot], or matplotlib itself.") from error
    new: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    new.spines[["top", "right"]].set_visible(False)
    return new


def height_for(n_rows: int) -> float:
    return max(1.2 + ROW_HEIGHT * n_rows, 2.2)


def require(name: str, frame: Any, *columns: str) -> None:
    if not (isinstance(frame, pd.DataFrame) and set(columns) <= set(frame.columns)):
        got = list(frame.columns)[:10] if isinstance(frame, pd.DataFrame) else type(frame).__name__
        raise TypeError(f"{name} takes a DataFrame with the columns {', '.join(columns)}; got {got}.")


def name_ticks(axis: Any, names: Iterable[object], **style: Any) -> None:
    labels = [shortened(name, 30) for name in names]
    axis.set_ticks(range(len(labels)), labels, **LITERAL, **style)


def label_axes(ax: "Axes", x: str, y: str) -> None:
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)


def whole_ticks(ax: "Axes", logarithmic: bool = False) -> None:
    """Counts along the x axis."""
    from matplotlib import ticker

    if logarithmic:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5), numticks=20))
        ax.xaxis.set_minor_locator(ticker.NullLocator())
    else:
        ax.xaxis.set_major_locator(
            ticker.MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        )
    ax.xaxis.set_major_formatter("{x:,.0f}")


def legend(ax: "Axes", handles: dict[str, Any], where: str = "best") -> None:
    for text in ax.legend(handles.values(), handles, loc=where, fontsize="small").get_texts():  # type: ignore[call-overload]
        text.set(**LITERAL)


def note_cut(ax: "Axes", shown: int, total: int) -> None:
    if shown < total:
        ax.set_title(f"{shown:,} of {total:,} features", loc="right", fontsize="small", color=RULE)


def name_rows(ax: "Axes", names: Any, total: int) -> None:
    name_ticks(ax.yaxis, names, fontsize="small")
    ax.set_ylim(len(names) - 0.5, -0.5)
    note_cut(ax, len(names), total)
