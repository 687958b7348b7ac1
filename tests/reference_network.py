"""A slow float64 network that reads like a textbook. It shares only the order of the weights with ours."""

import numpy as np

ACTIVATIONS = {"relu": lambda z: z * (z.real > 0), "tanh": np.tanh, "silu": lambda z: z / (1 + np.exp(-z))}


def parts(network, n_numbers, n_levels, n_outputs):
    """The shape and the rate factor of each piece of the flat weights, in order."""
    pieces = [("lookup", (levels, 8), 1) for levels in n_levels if levels > 8]
    n_in = n_numbers + sum(min(levels, 8) for levels in n_levels)
    if network.embedding and n_numbers:
        k = network.embedding.frequencies
        pieces += [("periodic", (n_numbers, 2, k), network.periodic_rate)]
        pieces += [("embedding", (n_numbers, k + 1, 4), 1)]
        n_in += 4 * n_numbers
    if network.scale_rate and n_in:
        pieces += [("scales", (n_in, 2, 1), network.scale_rate)]
    for n_out in (*network.hidden, n_outputs):
        pieces += [("dense", (n_in + 1, n_out), 1)]
        n_in = n_out
    return pieces


def outputs(network, shape, weights, numbers, codes):
    pieces, at = {}, 0
    for kind, size, _ in parts(network, shape.n_numbers, shape.n_levels, shape.n_outputs):
        pieces.setdefault(kind, []).append(weights[at : at + np.prod(size)].reshape(size))
        at += np.prod(size)
    columns = [numbers]
    for code, levels in zip(codes.T, shape.n_levels, strict=True):
        table = pieces["lookup"].pop(0) if levels > 8 else np.eye(levels)
        columns.append(np.vstack([np.zeros(table.shape[1]), table])[code])
    if "periodic" in pieces:
        for x, wave, mix in zip(numbers.T, pieces["periodic"][0], pieces["embedding"][0], strict=True):
            columns.append(np.cos(2 * np.pi * (x[:, None] * wave[0] + wave[1])) @ mix[:-1] + mix[-1])
    x = np.hstack(columns)
    for scales in pieces.get("scales", []):
        x = x * scales[:, 0, 0] + scales[:, 1, 0]
    for matrix in pieces["dense"][:-1]:
        x = ACTIVATIONS[network.activation](x @ matrix[:-1] + matrix[-1])
    z = x @ pieces["dense"][-1][:-1] + pieces["dense"][-1][-1]
    return np.exp(z) / np.exp(z).sum(axis=1, keepdims=True) if shape.loss.n_classes else z


def gradient(network, shape, weights, numbers, codes, targets, row_weights):
    """By complex steps, which are exact to rounding and need no backward pass."""

    def loss(weights):
        out = outputs(network, shape, weights, numbers, codes)
        if shape.loss.n_classes:
            return np.mean(row_weights * -np.log(out[np.arange(len(out)), targets.astype(int)]))
        return np.mean(row_weights * (out[:, 0] - targets) ** 2 / 2)

    return (
        np.array([loss(weights + 1e-20j * (np.arange(len(weights)) == i)).imag for i in range(len(weights))])
        * 1e20
    )


def muon(momentum):
    """Three Newton-Schulz steps, applied to the singular values themselves."""
    left, s, right = np.linalg.svd(momentum / np.linalg.norm(momentum), full_matrices=False)
    for _ in range(3):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    return (left * s) @ right * np.sqrt(max(momentum.shape))


def adamw(network, shape, weights, gradient_at, n_steps):
    """The weights and their moving average after `n_steps`."""
    rates, decays, matrices = [], [], []
    for kind, size, factor in parts(network, shape.n_numbers, shape.n_levels, shape.n_outputs):
        rate, decay = np.full(size, factor * network.learning_rate), np.full(size, network.weight_decay)
        if kind != "lookup":
            decay[..., -1, :] = 0
        if kind == "periodic":
            decay *= network.periodic_decay
        if kind == "scales":
            rate[:, -1] = 0
        if kind == "dense" and network.muon_rate and size[1] % 32 == 0:
            start = sum(map(len, rates))
            matrices.append(np.arange(start, start + np.prod(size)).reshape(size)[:-1])
        rates.append(rate.ravel()), decays.append(decay.ravel())
    rate, decay = (np.pad(a, (0, len(weights) - len(a))) for a in map(np.concatenate, (rates, decays)))
    m = v = average = 0
    beta, ramp = network.square_average, network.average_ramp
    for t in range(1, n_steps + 1):
        g = gradient_at(weights, t - 1)
        m, v = 0.9 * m + 0.1 * g, beta * v + (1 - beta) * g * g
        step = rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - beta**t)) + 1e-8)
        for at in matrices:
            step[at] = network.learning_rate * network.muon_rate * muon((0.9 * m + 0.1 * g)[at])
        weights = weights * (1 - rate * decay) - step
        fresh = max(1 - network.average, ramp / (t - 1 + ramp))
        average = (1 - fresh) * average + fresh * weights
    return weights, average
