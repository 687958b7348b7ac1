"""What the Displays share: their Axes, and users' words as Matplotlib must get them."""

import re
import textwrap
from typing import Any
from unicodedata import category, east_asian_width

from .._model.model import Model

BETWEEN_WORDS = re.compile(r"(?<=[ _./-])|(?<=[a-z])(?=[A-Z])")


def axes_or_new(ax: Any, height: float = 4.0) -> Any:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6, height), layout="constrained")[1]


def model_of(estimator: Any, classes: bool | None = None) -> Model:
    """The fitted model, of a classifier or a regressor if `classes` says which."""
    wanted = {None: "NeuralBagRegressor or NeuralBagClassifier", False: "NeuralBagRegressor"}
    model = estimator._model if hasattr(type(estimator), "_model") else None
    if model is None or classes == (model.target.classes is None):
        name = wanted.get(classes, "NeuralBagClassifier")
        raise ValueError(f"This Display needs a fitted {name}; got {type(estimator).__name__}.")
    return model


def literal(value: object, width: int = 28, most_lines: int = 3) -> str:
    """Lines of about `width` letters, with no formula in them. Only a name too long for those is cut."""
    text = "".join(" " if category(letter) in ("Cc", "Cs", "Cn") else letter for letter in str(value))
    taken = sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)
    lines = [text]
    if taken > width:
        width, lines = width * len(text) // taken, [""]
        for word in BETWEEN_WORDS.split(text):
            for part in textwrap.wrap(word, width, drop_whitespace=False):
                if len(lines[-1]) + len(part.rstrip()) > width:
                    lines.append("")
                lines[-1] += part
        if len(lines) > most_lines:  # names that are alike often differ at their ends
            rest, kept = "".join(lines[most_lines - 1 :]), width // 2
            lines[most_lines - 1 :] = [f"{rest[: width - kept - 1]}…{rest[-kept:]}"]
        lines = [line.rstrip() for line in lines]
    return "\n".join(lines).replace("$", r"\$")
