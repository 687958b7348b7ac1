"""Ensembles of neural networks for tables that tune themselves on their out-of-bag rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._bagging.estimators import AutoBaggingClassifier, AutoBaggingRegressor
    from ._bagging.forest_curve import oob_size_curve
    from ._estimators import NeuralBagClassifier, NeuralBagRegressor, load
    from ._networks.spec import Network, Periodic
    from ._oob.bags import Blocks
    from ._oob.size import NoiseRule, WindowRule

__version__ = "0.3.0"
__all__ = [
    "AutoBaggingClassifier",
    "AutoBaggingRegressor",
    "Blocks",
    "Network",
    "NeuralBagClassifier",
    "NeuralBagRegressor",
    "NoiseRule",
    "Periodic",
    "WindowRule",
    "load",
    "oob_size_curve",
]

# Names load on first use, so that `neuralbag --help` waits for neither Numba nor scikit-learn.
_HOMES = {
    "AutoBaggingClassifier": "_bagging.estimators",
    "AutoBaggingRegressor": "_bagging.estimators",
    "Blocks": "_oob.bags",
    "Network": "_networks.spec",
    "NeuralBagClassifier": "_estimators",
    "NeuralBagRegressor": "_estimators",
    "NoiseRule": "_oob.size",
    "Periodic": "_networks.spec",
    "WindowRule": "_oob.size",
    "load": "_estimators",
    "oob_size_curve": "_bagging.forest_curve",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    if name in ("paper", "plots"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "paper", "plots"]
