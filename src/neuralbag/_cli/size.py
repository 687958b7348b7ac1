"""`neuralbag size`: how many trees does this table need?"""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

from . import options
from .terminal import Page, figure, print_json, warnings_into

_PICTURES = (".png", ".svg", ".pdf")
_DEFAULT_PLOT = Path("neuralbag-size.png")


def size(
    train: options.Train,
    target: options.Target,
    learner: Annotated[
        Literal["forest", "trees"],
        Option(help="scikit-learn's default random forest, or plain bagged trees."),
    ] = "forest",
    tolerance: Annotated[
        float,
        Option(
            metavar="SHARE", callback=options.above_zero, help="Loss to accept above an endless ensemble's."
        ),
    ] = 0.01,
    max_estimators: Annotated[int, Option(metavar="N", min=1, help="The most trees to grow.")] = 1000,
    plot: Annotated[Path, Option(metavar="FILE", help="The picture: PNG, SVG or PDF.")] = _DEFAULT_PLOT,
    task: options.TaskFlag = None,
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    weight: options.Weight = None,
    group: options.Group = None,
    seed: options.Seed = None,
    jobs: options.Jobs = -1,
    json: options.Json = False,
    encoding: options.Encoding = "utf-8",
    decimal: options.Decimal = None,
    date_format: options.DateFormat = None,
) -> None:
    """Say how many trees a table needs, and plot why."""
    if plot.suffix.lower() not in _PICTURES:
        raise BadParameter(f"--plot needs a name that ends in one of {', '.join(_PICTURES)}.")

    from matplotlib.figure import Figure
    from sklearn.tree import DecisionTreeClassifier

    from .._bagging.estimators import AutoBaggingClassifier, AutoBaggingRegressor
    from .._files.files import FileOptions
    from .._files.output import check_outputs
    from .._files.training_file import read_training
    from .._oob.size import NoiseRule, WindowRule
    from .._utils.atomic import replacing
    from ..plots import SizeDisplay
    from .summary import with_flags

    check_outputs([plot], [train])
    table = read_training(
        train,
        target,
        task=task and task.value,
        categorical=categorical or (),
        ignore=ignore or (),
        weight=weight,
        group=group,
        options=FileOptions(encoding, decimal, date_format),
    )
    rule, warned = NoiseRule(tolerance), list[str]()
    regression = table.task == "regression"  # there, scikit-learn's forest tries every column at each split
    tree = DecisionTreeClassifier(max_features="sqrt") if learner == "forest" and not regression else None
    kind = AutoBaggingRegressor if regression else AutoBaggingClassifier
    model = kind(tree, rule, max_estimators=max_estimators, n_jobs=jobs, random_state=seed)
    with warnings_into(warned):
        model.fit(table.X, table.y, table.weights, table.groups)
    picture = Figure(figsize=(10, 3.8), layout="constrained")
    SizeDisplay.from_estimator(model, ax=picture.subplots(1, 2))
    with replacing(plot) as file:
        picture.savefig(file, format=plot.suffix[1:], dpi=110)
    window = WindowRule().decide(model.size_curve_)
    result = {
        "task": table.task,
        "task_reason": table.task_reason,
        "rows": len(table.y),
        "learner": learner,
        "tolerance": tolerance,
        "n_estimators": model.n_estimators_,
        "stopped_by": "rule" if rule.decide(model.size_curve_) else "cap",
        "n_grown": len(model.size_curve_),
        "window_rule_size": window and window.size,
        "oob_score": model.oob_score_,
        "plot": str(plot),
        "notes": [*table.notes, *map(with_flags, warned)],
    }
    (print_json if json else _print)(result)


def _print(result: dict[str, Any]) -> None:
    page, stopped = Page(), result["stopped_by"] == "rule"
    page.line(f"This table needs {'' if stopped else 'more than '}{result['n_estimators']:,} tree(s)", "bold")
    page.line(f"  for a loss within {100 * result['tolerance']:g}% of an endless ensemble's.")
    page.line()
    score = "out-of-bag R²" if result["task"] == "regression" else "out-of-bag accuracy"
    rows = [
        ["task", f"{result['task']}, because {result['task_reason']}"],
        ["rows", f"{result['rows']:,}"],
        ["trees grown", f"{result['n_grown']:,}"],
        [score, figure(result["oob_score"])],
        ["size by the window rule", str(result["window_rule_size"] or "it had not stopped yet")],
        ["plot", result["plot"]],
    ]
    page.table(rows, n_left=2)
    page.notes(result["notes"])
