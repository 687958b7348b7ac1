"""`neuralbag export`: a model as one ONNX graph."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .terminal import tell


def export(
    model: options.ModelFile,
    out: Annotated[Path, Argument(metavar="OUT.onnx", help="The graph to write.")],
    interval: Annotated[
        float, Option(metavar="LEVEL", callback=options.share, help="The share that intervals or sets cover.")
    ] = 0.9,
) -> None:
    """Write a model as ONNX, for serving without Python."""
    from .._files.output import check_outputs
    from .._model.file import read_model
    from .._model.onnx import write_onnx

    check_outputs([out], [model])
    write_onnx(out, read_model(model).model, interval)
    tell(f"wrote {out}")
