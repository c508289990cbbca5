"""The modern MLP in JAX: the whole fit is one jitted `lax.scan` over epochs, around another over batches."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.case import Run
from bench.modern_case import Fit, tensors
from fairtrial.kernels.modern_layout import TARGET
from fairtrial.kernels.modern_steps import DECAY_FACTOR, RATE_FACTOR, WEIGHTS, Step


def prepare(case: Fit, transposed: bool, threaded: bool) -> Run:
    """The two styles are those of `bench.mlp_jax`."""
    training, *draws = case.start
    start, rates, decays = (
        tensors(case.model.shape_, training.state[row]) for row in (WEIGHTS, RATE_FACTOR, DECAY_FACTOR)
    )
    factors = [[float(part.max()) for part in parts] for parts in (rates, decays)]
    data = start, training.rows.table, training.validation.table, training.schedule, *draws
    arguments = jax.tree.map(jnp.asarray, data)
    lowered = jax.jit(partial(_fit, partial(_loss, case, transposed), *factors)).lower(*arguments)
    fit = lowered.compile({"xla_cpu_multi_thread_eigen": threaded})
    return lambda: np.asarray(fit(*arguments)) ** (1 if case.binary else 0.5)


def _loss(case: Fit, transposed: bool, weights: list, rows: Any, dropping: tuple | None = None) -> Any:
    *dense, scales, frequencies, phases, shares = weights
    x, y = rows[:, -case.features :].T, rows[:, TARGET]
    waves = jnp.sin(frequencies * math.tau * x[:, None] + phases * math.tau)
    values = jnp.concatenate([x, (shares @ waves).reshape(-1, len(rows))])
    values, dense[0] = values if transposed else values.T, scales[:, None] * dense[0]
    for layer, (matrix, biases) in enumerate(zip(dense[::2], dense[1::2], strict=True)):
        values = jax.nn.silu(values) if layer else values
        if layer and dropping:
            unit_keys, row_keys, dropout = dropping
            draws = unit_keys[layer - 1][:, None] * row_keys if transposed else row_keys[:, None] * unit_keys[layer - 1]
            values = jnp.where(draws >= ((dropout - 0.5) * 2.0**32).astype(jnp.int32), values * (1 / (1 - dropout)), 0)
        values = matrix.T @ values + biases[:, None] if transposed else values @ matrix + biases
    z = values.ravel()
    if case.binary:
        return jnp.mean(jax.nn.softplus(z) - z * y)
    return jnp.mean(((z if dropping else z.clip(*case.model.range_)) - y) ** 2)


def _fit(loss: Any, rates: list, decays: list, weights: list, table: Any, validation: Any, *by_epoch: Any) -> Any:
    def update(unit_keys: Any, state: tuple, batch: tuple) -> tuple:
        (weights, mean, square, average), step = state, Step(*batch[0])
        rows = table.at[batch[1]].get(mode="promise_in_bounds", wrap_negative_indices=False)
        gradient = jax.grad(loss)(weights, rows, (unit_keys, batch[2], step.dropout))
        mean = jax.tree.map(lambda m, g: g + step.beta1 * (m - g), mean, gradient)
        square = jax.tree.map(lambda v, g: g * g + step.beta2 * (v - g * g), square, gradient)

        def moved(w: Any, m: Any, v: Any, rate: float, decay: float) -> Any:
            return w * (1 - step.decay * decay) - step.rate * rate * m / (jnp.sqrt(v) + step.epsilon)

        weights = jax.tree.map(moved, weights, mean, square, rates, decays)
        average = jax.tree.map(lambda a, w: a + step.averaging * (w - a), average, weights)
        return (weights, mean, square, average), None

    def epoch(state: tuple, draws: tuple) -> tuple:
        steps, batches, unit_keys, row_keys = draws
        state, _ = jax.lax.scan(partial(update, unit_keys), state, (steps, batches, row_keys))
        return state, loss(state[-1], validation)

    zeros = jax.tree.map(jnp.zeros_like, weights)
    return jax.lax.scan(epoch, (weights, zeros, zeros, zeros), by_epoch)[1]
