"""What all plots share: axes of their own, colours, and labels that stay text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

# Without its grey, which is kept for the curves in the background.
COLOURS = [colormaps["tab10"](index) for index in range(10) if index != 7]
GREY = "0.82"
_DASHES = ("-", "--", "-.")
_LABEL_WIDTH, _LABEL_LINES = 36, 2


def plain(name: str, width: int = _LABEL_WIDTH) -> str:
    """A user's name as a label of bounded size, in which `$` starts no formula."""
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    lines = textwrap.wrap(printable, width, break_on_hyphens=False)
    if len(lines) > _LABEL_LINES:  # Names that share a long start differ at their ends.
        lines = [lines[0], "…" + printable[1 - width :]]
    return "\n".join(lines).replace("$", r"\$")


def own_axes(ax: Axes | None) -> Axes:
    """`ax`, or axes on a new figure that pyplot knows nothing of."""
    ax = ax or Figure(figsize=(8, 4.2), layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(color="0.93")
    ax.set_axisbelow(True)
    return ax


def short_number(value: float, _position: object = None) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def log_scale(ax: Axes, which: Literal["x", "y"]) -> None:
    """Call this after plotting: the ticks suit the data's range, and need no slow mathtext."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter(short_number)
    axis.set_minor_locator(ticker.NullLocator())


def style(place: int) -> dict[str, Any]:
    """Dashes differ too, so that equal curves show and colour is not the only cue."""
    return {"color": COLOURS[place % len(COLOURS)], "linestyle": _DASHES[place % len(_DASHES)]}


def draw_curves(ax: Axes, curves: Mapping[str, tuple[Any, Any]], shown: Sequence[str]) -> None:
    """The curves named in `shown` in colour, and the others in grey behind them."""
    others = [np.column_stack(curve) for name, curve in curves.items() if name not in shown]
    if others:
        finite = [points[np.isfinite(points).all(axis=1)] for points in others]
        ax.add_collection(LineCollection(finite, colors=GREY, linewidths=0.7, zorder=1))
    for place, name in enumerate(shown):
        if name in curves:
            marker = "o" if np.isfinite(curves[name][1]).sum() == 1 else ""
            ax.plot(*curves[name], label=plain(name), marker=marker, **style(place))


def add_legend(ax: Axes, handles: Sequence[Any], others: int = 0) -> None:
    """A legend to the right. Labels are passed by hand, or one starting with `_` would vanish."""
    if others:
        handles = [*handles, Line2D([], [], color=GREY, label=f"{others} more")]
    labels = [handle.get_label() for handle in handles]
    ax.legend(
        handles, labels, loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False, fontsize=9
    )
