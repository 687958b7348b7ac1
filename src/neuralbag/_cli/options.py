"""The arguments and flags that several commands share."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


class Task(StrEnum):
    regression = "regression"
    classification = "classification"


def share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise BadParameter(f"{value:g} is not between 0 and 1. Write 90% as 0.9.")
    return value


def above_zero(value: float | None) -> float | None:
    if value is not None and not 0 < value < float("inf"):
        raise BadParameter(f"{value:g} is not a number above 0.")
    return value


def _threads(value: int) -> int:
    if value == 0:
        raise BadParameter("Give a number of threads, or -1 for every core.")
    return value


def threshold_rule(text: str | None, positive: str | None) -> float | str | dict[str, float] | None:
    """As the classifier's `threshold` takes it."""
    if text is not None and positive is None:
        raise BadParameter("--threshold and --positive go together: name the class that is looked for.")
    if text is None or text in ("f1", "balanced_accuracy"):
        return text
    with suppress(ValueError):
        if "=" not in text and 0 <= float(text) <= 1:
            return float(text)
        pairs = [part.split("=") for part in text.split(",")]
        costs = {name.strip(): float(cost) for name, cost in pairs}
        if len(pairs) == 2 and costs.keys() == {"false_positive", "false_negative"}:
            return {name: above_zero(cost) or 0 for name, cost in costs.items()}
    raise BadParameter(
        f"--threshold {text} is not a probability from 0 to 1, f1, balanced_accuracy, or costs such as "
        "false_positive=1,false_negative=5."
    )


FILE_HELP = "CSV, TSV or JSON (also compressed), Parquet, Feather or xlsx; - is standard input."

Train = Annotated[str, Argument(metavar="TRAIN", help=FILE_HELP)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")]
Target = Annotated[str, Option("--target", metavar="COL", help="The column to predict.")]
TaskFlag = Annotated[Task | None, Option("--task", help="By default, inferred from the target.")]
Categorical = Annotated[
    list[str] | None, Option(metavar="COL", help="Read a column as categories. May be repeated.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="Leave a column out. May be repeated.")]
Weight = Annotated[str | None, Option(metavar="COL", help="Row weights.")]
Group = Annotated[
    str | None, Option(metavar="COL", help="Rows that belong together; the estimate is then for new groups.")
]
Positive = Annotated[str | None, Option(metavar="LABEL", help="Of two classes, the one to look for.")]
Report = Annotated[Path | None, Option(metavar="HTML", help="Also write a one-page report.")]
Seed = Annotated[
    int | None, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
Jobs = Annotated[int, Option(metavar="N", callback=_threads, help="Threads; -1 uses every core.")]
Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Encoding = Annotated[str, Option(metavar="NAME", help="Of a text file, such as cp1252.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")]
