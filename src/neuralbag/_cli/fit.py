"""`neuralbag fit`: from a file to a model file and a summary."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from . import options
from .terminal import print_json, tell, warnings_into

if TYPE_CHECKING:
    from .._files.training_file import TrainingTable


class Method(StrEnum):
    default = "default"
    paper = "paper"


def fit(
    train: options.Train,
    target: options.Target,
    out: Annotated[Path, Option(metavar="MODEL", help="The model file to write.")],
    task: options.TaskFlag = None,
    categorical: options.Categorical = None,
    text: Annotated[
        list[str] | None, Option(metavar="COL", help="Read a column as free text. May be repeated.")
    ] = None,
    ignore: options.Ignore = None,
    weight: options.Weight = None,
    group: options.Group = None,
    order_by: Annotated[
        str | None, Option(metavar="COL", help="Time order; the estimate is then for later rows.")
    ] = None,
    gap: Annotated[
        int | None,
        Option(metavar="N", min=0, help="With --order-by: rows not trained on around each left-out run."),
    ] = None,
    effort: Annotated[
        str | None,
        Option(metavar="N", help="A multiple of the default arithmetic, or max with --time-limit."),
    ] = None,
    loss: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="absolute_error, squared_log_error, poisson, gamma, tweedie or squared_error.",
        ),
    ] = None,
    tweedie_power: Annotated[
        float | None, Option(metavar="P", min=1, max=2, help="For --loss tweedie; 1.5 by default.")
    ] = None,
    exposure: Annotated[
        str | None, Option(metavar="COL", help="Time at risk, over which the target is a total.")
    ] = None,
    increasing: Annotated[
        list[str] | None, Option(metavar="COL", help="The prediction never falls with it. May be repeated.")
    ] = None,
    decreasing: Annotated[
        list[str] | None, Option(metavar="COL", help="The prediction never rises with it. May be repeated.")
    ] = None,
    threshold: Annotated[
        str | None,
        Option(
            metavar="RULE",
            help="When to predict --positive: a probability, f1, balanced_accuracy, or costs such as "
            "false_positive=1,false_negative=5.",
        ),
    ] = None,
    positive: options.Positive = None,
    method: Annotated[
        Method, Option(help="paper is NeuralBAG as published, and much slower.")
    ] = Method.default,
    max_epochs: Annotated[int | None, Option(metavar="N", min=1, help="The most epochs to train.")] = None,
    max_estimators: Annotated[int | None, Option(metavar="N", min=1, help="The most bags to train.")] = None,
    time_limit: Annotated[
        float | None,
        Option(metavar="S", callback=options.above_zero, help="Keep the best model after this many seconds."),
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Keep the training here; the same command resumes from it.")
    ] = None,
    seed: options.Seed = None,
    jobs: options.Jobs = -1,
    device: Annotated[str, Option(metavar="NAME", help="cuda trains on a GPU.")] = "cpu",
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Train on this Dask cluster.")] = None,
    report: options.Report = None,
    json: options.Json = False,
    encoding: options.Encoding = "utf-8",
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Learn to predict a column, and say what error to expect."""
    if group is not None and order_by is not None:
        raise BadParameter("Pass --group for new groups or --order-by for later rows, not both.")
    if gap is not None and order_by is None:
        raise BadParameter("--gap needs --order-by.")
    if (loss or exposure) and task == options.Task.classification:
        raise BadParameter("--loss and --exposure are for a target that is a number.")
    if tweedie_power is not None and loss != "tweedie":
        raise BadParameter("--tweedie-power needs --loss tweedie.")
    rule = options.threshold_rule(threshold, positive)

    from .._files.files import FileOptions
    from .._files.output import check_outputs
    from .._files.training_file import read_training
    from .._model.file import write_model
    from .._oob.bags import Blocks
    from .summary import in_file_terms, print_summary, summarise

    check_outputs([out, report, checkpoint], [train])
    table = read_training(
        train,
        target,
        task="regression" if loss or exposure else task and task.value,
        categorical=categorical or (),
        free_text=text or (),
        ignore=ignore or (),
        weight=weight,
        exposure=exposure,
        group=group,
        order_by=order_by,
        options=FileOptions(encoding, decimal, date_format),
    )
    estimator = _estimator(
        table.task,
        method,
        sampling=Blocks(gap="auto" if gap is None else gap) if order_by else None,
        effort=_effort(effort),
        loss=loss or ("poisson" if exposure else None),
        tweedie_power=tweedie_power,
        exposure=table.exposure,
        threshold=rule,
        pos_label=None if positive is None else _positive_class(table, positive),
        text_features=table.text_features,
        monotonic_cst=_constraints(table, increasing or [], decreasing or []),
        max_epochs=max_epochs,
        max_estimators=max_estimators,
        time_limit=time_limit,
        checkpoint=checkpoint,
        random_state=seed,
        n_jobs=jobs,
        device=device,
        verbose=1,
    )
    started, warned = time.monotonic(), list[str]()
    with _workers(scheduler), warnings_into(warned):
        try:
            estimator.fit(table.X, table.named_y, table.weights, table.groups)
        except ValueError as error:
            raise ValueError(in_file_terms(str(error), table)) from None
    seconds = time.monotonic() - started

    model = estimator._model
    info = replace(model.info, notes=(*table.column_notes, *model.info.notes))
    model = replace(model, encoding=table.schema.spell(model.encoding), info=info)
    write_model(out, replace(estimator._saved, model=model, schema=table.schema))
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    summary = {"model": str(out), "seconds": seconds, **summarise(estimator, table, warned)}
    try:
        if report:
            _write_report(report, estimator, table)
    finally:  # the model is saved, so its summary is due even if the report fails
        (print_json if json else print_summary)(summary)


def _effort(text: str | None) -> float | str | None:
    try:
        return text if text in (None, "max") else options.above_zero(float(str(text)))
    except ValueError:
        raise BadParameter(f"--effort {text} is not a number above 0, or max.") from None


def _positive_class(table: "TrainingTable", label: str) -> Any:
    from .._encoding.target import read_labels
    from .predictions import find_label

    labels = [] if table.task == "regression" else read_labels(table.y, len(table.y))[0].tolist()
    if len(labels) > 2:
        raise ValueError(
            f"--threshold and --positive are for two classes, and the target has {len(labels):,}."
        )
    return labels[find_label(label, list(map(str, labels)))]


def _constraints(table: "TrainingTable", rising: list[str], falling: list[str]) -> dict[str, int] | None:
    from .._encoding.names import find_columns

    names = list(table.X)
    at = find_columns([*rising, *falling], names, "the columns to learn from")
    if both := {at[name] for name in rising} & {at[name] for name in falling}:
        raise ValueError(f"{names[both.pop()]!r} cannot be both --increasing and --decreasing.")
    return {names[at[name]]: 1 if name in rising else -1 for name in at} or None


def _estimator(task: str, method: Method, **given: Any) -> Any:
    from .._estimators import NeuralBagClassifier, NeuralBagRegressor

    kind, settings = NeuralBagRegressor if task == "regression" else NeuralBagClassifier, {}
    if method == Method.paper:
        from ..paper import regressor

        own = kind().get_params()
        settings = {name: value for name, value in regressor().get_params(deep=False).items() if name in own}
        if given["max_estimators"]:  # the paper has a count of bags, and no rule to cap
            settings["n_estimators"] = min(settings["n_estimators"], given["max_estimators"])
    settings |= {name: value for name, value in given.items() if value is not None}
    return kind(**settings)


def _workers(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    from .._networks.backends import on_cluster

    return on_cluster(scheduler)


def _write_report(path: Path, estimator: Any, table: "TrainingTable") -> None:
    from .._report import write_report

    write_report(
        path,
        estimator._model,
        table.X,
        table.y,
        estimator.n_jobs,
        table.weights,
        row_numbers=table.rows,
        notes=table.notes,
    )
    tell(f"wrote the report to {path}")
