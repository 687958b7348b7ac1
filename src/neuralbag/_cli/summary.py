"""What `fit` has to say: first as plain data, which is its JSON, then as text."""

import re
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.cells import to_numbers
from .._files.training_file import TrainingTable
from .._inspection.sample import training_sample
from .._inspection.suspects import suspects_in
from .._model.info import WHY_NO_MORE_BAGS
from .._model.model import Model
from .metrics import metric_rows, metrics_json, print_confusion
from .terminal import Page, figure

_MOST_COLUMNS_SHOWN = 80
_FLAGS = {
    "max_epochs": "--max-epochs",
    "max_estimators": "--max-estimators",
    "monotonic_cst": "--increasing or --decreasing",
    'loss="absolute_error"': "--loss absolute_error",
}
_HOW_PREDICTED = {
    "new rows": "Each row was predicted by bags that never saw it.",
    "new groups": "Each group was predicted by bags that saw none of its rows.",
    "later rows": "The latest rows were predicted by bags that saw only earlier ones.",
}


def summarise(estimator: Any, table: TrainingTable, warned: list[str]) -> dict[str, Any]:
    model: Model = estimator._model
    info, estimate = model.info, model.info.estimate
    sample = training_sample(model, table.X, table.y, table.weights)
    suspects = suspects_in(model, sample)
    notes = [*table.notes, *(in_file_terms(note, table) for note in [*info.notes, *warned])]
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
        "stopped_by": info.stopped_by,
        "question": info.question,
        "oob_loss": estimate.loss,
        "oob_loss_se": estimate.loss_se,
        "oob_score": estimate.score,
        "constant_loss": estimate.constant_loss,
        "constant_score": estimate.constant_score,
        "last_value_loss": info.last_value_loss,
        **_out_of_bag_metrics(estimator, table, np.flatnonzero(info.estimate_rows)),
        "suspects": [{"column": suspect.column, "kind": suspect.kind} for suspect in suspects],
        "notes": list(dict.fromkeys(notes)),
    }


def with_flags(note: str) -> str:
    """The library's advice names its parameters."""
    for parameter, flag in _FLAGS.items():
        note = re.sub(rf"(?<![\w']){re.escape(parameter)}(?![\w'])", flag, note)
    return note


def in_file_terms(note: str, table: TrainingTable) -> str:
    """The library counts the rows that it was given."""

    def renumbered(found: re.Match[str]) -> str:
        return ", ".join(str(table.rows[int(row)]) for row in found[1].split(", "))

    return with_flags(re.sub(r"(\d+(, \d+)*) \(counted from 0\)", renumbered, note))


def _candidates(model: Model) -> list[dict[str, Any]]:
    chosen = {members.candidate: members for members in model.ensemble.members}
    found = []
    for candidate, curve in enumerate(model.info.epoch_curves):
        share, epochs = 0.0, None
        if members := chosen.get(candidate):
            share = float(members.shares.sum() / model.ensemble.n_bags)
            epochs = dict(
                zip(("min", "median", "max"), np.quantile(members.epochs, [0, 0.5, 1]), strict=True)
            )
        found.append(
            {"network": str(members.network if members else curve.network), "share": share, "epochs": epochs}
        )
    return found


def _out_of_bag_metrics(estimator: Any, table: TrainingTable, rows: NDArray[np.intp]) -> dict[str, Any]:
    model, weights = estimator._model, None if table.weights is None else table.weights[rows]
    predictions = (
        estimator.oob_prediction_ if model.target.classes is None else estimator.oob_decision_function_
    )
    exposures = to_numbers(table.X[table.exposure].to_numpy(), "")[rows] if table.exposure else np.zeros(0)
    return metrics_json(model, predictions[rows], table.y[rows], weights, exposures) | model.info.metrics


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
    why = WHY_NO_MORE_BAGS[summary["stopped_by"]]
    page.heading(f"Chose {summary['n_estimators']:,} bags, because {why}")
    rows = []
    for candidate in summary["candidates"]:
        epochs = {name: figure(value, 3) for name, value in (candidate["epochs"] or {}).items()}
        kept = "{median} ({min} to {max})".format(**epochs) if epochs else ""
        rows.append([candidate["network"], f"{candidate['share']:.0%}", kept])
    page.table(rows, ["candidate", "share", "epochs kept"])


def _print_error(page: Page, summary: dict[str, Any]) -> None:
    page.heading(f"Error to expect on {summary['question']} (± one standard error)")
    rows, header = metric_rows(summary), ["", "this model", "constant guess"]
    loss, score = next(iter(rows)), "accuracy" if "accuracy" in rows else "r2"
    rows[loss][1] += f" ± {figure(summary['oob_loss_se'], 2)}"
    rows[loss].append(figure(summary["constant_loss"]))
    rows[score].append(figure(round(summary["constant_score"], 6) + 0))
    if (last := summary["last_value_loss"]) is not None:
        header.append("last value")
        rows[loss if score == "r2" else score].append(figure(last if score == "r2" else 1 - last))
    page.table(list(rows.values()), header)
    page.line(f"  {_HOW_PREDICTED[summary['question']]}")
