"""`neuralbag paper`: Carney and Cunningham's experiment."""

from json import dumps
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..paper import Run

_FULL = {"n_estimators": 200, "max_epochs": 30_000, "max_hidden": 12}
_QUICK = {"n_estimators": 20, "max_epochs": 5_000, "max_hidden": 12}


def paper(
    quick: Annotated[
        bool, typer.Option("--quick", help="20 bags and 5,000 epochs, in place of 200 and 30,000.")
    ] = False,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Draws of the data.", show_default="10, or 3 with --quick")
    ] = None,
    out: Annotated[Path, typer.Option(file_okay=False, help="Folder for the two pictures.")] = Path("."),
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Of the first run; the others count up.")] = 0,
    jobs: Annotated[int, typer.Option(help="Threads; -1 uses every core.")] = -1,
    json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Repeat the NeuralBAG paper's experiment: print its Table 1 beside ours, and draw its Figure 1."""
    from .._utils.atomic import replacing
    from ..paper import figure_1, oob_figure

    out.mkdir(parents=True, exist_ok=True)
    scale, seeds = _QUICK if quick else _FULL, range(seed, seed + (runs or (3 if quick else 10)))
    results = _run_all(seeds, scale, jobs)
    pictures = {out / "neuralbag-figure-1.png": figure_1, out / "neuralbag-out-of-bag.png": oob_figure}
    # The numbers come first, so that a picture that cannot be written does not cost them.
    typer.echo(_as_json(results, scale) if json else _as_text(results, scale))
    for path, draw in pictures.items():
        with replacing(path) as file:
            draw(results[0]).savefig(file, format="png", dpi=110)
        typer.echo(f"Wrote {path}", err=True)


def _run_all(seeds: range, scale: dict[str, Any], jobs: int) -> "list[Run]":
    from rich.console import Console
    from rich.progress import Progress

    from ..paper import run

    console, results = Console(stderr=True, highlight=False), []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Training", total=len(seeds) * scale["max_hidden"])
        for number, seed in enumerate(seeds, 1):
            result = run(seed, **scale, n_jobs=jobs, on_width=lambda _: progress.advance(task))
            results.append(result)
            rmse = result.outcomes["NBAG"].rmse
            console.print(f"Run {number} of {len(seeds)}: NBAG {rmse:.4f}, in {result.seconds:.1f} s")
    return results


def _as_text(results: "list[Run]", scale: dict[str, int]) -> str:
    from ..paper import table_1

    sizes = "B = {n_estimators}, E = {max_epochs:,}, H = {max_hidden}".format
    return (
        f"Table 1, from {len(results)} run{'s' * (len(results) > 1)} with {sizes(**scale)}\n\n"
        f"{table_1(results)}\n\n"
        "Width is the mean, and epoch the median, of the networks kept.\n"
        f"Published: 10 runs with {sizes(**_FULL)}, each an hour on 8 nodes.\n"
        f"Seconds per run: {median(result.seconds for result in results):.1f} (median)"
    )


def _as_json(results: "list[Run]", scale: dict[str, int]) -> str:
    from ..paper import summarise

    runs = [
        {"seed": run.seed, "seconds": run.seconds, "rmse": {m: o.rmse for m, o in run.outcomes.items()}}
        for run in results
    ]
    return dumps({**scale, "table": [line._asdict() for line in summarise(results)], "runs": runs}, indent=2)
