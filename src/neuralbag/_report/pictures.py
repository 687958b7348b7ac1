"""The summary's pictures, as SVG for `<img>`, where nothing in them can run or touch the page."""

import io
import threading
import warnings
from base64 import b64encode
from typing import Any

import numpy as np
from matplotlib import dates, style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import PercentFormatter

from .._inspection.cells import as_written
from .._inspection.dependence import Dependence
from ..plots._drawing import literal
from ..plots._epochs import EpochDisplay
from ..plots._size import SizeDisplay
from .summary import Contents

_COLOURS = ["#2563a8", "#d9661f", "#2e8b62", "#b83b4b", "#7d5bb0", "#8a6a4f", "#c75fa3", "#64707d"]
_STYLE = {
    "svg.fonttype": "none",  # text stays text, and the reader's browser has the glyphs of their script
    "svg.hashsalt": "neuralbag",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 10,
    "axes.prop_cycle": cycler(color=_COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8b95a1",
    "axes.formatter.useoffset": False,
    "xtick.color": "#4b5563",
    "ytick.color": "#4b5563",
    "legend.edgecolor": "none",
}
_CLASSES_DRAWN = 4
_STYLE_IN_USE = threading.Lock()  # Matplotlib's settings are the whole process's


def draw(summary: Contents) -> dict[str, str]:
    """Data URLs by name."""
    with _STYLE_IN_USE, style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        return {name: _data_url(ax.figure) for name, ax in _drawn(summary).items()}


def _drawn(summary: Contents) -> dict[str, Any]:
    model, evidence = summary.model, summary.evidence
    panels = {"epochs": EpochDisplay._of(model).plot(_axes(5.4, 3.5)).ax_, "score": _axes(), "loss": _axes()}
    SizeDisplay._of(model).plot([panels["score"], panels["loss"]])
    for name in ("score", "loss"):
        panels[name].set_xlabel("bags")
        panels[name].legend(loc="best", fontsize="small")
    if evidence:
        panels["agreement"] = evidence.agreement.plot(_axes(height=4.1)).ax_
        panels |= {f"dependence{i}": ax for i, ax in enumerate(_dependences(summary))}
    return panels


def _axes(width: float = 4.7, height: float = 3.2) -> Any:
    return Figure((width, height), layout="constrained").subplots()


def _data_url(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()


def _dependences(summary: Contents) -> list[Any]:
    """One panel for each column, all on one scale so that their effects compare."""
    assert summary.evidence
    parts, classes, positive = (
        summary.evidence.dependences,
        summary.model.target.classes,
        summary.evidence.positive,
    )
    panels, drawn = [], []
    for part in parts:
        outputs = [positive or 0]
        if classes is not None and positive is None:
            outputs = sorted(np.argsort(-np.ptp(part.means, axis=0))[:_CLASSES_DRAWN])
        panels.append(_dependence(part, outputs, classes))
        drawn.append(part.means[:, outputs].ravel())
    if drawn and (margin := 0.07 * np.ptp(values := np.concatenate(drawn))) > 1e-9 * np.abs(values).max():
        for ax, part in zip(panels, parts, strict=True):
            limit = ax.set_ylim if len(part.grid) else ax.set_xlim
            limit(values.min() - margin, values.max() + margin)
    return panels


def _is_stretched(grid: Any) -> bool:
    """Whether a few far values would squeeze most points into a corner of the axis."""
    if len(grid) < 4 or grid.dtype.kind == "M":
        return False
    return bool(np.sort(np.diff(grid))[-max(len(grid) // 5, 1) :].sum() > 0.8 * np.ptp(grid))


def _dependence(part: Dependence, outputs: list[int], classes: Any) -> Any:
    ax, n_points, lines = _axes(3.5, 2.7), len(part.grid), []
    stepped = _is_stretched(part.grid)
    for order, output in enumerate(outputs):
        means = part.means[:, output]
        colour = f"C{output if classes is not None and 2 < len(classes) <= len(_COLOURS) else order}"
        if n_points:
            lines += ax.plot(
                np.arange(n_points) if stepped else part.grid,
                means[:n_points],
                ".-",
                color=colour,
                markersize=4,
            )
            for missing in means[n_points:]:
                ax.axhline(missing, color=colour, linestyle=":", linewidth=1)
        else:
            lines += ax.plot(means, np.arange(len(means)), "o", color=colour, markersize=8)
    prediction_axis = ax.yaxis if n_points else ax.xaxis
    prediction_axis.get_major_locator().set_params(nbins=6 if n_points else 3)
    if classes is not None:
        prediction_axis.set_major_formatter(PercentFormatter(1))
    if not n_points:
        ax.set_yticks(
            range(len(part.levels)),
            [literal(level, 18, 2 if len(part.levels) < 8 else 1) for level in part.levels],
            fontsize="small",
        )
        ax.set_ylim(len(part.levels) - 0.5, -0.5)
    elif stepped:
        ticks = np.unique(np.linspace(0, n_points - 1, 5).round().astype(int))
        ax.set_xticks(ticks, [as_written(float(f"{value:.3g}")) for value in part.grid[ticks]])
        ax.set_xlabel("in uneven steps", fontsize="small")
    elif part.grid.dtype.kind == "M":
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=5, integer=not (part.grid % 1).any(), steps=[1, 2, 5, 10])
    ax.grid(axis="y", color="0.92")
    if len(outputs) > 1:  # in quotes, because a legend drops a label that starts with an underscore
        labels = [f"“{literal(classes[output], 18, 2)}”" for output in outputs]
        columns = 4 if sum(map(len, labels)) < 24 else 2
        ax.figure.legend(lines, labels, loc="outside lower center", ncols=columns, fontsize="small")
    return ax
