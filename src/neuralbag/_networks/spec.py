"""What a candidate network is: its shape, and how it trains."""

from dataclasses import dataclass, fields
from math import inf
from numbers import Real
from typing import Any, Literal

from .._utils.counts import is_count

ACTIVATIONS = ("silu", "relu", "tanh")


def _require(holds: bool, name: str, value: object, wanted: str) -> None:
    if not holds:
        raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def _set_number(spec: object, name: str, below: float = inf, zero: bool = True) -> None:
    value: Any = getattr(spec, name)
    wanted = ("at least 0" if zero else "above 0") + (f" and below {below}" if below < inf else "")
    _require(
        isinstance(value, Real) and 0 <= float(value) < below and (zero or value != 0), name, value, wanted
    )
    object.__setattr__(spec, name, float(value))


@dataclass(frozen=True, kw_only=True)
class Periodic:
    """Embed each number as learned cosines, cos(2π(wx + b)), mapped linearly to four inputs.

    After Gorishniy et al. (2022) and Holzmüller et al. (2024). The number itself stays an input.

    Parameters
    ----------
    frequencies : int, default=8
        Cosines for each number.
    sigma : float, default=0.3
        Standard deviation of the first w. Larger values resolve finer detail, and overfit sooner.
    """

    frequencies: int = 8
    sigma: float = 0.3

    def __post_init__(self) -> None:
        _require(is_count(self.frequencies), "frequencies", self.frequencies, "a whole number above 0")
        object.__setattr__(self, "frequencies", int(self.frequencies))
        _set_number(self, "sigma", zero=False)


@dataclass(frozen=True, kw_only=True)
class Network:
    """A candidate network: by default a plain multilayer perceptron, trained with AdamW.

    Parameters
    ----------
    hidden : tuple of int, default=(64, 64)
        Units in each hidden layer. No layers at all give a linear model.
    activation : {"silu", "relu", "tanh"}, default="silu"
    embedding : Periodic or None, default=None
    learning_rate : float, default=0.01
    weight_decay : float, default=0.05
        Each step shrinks the weights, but not the biases, by `learning_rate * weight_decay`.
    batch_size : "auto", "full" or int, default="auto"
        Rows in a step. "auto" grows with the table.
    average : float, default=0.98
        Predictions come from a moving average of the weights, which keeps this share at each step.
        0 uses the latest weights.

    Examples
    --------
    >>> from neuralbag import Network, Periodic
    >>> print(Network(hidden=(32, 32), embedding=Periodic(sigma=2)))
    32x32 silu, periodic sigma=2
    """

    hidden: tuple[int, ...] = (64, 64)
    activation: Literal["silu", "relu", "tanh"] = "silu"
    embedding: Periodic | None = None
    learning_rate: float = 0.01
    weight_decay: float = 0.05
    batch_size: Literal["auto", "full"] | int = "auto"
    average: float = 0.98

    def __post_init__(self) -> None:
        widths = isinstance(self.hidden, tuple | list) and all(map(is_count, self.hidden))
        _require(widths, "hidden", self.hidden, "a tuple of widths, such as (64, 64)")
        object.__setattr__(self, "hidden", tuple(map(int, self.hidden)))
        _require(self.activation in ACTIVATIONS, "activation", self.activation, f"one of {ACTIVATIONS}")
        _require(isinstance(self.embedding, Periodic | None), "embedding", self.embedding, "Periodic or None")
        if self.batch_size not in ("auto", "full"):
            _require(is_count(self.batch_size), "batch_size", self.batch_size, '"auto", "full" or a count')
            object.__setattr__(self, "batch_size", int(self.batch_size))
        _set_number(self, "learning_rate", zero=False)
        _set_number(self, "weight_decay")
        _set_number(self, "average", below=1)

    def __str__(self) -> str:
        shape = f"{'x'.join(map(str, self.hidden))} {self.activation}" if self.hidden else "linear"
        return f"{shape}, periodic sigma={self.embedding.sigma:g}" if self.embedding else shape


@dataclass(frozen=True, kw_only=True)
class TunedNetwork(Network):
    """A network with the recipe's private knobs. The rates are multiples of `learning_rate`."""

    scale_rate: float = 0.0  # of a learned scale on each input; 0 leaves the scales out
    periodic_rate: float = 1.0  # of the embedding's frequencies and phases
    periodic_decay: float = 0.0  # a multiple of `weight_decay`; it lowers the frequencies as training goes on
    embedding_start: float = 1.0  # shrinks the embedding's first outputs, so that plain numbers lead
    muon_rate: float = 0.0  # of hidden layers' matrices, for widths that 32 divides; 0 leaves them to Adam
    square_average: float = 0.95  # Adam's β₂
    average_ramp: float = 1.0  # the average spans no more than about 1 / this of the steps so far
    views: tuple[str, ...] = ("scaled",)  # the table's views that the network reads; see `Shape`
    embedding_activation: Literal["cosine", "tanh"] = "cosine"  # tanh gives soft steps, of slope sigma
    embedding_width: int = 4  # inputs that the embedding makes of each number
    embedding_rate: float = 1.0  # of the map to those inputs
    screening: float = 0.0  # the first scales are each number's relevance to this power; see screening.py
    sparsity: float = 0.0  # a multiple of their rate by which each step moves the scales toward 0
    lookup_rate: float = 0.0  # of lookup tables, as in lookups.py; 0 leaves them to Adam
    log_link: float = 0.0  # for a positive target, the power of the Tweedie loss to train on; 0 is none
    muon_steps: int = 3  # of Newton-Schulz; Muon's authors take 5
    token_width: int = 0  # inputs that a table makes of each column's tokens, as in tokens.py; 0 reads none
    token_rate: float = 0.2  # no multiple, but the step of one row
    token_penalty: float = 12.0  # of the table's squares, as in ridge regression
    token_growth: float = 20.0  # a weight of 1 / this has twice the rate and half the penalty

    def __post_init__(self) -> None:
        super().__post_init__()
        for knob in fields(self)[len(fields(Network)) :]:
            if knob.type is float:
                _set_number(self, knob.name)
        for name, most in (("embedding_width", 64), ("muon_steps", 5)):
            value = getattr(self, name)
            _require(is_count(value) and value <= most, name, value, f"a whole number from 1 to {most}")
        width = self.token_width
        _require(width == 0 or (is_count(width) and width <= 64), "token_width", width, "from 0 to 64")
        if self.screening or self.sparsity:
            _require(self.scale_rate > 0, "scale_rate", self.scale_rate, "above 0 for screening or sparsity")

    def __str__(self) -> str:
        text = super().__str__()
        text = text.replace("periodic", "steps") if self.embedding_activation == "tanh" else text
        text += ", log link" * (self.log_link > 0)
        text += f", token penalty={self.token_penalty:g}" * (self.token_width > 0)
        return text if self.views == TunedNetwork.views else f"{text}, on {' + '.join(self.views)}"


def with_knobs(network: Network) -> TunedNetwork:
    return TunedNetwork(**{field.name: getattr(network, field.name) for field in fields(network)})
