"""Whole trials in plain NumPy: float32, units × rows with the long axis innermost, a population in one product."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from bench.case import Run
from bench.trial_case import Trials
from fairtrial.optimisers.trial_data import TrialData

Batches = list[tuple[np.ndarray, np.ndarray]]


def prepare(case: Trials) -> Run:
    trials = list(enumerate(zip(case.data, case.starts, strict=True)))
    return lambda: np.array([_trial(case, seed, data, start) for seed, (data, start) in trials])


@np.errstate(over="ignore")
def _trial(case: Trials, seed: int, data: TrialData, start: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    sizes = case.sizes
    x, t = data.inputs.T.copy(), data.targets.T.copy()
    batches = [(x[:, a:b].copy(), t[:, a:b].copy()) for a, b in pairwise(np.cumsum([0, *case.batches]))]
    weights, step_sizes = (array.copy() for array in start)
    if case.optimiser == "ga1":
        steps = _ga1(sizes, weights, batches, case.epochs, np.random.default_rng(seed))
    else:
        steps = _irprop_plus(sizes, weights, step_sizes, batches * case.epochs, case.relu)
    set_starts = np.cumsum([0, *case.counts[:-1]])
    sums = []
    for judged in steps:
        if case.relu:
            losses = -np.einsum("ur,ur->r", _relu_forward(_layers(sizes, judged), x)[-1], t)
        else:
            error = _forward(_layers(sizes, judged), x)[-1] - t
            losses = np.einsum("ur,ur->r", error, error)
        sums.append(np.add.reduceat(losses, set_starts))
    return np.array(sums) * case.error_scales


def _layers(sizes: list[int], weights: np.ndarray) -> list[np.ndarray]:
    """Each units × (fan-in + 1), for one network or a population."""
    layers, start = [], 0
    for fan_in, units in pairwise(sizes):
        end = start + (fan_in + 1) * units
        layers.append(weights[..., start:end].reshape(*weights.shape[:-1], fan_in + 1, units).swapaxes(-1, -2))
        start = end
    return layers


def _forward(layers: list[np.ndarray], x: np.ndarray) -> list[np.ndarray]:
    values = [x]
    for layer in layers:
        z = layer[..., :-1] @ values[-1]
        np.subtract(-layer[..., -1:], z, out=z)
        np.exp(z, out=z)
        z += 1
        values.append(np.reciprocal(z, out=z))
    return values


def _relu_forward(layers: list[np.ndarray], x: np.ndarray) -> list[np.ndarray]:
    """The last values are the logarithms of the softmax."""
    values = [x]
    for layer in layers:
        z = layer[:, :-1] @ values[-1]
        z += layer[:, -1:]
        values.append(z if layer is layers[-1] else np.maximum(z, 0, out=z))
    z -= z.max(axis=0)
    z -= np.log(np.exp(z).sum(axis=0))
    return values


def _irprop_plus(
    sizes: list[int], w: np.ndarray, size: np.ndarray, batches: Batches, relu: bool
) -> Iterator[np.ndarray]:
    g, stored, d = np.zeros((3, len(w)), np.float32)
    layers, gradients = _layers(sizes, w), _layers(sizes, g)
    last_loss = np.inf
    for x, t in batches:
        values = _relu_forward(layers, x) if relu else _forward(layers, x)
        delta = (np.exp(values[-1]) if relu else values[-1]) - t
        loss = (-np.vdot(values[-1], t) if relu else np.vdot(delta, delta)) / x.shape[1]
        for index in reversed(range(len(layers))):
            if not relu:
                delta = delta * values[index + 1] * (1 - values[index + 1])
            elif index < len(layers) - 1:
                delta *= values[index + 1] > 0
            gradients[index][:, :-1] = delta @ values[index].T
            gradients[index][:, -1] = delta.sum(axis=1)
            if index:
                delta = layers[index][:, :-1].T @ delta
        sign = np.sign(g)
        agreement = sign * stored
        flipped = agreement < 0
        size = np.where(agreement > 0, np.minimum(1.2 * size, 50), np.where(flipped, 0.5 * size, size))
        d = np.where(flipped, -d if loss > last_loss else 0, -sign * size)
        stored, last_loss = np.where(flipped, 0, g), loss
        w += d
        yield w


def _ga1(
    sizes: list[int], members: np.ndarray, batches: Batches, epochs: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    length = members.shape[1]
    half = (length + 1) // 2
    layers, pairs, genes = _layers(sizes, members), members.reshape(8, 8, length), members.reshape(-1)
    for epoch in range(epochs):
        deviation = max(0.05, 0.9**epoch) ** 0.5
        for x, t in batches:
            error = _forward(layers, x)[-1] - t
            parents = members[np.argsort(np.einsum("mur,mur->m", error, error))[:8]]
            pairs[..., :half], pairs[..., half:] = parents[:, None, :half], parents[None, :, half:]
            mutated = rng.choice(genes.size, rng.binomial(genes.size, 0.05), replace=False, shuffle=False)
            genes[mutated] += deviation * rng.standard_normal(len(mutated), np.float32)
            yield parents[0]
