"""`neuralbag evaluate`: a model's error on rows whose target is known."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, NamedTuple

from typer import Argument, Option

from . import options
from .terminal import Page, figure, print_json, tell


class _Scored(NamedTuple):
    """Of one chunk."""

    predictions: Any
    y: Any
    weights: Any
    exposures: Any
    X: Any  # only for a report


def evaluate(
    model: options.ModelFile,
    test: Annotated[str, Argument(metavar="TEST", help=options.FILE_HELP)],
    target: Annotated[
        str | None, Option("--target", metavar="COL", help="By default, the column that the model learned.")
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COL", help="Row weights. By default, the column that the fit had.")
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
    from .._files.prediction_file import PredictionRows, read_rows
    from .._utils.threads import overlapped
    from .metrics import metrics_json
    from .reading import Complaints, open_model, with_remarks

    check_outputs([report], [model, test])
    fitted, schema = open_model(model)
    target, classes = target or fitted.target.name, fitted.target.classes
    if target is None:
        raise ValueError(f"{model} was fitted on a target without a name. Name its column with --target.")
    spelling = FileOptions(encoding, decimal, date_format)
    complaints = Complaints(fitted)

    def scored(rows: PredictionRows) -> _Scored:
        inputs = complaints.encode(rows)
        return _Scored(
            fitted.predict(inputs, jobs), rows.y, rows.weights, inputs.exposures, rows.X if report else None
        )

    n_left_out = Counter[str]()

    def with_rows(chunks: Iterable[PredictionRows]) -> Iterator[PredictionRows]:
        for rows in chunks:
            n_left_out.update(target=rows.n_without_target, weight=rows.n_without_weight)
            if len(rows.X):
                yield rows

    chunks = read_rows(test, schema, target=target, classes=classes, weight=weight, options=spelling)
    parts = list(overlapped(scored, with_rows(with_remarks(chunks))))
    complaints.tell()
    if not parts:
        wanted = " and a weight above 0" * bool(n_left_out["weight"])
        raise ValueError(f"No row of {source_name(test)} has a value for the target {target!r}{wanted}.")
    whole = _Scored._make(zip(*parts, strict=True))
    predictions, y, exposures = map(np.concatenate, (whole.predictions, whole.y, whole.exposures))
    weights = None if whole.weights[0] is None else np.concatenate(whole.weights)
    if weights is None and (schema.weight or fitted.info.weighted):
        tell("The fit's rows had weights and these have none, so the two losses may differ. Pass --weight.")
    result = {
        "target": target,
        "task": "regression" if classes is None else "classification",
        "rows": len(y),
        "rows_without_target": n_left_out["target"],
        "rows_without_weight": n_left_out["weight"],
        "weighted": weights is not None,
        **metrics_json(fitted, predictions, y, weights, exposures),
        "question": fitted.info.question,
        "oob_loss": fitted.info.estimate.loss,
        "oob_loss_se": fitted.info.estimate.loss_se,
    }
    (print_json if json else _print)(result)
    if report:
        import pandas as pd

        from .._report import write_report

        left_out = (
            f"{n_left_out.total():,} row(s) without a target or a weight are left out, and not numbered."
        )
        X = pd.concat(whole.X, ignore_index=True)
        write_report(report, fitted, X, y, jobs, weights, notes=[left_out] * bool(n_left_out.total()))
        tell(f"wrote the report to {report}")


def _print(result: dict[str, Any]) -> None:
    from .metrics import metric_rows, print_confusion

    page, rows = Page(), list(metric_rows(result).values())
    page.line(
        f"Error in {result['target']} on {result['rows']:,} {'weighted ' * result['weighted']}row(s)", "bold"
    )
    rows[0].append(f"{figure(result['oob_loss'])} ± {figure(result['oob_loss_se'], 2)}")
    page.table(rows, ["", "measured", f"expected on {result['question']}"])
    print_confusion(page, result, "Confusion matrix")
