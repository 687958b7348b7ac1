"""Fill the template. Everything that goes in is escaped."""

import shlex
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from .._inspection.cells import as_written, number
from .._model.info import METRIC_NAMES, loss_name
from ..plots._drawing import BETWEEN_WORDS
from .summary import Contents


def render(summary: Contents, pictures: dict[str, str], row_numbers: Any, notes: Sequence[str]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": number,
        "written": as_written,
        "count": "{:,}".format,
        "words": lambda text: BETWEEN_WORDS.split(str(text)),
        "like": _like,
        "percent": _percent,
        "for_shell": lambda value: shlex.quote(str(value)),
    }
    model, of_suspects = summary.model, set(map(str, summary.suspects))
    return environment.get_template("report.html").render(
        model=model,
        info=model.info,
        estimate=model.info.estimate,
        classes=None if model.target.classes is None else list(model.target.classes),
        headline=summary.headline,
        loss_name=loss_name(model.target.loss),
        metric_names=METRIC_NAMES,
        suspects=summary.suspects,
        notes=[note for note in model.info.notes if note not in of_suspects],
        evidence=summary.evidence,
        pictures=pictures,
        row_numbers=None if row_numbers is None else list(row_numbers),
        reading_notes=[note for note in notes if note not in model.info.notes],
        version=__version__,
    )


def _like(value: float, largest: float) -> str:
    """With the decimals that show three digits of the largest, so that a column of figures lines up."""
    if not 1e-4 <= largest < 1e15:
        return number(value, 2)
    decimals = len(number(largest).partition(".")[2])
    return f"{round(value, decimals) + 0:,.{decimals}f}"


def _percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "–"
    if 1e-12 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}"
