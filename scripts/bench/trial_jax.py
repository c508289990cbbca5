"""Whole trials in JAX: one jitted `lax.scan` over the steps, for one trial at a time or, by `vmap`, for all at once."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.case import Run
from bench.trial_case import Trials

# On one core, XLA's code for many threads slows the GA down.
ONE_THREAD = {"xla_cpu_multi_thread_eigen": False}


def prepare(case: Trials, together: bool) -> Run:
    """Compile, and put the data in place. All trials share one matrix of rows, so `vmap` makes one large product."""
    size = case.batches[0]
    places = np.arange(len(case.batches) * size).reshape(-1, size)
    real = (places < case.counts[0]).astype(np.float32)
    rows = case.orders[:, places]
    shares = np.repeat(np.diag(case.error_scales), case.counts, axis=0)
    each = [
        case.inputs[rows].swapaxes(-1, -2),
        case.targets[rows].swapaxes(-1, -2),
        shares[np.argsort(case.orders)].astype(np.float32),
        *map(np.array, zip(*case.starts, strict=True)),
    ]
    each = [*map(jnp.asarray, each), jax.random.split(jax.random.key(0), case.trials)]
    shared = [jnp.asarray(array) for array in (case.inputs.T, case.targets.T, real)]
    trial = partial(_trial, case)
    if together:
        run_all = jax.jit(jax.vmap(trial, in_axes=(None, 0))).lower(shared, each).compile(ONE_THREAD)
        return lambda: np.asarray(run_all(shared, each))
    apart = [[array[index] for array in each] for index in range(case.trials)]
    run_one = jax.jit(trial).lower(shared, apart[0]).compile(ONE_THREAD)
    return lambda: np.array([run_one(shared, own) for own in apart])


def _trial(case: Trials, shared: list, own: list) -> Any:
    all_x, all_t, real = shared
    batch_x, batch_t, shares, weights, step_sizes, key = own
    state: tuple
    if case.optimiser == "ga1":
        update, state = _ga1, (weights, key)
    else:
        update, state = _irprop_plus, (weights, step_sizes, jnp.zeros_like(weights), jnp.zeros_like(weights), jnp.inf)

    def step(state: tuple, index: Any) -> tuple:
        epoch, batch = jnp.divmod(index, len(real))

        def loss(w: Any) -> Any:
            return (1 if case.relu else 0.5) * jnp.sum(real[batch] * _losses(case, w, batch_x[batch], batch_t[batch]))

        state, judged = update(state, loss, real[batch].sum(), epoch)
        return state, jnp.sum(_losses(case, judged, all_x, all_t), axis=0) @ shares

    return jax.lax.scan(step, state, jnp.arange(case.epochs * len(real)))[1]


def _losses(case: Trials, weights: Any, values: Any, targets: Any) -> Any:
    """Of each output in each row."""
    start = 0
    for fan_in, units in pairwise(case.sizes):
        layer = weights[start : start + (fan_in + 1) * units].reshape(fan_in + 1, units)
        sums = layer[:-1].T @ values + layer[-1][:, None]
        values = jax.nn.relu(sums) if case.relu else jax.nn.sigmoid(sums)
        start += layer.size
    return -targets * jax.nn.log_softmax(sums, axis=0) if case.relu else (values - targets) ** 2


def _irprop_plus(state: tuple, loss: Callable, rows: Any, epoch: Any) -> tuple:
    w, size, stored, d, last_loss = state
    value, g = jax.value_and_grad(loss)(w)
    agreement = jnp.sign(g) * stored
    flipped = agreement < 0
    size = jnp.where(agreement > 0, jnp.minimum(1.2 * size, 50), jnp.where(flipped, 0.5 * size, size))
    d = jnp.where(flipped, jnp.where(value / rows > last_loss, -d, 0), -jnp.sign(g) * size)
    return (w + d, size, jnp.where(flipped, 0, g), d, value / rows), w + d


def _ga1(state: tuple, loss: Callable, rows: Any, epoch: Any) -> tuple:
    members, key = state
    parents = members[jax.lax.top_k(-jax.vmap(loss)(members), 8)[1]]
    half = (members.shape[1] + 1) // 2
    genes = jnp.hstack([jnp.repeat(parents[:, :half], 8, axis=0), jnp.tile(parents[:, half:], (8, 1))]).ravel()
    # Random numbers are dear, so draw the gaps between mutated genes: six standard deviations more than expected.
    draws = int(0.05 * genes.size + 6 * (0.05 * genes.size) ** 0.5)
    key, for_gaps, for_noise = jax.random.split(key, 3)
    mutated = jnp.cumsum(jax.random.geometric(for_gaps, 0.05, (draws,))) - 1
    noise = jnp.sqrt(jnp.maximum(0.05, 0.9**epoch)) * jax.random.normal(for_noise, (draws,))
    genes = genes.at[mutated].add(noise, mode="drop", indices_are_sorted=True, unique_indices=True)
    return (genes.reshape(members.shape), key), parents[0]
