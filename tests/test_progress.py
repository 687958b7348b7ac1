import io
import re
import sys

import pytest
from fault_tools import numbers, quick, strict

from neuralbag import NeuralBagRegressor
from neuralbag._fit import progress

pytestmark = strict


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def shown_in(stream, monkeypatch, verbose=1):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_REDRAW_SECONDS", 0)
    monkeypatch.setattr(progress, "_LOG_SECONDS", 0)
    X, y = numbers()
    model = quick(NeuralBagRegressor, loss="absolute_error", max_epochs=60, verbose=verbose).fit(X, 1000 * y)
    return model, stream.getvalue()


@pytest.mark.parametrize("stream", [Terminal, Notebook])
def test_one_bar_is_redrawn_with_the_users_loss_and_then_wiped(stream, monkeypatch):
    model, text = shown_in(stream(), monkeypatch)
    losses = re.findall(r"\[[#-]{16}\] +\d+%  MAE ([\d.]+), \d+ s left", text)
    assert float(losses[-1]) == pytest.approx(model.oob_loss_, rel=0.25)
    assert re.search(r"\r +\r$", text) and "\n" not in text.partition("\r")[2]


def test_a_log_gets_plain_lines_and_only_if_asked(monkeypatch):
    text = shown_in(io.StringIO(), monkeypatch)[1]
    assert "\r" not in text and re.search(r"training 16 networks, in epoch \d+, MAE", text)
    assert not shown_in(Terminal(), monkeypatch, verbose=0)[1]
