"""`neuralbag evaluate`: a model's error on rows whose target is known."""

from typing import Annotated, Any

from typer import Argument, Option

from . import options
from .terminal import Page, figure, print_json, tell


def evaluate(
    model: options.ModelFile,
    test: Annotated[str, Argument(metavar="TEST", help=options.FILE_HELP)],
    target: Annotated[
        str | None, Option("--target", metavar="COL", help="By default, the column that the model learned.")
    ] = None,
    report: options.Report = None,
    jobs: options.Jobs = -1,
    json: options.Json = False,
    encoding: options.Encoding = "utf-8",
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Measure a model on rows whose target is known."""
    import numpy as np

    from .._files.files import FileOptions, source_name
    from .._files.output import check_outputs
    from .._files.prediction_file import read_rows
    from .._utils.threads import overlapped
    from .metrics import metrics_json
    from .reading import Complaints, open_model, with_remarks

    check_outputs([report], [model, test])
    fitted, schema = open_model(model)
    target, classes = target or fitted.target.name, fitted.target.classes
    if target is None:
        raise ValueError(f"{model} was fitted on a target without a name. Name its column with --target.")
    spelling = FileOptions(encoding, decimal, date_format)
    targets: list[Any] = []
    predictions, exposures, frames, n_without_target, complaints = [], [], [], 0, Complaints(fitted)
    chunks = with_remarks(read_rows(test, schema, target=target, classes=classes, options=spelling))
    for rows, predicted in overlapped(
        lambda rows: (rows, fitted.predict(complaints.encode(rows), jobs) if len(rows.X) else None), chunks
    ):
        n_without_target += rows.n_without_target
        if predicted is not None:
            targets.append(rows.y if rows.exposures is None else np.asarray(rows.y) / rows.exposures)
            exposures += [] if rows.exposures is None else [rows.exposures]
            predictions.append(predicted)
            frames += [rows.X] if report else []
    complaints.tell()
    if not targets:
        raise ValueError(f"No row of {source_name(test)} has a value for the target {target!r}.")
    y, weights = np.concatenate(targets), np.concatenate(exposures) if exposures else None
    result = {
        "target": target,
        "task": "regression" if classes is None else "classification",
        "rows": len(y),
        "rows_without_target": n_without_target,
        **metrics_json(fitted, np.concatenate(predictions), y, weights),
        "question": fitted.info.question,
        "oob_loss": fitted.info.estimate.loss,
        "oob_loss_se": fitted.info.estimate.loss_se,
    }
    (print_json if json else _print)(result)
    if report:
        import pandas as pd

        from .._report import write_report

        left_out = [f"{n_without_target:,} row(s) without a target are left out, and have no row number."]
        X = pd.concat(frames, ignore_index=True)
        write_report(report, fitted, X, y, jobs, weights, notes=left_out if n_without_target else [])
        tell(f"wrote the report to {report}")


def _print(result: dict[str, Any]) -> None:
    from .metrics import metric_rows, print_confusion

    page, rows = Page(), list(metric_rows(result).values())
    page.line(f"Error in {result['target']} on {result['rows']:,} row(s)", "bold")
    rows[0].append(f"{figure(result['oob_loss'])} ± {figure(result['oob_loss_se'], 2)}")
    page.table(rows, ["", "measured", f"expected on {result['question']}"])
    print_confusion(page, result, "Confusion matrix")
