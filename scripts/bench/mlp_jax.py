"""MLP epochs in JAX: the whole fit is one jitted `lax.scan` over epochs, around another over batches."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench.case import Run
from bench.mlp_case import BATCH_SIZE, Epochs


def prepare(case: Epochs, transposed: bool, threaded: bool) -> Run:
    """`transposed` keeps values as units × rows, which makes the long axis innermost.

    `threaded` is XLA's default code for many threads, which may be the faster or the slower on one core.
    """
    start, orders = case.start
    layers = [(weights.T, biases[:, None]) for weights, biases in start] if transposed else start
    arguments = jax.tree.map(jnp.asarray, (layers, orders.astype(np.int32), *case.data))
    lowered = jax.jit(partial(_fit, partial(_loss, case.binary, transposed))).lower(*arguments)
    fit = lowered.compile({"xla_cpu_multi_thread_eigen": threaded})
    return lambda: np.asarray(fit(*arguments)) ** (1 if case.binary else 0.5)


def _loss(binary: bool, transposed: bool, layers: list, x: Any, y: Any) -> Any:
    values = x.T if transposed else x
    for index, (weights, biases) in enumerate(layers):
        values = jax.nn.relu(values) if index else values
        values = (weights @ values if transposed else values @ weights) + biases
    z = values.ravel()
    return jnp.mean(jax.nn.softplus(z) - z * y if binary else (z - y) ** 2)


def _fit(loss: Any, layers: list, orders: Any, x: Any, y: Any, x_validation: Any, y_validation: Any) -> Any:
    whole = len(x) // BATCH_SIZE * BATCH_SIZE

    def step(state: tuple, rows: Any) -> tuple:
        layers, mean, square, count = state
        batch = (array.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False) for array in (x, y))
        gradient, count = jax.grad(loss)(layers, *batch), count + 1
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
        root = jnp.sqrt(1 - 0.999**count)
        rate = 0.001 * root / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8 * root), layers, mean, square)
        return (layers, mean, square, count), None

    def epoch(state: tuple, order: Any) -> tuple:
        state, _ = jax.lax.scan(step, state, order[:whole].reshape(-1, BATCH_SIZE))
        if whole < len(x):
            state, _ = step(state, order[whole:])
        return state, loss(state[0], x_validation, y_validation)

    zeros = jax.tree.map(jnp.zeros_like, layers)
    return jax.lax.scan(epoch, (layers, zeros, zeros, jnp.float32(0)), orders)[1]
