"""Random sparse networks with known links. They share no code with tauflow."""

from typing import NamedTuple

import numpy as np

LONGEST = 12
_SETTLING = 300
_SHAPES = (
    lambda x: 1.5 * np.tanh(x),
    lambda x: 1.6 * np.sin(1.3 * x),
    lambda x: 2.8 * np.exp(-(x**2) / 2),
    lambda x: x + 2.5 * x**2 * np.exp(-(x**2) / 4) / 3,
    lambda x: 1.5 * np.minimum(np.abs(x), 3),
)


class Network(NamedTuple):
    """``links`` are ``(source, target, lag)``, between different signals."""

    values: np.ndarray
    links: list[tuple[int, int, float]]


def _pairs(rng, size, density):
    pairs = [(a, b) for a in range(size) for b in range(size) if a != b]
    return [pairs[k] for k in rng.choice(len(pairs), round(density * size), replace=False)]


def _gains(rng, count, low, high):
    return rng.uniform(low, high, count) * rng.choice([-1, 1], count)


def _measured(rng, values, noise):
    return values + noise * values.std(axis=0) * rng.standard_normal(values.shape)


def random_map(rng, size, samples, curved=False, products=False, noise=0.0, density=1.2):
    """Each signal keeps a share of its last value, and is driven by its sources and by noise."""
    while True:
        links = [(a, b, int(rng.integers(1, LONGEST + 1))) for a, b in _pairs(rng, size, density)]
        gains, memory = _gains(rng, len(links), 0.3, 0.6), rng.uniform(0.1, 0.8, size)
        shapes = [_SHAPES[k] for k in rng.integers(len(_SHAPES), size=len(links))]
        last, partners = {}, {}
        for k, (_, target, _) in enumerate(links if products else ()):
            if target in last:
                partners[k] = last.pop(target)
            else:
                last[target] = k
        x = rng.standard_normal((samples + _SETTLING, size))
        sources, targets, lags = np.array(links, dtype=int).reshape(-1, 3).T
        first, second = (np.array(list(own), dtype=int) for own in (partners, partners.values()))
        kinds = [(f, np.flatnonzero([s is f for s in shapes])) for f in _SHAPES * curved]
        for t in range(LONGEST, len(x)):
            read = x[t - lags, sources]
            both = 2.5 * np.tanh(read[first] / 1.5) * read[second].clip(-3, 3)
            for shape, own in kinds:
                read[own] = shape(read[own])
            read[first], read[second] = both, 0.0
            x[t] += memory * x[t - 1] + np.bincount(targets, gains * read, size)
            if np.abs(x[t]).max() > 50:  # An unstable loop. Draw again.
                break
        else:
            return Network(_measured(rng, x[_SETTLING:], noise), links)


def random_flow(rng, size, samples, chaotic=False, noise=0.1, density=1.2, fine=10):
    """Delay equations, by Euler steps. Each signal is disturbed, or has its own delayed loop."""
    links = [
        (a, b, rng.integers(fine, fine * LONGEST) / fine) for a, b in _pairs(rng, size, density)
    ]
    decay = rng.uniform(0.15, 0.5, size)
    loops = [(k, k, rng.uniform(8, 20)) for k in range(size)] * chaotic
    sources, targets, lags = np.array(links + loops).reshape(-1, 3).T
    sources, targets, lags = sources.astype(int), targets.astype(int), np.rint(lags * fine)
    gains = np.append(_gains(rng, len(links), 1.0, 2.0), rng.uniform(3.5, 5, len(loops)))
    gains, lags = gains * decay[targets], lags.astype(int)
    x = rng.standard_normal(((samples + _SETTLING) * fine, size))
    x[20 * fine :] *= 0.0 if chaotic else np.sqrt(2 * decay / fine)
    looped = sources == targets
    for t in range(20 * fine, len(x)):
        # An Euler step's rate belongs half a step after the value that it reads.
        read = (x[t - lags, sources] + x[t - 1 - lags, sources]) / 2
        drive = np.bincount(targets, gains * np.where(looped, np.sin(read), np.tanh(read)), size)
        x[t] += x[t - 1] + (drive - decay * x[t - 1]) / fine
    return Network(_measured(rng, x[_SETTLING * fine :: fine], noise), links)


def ring(rng, size, samples, noise=0.05, fine=10):
    """Mackey-Glass units, each fed by the one before it."""
    lags, sources = rng.integers(17 * fine, 30 * fine, size), np.roll(np.arange(size), 1)
    x = np.tile(rng.uniform(0.5, 1.3, size), ((samples + 5 * _SETTLING) * fine, 1))
    for t in range(31 * fine, len(x)):
        past = (x[t - lags, sources] + x[t - 1 - lags, sources]) / 2
        x[t] = x[t - 1] + (0.2 * past / (1 + past**10) - 0.1 * x[t - 1]) / fine
    links = list(zip(sources.tolist(), range(size), (lags / fine).tolist(), strict=True))
    return Network(_measured(rng, x[5 * _SETTLING * fine :: fine], noise), links)


KINDS = {
    "linear": (random_map, {}),
    "nonlinear": (random_map, {"curved": True}),
    "products": (random_map, {"products": True}),
    "nonlinear, 30 % noise": (random_map, {"curved": True, "noise": 0.3}),
    "disturbed equations": (random_flow, {}),
    "chaotic equations": (random_flow, {"chaotic": True, "noise": 0.05}),
}


def network(kind, size, samples, seed, **changes):
    make, settings = KINDS[kind]
    return make(np.random.default_rng([seed, size, samples]), size, samples, **settings | changes)
