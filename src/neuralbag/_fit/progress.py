"""Show how a fit is going: one bar that is redrawn in a terminal or a notebook, and plain lines in a log."""

import shutil
import sys
from math import inf, isfinite

from .._losses import Loss
from .._model.info import loss_name
from .._model.target import Target
from .._utils.jit import clock

_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 2.0
_BAR = 16


class Progress:
    """A carriage return is the one control that terminals and notebooks share, so no other is used."""

    def __init__(self, target: Target | None) -> None:
        self._target, self._stream = target, sys.stderr
        self._redraws = self._stream.isatty() or type(self._stream).__module__.startswith("ipykernel")
        self._shown, self._width, self._stage, self._loss = -inf, 0, "", ""
        self._began, self._share_then = 0.0, 0.0

    def observe(self, loss: Loss, mean_loss: float) -> None:
        """The helpers behind intervals have losses of their own, which would mean nothing to the user."""
        if self._target and loss is self._target.loss and isfinite(mean_loss):
            self._loss = f"{loss_name(loss)} {float(loss.metric(mean_loss, self._target.scale)):.4g}"

    def show(self, stage: str, share: float, detail: str, most_seconds: float) -> None:
        """`share` of the stage is done. It falls when the networks earn more epochs."""
        now = clock()
        if stage != self._stage:
            self._stage, self._began, self._share_then = stage, now, share
        if now - self._shown < (_REDRAW_SECONDS if self._redraws else _LOG_SECONDS):
            return
        self._shown, parts = now, [self._loss] if self._loss else []
        if share > self._share_then:
            left = min((now - self._began) * (1 - share) / (share - self._share_then), max(most_seconds, 0))
            parts.append(f"{_duration(left)} left")
        if not self._redraws:
            self._write(f"{stage}: {', '.join([detail, *parts])}\n")
            return
        bar = ("#" * round(_BAR * share)).ljust(_BAR, "-")
        line = f"{stage} [{bar}] {share:4.0%}  {', '.join(parts)}"[: shutil.get_terminal_size().columns - 1]
        self._write("\r" + line.ljust(self._width))
        self._width = len(line)

    def close(self) -> None:
        if self._width:
            self._write("\r" + " " * self._width + "\r")

    def _write(self, text: str) -> None:
        print(text, end="", file=self._stream, flush=True)


def _duration(seconds: float) -> str:
    return f"{max(seconds, 1):.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"
