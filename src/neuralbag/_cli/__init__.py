"""The command line. It parses, calls and prints.

Each command imports what it needs when it runs, so that `--help` waits for nothing heavy.
"""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from .compile import compile_ahead
from .demo import demo
from .evaluate import evaluate
from .export import export
from .fit import fit
from .paper import paper
from .predict import predict
from .size import size
from .terminal import tell

_INTERRUPTED = 130
_GRACE_SECONDS = 1.2  # after Ctrl-C, for removing unfinished files


class _Command(TyperCommand):
    """Refuses a second value for an option that takes one. Typer would silently keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} takes one value, and is given {given.count(option)} times.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
)
for _command in (demo, fit, predict, evaluate, size, paper, export):
    app.command(cls=_Command)(_command)
app.command("compile", cls=_Command)(compile_ahead)


def _print_version(asked: bool) -> None:
    if asked:
        from .. import __version__

        print(f"neuralbag {__version__}", flush=True)
        raise typer.Exit


@app.callback()
def _neuralbag(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Ensembles of neural networks for tables that tune themselves on their out-of-bag rows."""


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    if hasattr(sys.stdout, "reconfigure"):  # a narrow code page must not cost the summary
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(200_000)  # by default, a tenth of the imports' time goes to collecting nothing
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:  # a full disk; on leaving, Python would try again and print its own error
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = status or 1
    gc.freeze()  # or leaving would spend a tenth of a second on the libraries' objects
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and return its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(str(message))
            command = typer.main.get_command(app)
            status = command.main(list(arguments) or ["--help"], "neuralbag", standalone_mode=False)
        return status or 0
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        tell(f"error: {_explain(error)}")
        return getattr(error, "exit_code", 1)


def _explain(error: Exception) -> str:
    if hasattr(error, "format_message"):  # a usage error, whose class moves between Typer's releases
        command = getattr(getattr(error, "ctx", None), "command_path", "neuralbag")
        return f"{error.format_message()} (see `{command} --help`)"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. Use fewer rows or columns. {error}"
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"Unexpected {type(error).__name__}: {error} (PYTHONDEVMODE=1 shows where)"


def _interrupt(*_: object) -> None:
    # Neither the compiler nor a thread that waits for it can be interrupted.
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [_INTERRUPTED])
    deadline.daemon = True
    deadline.start()
    raise KeyboardInterrupt
