"""`neuralbag evaluate`: a model's error on rows whose target is known."""

from typing import Annotated, Any

from typer import Argument, Option

from . import options
from .terminal import Page, figure, print_json


def evaluate(
    model: options.ModelFile,
    test: Annotated[str, Argument(metavar="TEST", help=options.FILE_HELP)],
    target: Annotated[
        str | None, Option("--target", metavar="COL", help="By default, the column that the model learned.")
    ] = None,
    jobs: options.Jobs = -1,
    json: options.Json = False,
    encoding: options.Encoding = "utf-8",
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Measure a model on rows whose target is known."""
    import numpy as np

    from .._files.files import FileOptions, source_name
    from .._files.prediction_file import read_rows
    from .metrics import metrics_json
    from .reading import open_model, with_remarks

    fitted, schema = open_model(model)
    target, classes = target or fitted.target.name, fitted.target.classes
    if target is None:
        raise ValueError(f"{model} was fitted on a target without a name. Name its column with --target.")
    spelling = FileOptions(encoding, decimal, date_format)
    targets: list[Any] = []
    predictions, exposures, n_without_target = [], [], 0
    for rows in with_remarks(read_rows(test, schema, target=target, classes=classes, options=spelling)):
        n_without_target += rows.n_without_target
        if len(rows.X):
            targets.append(rows.y if rows.exposures is None else np.asarray(rows.y) / rows.exposures)
            exposures += [] if rows.exposures is None else [rows.exposures]
            predictions.append(fitted.predict(fitted.encode(rows.X), jobs))
    if not targets:
        raise ValueError(f"No row of {source_name(test)} has a value for the target {target!r}.")
    result = {
        "target": target,
        "task": "regression" if classes is None else "classification",
        "rows": sum(map(len, targets)),
        "rows_without_target": n_without_target,
        **metrics_json(
            fitted,
            np.concatenate(predictions),
            np.concatenate(targets),
            np.concatenate(exposures) if exposures else None,
        ),
        "question": fitted.info.question,
        "oob_loss": fitted.info.estimate.loss,
        "oob_loss_se": fitted.info.estimate.loss_se,
    }
    (print_json if json else _print)(result)


def _print(result: dict[str, Any]) -> None:
    from .metrics import metric_rows, print_confusion

    page, rows = Page(), list(metric_rows(result).values())
    page.line(f"Error in {result['target']} on {result['rows']:,} row(s)", "bold")
    rows[0].append(f"{figure(result['oob_loss'])} ± {figure(result['oob_loss_se'], 2)}")
    page.table(rows, ["", "measured", f"expected on {result['question']}"])
    print_confusion(page, result, "Confusion matrix")
