"""Which networks a table gets, and how their settings follow its size."""

from dataclasses import replace
from itertools import cycle

from .._networks.layout import Shape, padded
from .._networks.spec import TunedNetwork, with_knobs
from .dataset import Dataset
from .recipe import Recipe
from .settings import Settings
from .text import reading_tokens, with_token_twins


def networks_for(data: Dataset, settings: Settings, recipe: Recipe) -> list[TunedNetwork]:
    if settings.networks is None:
        networks = [_sized(network, data, recipe) for network in _built_in(data.shape, recipe)]
        networks = with_token_twins(networks, data.shape)
    else:
        networks = [reading_tokens(with_knobs(network), data.shape) for network in settings.networks]
    return [_permitted(network, data.shape, recipe) for network in networks]


def _built_in(shape: Shape, recipe: Recipe) -> list[TunedNetwork]:
    if recipe.effort < recipe.least_racing_effort:
        return [recipe.quick]
    networks = list(recipe.portfolio[: recipe.n_candidates])
    if shape.loss.head(1) != shape.loss.head():  # the loss lets a network have a log link
        twins = zip(networks[: round(recipe.log_link_share * len(networks))], cycle(recipe.log_links))
        networks += [replace(network, log_link=power) for network, power in twins]
    if recipe.sparse and shape.n_numbers >= recipe.sparse_numbers:
        networks.append(recipe.sparse)
    return networks


def _sized(network: TunedNetwork, data: Dataset, recipe: Recipe) -> TunedNetwork:
    """Decay, sparsity and the steps' noise act at each step, and a large table has many in an epoch."""
    n_rows, (small, large) = data.n_rows, recipe.calm_rows
    calm = min(small / min(n_rows, large), 1) ** 0.5 * min(large / n_rows, 1) ** 0.25
    batch, hidden = network.batch_size, network.hidden
    if isinstance(batch, int):  # on a small table, 128 stands for an eighth of a bag's rows
        batch = min(padded(n_rows * 3 // 4 * batch // 1024 + 1), batch)
    if n_rows >= recipe.wide_rows:
        hidden = tuple(max(width, recipe.wide_units) for width in hidden)
    if data.shape.n_numbers > recipe.most_embedded:  # the first layer is nearly all of the work
        views = tuple(view for view in network.views if view != "ranks" or "scaled" not in network.views)
        network = replace(network, embedding=None, views=views, muon_steps=1)
    return replace(
        network,
        hidden=hidden,
        learning_rate=calm * network.learning_rate,
        weight_decay=calm * network.weight_decay,
        sparsity=calm**2 * network.sparsity,
        batch_size=batch if n_rows < recipe.batches[0][0] else "auto",
    )


def _permitted(network: TunedNetwork, shape: Shape, recipe: Recipe) -> TunedNetwork:
    """With the changes that any network needs on this table, the user's own included."""
    if shape.monotone and network.activation == "silu":  # which is not monotone
        network = replace(network, activation="relu")
    if not network.lookup_rate and sum(shape.n_levels) > recipe.most_dense_levels:
        network = replace(network, lookup_rate=1)
    return network
