"""What `fit` has to say: first as plain data, which is its JSON, then as text."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._files.training_file import TrainingTable
from .._inspection.sample import training_sample
from .._inspection.suspects import suspects_in
from .._model.model import Model
from .measures import measure, measure_rows, print_confusion
from .terminal import Page, figure

_MOST_COLUMNS_SHOWN = 80
_WHY_NO_MORE = {
    "rule": "more would barely lower the error",
    "count": "that many were asked for",
    "cap": "that is the most allowed",
    "budget": "more would take too long for a default fit; they could still help a little",
    "time": "the time ran out",
}
_JUDGED = {
    "new rows": "Each row was judged by bags that never saw it.",
    "new groups": "Each group was judged by bags that saw none of its rows.",
    "later rows": "The latest rows were judged by bags that saw only earlier ones.",
}


def summarise(estimator: Any, table: TrainingTable, warned: list[str]) -> dict[str, Any]:
    model: Model = estimator._model
    record, estimate = model.record, model.record.estimate
    sample = training_sample(model, table.X, table.y, table.weights)
    suspects = suspects_in(model, sample)
    notes = [*table.notes, *map(str, suspects), *map(with_flags, [*record.notes, *warned])]
    return {
        "target": model.target.name,
        "task": table.task,
        "task_reason": table.task_reason,
        "rows": len(table.y),
        "rows_without_target": table.n_without_target,
        "columns": [
            {"name": column.name, "kind": column.kind, "read_as": column.describe()}
            for column in model.encoding.columns
        ],
        "candidates": _candidates(model),
        "n_estimators": model.ensemble.n_bags,
        "stopped_by": record.stopped_by,
        "question": record.question,
        "oob_loss": estimate.loss,
        "oob_loss_se": estimate.loss_se,
        "oob_score": estimate.score,
        "constant_loss": estimate.constant_loss,
        "constant_score": estimate.constant_score,
        "last_value_loss": record.last_value_loss,
        **_out_of_bag_measures(estimator, table, sample.like_new_rows().rows),
        "suspects": [{"column": suspect.column, "kind": suspect.kind} for suspect in suspects],
        "notes": list(dict.fromkeys(notes)),
    }


def with_flags(note: str) -> str:
    """The library's advice names its parameters."""
    return re.sub(r"\bmax_(epochs|estimators)\b", r"--max-\1", note)


def _candidates(model: Model) -> list[dict[str, Any]]:
    teams = {team.candidate: team for team in model.ensemble.teams}
    found = []
    for candidate, curve in enumerate(model.record.epoch_curves):
        share, epochs = 0.0, None
        if team := teams.get(candidate):
            share = float(team.shares.sum() / model.ensemble.n_bags)
            epochs = dict(zip(("min", "median", "max"), np.quantile(team.epochs, [0, 0.5, 1]), strict=True))
        found.append(
            {"network": str(team.network if team else curve.network), "share": share, "epochs": epochs}
        )
    return found


def _out_of_bag_measures(estimator: Any, table: TrainingTable, rows: NDArray[np.intp]) -> dict[str, Any]:
    record, classes = estimator._model.record, estimator._model.target.classes
    answers = estimator.oob_prediction_ if classes is None else estimator.oob_decision_function_
    weights = None if table.weights is None else table.weights[rows]
    loss, score = ("rmse", "r2") if classes is None else ("log_loss", "accuracy")
    corrected = {loss: record.estimate.loss, score: record.estimate.score}
    return measure(table.y[rows], answers[rows], classes, weights) | corrected


def print_summary(summary: dict[str, Any]) -> None:
    page = Page()
    _print_columns(page, summary)
    page.heading(f"Task: {summary['task']} of {summary['target']}, because {summary['task_reason']}")
    _print_choices(page, summary)
    _print_error(page, summary)
    print_confusion(page, summary, "Out-of-bag confusion matrix")
    page.notes(summary["notes"])
    page.line()
    page.line(f"Fitted in {summary['seconds']:.1f} s and saved to {summary['model']}")


def _print_columns(page: Page, summary: dict[str, Any]) -> None:
    columns = summary["columns"]
    page.line(f"Read {summary['rows']:,} rows, with {len(columns):,} column(s) to learn from", "bold")
    page.table([[column["name"], column["read_as"]] for column in columns[:_MOST_COLUMNS_SHOWN]], n_left=2)
    if kinds := Counter(column["kind"] for column in columns[_MOST_COLUMNS_SHOWN:]):
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
        page.line(f"  and {kinds.total():,} more ({counts}), which --json lists")


def _print_choices(page: Page, summary: dict[str, Any]) -> None:
    why = _WHY_NO_MORE.get(summary["stopped_by"], summary["stopped_by"])
    page.heading(f"Chose {summary['n_estimators']:,} bags, because {why}")
    rows = []
    for candidate in summary["candidates"]:
        epochs = {name: figure(value, 3) for name, value in (candidate["epochs"] or {}).items()}
        kept = "{median} ({min} to {max})".format(**epochs) if epochs else ""
        rows.append([candidate["network"], f"{candidate['share']:.0%}", kept])
    page.table(rows, ["candidate", "share", "epochs kept"])


def _print_error(page: Page, summary: dict[str, Any]) -> None:
    page.heading(f"Error to expect on {summary['question']} (± one standard error)")
    rows, header = measure_rows(summary), ["", "this model", "constant guess"]
    loss, score = ("rmse", "r2") if "rmse" in rows else ("log_loss", "accuracy")
    rows[loss][1] += f" ± {figure(summary['oob_loss_se'], 2)}"
    rows[loss].append(figure(summary["constant_loss"]))
    rows[score].append(figure(round(summary["constant_score"], 6) + 0))
    if (last := summary["last_value_loss"]) is not None:
        header.append("last value")
        rows[loss if loss == "rmse" else score].append(figure(last if loss == "rmse" else 1 - last))
    page.table(list(rows.values()), header)
    page.line(f"  {_JUDGED[summary['question']]}")
