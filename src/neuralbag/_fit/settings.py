"""What the user asked of a fit."""

from dataclasses import dataclass
from typing import Any, Literal

from .._networks.spec import Network
from .._oob.bags import Blocks
from .._oob.size import NoiseRule, WindowRule
from .._utils.atomic import PathLike


@dataclass(frozen=True)
class Settings:
    """The estimators' parameters that decide which model comes out."""

    networks: tuple[Network, ...] | None = None
    n_estimators: Literal["auto"] | int | NoiseRule | WindowRule = "auto"
    max_estimators: int = 80
    sampling: Literal["folds", "bootstrap"] | Blocks = "folds"
    selection: Literal["ensemble", "individual"] = "ensemble"
    combine: Literal["blend", "best"] = "blend"
    max_epochs: Literal["auto"] | int = "auto"
    patience: Literal["auto"] | int | None = "auto"
    categorical_features: Any = "from_dtype"
    text_features: Any = "auto"
    monotonic_cst: Any = None
    effort: Literal["max"] | float = 1
    exposure: Any = None


@dataclass(frozen=True)
class Resources:
    """Where and for how long a fit runs."""

    n_jobs: int | None = -1
    device: str = "cpu"
    time_limit: float | None = None
    checkpoint: PathLike | None = None
    verbose: int = 0
