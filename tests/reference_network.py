"""A slow float64 network that reads like a textbook. It shares only the order of the weights with ours."""

import numpy as np

ACTIVATIONS = {
    "relu": lambda z: z * (z.real > 0),
    "tanh": np.tanh,
    "silu": lambda z: z / (1 + np.exp(-z)),
    "cosine": lambda z: np.cos(2 * np.pi * z),
}


def columns_read(network, shape):
    """The columns of numbers, and those of codes."""
    if not shape.views:
        return list(range(shape.n_numbers)), list(range(len(shape.n_levels)))
    views, numbers, codes = {view.name: view for view in shape.views}, [], []
    for view in (views[name] for name in network.views if name in views):
        numbers += [column for column in view.numbers if column not in numbers]
        codes += [column for column in view.codes if column not in codes]
    return numbers, codes


def parts(network, shape):
    """The shape and the rate factor of each piece of the flat weights, in order, but for token tables."""
    numbers, codes = columns_read(network, shape)
    n_numbers, n_levels = len(numbers), [shape.n_levels[column] for column in codes]
    pieces = [("lookup", (levels, 8), 1) for levels in n_levels if levels > 8]
    if network.lookup_rate:
        pieces += [("padding", (-sum(8 * size[0] for _, size, _ in pieces) % 32, 1), 0)]
    n_in = n_numbers + sum(min(levels, 8) for levels in n_levels)
    n_in += network.token_width * len(shape.token_counts)
    if network.embedding and n_numbers:
        k = network.embedding.frequencies
        pieces += [("periodic", (n_numbers, 2, k), network.periodic_rate)]
        pieces += [("embedding", (n_numbers, k + 1, network.embedding_width), network.embedding_rate)]
        n_in += network.embedding_width * n_numbers
    if network.scale_rate and n_in:
        pieces += [("scales", (n_in, 2, 1), network.scale_rate)]
    for n_out in (*network.hidden, shape.n_outputs):
        pieces += [("dense", (n_in + 1, n_out), 1)]
        n_in = n_out
    return pieces


def token_places(network, shape):
    """For each token table, where its (n_tokens, width) weights lie."""
    at, places = sum(np.prod(size) for _, size, _ in parts(network, shape)), []
    for n_tokens, _ in shape.token_counts if network.token_width else ():
        at += -at % 32
        places.append(at + np.arange(n_tokens * network.token_width).reshape(n_tokens, -1))
        at += places[-1].size + 1
    return places


def token_sums(network, shape, weights, matrices):
    """`matrices` hold each column's tokens as a dense (n_rows, n_tokens)."""
    return [x @ weights[at] for x, at in zip(matrices, token_places(network, shape), strict=False)]


def last_layer(network, shape, weights, numbers, codes, sums=()):
    pieces, at = {}, 0
    for kind, size, _ in parts(network, shape):
        pieces.setdefault(kind, []).append(weights[at : at + np.prod(size)].reshape(size))
        at += np.prod(size)
    read, coded = columns_read(network, shape)
    numbers = numbers[:, read]
    columns = [numbers]
    for column in coded:
        code, levels = codes[:, column], shape.n_levels[column]
        table = pieces["lookup"].pop(0) if levels > 8 else np.eye(levels)
        columns.append(np.vstack([np.zeros(table.shape[1]), table])[code])
    columns += sums
    if "periodic" in pieces:
        for x, wave, mix in zip(numbers.T, pieces["periodic"][0], pieces["embedding"][0], strict=True):
            curves = ACTIVATIONS[network.embedding_activation](x[:, None] * wave[0] + wave[1])
            columns.append(curves @ mix[:-1] + mix[-1])
    x = np.hstack(columns)
    for scales in pieces.get("scales", []):
        x = x * scales[:, 0, 0] + scales[:, 1, 0]
    for matrix in pieces["dense"][:-1]:
        x = ACTIVATIONS[network.activation](x @ matrix[:-1] + matrix[-1])
    return x @ pieces["dense"][-1][:-1] + pieces["dense"][-1][-1]


def tweedie_power(network, loss):
    """Of a network with a log link, else 0."""
    return getattr(loss, "power", network.log_link * getattr(loss, "positive", False))


def outputs(network, shape, weights, numbers, codes, sums=()):
    z, loss = last_layer(network, shape, weights, numbers, codes, sums), shape.loss
    if loss.n_outputs > 1:
        return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    if tweedie_power(network, loss):
        return np.exp(z)
    return (z + np.sqrt(z * z + 0.01)) / 2 if loss.positive else z


def row_losses(network, shape, weights, numbers, codes, y, sums=()):
    """Up to terms that no weight changes."""
    given, loss = (network, shape, weights, numbers, codes, sums), shape.loss
    z, out, p = last_layer(*given)[:, 0], outputs(*given), tweedie_power(network, loss)
    if loss.n_outputs > 1:
        return -np.log(out[np.arange(len(out)), y.astype(int)])
    mean = out[:, 0]
    if loss.absolute:  # of the mean to a power, which leaves the median where it is
        return np.sign(mean.real - y) * (z if p in (0, 2) else mean ** (2 - p) / (2 - p))
    if p:  # Tweedie's deviance, halved
        return (z if p == 2 else mean ** (2 - p) / (2 - p)) - y * (z if p == 1 else mean ** (1 - p) / (1 - p))
    if loss.positive:  # the integral of the link, less y z: the loss that matches it
        root = np.sqrt(z * z + 0.01)
        return (z * z + z * root + 0.01 * np.log(z + root)) / 4 - y * z
    return (mean - y) ** 2 / 2


def gradient(network, shape, weights, numbers, codes, targets, row_weights, sums=()):
    """By complex steps, which are exact to rounding and need no backward pass. The `sums` are held."""

    def loss(weights):
        return np.mean(row_weights * row_losses(network, shape, weights, numbers, codes, targets, sums))

    return (
        np.array([loss(weights + 1e-20j * (np.arange(len(weights)) == i)).imag for i in range(len(weights))])
        * 1e20
    )


def token_deltas(network, shape, weights, numbers, codes, targets, row_weights, sums):
    """For each of `sums`, the slope of each row's loss in it."""

    def slope(column, unit):
        nudged = [x + 1e-20j * (j == column) * (np.arange(x.shape[1]) == unit) for j, x in enumerate(sums)]
        return 1e20 * row_weights * row_losses(network, shape, weights, numbers, codes, targets, nudged).imag

    return [np.transpose([slope(j, k) for k in range(network.token_width)]) for j in range(len(sums))]


class TokenTables:
    """Steps on tables small enough to be swept at each, in a bag of `n_trained` of the matrices' rows."""

    def __init__(self, network, shape, matrices, n_trained):
        self.network, self.matrices, self.n_trained = network, matrices, n_trained
        self.places, self.squares = token_places(network, shape), np.zeros(len(matrices))
        x = np.abs(np.hstack(matrices))
        roots = np.sqrt(x.sum(axis=0))
        overlaps = x.T @ x @ roots / len(x) / np.maximum(roots, 1e-12)
        self.overlaps = np.split(overlaps[:, None], np.cumsum([each.shape[1] for each in matrices]))

    def step(self, t, weights, rows, deltas):
        """In place. Returns the weights as they were between their decay and the step."""
        network, beta, decayed = self.network, self.network.square_average, weights.copy()
        for j, (at, delta) in enumerate(zip(self.places, deltas, strict=True)):
            self.squares[j] = beta * self.squares[j] + (1 - beta) * np.sum(delta**2) / len(rows)
            grown = 1 + network.token_growth * np.abs(weights[at])
            rate = 1 / (1 / (network.token_rate * grown) + 1 + len(rows) * self.overlaps[j])
            decayed[at] /= 1 + rate * network.token_penalty / grown * len(rows) / self.n_trained
            usual = np.sqrt(self.squares[j] / (1 - beta**t))
            weights[at] = decayed[at] - rate * (self.matrices[j][rows].T @ delta) / usual
        return decayed


def muon(momentum, n_steps):
    """Newton-Schulz steps, applied to the singular values themselves."""
    left, s, right = np.linalg.svd(momentum / np.linalg.norm(momentum), full_matrices=False)
    for _ in range(n_steps):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    return (left * s) @ right * np.sqrt(max(momentum.shape))


def lookup_step(gradient, codes):
    """For one table's (n_levels, width) gradient, and the batch's codes."""
    step, known = np.zeros_like(gradient), codes[codes > 0]
    for code in set(known):
        mean_square = np.sum(gradient**2) / (len(known) * gradient.shape[1])
        step[code - 1] = gradient[code - 1] / np.sqrt(mean_square * np.sum(known == code))
    return step


def adamw(network, shape, weights, gradient_at, batch_codes, bounds=(), step_tokens=None):
    """The weights and their moving average after a step for each of (n_steps, batch, n_codes)."""
    rates, decays, matrices, tables, scales = [], [], [], [], []
    looked_up = [column for column in columns_read(network, shape)[1] if shape.n_levels[column] > 8]
    for kind, size, factor in parts(network, shape):
        rate, decay = np.full(size, factor * network.learning_rate), np.full(size, network.weight_decay)
        places = sum(map(len, rates)) + np.arange(np.prod(size)).reshape(size)
        if kind == "lookup" and network.lookup_rate:
            tables.append((places, looked_up.pop(0)))
        if kind not in ("lookup", "padding"):
            decay[..., -1, :] = 0
        if kind == "periodic":
            decay *= network.periodic_decay
        if kind == "scales":
            rate[:, -1], scales = 0, places[:, 0, 0]
        if kind == "dense" and network.muon_rate and size[1] % 32 == 0:
            matrices.append(places[:-1])
        rates.append(rate.ravel()), decays.append(decay.ravel())
    rate, decay = (np.pad(a, (0, len(weights) - len(a))) for a in map(np.concatenate, (rates, decays)))
    m = v = average = 0
    beta, ramp = network.square_average, network.average_ramp
    for t, codes in enumerate(batch_codes, 1):
        g = gradient_at(weights, t - 1)
        m, v = 0.9 * m + 0.1 * g, beta * v + (1 - beta) * g * g
        step = rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - beta**t)) + 1e-8)
        for at in matrices:
            step[at] = (
                network.learning_rate * network.muon_rate * muon((0.9 * m + 0.1 * g)[at], network.muon_steps)
            )
        weights = weights.copy()
        decayed = step_tokens(t, weights) if step_tokens else weights
        for at, column in tables:
            weights[at] -= network.learning_rate * network.lookup_rate * lookup_step(g[at], codes[:, column])
            step[at] = 0
        sizes = np.maximum(np.abs(weights[scales]) - network.sparsity * rate[scales], 0)
        weights[scales] = np.sign(weights[scales]) * sizes
        weights = weights * (1 - rate * decay) - step
        for least, greatest in [bounds] if np.size(bounds) else []:
            weights[: len(least)] = np.clip(weights[: len(least)], least, greatest)
        averaged = weights.copy()
        for at in token_places(network, shape):
            averaged[at] = decayed[at]
        fresh = max(1 - network.average, ramp / (t - 1 + ramp))
        average = (1 - fresh) * average + fresh * averaged
    return weights, average
