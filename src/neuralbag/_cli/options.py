"""The arguments and flags that several commands share."""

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
Seed = Annotated[
    int | None, Option(metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
Jobs = Annotated[int, Option(metavar="N", callback=_threads, help="Threads; -1 uses every core.")]
Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Encoding = Annotated[str, Option(metavar="NAME", help="Of a text file, such as cp1252.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")]
DateFormat = Annotated[str | None, Option(metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")]
