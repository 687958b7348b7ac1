"""What the Displays share: their Axes, and users' words as Matplotlib must get them."""

from typing import Any
from unicodedata import category, east_asian_width

from .._inspection.metrics import METRIC_NAMES
from .._model.model import Model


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


def literal(value: object, width: int = 28) -> str:
    """One line of about `width` letters, with no formula in it. A long name keeps both of its ends."""
    text = "".join(" " if category(letter) in ("Cc", "Cs", "Cn") else letter for letter in str(value))
    taken = sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)
    if taken > width:
        kept = width * len(text) // taken - 1
        text = f"{text[: kept - kept // 3]}…{text[len(text) - kept // 3 :]}"
    return text.replace("$", r"\$")


def loss_name(model: Model) -> str:
    return METRIC_NAMES[model.target.loss.metric_name]
