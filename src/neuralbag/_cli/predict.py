"""`neuralbag predict`: a file of rows in, a table of predictions out, chunk by chunk."""

import sys
from typing import Annotated

from typer import Argument, BadParameter, Option

from . import options


def predict(
    model: options.ModelFile,
    rows: Annotated[str, Argument(metavar="ROWS", help=options.FILE_HELP)],
    out: Annotated[str, Option(metavar="FILE", help="A CSV or .parquet file; - is standard output.")] = "-",
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="Copy a column to the output. May be repeated.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(
            metavar="LEVEL",
            callback=options.share,
            help="Add bounds, or a set of classes, that cover this share of rows, such as 0.9.",
        ),
    ] = None,
    quantiles: Annotated[
        str | None, Option(metavar="LIST", help="Add these quantiles of the target, such as 0.1,0.5,0.9.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="Predict --positive wherever its probability is at least this."),
    ] = None,
    positive: options.Positive = None,
    reasons: Annotated[
        int | None, Option(metavar="K", min=1, help="Add the K columns that move each prediction most.")
    ] = None,
    jobs: options.Jobs = -1,
    encoding: options.Encoding = "utf-8",
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Predict each row of a file, as CSV or Parquet."""
    if (threshold is None) != (positive is None):
        raise BadParameter("--threshold and --positive go together.")
    if threshold is not None and not 0 <= threshold <= 1:
        raise BadParameter(f"--threshold {threshold:g} is not a probability from 0 to 1.")
    try:
        levels = [float(level) for level in quantiles.split(",")] if quantiles is not None else []
    except ValueError:
        raise BadParameter(f"--quantiles {quantiles} is not a list such as 0.1,0.5,0.9.") from None
    for level in levels:
        options.share(level)

    from .._files.files import FileOptions
    from .._files.output import write_table
    from .._files.prediction_file import read_rows
    from .._utils.threads import overlapped
    from .predictions import Predictor, for_terminal
    from .reading import Complaints, open_model, with_remarks

    fitted, schema = open_model(model)
    complaints = Complaints(fitted)
    predictor = Predictor(fitted, complaints, interval, levels, threshold, positive, reasons or 0, jobs)
    chunks = read_rows(rows, schema, keep=keep or (), options=FileOptions(encoding, decimal, date_format))
    frames = overlapped(predictor.frame, with_remarks(chunks))
    write_table(
        map(for_terminal, frames) if out == "-" and sys.stdout.isatty() else frames, out, [model, rows]
    )
    complaints.tell()
